"""The spread and shape of one horizon's errors, learned from its own past errors."""

import numpy as np
from scipy.special import ndtr, stdtr

from kingpost.series.compiling import allocating, compiled

from .records import BINS, HOURS, Learner, PendingCase, RowSignals
from .running import newest_share

# The size of errors. All values in this file are set by judgement; windows are in periods.
_RATIO_WINDOW, _LEAST_RATIO = 500.0, 0.01
_RATIO_PRIOR_CASES = 2.0
_MOST_SIZES = 6.0  # at which one error is capped
_HOURLY_WINDOW, _HOURLY_PRIOR_CASES = 30.0, 6.0
_HOURLY_WEIGHTS = (0.15, 0.6, 1.0, 0.6, 0.15)  # of the hours around the one forecast
_VOLATILITY_WEIGHT, _VOLATILITY_FADING = 0.25, 0.3  # the weight falls as this power of the overlap
# Their shape.
_SHAPE_WINDOW, _SHAPE_PRIOR_CASES = 2000.0, 60.0
_REACH = 4.5  # The bins reach sinh(4.5), or 45 times the expected size.

# Errors are counted in units of their expected size, in bins that widen towards the tails.
_EDGES = np.sinh(np.linspace(-_REACH, _REACH, BINS + 1))
_MEAN_SQUARES = (_EDGES[1:] ** 2 + _EDGES[1:] * _EDGES[:-1] + _EDGES[:-1] ** 2) / 3
# Until errors have been seen they follow Student's t with 4 degrees of freedom, or the normal
# as far as the column's innovations do. Both have a mean size of 1.
_HEAVY, _LIGHT = np.diff(stdtr(4, _EDGES)), np.diff(ndtr(_EDGES * np.sqrt(2 / np.pi)))


@compiled
def set_size(
    learner: Learner, case: PendingCase, signals: RowSignals, hour: float, unheard: float
) -> None:
    """Set the case's size of error: the bank's, corrected by its record, the hour and volatility.

    `unheard` is the size of the news that silent neighbours would have brought.
    """
    total = weight = _HOURLY_PRIOR_CASES
    first = round(hour) - len(_HOURLY_WEIGHTS) // 2
    for shift in range(len(_HOURLY_WEIGHTS)):
        slot = (first + shift) % HOURS
        total += _HOURLY_WEIGHTS[shift] * learner.hourly[slot]
        weight += _HOURLY_WEIGHTS[shift] * learner.visits[slot]
    case.hourly = total / weight
    evidence = learner.count / (learner.count + _RATIO_PRIOR_CASES * learner.overlap)
    ratio = learner.ratio**evidence
    lasting = _VOLATILITY_WEIGHT / learner.overlap**_VOLATILITY_FADING
    alone = case.bank_size * case.hourly * (1 + (signals.volatility - 1) * lasting)
    # Silent neighbours can take away only the gain that they brought.
    size = min(np.hypot(alone * ratio, unheard), alone * max(1.0, ratio))
    case.size = max(size, signals.floor)


@compiled
def learn(learner: Learner, case: PendingCase, error: float, hour: float, pace: float) -> None:
    """Take in the error of a case that has come due."""
    size = min(abs(error), _MOST_SIZES * case.size) / case.bank_size
    share = newest_share(learner.count, _RATIO_WINDOW * pace)
    learner.ratio = max(learner.ratio + share * (size / case.hourly - learner.ratio), _LEAST_RATIO)
    slot, kept = round(hour) % HOURS, 1 - 1 / (_HOURLY_WINDOW * pace)
    learner.hourly[slot] = kept * learner.hourly[slot] + min(size / learner.ratio, _MOST_SIZES)
    learner.visits[slot] = kept * learner.visits[slot] + 1
    # An error is shared between two bins, so that quantiles move smoothly with it.
    place = (np.arcsinh(error / case.size) / _REACH + 1) * BINS / 2 - 0.5
    kept, place = 1 - 1 / (_SHAPE_WINDOW * pace), max(0.0, min(BINS - 1.0, place))
    for index in range(BINS):
        learner.counts[index] = kept * learner.counts[index] + max(0.0, 1 - abs(index - place))


@allocating
def quantiles(learner: Learner, tails: float, probabilities: np.ndarray, out: np.ndarray) -> float:
    """Fill `out` with the errors' quantiles at rising probabilities; return their deviation.

    Both are in units of the errors' size.
    """
    prior, total, squares = _SHAPE_PRIOR_CASES * learner.overlap, 0.0, 0.0
    masses = np.empty(BINS)
    for index in range(BINS):
        assumed = tails * _HEAVY[index] + (1 - tails) * _LIGHT[index]
        masses[index] = learner.counts[index] + prior * assumed
        total += masses[index]
        squares += masses[index] * _MEAN_SQUARES[index]
    index, below = 0, 0.0
    for which in range(len(probabilities)):
        wanted = probabilities[which] * total
        while below + masses[index] < wanted and index < BINS - 1:
            below += masses[index]
            index += 1
        share = (wanted - below) / masses[index]
        out[which] = _EDGES[index] + share * (_EDGES[index + 1] - _EDGES[index])
    return np.sqrt(squares / total)
