"""The life of a step or drift: raised, joined with its parts, measured, and closed."""

from dataclasses import replace
from typing import Any

import numpy as np

from kingpost.detection import attribution, baseline, tails
from kingpost.detection.episodes import Episode
from kingpost.detection.filters import FIRST_ONSET
from kingpost.detection.records import DRIFT, FOR_RAMPS, FOR_STEPS, SLOPE, STEP, TRAIL
from kingpost.detection.state import TEMPERATURE, DetectionState, OpenChange

Log = dict[str, Episode]  # The latest version of each episode touched, by its id.

# All values in this file are set by judgement.
# Raising a change.
_MOST_PEAK = 1.1  # times the threshold, at which an alarm's own peak is remembered
_STEP_PREFERENCE = 1.05  # on a step's score, against a ramp's
_CELLS_BEFORE, _CELLS_AFTER = 3, 2  # whose medians give the trail's levels about an abrupt step
_SPREAD_STEP = 1.3  # times its sharpest part, from which the trail gives a step's size
_CONTRAST_CELLS, _ONSET_DAYS = 12, 2  # in timing a slow step: cells each side, and days searched
_FIRST_SCORE = 4.5  # that later evidence must pass to raise a probability
_DOUBTFUL = 0.99  # the probability below which an alarm counts towards the false ones
# Joining it with earlier ones.
_SAME_STEP_CELLS = 3
_STEP_TO_DRIFT_DAYS = 10
_SPEEDING_UP = 1.3  # times the threshold, for a faster drift to be a new one
_JITTERS = 3  # added to the daily wander, in judging a step that took several cells
_SIZE_DOUBT, _JITTER_DOUBT = 0.15, 2  # of an abrupt step's size, as the slow bank is told it
# A step undoes earlier changes if it leaves less than the first share of them. After so many days
# they must be likely, and it is reported too if more than the second share of it is left over.
_UNDONE, _LEFT_OVER, _LATE_DAYS, _LIKELY = 0.4, 0.1, 3, 0.5
# Measuring it. It has gone once below this share of its largest size, by so many deviations.
_GONE_SHARE, _GONE_DEVIATIONS = 1 / 3, 2
_REVISED_AFTER_DAYS, _SCORE_GROWTH, _SIZE_CHANGE = 3, 1.1, 0.03  # before it is restated


def declare(state: DetectionState, log: Log, slow: bool, time: float) -> None:
    """Act on every score of one bank that is past its threshold, strongest first."""
    banks = state.slow if slow else state.fast
    ratios = banks["alarm"].copy()
    if slow and state.day > 1:
        # What the fast bank is about to time to the hour is left to it.
        ratios[state.fast["stirring"] > 0] = 0.0
    columns = [int(column) for column in np.argsort(-ratios, kind="stable") if ratios[column] > 1]
    # Every cause is judged before any channel's evidence is cleared.
    found = [_candidate(state, column, slow, time) for column in columns]
    for change, slot in found:
        bank = banks[change.column]
        # The peak is cut off by the alarm; a real change must not blunt the search for the next.
        bank["peak"] = np.minimum(bank["peak"], _MOST_PEAK * bank["threshold"])
        if change.episode.kind == "drift":
            _add_drift(state, log, change, slot)
        else:
            _add_step(state, log, change, slot, slow)


def _candidate(
    state: DetectionState, column: int, slow: bool, time: float
) -> tuple[OpenChange, int]:
    """The change that a bank's best candidate stands for, and that candidate's slot."""
    banks = state.slow if slow else state.fast
    bank = banks[column]
    evidence = np.where(bank["score"] > 0, np.abs(bank["z"][bank["slot"]]), 0.0)
    # Across a gap a step and a ramp fit alike, and the step claims less.
    is_drift = evidence[FOR_RAMPS] > _STEP_PREFERENCE * evidence[FOR_STEPS]
    slot, score = (
        int(bank["slot"][FOR_RAMPS if is_drift else FOR_STEPS]),
        float(bank["score"].max()),
    )
    start, size, anchor = bank["onset"][slot], bank["size"][slot], None
    if is_drift:
        prior = tails.SLOW_RAMP
        size *= bank["tick"] - bank["since"][slot]
    elif slow:
        prior = tails.SLOW_STEP
        start = _sharpest(state.fast[column], start, size, _ONSET_DAYS * state.day * state.cell)
    else:
        prior = tails.ABRUPT
        anchor = _trail(bank, bank["born"][slot], _CELLS_BEFORE)
        # A step spread over several cells is larger than its sharpest part.
        whole = _trail(bank, bank["count"], _CELLS_AFTER) - anchor
        if whole / size > _SPREAD_STEP:
            size = whole
    name, size = state.columns[column], float(size * state.unit_size(column))
    tick = state.day * state.cell if slow else state.cell
    episode = Episode(
        id=f"{name}|{'slow' if slow else 'fast'}|{time:.15g}",
        channel=name,
        kind="drift" if is_drift else "step",
        start=float(start),
        end=None,
        raised=time,
        size=size,
        unit=state.units[column],
        probability=tails.probability(bank, prior, score, tick),
        cause="",
        reason="",
    )
    change = OpenChange(
        episode,
        column,
        live=bool(state.roles[column] != TEMPERATURE),
        score=max(score, _FIRST_SCORE) if slow else _FIRST_SCORE,
        largest=size,
        anchor=anchor,
    )
    return attribution.judge(state, change, banks, slot), slot


def _trail(bank: np.void, stop: int, count: int) -> float:
    """The median of the trail over the `count` readings before reading number `stop`."""
    return float(np.median(bank["trail"][np.arange(stop - count, stop) % TRAIL]))


def _sharpest(bank: np.void, near: float, size: float, within: float) -> float:
    """The cell near a day's start at which the fast trail best shows a step."""
    places = np.arange(max(bank["count"] - TRAIL, 1), bank["count"]) % TRAIL
    times, sums = bank["times"][places], np.r_[0, bank["trail"][places].cumsum()]
    half = _CONTRAST_CELLS
    if len(places) <= 2 * half:
        return near
    before, after = sums[half:-half] - sums[: -2 * half], sums[2 * half :] - sums[half:-half]
    onsets = times[half : len(times) - half + 1]
    close = np.abs(onsets - near) <= within
    if not close.any():
        return near
    return onsets[np.where(close, np.sign(size) * (after - before), -np.inf).argmax()]


def _add_step(state: DetectionState, log: Log, change: OpenChange, slot: int, slow: bool) -> None:
    """Take a step into the filters: as more of the last one, as its undoing, or as a new one."""
    column, episode = change.column, change.episode
    scale = state.unit_size(column)
    earlier = next(reversed(state.changes.get(column, [])), None)
    same = (
        earlier is not None
        and earlier.episode.kind == "step"
        and earlier.episode.size * episode.size > 0
        and episode.start - earlier.episode.raised < _SAME_STEP_CELLS * state.cell
    )
    added = episode.size
    if earlier and same and earlier.anchor is not None and not slow:
        fast = state.fast[column]
        whole = (_trail(fast, fast["count"], _CELLS_AFTER) - earlier.anchor) * scale
        added = whole - earlier.episode.size
    bank = state.slow[column] if slow else state.fast[column]
    if slow:
        baseline.adopt(bank, state.slow_filters[column], slot, not same)
        baseline.forget_candidates(state.fast[column])
    else:
        _tell_both_banks(state, change, slot, added / scale, same)
    undone = not same and _undoes(state, change)
    if same or undone:
        # One event leaves one peak.
        bank["peak"] = 0.0
    if earlier and same:
        size = float(earlier.episode.size + added)
        chance = max(
            episode.probability, earlier.episode.probability, _by_size(state, column, size)
        )
        joined = _revised(earlier, size=size, probability=chance)
        _put(
            state,
            log,
            attribution.shared(joined, change.companions) if change.companions else joined,
        )
        return
    _retire(state, column, "step")
    if undone:
        _undo(state, log, change)
    else:
        _open(state, log, change)


def _by_size(state: DetectionState, column: int, size: float) -> float:
    """The probability of a step that took several cells, judged against the daily wander."""
    bank = state.slow[column]
    if bank["count"] < FIRST_ONSET:
        return 0.0
    usual = np.hypot(
        baseline.wander(bank, state.slow_filters[column]), _JITTERS * state.fast[column]["jitter"]
    )
    score = abs(size) / state.unit_size(column) / usual
    return tails.probability(bank, tails.SLOW_STEP, score, state.cell * state.day)


def _tell_both_banks(
    state: DetectionState, change: OpenChange, slot: int, size: float, same: bool
) -> None:
    """Take an abrupt step into the fast filters and the slow, and start the day's mean afresh."""
    column = change.column
    fast, slow, gauge = state.fast[column], state.slow[column], state.gauges[column]
    baseline.adopt(fast, state.fast_filters[column], slot)
    if not same:
        baseline.fold(state.slow_filters[column], STEP)
    seen = gauge["day_start"] > change.episode.start or not gauge["day_count"]
    doubt = np.hypot(_SIZE_DOUBT * size, _JITTER_DOUBT * fast["jitter"])
    baseline.impose(slow, state.slow_filters[column], size, doubt, bool(seen))
    gauge["day_count"] = gauge["day_reading"] = gauge["day_inputs"] = 0.0


def _undoes(state: DetectionState, change: OpenChange) -> list[OpenChange]:
    """The latest changes, if this step takes the channel back to where it was before them."""
    earlier = state.changes.get(change.column, [])
    for first in reversed(range(len(earlier))):
        departure = sum(each.episode.size for each in earlier[first:])
        if abs(departure + change.episode.size) < _UNDONE * abs(departure):
            # A doubtful old change must not swallow a new one.
            likely = all(each.episode.probability > _LIKELY for each in earlier[first:])
            return earlier[first:] if likely or not _late(state, earlier[first], change) else []
    return []


def _late(state: DetectionState, earlier: OpenChange, change: OpenChange) -> bool:
    return change.episode.start - earlier.episode.start > _LATE_DAYS * state.day * state.cell


def _undo(state: DetectionState, log: Log, change: OpenChange) -> None:
    episode, undone = change.episode, _undoes(state, change)
    for each in undone:
        close(state, log, each, episode.start)
    baseline.fold(state.slow_filters[change.column], STEP)
    left = episode.size + sum(each.episode.size for each in undone)
    if _late(state, undone[0], change) and abs(left) > _LEFT_OVER * abs(episode.size):
        # Long after and not quite equal, it may be a second event and not a return.
        log[episode.id] = replace(episode, end=episode.raised)


def _add_drift(state: DetectionState, log: Log, change: OpenChange, slot: int) -> None:
    """Take a ramp into the slow filters: as more of an open drift or step, or as a new drift."""
    column, episode = change.column, change.episode
    bank, filters = state.slow[column], state.slow_filters[column]
    own = state.changes.get(column, [])
    drifting = next((each for each in own if each.live and each.episode.kind == "drift"), None)
    if drifting:
        slope = baseline.estimate(bank, filters, SLOPE)[0] * state.unit_size(column)
        added = episode.size / (bank["tick"] - bank["since"][slot])
        fresh = episode.start < drifting.episode.raised
        # Slowing down, turning back or settling on a rate are the same drift; speeding up is news.
        faster = (
            abs(added) > abs(slope) and change.score > _SPEEDING_UP * bank["threshold"][FOR_RAMPS]
        )
        if fresh or added * drifting.largest < 0 or not faster:
            baseline.adopt(bank, filters, slot, anew=False)
            bank["peak"] = 0.0
            return
    baseline.adopt(bank, filters, slot)
    _retire(state, column, "drift")
    last = own[-1] if own else None
    if (
        last
        and last.episode.kind == "step"
        and last.anchor is None
        and last.episode.size * episode.size > 0
        and episode.start - last.episode.raised < _STEP_TO_DRIFT_DAYS * state.day * state.cell
    ):
        # What looked like a small step was the start of this drift.
        filters["mean"][:, DRIFT] += filters["mean"][:, STEP]
        filters["mean"][:, STEP] = 0.0
        baseline.fold(filters, STEP)
        size = last.episode.size + episode.size
        chance = max(last.episode.probability, episode.probability)
        joined = _revised(last, kind="drift", size=size, probability=chance)
        _put(state, log, replace(joined, live=True))
    else:
        _open(state, log, change)


def measure(state: DetectionState, log: Log, fed: np.ndarray, time: float) -> None:
    """After a day, revise the live changes of the channels fed, and close those that have gone."""
    for column, own in state.changes.items():
        if fed[column]:
            for change in [each for each in own if each.live]:
                _measure_one(state, log, change, time)


def _measure_one(state: DetectionState, log: Log, change: OpenChange, time: float) -> None:
    episode, scale = change.episode, state.unit_size(change.column)
    bank, filters = state.slow[change.column], state.slow_filters[change.column]
    is_drift, day = episode.kind == "drift", state.cell * state.day
    size, spread = baseline.estimate(bank, filters, DRIFT if is_drift else STEP)
    size, spread = size * scale, spread * scale
    shrunk = size / change.largest < _GONE_SHARE
    if shrunk and abs(change.largest - size) > _GONE_DEVIATIONS * spread:
        close(state, log, change, time)
        baseline.expect_wander(filters)
        return
    if change.anchor is None:
        score = abs(size) / spread
    else:
        # An abrupt step's size was never in doubt; what counts is how it compares with wander.
        score = abs(size) / (baseline.wander(bank, filters) * scale)
    if is_drift:
        baseline.let_bend(bank, filters)
    chance = episode.probability
    if score > _SCORE_GROWTH * change.score and time - episode.raised > _REVISED_AFTER_DAYS * day:
        prior = tails.SLOW_RAMP if is_drift else tails.SLOW_STEP
        chance = max(chance, tails.probability(bank, prior, score, day))
        change = replace(change, score=score)
    resized = change.anchor is None and abs(size - episode.size) > _SIZE_CHANGE * abs(episode.size)
    if resized:
        largest = max(size, change.largest, key=abs) if is_drift else change.largest
        change = replace(_revised(change, size=size), largest=largest)
    if resized or chance != episode.probability:
        _put(state, log, _revised(change, probability=chance))


def close(state: DetectionState, log: Log, change: OpenChange, time: float) -> None:
    """End a change at this time, with its largest size. What is left of it joins the level."""
    own = state.changes[change.column]
    own[:] = [each for each in own if each.episode.id != change.episode.id]
    if change.live:
        if change.episode.kind == "drift":
            baseline.halt(state.slow_filters[change.column])
        else:
            baseline.fold(state.slow_filters[change.column], STEP)
        baseline.forget_candidates(state.slow[change.column])
    size = max(change.largest, change.episode.size, key=abs)
    log[change.episode.id] = replace(change.episode, end=time, size=size)


def _open(state: DetectionState, log: Log, change: OpenChange) -> None:
    """Add a new change, and pair it with any that other channels made at the same time."""
    if change.episode.probability < _DOUBTFUL:
        gauge = state.gauges[change.column]
        gauge["alarms"] += 1
        gross = state.fast["gross"][change.column] * state.unit_size(change.column)
        if change.anchor is not None and abs(change.episode.size) > gross:
            gauge["leaps"] += 1
    for own in state.changes.values():
        if own and attribution.together(state, change, own[-1]):
            change = attribution.shared(change, [own[-1].episode.channel])
            _put(state, log, attribution.shared(own[-1], [change.episode.channel]))
    state.changes.setdefault(change.column, []).append(change)
    # Kept in the order of a state read back from disk.
    state.changes = dict(sorted(state.changes.items()))
    log[change.episode.id] = change.episode


def _retire(state: DetectionState, column: int, kind: str) -> None:
    """A newer change of the same kind takes over the measuring; the older stays open as it is."""
    own = state.changes.get(column, [])
    own[:] = [replace(each, live=False) if each.episode.kind == kind else each for each in own]


def _revised(change: OpenChange, **values: Any) -> OpenChange:
    return replace(change, episode=replace(change.episode, **values))


def _put(state: DetectionState, log: Log, change: OpenChange) -> None:
    """Replace an open change by this revision of it."""
    own = state.changes[change.column]
    own[:] = [change if each.episode.id == change.episode.id else each for each in own]
    log[change.episode.id] = change.episode
