"""A record by the day, since heat, water and wander act on a structure over days and longer.

Readings are first averaged into cells, usually hours, and 24 cells make a day. Both stretch for a
record that is read less often, and shrink for one that is read more than once a minute.
"""

from typing import NamedTuple

import numpy as np

from kingpost.series.screening import period_of
from kingpost.units.durations import DAY, YEAR

# Marks on a day: the level jumped, a drift began or changed its rate, or a drift ended.
SHIFTED, DRIFTING, HALTED = 1, 2, 4
# By judgement.
PROFILE_DAYS = 7  # whose daily cycle stands in for a day's missing cells
_MOST_CELLS = 24
_LEAST_COVER = 0.5  # of the channel's usual cells, for a day to count
_NOISY = 4.0  # times the usual variance from cell to cell, beyond which a day counts for less
_SWING_CELLS, _SWING_COVER = 4, 0.8  # that a day must have, and have read, to show its swing
_LEAST_SWING = 0.25  # of the variance within the day, below which it is lost in the noise
_TINY = 1e-300


class Calendar(NamedTuple):
    """The seconds in a cell, and the cells in a day."""

    cell: float
    cells: int

    @classmethod
    def of(cls, step: float) -> "Calendar":
        cell = period_of(step)
        return cls(cell, min(max(round(DAY / cell), 1), _MOST_CELLS))

    @property
    def day(self) -> float:
        return self.cell * self.cells

    @property
    def has_swing(self) -> bool:
        return self.cells >= _SWING_CELLS

    def number(self, since_origin: np.ndarray | np.float64, step: float) -> np.ndarray:
        """The cell of each time. Half a step is allowed for a logger's jitter."""
        return np.asarray((since_origin + step / 2) // self.cell, np.int64)


class Days(NamedTuple):
    """The start of each day that has readings, in seconds, and tables [day, column].

    `noise` is the variance that missing or noisy cells add to a day's mean.
    """

    times: np.ndarray
    means: np.ndarray
    noise: np.ndarray
    marks: np.ndarray

    def between(self, first: int, stop: int | None = None) -> "Days":
        return Days(*(table[first:stop] for table in self))


def usual_interval(times: np.ndarray) -> float:
    """The median seconds from one of these days to the next."""
    return float(np.sort(np.diff(times))[(len(times) - 2) // 2])


def usual_reference(times: np.ndarray) -> float:
    """The end of the first year of these times, or of their first half if that is sooner."""
    return float(times[0] + min(YEAR - DAY, (times[-1] - times[0]) / 2))


class DaySummary(NamedTuple):
    """By column. `swing` is the logarithm of the readings' spread within the day, without noise."""

    mean: np.ndarray
    noise: np.ndarray
    swing: np.ndarray


def summarise(cells: np.ndarray) -> DaySummary:
    """The last day of `cells[day, cell, column]`, in the light of the days before it."""
    if cells.shape[1] == 1:
        mean = cells[-1, 0]
        return DaySummary(mean, np.zeros(len(mean)), np.full(len(mean), np.nan))
    read = np.isfinite(cells)
    counts = read.sum(axis=1)
    anomalies = np.where(read, cells - _mean(cells, read, axis=1)[:, None], 0.0)
    usual_count = np.sort(counts, axis=0)[2 * len(cells) // 3]
    whole = (counts >= _SWING_COVER * usual_count)[:-1, None] & read[:-1]
    profile = _mean(anomalies[:-1], whole, axis=0)
    # A day with its night missing would otherwise read warm.
    shift = profile.mean(axis=0) - _mean(profile, read[-1], axis=0)
    count, mean = counts[-1], _mean(cells[-1], read[-1], axis=0) + shift

    pairs = read[:, 1:] & read[:, :-1]
    irregular = anomalies - profile
    jitter = _mean(np.diff(irregular, axis=1) ** 2, pairs, axis=1) / 2
    usual_jitter = np.median(jitter, axis=0)
    unshaped = _mean(irregular**2, read, axis=(0, 1))
    missing = np.maximum(1 - count / np.maximum(usual_count, 1), 0)
    excess = np.maximum(jitter[-1] - _NOISY * usual_jitter, 0) / np.maximum(count, 1)
    counted = (count > 0) & (count >= _LEAST_COVER * usual_count)

    # Noise is independent from one cell to the next, so it drops out of their product.
    cycle = _without_slope(anomalies[-1], read[-1])
    spread = _mean(cycle[1:] * cycle[:-1], pairs[-1], axis=0)
    spread = np.maximum(spread, _LEAST_SWING * _mean(cycle**2, read[-1], axis=0))
    swings = spread > 0
    swings &= (count >= max(_SWING_COVER * cells.shape[1], _SWING_CELLS)) & (excess == 0)
    return DaySummary(
        np.where(counted, mean, np.nan),
        excess + missing**2 * unshaped,
        np.where(swings, np.log(np.maximum(spread, _TINY)) / 2, np.nan),
    )


def _without_slope(anomalies: np.ndarray, read: np.ndarray) -> np.ndarray:
    """So that a fast drift is not taken for a wide swing."""
    places = np.arange(len(anomalies), dtype=float)[:, None]
    places = read * (places - _mean(places, read, axis=0))
    return anomalies - places * (places * anomalies).sum(axis=0) / np.maximum(
        (places**2).sum(axis=0), 1
    )


def _mean(values: np.ndarray, used: np.ndarray, axis: int | tuple[int, ...]) -> np.ndarray:
    """Zero where nothing is used."""
    return np.where(used, values, 0.0).sum(axis) / np.maximum(used.sum(axis, np.int32), 1)
