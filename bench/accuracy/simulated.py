"""Plants with what the public data lacks. Each gives its inputs and its measured target."""

import numpy as np
from scipy.signal import lfilter

from softgauge.core.arrays import Floats
from softgauge.service.demo.plant import FuelGasPlant
from tests.plants import wandering


def _response(signal: Floats, lag: float, dead_time: int = 0) -> Floats:
    return lfilter([0] * dead_time + [1 / lag], [1, 1 / lag - 1], signal)


def dead_times(rows: int = 6000) -> tuple[Floats, Floats]:
    """Three inputs of eight matter, each late; the bias makes a step."""
    rng = np.random.default_rng(11)
    inputs = wandering(rng, rows, 8, memory=0.97)
    first, second, third = (_response(inputs[:, i], *shape) for i, shape in enumerate([(5, 10), (14, 3), (4, 22)]))
    target = 30 + first + np.tanh(1.5 * second) + 0.5 * third + 1.2 * (np.arange(rows) > 0.6 * rows)
    return inputs + rng.normal(0, 0.05, inputs.shape), target + rng.normal(0, 0.12, rows)


def returning_grade(rows: int = 9000) -> tuple[Floats, Floats]:
    """The first of three grades comes back after 2,000 labs, five times the budget."""
    rng = np.random.default_rng(12)
    grade = np.array([0, 1, 2, 0])[np.searchsorted([1500, 4500, 7500], np.arange(rows))]
    inputs = wandering(rng, rows, 4, memory=0.95) + np.array([[0, 0, 0, 0], [3.5, 2, 0, -2], [-3.5, 3, 0, 2]])[grade]
    target = 2 * np.cos(_response(inputs[:, 0], 3)) + 0.4 * inputs[:, 1] * inputs[:, 2] + 0.5 * inputs[:, 3]
    return inputs, target + rng.normal(0, 0.15, rows)


def fuel_gas(rows: int = 7200) -> tuple[Floats, Floats]:
    """The demo's plant, whose regime changes unseen halfway."""
    plant = FuelGasPlant(lambda seconds: seconds > rows, seed=13)
    readings = [plant.step() for _ in range(rows)]
    return np.array([reading.tags for reading in readings]), np.array([reading.calorimeter for reading in readings])
