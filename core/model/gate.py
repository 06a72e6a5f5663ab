"""The ALD gate (Li and Guo): which labs are worth an update.

The paper learns a lab when δ > ν, with δ taken over the plain inputs. That is blind to drift, where
the same inputs give another result. Here δ is taken in the model's own kernel, whose time terms make
it grow as the last update ages. And a lab's threshold is ν/(1 + z²), with z its error in deviations,
so that a surprise is learned even where the inputs are familiar.
"""

from dataclasses import dataclass, field

from softgauge.core.labs.record import Outcome, Verdict
from softgauge.core.spec import GateSpec

DEFAULT_SHARE = 0.45
_OPEN_FOR = 8  # Labs that are all learned, since there is nothing yet to set ν by
_WINDOW = 100
_STEERING = 0.02


@dataclass
class Gate:
    """Unless it is pinned, ν is a quantile of recent δ·(1 + z²), steered so that the wanted share is learned."""

    novelties: list[float] = field(default_factory=list)
    excess: float = 0.0

    def judge(self, spec: GateSpec, delta: float, surprise: float, needed: str = "") -> Verdict:
        """`needed` is a reason to learn the lab whatever its δ."""
        share, boost = spec.share or DEFAULT_SHARE, 1 + surprise**2 if spec.surprise else 1
        open_to_all = spec.threshold is None and (len(self.novelties) < _OPEN_FOR or share == 1)
        if needed or open_to_all:
            verdict = Verdict(Outcome.LEARNED, needed or "the gate is open to every lab", delta, 0.0)
        else:
            nu = self._quantile(1 - share + self.excess) if spec.threshold is None else spec.threshold
            if delta > nu:
                verdict = Verdict(Outcome.LEARNED, "the model has seen nothing like it lately", delta, nu / boost)
            elif delta > nu / boost:
                verdict = Verdict(Outcome.LEARNED, f"its error is {abs(surprise):.1f} deviations", delta, nu / boost)
            else:
                verdict = Verdict(Outcome.SKIPPED, "it would tell the model little", delta, nu / boost)
        if len(self.novelties) >= _OPEN_FOR:
            overshoot = (verdict.outcome is Outcome.LEARNED) - share
            self.excess = min(max(self.excess + _STEERING * overshoot, -0.5), 0.5)
        self.novelties = [*self.novelties[1 - _WINDOW :], delta * boost]
        return verdict

    def _quantile(self, level: float) -> float:
        return sorted(self.novelties)[round(min(max(level, 0), 1) * (len(self.novelties) - 1))]
