"""One Gaussian process of the bank, as a Kalman filter with a regression on drivers.

The reading and each driver term pass through the same filter, as rows of `means` with the
reading last. Regressing its surprises on theirs is generalised least squares, and needs no
prior in the drivers' units.
"""

from typing import Any

import numpy as np

from .numerics import accumulate, compiled, dot, gain, layout, packed, solve
from .processes import BLOCKS

STATES = 2 * BLOCKS
MEMBER = layout(
    covariance=(STATES, STATES), count=(),
    surprise=(), variance=(),  # of the reading in hand
    scale=(),  # mean size of standardised surprises
    run=(),  # of large surprises to one side
    miss=(),  # mean size of surprises
)  # fmt: skip
DRIVER_WINDOW = 2000


@compiled
def propagate(member: Any, means: np.ndarray, move: np.ndarray, spread: np.ndarray) -> None:
    covariance = member.covariance
    for block in range(len(move)):
        i = 2 * block
        a, b, c, d = move[block, 0, 0], move[block, 0, 1], move[block, 1, 0], move[block, 1, 1]
        for row in range(len(means)):
            first, second = means[row, i], means[row, i + 1]
            means[row, i], means[row, i + 1] = a * first + b * second, c * first + d * second
        for j in range(STATES):
            first, second = covariance[i, j], covariance[i + 1, j]
            covariance[i, j], covariance[i + 1, j] = a * first + b * second, c * first + d * second
        for j in range(STATES):
            first, second = covariance[j, i], covariance[j, i + 1]
            covariance[j, i], covariance[j, i + 1] = a * first + b * second, c * first + d * second
        for j in range(2):
            covariance[i + j, i] += spread[block, j, 0]
            covariance[i + j, i + 1] += spread[block, j, 1]


@compiled
def expect(means: np.ndarray, effects: np.ndarray, view: np.ndarray, terms: np.ndarray) -> float:
    """The mean seen through `view`. A driver term that is not known (NaN) is forecast too."""
    total = dot(view, means[-1])
    for term in range(len(effects)):
        if np.isfinite(terms[term]):
            total += effects[term] * (terms[term] - dot(view, means[term]))
    return total


@compiled
def variance(member: Any, view: np.ndarray) -> float:
    total = 0.0
    for i in range(len(view)):
        total += view[i] * dot(view, member.covariance[i])
    return max(total, 0.0)


@compiled
def loosen(member: Any, variance: float) -> None:
    """Make the level less certain, so that the reading in hand moves it further."""
    member.covariance[0, 0] += variance
    member.variance += variance


@compiled
def measure(member: Any, size: float, window: float) -> None:
    share = gain(member.count, window)
    member.scale += share * (size / np.sqrt(member.variance) - member.scale)
    member.miss += share * (size - member.miss)


@compiled
def update(
    member: Any, means: np.ndarray, products: np.ndarray, effects: np.ndarray,
    view: np.ndarray, terms: np.ndarray, reading: float, pace: float,
) -> None:  # fmt: skip
    """Condition on a reading and on the driver terms that came with it."""
    surprises, link = np.empty(len(means)), np.empty(STATES)
    for row in range(len(means)):
        surprises[row] = (terms[row] if row < len(terms) else reading) - dot(view, means[row])
    for i in range(STATES):
        link[i] = dot(view, member.covariance[i]) / member.variance
    for i in range(STATES):
        for row in range(len(means)):
            means[row, i] += link[i] * surprises[row]
        for j in range(STATES):
            member.covariance[i, j] -= link[i] * link[j] * member.variance
    if len(terms) and member.count:
        _regress(member, products, effects, surprises, DRIVER_WINDOW * pace)
    member.count += 1


@compiled
def _regress(
    member: Any, products: np.ndarray, effects: np.ndarray, surprises: np.ndarray, window: float
) -> None:
    """Refit the drivers' effects, giving a large surprise no more than a bounded say."""
    size = abs(member.surprise) / np.sqrt(member.variance)
    weight = 2 * member.scale / size if size > 2 * member.scale > 0 else 1.0
    accumulate(products, surprises, weight / member.variance, 1 - 1 / window)
    penalties, cases = np.empty(len(effects)), min(member.count, window)
    for term in range(len(effects)):
        penalties[term] = (0.3 + 10 * len(effects) / cases) / cases
    solve(products, penalties, effects)


@compiled
def unfamiliar(
    member: Any, means: np.ndarray, products: np.ndarray, view: np.ndarray, terms: np.ndarray
) -> bool:
    """Whether a driver has just moved too far for its effect to be known from the past."""
    for term in range(len(terms)):
        moved = (terms[term] - dot(view, means[term])) ** 2 / member.variance
        if moved > 0.2 * products[packed(term) + term]:
            return True
    return False


@compiled
def ignorance(products: np.ndarray, effects: np.ndarray) -> float:
    """How many times larger surprises are when the drivers are not known."""
    last = products[packed(len(effects)) :]
    return np.sqrt(last[-1] / (last[-1] - dot(effects, last))) if last[-1] > 0 else 1.0
