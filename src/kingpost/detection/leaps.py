"""Huge steps between readings, and the showers and still spells that are no fault in a driver."""

import numpy as np

from kingpost.detection.screens import FaultScreen, Spell
from kingpost.series import screening
from kingpost.series.compiling import compiled, inlined
from kingpost.units.durations import DAY

# By judgement.
# A leap is huge beside the channel's usual change, its logger's count and its daily range. The
# range counts for more in the first readings and after a gap, by each of so many cells.
_HUGE = screening.SpikeRule(times_usual=20.0, least_counts=10.0)
_HUGE_RANGES, _RANGE_CELLS, _LEAPS_AFTER = 4.0, 24.0, 3
_OVER_SPIKES = 2.0  # times the third highest of its past spikes
SHOWERY = 5  # dry spells, after which a channel that is mostly zero is taken for a rain gauge
_SHOWER_COUNTS = 2.5  # that a shower must be, as a coarse gauge leaves zero by one
_DRY_SHARE = 0.2  # of its readings, which repeat a zero


@inlined
def count_dry_spells(own: FaultScreen, value: float) -> None:
    """Count the runs of zeros that end. A channel that goes below zero is no rain gauge."""
    if value < 0 and own.dry_spells < np.inf:
        own.dry_spells = -np.inf
    elif own.value == 0 and value > _SHOWER_COUNTS * own.resolution:
        own.dry_spells += 1


@compiled
def is_showery(own: FaultScreen) -> bool:
    """Whether the channel is a rain gauge, whose showers and droughts are no faults."""
    mostly_dry = own.repeats + own.run > _DRY_SHARE * own.count
    return own.dry_spells == np.inf or (own.dry_spells >= SHOWERY and mostly_dry)


@inlined
def is_resting(own: FaultScreen) -> bool:
    """Whether a driver came to rest at an end of its range, as a reservoir does at its spillway."""
    return own.is_driver and own.lowest < own.highest and own.value in (own.lowest, own.highest)


@inlined
def check_shower(own: FaultScreen, spell: Spell, time: float, value: float) -> bool:
    """Rain in this reading or the last counts as a leap, since it may explain another's."""
    if value or own.value:
        spell.start = spell.last = spell.raised = time
        spell.size = value + own.value
        return True
    return False


@compiled
def check_leap(
    own: FaultScreen, spell: Spell, time: float, value: float, cell: float, is_noisy: bool
) -> bool:
    """Follow a huge change. Returns whether this reading bears one out."""
    if not own.leap:
        change, span = value - own.value, time - own.run_start
        if own.count >= _LEAPS_AFTER and abs(change) > _leap_limit(own, span, 0.0, cell):
            own.leap, own.leap_time, own.leap_anchor, own.leap_span = change, time, own.value, span
        return False
    if value == own.value and not screening.is_coarse(own):
        return False  # It may be stuck at a wild value.
    first, own.leap = own.leap, 0.0
    size = value - own.leap_anchor
    limit = _leap_limit(own, own.leap_span, own.resolution, cell)
    if not screening.is_borne_out(size, first) or abs(size) <= limit or is_noisy:
        return False
    spell.start, spell.last, spell.raised, spell.size = own.leap_time, time, time, size
    spell.strength = abs(size) / max(own.movement, own.resolution)
    return True


@compiled
def _leap_limit(own: FaultScreen, span: float, resolution: float, cell: float) -> float:
    """The size from which a change over `span` seconds is huge."""
    period = max(cell, own.interval)
    if own.days:
        usual_range = own.daily_range
    else:
        seen = own.count * own.interval / period
        usual_range = (own.high - own.low) * max(np.sqrt(_RANGE_CELLS / seen), 1.0)
    # The range of a channel that is read daily is already that of weeks.
    times = _HUGE_RANGES if period < DAY else 1.0
    ranges = times * usual_range * (1 + span / period / _RANGE_CELLS)
    usual = screening.spike_limit(_HUGE, own.movement, resolution)
    return max(ranges, usual, _OVER_SPIKES * own.spikes[0])
