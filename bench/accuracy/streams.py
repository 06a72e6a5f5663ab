"""Data sets as streams: tags on a regular clock, and sparse labs that come late."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from bench.accuracy import simulated
from softgauge.core.arrays import Floats, Ints

_AIR = ("time", "CO_GT", "NMHC_GT", "C6H6_GT", "NOx_GT", "NO2_GT")
# File, columns that are never inputs, and seconds between rows.
_PLANTS = {
    "debutanizer": ("debutanizer.csv", ("butane",), 360),
    "sulfur unit": ("sru.csv", ("y1_h2s", "y2_so2"), 60),
    "gas turbine": ("gas_turbine.csv", ("year", "CO", "NOX"), 3600),
    "boiler": ("steam_tianchi.csv", (), 60),
    "tower": ("distillation_tower.csv", ("time",), 86400),
    "air": ("air_quality.csv", _AIR, 3600),
    "furnace": ("gas_furnace.csv", (), 9),
}
# Plant, target, rows of history, rows between labs, and rows by which a lab is late.
MAIN = [
    ("debutanizer", "butane", 600, 1, 8),
    ("sulfur unit", "y1_h2s", 2500, 10, 10),
    ("gas turbine", "NOX", 7411, 24, 8),
    ("boiler", "target", 700, 2, 4),
    ("tower", "VapourPressure", 80, 1, 1),
    ("air", "CO_GT", 2000, 7, 6),
]
VARIED = [
    ("debutanizer", "butane", 400, 8, 12),
    ("sulfur unit", "y1_h2s", 1000, 40, 30),
    ("sulfur unit", "y2_so2", 2000, 15, 20),
    ("gas turbine", "NOX", 4000, 101, 24),
    ("boiler", "target", 300, 9, 5),
    ("tower", "VapourPressure", 30, 1, 2),
    ("air", "NOx_GT", 1500, 11, 4),
    ("air", "NO2_GT", 800, 23, 24),
    ("furnace", "co2_pct", 80, 2, 4),
]


@dataclass(frozen=True)
class Stream:
    name: str
    inputs: Floats
    truth: Floats
    period: int
    history: int
    every: int
    delay: int

    @property
    def lab_rows(self) -> Ints:
        rows = np.arange(0, len(self.truth), self.every)
        return rows[np.isfinite(self.truth[rows])]

    @property
    def known(self) -> Ints:
        """For each row, how many labs have arrived when it is estimated."""
        return (self.lab_rows + self.delay).searchsorted(np.arange(len(self.truth)), "right")

    @property
    def scored(self) -> Ints:
        """Every row after the history whose truth is known, whether it was a lab or not."""
        return self.history + np.flatnonzero(np.isfinite(self.truth[self.history :]))

    def rmse(self, estimates: Floats) -> float:
        return float(np.sqrt(np.mean((estimates - self.truth)[self.scored] ** 2)))


def real(folder: Path, scenarios: list[tuple[str, str, int, int, int]]) -> Iterator[Stream]:
    for plant, target, *timing in scenarios:
        file, outputs, period = _PLANTS[plant]
        frame = pd.read_csv(folder / file)
        inputs = frame.drop(columns=[*outputs, target]).to_numpy(float)
        yield Stream(f"{plant}, {target}", np.ascontiguousarray(inputs), frame[target].to_numpy(float), period, *timing)


def made_up() -> Iterator[Stream]:
    yield Stream("simulated: dead times, a step", *simulated.dead_times(), 60, 1500, 8, 15)
    yield Stream("simulated: a grade returns", *simulated.returning_grade(), 60, 1000, 3, 30)
    yield Stream("simulated: fuel gas", *simulated.fuel_gas(), 2, 1800, 15, 30)
