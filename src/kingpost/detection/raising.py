"""From the searches' scores to findings, by the cell and by the day."""

from functools import partial

import numpy as np

from kingpost.detection import (
    abrupt,
    budget,
    changes,
    locating,
    replaying,
)
from kingpost.detection.episodes import Log
from kingpost.detection.locating import Candidate
from kingpost.detection.onsets import GAIN, SHAPES, STEP
from kingpost.detection.search import GRADUAL, SUDDEN
from kingpost.detection.state import (
    ALONE,
    AMONG,
    BY_CELL,
    BY_DAY,
    BY_SWING,
    BY_WEEK,
    RESPONSE,
    SWING,
    TEMPERATURE,
    DetectionState,
)
from kingpost.detection.tails import EDGES

_PACES = {BY_SWING: SUDDEN, BY_DAY: SUDDEN, BY_WEEK: GRADUAL}
# By judgement.
# A thermometer's step must be this share of its daily range, while no other's scores so much.
_THERMOMETER_RANGE, _WEATHER = 0.9, 3.0
_MISSED, _MISSED_RANGE = 5.0, 0.15  # deviations of its gauges' errors; and the share that then does
_SOAKING = 12  # cells in which a thermometer's step still shows in the gauges' forecasts
_GAIN_ODDS = 0.2  # against a change of sensitivity, at most
_NEAR_READINGS, _NEAR_SHARE = (
    3,
    0.5,
)  # two onsets are near within so many readings, and of their age


def search_cell(
    state: DetectionState, log: Log, means: np.ndarray, number: int, time: float
) -> None:
    """Take one cell into the searches for abrupt steps, and act on what they find."""
    steppers, calendar = state.steppers, state.calendar
    running = np.flatnonzero(steppers["running"])
    greatest = abrupt.advance(steppers, running, means[None], number, calendar.cells)
    if greatest < EDGES[0]:
        return
    columns = running[np.abs(steppers["score"][running]) >= EDGES[0]]
    signed, cells = steppers["score"][columns], steppers["onset"][columns]
    days, slots = np.divmod(cells, calendar.cells)
    state.cell_scores[days % len(state.cell_scores), slots, columns] = signed
    scores, onsets = np.abs(signed), state.origin + cells * calendar.cell
    gauges = state.roles[columns] == RESPONSE
    budget.count_peaks(state, BY_CELL, columns[gauges], scores[gauges], onsets[gauges], time)
    past = np.flatnonzero(scores > state.watches["threshold"][columns, BY_CELL])
    # Thermometers come first, as one's fault shows in every gauge that it explains.
    for place in past[np.argsort(gauges[past], kind="stable")]:
        column, size = int(columns[place]), float(steppers["size"][columns[place]])
        if abs(size) < steppers["smallest"][column] or steppers["run"][column] <= 0:
            continue
        if state.roles[column] == TEMPERATURE and _is_weather(state, column, size):
            continue
        onset, score = float(onsets[place]), float(scores[place])
        found = Candidate(column, STEP, onset, size, score, ALONE, BY_CELL)
        budget.withdraw_peak(state, column, BY_CELL, onset)
        if not changes.refine(state, log, found):
            changes.declare(state, log, found, time, partial(_cell_score, state))
        steppers["run"][column] = 0
        steppers["run"][(steppers["causes"] == column).any(axis=1)] = -_SOAKING


def _cell_score(state: DetectionState, column: int) -> float:
    stepper = state.steppers[column]
    is_judged = stepper["running"] and stepper["cell"] >= state.steppers["cell"].max()
    return abs(stepper["score"]) if is_judged else np.nan


def _is_weather(state: DetectionState, column: int, size: float) -> bool:
    others = (state.roles == TEMPERATURE) & (np.arange(len(state.columns)) != column)
    cells = state.cells[:, :, column]
    ranges = np.fmax.reduce(cells, axis=1) - np.fmin.reduce(cells, axis=1)
    # Gauges follow the weather, so where most of them missed this jump a smaller one is a fault.
    users = state.steppers[state.steppers["running"] & (state.steppers["causes"][:, 0] == column)]
    missed = np.abs(users["errors"][:, 1:].sum(axis=1)) > _MISSED * np.sqrt(users["variance"])
    missed &= np.abs(users["changes"][:, 1]) < np.abs(users["errors"][:, 1])
    share = _MISSED_RANGE if 2 * missed.sum() > len(users) else _THERMOMETER_RANGE
    is_small = abs(size) < share * np.nanmedian(ranges)
    return bool(is_small or (state.steppers["score"][others] * np.sign(size) > _WEATHER).any())


def search_day(state: DetectionState, log: Log, time: float) -> None:
    """Act on every daily score that is past its threshold, strongest first, and count the peaks."""
    watches, today, records = state.watches, state.days.times[-1], state.searches.records
    fed = records["running"] & (records["time"] == today)
    _count_exposure(state, fed)
    waiting, is_drifting = np.ones(len(state.columns), bool), np.zeros(len(state.columns), bool)
    # A drift that bends gives peaks which say nothing of a sound channel.
    for column, own in state.changes.items():
        is_drifting[column] = any(each.episode.kind == "drift" and each.lasted for each in own)
    for scored in _PACES:
        while strongest := _strongest(state, scored, fed, waiting):
            waiting[strongest[0]] = False
            _raise(state, log, *strongest, scored, fed, time)
        scores, onsets = (
            _scores(state, scored, fed, "any_score"),
            records["any_onset"][..., _PACES[scored]],
        )
        if scored != BY_SWING:
            scores[_culprits(state, scores, onsets) != np.arange(len(scores)), AMONG] = 0.0
        is_counted = waiting & ~watches["outdated"].any(axis=1) & ~is_drifting
        columns = np.flatnonzero(is_counted & (scores.max(axis=1) >= EDGES[0]))
        best = columns, scores[columns].argmax(axis=1)
        budget.count_peaks(state, scored, columns, scores[best], onsets[best], today)


def _scores(state: DetectionState, scored: int, fed: np.ndarray, field: str) -> np.ndarray:
    """Today's scores [channel, search], with zeros for the searches of the other tail."""
    records = state.searches.records
    is_own = (np.arange(SWING + 1) == SWING) == (scored == BY_SWING)
    return np.where(fed & records["running"] & is_own, records[field][..., _PACES[scored]], 0.0)


def _strongest(
    state: DetectionState, scored: int, fed: np.ndarray, waiting: np.ndarray
) -> tuple[int, float] | None:
    """The waiting channel that the score furthest past its threshold points to, and that score."""
    watches = state.watches
    while True:
        scores = _scores(state, scored, fed, "score")
        ratios = scores / watches["threshold"][:, scored, None] * waiting[:, None]
        column, search = np.unravel_index(ratios.argmax(), ratios.shape)
        if ratios[column, search] <= 1:
            return None
        near = np.array([column, *(each for each in watches["neighbours"][column] if each >= 0)])
        if not watches["outdated"][near].any():
            break
        replaying.catch_up(state, near)
    if search == AMONG:
        culprit = _culprits(
            state, scores, state.searches.records["best_onset"][..., _PACES[scored]]
        )[column]
        return int(culprit if waiting[culprit] else column), float(scores[column, search])
    return int(column), float(scores[column, search])


def _culprits(state: DetectionState, scores: np.ndarray, onsets: np.ndarray) -> np.ndarray:
    """For each channel, the one that its score among its neighbours points to.

    A change shows in the search of every channel that has it as a neighbour. It belongs to the one
    that shows it most, alone and among its own neighbours.
    """
    columns = np.arange(len(scores))[:, None]
    suspects = np.where(state.watches["neighbours"] < 0, columns, state.watches["neighbours"])
    suspects = np.hstack([columns, suspects])
    onset, interval = onsets[:, AMONG, None, None], state.normals["interval"][:, AMONG, None, None]
    reach = _NEAR_SHARE * (state.days.times[-1] - onset) + _NEAR_READINGS * interval
    shown = (scores[suspects] ** 2 * (np.abs(onsets[suspects] - onset) <= reach)).sum(axis=2)
    return suspects[columns[:, 0], shown.argmax(axis=1)]


def _count_exposure(state: DetectionState, fed: np.ndarray) -> None:
    cells = np.isfinite(state.cells[state.day_number % len(state.cells)]).sum(axis=0)
    cells *= state.steppers["running"] & (state.roles == RESPONSE)
    intervals = state.normals["interval"]
    for scored, count, seconds in (
        (BY_DAY, fed[:, ALONE], intervals[:, ALONE]),
        (BY_WEEK, fed[:, ALONE], intervals[:, ALONE]),
        (BY_SWING, fed[:, SWING], intervals[:, SWING]),
        (BY_CELL, cells, state.calendar.cell),
    ):
        budget.count_readings(state, scored, count, seconds)


def _raise(
    state: DetectionState,
    log: Log,
    column: int,
    score: float,
    scored: int,
    fed: np.ndarray,
    time: float,
) -> None:
    search = int(_scores(state, scored, fed, "score")[column].argmax())
    record = state.searches.records[column, search]
    pace = _PACES[scored]
    onset = float(record["best_onset"][pace])
    # A change of sensitivity has the channel learned anew, so it is claimed only on good evidence.
    with_gain = budget.odds_against(state, column, scored, score) < _GAIN_ODDS
    if (search == SWING or SHAPES[record["best"][pace]] == GAIN) and not with_gain:
        return
    found = locating.locate(state, column, search, onset, with_gain)
    if found is None or (
        changes.kind_of(found) != "sensitivity"
        and abs(found.amount) < state.watches["smallest"][column]
    ):
        return
    if found.scored != scored or found.score < score:
        found = found._replace(scored=scored, score=score)
    budget.withdraw_peak(state, column, scored, onset)

    def score_of(other: int) -> float:
        if search == SWING:
            swing = state.searches.records[other, SWING]
            return swing["score"].max() if swing["running"] else np.nan
        return locating.score_at(state, other, found.shape, found.onset)

    changes.declare(state, log, found, time, score_of)
