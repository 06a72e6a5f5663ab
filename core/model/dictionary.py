"""Approximate linear dependence (Engel, Mannor and Meir, 2004), kept up incrementally.

    δ = k(x, x) − kᵀ(K + ridge·I)⁻¹k

is the squared distance, in the kernel's feature space, from x to the span of the points held. It is
also a Gaussian process's variance at x. The ridge lets dependent points be held too.
"""

from typing import Self

import numpy as np

from softgauge.core import cholesky
from softgauge.core.arrays import Floats, compiled, enlarged
from softgauge.core.kernels import Kernel, kernel_row
from softgauge.core.state import State

_LEAST_RIDGE = 1e-9  # Relative to k(x, x); it keeps δ above round-off.


class Dictionary:
    def __init__(self, kernel: Kernel, width: int, ridge: float = 0.0) -> None:
        self.ids: list[int] = []
        """Oldest first."""
        self._program, self._ridge = kernel.program(width), ridge
        self._points, self._factor = np.zeros((width, 0)), np.zeros((0, 0))

    @property
    def points(self) -> Floats:
        return self._points[:, : len(self.ids)].T

    def deltas(self, points: Floats) -> Floats:
        return _deltas(self._program, self._points, self._factor, len(self.ids), points)

    def add(self, id: int, point: Floats) -> None:
        size = len(self.ids)
        if size == len(self._factor):
            self._reserve(size + size // 4 + 16)
        _add(self._program, self._points, self._factor, size, point, self._ridge)
        self.ids.append(id)

    def remove(self, id: int) -> None:
        position, size = self.ids.index(id), len(self.ids)
        cholesky.remove(self._factor, size, position, np.zeros((0, size)))
        self._points[:, position : size - 1] = self._points[:, position + 1 : size]
        del self.ids[position]

    def state(self) -> State:
        factor = cholesky.packed(self._factor, len(self.ids))
        return {"ids": list(self.ids), "points": self.points.copy(), "factor": factor}

    def load(self, state: State) -> Self:
        self.ids = list(state["ids"])
        self._reserve(len(self.ids))
        self._points[:] = state["points"].T
        cholesky.unpack(state["factor"], self._factor, len(self.ids))
        return self

    def _reserve(self, capacity: int) -> None:
        self._points = enlarged(self._points, len(self._points), capacity)
        self._factor = enlarged(self._factor, capacity, capacity)


@compiled
def _project(
    program: Floats, points: Floats, factor: Floats, size: int, x: Floats
) -> tuple[Floats, float, float]:
    """R⁻ᵀk, k(x, x) and δ."""
    solved = kernel_row(program, x, points, size)
    cholesky.solve_forward(factor, size, solved)
    own = kernel_row(program, x, x.reshape((len(x), 1)), np.int64(1))[0]
    return solved, own, max(own - cholesky.dot(solved, solved), 0.0)


@compiled
def _deltas(program: Floats, points: Floats, factor: Floats, size: int, queries: Floats) -> Floats:
    deltas = np.empty(len(queries))
    for i in range(len(queries)):
        deltas[i] = _project(program, points, factor, size, queries[i])[2]
    return deltas


@compiled
def _add(program: Floats, points: Floats, factor: Floats, size: int, x: Floats, ridge: float) -> None:
    solved, own, delta = _project(program, points, factor, size, x)
    cholesky.append(factor, size, solved, delta + max(ridge, _LEAST_RIDGE * (own or 1.0)))
    for column in range(len(x)):
        points[column, size] = x[column]
