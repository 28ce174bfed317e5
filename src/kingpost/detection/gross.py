"""Changes so large that they need no model: leaps between readings, and runaways."""

from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from kingpost.detection import changes, envelope, history, locating, opened
from kingpost.detection.episodes import Log
from kingpost.detection.locating import Candidate
from kingpost.detection.onsets import RAMP, STEP
from kingpost.detection.state import (
    ALONE,
    BY_CELL,
    BY_DAY,
    BY_WEEK,
    DRIVER,
    RESPONSE,
    DetectionState,
)
from kingpost.series.normal.days import SHIFTED
from kingpost.series.normal.sensitivity import effect

# By judgement.
# A driver may explain a leap of so many times its fitted effect. Outside its range, it may move a
# channel by so many spreads for one of its own.
_TIMES_EFFECT, _STEEPEST = 5.0, 50.0
_SCORE_A_WIDTH = 8.0  # a range is about so many of the deviations that the searches score in
_LEAST_COUNTS = 4  # of the logger, in a range


class Leap(NamedTuple):
    """For a rain gauge, `size` is the rain of its last two readings."""

    column: int
    onset: float
    size: float
    score: float


def raise_leaps(
    state: DetectionState, log: Log, leaps: Sequence[Leap], row: np.ndarray, time: float
) -> None:
    """Act on the huge steps that one row of readings bore out."""
    scores = {leap.column: leap.score for leap in leaps}
    drivers = {leap.column: leap.size for leap in leaps if state.roles[leap.column] == DRIVER}
    scored = BY_CELL if state.calendar.cells > 1 else BY_DAY
    for column, onset, size, score in leaps:
        watch = state.watches[column]
        if column in drivers or onset < watch["excused"] or abs(size) < watch["smallest"]:
            continue
        if score > watch["threshold"][scored] and not _may_follow(
            state, column, onset, size, drivers, row
        ):
            found = Candidate(column, STEP, onset, size, score, ALONE, scored)
            changes.declare(state, log, found, time, lambda other: scores.get(other, 0.0))
            watch["leapt"] = onset


def _may_follow(
    state: DetectionState,
    column: int,
    onset: float,
    size: float,
    leapt: dict[int, float],
    row: np.ndarray,
) -> bool:
    """Whether drivers may have moved this channel so far. Its models will then judge the move."""
    if not state.searches.records["running"][column, ALONE]:
        return bool(leapt)
    model, days = state.model(column, ALONE), state.days
    earlier = np.flatnonzero(np.isfinite(days.means[: history.row_of(state, onset), column]))
    first = earlier[-1] if len(earlier) else 0
    span = onset - days.times[first] + opened.interval_of(state, column)
    for driver in set(model.causes) & set(state.causes.drivers):
        values = np.append(days.means[first:, driver], row[driver])
        low, high = np.fmin.reduce(values), np.fmax.reduce(values)
        high = np.fmax(high, low + abs(leapt.get(driver, 0)))
        term = model.terms[model.terms["column"] == driver][0]
        seen = term["centre"] + term["scale"] * np.array([term["low"], term["high"]])
        slopes = [
            abs(effect(model, driver, ends[0], ends[1], span))
            for ends in (seen, (low, high))
            if ends[1] > ends[0]
        ]
        slope = _TIMES_EFFECT * max(slopes, default=0.0)
        if low < seen[0] or high > seen[1]:
            slope = max(slope, _STEEPEST * model.scale / term["scale"])
        if abs(size) < slope * (high - low):
            return True
    return False


def widen_ranges(state: DetectionState) -> None:
    """Take the day that has just been searched into the envelopes."""
    today, marks = state.days.times[-1], state.days.marks[-1, : len(state.columns)]
    cells = state.cells[state.day_number % len(state.cells)] - state.open_amounts
    cells[:, marks & SHIFTED > 0] = np.nan
    least = _LEAST_COUNTS * state.watches["count"]
    envelope.take_day(state.envelopes, cells, state.day_number, today, state.causes, least)


def raise_runaways(
    state: DetectionState, log: Log, means: np.ndarray, start: float, time: float
) -> None:
    """Check the `means` of the cell that began at `start` against the envelopes."""
    # Cells are held back for some hours, in which a leap may have been raised or undone.
    values = np.where(start > state.watches["found"], means - state.open_amounts, np.nan)
    for column in envelope.outside(state.envelopes, values).tolist():
        own = state.envelopes[column]
        amount = float(values[column] - own["middle"])
        if state.roles[column] != RESPONSE or abs(amount) < state.watches["smallest"][column]:
            continue
        if abs(means[column] - own["middle"]) < abs(amount):
            continue  # An open change is going back, which its departure will show.
        onset, score = (
            _left_range(state, column, start),
            _SCORE_A_WIDTH * abs(amount) / own["width"],
        )
        found = Candidate(
            column, RAMP, onset, amount, float(score), ALONE, BY_WEEK, is_runaway=True
        )
        changes.declare(
            state, log, found, time, partial(locating.score_at, state, shape=RAMP, onset=onset)
        )
        own["run"] = 0


def _left_range(state: DetectionState, column: int, start: float) -> float:
    """The first day, since the range was measured, from which the channel has been outside it."""
    own, days = state.envelopes[column], state.days
    means = days.means[:, column] - state.open_amounts[column]
    inside = np.flatnonzero(np.abs(means - own["middle"]) <= own["width"] / 2)
    last = max(days.times[inside[-1]], own["since"]) if len(inside) else own["since"]
    return float(min(last + state.calendar.day, start))
