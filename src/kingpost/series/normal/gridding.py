"""A whole record's readings, as cells and as days."""

from typing import NamedTuple

import numpy as np

from kingpost.series.normal.choosing import Causes
from kingpost.series.normal.days import PROFILE_DAYS, SHIFTED, Calendar, Days, summarise
from kingpost.series.screening import (
    COLDEST,
    GROSS,
    find_spikes,
    find_stuck,
    spike_limit,
    usual_size,
)


class Grid(NamedTuple):
    """`cells[day, cell, column]` are the means of the days that have rows, without faulty readings.

    `times[day, cell]` are the mean seconds of each cell's rows, and `day_of` each row's day.
    `sound[row, column]` marks the readings that were used, and `faulty` the columns that
    were stuck or impossibly cold.
    """

    calendar: Calendar
    days: Days
    cells: np.ndarray
    times: np.ndarray
    day_of: np.ndarray
    sound: np.ndarray
    faulty: list[int]

    def of_columns(self, columns: list[int]) -> "Grid":
        """A copy with only these, numbered anew in their order."""
        times, *tables = self.days
        return self._replace(
            days=Days(times, *(table.take(columns, axis=1) for table in tables)),
            cells=self.cells.take(columns, axis=2),
            sound=self.sound.take(columns, axis=1),
            faulty=[at for at, column in enumerate(columns) if column in self.faulty],
        )


def grid_of(seconds: np.ndarray, values: np.ndarray, step: float, causes: Causes) -> Grid:
    """Average `values[row, column]`. Drivers keep their spikes and their still spells,
    which may be showers and a full reservoir. A jump that stays is marked, as it may be a new zero.
    """
    calendar, count = Calendar.of(step), values.shape[1]
    numbers, slots = np.divmod(calendar.number(seconds - seconds[0], step), calendar.cells)
    kept, day_of = np.unique(numbers, return_inverse=True)
    places, size = day_of * calendar.cells + slots, len(kept) * calendar.cells
    sound, cells = np.isfinite(values), np.empty((len(kept), calendar.cells, count))
    faulty: list[int] = []
    marks = np.zeros((len(kept), count), np.int8)
    with np.errstate(invalid="ignore"):
        for column in range(count):
            if column not in causes.drivers:
                is_faulty = find_stuck(seconds, values[:, column], step)
                is_faulty |= (values[:, column] < COLDEST) & (column in causes.thermometers)
                faulty += [column] if is_faulty.any() else []
                sound[:, column] &= ~is_faulty & ~find_spikes(values[:, column])
                marks[_jump_days(values[:, column], sound[:, column], day_of), column] = SHIFTED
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
    days = Days(starts, means, noise, marks)
    return Grid(calendar, days, cells, times.reshape(len(kept), -1), day_of, sound, faulty)


def _jump_days(values: np.ndarray, sound: np.ndarray, day_of: np.ndarray) -> np.ndarray:
    """The days whose means a gross jump between neighbouring rows has moved."""
    changes = np.diff(np.where(sound, values, np.nan))
    known = changes[np.isfinite(changes) & (changes != 0)]
    if not len(known):
        return np.empty(0, int)
    limit = spike_limit(GROSS, usual_size(known), np.abs(known).min())
    days = day_of[1:][np.abs(changes) > limit]
    return np.union1d(days, np.minimum(days + 1, day_of[-1]))
