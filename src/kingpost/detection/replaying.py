"""The days that a channel's searches look at, and their run through those days."""

import numpy as np

from kingpost.detection import history, search
from kingpost.detection.state import (
    ALONE,
    SWING,
    DetectionState,
)
from kingpost.series.normal.days import Days
from kingpost.series.normal.model import Model, Readings, tabulate

# By judgement.
WINDOW, _RUN_UP = 730, 6  # readings that are fitted; and times the longest delay, run before them
# The latest readings are left out of a fit, so that a drift under way is not learned as wander.
_HELD_SHARE, MOST_HELD = 0.1, 30


def window(state: DetectionState, column: int, which: int) -> np.ndarray:
    """The rows that one of a channel's models is fitted on."""
    days, series = state.days, history.series_of(state, column, which)
    read = np.isfinite(days.means[:, series])
    if which != SWING:
        read &= days.times >= state.watches["learns_from"][column]
    return np.flatnonzero(read)[-WINDOW:]


def learned(rows: np.ndarray) -> np.ndarray:
    return rows[: len(rows) - min(int(_HELD_SHARE * len(rows)), MOST_HELD)]


def run_up(state: DetectionState, first: int, terms: np.ndarray) -> tuple[Days, int]:
    """The days that a model is run through, and the place of the row `first` among them."""
    start = max(first - 1 - int(_RUN_UP * terms["delay"].max() / state.calendar.day), 0)
    return state.days.between(start), first - start


def readings_of(state: DetectionState, column: int, which: int, model: Model) -> Readings:
    """Run a model through the days that this search of the channel looks at."""
    rows = window(state, column, which)
    start = rows[0] if len(rows) else state.days_kept
    days, first = run_up(state, start, model.terms)
    readings = tabulate(model, days, first)
    return readings._replace(rows=readings.rows + start - first)


def catch_up(state: DetectionState, columns: np.ndarray) -> None:
    """Run again those searches of these columns that have missed a mark."""
    for place, which in np.argwhere(state.watches["outdated"][columns]).tolist():
        column = int(columns[place])
        if state.searches.records["running"][column, which]:
            replay(
                state, column, which, readings_of(state, column, which, state.model(column, which))
            )
        state.watches["outdated"][column, which] = 0


def replay(state: DetectionState, column: int, which: int, readings: Readings) -> None:
    state.watches["outdated"][column, which] = 0
    if not len(readings.rows):
        state.searches.records["running"][column, which] = False
        return
    one = state.searches.one(column, which)
    innovations = search.replay(one, state.model(column, which), readings)
    if which == ALONE:
        state.innovations[readings.rows, column] = innovations
