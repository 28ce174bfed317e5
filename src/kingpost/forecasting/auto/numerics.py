"""Running means and running ridge regressions, for the compiled loops."""

from typing import Any

import numpy as np
from numba import njit
from numba.extending import register_jitable

# A kernel is called from Python. Numba's cache watches only the kernel's own file: after
# changing what a kernel calls, delete this folder's __pycache__.
kernel: Any = njit(cache=True, nogil=True, error_model="numpy")
# What kernels call needs no way in from Python, which would double the time to compile.
compiled: Any = register_jitable(error_model="numpy")
# Sums may be regrouped for speed: each is still done the same way every time.
summing: Any = register_jitable(error_model="numpy", fastmath={"reassoc", "contract"})


def layout(**shapes: Any) -> np.dtype:
    """A record of named floats and float arrays, which compiled code reads by attribute."""
    return np.dtype([(name, float, shape) for name, shape in shapes.items()])


@compiled
def gain(count: float, window: float) -> float:
    """The newest value's share in a running mean. A young mean soon forgets how it began."""
    return 1 / min(count, window, count / 4 + 12)


@compiled
def clear(array: np.ndarray) -> None:
    for index in range(len(array)):
        array[index] = 0


@summing
def dot(left: np.ndarray, right: np.ndarray) -> float:
    total = 0.0
    for index in range(len(left)):
        total += left[index] * right[index]
    return total


@compiled
def packed(row: int) -> int:
    """Where a row starts in a lower triangle stored flat."""
    return row * (row + 1) // 2


@summing
def accumulate(products: np.ndarray, row: np.ndarray, weight: float, kept: float) -> None:
    """Add one case to the triangle of products. `row` holds its inputs, then its outcome."""
    for i in range(len(row)):
        line, weighted = products[packed(i) : packed(i + 1)], weight * row[i]
        for j in range(len(line)):
            line[j] = kept * line[j] + weighted * row[j]


@summing
def solve(products: np.ndarray, penalties: np.ndarray, coefficients: np.ndarray) -> None:
    """Ridge regression by Cholesky. Penalties are relative to the diagonal, so units cancel."""
    size, factor = len(coefficients), products.copy()
    inverse = np.zeros(size)
    for i in range(size + 1):
        line = factor[packed(i) : packed(i + 1)]
        for j in range(i):
            line[j] = (line[j] - dot(line[:j], factor[packed(j) :])) * inverse[j]
        if i < size and line[i] > 0:
            inverse[i] = 1 / np.sqrt(line[i] * (1 + penalties[i]) - dot(line[:i], line))
    outcome = factor[packed(size) :]
    for i in range(size - 1, -1, -1):
        coefficients[i] = outcome[i] * inverse[i]
        for j in range(i):
            outcome[j] -= factor[packed(i) + j] * coefficients[i]
