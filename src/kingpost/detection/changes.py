"""What a new finding is: a new change, more of an open one, or its undoing."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from kingpost.detection import attribution, budget, envelope, history
from kingpost.detection.episodes import CAME_AND_WENT, Episode, Log
from kingpost.detection.locating import Candidate
from kingpost.detection.search import GAIN, RAMP, STEP
from kingpost.detection.state import (
    ALONE,
    AMONG,
    BY_CELL,
    FORMER,
    RESPONSE,
    SWING,
    DetectionState,
    OpenChange,
)
from kingpost.series.normal.days import DRIFTING, HALTED, SHIFTED
from kingpost.units.durations import YEAR

# By judgement.
_SAME_CELLS = 4  # within which two abrupt steps are one
_SETTLING, _STILL_DRIFTING = 6, 45  # readings after a step, and a drift, in which more is the same
_UNDONE = 0.4  # a step undoes earlier changes if it leaves less than this share of them
_LIKELY = 0.5  # and if they are recent, or at least this probable
_FLEETING = 20.0  # by which the odds against a change rise if it soon dies away
_DYING = 2.0  # times its life, for which what is left of a closed change may go on falling
_MOST_LOG_RATIO = np.log(101)  # of a sensitivity
_FIRST_REVIEW = 2  # readings after it is raised
# Readings before a change of sensitivity, from which other changes are its symptoms: by whether the
# daily swing dates it.
_TAKEN_OVER = {True: 4, False: 20}
_MOST_COMPANIONS = 8  # that are told of a change that came with theirs
MARKS = {STEP: SHIFTED, RAMP: DRIFTING, GAIN: SHIFTED}


def kind_of(found: Candidate) -> str:
    if found.search == SWING or found.shape == GAIN:
        return "sensitivity"
    return "drift" if found.shape == RAMP else "step"


def interval_of(state: DetectionState, column: int) -> float:
    """The usual seconds between a channel's daily readings."""
    return max(float(state.normals["interval"][column, ALONE]), state.calendar.day)


def declare(
    state: DetectionState, log: Log, found: Candidate, time: float, score_of: Callable[[int], float]
) -> None:
    """Act on a finding. `score_of` gives another channel's score for the same change."""
    column, kind = found.column, kind_of(found)
    series = history.series_of(state, column, found.search)
    watch = state.watches[column]
    watch["found"] = time
    is_fading = (
        found.scored != BY_CELL
        and not found.is_runaway
        and found.amount * watch["dying"] > 0
        and kind != "sensitivity"
    )
    if is_fading and time < watch["dying_until"]:
        history.set_aside(state, series, found.onset, abs(found.amount))
        return
    history.mark(state, series, found.onset, MARKS[found.shape])
    if kind == "drift":
        _stand_down(state, column)
    family = ("sensitivity",) if kind == "sensitivity" else ("step", "drift")
    own = [each for each in state.changes.get(column, []) if each.episode.kind in family]
    if own and found.search == SWING and own[-1].search != SWING:
        # The daily swing measures a change of sensitivity better than the days' means do.
        put(state, log, replace(sized(own[-1], found.amount), search=SWING, review=time))
    elif (
        own
        and found.search == SWING
        and found.amount * own[-1].amount < 0
        and not swing_is_back(state, own[-1])
    ):
        pass  # A gauge that no longer follows its thermometer misleads that search on dull days.
    elif undone := _undone(state, own, found):
        for each in undone:
            pass_over(state, log, each, found.onset)
    elif own and _continues(state, own[-1], found):
        _merge(state, log, own[-1], found, time)
    else:
        _open(state, log, found, time, score_of)


def refine(state: DetectionState, log: Log, found: Candidate) -> bool:
    """Whether an abrupt step was already acted on at its second reading. It is then sized anew."""
    leapt = state.watches["leapt"][found.column]
    if abs(found.onset - leapt) >= _SAME_CELLS * state.calendar.cell:
        return False
    for change in state.changes.get(found.column, []):
        is_step = change.episode.kind == "step" and change.episode.start == leapt
        if is_step and found.amount / change.amount > _UNDONE:
            put(state, log, sized(change, found.amount))
    return True


def swing_is_back(state: DetectionState, change: OpenChange) -> bool:
    """Whether the daily swing itself is nearer again to what it was before the change."""
    swings = state.days.means[:, history.series_of(state, change.column, SWING)]
    onset = history.row_of(state, change.episode.start)
    before, since = (part[np.isfinite(part)] for part in np.split(swings, [onset]))
    if not len(before) or not len(since):
        return False
    moved = np.median(since[-_SETTLING // 2 :]) - np.median(before[-_STILL_DRIFTING:])
    return bool(moved / change.amount < 0.5)


def _undone(state: DetectionState, own: list[OpenChange], found: Candidate) -> list[OpenChange]:
    """The latest changes, if this one takes the channel back to where it was before them."""
    if found.shape == RAMP:
        return []  # It may stop short or go on, so the departure will say.
    for first in reversed(range(len(own))):
        departure = sum(each.amount for each in own[first:])
        if abs(departure + found.amount) < _UNDONE * abs(departure):
            # A doubtful old change must not swallow a new one.
            age = (found.onset - own[first].episode.start) / interval_of(state, found.column)
            likely = all(each.episode.probability > _LIKELY for each in own[first:])
            return own[first:] if likely or age < _STILL_DRIFTING else []
    return []


def _continues(state: DetectionState, earlier: OpenChange, found: Candidate) -> bool:
    """Whether a finding is an open change settling, slowing, turning back or going on."""
    if found.scored == BY_CELL:
        return False
    since = (found.onset - earlier.marked) / interval_of(state, found.column)
    if found.amount * earlier.amount < 0:
        if found.is_runaway:
            return False
        if found.shape == RAMP and (earlier.episode.kind == "drift" or since < _SETTLING):
            return True
        is_smaller = abs(found.amount) < abs(earlier.amount)
        return is_smaller and (found.shape == RAMP or since < _SETTLING)
    return since < (_STILL_DRIFTING if earlier.episode.kind == "drift" else _SETTLING)


def _merge(
    state: DetectionState, log: Log, change: OpenChange, found: Candidate, time: float
) -> None:
    change = replace(change, marked=time, review=np.inf)
    if kind_of(found) == "drift":
        # It is bending, so its rate is taken anew from the latest readings too.
        history.mark(state, found.column, state.days.times[-1], DRIFTING)
    if found.amount * change.amount > 0:
        kind = change.episode.kind
        is_settling = change.scored == BY_CELL and not found.is_runaway
        if kind == "step" and found.shape == RAMP and not is_settling:
            kind = "drift"  # What looked like a step was the start of it.
        # Each part is evidence of its own.
        score = float(np.hypot(change.score, found.score))
        odds = budget.odds_against(state, found.column, found.scored, score)
        change = weighed(state, attribution.of_kind(change, kind), odds)
        if found.is_runaway or (kind != "drift" and found.shape != RAMP):
            change = sized(change, change.amount + found.amount)
    put(state, log, change)


def _open(
    state: DetectionState, log: Log, found: Candidate, time: float, score_of: Callable[[int], float]
) -> None:
    column, kind = found.column, kind_of(found)
    name = state.columns[column]
    identity = f"{name}|change|{time:.15g}"
    odds = budget.odds_against(state, column, found.scored, found.score)
    symptoms = _take_over(state, found) if kind == "sensitivity" else []
    for each in symptoms[1:]:
        close(state, log, each, time)
    if symptoms:
        identity = symptoms[0].episode.id
        forget(state, symptoms[0])
    elif identity in log:
        identity += f"|{len(log)}"
    episode = Episode(
        id=identity,
        channel=name,
        kind=kind,
        start=min([found.onset, time, *(each.episode.start for each in symptoms)]),
        end=None,
        raised=symptoms[0].episode.raised if symptoms else time,
        size=0.0,
        unit="%" if kind == "sensitivity" else state.units[column],
        probability=0.0,
        cause="",
        reason="",
        incident=identity,
    )
    review = np.inf if found.is_runaway else time + _FIRST_REVIEW * interval_of(state, column)
    change = OpenChange(
        episode, column, found.search, found.scored, found.score, 0.0, 0.0, time, review
    )
    read = state.days.times[np.isfinite(state.days.means[:, column])]
    is_early = bool(state.causes.drivers) and not (read < found.onset - YEAR).any()
    change = replace(change, is_told=bool(symptoms) and symptoms[0].is_told)
    change = weighed(state, replace(change, is_early=is_early and found.scored != BY_CELL), odds)
    change = sized(change, found.amount)
    if found.is_still:
        put(state, log, attribution.blame_cause(state, change))
    else:
        put(state, log, _with_companions(state, log, attribution.judge(state, change, score_of)))
    state.thresholds_due = 0


def _with_companions(state: DetectionState, log: Log, change: OpenChange) -> OpenChange:
    """Join the incident of the changes that came with this one. Two gauges bear each other out."""
    others = [each for each in attribution.together(state, change) if each.is_told]
    others.sort(key=lambda each: each.episode.raised)
    if others:
        change = revised(change, incident=others[0].episode.incident or others[0].episode.id)
    for other in others[:_MOST_COMPANIONS]:
        is_gauge = state.roles[change.column] == RESPONSE
        if is_gauge and not attribution.are_one_gauge(state, change.column, other.column):
            change = attribution.shared(change, [other.episode.channel])
            if budget.is_worth_a_visit(state, change):
                put(state, log, attribution.shared(other, [change.episode.channel]))
    return change


def _take_over(state: DetectionState, found: Candidate) -> list[OpenChange]:
    """Learn the channel anew from a change of sensitivity. Returns what was raised in its stead."""
    column = found.column
    own = state.changes.get(column, [])
    if not any(each.episode.kind == "sensitivity" for each in own):
        state.keep_model(column, FORMER, state.model(column, ALONE))
    learn_anew(state, column, found.onset)
    since = found.onset - _TAKEN_OVER[found.search == SWING] * interval_of(state, column)
    symptoms = [
        each
        for each in own
        if each.episode.kind in ("step", "drift") and each.episode.start >= since
    ]
    return sorted(symptoms, key=lambda each: not each.is_told)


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
    _stand_down(state, column)


def _stand_down(state: DetectionState, column: int) -> None:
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
    is_brief = time - change.episode.start < _STILL_DRIFTING * interval_of(state, change.column)
    if is_brief and change.score:
        change = discredited(state, change)
    if (
        change.scored == BY_CELL
        and time - change.episode.start <= _SAME_CELLS * state.calendar.cell
    ):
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
