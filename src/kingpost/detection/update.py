"""The one step of detection, over any number of rows."""

from collections import deque
from dataclasses import replace
from itertools import groupby

import numpy as np

from kingpost.detection import (
    budget,
    closing,
    envelope,
    faults,
    following,
    gross,
    history,
    opened,
    raising,
    refitting,
    replaying,
    search,
    spells,
    starting,
    trends,
)
from kingpost.detection.episodes import Episode, Log
from kingpost.detection.screens import HELD
from kingpost.detection.state import ALONE, RECENT_DAYS, SWING, DetectionState
from kingpost.parallel import Map
from kingpost.series.normal.days import HALTED, SHIFTED

# Cells after a decision that are left out, while the work it records is finished. By judgement.
_GRACE = 6
_LARGEST = 1e100  # of a reading, so that its square has room


def advance(
    state: DetectionState, seconds: np.ndarray, values: np.ndarray, *, map_: Map = map
) -> tuple[DetectionState, list[Episode]]:
    """Take in rows, and return the latest version of each episode that they touch.

    `map_` may share a large site's channels among threads.
    """
    seconds = np.array(seconds, float)
    if not len(seconds):
        return state, []
    if (np.diff(np.r_[state.time, seconds]) <= 0).any() or not np.isfinite(seconds).all():
        raise ValueError("Rows must come in order of time, after those already taken in")
    before, state = set(_spells(state).values()), state.copy()
    if np.isnan(state.origin):
        state.origin = state.screens["time"] = float(seconds[0])
        budget.set_thresholds(state)
    values = np.array(values, float, order="C").reshape(len(seconds), len(state.columns))
    np.clip(values, -_LARGEST, _LARGEST, out=values, where=np.isfinite(values))
    cells = state.calendar.number(seconds - state.origin, state.step)
    ended, means, numbers, rows = faults.screen(
        state.screens,
        state.spells,
        seconds,
        cells,
        state.cell_number,
        values,
        state.step,
        state.calendar.cell,
    )
    log: Log = {}
    # Each row's spells come first, and then the cells that it released.
    waiting = deque((row, list(own)) for row, own in groupby(ended, lambda spell: spell[0]))
    for place, released_by in enumerate([*rows.tolist(), len(seconds)]):
        while waiting and waiting[0][0] <= released_by:
            row, own = waiting.popleft()
            _take_spells(state, log, own, values[row], float(seconds[row]))
        if released_by < len(seconds):
            time = float(seconds[released_by])
            take_cell(state, log, means[place], int(numbers[place]), time, map_)
    state.time, state.cell_number = float(seconds[-1]), int(cells[-1])
    log |= {key: episode for key, episode in _spells(state).items() if episode not in before}
    return state, _reported(state, log)


def _take_spells(
    state: DetectionState, log: Log, ended: list[tuple], row: np.ndarray, time: float
) -> None:
    """Log the spells that one row ended, and act on its huge steps."""
    leaps, episodes, state.now = [], [], time
    for _, column, kind, *spell in ended:
        if kind == faults.LEAP:
            leaps.append(gross.Leap(column, spell[0], *spell[3:]))
        else:
            episodes.append(spells.spell(state, column, kind, spell, True))
    for episode in spells.judge_spikes(state, episodes):
        for change in state.changes.get(state.column(episode.channel), []):
            # What was raised as a huge step has turned out to be a spike.
            if episode.kind == "spike" and change.episode.start == episode.start:
                opened.forget(state, change)
                episode = replace(episode, id=change.episode.id, raised=change.episode.raised)
        # A channel that is read less often than the rows gives its spike to the models before the
        # next reading can undo it.
        if episode.kind == "spike" and time - episode.start > HELD * state.calendar.cell:
            column = state.column(episode.channel)
            history.set_aside(state, column, episode.start, abs(episode.size))
        log[episode.id] = episode
    gross.raise_leaps(state, log, leaps, row, time)


def _spells(state: DetectionState) -> Log:
    """The episodes of the faults that are going on."""
    raised = np.argwhere(np.isfinite(state.spells["raised"])).tolist()
    episodes = [
        spells.spell(state, column, kind, state.spells[column, kind].tolist(), False)
        for column, kind in raised
    ]
    return {episode.id: episode for episode in episodes}


def _reported(state: DetectionState, log: Log) -> list[Episode]:
    names = {name for name, wanted in zip(state.columns, state.reported, strict=True) if wanted}
    return [episode for episode in log.values() if episode.channel in names]


def take_cell(
    state: DetectionState, log: Log, means: np.ndarray, number: int, time: float, map_: Map = map
) -> None:
    """Search one cell's means, and the day that it ends. `time` is when they became known."""
    calendar, state.now = state.calendar, time
    day, slot = divmod(number, calendar.cells)
    if day > state.day_number:
        _end_day(state, log, time, day, map_)
    means[state.watches["excused"] > state.origin + number * calendar.cell] = np.nan
    state.cells[day % RECENT_DAYS, slot] = means
    if calendar.cells > 1:
        raising.search_cell(state, log, means, number, time)
    gross.raise_runaways(state, log, means, state.origin + number * calendar.cell, time)
    if slot == calendar.cells - 1:
        _end_day(state, log, time, day + 1, map_)


def _end_day(state: DetectionState, log: Log, time: float, next_day: int, map_: Map) -> None:
    if history.close_day(state):
        _search_day(state, log, time, map_)
    fresh = np.arange(state.day_number + 1, min(next_day, state.day_number + RECENT_DAYS) + 1)
    state.cells[fresh % RECENT_DAYS], state.cell_scores[fresh % RECENT_DAYS] = np.nan, 0.0
    state.day_number = next_day


def _search_day(state: DetectionState, log: Log, time: float, map_: Map) -> None:
    row, records = state.days_kept - 1, state.searches.records
    today, means, noise, marks = (table[row] for table in state.history)
    search.advance(state.searches, state.normals, state.terms, today, means, noise, marks, map_)
    fed = records["running"][:, ALONE] & (records["time"][:, ALONE] == today)
    state.innovations[row, fed] = records["innovation"][fed, ALONE]
    replaying.catch_up(state, np.flatnonzero(state.watches["outdated"].any(axis=1)))
    for column, fitted in refitting.refit(state, time):
        following.unanchor(state, column)
        trends.judge(state, log, column, fitted, time)
    # A filter that wild readings have broken must not pass for a calm one.
    records["running"] &= np.isfinite(records["innovation"])
    starting.start_steppers(state)
    if state.day_number >= state.thresholds_due:
        budget.set_thresholds(state)
    raising.search_day(state, log, time)
    replaying.catch_up(state, np.array(list(state.changes), int))
    following.measure(state, log, time)
    gross.widen_ranges(state)


def reset(state: DetectionState, channel: str) -> tuple[DetectionState, list[Episode]]:
    """Accept the channel's level and scatter from now on, closing its changes and its noise."""
    column, state = state.column(channel), state.copy()
    log: Log = {}
    if np.isnan(state.time):
        return state, []
    for change in state.changes.get(column, []):
        closing.close(state, log, change, state.time)
    spell, screen = state.spells[column, faults.NOISY], state.screens[column]
    if np.isfinite(spell["raised"]):
        episode = spells.spell(state, column, faults.NOISY, spell.tolist(), True)
        log[episode.id] = episode
        screen["roughness"], screen["evidence"] = faults.THIRD_DIFFERENCE * spell["size"], 0.0
        spell["raised"] = np.nan
    watch, calendar = state.watches[column], state.calendar
    envelope.clear(state.envelopes, column)
    state.resets.append((column, state.time))
    # A record that is read daily or less often loses no reading to the work.
    watch["excused"] = state.time + (
        _GRACE * calendar.cell if calendar.cells > 1 else 1.5 * calendar.cell
    )
    screen["leap"], state.steppers["run"][column] = 0.0, 0
    for which in (ALONE, SWING) if calendar.has_swing else (ALONE,):
        for when in (state.time, watch["excused"]):
            history.mark(state, history.series_of(state, column, which), when, SHIFTED | HALTED)
    return state, _reported(state, log)


def overdue(state: DetectionState, now: float) -> list[Episode]:
    """The channels that are stale by the clock, as `advance` will report them."""
    if not now > state.time:
        return [episode for episode in _reported(state, _spells(state)) if episode.kind == "stale"]
    later, _ = advance(state, np.array([now]), np.full((1, len(state.columns)), np.nan))
    return overdue(later, now)
