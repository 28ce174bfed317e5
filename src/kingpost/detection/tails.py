"""How often a sound channel scores above a level, from the peaks of its own past scores.

Above the lowest peak kept, the tail is one of a family from Gaussian to Pareto. Scale and shape
are integrated out, so a short history gives a cautious answer.
"""

from dataclasses import dataclass, replace

import numpy as np

from kingpost.detection.filters import FLOOR
from kingpost.detection.inputs import HOUR, YEAR
from kingpost.detection.records import FOR_RAMPS, FOR_STEPS

# All values in this file are set by judgement. `python -m benchmarks detection` measures the
# rates of false alarms and the honesty of the probabilities that they give.
_POWERS = np.array([2.0, 1.3, 0.7, 0.05])  # score ** power has an exponential tail; 0 is Pareto's
_DOUBTED = 2  # of the highest peaks, which may be real changes
_PRIOR_PEAKS = 3  # that the expected rate of peaks is worth
_LEAST_PEAKS = 1e-3  # keeps that rate above zero
# Gross steps.
_GROSS_THRESHOLD = 5.0  # at one false alarm a year of hours; it rises as this power of rarity:
_RARITY_POWER = 1 / 3
_PRIOR_LEAPS = 3  # that the rate asked for is worth
_NOISE_RANGE, _NOISE_POWER = 8.0, 4  # below so many jitters a range is noise, and this raises it
# Real changes have this share of their scores, for each unit of log score, about this score. The
# share falls as the root of the score.
_REAL_DENSITY, _REAL_SCORE = 0.12, 4.0
_LEAST_SCORE = 1.1 * FLOOR
# Numerical: the relative step of derivatives, and Newton's steps with their bound on log score.
_DELTA, _NEWTON_STEPS, _MOST_MOVE = 0.01, 5, 0.5


@dataclass(frozen=True)
class TailPrior:
    """A search's share of the false alarms, and what to expect of it before it has a history."""

    search: int  # FOR_STEPS or FOR_RAMPS.
    share: float
    peaks: float  # For each reading.
    excess: tuple[float, ...]  # The mean height of a peak above the floor, for each shape.
    weight: float  # How many peaks this is worth.
    shapes: tuple[float, ...]  # The probability of each.
    caution: float  # The threshold is raised by this share at first, as little weather is known.
    youth: float  # The readings over which caution fades.


ABRUPT = TailPrior(
    search=FOR_STEPS,
    share=0.3,
    peaks=0.015,
    excess=(0.4, 0.45, 0.55, 0.65),
    weight=12,
    shapes=(0.3, 0.2, 0.2, 0.3),
    caution=0.3,
    youth=2000,
)
SLOW_STEP = TailPrior(
    search=FOR_STEPS,
    share=0.17,
    peaks=0.008,
    excess=(0.35, 0.45, 0.55, 0.65),
    weight=12,
    shapes=(0.6, 0.2, 0.12, 0.08),
    caution=0.3,
    youth=150,
)
SLOW_RAMP = replace(SLOW_STEP, search=FOR_RAMPS, share=0.55)


@dataclass(frozen=True)
class Tail:
    """The fitted tails of some channels. Arrays are by channel, then by shape."""

    base: np.ndarray  # The score above which peaks are fitted.
    rate: np.ndarray  # Of those peaks, for each reading.
    count: np.ndarray  # The shape and
    total: np.ndarray  # the rate of the gamma posterior of the exponential's rate.
    weights: np.ndarray  # The posterior probability of each shape.

    def above(self, score: np.ndarray) -> np.ndarray:
        """Peaks above `score`, for each reading."""
        excess = _excess(np.maximum(score[:, None], self.base), self.base)
        return self.rate * (self.weights * (1 + excess / self.total) ** -self.count).sum(axis=1)

    def threshold(self, rate: np.ndarray) -> np.ndarray:
        """The score that peaks pass at `rate` for each reading.

        By Newton's method on logarithms, in which the tail is nearly straight. SciPy's
        `find_root` takes four to nine times as long, and this runs every third day of a record.
        """
        score = self.base[:, 0] + 1
        for _ in range(_NEWTON_STEPS):
            here = self.above(score)
            slope = np.log(self.above((1 + _DELTA) * score) / here) / np.log(1 + _DELTA)
            move = np.clip(np.log(rate / here) / slope, -_MOST_MOVE, _MOST_MOVE)
            score = np.maximum(score * np.exp(move), self.base[:, 0])
        return score


def threshold(banks: np.ndarray, prior: TailPrior, rate: np.ndarray) -> np.ndarray:
    """Each channel's threshold, where all searches together may raise `rate` alarms a tick."""
    caution = 1 + prior.caution * np.exp(-banks["count"] / prior.youth)
    return caution * _fit(banks, prior).threshold(prior.share * rate * _ticks_apart(banks))


def gross_threshold(
    banks: np.ndarray, ranges: np.ndarray, leaps: np.ndarray, rate: float
) -> np.ndarray:
    """The threshold for a step of most of a daily range, of which `leaps` were raised in doubt.

    Such a step must not wait for the tail to be learned, nor hide behind a few real events that
    lengthened it. Five standard deviations do, until the channel shows that it leaps by itself:
    by leaping, or by a range no wider than its own jitter adds up to in a day.
    """
    rarity = max(HOUR / YEAR / rate, 1) ** _RARITY_POWER
    allowed = ABRUPT.share * rate * banks["ticks"]
    leaping = np.maximum((leaps + _PRIOR_LEAPS) / (allowed + _PRIOR_LEAPS), 1)
    noise = np.maximum(_NOISE_RANGE * banks["jitter"] / np.maximum(ranges, 1e-12), 1)
    return _GROSS_THRESHOLD * rarity * leaping * noise**_NOISE_POWER


def probability(bank: np.void, prior: TailPrior, score: float, tick: float) -> float:
    """The share of real changes among findings of this score; `tick` is in seconds.

    Real changes are taken to come once a channel-year (or in 8,766 ticks, if they are shorter
    than an hour), with scores spread widely above the floor.
    """
    banks, scores = np.array([bank]), np.array([max(score, _LEAST_SCORE)])
    tail = _fit(banks, prior)
    scores = np.maximum(scores, tail.base[0])
    false = (tail.above(scores) - tail.above((1 + _DELTA) * scores)) / _DELTA
    years = max(tick, HOUR) * _ticks_apart(banks) / YEAR
    real = years * _REAL_DENSITY * (_REAL_SCORE / scores) ** 0.5
    return float((real / (real + false))[0])


def _ticks_apart(banks: np.ndarray) -> np.ndarray:
    return np.maximum(banks["ticks"], 1) / np.maximum(banks["count"], 1)


def _fit(banks: np.ndarray, prior: TailPrior) -> Tail:
    # Each channel's highest peaks, with zeros in the places not yet filled.
    peaks, readings = banks["peaks"][:, prior.search], banks["count"]
    base = np.maximum(peaks.min(axis=1, keepdims=True), FLOOR)
    heights = np.sort(np.maximum(peaks, base), axis=1)
    found = (heights > base).sum(axis=1, keepdims=True)
    # The highest may be real changes, so they count only as being above the next.
    heights[:, -_DOUBTED:] = heights[:, -_DOUBTED - 1, None]
    count = np.maximum(found - _DOUBTED, 0) + prior.weight
    expected = (prior.weight - 1) * np.array(prior.excess)
    total = _excess(heights[..., None], base[..., None]).sum(axis=1) + expected
    # The log Jacobian of the transform makes the shapes' likelihoods comparable.
    stretch = np.log(heights[:, :-_DOUBTED] / base).sum(axis=1, keepdims=True) * (_POWERS - 1)
    logs = np.log(prior.shapes) + stretch + prior.weight * np.log(expected) - count * np.log(total)
    weights = np.exp(logs - logs.max(axis=1, keepdims=True))
    unseen = np.where(base[:, 0] > FLOOR, 0, _PRIOR_PEAKS)
    rate = (found[:, 0] + unseen + _LEAST_PEAKS) / (readings + unseen / prior.peaks)
    return Tail(base, rate, count, total, weights / weights.sum(axis=1, keepdims=True))


def _excess(score: np.ndarray, base: np.ndarray) -> np.ndarray:
    """The Box-Cox transform of a score's height above the base, for each shape."""
    return base * ((score / base) ** _POWERS - 1) / _POWERS
