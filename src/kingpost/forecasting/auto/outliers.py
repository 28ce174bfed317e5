"""What the forecast does about spikes, steps, a false start and changes of noise.

Spikes and steps are those of `series.screening`, with the best member's forecast as the expected
reading. A forecast cannot wait, so a wild reading is held back for one reading only.
"""

import numpy as np

from kingpost.series import screening
from kingpost.series.compiling import compiled, inlined

from .records import BankMember, ColumnTrack
from .running import newest_share

# All values in this file are set by judgement.
JUDGED_AFTER, SETTLED_AFTER = 12, 20  # readings
FLOOR = 1 / 8  # counts of the logger: the least size that an error is given
# A false start is a leap followed by so many changes that are so many times smaller.
_CALM_CHANGES, _CALM_TIMES = 4, 50
# An innovation is not wild within this many times the largest at that hour of the day,
_FAMILIAR = 2.0
_LARGEST_KEPT = 0.9  # which fades by this factor at each visit,
_LARGEST_STEP = 10.0  # and which a step raises to this many times the limit at most.
# A small step is a run of innovations to one side, each beyond this rule and the hour's largest.
_SMALL_STEP = screening.SpikeRule(times_usual=4.0, least_counts=3.0)
_SMALL_STEP_FAMILIAR, _SMALL_STEP_RUN, _SMALL_STEP_AFTER = 1.5, 3, 48
# Volatility. Windows are in readings, or else in periods.
_VOLATILITY_AFTER = 3  # readings
_QUICK_READINGS, _SLOW_READINGS = 4.0, 24.0
_MOMENTS_WINDOW, _HOURLY_WINDOW, _HOURLY_PRIOR = 2000.0, 20.0, 5.0
_HOURLY_WEIGHT = 0.7  # of the hour's own usual size, beside that of all hours
_MOST_RELATIVE, _MOST_HOURLY = 5.0, 4.0  # caps on the size of one innovation
# The members' scales span from _SCALE_WINDOW periods down to a few readings, as the logarithm of
# the slow volatility passes _NOISE_CHANGE.
_SCALE_WINDOW, _LEAST_READINGS, _NOISE_CHANGE, _SHARPNESS = 200.0, 4.0, 0.5, 6
# Tails are wholly heavy at this excess of the mean square over the squared mean size, and are
# presumed so for about this many readings.
_HEAVY_EXCESS, _HEAVY_READINGS = 0.25, 100.0


@inlined
def false_start(column: ColumnTrack, value: float) -> bool:
    """Whether the first readings held a leap that came too early to be judged."""
    change = abs(value - column.last)
    column.biggest = max(column.biggest, change)
    if change >= column.biggest / _CALM_TIMES:
        column.calm = 0
    elif change > 0:
        column.calm += 1
    return column.calm >= _CALM_CHANGES and column.count < SETTLED_AFTER


@compiled
def believe(column: ColumnTrack, best: BankMember, value: float, hour: int, excused: bool) -> bool:
    """Whether to learn from a reading. A wild one is held back, unless it is `excused`.

    If it bears out the one held before, the two are a step and `column.stepped` is set.
    """
    innovation, root = best.innovation, np.sqrt(best.variance)
    usual = best.scale * root * max(1.0, column.volatility)
    limit = screening.spike_limit(screening.GROSS, usual, column.resolution)
    limit = max(limit, _FAMILIAR * column.largest[hour])
    wild = best.count > JUDGED_AFTER and not excused and abs(innovation) > limit
    size = limit if wild else abs(innovation) / max(1.0, root)
    column.largest[hour] = max(_LARGEST_KEPT * column.largest[hour], size)

    borne_out = screening.is_borne_out(innovation, column.held)
    step = wild and (borne_out or column.stepped > 0)
    if step and borne_out:
        # If the same step comes at that hour tomorrow, it is part of the daily cycle.
        before, leap = int(column.held_at), min(abs(innovation), _LARGEST_STEP * limit)
        column.largest[before] = max(column.largest[before], leap)
    if column.held != 0 and not borne_out:
        column.spikes += 1
    if step and not column.stepped:
        column.steps += 1
    column.held = innovation if wild and not step else 0.0
    column.held_at, column.stepped = hour, step

    change = abs(value - column.last)
    if step and change == 0:
        change = abs(innovation)  # The change itself came with the reading that was held.
    if not column.held:
        column.resolution = screening.finer(column.resolution, change)
    column.last = value
    return not column.held


@inlined
def small_step(column: ColumnTrack, member: BankMember, hour: int) -> bool:
    """Whether a step too small to be wild shows as a run of large innovations to one side."""
    usual = member.scale * np.sqrt(member.variance)
    limit = screening.spike_limit(_SMALL_STEP, usual, column.resolution)
    if abs(member.innovation) <= max(limit, _SMALL_STEP_FAMILIAR * column.largest[hour]):
        member.run = 0.0
    elif member.run * member.innovation > 0:
        member.run += np.sign(member.innovation)
    else:
        member.run = np.sign(member.innovation)
    judged = member.count > _SMALL_STEP_AFTER and member.scale > 0
    return judged and abs(member.run) >= _SMALL_STEP_RUN


@compiled
def capped_size(column: ColumnTrack, member: BankMember) -> float:
    """The size of a member's innovation, as far as it should count towards its scale."""
    usual = member.scale * np.sqrt(member.variance)
    limit = screening.spike_limit(screening.GROSS, usual, column.resolution)
    if column.held and not limit:
        return 0.0
    judged = member.count > JUDGED_AFTER and limit > 0
    return min(abs(member.innovation), limit) if judged else abs(member.innovation)


@compiled
def track_volatility(column: ColumnTrack, best: BankMember, hour: int, pace: float) -> float:
    """Take in the best member's innovation, and return the window for the members' scales."""
    floor = FLOOR * column.resolution
    expected = best.scale * np.sqrt(best.variance) + floor
    if best.count > _VOLATILITY_AFTER and expected:
        size = (capped_size(column, best) + floor) / expected
        usual = _HOURLY_WEIGHT * column.usual[hour] + (1 - _HOURLY_WEIGHT)
        relative = min(size / usual, _MOST_RELATIVE)
        column.volatility += (relative - column.volatility) / _QUICK_READINGS
        column.slow_volatility += (relative - column.slow_volatility) / _SLOW_READINGS
        share = newest_share(best.count - _VOLATILITY_AFTER, _MOMENTS_WINDOW * pace)
        column.moments[0] += share * (relative - column.moments[0])
        column.moments[1] += share * (relative**2 - column.moments[1])
        column.visits[hour] += 1
        share = newest_share(column.visits[hour] + _HOURLY_PRIOR, _HOURLY_WINDOW * pace)
        column.usual[hour] += share * (min(size, _MOST_HOURLY) - column.usual[hour])
    changed = (np.log(column.slow_volatility) / _NOISE_CHANGE) ** _SHARPNESS
    return _LEAST_READINGS + _SCALE_WINDOW * pace / (1 + pace * changed)


@inlined
def tails(column: ColumnTrack) -> float:
    """How far innovations are from normal towards heavy-tailed, taken as 1 until it is known."""
    if not column.moments[0]:
        return 1.0
    excess = column.moments[1] / column.moments[0] ** 2 - np.pi / 2  # which is 0 for the normal
    presumed = _HEAVY_READINGS / (_HEAVY_READINGS + column.count)
    return min(1.0, max(0.0, excess / _HEAVY_EXCESS) + presumed)
