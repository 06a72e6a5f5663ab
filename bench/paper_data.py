"""The data of Li and Guo's experiments, split as they split it."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.datasets import make_friedman1, make_friedman2, make_friedman3

from softgauge.core.arrays import Floats, Ints
from softgauge.service.demo import plant

BEFORE_CHANGE, AFTER_CHANGE = 100, 30  # Labs in the paper's C1 and C2 together, and in its C3
HELD_OUT_BEFORE_CHANGE = 20
ROWS_PER_LAB = plant.CALORIMETER_CYCLE // plant.PERIOD
FILES = {"Boston": ("boston_housing.csv", "medv"), "comp-activ": ("cpu_small.csv", "usr")}
_MOST_TRAINING_ROWS = 1000  # The online SVR keeps a Gram matrix of them.
_SETTLING_SECONDS = 600
_PRESSURE_BANDS = (400, np.inf), (375, 400), (0, 365)  # kPa in the drum; LPG comes in below 400.


@dataclass(frozen=True)
class Split:
    """All is z-scored by the training part, which is in random order. `spread` undoes that for errors."""

    train_x: Floats
    train_y: Floats
    test_x: Floats
    test_y: Floats
    spread: float

    @classmethod
    def of(cls, x: Floats, y: Floats, train: Ints, test: Ints) -> "Split":
        spread = float(y[train].std())
        x, y = (x - x[train].mean(axis=0)) / x[train].std(axis=0), (y - y[train].mean()) / spread
        return cls(x[train], y[train], x[test], y[test], spread)


def static_sets(folder: Path) -> dict[str, Callable[[int], Split]]:
    """For each set, a function from a seed to a split."""
    makers = make_friedman1, make_friedman2, make_friedman3
    sets = {f"Friedman {number}": partial(_friedman, make) for number, make in enumerate(makers, 1)}
    for name, held_out in (("Boston", 56), ("comp-activ", 50)):
        file, target = FILES[name]
        frame = pd.read_csv(folder / file)
        sets[name] = partial(
            _drawn, frame.drop(columns=target).to_numpy(float), frame[target].to_numpy(float), held_out
        )
    return dict(sets)


def _friedman(make: Callable[..., tuple[Floats, Floats]], seed: int) -> Split:
    return _drawn(*make(100, noise=0.1, random_state=seed), 40, seed)


def _drawn(x: Floats, y: Floats, held_out: int, seed: int) -> Split:
    order = np.random.default_rng(seed).permutation(len(y))
    return Split.of(x, y, order[held_out:][:_MOST_TRAINING_ROWS], order[:held_out])


@dataclass(frozen=True)
class RegimeChange:
    """A run of the simulated plant into its second regime, which the tags hardly show. A row is a period."""

    tags: Floats
    calorimeter: Floats
    seed: int

    @classmethod
    def simulate(cls, seed: int) -> "RegimeChange":
        change = _SETTLING_SECONDS + BEFORE_CHANGE * plant.CALORIMETER_CYCLE
        simulator = plant.FuelGasPlant(lambda seconds: seconds >= change, seed)
        settling = _SETTLING_SECONDS // plant.PERIOD
        rows = settling + (BEFORE_CHANGE + AFTER_CHANGE) * ROWS_PER_LAB
        readings = [simulator.step() for _ in range(rows)][settling:]
        return cls(np.array([r.tags for r in readings]), np.array([r.calorimeter for r in readings]), seed)

    @property
    def lab_rows(self) -> Ints:
        return np.arange(ROWS_PER_LAB - 1, len(self.tags), ROWS_PER_LAB)

    @property
    def labs(self) -> Floats:
        return self.calorimeter[self.lab_rows]

    def split(self) -> Split:
        return _three_groups(self.tags[self.lab_rows], self.labs, self.seed)


def unseen_upset(seed: int) -> Split:
    """A change that the inputs do show: steady running, light LPG make-up, then heavy make-up.

    The groups are picked from one long run of the first regime, so they are not a stream that a sensor could follow.
    """
    simulator = plant.FuelGasPlant(lambda _: False, seed)
    groups: list[list[plant.Reading]] = [[] for _ in _PRESSURE_BANDS]
    sizes = BEFORE_CHANGE // 2, BEFORE_CHANGE // 2, AFTER_CHANGE
    while tuple(map(len, groups)) != sizes:
        reading = [simulator.step() for _ in range(ROWS_PER_LAB)][-1]
        _, pressure, _ = reading.tags
        for group, size, (low, high) in zip(groups, sizes, _PRESSURE_BANDS, strict=True):
            if low <= pressure < high and len(group) < size and simulator.seconds > _SETTLING_SECONDS:
                group.append(reading)
    readings = [reading for group in groups for reading in group]
    return _three_groups(np.array([r.tags for r in readings]), np.array([r.calorimeter for r in readings]), seed)


def _three_groups(x: Floats, y: Floats, seed: int) -> Split:
    """Trains on 40 of each of the first two fifties. The rest are tested in order."""
    random, fifties = np.random.default_rng(seed), np.arange(BEFORE_CHANGE).reshape(2, -1)
    train = random.permutation(random.permuted(fifties, axis=1)[:, HELD_OUT_BEFORE_CHANGE // 2 :].ravel())
    return Split.of(x, y, train, np.setdiff1d(np.arange(len(y)), train))
