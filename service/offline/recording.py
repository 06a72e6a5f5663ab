"""History from files, as the events that a live sensor would have met, in the order it would have met them."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from softgauge.core.arrays import Ints
from softgauge.core.events import ABSENT, BAD, GOOD, LARGEST_VALUE, Lab, Samples
from softgauge.core.times import NEVER, format_time
from softgauge.service.errors import BadInput
from softgauge.service.files.table import Table
from softgauge.service.offline.specs import column_of

_BLOCK_CELLS = 100_000


@dataclass(frozen=True)
class LateLab:
    arrival: int
    target: str
    lab: Lab


@dataclass(frozen=True)
class Recording:
    samples: Samples
    labs: list[LateLab]
    """In the order of arrival."""

    def __len__(self) -> int:
        return len(self.samples) + len(self.labs)

    def between(self, start: int = NEVER, stop: int = -NEVER) -> "Recording":
        """What arrived from `start` up to, not including, `stop`."""
        rows = slice(*self.samples.times.searchsorted((start, stop)))
        return Recording(self.samples[rows], [late for late in self.labs if start <= late.arrival < stop])

    def events(self, most_rows: int = _BLOCK_CELLS) -> Iterator[Samples | LateLab]:
        """A lab that arrives at a sample's very time comes after that sample."""
        done, size = 0, max(min(most_rows, _BLOCK_CELLS // len(self.samples.tags)), 1)
        for late in [*self.labs, None]:
            stop = int(self.samples.times.searchsorted(late.arrival, "right")) if late else len(self.samples)
            for start in range(done, stop, size):
                yield self.samples[start : min(start + size, stop)]
            done = stop
            if late:
                yield late


def on_a_clock(table: Table, period: int, start: int) -> Table:
    """A file with no time column gets one."""
    return replace(table, times=start + table.times * period) if table.counts_in_rows else table


def samples_of(table: Table, tags: Sequence[str]) -> Samples:
    columns = [table.tags.index(tag) for tag in tags]
    values, quality = table.values[:, columns], table.quality[:, columns]
    quality[(quality != ABSENT) & ~(np.abs(values) < LARGEST_VALUE)] = BAD
    # A row with nothing in it says that nothing could be measured. One with only other columns says nothing.
    quality[~table.quality.any(axis=1)] = BAD
    return Samples(list(tags), table.times, values, quality)[quality.any(axis=1)]


def labs_of(table: Table, target: str, delay: int, every: int, sample_count: int) -> tuple[list[LateLab], list[str]]:
    """The labs in a column, and notes for the user."""
    column, notes = column_of(table, target, "target"), []
    rows: Ints = np.flatnonzero((table.quality[:, column] == GOOD) & (np.abs(table.values[:, column]) < LARGEST_VALUE))
    if not len(rows):
        raise BadInput(f"the target {target!r} has no values")
    changes = np.r_[True, np.diff(table.values[rows, column]) != 0]
    # Historians repeat the last result in every row until the next one comes.
    if len(rows) >= sample_count / 2 and 1 < changes.sum() <= len(rows) / 2:
        notes.append(f"{target} mostly repeats its last value, so only its {changes.sum()} changes count as labs.")
        rows = rows[changes]
    marked_bad = np.flatnonzero(table.quality[:, column] == BAD)
    last_bad = dict(zip(table.times[marked_bad].tolist(), marked_bad.tolist(), strict=True))
    standing = rows[[last_bad.get(time, -1) < row for time, row in zip(table.times[rows].tolist(), rows, strict=True)]]
    if len(standing) < len(rows):
        notes.append(
            f"{len(rows) - len(standing)} labs are left out, since a later row for the same time is marked bad."
        )
    rows, labs, replicates = standing[::every], [], Counter[tuple[int, int]]()
    arrivals = table.times[rows] + delay if table.arrivals is None else np.maximum(table.arrivals, table.times)[rows]
    for time, value, arrival in zip(
        table.times[rows].tolist(), table.values[rows, column].tolist(), arrivals.tolist(), strict=True
    ):
        # Results for one time are replicates if they arrive together. One that arrives later is a correction.
        replicates[time, arrival] += 1
        id = format_time(time) + (f"_{replicates[time, arrival]}" if replicates[time, arrival] > 1 else "")
        labs.append(LateLab(arrival, target, Lab(id, time, value)))
    if len(replicates) < len(labs):
        notes.append(f"{len(labs) - len(replicates)} labs share their draw time with another, and count as replicates.")
    return sorted(labs, key=lambda late: late.arrival), notes
