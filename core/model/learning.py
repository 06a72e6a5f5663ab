"""How the model follows the labs: holding implausible ones, retuning, and going back.

The model is a function of the labs that it has been offered, in order, and of nothing else. So when
a lab is corrected or retracted, going back to a checkpoint before it and offering the later labs
again gives the very model that would have been there without the mistake.

A retune starts at a fixed lab count and takes effect one lab later, however long it takes.
"""

import copy
from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict, dataclass, field
from functools import cache, partial
from typing import Self

import numpy as np

from softgauge.core.arrays import Floats, Ints
from softgauge.core.labs.ledger import Ledger
from softgauge.core.labs.record import LabRecord, Outcome, Verdict
from softgauge.core.model.intervals import GAUSSIAN_FACTOR, Calibration
from softgauge.core.model.model import Model, stacked
from softgauge.core.model.tuning import Tuning, tune
from softgauge.core.spec import Spec
from softgauge.core.state import State

Job = Callable[[], Model]
Defer = Callable[[Job], Job]
"""Given work, gives a function that returns its result. The work may start at once, elsewhere."""

WARM_UP_LABS = 20
MAJOR_SHARE = 0.2  # Inputs that carry more of the estimate's variation than this cannot be done without.
_TUNE_AT_ONCE_BELOW = 8  # With so few labs, a retune takes no time.
_ARCHIVE = 1000  # Recent labs, learned or skipped, that a retune starts from
_IMPLAUSIBLE = 8  # Deviations
_DRIFT_LABS = 3  # This many implausible labs in a row, on one side, are drift.


@dataclass
class Progress:
    """The small part of the state, which checkpoints copy."""

    last_serial: int = -1
    labs: int = 0
    next_retune: int = 1
    streak: int = 0
    """Implausible labs in a row, signed by their side."""
    suspects: list[int] = field(default_factory=list)
    """The serials of those among them that are held."""
    calibration: Calibration = field(default_factory=Calibration)

    @classmethod
    def restore(cls, state: State) -> Self:
        state = copy.deepcopy(state)
        return cls(**state | {"calibration": Calibration(**state["calibration"])})


@dataclass(frozen=True)
class _Checkpoint:
    """Enough to build the model again as it was when a tuning took effect."""

    progress: Progress
    tuning: Tuning | None = None
    built_from: Sequence[int] = ()
    caught_up: Sequence[int] = ()


class Learning:
    def __init__(self, spec: Spec, ledger: Ledger, defer: Defer = cache) -> None:
        self.spec, self.progress = spec, Progress()
        self.model: Model | None = None
        self.replaced = ""
        """Why the model was replaced, and not just updated, since the sensor last looked."""
        self._ledger, self._defer = ledger, defer
        self._checkpoints = [_Checkpoint(Progress())]
        self._known: list[LabRecord] = []  # What the model has considered since it was started
        self._suspects: list[LabRecord] = []
        self._retune: tuple[list[LabRecord], Job] | None = None

    @property
    def warming_up(self) -> bool:
        return self.progress.labs < WARM_UP_LABS

    def fair(self, features: Floats, times: Ints) -> Floats:
        """Rows of value, lower, upper and the factor behind those two; NaN while there is no model."""
        rows, factor = np.full((len(times), 4), np.nan), self.progress.calibration.factor
        if self.model and len(times):
            rows[:, :3], rows[:, 3] = self.model.forecast(features, times, factor), factor
        return rows

    def offer(self, lab: LabRecord) -> None:
        """Meet the next lab, and record what became of it."""
        self.progress.last_serial, lab.offered = lab.serial, True
        if self.model and (self.model.importance[list(lab.without)].sum() > MAJOR_SHARE):
            tags = ", ".join(self.spec.input_tags[index] for index in lab.without)
            self._ledger.decide(lab, Verdict(Outcome.REJECTED, f"the model cannot do without {tags}"))
            return
        plausible = self._screen(lab)
        for released in plausible:
            self.progress.calibration.observe(released)
            if released.frozen:
                self._ledger.decide(released, Verdict(Outcome.SKIPPED, "learning is frozen"))
        self._teach([released for released in plausible if not released.frozen])

    def rewind(self, serial: int, usable: Sequence[LabRecord]) -> None:
        """Go back to before this lab. The caller then offers all after `progress.last_serial` again."""
        earlier = [point for point in self._checkpoints if point.progress.last_serial < serial]
        if not earlier:
            oldest = self._checkpoints[0].progress
            self.restart(oldest, [lab for lab in usable if lab.serial <= oldest.last_serial])
            return
        self._checkpoints, point = earlier, earlier[-1]
        self.replaced = "relearned"
        labs = {lab.serial: lab for lab in usable}
        self.progress, self.model, self._retune = copy.deepcopy(point.progress), None, None
        self._suspects = [labs[serial] for serial in self.progress.suspects if serial in labs]
        self._known = [labs[serial] for serial in (*point.built_from, *point.caught_up)]
        if point.tuning:
            self.model = Model.build(self.spec, point.tuning, self._known[: len(point.built_from)])
            for lab in self._known[len(point.built_from) :]:
                self.model.consider(lab)

    def restart(self, progress: Progress, usable: Sequence[LabRecord]) -> None:
        """Tune and build afresh from these labs, where no checkpoint can serve."""
        held = {
            lab for lab in usable if lab.offered and lab.verdict.outcome is Outcome.HELD and not lab.accepted
        }
        labs = [lab for lab in usable if not lab.frozen and lab not in held]
        self.progress = copy.deepcopy(progress)
        self.progress.streak, self.progress.suspects, self._suspects = 0, [], []
        self.progress.labs = len(labs)
        self.progress.next_retune = _next_retune(len(labs))
        self.model, self._known, self._retune, self._checkpoints = None, labs, None, []
        if labs:
            self._adopt(labs, _retuned(self.spec, labs, None), [])
        else:
            self._checkpoints, self.replaced = [_Checkpoint(copy.deepcopy(self.progress))], "relearned"
        learned = set(self.model.dictionary.ids if self.model else ())
        for lab in usable:
            lab.offered = True
            if lab not in held and lab.verdict.outcome not in (Outcome.LEARNED, Outcome.SKIPPED):
                outcome = Outcome.LEARNED if lab.serial in learned else Outcome.SKIPPED
                self._ledger.decide(lab, Verdict(outcome, "the model was rebuilt from the labs kept"))

    def release(self, serial: int) -> tuple[int, set[int]]:
        """Give up going back further than this lab.

        Gives what must still be kept: the labs taught after a serial, and some before it.
        """
        while len(self._checkpoints) > 1 and self._checkpoints[1].progress.last_serial < serial:
            del self._checkpoints[0]
        oldest = self._checkpoints[0]
        needed = {*oldest.built_from, *oldest.caught_up, *oldest.progress.suspects, *self.progress.suspects}
        return oldest.progress.last_serial, needed

    def state(self) -> State:
        return {
            "model": self.model and self.model.state(),
            "progress": asdict(self.progress),
            "checkpoints": [
                [asdict(c.progress), c.tuning and c.tuning.model_dump(), c.built_from, c.caught_up]
                for c in self._checkpoints
            ],
            "known": _serials(self._known),
            "retune": self._retune and _serials(self._retune[0]),
        }

    @classmethod
    def restore(cls, spec: Spec, ledger: Ledger, defer: Defer, state: State) -> Self:
        learning = cls(spec, ledger, defer)
        labs: Mapping[int, LabRecord] = {lab.serial: lab for lab in ledger}
        learning.model = state["model"] and Model.restore(spec, state["model"])
        learning.progress = Progress.restore(state["progress"])
        learning._checkpoints = [
            _Checkpoint(Progress.restore(progress), tuning and Tuning.model_validate(tuning), *serials)
            for progress, tuning, *serials in state["checkpoints"]
        ]
        learning._known = [labs[serial] for serial in state["known"]]
        learning._suspects = [labs[serial] for serial in learning.progress.suspects]
        if state["retune"]:
            learning._start_retune([labs[serial] for serial in state["retune"]])
        return learning

    def _screen(self, lab: LabRecord) -> list[LabRecord]:
        """Hold an implausible lab. Gives the labs that are free to go on, which may include held ones."""
        progress, surprise = self.progress, 0.0
        if self.model and not self.warming_up and not lab.accepted:
            surprise = self.model.surprise(lab) / max(progress.calibration.factor / GAUSSIAN_FACTOR, 1)
        side = 1 if surprise > 0 else -1
        # Once a lab is held, half as large an error on its side is enough to back it up.
        if progress.streak * side > 0 and abs(surprise) > _IMPLAUSIBLE / 2:
            progress.streak += side
        else:
            progress.streak, self._suspects = side * (abs(surprise) > _IMPLAUSIBLE), []
        if 0 < abs(progress.streak) < _DRIFT_LABS:
            reason = f"it is {abs(surprise):.0f} deviations from the estimate; accept it if it is right"
            self._ledger.decide(lab, Verdict(Outcome.HELD, reason))
            self._suspects.append(lab)
            progress.suspects = _serials(self._suspects)
            return []
        released, self._suspects, progress.suspects = [*self._suspects, lab], [], []
        return released

    def _teach(self, labs: list[LabRecord]) -> None:
        if not labs:
            return
        progress = self.progress
        for lab in labs:
            first = Verdict(Outcome.LEARNED, "it is the first lab")
            self._ledger.decide(lab, self.model.consider(lab) if self.model else first)
        self._known += labs
        progress.labs += len(labs)
        if self._retune:
            started_with, result = self._retune
            self._adopt(started_with, result(), labs)
        elif progress.labs >= progress.next_retune:
            progress.next_retune = _next_retune(progress.labs)
            held = set(self.model.dictionary.ids if self.model else ())
            candidates = [lab for lab in self._known[:-_ARCHIVE] if lab.serial in held] + self._known[
                -_ARCHIVE:
            ]
            if progress.labs < _TUNE_AT_ONCE_BELOW:
                self._adopt(candidates, _retuned(self.spec, candidates, None), [])
            else:
                self._start_retune(candidates)

    def _start_retune(self, labs: list[LabRecord]) -> None:
        # Copies, since the work may run while a lab is being corrected.
        work = partial(
            _retuned, self.spec, [copy.copy(lab) for lab in labs], self.model and self.model.tuning
        )
        self._retune = labs, self._defer(work)

    def _adopt(self, built_from: list[LabRecord], model: Model, since: list[LabRecord]) -> None:
        for lab in since:
            model.consider(lab)
        self.model, self._known, self._retune = model, built_from + since, None
        self.replaced = "retuned"
        progress = copy.deepcopy(self.progress)
        self._checkpoints.append(_Checkpoint(progress, model.tuning, _serials(built_from), _serials(since)))


def _serials(labs: Sequence[LabRecord]) -> list[int]:
    return [lab.serial for lab in labs]


def _next_retune(labs: int) -> int:
    """Often while each lab still tells much, and ever more rarely after."""
    return labs + max(min(labs // 2, 400), min(labs // 10, 2000), 1)


def _retuned(spec: Spec, labs: Sequence[LabRecord], previous: Tuning | None) -> Model:
    return Model.build(spec, tune(spec, *stacked(labs), previous), labs)
