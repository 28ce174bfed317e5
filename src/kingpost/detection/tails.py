"""How often a sound channel scores above a level, from the peaks of its own past scores.

Above the lowest peak kept, the tail is one of a family from Gaussian to Pareto. Scale and shape
are integrated out, so a short history gives a cautious answer.
"""

from dataclasses import dataclass

import numpy as np

from kingpost.detection.filters import FLOOR
from kingpost.detection.inputs import YEAR

# score ** power has an exponential tail; a power near zero is Pareto's.
_POWERS = np.array([2.0, 1.3, 0.7, 0.05])
_DOUBTED = 2


@dataclass(frozen=True)
class Habit:
    """A search's share of the false alarms, and what to expect of it before it has a history."""

    kind: int  # 0 for steps and 1 for ramps.
    share: float
    peaks: float  # For each reading.
    excess: tuple[float, ...]  # The mean height of a peak above the floor, for each shape.
    weight: float  # How many peaks this is worth.
    shapes: tuple[float, ...]
    caution: float  # The threshold is raised by this share at first, as little weather is known.
    youth: float  # The readings over which caution fades.


ABRUPT = Habit(0, 0.3, 0.015, (0.4, 0.45, 0.55, 0.65), 12, (0.3, 0.2, 0.2, 0.3), 0.3, 2000)
SLOW = (
    Habit(0, 0.17, 0.008, (0.35, 0.45, 0.55, 0.65), 12, (0.6, 0.2, 0.12, 0.08), 0.3, 150),
    Habit(1, 0.55, 0.008, (0.35, 0.45, 0.55, 0.65), 12, (0.6, 0.2, 0.12, 0.08), 0.3, 150),
)


@dataclass(frozen=True)
class Tail:
    """Arrays by channel, then by shape."""

    base: np.ndarray
    rate: np.ndarray
    count: np.ndarray
    total: np.ndarray
    weights: np.ndarray

    def above(self, score: np.ndarray) -> np.ndarray:
        """Peaks above `score`, for each reading."""
        excess = _excess(np.maximum(score[:, None], self.base), self.base)
        return self.rate * (self.weights * (1 + excess / self.total) ** -self.count).sum(axis=1)

    def threshold(self, rate: np.ndarray) -> np.ndarray:
        """The score that peaks pass at `rate` for each reading."""
        score = self.base[:, 0] + 1
        for _ in range(5):
            # Newton's method on logarithms, in which the tail is nearly straight.
            here = self.above(score)
            slope = np.log(self.above(1.01 * score) / here) / np.log(1.01)
            move = np.clip(np.log(rate / here) / slope, -0.5, 0.5)
            score = np.maximum(score * np.exp(move), self.base[:, 0])
        return score


def threshold(banks: np.ndarray, habit: Habit, rate: np.ndarray) -> np.ndarray:
    """Each channel's threshold, where all searches together may raise `rate` alarms a tick."""
    caution = 1 + habit.caution * np.exp(-banks["count"] / habit.youth)
    return caution * _fit(banks, habit).threshold(habit.share * rate * _ticks_apart(banks))


def gross_threshold(
    banks: np.ndarray, ranges: np.ndarray, leaps: np.ndarray, rate: float
) -> np.ndarray:
    """The threshold for a step of most of a daily range, of which `leaps` were raised in doubt.

    Such a step must not wait for the tail to be learned, nor hide behind a few real events that
    lengthened it. Five standard deviations do, until the channel shows that it leaps by itself:
    by leaping, or by a range no wider than its own jitter adds up to in a day.
    """
    strictness = max(3600 / YEAR / rate, 1) ** (1 / 3)
    habit = np.maximum((leaps + 3) / (ABRUPT.share * rate * banks["ticks"] + 3), 1)
    noise = np.maximum(8 * banks["jitter"] / np.maximum(ranges, 1e-12), 1) ** 4
    return 5 * strictness * habit * noise


def probability(bank: np.void, habit: Habit, score: float, tick: float) -> float:
    """The share of real changes among findings of this score; `tick` is in seconds.

    Real changes are taken to come once a channel-year (or in 8,766 ticks, if they are shorter
    than an hour), with scores spread widely above the floor.
    """
    banks, scores = np.array([bank]), np.array([max(score, 1.1 * FLOOR)])
    tail = _fit(banks, habit)
    scores = np.maximum(scores, tail.base[0])
    false = (tail.above(scores) - tail.above(1.01 * scores)) / 0.01
    real = max(tick, 3600) * _ticks_apart(banks) / YEAR * 0.12 * (4 / scores) ** 0.5
    return float((real / (real + false))[0])


def _ticks_apart(banks: np.ndarray) -> np.ndarray:
    return np.maximum(banks["ticks"], 1) / np.maximum(banks["count"], 1)


def _fit(banks: np.ndarray, habit: Habit) -> Tail:
    # Each channel's highest peaks, with zeros in the places not yet filled.
    peaks, readings = banks["peaks"][:, habit.kind], banks["count"]
    base = np.maximum(peaks.min(axis=1, keepdims=True), FLOOR)
    heights = np.sort(np.maximum(peaks, base), axis=1)
    found = (heights > base).sum(axis=1, keepdims=True)
    # The highest may be real changes, so they count only as being above the next.
    heights[:, -_DOUBTED:] = heights[:, -_DOUBTED - 1, None]
    count = np.maximum(found - _DOUBTED, 0) + habit.weight
    expected = (habit.weight - 1) * np.array(habit.excess)
    total = _excess(heights[..., None], base[..., None]).sum(axis=1) + expected
    stretch = np.log(heights[:, :-_DOUBTED] / base).sum(axis=1, keepdims=True) * (_POWERS - 1)
    logs = np.log(habit.shapes) + stretch + habit.weight * np.log(expected) - count * np.log(total)
    weights = np.exp(logs - logs.max(axis=1, keepdims=True))
    unseen = np.where(base[:, 0] > FLOOR, 0, 3)
    rate = (found[:, 0] + unseen + 1e-3) / (readings + unseen / habit.peaks)
    return Tail(base, rate, count, total, weights / weights.sum(axis=1, keepdims=True))


def _excess(score: np.ndarray, base: np.ndarray) -> np.ndarray:
    return base * ((score / base) ** _POWERS - 1) / _POWERS
