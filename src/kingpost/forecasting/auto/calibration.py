"""The spread and shape of one horizon's errors, learned from its own past errors."""

from typing import Any

import numpy as np
from scipy.special import stdtr

from .numerics import compiled, gain

# Errors are counted in units of their expected size, in bins that widen towards the tails.
BINS, REACH = 64, 4.5
EDGES = np.sinh(np.linspace(-REACH, REACH, BINS + 1))
SQUARES = (EDGES[1:] ** 2 + EDGES[1:] * EDGES[:-1] + EDGES[:-1] ** 2) / 3
# Until errors have been seen they follow Student's t with 4 degrees of freedom (mean size 1).
PRIOR = np.diff(stdtr(4, EDGES))
PRIOR_CASES = 30
FIELDS = dict(slow=(), fast=(), hourly=24, visits=24, counts=BINS)


@compiled
def hourly(learner: Any, hour: float, overlap: float) -> float:
    """The size of errors about this hour of the day, relative to all."""
    total = weight = 3.0
    for shift in range(-2, 3):
        slot, share = (round(hour) + shift) % 24, 0.6 ** (shift * shift)
        total += share * learner.hourly[slot]
        weight += share * learner.visits[slot]
    return total / weight


@compiled
def expected_size(learner: Any, natural: float, unrest: float, overlap: float) -> float:
    """Correct the bank's own idea of the error's size by how that has done, long and lately."""
    trust = learner.count / (learner.count + 2 * overlap)
    ratio = 1 + trust * (0.75 * learner.slow + 0.25 * learner.fast - 1)
    share = 0.4 / overlap**0.3
    return natural * ratio * (1 - share + share * unrest)


@compiled
def learn(learner: Any, case: Any, error: float, hour: float, overlap: float, pace: float) -> None:
    size = min(abs(error), 6 * case.size) / case.natural
    slot, kept = round(hour) % 24, 1 - 1 / (30 * pace)
    level = size / case.hourly
    learner.slow += gain(learner.count, 300 * pace) * (level - learner.slow)
    learner.fast += gain(learner.count, 12 + overlap) * (level - learner.fast)
    if learner.slow:
        learner.hourly[slot] = kept * learner.hourly[slot] + min(size / learner.slow, 6.0)
        learner.visits[slot] = kept * learner.visits[slot] + 1
    place = (np.arcsinh(error / case.size) / REACH + 1) * BINS / 2 - 0.5
    kept, place = 1 - 1 / (1000 * pace), max(0.0, min(BINS - 1.0, place))
    for index in range(BINS):
        learner.counts[index] = kept * learner.counts[index] + max(0.0, 1 - abs(index - place))


@compiled
def shape(learner: Any, overlap: float, probabilities: np.ndarray, out: np.ndarray) -> float:
    """Fill `out` with the errors' quantiles at rising probabilities; return their deviation."""
    prior, total, squares = PRIOR_CASES * overlap, 0.0, 0.0
    for index in range(BINS):
        mass = learner.counts[index] + prior * PRIOR[index]
        total += mass
        squares += mass * SQUARES[index]
    index, below, mass = 0, 0.0, learner.counts[0] + prior * PRIOR[0]
    for which in range(len(probabilities)):
        wanted = probabilities[which] * total
        while below + mass < wanted and index < BINS - 1:
            below += mass
            index += 1
            mass = learner.counts[index] + prior * PRIOR[index]
        out[which] = EDGES[index] + (EDGES[index + 1] - EDGES[index]) * (wanted - below) / mass
    return np.sqrt(squares / total)
