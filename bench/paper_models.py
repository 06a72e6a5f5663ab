"""The models that Li and Guo compare, and the product's default sensor."""

import copy
import time
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from functools import partial
from itertools import product
from typing import Literal, NamedTuple

import numpy as np
from scipy.linalg import cho_factor, cho_solve
from scipy.spatial.distance import cdist
from sklearn.svm import SVR

from bench.paper_data import AFTER_CHANGE, HELD_OUT_BEFORE_CHANGE, RegimeChange, Split
from softgauge.core.arrays import Floats, Mask
from softgauge.core.events import GOOD, Lab, Samples
from softgauge.core.kernels import RBF, Linear
from softgauge.core.labs.record import Outcome
from softgauge.core.learners.svr import OnlineSVR
from softgauge.core.model.dictionary import Dictionary
from softgauge.core.sensor import Sensor
from softgauge.core.spec import Spec
from softgauge.core.times import SECOND
from softgauge.service.demo import plant

Space = Literal["kernel", "input"]

_GAMMAS = (0.01, 0.04, 0.16, 0.64, 2.56)  # Each is divided by the number of inputs.
_FOLDS = 4
_MOST_TUNING_ROWS = 200


class Settings(NamedTuple):
    gamma: float
    C: float
    epsilon: float = 0.0


Regressor = Callable[[Settings, Floats, Floats, Floats], Floats]
"""Fits inputs and targets, then predicts at the queries."""


@dataclass(frozen=True)
class Run:
    """One model's way through a test part, with an entry for each sample."""

    errors: Floats
    learned: Mask
    seconds: float = np.nan
    deltas: Floats = field(default_factory=lambda: np.zeros(0))

    @property
    def rmse(self) -> float:
        return float(np.sqrt(np.mean(self.errors**2)))

    @property
    def mae(self) -> float:
        return float(np.mean(np.abs(self.errors)))

    def part(self, samples: slice) -> "Run":
        return Run(self.errors[samples], self.learned[samples], deltas=self.deltas[samples])


def svr(settings: Settings, x: Floats, y: Floats, queries: Floats) -> Floats:
    return SVR(**settings._asdict()).fit(x, y).predict(queries)


def ls_svm(settings: Settings, x: Floats, y: Floats, queries: Floats) -> Floats:
    gram = np.exp(-settings.gamma * cdist(x, x, "sqeuclidean"))
    for_targets, for_ones = cho_solve(cho_factor(gram + np.eye(len(y)) / settings.C), np.c_[y, np.ones(len(y))]).T
    bias = for_targets.sum() / for_ones.sum()
    return np.exp(-settings.gamma * cdist(queries, x, "sqeuclidean")) @ (for_targets - bias * for_ones) + bias


def tuned_svr(split: Split) -> Settings:
    return _cross_validated(svr, split, product((1, 10, 100, 1000), (0.01, 0.1)))


def tuned_ls_svm(split: Split) -> Settings:
    """It has no ε, so it tries twice as many values of C."""
    return _cross_validated(ls_svm, split, ((10.0**power, 0.0) for power in range(8)))


def _cross_validated(regressor: Regressor, split: Split, losses: Iterable[tuple[float, float]]) -> Settings:
    x, y = split.train_x[:_MOST_TUNING_ROWS], split.train_y[:_MOST_TUNING_ROWS]
    folds = [np.arange(len(y)) % _FOLDS == fold for fold in range(_FOLDS)]

    def squared_error(settings: Settings) -> float:
        return sum(np.sum((regressor(settings, x[~out], y[~out], x[out]) - y[out]) ** 2) for out in folds)

    return min((Settings(gamma / x.shape[1], *loss) for gamma, loss in product(_GAMMAS, losses)), key=squared_error)


def run_fixed(regressor: Regressor, settings: Settings, split: Split) -> Run:
    started = time.process_time()
    errors = split.test_y - regressor(settings, split.train_x, split.train_y, split.test_x)
    return Run(split.spread * errors, np.zeros(len(errors), bool), time.process_time() - started)


class GatedSVR:
    """The paper's method: train on all of the training part, then learn a test sample if its δ exceeds ν."""

    def __init__(self, settings: Settings, split: Split) -> None:
        self._split, kernel = split, RBF(gamma=settings.gamma)
        started = time.process_time()
        self._learner = OnlineSVR(kernel, settings.C, settings.epsilon, budget=None)
        for x, y in zip(split.train_x, split.train_y, strict=True):
            self._learner.learn_one(x, y)
        self.training_seconds = time.process_time() - started
        self._gates = {"kernel": _trained_gate(kernel, split.train_x), "input": _trained_gate(Linear(), split.train_x)}

    def run(self, space: Space, threshold: float | None = None) -> Run:
        """Each sample is predicted before it may be learned. The time leaves out training."""
        split, learner = self._split, OnlineSVR.restore(self._learner.state())
        dictionary, usual_delta = copy.deepcopy(self._gates[space])
        threshold = usual_delta if threshold is None else threshold
        errors, deltas = np.zeros((2, len(split.test_y)))
        started = time.process_time()
        for index, (x, y) in enumerate(zip(split.test_x, split.test_y, strict=True)):
            errors[index], deltas[index] = y - learner.predict_one(x), dictionary.deltas(x[None])[0]
            if deltas[index] > threshold:
                dictionary.add(learner.learn_one(x, y), x)
        return Run(split.spread * errors, deltas > threshold, time.process_time() - started, deltas)


def _trained_gate(kernel: RBF | Linear, points: Floats) -> tuple[Dictionary, float]:
    """Also gives the median δ of the last quarter to arrive, which about half of like samples would exceed."""
    dictionary, deltas = Dictionary(kernel, points.shape[1]), []
    for id, point in enumerate(points):
        deltas.append(dictionary.deltas(point[None])[0])
        dictionary.add(id, point)
    return dictionary, float(np.median(deltas[-len(points) // 4 :]))


def run_sensor(stream: RegimeChange, rows_per_sample: int, lab_delay_seconds: int) -> Run:
    """A default sensor from a cold start. It lives in time order, so the run covers the last labs, not the split's."""
    spec = {"target": plant.TARGET, "period": f"{rows_per_sample * plant.PERIOD}s", "inputs": list(plant.TAGS)}
    sensor, tags = Sensor(Spec.model_validate(spec)), stream.tags
    times, quality = np.arange(len(tags)) * plant.PERIOD * SECOND, np.full(tags.shape, GOOD, np.uint8)
    unsent = Samples(list(plant.TAGS), times, tags, quality)[rows_per_sample - 1 :: rows_per_sample]
    for row in stream.lab_rows.tolist():
        due = unsent.times <= times[row] + lab_delay_seconds * SECOND
        if due.any():
            sensor.apply(unsent[due])
        unsent = unsent[~due]
        sensor.apply(Lab(str(row), int(times[row]), float(stream.calorimeter[row])))
    labs = [sensor.desk.ledger.by_id[str(row)] for row in stream.lab_rows[-HELD_OUT_BEFORE_CHANGE - AFTER_CHANGE :]]
    learned = np.array([lab.verdict.outcome is Outcome.LEARNED for lab in labs])
    as_floats = partial(np.array, dtype=float)  # None becomes NaN: a lab that is held has no δ.
    return Run(as_floats([lab.error for lab in labs]), learned, deltas=as_floats([lab.verdict.delta for lab in labs]))
