"""How a change ends, and what the models then do without."""

from dataclasses import replace

import numpy as np

from kingpost.detection import budget, envelope, history
from kingpost.detection.episodes import CAME_AND_WENT, Log
from kingpost.detection.opened import (
    SAME_CELLS,
    SETTLING,
    STILL_DRIFTING,
    forget,
    interval_of,
    revised,
    sized,
)
from kingpost.detection.state import (
    ALONE,
    AMONG,
    BY_CELL,
    SWING,
    DetectionState,
    OpenChange,
)
from kingpost.series.normal.days import HALTED, SHIFTED

# By judgement.
_FLEETING = 20.0  # by which the odds against a change rise if it soon dies away
_DYING = 2.0  # times its life, for which what is left of a closed change may go on falling


def swing_is_back(state: DetectionState, change: OpenChange) -> bool:
    """Whether the daily swing itself is nearer again to what it was before the change."""
    swings = state.days.means[:, history.series_of(state, change.column, SWING)]
    onset = history.row_of(state, change.episode.start)
    before, since = (part[np.isfinite(part)] for part in np.split(swings, [onset]))
    if not len(before) or not len(since):
        return False
    moved = np.median(since[-SETTLING // 2 :]) - np.median(before[-STILL_DRIFTING:])
    return bool(moved / change.amount < 0.5)


def learn_anew(state: DetectionState, column: int, time: float) -> None:
    """Drop what a channel's models know from before this time."""
    watches, records = state.watches, state.searches.records
    watches["learns_from"][column] = time + state.calendar.day / 2
    later = state.days.times >= watches["learns_from"][column]
    watches["readings"][column] = np.isfinite(state.days.means[later, column]).sum()
    watches["fitted_at"][column] = watches["next_fit"][column] = watches["reduced_at"][column] = 0
    records["running"][column, [ALONE, AMONG]] = state.steppers["running"][column] = False
    state.cells[:, :, column][
        np.arange(len(state.cells)) != state.day_number % len(state.cells)
    ] = np.nan
    envelope.clear(state.envelopes, column)
    stand_down(state, column)


def stand_down(state: DetectionState, column: int) -> None:
    """Have the channels that use this one as a neighbour choose again."""
    users = (state.watches["neighbours"] == column).any(axis=1)
    state.searches.records["running"][users, AMONG], state.watches["next_fit"][users] = False, 0


def close(state: DetectionState, log: Log, change: OpenChange, time: float) -> None:
    """End a change at this time, with its largest size. Any further movement is news."""
    forget(state, change)
    budget.settle(state, change)
    kind, column = change.episode.kind, change.column
    if kind != "trend" and state.days_kept:
        series = history.series_of(state, column, change.search)
        history.mark(state, series, max(time, state.days.times[-1] + state.calendar.day), HALTED)
    episode = sized(change, change.largest).episode
    if change.is_told:
        log[episode.id] = replace(episode, end=max(time, episode.start))


def pass_over(state: DetectionState, log: Log, change: OpenChange, time: float) -> None:
    """Close a change that has gone. The models learn nothing from a brief one's rise and fall."""
    is_brief = time - change.episode.start < STILL_DRIFTING * interval_of(state, change.column)
    if is_brief and change.score:
        change = discredited(state, change)
    if change.scored == BY_CELL and time - change.episode.start <= SAME_CELLS * state.calendar.cell:
        forget(state, change)
        spike = replace(change.episode, kind="spike", end=time, reason=CAME_AND_WENT, incident="")
        log[spike.id] = spike
    else:
        close(state, log, change, time)
    series = history.series_of(state, change.column, change.search)
    is_last = all(each.episode.kind == "trend" for each in state.changes.get(change.column, []))
    if is_last and (is_brief or not change.is_told):
        history.set_aside(
            state, series, change.episode.start, abs(change.largest) if is_brief else 0.0
        )
    else:
        history.mark(state, series, time, SHIFTED)
    if is_brief and change.left * change.amount > 0 and change.search != SWING:
        watch = state.watches[change.column]
        watch["dying"], watch["dying_until"] = (
            -change.amount,
            time + _DYING * (time - change.episode.start),
        )


def discredited(state: DetectionState, change: OpenChange) -> OpenChange:
    """The change with the probability of one that did not last."""
    fleeting = budget.probability(state, replace(change, lasted=0, odds=_FLEETING * change.odds))
    return revised(replace(change, lasted=0), probability=min(fleeting, change.episode.probability))
