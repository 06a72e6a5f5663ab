"""Exact incremental and decremental ε-SVR. The mathematics is in `svr_path`."""

import math
import warnings
from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from pydantic import TypeAdapter

from softgauge.core import cholesky
from softgauge.core.arrays import Floats, allocating, compiled, enlarged
from softgauge.core.kernels import RBF, AnyKernel, Kernel, kernel_matrix, kernel_row
from softgauge.core.learners import svr_path as path
from softgauge.core.learners.svr_path import BIAS, HELD, NOISE, TARGET, THETA, Dual
from softgauge.core.state import State

_KERNEL: TypeAdapter[Kernel] = TypeAdapter(AnyKernel)
_LARGEST = 1e100  # Squares and products of anything smaller stay finite.
_CHECKS = 200


class OnlineSVR:
    """ε-SVR that learns and unlearns one sample at a time, and equals a batch fit on those it holds.

    kernel: any `Kernel`; RBF(gamma=1) by default.
    C: the bound on each dual coefficient, above 0. It may be infinite if there is a ridge.
    epsilon: half the width of the tube within which errors cost nothing, at least 0.
    budget: the most samples held, at least 1; past it the oldest is unlearned. None for no limit.
    ridge: added to the Gram matrix's diagonal, at least 0. It makes the loss quadratic next to the
        tube. With epsilon = 0 and an infinite C, the model is LS-SVM.
    """

    def __init__(
        self,
        kernel: Kernel | None = None,
        C: float = 1.0,
        epsilon: float = 0.1,
        budget: int | None = 1000,
        ridge: float = 0.0,
    ) -> None:
        if not C > 0 or (math.isinf(C) and not ridge):
            raise ValueError(f"C must be above 0, and finite unless there is a ridge, not {C}")
        for name, value in (("epsilon", epsilon), ("ridge", ridge)):
            if not 0 <= value < math.inf:
                raise ValueError(f"{name} must be finite and at least 0, not {value}")
        if budget is not None and budget < 1:
            raise ValueError(f"budget must be at least 1, not {budget}")
        self.kernel = _KERNEL.validate_python(RBF() if kernel is None else kernel)
        self.C, self.epsilon, self.budget, self.ridge = float(C), float(epsilon), budget, float(ridge)
        self.batch_solves = 0
        """How often the path failed its optimality check and the problem was solved afresh."""
        self._next_id = 0
        self._changes = 0  # Since the last refresh.
        self._slots: dict[int, int] = {}  # By id, oldest first.
        self._ids: list[int] = []  # By slot.
        self._points, self._program = np.zeros((0, 0)), np.zeros((0, 0))
        self._dual = Dual(
            gram=np.zeros((0, 0)),
            columns=np.zeros((path.ROWS, 0)),
            scalars=np.array([0.0, self.C, self.epsilon, 1.0, 0.0]),
            sizes=np.zeros(2, np.int64),
            members=np.zeros(0, np.int64),
            factor=np.zeros((0, 0)),
            solved=np.zeros((2, 0)),
        )

    def learn_one(self, x: ArrayLike, y: float, id: int | None = None) -> int:
        """Learn a sample, and give the id by which it can be unlearned."""
        point, target, held = self._checked(x, 1), float(y), len(self._ids)
        if not abs(target) < _LARGEST:
            raise ValueError(f"y must be finite and smaller than {_LARGEST:g}, not {y}")
        id = self._next_id if id is None else id
        if id in self._slots:
            raise ValueError(f"id {id} is already held")
        if held >= self._points.shape[1]:
            self._reserve(len(point), min(2 * held + 15, (self.budget or 4 * held + 15) + 1))
        if not _admit(self._dual, self._program, self._points, point, target, self.ridge):
            raise ValueError(f"x is too large for this kernel: k(x, x) must stay below {_LARGEST:g}")
        self._slots[id] = held
        self._ids.append(id)
        self._next_id = max(self._next_id, id + 1)
        if held == self.budget:
            self._release(next(iter(self._slots)))
        self._settle()
        return id

    def unlearn(self, id: int) -> None:
        """Leave the model as if this sample had never been learned."""
        if id not in self._slots:
            raise KeyError(f"no sample with id {id} is held")
        self._release(id)
        self._settle()

    def predict_one(self, x: ArrayLike) -> float:
        """The prediction for a 1-D array; 0 while nothing is held."""
        return float(self._predict(self._checked(x, 1)[None])[0])

    def predict(self, x: ArrayLike) -> Floats:
        """The predictions for the rows of a 2-D array."""
        return self._predict(self._checked(x, 2))

    def __len__(self) -> int:
        return len(self._ids)

    @property
    def ids(self) -> list[int]:
        """The ids of the samples held, oldest first."""
        return list(self._slots)

    @property
    def coefficients(self) -> Floats:
        """The dual coefficients θ, in the order of `ids`."""
        return self._dual.columns[THETA, list(self._slots.values())]

    @property
    def bias(self) -> float:
        return float(self._dual.scalars[BIAS]) if self._ids else 0.0

    @property
    def support_vectors(self) -> int:
        return int(np.count_nonzero(self._dual.columns[THETA, : len(self)]))

    def state(self) -> State:
        """All that `restore` needs to go on with the very same bits."""
        dual, (held, margin) = self._dual, self._dual.sizes.tolist()
        return {
            "kernel": self.kernel.model_dump(),
            "settings": [self.C, self.epsilon, self.budget, self.ridge],
            "counters": [self.batch_solves, self._next_id, self._changes],
            "ids": list(self._ids),
            "oldest_first": self.ids,
            "points": self._points[:, :held].copy(),
            "columns": dual.columns[:, :held].copy(),
            "scalars": dual.scalars.copy(),
            "members": dual.members[:margin].copy(),
            "factor": cholesky.packed(dual.factor, margin),
            "ones": dual.solved[path.ONES, :margin].copy(),
        }

    @classmethod
    def restore(cls, state: State) -> Self:
        model = cls(_KERNEL.validate_python(state["kernel"]), *state["settings"])
        model.batch_solves, model._next_id, model._changes = map(int, state["counters"])
        model._ids = list(state["ids"])
        slots = {id: slot for slot, id in enumerate(model._ids)}
        model._slots = {id: slots[id] for id in state["oldest_first"]}
        (width, held), members = state["points"].shape, state["members"]
        # Compiled code trusts its indices, and a model file may come from anywhere.
        if not len(model._slots) == len(model._ids) == held or not set(members) <= set(range(held)):
            raise ValueError("the SVR's samples and indices do not agree")
        if width:
            model._reserve(width, held + 1)
        dual, margin = model._dual, len(members)
        model._points[:, :held], dual.columns[:, :held] = state["points"], state["columns"]
        dual.scalars[:], dual.sizes[:], dual.members[:margin] = state["scalars"], (held, margin), members
        dual.solved[path.ONES, :margin] = state["ones"]
        cholesky.unpack(state["factor"], dual.factor, margin)
        queries = np.ascontiguousarray(state["points"].T, dtype=float)
        gram = kernel_matrix(model._program, queries, model._points, held)
        dual.gram[:held, :held] = gram + model.ridge * np.eye(held)
        return model

    def _checked(self, x: ArrayLike, dimensions: int) -> Floats:
        array, width = np.asarray(x, dtype=float, order="C"), len(self._points)
        if array.ndim != dimensions or not array.shape[-1] or (width and array.shape[-1] != width):
            wanted = f"a {dimensions}-D array" + (f" of {width} columns" if width else "")
            raise ValueError(f"x must be {wanted}, not one of shape {array.shape}")
        if not _in_range(array.ravel()):
            raise ValueError(f"x must be finite and smaller than {_LARGEST:g}")
        return array

    def _predict(self, queries: Floats) -> Floats:
        if not self._ids:
            return np.zeros(len(queries))
        dual = self._dual
        return _predict(self._program, queries, self._points, dual.columns, len(self._ids), dual.scalars)

    def _reserve(self, width: int, capacity: int) -> None:
        self._program = self.kernel.program(width)
        self._points = enlarged(self._points, width, capacity)
        self._dual = self._dual._replace(
            gram=enlarged(self._dual.gram, capacity, capacity),
            columns=enlarged(self._dual.columns, path.ROWS, capacity),
            members=enlarged(self._dual.members, capacity),
            factor=enlarged(self._dual.factor, capacity, capacity),
            solved=enlarged(self._dual.solved, 2, capacity),
        )

    def _release(self, id: int) -> None:
        slot, moved = self._slots.pop(id), self._ids.pop()
        path.release(self._dual, slot)
        if moved != id:
            self._ids[slot], self._slots[moved] = moved, slot
            self._points[:, slot] = self._points[:, len(self._ids)]

    def _settle(self) -> None:
        self._changes += 1
        # A refresh costs O(n³), so one in every n changes keeps the average at O(n²).
        if self._changes <= len(self._ids) and path.settle(self._dual, _CHECKS, False):
            return
        self._changes = 0
        if not path.settle(self._dual, _CHECKS + 10 * len(self._ids), True):
            self._solve_batch()

    def _solve_batch(self) -> None:
        """The last resort: libsvm from scratch, then the path again for the last digits."""
        from sklearn.exceptions import ConvergenceWarning
        from sklearn.svm import SVR

        self.batch_solves += 1
        dual, held = self._dual, int(self._dual.sizes[HELD])
        solver = SVR(kernel="precomputed", C=min(self.C, 1e12), epsilon=self.epsilon, tol=1e-7, max_iter=10**6)
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            solver.fit(dual.gram[:held, :held], dual.columns[TARGET, :held])
        dual.columns[THETA] = 0
        dual.columns[THETA, solver.support_] = solver.dual_coef_[0]
        dual.scalars[BIAS], dual.scalars[NOISE] = solver.intercept_[0], 0
        path.settle(dual, _CHECKS, True)


@compiled
def _in_range(values: Floats) -> bool:
    good = True
    for value in values:
        good &= abs(value) < _LARGEST
    return good


@allocating
def _admit(dual: Dual, program: Floats, points: Floats, x: Floats, y: float, ridge: float) -> bool:
    held = dual.sizes[HELD]
    for column in range(len(x)):
        points[column, held] = x[column]
    row = kernel_row(program, x, points, held + 1)
    if not _in_range(row):
        return False
    row[held] += ridge
    path.admit(dual, row, y)
    return True


@allocating
def _predict(program: Floats, queries: Floats, points: Floats, columns: Floats, held: int, scalars: Floats) -> Floats:
    values = np.empty(len(queries))
    for i in range(len(queries)):
        row = kernel_row(program, queries[i], points, held)
        values[i] = cholesky.dot(row, columns[THETA]) + scalars[BIAS]
    return values
