"""Estimates for the control system, written in an order that never leaves a wrong value marked good."""

from collections.abc import Callable
from functools import partial

from asyncua import ua

from softgauge.service.connectors.opcua.config import Codes, Outputs
from softgauge.service.connectors.opcua.faults import Faults
from softgauge.service.connectors.opcua.session import Session
from softgauge.service.store.records import Json

_FLOATS = {ua.VariantType.Float, ua.VariantType.Double}
_BYTES = {ua.VariantType.SByte, ua.VariantType.Byte}
_INTEGERS = _BYTES | {ua.VariantType[f"{sign}Int{bits}"] for sign in ("", "U") for bits in (16, 32, 64)}
_LARGEST_FLOAT = 3e38


class WriteBack:
    """For one sensor."""

    def __init__(self, outputs: Outputs, faults: Faults) -> None:
        self._outputs, self._faults, self._beats = outputs, faults, 0

    async def write(self, session: Session, estimate: Json | None) -> None:
        """With no estimate, the status goes bad and the heartbeat stops. A bad estimate leaves the value as it was."""
        outputs, status = self._outputs, "bad"

        async def written(node: str, value_for: Callable[[ua.VariantType], object]) -> bool:
            fault = await session.write(node, value_for)
            self._faults.note(f"writing {node!r}", fault)
            return fault is None

        async def mark(status: str) -> bool:
            return await written(outputs.status, partial(_status, status, outputs.codes))

        if estimate and estimate["status"] != "bad":
            status = estimate["status"]
            # A doubtful value must not stand under the last one's good status, even for a moment.
            if status != "good" and not await mark(status):
                return
            for key in ("value", "lower", "upper"):
                node = getattr(outputs, key)
                if node and not await written(node, partial(_number, estimate[key])):
                    status = "bad"
        if await mark(status) and estimate and outputs.heartbeat:
            self._beats += 1
            await written(outputs.heartbeat, partial(_beat, self._beats))


def _number(value: float | None, kind: ua.VariantType) -> float:
    if kind not in _FLOATS:
        raise ValueError(f"it is a {kind.name}, and an estimate needs a Float or a Double")
    if value is None or abs(value) > _LARGEST_FLOAT:
        raise ValueError("the estimate has no number for it")
    return float(value)


def _status(status: str, codes: Codes, kind: ua.VariantType) -> object:
    if kind == ua.VariantType.String:
        return status
    return status == "good" if kind == ua.VariantType.Boolean else _whole(getattr(codes, status), kind)


def _beat(count: int, kind: ua.VariantType) -> object:
    return (
        count % 2 == 1 if kind == ua.VariantType.Boolean else _whole(count % (2**7 if kind in _BYTES else 2**15), kind)
    )


def _whole(number: int, kind: ua.VariantType) -> float:
    if kind not in _INTEGERS | _FLOATS:
        raise ValueError(f"it is a {kind.name}, and must be a number or a Boolean")
    return float(number) if kind in _FLOATS else number
