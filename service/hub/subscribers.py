"""Pushing estimates and lab outcomes to subscribers, none of which can hold up a sensor."""

import asyncio
from collections import deque
from collections.abc import AsyncIterator, Iterator
from contextlib import contextmanager

from softgauge.core.sensor import Result
from softgauge.service.store.records import Json, estimates_json, lab_json

_MOST_UNSENT_BYTES = 16 * 2**20
_MESSAGE_BYTES = 1000  # What a queued result costs besides its arrays


class Subscription:
    def __init__(self) -> None:
        self.overflowed = asyncio.Event()
        self._results: deque[tuple[str, Result, int]] = deque()
        self._unsent_bytes = 0
        self._ready = asyncio.Event()

    def offer(self, name: str, result: Result) -> None:
        if self._unsent_bytes > _MOST_UNSENT_BYTES:
            self._results.clear()
            self.overflowed.set()
            return
        size = _MESSAGE_BYTES * (1 + len(result.labs)) + sum(8 * run.inputs.nbytes for run in result.estimates)
        self._results.append((name, Result(result.estimates, result.labs), size))
        self._unsent_bytes += size
        self._ready.set()

    async def messages(self) -> AsyncIterator[Json]:
        while True:
            await self._ready.wait()
            self._ready.clear()
            while self._results:
                name, result, size = self._results.popleft()
                self._unsent_bytes -= size
                for run in result.estimates:
                    for estimate in estimates_json(name, run):
                        yield {"type": "estimate", **estimate}
                for lab in result.labs:
                    yield {"type": "lab", **lab_json(name, lab)}


class Subscribers:
    def __init__(self) -> None:
        self._by_sensor: dict[str, set[Subscription]] = {}

    def publish(self, name: str, result: Result) -> None:
        for subscription in self._by_sensor.get(name, ()):
            subscription.offer(name, result)

    @contextmanager
    def subscribed(self, names: set[str]) -> Iterator[Subscription]:
        subscription = Subscription()
        for name in names:
            self._by_sensor.setdefault(name, set()).add(subscription)
        try:
            yield subscription
        finally:
            for name in names:
                self._by_sensor[name].remove(subscription)
                if not self._by_sensor[name]:
                    del self._by_sensor[name]
