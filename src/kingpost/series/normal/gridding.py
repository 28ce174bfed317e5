"""A whole record's readings, as cells and as days."""

from typing import NamedTuple

import numpy as np

from kingpost.series.normal.days import PROFILE_DAYS, Calendar, Days, summarise
from kingpost.series.screening import find_spikes


class Grid(NamedTuple):
    """`cells[day, cell, column]` are the means of the days that have rows, without spikes.

    `times[day, cell]` are the mean seconds of each cell's rows, and `day_of` each row's day.
    `sound[row, column]` marks the readings that were used.
    """

    calendar: Calendar
    days: Days
    cells: np.ndarray
    times: np.ndarray
    day_of: np.ndarray
    sound: np.ndarray


def grid_of(seconds: np.ndarray, values: np.ndarray, step: float, drivers: list[int]) -> Grid:
    """Average `values[row, column]`. The `drivers` keep their spikes, which may be showers."""
    calendar, count = Calendar.of(step), values.shape[1]
    numbers, slots = np.divmod(calendar.number(seconds - seconds[0], step), calendar.cells)
    kept, day_of = np.unique(numbers, return_inverse=True)
    places, size = day_of * calendar.cells + slots, len(kept) * calendar.cells
    sound, cells = np.isfinite(values), np.empty((len(kept), calendar.cells, count))
    with np.errstate(invalid="ignore"):
        for column in range(count):
            if column not in drivers:
                sound[:, column] &= ~find_spikes(values[:, column])
            own = places[sound[:, column]]
            totals = np.bincount(own, values[sound[:, column], column], size)
            cells.reshape(size, count)[:, column] = totals / np.bincount(own, minlength=size)
    starts = seconds[0] + kept * calendar.day
    nominal = (starts[:, None] + calendar.cell * np.arange(calendar.cells)).ravel()
    rows = np.bincount(places, minlength=size)
    times = nominal + np.bincount(places, seconds - nominal[places], size) / np.maximum(rows, 1)
    summaries = [summarise(cells[max(day - PROFILE_DAYS, 0) : day + 1]) for day in range(len(kept))]
    means = np.array([day.mean for day in summaries])
    noise = np.array([day.noise for day in summaries], np.float32)
    days = Days(starts, means, noise, np.zeros(means.shape, np.int8))
    return Grid(calendar, days, cells, times.reshape(len(kept), -1), day_of, sound)
