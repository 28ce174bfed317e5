"""The spread and shape of one horizon's errors, learned from its own past errors."""

from typing import Any

import numpy as np
from scipy.special import ndtr, stdtr

from .numerics import compiled, gain

# Errors are counted in units of their expected size, in bins that widen towards the tails.
BINS, REACH = 64, 4.5
EDGES = np.sinh(np.linspace(-REACH, REACH, BINS + 1))
SQUARES = (EDGES[1:] ** 2 + EDGES[1:] * EDGES[:-1] + EDGES[:-1] ** 2) / 3
# Until errors have been seen they follow Student's t with 4 degrees of freedom, or the normal
# as far as the column's surprises do. Both have a mean size of 1.
HEAVY, LIGHT = np.diff(stdtr(4, EDGES)), np.diff(ndtr(EDGES * np.sqrt(2 / np.pi)))
PRIOR_CASES = 60
FIELDS = {"ratio": (), "hourly": 24, "visits": 24, "counts": BINS}


@compiled
def size_up(learner: Any, case: Any, signals: Any, hour: float, unheard: float) -> None:
    """Correct the bank's own idea of the error's size: by its record, the hour and the unrest."""
    total = weight = 6.0
    for shift, share in enumerate((0.15, 0.6, 1.0, 0.6, 0.15)):
        slot = (round(hour) + shift - 2) % 24
        total += share * learner.hourly[slot]
        weight += share * learner.visits[slot]
    case.hourly = total / weight
    ratio = learner.ratio ** (learner.count / (learner.count + 2 * learner.overlap))
    unrest = 1 + (signals.unrest - 1) * 0.25 / learner.overlap**0.3
    alone = case.natural * case.hourly * unrest
    size = min(np.hypot(alone * ratio, unheard), alone * max(1.0, ratio))
    case.size = max(size, signals.floor)


@compiled
def learn(learner: Any, case: Any, error: float, hour: float, pace: float) -> None:
    size = min(abs(error), 6 * case.size) / case.natural
    learner.ratio += gain(learner.count, 500 * pace) * (size / case.hourly - learner.ratio)
    learner.ratio = max(learner.ratio, 0.01)
    slot, kept = round(hour) % 24, 1 - 1 / (30 * pace)
    learner.hourly[slot] = kept * learner.hourly[slot] + min(size / learner.ratio, 6.0)
    learner.visits[slot] = kept * learner.visits[slot] + 1
    # An error is shared between two bins, so that quantiles move smoothly with it.
    place = (np.arcsinh(error / case.size) / REACH + 1) * BINS / 2 - 0.5
    kept, place = 1 - 1 / (2000 * pace), max(0.0, min(BINS - 1.0, place))
    for index in range(BINS):
        learner.counts[index] = kept * learner.counts[index] + max(0.0, 1 - abs(index - place))


@compiled
def shape(learner: Any, tails: float, probabilities: np.ndarray, out: np.ndarray) -> float:
    """Fill `out` with the errors' quantiles at rising probabilities; return their deviation."""
    prior, total, squares = PRIOR_CASES * learner.overlap, 0.0, 0.0
    masses = np.empty(BINS)
    for index in range(BINS):
        assumed = tails * HEAVY[index] + (1 - tails) * LIGHT[index]
        masses[index] = learner.counts[index] + prior * assumed
        total += masses[index]
        squares += masses[index] * SQUARES[index]
    index, below = 0, 0.0
    for which in range(len(probabilities)):
        wanted = probabilities[which] * total
        while below + masses[index] < wanted and index < BINS - 1:
            below += masses[index]
            index += 1
        share = (wanted - below) / masses[index]
        out[which] = EDGES[index] + share * (EDGES[index + 1] - EDGES[index])
    return np.sqrt(squares / total)
