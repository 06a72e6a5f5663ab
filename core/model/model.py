"""A learner behind its gate, under one tuning."""

import math
from collections.abc import Sequence
from dataclasses import asdict
from typing import Self

import numpy as np

from softgauge.core.arrays import Floats, Ints
from softgauge.core.kernels import Linear
from softgauge.core.labs.record import LabRecord, Outcome, Verdict
from softgauge.core.learners import LEARNERS
from softgauge.core.model.dictionary import Dictionary
from softgauge.core.model.gate import Gate
from softgauge.core.model.tuning import Tuning
from softgauge.core.spec import Spec
from softgauge.core.state import State

_PROBES = 24  # Labs at which each input's importance is measured


def stacked(labs: Sequence[LabRecord]) -> tuple[Floats, Ints, Floats]:
    """The features, draw times and values of these labs."""
    times, values = np.array([lab.time for lab in labs]), np.array([lab.value for lab in labs])
    return np.array([lab.features for lab in labs]), times, values


class Model:
    def __init__(self, spec: Spec, tuning: Tuning) -> None:
        self.spec, self.tuning, self.gate = spec, tuning, Gate()
        self.learner = LEARNERS[spec.learner.kind](
            tuning.kernel, tuning.C, tuning.epsilon, None, tuning.ridge
        )
        self.dictionary = Dictionary(tuning.kernel, tuning.width, tuning.noise)
        timeless = Linear(weights=(1.0,) * (tuning.width - 1) + (0.0,))
        self._input_space = Dictionary(timeless, tuning.width) if spec.gate.space == "input" else None
        self.span = np.full((2, len(spec.inputs)), np.nan)
        """The lowest and highest value of each input among the labs met."""
        self.effects = np.zeros(len(spec.inputs))
        """The mean squared change in the estimate when an input is put at its typical value."""

    @classmethod
    def build(cls, spec: Spec, tuning: Tuning, labs: Sequence[LabRecord]) -> Self:
        """Pass labs through the gate in turn."""
        model, (features, times, values) = cls(spec, tuning), stacked(labs)
        for lab, point, target in zip(labs, tuning.points(features, times), tuning.warp(values), strict=True):
            model._consider(lab.serial, point, float(target))
        model.span = np.array([np.fmin.reduce(features[:, 0]), np.fmax.reduce(features[:, 0])])
        probes = np.linspace(0, len(labs) - 1, min(len(labs), _PROBES), dtype=int)
        model.effects = model._measure_effects(features[probes], times[probes])
        return model

    @property
    def importance(self) -> Floats:
        """Each input's share of the estimate's variation."""
        total = self.effects.sum()
        return self.effects / total if total > 0 else np.full(len(self.effects), 1 / len(self.effects))

    def values(self, features: Floats, times: Ints) -> Floats:
        return self.tuning.unwarp(self.learner.predict(self.tuning.points(features, times)))

    def forecast(self, features: Floats, times: Ints, factor: float) -> Floats:
        """Rows of value, lower and upper, the last two `factor` deviations away."""
        points = self.tuning.points(features, times)
        reach = factor * np.sqrt(self.dictionary.deltas(points) + self.tuning.noise)
        return self.tuning.unwarp(self.learner.predict(points)[:, None] + reach[:, None] * (0, -1, 1))

    def surprise(self, lab: LabRecord) -> float:
        """The lab's error now, signed, in the model's deviations."""
        return self._assess(*self._example(lab))[1]

    def consider(self, lab: LabRecord) -> Verdict:
        """Learn the lab if the gate lets it through."""
        assert lab.features is not None
        self.span = np.array([np.fmin(self.span[0], lab.features[0]), np.fmax(self.span[1], lab.features[0])])
        return self._consider(lab.serial, *self._example(lab))

    def state(self) -> State:
        return {
            "tuning": self.tuning.model_dump(),
            "gate": asdict(self.gate),
            "learner": self.learner.state(),
            "dictionaries": [dictionary.state() for dictionary in self._dictionaries],
            "span": self.span,
            "effects": self.effects,
        }

    @classmethod
    def restore(cls, spec: Spec, state: State) -> Self:
        model = cls(spec, Tuning.model_validate(state["tuning"]))
        model.gate, model.learner = Gate(**state["gate"]), model.learner.restore(state["learner"])
        for dictionary, stored in zip(model._dictionaries, state["dictionaries"], strict=True):
            dictionary.load(stored)
        model.span[:], model.effects[:] = state["span"], state["effects"]
        return model

    @property
    def _dictionaries(self) -> list[Dictionary]:
        return [self.dictionary, self._input_space] if self._input_space else [self.dictionary]

    def _example(self, lab: LabRecord) -> tuple[Floats, float]:
        features, times, values = stacked([lab])
        return self.tuning.points(features, times)[0], float(self.tuning.warp(values)[0])

    def _assess(self, point: Floats, target: float) -> tuple[float, float]:
        """δ in the kernel's space, and the error in deviations."""
        delta = float(self.dictionary.deltas(point[None])[0])
        return delta, (target - float(self.learner.predict(point[None])[0])) / math.sqrt(
            delta + self.tuning.noise
        )

    def _consider(self, serial: int, point: Floats, target: float) -> Verdict:
        delta, surprise = self._assess(point, target)
        if self._input_space:
            delta = float(self._input_space.deltas(point[None])[0])
        verdict = self.gate.judge(self.spec.gate, delta, abs(surprise))
        if not self.dictionary.ids:
            verdict = verdict._replace(outcome=Outcome.LEARNED, reason="it is the first lab")
        if verdict.outcome is Outcome.LEARNED:
            self.learner.learn_one(point, target, serial)
            for dictionary in self._dictionaries:
                dictionary.add(serial, point)
            if len(self.dictionary.ids) > self.spec.learner.budget:
                evicted = self.dictionary.ids[0]
                self.learner.unlearn(evicted)
                for dictionary in self._dictionaries:
                    dictionary.remove(evicted)
        return verdict

    def _measure_effects(self, features: Floats, times: Ints) -> Floats:
        values, effects = self.values(features, times), np.zeros(features.shape[2])
        for index in range(len(effects)):
            typical = features.copy()
            typical[:, :, index] = self.tuning.centre[index]
            effects[index] = np.mean((self.values(typical, times) - values) ** 2)
        return effects
