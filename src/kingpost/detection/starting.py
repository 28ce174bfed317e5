"""When a channel's search for abrupt steps starts, and on which causes."""

import numpy as np

from kingpost.detection import abrupt
from kingpost.detection.state import (
    RESPONSE,
    TEMPERATURE,
    DetectionState,
)
from kingpost.series.screening import coarse_count

# By judgement.
LEAST_COUNTS = 1.5  # of the logger, as one count is no change
_STEPPER_DAYS = (2, 14)  # at which the search for abrupt steps chooses its causes


def count_of(state: DetectionState, column: int) -> float:
    """One count of the logger, if it is coarse enough to repeat itself; else zero."""
    cells = (
        state.cells[:, :, column].ravel()
        if state.calendar.cells > 1
        else state.days.means[:, column]
    )
    return coarse_count(np.diff(cells[np.isfinite(cells)]))


def start_steppers(state: DetectionState) -> None:
    """After a day, start the searches for abrupt steps that are due, from the recent cells."""
    calendar, steppers, watches = state.calendar, state.steppers, state.watches
    if calendar.cells == 1:
        return
    today = np.isfinite(state.cells[state.day_number % len(state.cells)]).sum(axis=0)
    causes = [column for column in state.causes.columns if today[column]]
    is_response = state.roles == RESPONSE
    is_due = ~steppers["running"] | (is_response & (len(causes) > watches["stepper_causes"]))
    is_due |= watches["readings"] == _STEPPER_DAYS[1]
    is_due &= (today > 1) & (is_response | (state.roles == TEMPERATURE))
    if not is_due.any() or state.days_kept < _STEPPER_DAYS[0]:
        return
    cells, columns = state.recent_cells(), np.flatnonzero(is_due)
    for column in columns.tolist():
        abrupt.begin(steppers[column], column, cells, causes if is_response[column] else [])
        watches["count"][column] = count_of(state, column)
        counts = LEAST_COUNTS * watches["count"][column]
        steppers["smallest"][column] = max(watches["smallest"][column], counts)
    watches["stepper_causes"][columns] = len(causes)
    first = (state.day_number + 1) * calendar.cells - len(cells)
    abrupt.advance(steppers, columns[steppers["running"][columns]], cells, first, calendar.cells)
