"""Copying everything from one store to another, which is all that backup and restore are."""

from collections.abc import Callable

from softgauge.service.store import records
from softgauge.service.store.base import FIRST, LAST, Row, Store, StoreError, Write, after
from softgauge.service.store.records import CHANGES, JOURNAL, MODELS, PLANT, SENSOR_SERIES, SENSORS, SNAPSHOTS

_ATTEMPTS = 10


def copy_store(source: Store, target: Store, report: Callable[[int, int], None]) -> list[str]:
    """Copy into an empty store, and give the sensors' names. A service may be writing to the source."""
    if not target.claim():
        raise StoreError("a service is using the store that would be written to; stop it first")
    if target.read(PLANT, SENSORS, limit=1):
        raise StoreError("the store that would be written to already has sensors; use an empty one")
    index = source.read(PLANT, SENSORS)
    names = [key.decode() for key, _ in index]
    for done, name in enumerate(names):
        report(done, len(names))
        # The model first: history that is copied later is then sure to reach it.
        snapshots, journal = _consistent_model(source, name)
        target.commit([Write(name, SNAPSHOTS, FIRST, LAST, snapshots), Write(name, JOURNAL, FIRST, LAST, journal)])
        for series in SENSOR_SERIES:
            if series not in (SNAPSHOTS, JOURNAL):
                _copy_series(source, target, name, series)
    _copy_series(source, target, PLANT, CHANGES)
    # Last, so that a copy that was cut short holds no sensor and can be done again.
    target.commit([Write(PLANT, SENSORS, FIRST, LAST, index)])
    return names


def _consistent_model(source: Store, name: str) -> tuple[list[Row], list[Row]]:
    """The journal is trimmed when a snapshot is taken, so both are read between two snapshots."""
    for _ in range(_ATTEMPTS):
        snapshots, journal = source.read(name, SNAPSHOTS), source.read(name, JOURNAL)
        if snapshots and source.read(name, SNAPSHOTS, limit=1) == snapshots[:1]:
            return snapshots, journal
    raise StoreError(f"sensor {name!r} kept changing, or was deleted, while it was being copied; try again")


def _copy_series(source: Store, target: Store, name: str, series: str) -> None:
    target.commit([Write(name, series, FIRST, LAST)])
    for rows in records.pages(source, name, series, size=1 if series == MODELS else 10_000):
        target.commit([Write(name, series, rows[0][0], after(rows[-1][0]), rows)])
