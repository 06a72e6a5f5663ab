"""The ALD gate (Li and Guo): which labs are worth an update.

The paper learns a lab when δ > ν, with δ taken over the plain inputs. That is blind to drift, where
the same inputs give another result. Here δ is taken in the model's own kernel, whose time term makes
it grow as the last update ages, and a lab whose error is a surprise is learned whatever its δ.
"""

from dataclasses import dataclass, field

import numpy as np

from softgauge.core.labs.record import Outcome, Verdict
from softgauge.core.spec import GateSpec

DEFAULT_SHARE = 0.45
_OPEN_FOR = 8  # Labs that are all learned, since there is nothing yet to set ν by
_WINDOW = 100
_STEERING = 0.02


@dataclass
class Gate:
    """Unless it is pinned, ν is a quantile of recent δ, steered so that the wanted share is learned."""

    deltas: list[float] = field(default_factory=list)
    excess: float = 0.0

    def threshold(self, spec: GateSpec) -> float:
        share = spec.share or DEFAULT_SHARE
        if spec.threshold is not None:
            return spec.threshold
        if len(self.deltas) < _OPEN_FOR or share == 1:
            return 0.0
        rank = int(np.clip(1 - share + self.excess, 0, 1) * (len(self.deltas) - 1))
        return sorted(self.deltas)[rank]

    def judge(self, spec: GateSpec, delta: float, surprise: float) -> Verdict:
        """`surprise` is the lab's error in deviations."""
        threshold = self.threshold(spec)
        if delta > threshold or threshold == 0:
            outcome, reason = Outcome.LEARNED, "δ is above ν: the model has seen nothing like it lately"
        elif spec.surprise and surprise > spec.surprise:
            outcome, reason = Outcome.LEARNED, f"its error is {surprise:.1f} deviations"
        else:
            outcome, reason = Outcome.SKIPPED, "δ is not above ν: the model already knows it"
        if len(self.deltas) >= _OPEN_FOR:
            overshoot = (outcome is Outcome.LEARNED) - (spec.share or DEFAULT_SHARE)
            self.excess = min(max(self.excess + _STEERING * overshoot, -0.5), 0.5)
        self.deltas = [*self.deltas[1 - _WINDOW :], delta]
        return Verdict(outcome, reason, delta, threshold)
