"""The chance that a leap like the recent ones takes a reading past a limit.

The model sets wild readings aside, but those that recur, as under heavy lorries, will come again.
Each future reading is taken to leap as often and as far as the recent readings did.
"""

from typing import NamedTuple

import numpy as np

from kingpost.series.limits import Limit
from kingpost.series.screening import find_outliers
from kingpost.series.timing import own_step

# All by judgement.
REMEMBERED_ERRORS = 2000
REMEMBERED_TIMES = 200  # enough to tell how often a channel is read
FEWEST_LEAPS = 3  # fewer are taken for faults of the sensor, which need not recur


class RecentErrors(NamedTuple):
    """Each channel's latest errors one step ahead, as [channel, reading] with the newest last.

    `times` are those of its latest readings, and `expected` is its forecast for the next row.
    Places not yet filled are NaN.
    """

    errors: np.ndarray
    times: np.ndarray
    expected: np.ndarray


def no_errors(channels: int) -> RecentErrors:
    return RecentErrors(
        errors=np.full((channels, REMEMBERED_ERRORS), np.nan),
        times=np.full((channels, REMEMBERED_TIMES), np.nan),
        expected=np.full(channels, np.nan),
    )


def remember(
    recent: RecentErrors, seconds: np.ndarray, readings: np.ndarray, forecasts: np.ndarray
) -> RecentErrors:
    """Add `readings` [row, channel], given the `forecasts` made from each row for the next."""
    expected = np.vstack([recent.expected, forecasts])
    errors, times = recent.errors.copy(), recent.times.copy()
    for channel, new in enumerate((readings - expected[:-1]).T):
        known = np.isfinite(new)
        errors[channel] = np.append(errors[channel], new[known])[-REMEMBERED_ERRORS:]
        times[channel] = np.append(times[channel], seconds[known])[-REMEMBERED_TIMES:]
    return RecentErrors(errors, times, expected[-1])


def chance_by_leaps(
    errors: np.ndarray, times: np.ndarray, step: float, mean: np.ndarray, limit: Limit
) -> np.ndarray:
    """The chance by each step that a leap from the forecast `mean` has passed the limit.

    `errors` and `times` are one channel's rows of `RecentErrors`.
    """
    errors = errors[np.isfinite(errors)]
    leaps = np.sort(errors[find_outliers(errors)])
    if len(leaps) < FEWEST_LEAPS:
        return np.zeros(len(mean))
    passing = np.zeros(len(mean))
    if not np.isnan(limit.lower):
        passing += np.searchsorted(leaps, limit.lower - mean)
    if not np.isnan(limit.upper):
        passing += len(leaps) - np.searchsorted(leaps, limit.upper - mean, side="right")
    readings_a_step = step / own_step(times[np.isfinite(times)], step)
    return 1 - np.cumprod(1 - passing / len(errors) * readings_a_step)
