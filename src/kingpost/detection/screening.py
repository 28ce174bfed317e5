"""Checks of each reading: spikes, stuck and noisy spells, silence and limits.

The readings that pass are averaged into cells (of an hour, usually) for the search for changes.
"""

from typing import Any

import numpy as np
from numba import njit

KINDS = ("spike", "stuck", "noisy", "stale", "limit", "impossible")
SPIKE, STUCK, NOISY, STALE, LIMIT, IMPOSSIBLE = range(6)
HELD = 4  # Cells in hand: a spike can be taken out of a cell until the cell is released.

# `strength` is the evidence as a multiple of what raises an episode; `raised` is NaN with none.
SPELL = np.dtype([(name, "f8") for name in ("start", "last", "raised", "size", "strength")])
_NUMBERS = """lower upper coldest hottest patience count time value change bend gap movement
    quantum repeats run run_start longest anchor jump peak jump_time jump_count roughness evidence
    block_start block_count low high blocks swing"""
SCREEN = np.dtype(
    [(name, "f8") for name in _NUMBERS.split()]
    + [("swings", "f8", 15), ("spikes", "f8", 3)]
    + [(name, "f8", HELD) for name in ("total", "kept", "doubted_total", "doubted")]
)


@njit(cache=True, nogil=True, error_model="numpy")
def screen(
    screens: np.ndarray,
    spells: np.ndarray,
    seconds: np.ndarray,
    cells: np.ndarray,
    current: int,
    values: np.ndarray,
    step: float,
    cell: float,
) -> tuple[list, np.ndarray, np.ndarray, np.ndarray]:
    """Check rows in place. `cells` numbers each row's cell, and `current` is the last row's.

    Returns the spells that ended, then the means, number and row of each cell released.
    """
    ended = [(0, 0, 0.0, 0.0, 0.0, 0.0, 0.0) for _ in range(0)]
    means = np.empty((len(seconds) + HELD + 1, len(screens)))
    numbers = np.empty(len(means), np.int64)
    rows = np.empty(len(means), np.int64)
    released = 0
    for row in range(len(seconds)):
        time = seconds[row]
        for old in range(max(current - HELD + 1, 0), min(current, cells[row] - HELD) + 1):
            if _release(screens, old % HELD, means[released]):
                numbers[released], rows[released] = old, row
                released += 1
        current = cells[row]
        for column in range(len(screens)):
            own, value = screens[column], values[row, column]
            _check_silence(own, spells[column, STALE], time, step, cell)
            if not np.isfinite(value):
                continue
            finished = _check_reading(own, spells[column], time, value, current % HELD, cell)
            for kind in range(len(KINDS) if finished else 0):
                spell = spells[column, kind]
                if finished >> kind & 1 and not np.isnan(spell.raised):
                    times = spell.start, spell.last, spell.raised
                    ended.append((column, kind, *times, spell.size, spell.strength))
                    spell.raised = np.nan
        # The oldest cell goes only now, as this row may have ended a spike that began in it.
        if _release(screens, (current + 1) % HELD, means[released]):
            numbers[released], rows[released] = current + 1 - HELD, row
            released += 1
    return ended, means[:released], numbers[:released], rows[:released]


@njit(cache=True, nogil=True, error_model="numpy")
def _release(screens: np.ndarray, slot: int, means: np.ndarray) -> bool:
    anything = False
    for column in range(len(screens)):
        own = screens[column]
        count = own.kept[slot] + own.doubted[slot]
        means[column] = (own.total[slot] + own.doubted_total[slot]) / count if count else np.nan
        anything |= count > 0
        own.total[slot] = own.kept[slot] = own.doubted_total[slot] = own.doubted[slot] = 0.0
    return anything


@njit(cache=True, nogil=True, error_model="numpy")
def _check_silence(own: Any, spell: Any, time: float, step: float, cell: float) -> None:
    # Until a channel has shown its own pace, it may be one that is read rarely.
    allowed = max(86400.0, 3 * own.gap if own.count > 2 else 10 * step)
    allowed = own.patience if own.patience else allowed
    if time - own.time > allowed:
        spell.start, spell.last, spell.raised = own.time, time, own.time + allowed
        spell.size, spell.strength = (time - own.time) / 3600, np.inf


@njit(cache=True, nogil=True, error_model="numpy")
def _check_reading(
    own: Any, spells: np.ndarray, time: float, value: float, slot: int, cell: float
) -> int:
    """Returns a bit for each kind of spell that this reading ends."""
    finished = 0 if np.isnan(spells[STALE].raised) else 1 << STALE
    finished |= _check_range(spells[LIMIT], time, value, own.lower, own.upper, cell) << LIMIT
    finished |= (
        _check_range(spells[IMPOSSIBLE], time, value, own.coldest, own.hottest, cell) << IMPOSSIBLE
    )
    sound = own.coldest <= value <= own.hottest
    if own.count:
        gap = time - own.time
        own.gap = gap if own.count == 1 else own.gap * min(max(gap / own.gap, 0.97), 1.3)
        frozen = own.run > max(_usual_run(own), 3)
        if value == own.value:
            _repeat(own, spells[STUCK], time, cell)
            if own.run > _usual_run(own):
                sound = False
                _settle(own, False)
        else:
            finished |= 0 if np.isnan(spells[STUCK].raised) else 1 << STUCK
            _end_run(own, value - own.value, frozen)
        if sound and not frozen and np.isnan(spells[IMPOSSIBLE].raised):
            finished |= _check_spike(own, spells[SPIKE], time, value, cell) << SPIKE
            finished |= _check_noise(own, spells[NOISY], time, value, cell) << NOISY
            _learn_movement(own, time, value, cell)
    if not own.run:
        own.run_start = time
    own.count, own.time, own.value = own.count + 1, time, value
    if sound and own.jump:
        own.doubted_total[slot] += value
        own.doubted[slot] += 1
    elif sound:
        own.total[slot] += value
        own.kept[slot] += 1
    return finished


@njit(cache=True, nogil=True, error_model="numpy")
def _check_range(
    spell: Any, time: float, value: float, lower: float, upper: float, cell: float
) -> int:
    """A spell ends after 24 cells inside the range, so that daily crossings make one episode."""
    if lower <= value <= upper:
        return 1 if not np.isnan(spell.raised) and time - spell.last > 24 * cell else 0
    beyond = value - upper if value > upper else value - lower
    if np.isnan(spell.raised):
        spell.start, spell.raised, spell.size, spell.strength = time, time, 0.0, np.inf
    spell.last = time
    if abs(beyond) > abs(spell.size):
        spell.size = beyond
    return 0


@njit(cache=True, nogil=True, error_model="numpy")
def _usual_run(own: Any) -> float:
    """How many repeats in a row this logger makes when nothing is wrong."""
    return 1.5 * own.longest + (0 if own.repeats < 0.02 * own.count and own.count > 48 else 6)


@njit(cache=True, nogil=True, error_model="numpy")
def _repeat(own: Any, spell: Any, time: float, cell: float) -> None:
    own.run += 1
    per_cell = max(cell / own.gap, 1.0)
    if own.blocks == 0 or not own.swing and own.count - own.run < 24 * per_cell:
        needed = 36 * per_cell
    elif own.repeats < 0.02 * own.count:
        needed = 6 * per_cell
    else:
        # A logger that moves by a few counts a day stands still on any dull day.
        counts = max(own.swing / own.quantum, 0.7)
        needed = max(700 / counts**2, 12 if own.blocks > 10 else 24) * per_cell
    needed = max(needed, 2 * own.longest)
    if own.run >= needed or not np.isnan(spell.raised):
        if np.isnan(spell.raised):
            spell.start, spell.raised, spell.size = own.run_start, time, own.value
        spell.last, spell.strength = time, max(own.run / needed, 1.0)


@njit(cache=True, nogil=True, error_model="numpy")
def _end_run(own: Any, change: float, frozen: bool) -> None:
    own.quantum = min(own.quantum, abs(change)) if own.quantum else abs(change)
    # A coarse logger leaves a long run by one count; a stuck one catches up in a leap.
    if not frozen or abs(change) < 1.5 * own.quantum:
        own.longest = max(own.longest, min(own.run, 2 * own.longest + 24))
        own.repeats += own.run
    own.run = 0.0


@njit(cache=True, nogil=True, error_model="numpy")
def _settle(own: Any, keep: bool) -> None:
    """Keep or drop the readings since a jump."""
    for slot in range(HELD):
        if keep:
            own.total[slot] += own.doubted_total[slot]
            own.kept[slot] += own.doubted[slot]
        own.doubted_total[slot] = own.doubted[slot] = 0.0
    own.jump = 0.0


@njit(cache=True, nogil=True, error_model="numpy")
def _check_spike(own: Any, spell: Any, time: float, value: float, cell: float) -> int:
    """A spike is a jump that is undone by another within three cells' worth of readings."""
    change, offset = value - own.value, value - own.anchor
    movement = max(own.movement, 0.6 * own.quantum)
    if own.jump and own.count - own.jump_count > 3.2 * max(cell / own.gap, 1.0):
        _settle(own, True)
    if change * own.jump < 0 and abs(offset) < 0.5 * abs(own.peak) < abs(change):
        size = own.peak - offset / 2
        height = min(abs(own.peak), abs(own.peak - offset))
        needed = max(6 * movement, min(1.5 * own.swing, max(2 * own.spikes[0], 10 * movement)))
        _settle(own, False)
        _rank(own.spikes, min(height, needed))
        if height > needed and own.evidence < 14 and own.blocks:
            spell.start, spell.last, spell.raised = own.jump_time, own.time, time
            spell.size, spell.strength = size, height / needed
            return 1
    elif own.count > 12 and abs(change) > max(3.5 * movement, 1.5 * abs(own.jump)):
        _settle(own, True)
        own.anchor, own.jump, own.peak = own.value, change, change
        own.jump_time, own.jump_count = time, own.count
    elif own.jump and offset / own.peak > 1:
        own.peak = offset
    return 0


@njit(cache=True, nogil=True, error_model="numpy")
def _rank(highest: np.ndarray, height: float) -> None:
    """Keep the highest few, in rising order."""
    for place in range(len(highest)):
        if height > highest[place]:
            if place:
                highest[place - 1] = highest[place]
            highest[place] = height


@njit(cache=True, nogil=True, error_model="numpy")
def _check_noise(own: Any, spell: Any, time: float, value: float, cell: float) -> int:
    """A cumulative sum of how often the third difference is far above its usual size."""
    bend = value - own.value - own.change
    rough = abs(bend - own.bend)
    own.change, own.bend = value - own.value, bend
    weight = min(own.gap / cell, 1.0)
    usual = max(own.roughness, 1.5 * own.quantum)
    high = own.blocks >= 3 and rough > 3.5 * usual
    if high:
        spell.last = time
        if not own.evidence:
            spell.start, spell.size, spell.strength = time, 0.0, 0.0
    own.evidence = min(max(own.evidence + weight * (1.5 if high else -0.6), 0.0), 30.0)
    if own.evidence:
        # The mean absolute third difference of white noise is 3.57 standard deviations.
        spell.strength += weight / 24
        spell.size += (rough / 3.57 - spell.size) * weight / 24 / spell.strength if high else 0.0
    if own.evidence >= 24 and np.isnan(spell.raised):
        spell.raised = time
    if np.isnan(spell.raised):
        rate = max(1 / own.count, weight / 500)
        own.roughness += rate * (min(rough, 6 * usual if own.count > 24 else rough) - own.roughness)
    return 1 if not own.evidence and not np.isnan(spell.raised) else 0


@njit(cache=True, nogil=True, error_model="numpy")
def _learn_movement(own: Any, time: float, value: float, cell: float) -> None:
    """The usual change between readings, and the median range of recent days."""
    change = abs(value - own.value)
    if own.count > 12:
        change = min(change, 4 * max(own.movement, own.quantum))
    own.movement += max(1 / own.count, min(own.gap / cell, 1.0) / 200) * (change - own.movement)
    if own.block_count >= 8 and time - own.block_start > 23.5 * cell:
        own.swings[int(own.blocks) % len(own.swings)] = own.high - own.low
        own.blocks, own.block_count = own.blocks + 1, 0.0
        known = min(int(own.blocks), len(own.swings))
        for one in range(known):
            below = 0
            for other in range(known):
                below += (own.swings[other], other) < (own.swings[one], one)
            if below == known // 2:
                own.swing = own.swings[one]
    if not own.block_count:
        own.block_start, own.low, own.high = time, value, value
    own.block_count, own.low, own.high = (
        own.block_count + 1,
        min(own.low, value),
        max(own.high, value),
    )
