"""The bridge between an OPC UA server and the service. Its jobs run apart, so that no outage stalls the rest."""

import asyncio
from collections.abc import AsyncIterator, Iterator
from contextlib import contextmanager, suppress

from asyncua import ua
from asyncua.ua.uaerrors import UaStatusCodeError
from pydantic import ValidationError

from softgauge.core.events import BAD, LARGEST_VALUE
from softgauge.core.spec import Spec
from softgauge.core.times import DAY, SECOND, format_duration, from_datetime
from softgauge.service.client import Client, sensor_path
from softgauge.service.clock import now
from softgauge.service.connectors.opcua.config import Config
from softgauge.service.connectors.opcua.faults import Faults, log
from softgauge.service.connectors.opcua.outbox import Outbox, Reading
from softgauge.service.connectors.opcua.security import Credentials
from softgauge.service.connectors.opcua.session import Session
from softgauge.service.connectors.opcua.writeback import WriteBack
from softgauge.service.errors import Failure
from softgauge.service.quality import QualityScheme
from softgauge.service.store.records import Json

_FIRST_PAUSE_SECONDS, _LONGEST_PAUSE_SECONDS = 0.25, 10.0
_REFUSED_PAUSE_SECONDS = 60.0  # Quick retries of a wrong password would lock the account.
_SEND_SECONDS = 60.0
_SCANS_PER_SPEC = 6
_LOST: Reading = (None, BAD)


class Bridge:
    def __init__(self, config: Config, service: Client, write: bool) -> None:
        self._config, self._service, self._credentials = config, service, Credentials(config)
        self._seconds, self._patience, self._faults = config.interval / SECOND, config.timeout / SECOND, Faults()
        self._outbox = Outbox(service, config.buffer_mib * 2**20, self._faults)
        self._writers = {name: WriteBack(to, self._faults) for name, to in config.write.items() if write}
        self._inputs: dict[str, dict[str, str]] = {}
        """Tags' nodes, by sensor."""
        self._labs: dict[str, tuple[int, Reading]] = {}
        self._session: Session | None = None
        self._tried, self._broken = asyncio.Event(), asyncio.Event()

    async def run(self, stop: asyncio.Event) -> dict[str, int]:
        async with asyncio.TaskGroup() as group:
            connection = group.create_task(self._stay_connected())
            jobs = [group.create_task(job) for job in (self._follow_specs(), self._scan(), self._send(), self._write())]
            await stop.wait()
            for job in jobs:
                job.cancel()
            await asyncio.wait(jobs)
            await self._write_back(dict.fromkeys(self._writers))
            connection.cancel()
        outbox = self._outbox
        await outbox.send(self._patience)
        return {"sent": outbox.sent, "rejected": outbox.rejected, "dropped": outbox.dropped, "unsent": len(outbox)}

    async def _stay_connected(self) -> None:
        pause = _FIRST_PAUSE_SECONDS
        while True:
            client = await self._credentials.client()
            self._broken.clear()
            try:
                await client.connect()
                self._session = await Session(client, self._seconds * 1000, self._on_change).start()
                log.info("connected to %s", self._config.endpoint)
                self._tried.set()
                connected = now()
                await self._broken.wait()
                if now() - connected > _LONGEST_PAUSE_SECONDS * SECOND:
                    pause = _FIRST_PAUSE_SECONDS
            except Exception as error:  # asyncua raises errors of many unrelated kinds.
                self._faults.note("the server", f"cannot connect: {_cause(error)}{self._advice(error)}")
                if isinstance(error, UaStatusCodeError) and ("User" in _cause(error) or "Identity" in _cause(error)):
                    pause = _REFUSED_PAUSE_SECONDS
            finally:
                self._session = None
                self._tried.set()
                with suppress(Exception):
                    await client.disconnect()
            await asyncio.sleep(pause)
            pause = min(2 * pause, _LONGEST_PAUSE_SECONDS)

    def _advice(self, error: Exception) -> str:
        # A server that dislikes a certificate, or cannot decrypt what it is sent, may just hang up.
        if self._config.security and not isinstance(error, ConnectionRefusedError):
            return "; check that server_certificate is the server's present one, and that the server trusts ours"
        return ""

    @contextmanager
    def _using(self, session: Session) -> Iterator[None]:
        """Whatever goes wrong with a session ends it."""
        try:
            yield
        except Exception as error:
            if self._session is session:
                self._faults.note("the server", f"connection lost: {_cause(error)}")
                self._session = None
                self._broken.set()

    async def _ticks(self, seconds: float) -> AsyncIterator[None]:
        loop = asyncio.get_running_loop()
        due = loop.time()
        while True:
            yield
            due = max(due + seconds, loop.time())
            await asyncio.sleep(due - loop.time())

    async def _get(self, name: str, *rest: str) -> Json | None:
        subject = " ".join((f"sensor {name!r}", *rest))
        try:
            found: Json = await asyncio.to_thread(
                self._service.call, "GET", sensor_path(name, *rest), timeout=self._patience
            )
        except Failure as error:
            self._faults.note(subject, str(error))
            return None
        self._faults.note(subject, None)
        return found

    async def _follow_specs(self) -> None:
        """So a sensor that is made, changed or remapped needs no restart of the bridge."""
        async for _ in self._ticks(_SCANS_PER_SPEC * self._seconds):
            for name in self._config.sensors:
                if (sensor := await self._get(name)) and "spec" in sensor:
                    try:
                        self._adopt(name, Spec.model_validate(sensor["spec"]))
                    except ValidationError:
                        self._faults.note(f"the spec of {name!r}", "cannot be read; is the service a newer version?")

    def _adopt(self, name: str, spec: Spec) -> None:
        config, advice = self._config, []
        others = [tag for tag in spec.tags if tag not in config.inputs and tag not in config.labs]
        if config.node:
            self._inputs[name] = {tag: config.node.replace("{tag}", tag) for tag in others}
        elif others:
            advice.append(f"there is no node for {others[0]!r}")
        if spec.target.tag in config.inputs:
            advice.append(f"move its target {spec.target.tag!r} to [labs], so that each lab keeps its draw time")
        if config.interval > spec.period:
            advice.append(f"interval is longer than its period of {format_duration(spec.period)}")
        self._faults.note(f"the spec of {name!r}", "; ".join(advice) or None)

    async def _scan(self) -> None:
        """All inputs make one sample, dated by this machine's clock: a steady node's own time may be weeks old."""
        await self._tried.wait()
        async for _ in self._ticks(self._seconds):
            inputs = {tag: node for some in (*self._inputs.values(), self._config.inputs) for tag, node in some.items()}
            time, found = now(), dict[str, ua.DataValue]()
            if session := self._session:
                with self._using(session):
                    found = await session.scan({*inputs.values(), *self._config.labs.values()})
                    self._faults.note("the server", None)
            if inputs:
                readings = {tag: self._reading(tag, found[node]) if found else _LOST for tag, node in inputs.items()}
                self._outbox.put(time, readings)
            for node in self._config.labs.values() if found else ():
                self._on_change(node, found[node])

    def _on_change(self, node: str, value: ua.DataValue) -> None:
        """A lab goes once, at its own time. Losing the server takes no lab back."""
        for tag in (tag for tag, source in self._config.labs.items() if source == node):
            reading, time = self._reading(tag, value), value.SourceTimestamp and from_datetime(value.SourceTimestamp)
            if not time or time < DAY:  # An empty time is the year 1601.
                if reading != _LOST:
                    self._faults.note(f"lab {tag!r}", "the server gives it no source timestamp, so it is left out")
            elif self._labs.get(tag) != (time, reading):
                self._labs[tag] = time, reading
                self._outbox.put(time, {tag: reading})

    def _reading(self, tag: str, found: ua.DataValue) -> Reading:
        status, value = found.StatusCode or ua.StatusCode(), found.Value.Value if found.Value else None
        if (quality := QualityScheme.OPC_UA.decode(status.value)) == BAD:
            fault = status.name
        elif not isinstance(value, int | float) or not abs(value) < LARGEST_VALUE:
            fault = f"its value, a {type(value).__name__}, is not a finite number"
        else:
            self._faults.note(f"tag {tag!r}", None)
            return float(value), quality
        self._faults.note(f"tag {tag!r}", fault)
        return _LOST

    async def _send(self) -> None:
        while await self._outbox.filled.wait():
            if not await self._outbox.send(_SEND_SECONDS):
                await asyncio.sleep(min(self._seconds, 1))

    async def _write(self) -> None:
        async for _ in self._ticks(self._seconds):
            # One deadline for all, so that a service that hangs delays no bad status for longer than that.
            estimates: dict[str, Json | None] = dict.fromkeys(self._writers)
            with suppress(TimeoutError):
                async with asyncio.timeout(self._patience):
                    for name in self._writers:
                        estimates[name] = await self._get(name, "estimate")
            await self._write_back(estimates)

    async def _write_back(self, estimates: dict[str, Json | None]) -> None:
        if session := self._session:
            with self._using(session):
                for name, estimate in estimates.items():
                    await self._writers[name].write(session, estimate)


def _cause(error: Exception) -> str:
    if isinstance(error, UaStatusCodeError):
        return ua.StatusCode(error.code).name
    return str(error)[:200] or ("no answer" if isinstance(error, TimeoutError) else type(error).__name__)
