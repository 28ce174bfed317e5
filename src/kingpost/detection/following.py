"""Open changes from day to day: their sizes follow the departure, and its return closes them."""

from dataclasses import replace

import numpy as np

from kingpost.detection import (
    attribution,
    budget,
    changes,
    closing,
    history,
    locating,
    opened,
    replaying,
    search,
)
from kingpost.detection.episodes import Log
from kingpost.detection.state import ALONE, AMONG, BY_CELL, SWING, DetectionState, OpenChange
from kingpost.series.normal.days import SHIFTED
from kingpost.series.normal.terms import TIME, TREND
from kingpost.series.normal.wander import strayed

# By judgement.
_BEFORE = 4  # readings whose mean is the level before an onset
# A change has gone once it is below this share of its largest size, by so many deviations, for so
# many readings.
_GONE_SHARE, _DEVIATIONS, _GONE_READINGS = 1 / 3, 2.0, 3
_EARLIER = 24  # readings by which a review may move an onset back, besides twice its delay
# A review restates a change unless its odds against are so many times worse, and not tiny.
_AS_CLEAR, _CERTAIN = 3.0, 1e-3
_PLAINEST = 3.0  # readings that one may count for
_AT_REST = 0.3  # the share of its age for which a change that is nearly gone must have stood still
_PLAINLY = 3.0  # deviations
_RESTATED_CHANCE = 0.005  # the least rise in probability that is told
_RESTATED, _GROWN = 0.02, 1.1  # the share by which a drift's size must move; a step's multiple
_REVIEW_GROWTH, _LAST_REVIEW = 0.7, 250  # of its age between reviews; and in readings


def measure(state: DetectionState, log: Log, time: float) -> None:
    """After a day, revise the open changes of the channels that were read."""
    records, today = state.searches.records, state.days.times[-1]
    for column in list(state.changes):
        for place in reversed(range(len(state.changes[column]))):
            change = state.changes[column][place]
            which = _measured_by(change)
            if which is None or not records["running"][column, which]:
                continue
            if records["time"][column, which] == today and today > change.episode.start:
                if time >= change.review:
                    change = _review(state, log, change, time)
                _measure_one(state, log, change, which, time)


def _measured_by(change: OpenChange) -> int | None:
    if change.episode.kind in ("step", "drift"):
        return ALONE
    return SWING if change.search == SWING else None


def unanchor(state: DetectionState, column: int) -> None:
    """After a new fit, the terms from which a channel's changes were measured no longer hold."""
    for change in state.changes.get(column, []):
        opened.put(state, None, replace(change, before=()))


def _anchored(state: DetectionState, change: OpenChange, which: int) -> OpenChange:
    """With the readings before its onset, or else with today's and its present amount."""
    model = state.model(change.column, which).copy()
    readings = replaying.readings_of(state, change.column, which, model)
    onset = int(np.searchsorted(readings.rows, history.row_of(state, change.episode.start)))
    # An earlier change or a reset makes the readings before it no guide.
    marked = np.flatnonzero(readings.conditions["marks"][:onset] & SHIFTED)
    before = readings.values[max([onset - _BEFORE, 0, *marked]) : onset]
    day = state.calendar.day
    is_reset = any(
        own == change.column and abs(time - change.episode.start) < 2 * day
        for own, time in state.resets
    )
    if len(before) and not is_reset:
        return replace(change, before=before.mean(axis=0).tolist(), carried=0.0)
    carried = (change.amount if change.now is None else change.now) + _later(state, change)
    return replace(change, before=readings.values[-1].tolist(), carried=carried)


def _later_changes(state: DetectionState, change: OpenChange) -> list[OpenChange]:
    own = state.changes[change.column]
    place = [each.episode.id for each in own].index(change.episode.id)
    return [each for each in own[place + 1 :] if _measured_by(each) == _measured_by(change)]


def _later(state: DetectionState, change: OpenChange) -> float:
    return sum(each.amount for each in _later_changes(state, change))


def _measure_one(
    state: DetectionState, log: Log, change: OpenChange, which: int, time: float
) -> None:
    later = _later_changes(state, change)
    if any(
        each.episode.kind == "drift" or each.episode.start > time - 2 * state.calendar.day
        for each in later
    ):
        return  # The later change takes up whatever moves.
    if not change.before:
        change = _anchored(state, change, which)
        opened.put(state, None, change)
    now, deviation = _departure_since(state, change, which)
    now -= sum(each.amount for each in later)
    change = _count_return(state, replace(change, now=now), which, now, deviation)
    # What is still dying away would be raised as a drift, so it must first be back or at rest.
    age = (time - change.episode.start) / opened.interval_of(state, change.column)
    is_back = now / change.largest < 0 or abs(now) < _DEVIATIONS * deviation
    if change.back >= max(_GONE_READINGS, 0 if is_back else _AT_REST * age):
        if which == SWING:
            closing.learn_anew(state, change.column, time)
        closing.pass_over(state, log, _in_hindsight(state, change, which), time)
        return
    followed = _resized(_count_lasting(state, change, now, deviation), now, deviation)
    is_same = followed.is_told and followed.episode == change.episode
    opened.put(state, None if is_same else log, followed)


def _count_return(
    state: DetectionState, change: OpenChange, which: int, now: float, deviation: float
) -> OpenChange:
    """Count the readings in a row at which the change has gone and is no longer falling."""
    is_plain = abs(change.largest - now) > _DEVIATIONS * deviation
    is_gone = now / change.largest < _GONE_SHARE and (
        is_plain or change.episode.probability < budget.LIKELY
    )
    if not is_gone or (which == SWING and not closing.swing_is_back(state, change)):
        return replace(change, back=0)
    is_falling = now / change.largest > 0 and abs(now - change.left) > _DEVIATIONS * deviation
    if is_falling or not change.back:
        return replace(change, back=1, left=now)
    return replace(change, back=change.back + 1)


def _count_lasting(
    state: DetectionState, change: OpenChange, now: float, deviation: float
) -> OpenChange:
    """Count a reading at which the change is plainly there, or take one off if it is not there."""
    if now / change.largest < _GONE_SHARE:
        return replace(change, lasted=max(change.lasted - 1, 0))
    plainness = abs(now) / (_PLAINLY * deviation)
    if not plainness >= 1:
        return change
    lasting = opened.weighed(
        state, replace(change, lasted=change.lasted + min(plainness, _PLAINEST))
    )
    is_news = lasting.episode.probability > change.episode.probability + _RESTATED_CHANCE
    return lasting if is_news else replace(lasting, episode=change.episode)


def _resized(change: OpenChange, now: float, deviation: float) -> OpenChange:
    """A drift follows its departure. A step keeps its first size unless it has plainly grown."""
    moved = abs(now - change.amount)
    if change.episode.kind == "drift":
        has_moved = moved > _RESTATED * abs(change.amount)
    else:
        has_moved = now / change.amount > _GROWN and moved > _PLAINLY * deviation
    is_clear = now * change.amount > 0 and abs(now) > _DEVIATIONS * deviation
    return opened.sized(change, now) if has_moved and is_clear else change


def _in_hindsight(state: DetectionState, change: OpenChange, which: int) -> OpenChange:
    """A drift that has gone, at the largest that today's model gives it, which the charts show."""
    if change.episode.kind != "drift" or change.carried:
        return change
    model = state.model(change.column, which).copy()
    readings = replaying.readings_of(state, change.column, which, model)
    since = readings.values[readings.rows >= history.row_of(state, change.episode.start)]
    shown = model.departures(since - change.before) / change.largest
    if shown.max() > _GONE_SHARE:
        return replace(change, largest=float(shown.max() * change.largest))
    # It was the error of an earlier model.
    return closing.discredited(
        state, replace(change, largest=float(max(shown, key=abs) * change.largest))
    )


def _departure_since(state: DetectionState, change: OpenChange, which: int) -> tuple[float, float]:
    """How far the departure has moved since the onset, and how far it might have by itself."""
    column, model = change.column, state.model(change.column, which)
    normal, count = model.normal[0], len(model.terms)
    moved = state.searches.values[column, which, : 1 + count] - change.before
    if change.episode.kind == "drift":
        moved[1:][model.terms["curve"] == TREND] = 0.0
    now = change.carried + model.scale * (moved[0] - moved[1:] @ model.terms["coefficient"])
    intervals = (state.days.times[-1] - change.episode.start) / normal["interval"] + 1
    variance = strayed(normal["wander"], intervals)
    variance += moved[1:] @ state.searches.covariances[column, which, :count, :count] @ moved[1:]
    variance = (
        max(variance, 0)
        * normal["variance"]
        * search.slowest_usual(state.searches.records[column, which]) ** 2
    )
    caused = moved[1:] @ (model.terms["coefficient"] * (model.terms["column"] != TIME))
    return float(now), float(model.scale * np.hypot(np.sqrt(variance), normal["error"] * caused))


def _review(state: DetectionState, log: Log, change: OpenChange, time: float) -> OpenChange:
    """Weigh a change again with the readings since, as if it had not been marked."""
    column, episode = change.column, change.episode
    age = time - episode.start
    is_last = age > _LAST_REVIEW * opened.interval_of(state, column)
    change = replace(change, review=np.inf if is_last else time + _REVIEW_GROWTH * age)
    if _later_changes(state, change):
        change = replace(change, review=np.inf)
    else:
        change = _weighed_again(state, change)
    opened.put(state, None if change.is_told and change.episode == episode else log, change)
    return change


def _weighed_again(state: DetectionState, change: OpenChange) -> OpenChange:
    column, episode = change.column, change.episode
    series, row = (
        history.series_of(state, column, change.search),
        history.row_of(state, episode.start),
    )
    marks = state.days.marks[row:, series]
    kept, marks[:] = marks.copy(), 0
    searches = [SWING] if change.search == SWING else [ALONE, AMONG]
    running = [each for each in searches if state.searches.records["running"][column, each]]
    found = [locating.locate(state, column, each, episode.start, False) for each in running]
    marks[:] = kept
    read = state.days.times[np.isfinite(state.days.means[:, series])]
    start, raised = np.searchsorted(read, [episode.start, episode.raised])
    earliest = read[max(start - _EARLIER - 2 * (raised - start), 0)]
    agreeing = [
        each
        for each in found
        if each is not None
        and each.amount * change.amount > 0
        and (changes.kind_of(each) == "sensitivity") == (episode.kind == "sensitivity")
        and earliest <= each.onset <= episode.raised
    ]
    if not agreeing:
        return change
    against = [budget.odds_against(state, column, each.scored, each.score) for each in agreeing]
    best, odds = agreeing[int(np.argmin(against))], min(against)
    if change.scored == BY_CELL:
        return opened.weighed(state, change, odds)
    score = max([change.score, *(each.score for each in agreeing if each.scored == change.scored)])
    change = replace(change, score=score)
    if odds > max(_AS_CLEAR * change.odds, _CERTAIN):
        return change
    onset, kind = best.onset, changes.kind_of(best)
    if (history.row_of(state, onset), kind) != (row, episode.kind):
        marks[:2] = 0
        history.outdate(state, series)
        history.mark(state, series, onset, changes.MARKS[best.shape])
        change = replace(opened.revised(attribution.of_kind(change, kind), start=onset), before=())
    return opened.sized(opened.weighed(state, change, odds), best.amount)
