"""A sensor in the running service: its one writer, and its queue.

An event is journalled when it is queued, so a request can be acknowledged even while the sensor is
busy. Quick work runs at once on the event loop, and the rest in order on a worker thread.
"""

import asyncio
import logging
import time
from collections import deque
from collections.abc import Callable
from concurrent.futures import Executor
from dataclasses import dataclass
from functools import partial
from typing import Any, TypeVar

from softgauge.core.events import Event, Refused, Samples, encode_event
from softgauge.core.sensor import Result, Sensor
from softgauge.service import clock
from softgauge.service.hub.durable import DurableSensor
from softgauge.service.hub.subscribers import Subscribers
from softgauge.service.hub.view import View, no_estimate
from softgauge.service.hub.writer import Unavailable, Writer
from softgauge.service.metrics import Timings
from softgauge.service.settings import MOST_QUEUED_BYTES
from softgauge.service.store.base import Write, put
from softgauge.service.store.records import JOURNAL, Json, number_key

T = TypeVar("T")
_JOB_BYTES = 2000  # What a queued job costs besides its event

_log = logging.getLogger(__name__)


@dataclass
class Services:
    """What all live sensors share."""

    writer: Writer
    workers: Executor
    subscribers: Subscribers
    timings: Timings


@dataclass
class _Job:
    work: Callable[[], Any]
    finish: Callable[[Any], Any]  # Runs on the event loop, and gives the job's result.
    future: asyncio.Future[Any]
    size: int


class LiveSensor:
    def __init__(self, durable: DurableSensor, services: Services, about: Json) -> None:
        self.name, self.about = durable.name, about
        self.view: View = View.of(durable.sensor)
        self.failure: str | None = None
        """Set if an event broke the sensor. Its journal goes on, and a restart recovers all but that event."""
        self.busy_since: float | None = None
        self.incoming_tags: tuple[str, ...] = ()
        """Tags of a spec that is queued but not yet applied."""
        self._durable, self._services = durable, services
        self._journalled, self._closed = durable.applied, False
        self._queue: deque[_Job] = deque()
        self._queued_bytes, self._advanced_at = 0, clock.now()
        self._draining: asyncio.Task[None] | None = None

    @property
    def snapshot_time(self) -> float:
        return self._durable.snapshot_time

    @property
    def tags(self) -> list[str]:
        spec = self.view.spec
        return list(dict.fromkeys((*spec.tags, spec.target.tag, *self.incoming_tags)))

    def current(self, now: int) -> Json:
        return (
            no_estimate(self.name, self.failure)
            if self.failure
            else self.view.current(self.name, now, self._advanced_at)
        )

    def check_room(self) -> None:
        if self._queued_bytes > MOST_QUEUED_BYTES:
            raise Unavailable(f"sensor {self.name!r} has too much waiting")

    def submit(self, event: Event) -> "asyncio.Future[Result]":
        entry = encode_event(event)
        self._journalled += 1
        self._write([put(self.name, JOURNAL, number_key(self._journalled), entry)])
        quick = not self._queue and self._durable.sensor.is_quick(event)
        return self._enqueue(partial(self._apply, event, len(entry)), self._applied, quick, len(entry))

    async def ask(self, question: Callable[[Sensor], T], quick: bool = False) -> T:
        """Read the sensor between two events."""
        self.check_room()
        answer: T = await self._enqueue(lambda: question(self._durable.sensor), lambda found: found, quick, 0)
        return answer

    async def idle_sensor(self) -> Sensor:
        """The sensor with nothing queued, to be read before the caller next awaits anything."""
        while self._draining:
            await asyncio.wait([self._draining])
        if self.failure:
            raise Unavailable(self.failure)
        return self._durable.sensor

    async def save(self) -> None:
        await self.idle_sensor()
        if self._durable.unsaved:
            await self._enqueue(self._durable.snapshot, self._write, False, 0)

    def close(self) -> None:
        """Write nothing more."""
        self._closed = True

    def _apply(self, event: Event, size: int) -> tuple[Result, list[Write], View]:
        started = time.perf_counter()
        try:
            result, writes = self._durable.apply(event, size)
            sensor = self._durable.sensor
            plain = isinstance(event, Samples) and not result.labs and not result.revisions
            view = self.view.after_samples(sensor) if plain else View.of(sensor)
        except Refused:
            raise
        except Exception as error:
            _log.exception("sensor %s failed", self.name)
            self.failure = f"sensor {self.name!r} failed ({error!r:.200}); restart the service to recover it"
            raise Unavailable(self.failure) from error
        self._services.timings.observe_labs(result, view.updates - self.view.updates, time.perf_counter() - started)
        return result, writes, view

    def _applied(self, outcome: tuple[Result, list[Write], View]) -> Result:
        result, writes, view = outcome
        if view.latest_time > self.view.latest_time:
            self._advanced_at = clock.now()
        self.view = view
        self._write(writes)
        self._services.subscribers.publish(self.name, result)
        # During an outage snapshots would only crowd events out of the backlog.
        if self._durable.snapshot_due and not self._services.writer.fault:
            self._enqueue(self._snapshot_if_due, self._write, False, 0)
        return result

    def _snapshot_if_due(self) -> list[Write]:
        return self._durable.snapshot() if self._durable.snapshot_due else []

    def _write(self, writes: list[Write]) -> None:
        if writes and not self._closed:
            self._services.writer.add(writes)

    def _enqueue(
        self, work: Callable[[], T], finish: Callable[[T], Any], quick: bool, size: int
    ) -> asyncio.Future[Any]:
        job = _Job(work, finish, asyncio.get_running_loop().create_future(), size + _JOB_BYTES)
        # Nobody may be left to look at an error, as when a request has stopped waiting.
        job.future.add_done_callback(lambda done: done.cancelled() or done.exception())
        if quick and not self._queue:
            self._settle(job, partial(self._work, job))
        else:
            self._queue.append(job)
            self._queued_bytes += job.size
            self._draining = self._draining or asyncio.create_task(self._drain())
        return job.future

    async def _drain(self) -> None:
        while self._queue:
            job, self.busy_since = self._queue[0], time.monotonic()
            running = asyncio.wrap_future(self._services.workers.submit(self._work, job))
            await asyncio.wait([running])
            self._settle(job, running.result)
            self._queued_bytes -= self._queue.popleft().size
        self._draining = self.busy_since = None

    def _work(self, job: _Job) -> Any:
        if self.failure or self._closed:
            raise Unavailable(self.failure or f"sensor {self.name!r} was deleted or has moved to another process")
        return job.work()

    def _settle(self, job: _Job, outcome: Callable[[], Any]) -> None:
        try:
            result = job.finish(outcome())
        except Exception as error:
            if not job.future.done():
                job.future.set_exception(error)
        else:
            if not job.future.done():
                job.future.set_result(result)
