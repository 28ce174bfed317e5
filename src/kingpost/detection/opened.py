"""The open changes of a state: their sizes, their probabilities, and when they are told."""

from dataclasses import replace
from typing import Any

import numpy as np

from kingpost.detection import budget
from kingpost.detection.episodes import Log
from kingpost.detection.state import (
    ALONE,
    DetectionState,
    OpenChange,
)

# By judgement.
SAME_CELLS = 4  # within which two abrupt steps are one
SETTLING, STILL_DRIFTING = 6, 45  # readings after a step, and a drift, in which more is the same
_MOST_LOG_RATIO = np.log(101)  # of a sensitivity


def interval_of(state: DetectionState, column: int) -> float:
    """The usual seconds between a channel's daily readings."""
    return max(float(state.normals["interval"][column, ALONE]), state.calendar.day)


def forget(state: DetectionState, change: OpenChange) -> None:
    own = [each for each in state.changes[change.column] if each.episode.id != change.episode.id]
    state.changes[change.column] = own
    if not own:
        del state.changes[change.column]
    _add_up(state, change.column)


def _add_up(state: DetectionState, column: int) -> None:
    own = state.changes.get(column, [])
    state.open_amounts[column] = sum(
        each.amount for each in own if each.episode.kind in ("step", "drift")
    )


def sized(change: OpenChange, amount: float) -> OpenChange:
    """The change at a new amount."""
    is_ratio = change.episode.kind == "sensitivity"
    size = 100 * np.expm1(min(amount, _MOST_LOG_RATIO)) if is_ratio else amount
    largest = max(amount, change.largest, key=abs) if change.episode.kind == "drift" else amount
    return replace(revised(change, size=float(size)), amount=float(amount), largest=float(largest))


def weighed(state: DetectionState, change: OpenChange, odds: float = np.inf) -> OpenChange:
    """The change with the best `odds` that its scores have had, and with its lasting counted."""
    change = replace(change, odds=min(odds, change.odds))
    probability = max(budget.probability(state, change), change.episode.probability)
    return revised(change, probability=probability)


def revised(change: OpenChange, **values: Any) -> OpenChange:
    return replace(change, episode=replace(change.episode, **values))


def put(state: DetectionState, log: Log | None, change: OpenChange) -> None:
    """Add an open change, or replace one by this revision of it. With a `log`, it is restated."""
    if not change.is_told and log is not None and budget.is_worth_a_visit(state, change):
        change = replace(revised(change, raised=state.now), is_told=True)
    if change.column not in state.changes:
        # Kept in the order of a state read back from disk.
        state.changes = dict(sorted((state.changes | {change.column: []}).items()))
    own = state.changes[change.column]
    place = next(
        (at for at, each in enumerate(own) if each.episode.id == change.episode.id), len(own)
    )
    own[place : place + 1] = [change]
    _add_up(state, change.column)
    if log is not None and change.is_told:
        log[change.episode.id] = change.episode
