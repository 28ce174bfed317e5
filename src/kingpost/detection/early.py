"""Jumps in a channel's first readings, which came too early for a search to raise them."""

import numpy as np

from kingpost.detection import history
from kingpost.detection.state import ALONE, DetectionState
from kingpost.series.normal.days import SHIFTED
from kingpost.series.normal.jumps import BESIDE_EARLY, EARLY_READINGS, early_jumps
from kingpost.series.normal.model import tabulate


def mark_early_jumps(state: DetectionState, column: int, now: float) -> None:
    """Tell the models of any. Else they take them for wander, and that hides later changes."""
    if state.watches["fitted_at"][column] < BESIDE_EARLY and len(rows := _unmarked(state, column)):
        state.days.marks[rows, column] |= SHIFTED
        history.outdate(state, column)
        state.early_jumps.append((column, float(state.days.times[rows[-1]]), now))


def has_jumped_early(state: DetectionState, column: int, since: float) -> bool:
    """Whether it has one that was found `since` a time, and that no later reset has accepted."""
    times = [time for own, time, found in state.early_jumps if own == column and found >= since]
    # They are marked when a model is fitted again, so before that they are looked for afresh.
    is_first_fit = state.watches["fitted_at"][column] <= EARLY_READINGS
    if is_first_fit and state.screens["time"][column] >= since:
        times += state.days.times[_unmarked(state, column)].tolist()
    resets = [time for own, time in state.resets if own == column]
    return max(times, default=-np.inf) - state.calendar.day > max(resets, default=-np.inf)


def _unmarked(state: DetectionState, column: int) -> np.ndarray:
    """The rows of the days that they moved, before any change that has been raised."""
    model = state.model(column, ALONE)
    if not len(model.terms):
        return np.empty(0, int)
    readings = tabulate(model.copy(), state.days)
    rows = early_jumps(model, readings, state.watches["smallest"][column])
    known = [each.episode.start for each in state.changes.get(column, []) if each.is_told]
    return rows[state.days.times[rows] + state.calendar.day < min(known, default=np.inf)]
