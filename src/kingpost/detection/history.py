"""The days that the models learn from, and the marks that changes and decisions leave on them."""

import numpy as np

from kingpost.detection.state import (
    ALONE,
    AMONG,
    DAYS_A_BLOCK,
    MOST_DAYS,
    RECENT_DAYS,
    SWING,
    DetectionState,
)
from kingpost.series.normal.days import PROFILE_DAYS, SHIFTED, Days, summarise

_DOUBT = 10.0  # times a passing change, so that its days count for nothing; by judgement
_MOST_NOISE = 1e30  # that single precision holds


def close_day(state: DetectionState) -> bool:
    """Add the day in hand to the history. Returns whether it had any reading."""
    number = state.day_number
    day = summarise(state.cells[np.arange(number - PROFILE_DAYS, number + 1) % RECENT_DAYS])
    if np.isnan(day.mean).all():
        return False
    _make_room(state)
    row, history, count = state.days_kept, state.history, len(state.columns)
    history.times[row] = state.origin + number * state.calendar.day
    history.noise[row], history.marks[row], state.innovations[row] = 0.0, 0, np.nan
    history.means[row, :count], history.noise[row, :count] = (
        day.mean,
        day.noise.clip(max=_MOST_NOISE),
    )
    history.noise[row] += state.due_noise
    state.due_noise[:] = 0.0
    for when, column, mark in state.due_marks:
        if when <= number:
            history.marks[row, column] |= mark
    state.due_marks = [each for each in state.due_marks if each[0] > number]
    if state.calendar.has_swing:
        history.means[row, count:] = np.where(history.marks[row, :count], np.nan, day.swing)
    state.days_kept += 1
    return True


def _make_room(state: DetectionState) -> None:
    if state.days_kept < len(state.history.times):
        return
    dropped = DAYS_A_BLOCK if state.days_kept >= MOST_DAYS else 0
    *tables, state.innovations = (
        np.concatenate(
            [table[dropped:], np.zeros_like(table, shape=(DAYS_A_BLOCK, *table.shape[1:]))]
        )
        for table in (*state.history, state.innovations)
    )
    state.history = Days(*tables)
    state.days_kept -= dropped


def series_of(state: DetectionState, column: int, search: int) -> int:
    """The history's column that one of a channel's searches reads."""
    return column + len(state.columns) if search == SWING else column


def row_of(state: DetectionState, time: float) -> int:
    """The row of the day that holds this time, or else of the next that was kept."""
    start = state.origin + (state.day_of(time) - 0.5) * state.calendar.day
    return int(np.searchsorted(state.days.times, start))


def mark(state: DetectionState, series: int, time: float, kind: int) -> None:
    """Tell the models of a change at this time, from which its size is theirs to estimate."""
    day = state.calendar.day
    # A day's mean shows only part of a step within it.
    for when in (time, time + day) if kind & SHIFTED and state.calendar.cells > 1 else (time,):
        row = row_of(state, when)
        if row == state.days_kept:
            state.due_marks.append((state.day_of(when), series, kind))
        else:
            state.history.marks[row, series] |= kind
            outdate(state, series)


def set_aside(state: DetectionState, series: int, since: float, size: float) -> None:
    """Take the days since this time to be unmarked, but in doubt by a passing change of this size.

    The level before them still holds after them. The day in hand may show the last of the change.
    """
    row, variance = row_of(state, since), min((_DOUBT * size) ** 2, _MOST_NOISE)
    if any(column == series and since < time for column, time in state.resets):
        return
    state.days.marks[row:, series] = 0
    state.days.noise[row:, series] = np.maximum(state.days.noise[row:, series], variance)
    state.due_marks = [each for each in state.due_marks if each[1] != series]
    state.due_noise[series] = variance
    outdate(state, series)


def outdate(state: DetectionState, series: int) -> None:
    """Have every search that reads this column of the history run through its days again."""
    searches = [ALONE, AMONG, SWING]
    used = np.arange(state.terms.shape[2]) < state.normals["terms"][:, searches, None]
    reads = (used & (state.terms["column"][:, searches] == series)).any(axis=2)
    reads |= state.normals["column"][:, searches] == series
    state.watches["outdated"] |= reads & state.searches.records["running"]
