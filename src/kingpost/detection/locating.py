"""The onset, shape and size of a change, from a closer search around a rough onset."""

from typing import NamedTuple

import numpy as np

from kingpost.detection import replaying, search
from kingpost.detection.onsets import GAIN, RAMP, SHAPES, SLOTS, STEP, Schedule
from kingpost.detection.search import Searches
from kingpost.detection.state import ALONE, BY_DAY, BY_SWING, BY_WEEK, SWING, DetectionState
from kingpost.series.normal.model import Model, Readings
from kingpost.series.normal.terms import TIME

# By judgement.
_LEAST_REACH = 3  # readings each side of the rough onset; it grows to half the onset's age
_PREFERENCE = {
    STEP: 1.0,
    RAMP: 0.95,
    GAIN: 0.85,
}  # on a score: the shape that claims less wins a tie
_GAP_SHARE = 0.8  # of the best score, from which a step within the last gap is preferred
_IN_A_GAP = 0.6  # of a ramp's length
_STILL = 0.4  # the share of its causes' jump, below which a reading stood still
_TIMED = 3.0  # the score of an abrupt step that times one found by the day
_NEVER = 2**62


class Candidate(NamedTuple):
    """A change as one search sees it. `amount` is as in `OpenChange`."""

    column: int
    shape: int
    onset: float
    amount: float
    score: float
    search: int
    scored: int
    is_runaway: bool = False  # Whether it was found without a model.
    is_still: bool = False  # Whether the causes stepped and the reading did not.


def locate(
    state: DetectionState, column: int, which: int, near: float, with_gain: bool
) -> Candidate | None:
    """The likeliest change near this time, with the greatest score that it has had."""
    model = state.model(column, which).copy()
    readings = replaying.readings_of(state, column, which, model)
    if not len(readings.rows):
        return None
    centre = int(np.searchsorted(readings.conditions["time"], near))
    reach = max((len(readings.rows) - centre) // 2, _LEAST_REACH)
    while True:
        found = _weigh(state, column, which, model, readings, centre, reach)
        fits = np.abs(found["scores"]) * [_PREFERENCE[shape] for shape in SHAPES]
        fits[_mostly_in_a_gap(readings, found)] = 0
        if not with_gain:
            fits[SHAPES == GAIN] = 0
        slot = int(fits.argmax())
        if not fits[slot]:
            return None
        own = int(np.sum(SHAPES[slot] == SHAPES))
        if 2 * reach < own:
            break
        centre, reach = int(found["born"][slot]), min(2 * reach // own + 1, reach - 1)
    live = state.searches.records[column, which]
    if (
        live["born"][-1] > 0
        and live["onset"][-1] >= found["onset"][slot] - model.normal["interval"][0] * _LEAST_REACH
    ):
        # A long gap holds most of the times at which a change could have come.
        at_gap = _weigh(
            state,
            column,
            which,
            model,
            readings,
            int(np.searchsorted(readings.conditions["time"], live["onset"][-1])),
            0,
        )
        intervals = (live["onset"][-1] - live["since"][-1]) / model.normal["interval"][0]
        if abs(at_gap["scores"][0]) > _GAP_SHARE * fits[slot] - np.log(intervals) / fits[slot]:
            found, slot = at_gap, 0
    if (
        found["count"] - found["born"][slot]
        < state.searches.records["least_readings"][column, which]
    ):
        return None  # It is too young to tell from an outlier.
    shape, size, onset = int(SHAPES[slot]), found["size"][slot], found["onset"][slot]
    amount = np.log(max(1 + size, 0.01)) if shape == GAIN else size * model.scale
    read, caused = _moves(model, readings, int(found["born"][slot]), shape)
    if shape == RAMP:
        # A smooth wander lets a ramp's fitted size run ahead of the readings.
        amount = np.sign(amount) * min(abs(amount), abs(read) + abs(caused))
    is_still = (
        shape == STEP
        and which == ALONE
        and abs(read) < _STILL * abs(caused)
        and amount * caused < 0
    )
    if shape == STEP and which != SWING:
        onset = _timed(state, column, onset, amount)
    peaks = found["peaks"][:, slot]
    if which == SWING:
        scored, score = BY_SWING, peaks.max()
    else:
        scored = int((peaks / state.watches["threshold"][column, [BY_DAY, BY_WEEK]]).argmax())
        score = peaks[scored]
    return Candidate(
        column,
        shape,
        float(onset),
        float(amount),
        float(score),
        which,
        scored,
        is_still=bool(is_still),
    )


def _moves(model: Model, readings: Readings, onset: int, shape: int) -> tuple[float, float]:
    """How far the reading and its causes' part moved: across a step, or since a ramp began."""
    last = len(readings.rows) - 1
    moved = (
        readings.values[last if shape == RAMP else min(onset + 1, last)]
        - readings.values[onset - 1]
    )
    coefficients = model.terms["coefficient"] * (model.terms["column"] != TIME)
    return model.scale * moved[0], model.scale * moved[1:] @ coefficients


def _mostly_in_a_gap(readings: Readings, found: np.void) -> np.ndarray:
    """Marks the ramps that rise mostly within one gap, where a step claims less."""
    times = readings.conditions["time"]
    longest = np.maximum.accumulate(np.diff(times, prepend=times[0])[::-1])[::-1]
    return (SHAPES == RAMP) & (longest[found["born"]] > _IN_A_GAP * (times[-1] - found["since"]))


def score_at(state: DetectionState, column: int, shape: int, onset: float) -> float:
    """A channel's score by itself for a change of this shape and onset; NaN if it has none."""
    if not state.searches.records["running"][column, ALONE]:
        return np.nan
    model = state.model(column, ALONE).copy()
    readings = replaying.readings_of(state, column, ALONE, model)
    centre = int(np.searchsorted(readings.conditions["time"], onset - state.calendar.day / 2))
    if centre == len(readings.rows):
        return np.nan
    found = _weigh(state, column, ALONE, model, readings, centre, 1)
    return float(np.abs(found["scores"][shape == SHAPES]).max())


def _weigh(
    state: DetectionState,
    column: int,
    which: int,
    model: Model,
    readings: Readings,
    centre: int,
    reach: int,
) -> np.void:
    """A search whose onsets of each shape are spread within `reach` readings of `centre`."""
    phases = np.empty(SLOTS, np.int64)
    last = min(centre + reach, len(readings.rows) - 1)
    for shape in (STEP, RAMP, GAIN):
        own = np.flatnonzero(shape == SHAPES)
        phases[own] = np.linspace(max(centre - reach, 0), last, len(own)).round()
    scratch = Searches(*(array.copy() for array in state.searches.one(column, which)))
    # Judged by the scores that were usual before it, and not by those that it has caused.
    record = scratch.records[0]
    record["least_readings"] = 1
    if which != SWING:
        record["smallest"] = min(record["smallest"], state.watches["count"][column] / model.scale)
    older = np.where((record["born"] >= 0) & (record["born"] <= centre), record["born"], -1)
    if older.max() >= 0:
        record["usual"] = record["usual_before"][older.argmax()]
    search.replay(scratch, model.copy(), readings, Schedule(np.full(SLOTS, _NEVER), phases))
    return scratch.records[0]


def _timed(state: DetectionState, column: int, day: float, amount: float) -> float:
    """The cell, in this day or beside it, at which the channel best shows an abrupt step."""
    calendar, number = state.calendar, state.day_of(day)
    days = np.arange(number - 1, min(number + 1, state.day_number) + 1)
    if calendar.cells == 1 or state.day_number - days[0] >= len(state.cell_scores):
        return day
    scores = np.sign(amount) * state.cell_scores[days % len(state.cell_scores), :, column].ravel()
    if scores.max() < _TIMED:
        read = np.isfinite(state.cells[number % len(state.cells), :, column])
        return day + read.argmax() * calendar.cell
    return state.origin + (days[0] * calendar.cells + scores.argmax()) * calendar.cell
