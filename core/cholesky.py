"""A Cholesky factor that follows its matrix as rows come and go, in O(n²) each.

`factor[:size, :size]` is the upper triangle R of A = RᵀR. Unlike an inverse kept up by rank-one
updates, it is backward stable, so round-off does not build up over long runs.
"""

import math

import numpy as np

from softgauge.core.arrays import Floats, compiled, vectorised


@vectorised
def dot(a: Floats, b: Floats) -> float:
    total = 0.0
    for i in range(len(a)):
        total += a[i] * b[i]
    return total


@vectorised
def add_scaled(target: Floats, scale: float, source: Floats) -> None:
    for i in range(len(target)):
        target[i] += scale * source[i]


@vectorised
def solve_forward(factor: Floats, size: int, vector: Floats) -> None:
    """Overwrite `vector` with R⁻ᵀ·vector."""
    # Four rows at a time, so that the rest of the vector is loaded and stored a quarter as often.
    for first in range(0, size, 4):
        stop = min(first + 4, size)
        for i in range(first, stop):
            vector[i] /= factor[i, i]
            for j in range(i + 1, stop):
                vector[j] -= vector[i] * factor[i, j]
        if stop < size:
            rest = vector[stop:size]
            a, b, c, d = vector[first], vector[first + 1], vector[first + 2], vector[first + 3]
            p, q = factor[first, stop:size], factor[first + 1, stop:size]
            r, s = factor[first + 2, stop:size], factor[first + 3, stop:size]
            for j in range(len(rest)):
                rest[j] -= a * p[j] + b * q[j] + c * r[j] + d * s[j]


@vectorised
def solve_backward(factor: Floats, size: int, vector: Floats) -> None:
    """Overwrite `vector` with R⁻¹·vector."""
    for stop in range(size, 0, -4):
        first = max(stop - 4, 0)
        if stop - first == 4:
            known = vector[stop:size]
            p, q = factor[first, stop:size], factor[first + 1, stop:size]
            r, s = factor[first + 2, stop:size], factor[first + 3, stop:size]
            a = b = c = d = 0.0
            for j in range(len(known)):
                a += p[j] * known[j]
                b += q[j] * known[j]
                c += r[j] * known[j]
                d += s[j] * known[j]
            vector[first] -= a
            vector[first + 1] -= b
            vector[first + 2] -= c
            vector[first + 3] -= d
        else:
            for i in range(stop):
                vector[i] -= dot(factor[i, stop:size], vector[stop:size])
        for i in range(stop - 1, first - 1, -1):
            for j in range(i + 1, stop):
                vector[i] -= factor[i, j] * vector[j]
            vector[i] /= factor[i, i]


@compiled
def append(factor: Floats, size: int, solved: Floats, pivot: float) -> None:
    """Add a last row and column to A, given its forward-solved column and its Schur complement."""
    for i in range(size):
        factor[i, size] = solved[i]
    factor[size, size] = math.sqrt(pivot)


@vectorised
def remove(factor: Floats, size: int, position: int, solved: Floats, spike: Floats) -> None:
    """Delete one row and column of A by Givens rotations.

    Each row of `solved` is a forward-solved vector, and stays one for the smaller matrix. `spike` is scratch.
    """
    for j in range(position, size):
        spike[j] = factor[position, j]
    for i in range(position):
        row = factor[i, position:size]
        for j in range(len(row) - 1):
            row[j] = row[j + 1]
    for i in range(position + 1, size):
        radius = math.sqrt(factor[i, i] ** 2 + spike[i] ** 2)
        cos, sin = factor[i, i] / radius, spike[i] / radius
        old, new, rest = factor[i, i:size], factor[i - 1, i - 1 : size - 1], spike[i:size]
        for j in range(len(old)):
            kept, spiked = old[j], rest[j]
            new[j] = cos * kept + sin * spiked
            rest[j] = cos * spiked - sin * kept
        for k in range(len(solved)):
            carried, entry = solved[k, i - 1], solved[k, i]
            solved[k, i - 1], solved[k, i] = cos * entry + sin * carried, cos * carried - sin * entry


def packed(factor: Floats, size: int) -> Floats:
    """The triangle alone, for storage."""
    triangle: Floats = factor[:size, :size][~np.tri(size, k=-1, dtype=bool)]
    return triangle


def unpack(triangle: Floats, factor: Floats, size: int) -> None:
    factor[:size, :size][~np.tri(size, k=-1, dtype=bool)] = triangle
