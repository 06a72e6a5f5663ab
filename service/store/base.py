"""What a store is: ordered series of keys and values, changed in durable, atomic commits by one writer.

All that is particular to softgauge (journals, snapshots, history) is built on this, once, in `records`.
"""

from collections.abc import Sequence
from typing import NamedTuple, Protocol

from softgauge.service.errors import Failure

Row = tuple[bytes, bytes]

FIRST, LAST = b"", b"\xff"


class StoreError(Failure):
    """The store cannot be used now."""


class Fenced(StoreError):
    """Another process has become the writer."""


class Write(NamedTuple):
    """Replace the rows with keys from `start` up to, not including, `stop` by `rows`, which lie in that range.

    Doing a list of writes twice is the same as doing it once. No key may continue another with a byte below 2.
    """

    sensor: str
    series: str
    start: bytes
    stop: bytes
    rows: Sequence[Row] = ()


def after(key: bytes) -> bytes:
    """The bound between a key and the next."""
    return key + b"\x01"


def put(sensor: str, series: str, key: bytes, value: bytes) -> Write:
    return Write(sensor, series, key, after(key), [(key, value)])


class Store(Protocol):
    """Its calls block. `read` may be called from several threads; the others from one at a time."""

    handover: float
    """The seconds for which a dead writer's claim may linger."""

    def __init__(self, url: str, writing: bool) -> None:
        """Unless it is for `writing`, the store must exist, and need not be durable."""

    def claim(self) -> bool:
        """Become the only writer, unless there is one."""

    def commit(self, writes: Sequence[Write]) -> None:
        """All or nothing, and on disk on return. An empty commit renews the claim."""

    def read(
        self, sensor: str, series: str, start: bytes = FIRST, stop: bytes = LAST, limit: int = -1, reverse: bool = False
    ) -> list[Row]: ...

    def close(self) -> None:
        """Give up the claim too."""
