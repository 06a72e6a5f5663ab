"""What a sensor needs of a learner, and the table of those that a spec can choose."""

from typing import Protocol, Self

from softgauge.core.arrays import Floats
from softgauge.core.kernels import Kernel
from softgauge.core.learners.svr import OnlineSVR
from softgauge.core.state import State


class Learner(Protocol):
    batch_solves: int

    def __init__(self, kernel: Kernel, C: float, epsilon: float, budget: int | None, ridge: float) -> None: ...

    def learn_one(self, x: Floats, y: float, id: int) -> int: ...

    def unlearn(self, id: int) -> None: ...

    def predict(self, x: Floats) -> Floats: ...

    @property
    def coefficients(self) -> Floats:
        """Of each sample held, oldest first."""

    @property
    def bias(self) -> float: ...

    @property
    def support_vectors(self) -> int: ...

    def state(self) -> State: ...

    @classmethod
    def restore(cls, state: State) -> Self: ...


LEARNERS: dict[str, type[Learner]] = {"svr": OnlineSVR}
