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


@dataclass(frozen=True)
class Habit:
    """What to expect of a search before it has a history."""

    share: float  # Of the false alarms allowed.
    peaks: float  # For each reading.
    excess: float  # The mean height of a peak above the floor.
    weight: float  # How many peaks this is worth.
    shapes: tuple[float, ...]


# By bank (fast, slow), then by kind (step, ramp). The fast bank has no ramps.
_HABITS = (
    (Habit(0.4, 0.01, 0.6, 4, (0.15, 0.25, 0.3, 0.3)),),
    (
        Habit(0.2, 0.02, 0.55, 8, (0.5, 0.3, 0.15, 0.05)),
        Habit(0.4, 0.012, 0.7, 8, (0.5, 0.3, 0.15, 0.05)),
    ),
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


def thresholds(banks: np.ndarray, slow: bool, rate: float) -> np.ndarray:
    """Each channel's thresholds for steps and ramps, to raise `rate` false alarms a tick."""
    levels = np.full((len(banks), 2), np.inf)
    for kind, habit in enumerate(_HABITS[slow]):
        tail = _fit(banks["peaks"][:, kind], banks["count"], habit)
        levels[:, kind] = tail.threshold(habit.share * rate * _ticks_apart(banks))
    return levels


def probability(bank: np.void, slow: bool, kind: int, score: float, tick: float) -> float:
    """The share of real changes among findings of this score; `tick` is in seconds.

    Real changes are taken to come once a channel-year, with scores spread widely above the floor.
    """
    habit, banks = _HABITS[slow][kind], np.array([bank])
    tail = _fit(banks["peaks"][:, kind], banks["count"], habit)
    false = (tail.above(np.array([score])) - tail.above(np.array([1.01 * score]))) / (0.01 * score)
    real = habit.share * tick * _ticks_apart(banks) / YEAR * 0.5 * (4 / score) ** 0.5 / score
    return float((real / (real + false))[0])


def _ticks_apart(banks: np.ndarray) -> np.ndarray:
    return np.maximum(banks["ticks"], 1) / np.maximum(banks["count"], 1)


def _fit(peaks: np.ndarray, readings: np.ndarray, habit: Habit) -> Tail:
    """`peaks` holds each channel's highest peaks, with zeros in the places not yet filled."""
    base = np.maximum(peaks.min(axis=1, keepdims=True), FLOOR)
    heights = np.maximum(peaks, base)
    found = (heights > base).sum(axis=1, keepdims=True)
    count = found + habit.weight
    expected = (habit.weight - 1) * habit.excess
    total = _excess(heights[..., None], base[..., None]).sum(axis=1) + expected
    stretch = np.log(heights / base).sum(axis=1, keepdims=True) * (_POWERS - 1)
    logs = np.log(habit.shapes) + stretch - count * np.log(total)
    weights = np.exp(logs - logs.max(axis=1, keepdims=True))
    unseen = np.where(base[:, 0] > FLOOR, 0, 3)
    rate = (found[:, 0] + unseen + 1e-3) / (readings + unseen / habit.peaks)
    return Tail(base, rate, count, total, weights / weights.sum(axis=1, keepdims=True))


def _excess(score: np.ndarray, base: np.ndarray) -> np.ndarray:
    return base * ((score / base) ** _POWERS - 1) / _POWERS
