"""Running means and running ridge regressions, for the compiled loops."""

import numpy as np

from kingpost.series.compiling import allocating, compiled, vectorised
from kingpost.series.state_space import dot

# A young mean spans about this share of its values plus this many, so that it soon forgets how
# it began. By judgement.
_YOUNG_SHARE, _YOUNG_VALUES = 0.25, 12.0


@compiled
def newest_share(count: float, window: float) -> float:
    """The weight of the newest of `count` values in a running mean over about `window` values."""
    return 1 / min(count, window, _YOUNG_SHARE * count + _YOUNG_VALUES)


@compiled
def clear(array: np.ndarray) -> None:
    """Set to zero. This loop compiles faster than an assignment to a slice."""
    for index in range(len(array)):
        array[index] = 0


@compiled
def packed(row: int) -> int:
    """Where a row starts in a lower triangle stored flat."""
    return row * (row + 1) // 2


@vectorised
def accumulate(products: np.ndarray, row: np.ndarray, weight: float, kept: float) -> None:
    """Add one case to the triangle of products. `row` holds its inputs, then its outcome."""
    for i in range(len(row)):
        line, weighted = products[packed(i) : packed(i + 1)], weight * row[i]
        for j in range(len(line)):
            line[j] = kept * line[j] + weighted * row[j]


@allocating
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
