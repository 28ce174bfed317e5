"""The life of a step or drift: raised, joined with its parts, measured, and closed."""

from dataclasses import replace

import numpy as np

from kingpost.detection import baseline, causes, tails
from kingpost.detection.episodes import Episode
from kingpost.detection.filters import DRIFT, SLOPE, STEP, TRAIL
from kingpost.detection.inputs import SOURCES
from kingpost.detection.state import TEMPERATURE, Change, DetectionState

Log = dict[str, Episode]


def declare(state: DetectionState, log: Log, slow: bool, time: float) -> None:
    """Act on every score of one bank that is past its threshold, strongest first."""
    banks = state.slow if slow else state.fast
    # What the fast bank is about to time to the hour is left to it.
    ratios = banks["alarm"] * ~(slow & (state.fast["stirring"] > 0) & (state.day > 1))
    columns = [int(column) for column in np.argsort(-ratios, kind="stable") if ratios[column] > 1]
    # Every cause is judged before any channel's evidence is cleared.
    found = [_candidate(state, column, slow, time) for column in columns]
    for change, slot in found:
        bank = banks[change.column]
        # The peak is cut off by the alarm; a real change must not blunt the search for the next.
        bank["peak"] = np.minimum(bank["peak"], 1.1 * bank["threshold"])
        if change.episode.kind == "drift":
            _add_drift(state, log, change, slot)
        else:
            _add_step(state, log, change, slot, slow)


def _candidate(state: DetectionState, column: int, slow: bool, time: float) -> tuple[Change, int]:
    banks = state.slow if slow else state.fast
    bank = banks[column]
    # Across a gap a step and a ramp fit alike, and the step claims less.
    kind = int((np.abs(bank["z"][bank["slot"]]) * (bank["score"] > 0) * [1.05, 1]).argmax())
    slot, score = int(bank["slot"][kind]), float(bank["score"].max())
    start, size, anchor = bank["onset"][slot], bank["size"][slot], None
    habit = tails.SLOW[kind] if slow else tails.ABRUPT
    if kind:
        size *= bank["tick"] - bank["since"][slot]
    elif slow:
        start = _sharpest(state.fast[column], start, size, 2 * state.day * state.cell)
    else:
        anchor = _trail(bank, bank["born"][slot], 3)
        # A step spread over several cells is larger than its sharpest part.
        whole = _trail(bank, bank["count"], 2) - anchor
        size = whole if whole / size > 1.3 else size
    name, size = state.columns[column], float(size * state.gauges[column]["scale"][SOURCES])
    episode = Episode(
        id=f"{name}|{'slow' if slow else 'fast'}|{time:.15g}",
        channel=name,
        kind="drift" if kind else "step",
        start=float(start),
        end=None,
        raised=time,
        size=size,
        unit=state.units[column],
        probability=tails.probability(bank, habit, score, state.cell * state.day**slow),
        cause="",
        reason="",
    )
    live = state.roles[column] != TEMPERATURE
    change = Change(episode, column, bool(live), max(score, 4.5) if slow else 4.5, size, anchor)
    return causes.judge(state, change, banks, slot), slot


def _trail(bank: np.void, stop: int, count: int) -> float:
    return float(np.median(bank["trail"][np.arange(stop - count, stop) % TRAIL]))


def _sharpest(bank: np.void, near: float, size: float, within: float) -> float:
    """The cell near a day's start at which the fast trail best shows a step."""
    places = np.arange(max(bank["count"] - TRAIL, 1), bank["count"]) % TRAIL
    times, sums = bank["times"][places], np.r_[0, bank["trail"][places].cumsum()]
    if len(places) <= 24:
        return near
    contrast = np.sign(size) * (sums[24:] - 2 * sums[12:-12] + sums[:-24])
    close = np.abs(times[12:-11] - near) <= within
    return times[12:-11][np.where(close, contrast, -np.inf).argmax()] if close.any() else near


def _add_step(state: DetectionState, log: Log, change: Change, slot: int, slow: bool) -> None:
    column, episode = change.column, change.episode
    scale = state.gauges[column]["scale"][SOURCES]
    earlier = next(reversed(state.changes.get(column, [])), None)
    same = (
        earlier is not None
        and earlier.episode.kind == "step"
        and earlier.episode.size * episode.size > 0
        and episode.start - earlier.episode.raised < 3 * state.cell
    )
    added = episode.size
    if earlier and same and earlier.anchor is not None and not slow:
        whole = (
            _trail(state.fast[column], state.fast[column]["count"], 2) - earlier.anchor
        ) * scale
        added = whole - earlier.episode.size
    if slow:
        baseline.adopt(state.slow[column], state.slow_filters[column], slot, not same)
        baseline.forget_candidates(state.fast[column])
    else:
        _tell_both_banks(state, change, slot, added / scale, same)
    undone = not same and _undoes(state, change)
    if same or undone:
        # One event leaves one peak.
        (state.slow if slow else state.fast)[column]["peak"] = 0.0
    if earlier and same:
        size = float(earlier.episode.size + added)
        chance = max(
            episode.probability, earlier.episode.probability, _by_size(state, column, size)
        )
        joined = _revised(earlier, size=size, probability=chance)
        _put(state, log, causes.shared(joined, change.companions) if change.companions else joined)
        return
    _retire(state, column, "step")
    if undone:
        _undo(state, log, change)
    else:
        _open(state, log, change)


def _by_size(state: DetectionState, column: int, size: float) -> float:
    """The probability of a step that took several cells, judged against the daily wander."""
    bank = state.slow[column]
    if bank["count"] < 8:
        return 0.0
    usual = np.hypot(
        baseline.wander(bank, state.slow_filters[column]), 3 * state.fast[column]["jitter"]
    )
    score = abs(size) / state.gauges[column]["scale"][SOURCES] / usual
    return tails.probability(bank, tails.SLOW[0], score, state.cell * state.day)


def _tell_both_banks(
    state: DetectionState, change: Change, slot: int, size: float, same: bool
) -> None:
    column = change.column
    fast, slow, gauge = state.fast[column], state.slow[column], state.gauges[column]
    baseline.adopt(fast, state.fast_filters[column], slot)
    if not same:
        baseline.fold(state.slow_filters[column], STEP)
    seen = gauge["day_start"] > change.episode.start or not gauge["day_count"]
    doubt = np.hypot(0.15 * size, 2 * fast["jitter"])
    baseline.impose(slow, state.slow_filters[column], size, doubt, bool(seen))
    gauge["day_count"] = gauge["day_reading"] = gauge["day_inputs"] = 0.0


def _undoes(state: DetectionState, change: Change) -> list[Change]:
    """The latest changes, if this step takes the channel back to where it was before them."""
    earlier = state.changes.get(change.column, [])
    for first in reversed(range(len(earlier))):
        departure = sum(each.episode.size for each in earlier[first:])
        if abs(departure + change.episode.size) < 0.4 * abs(departure):
            # A doubtful old change must not swallow a new one.
            likely = all(each.episode.probability > 0.5 for each in earlier[first:])
            return earlier[first:] if likely or not _late(state, earlier[first], change) else []
    return []


def _late(state: DetectionState, earlier: Change, change: Change) -> bool:
    return change.episode.start - earlier.episode.start > 3 * state.day * state.cell


def _undo(state: DetectionState, log: Log, change: Change) -> None:
    episode, undone = change.episode, _undoes(state, change)
    for each in undone:
        close(state, log, each, episode.start)
    baseline.fold(state.slow_filters[change.column], STEP)
    left = episode.size + sum(each.episode.size for each in undone)
    if _late(state, undone[0], change) and abs(left) > 0.1 * abs(episode.size):
        # Long after and not quite equal, it may be a second event and not a return.
        log[episode.id] = replace(episode, end=episode.raised)


def _add_drift(state: DetectionState, log: Log, change: Change, slot: int) -> None:
    column, episode = change.column, change.episode
    bank, filters = state.slow[column], state.slow_filters[column]
    own = state.changes.get(column, [])
    drifting = next((each for each in own if each.live and each.episode.kind == "drift"), None)
    if drifting:
        slope = baseline.estimate(bank, filters, SLOPE)[0] * state.gauges[column]["scale"][SOURCES]
        added = episode.size / (bank["tick"] - bank["since"][slot])
        fresh = episode.start < drifting.episode.raised
        # Slowing down, turning back or settling on a rate are the same drift; speeding up is news.
        faster = abs(added) > abs(slope) and change.score > 1.3 * bank["threshold"][1]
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
        and episode.start - last.episode.raised < 10 * state.day * state.cell
    ):
        # What looked like a small step was the start of this drift.
        filters["mean"][:, DRIFT] += filters["mean"][:, STEP]
        filters["mean"][:, STEP] = 0.0
        baseline.fold(filters, STEP)
        size, chance = (
            last.episode.size + episode.size,
            max(last.episode.probability, episode.probability),
        )
        _put(
            state,
            log,
            replace(_revised(last, kind="drift", size=size, probability=chance), live=True),
        )
    else:
        _open(state, log, change)


def measure(state: DetectionState, log: Log, fed: np.ndarray, time: float) -> None:
    """After a day, revise the live changes of the channels fed, and close those that have gone."""
    for column, own in state.changes.items():
        for change in [each for each in own if each.live and fed[column]]:
            episode, bank = change.episode, state.slow[column]
            drift = episode.kind == "drift"
            mean, spread = baseline.estimate(
                bank, state.slow_filters[column], DRIFT if drift else STEP
            )
            scale = float(state.gauges[column]["scale"][SOURCES])
            size, spread = mean * scale, spread * scale
            if size / change.largest < 1 / 3 and abs(change.largest - size) > 2 * spread:
                close(state, log, change, time)
                baseline.expect_wander(state.slow_filters[column])
                continue
            # An abrupt step's size was never in doubt; what counts is how it compares with wander.
            wander = baseline.wander(bank, state.slow_filters[column]) * scale
            score = abs(size) / (spread if change.anchor is None else wander)
            chance = episode.probability
            if drift:
                baseline.let_bend(bank, state.slow_filters[column])
            period = state.cell * state.day
            if score > 1.1 * change.score and time - episode.raised > 3 * period:
                chance = max(chance, tails.probability(bank, tails.SLOW[drift], score, period))
                change = replace(change, score=score)
            if change.anchor is None and abs(size - episode.size) > 0.03 * abs(episode.size):
                largest = max(size, change.largest, key=abs) if drift else change.largest
                change = replace(_revised(change, size=size), largest=largest)
            if change.episode is not episode or chance != episode.probability:
                _put(state, log, _revised(change, probability=chance))


def close(state: DetectionState, log: Log, change: Change, time: float) -> None:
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


def _open(state: DetectionState, log: Log, change: Change) -> None:
    gauge, doubtful = state.gauges[change.column], change.episode.probability < 0.99
    gross = abs(change.episode.size) > state.fast["gross"][change.column] * gauge["scale"][SOURCES]
    gauge["alarms"] += doubtful
    gauge["leaps"] += doubtful and gross and change.anchor is not None
    for own in state.changes.values():
        if own and causes.together(state, change, own[-1]):
            change = causes.shared(change, [own[-1].episode.channel])
            _put(state, log, causes.shared(own[-1], [change.episode.channel]))
    state.changes.setdefault(change.column, []).append(change)
    # Kept in the order of a state read back from disk.
    state.changes = dict(sorted(state.changes.items()))
    log[change.episode.id] = change.episode


def _retire(state: DetectionState, column: int, kind: str) -> None:
    """A newer change of the same kind takes over the measuring; the older stays open as it is."""
    own = state.changes.get(column, [])
    own[:] = [replace(each, live=False) if each.episode.kind == kind else each for each in own]


def _revised(change: Change, **values: float | str) -> Change:
    return replace(change, episode=replace(change.episode, **values))  # type: ignore[arg-type]


def _put(state: DetectionState, log: Log, change: Change) -> None:
    own = state.changes[change.column]
    own[:] = [change if each.episode.id == change.episode.id else each for each in own]
    log[change.episode.id] = change.episode
