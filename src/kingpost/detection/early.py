"""Jumps in a channel's first readings, which came before any search could raise them."""

import numpy as np

from kingpost.detection import history
from kingpost.detection.state import ALONE, DetectionState
from kingpost.series.normal.days import SHIFTED, UNRAISED
from kingpost.series.normal.jumps import BESIDE_EARLY, early_jump
from kingpost.series.normal.model import tabulate


def mark_early_jump(state: DetectionState, column: int) -> None:
    """Tell the models of one. Else they take it for wander, and that hides later changes."""
    if len(rows := _unmarked(state, column)):
        state.days.marks[rows, column] |= SHIFTED | UNRAISED
        history.outdate(state, column)


def has_jumped_early(state: DetectionState, column: int, since: float) -> bool:
    """Whether it has one `since` a time, which no reset has accepted."""
    if any(its_column == column for its_column, _ in state.resets):
        return False
    marked = np.flatnonzero(state.days.marks[:, column] & UNRAISED)
    rows = marked if len(marked) else _unmarked(state, column)
    return bool((state.days.times[rows] >= since).any())


def _unmarked(state: DetectionState, column: int) -> np.ndarray:
    """The rows of the days that a jump moved, if it is yet to be marked."""
    watch, model, none = state.watches[column], state.model(column, ALONE), np.empty(0, int)
    if watch["fitted_at"] >= BESIDE_EARLY or not len(model.terms):
        return none
    jump = early_jump(model, tabulate(model.copy(), state.days))
    if jump is None or abs(jump.size) <= watch["smallest"]:
        return none
    known = [each.episode.start for each in state.changes.get(column, []) if each.is_told]
    return jump.rows if state.days.times[jump.rows[-1]] < min(known, default=np.inf) else none
