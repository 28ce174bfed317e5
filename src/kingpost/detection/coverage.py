"""What is being searched, by which causes, how finely, and what could not be judged."""

from collections.abc import Sequence

import numpy as np

from kingpost.detection import abrupt, search, trends
from kingpost.detection.attribution import MOST_NAMED
from kingpost.detection.early import has_jumped_early
from kingpost.detection.faults import STALE
from kingpost.detection.onsets import SHAPES, STEP
from kingpost.detection.screens import HELD
from kingpost.detection.state import ALONE, AMONG, BY_CELL, BY_DAY, RESPONSE, DetectionState
from kingpost.detection.update import advance
from kingpost.series.normal.terms import outside
from kingpost.units.durations import DAY
from kingpost.words import listed

# By judgement.
_OUTSIDE = 0.05  # spreads of a driver beyond its range, from which that is said
_JUMP = 8.0  # usual changes, from which a jump in the last readings is named
_EXPECTED = 3.0  # standard deviations, within which the model accounts for such a jump
_LATE = 3.0  # times its last interval, from which a silence that is not yet stale is named


def _names(state: DetectionState, marked: np.ndarray) -> list[str]:
    wanted = marked & state.reported & (state.roles == RESPONSE)
    return [state.columns[column] for column in np.flatnonzero(wanted)]


def searched(state: DetectionState) -> list[str]:
    """The reported channels that are being searched for changes."""
    return _names(state, state.searches.records["running"][:, ALONE])


def learning(state: DetectionState) -> list[str]:
    """The reported channels that have too few changing readings to be searched in full."""
    return _names(state, ~state.searches.records["running"][:, ALONE])


def sources(state: DetectionState, channel: str) -> list[str]:
    """The temperatures and drivers that explain a channel; none while it is learning."""
    return [state.columns[cause] for cause in state.model(state.column(channel), ALONE).causes]


def smallest_found(state: DetectionState, channel: str) -> float:
    """About the least sudden step that would now be raised in ten readings, half of the time."""
    column = state.column(channel)
    records, watch = state.searches.records[column], state.watches[column]
    sizes = [
        search.least_step(records[which], state.model(column, which), watch["threshold"][BY_DAY])
        for which in (ALONE, AMONG)
        if records["running"][which]
    ]
    if state.steppers["running"][column]:
        sizes.append(abrupt.least_step(state.steppers[column], watch["threshold"][BY_CELL]))
    return min(sizes, default=np.nan)


def jumped_early(state: DetectionState, since: float = -np.inf) -> list[str]:
    """The reported channels that jumped too early for their search, as found `since` a time."""
    return [name for name in searched(state) if has_jumped_early(state, state.column(name), since)]


def early_jump_words(names: Sequence[str]) -> list[str]:
    """A sentence on the channels that `jumped_early`, if there are any."""
    if not names:
        return []
    return [
        f"The first readings of {listed(names, most=MOST_NAMED)} jump to a new level, too early"
        " for the search to judge."
    ]


def jumped(state: DetectionState) -> list[str]:
    """The reported channels with a jump that is too recent to tell from a spike."""
    return _names(state, _has_jumped(state))


def _has_jumped(state: DetectionState) -> np.ndarray:
    screens = state.screens
    marked = (screens["leap"] != 0) | (np.abs(screens["jump"]) > _JUMP * screens["movement"])
    for column, own in state.changes.items():
        marked[column] &= all(
            each.episode.start < screens["jump_time"][column] for each in own if each.is_told
        )
    # Between readings that are days apart, the causes have time to move a gauge far.
    if (is_rare := marked & (screens["interval"] >= DAY / 2)).any():
        marked &= ~_is_accounted_for(state, is_rare)
    return marked


def _is_accounted_for(state: DetectionState, jumped: np.ndarray) -> np.ndarray:
    """Which of these channels' models have taken the readings since the jump, and see no step."""
    screens, cell = state.screens, state.calendar.cell
    # An empty row, on a copy, hands the models the readings that are still held back.
    later, _ = advance(state, np.array([state.time + HELD * cell]), np.full(len(screens), np.nan))
    began = np.fmin(
        *(np.where(screens[kind], screens[f"{kind}_time"], np.nan) for kind in ("jump", "leap"))
    )
    found = np.zeros(len(screens), bool)
    for column in np.flatnonzero(jumped).tolist():
        own = later.searches.records[column, ALONE]
        since = (SHAPES == STEP) & (own["born"] >= 0) & (own["onset"] > began[column] - cell)
        is_calm = own["evidence"][since] ** 2 < _EXPECTED**2 * own["information"][since]
        has_taken = own["running"] and own["time"] > screens["time"][column] - cell
        is_raised = len(later.changes.get(column, [])) > len(state.changes.get(column, []))
        found[column] = has_taken and since.any() and is_calm.all() and not is_raised
    return found


def unjudged(state: DetectionState) -> list[str]:
    """A sentence for each thing that the episodes so far do not cover, besides `learning`."""
    records, screens = state.searches.records[:, ALONE], state.screens
    running, terms = records["running"], state.terms[:, ALONE]
    used = np.arange(terms.shape[1]) < state.normals["terms"][:, ALONE, None]
    has_cause = (used & (terms["column"] >= 0)).any(axis=1)
    is_outside = (outside(terms) > _OUTSIDE) & np.isin(terms["column"], state.causes.drivers)
    drivers = listed(state.columns[column] for column in np.unique(terms["column"][is_outside]))
    lately = np.maximum(DAY, _LATE * screens["last_interval"])
    is_late = (state.time - screens["time"] > lately) & (screens["patience"] == 0)
    is_late &= (screens["count"] > 2) & np.isnan(state.spells["raised"][:, STALE])
    doubts = {
        "Readings of {} have stopped, or their round has become slower.": is_late,
        "A jump in the last readings of {} is too recent to tell from a spike.": _has_jumped(state),
        "It is too early to look for a steady trend in {}.": running
        & (state.watches["fitted_at"] < trends.LEAST_READINGS),
        "A cause of {} is not being read, so its last readings were not searched.": running
        & (records["skipped"] > 0),
        "No cause is being read for {}, so its margins are wider.": running
        & ~has_cause
        & (len(state.causes.columns) > 0),
    }
    sentences = [
        sentence.format(listed(names, most=MOST_NAMED))
        for sentence, marked in doubts.items()
        if (names := _names(state, marked))
    ]
    if names := _names(state, running & is_outside.any(axis=1)):
        hidden = listed(names, most=MOST_NAMED)
        sentences.append(
            f"{drivers} is outside the range seen, which may hide a drift in {hidden}."
        )
    return sentences
