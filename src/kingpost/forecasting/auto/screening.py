"""Which readings to believe: spikes, steps, a false start, and how restless a column is."""

from typing import Any

import numpy as np

from .numerics import compiled, gain

OUTLIER = 12  # times the mean size of a surprise, which is about 10 standard deviations
JUDGED_AFTER, SETTLED_AFTER = 12, 20  # readings
WINDOW = 200
FIELDS = {
    "last": (), "resolution": (),  # the last reading, and the least change ever seen
    "held": (), "held_at": (), "stepped": (), "spikes": (), "steps": (),
    "biggest": (), "calm": (),  # the greatest early change, and far smaller ones since
    "unrest": (), "mood": (),  # recent surprises over the usual ones: a few, and a few dozen
    "moments": 2,  # mean and mean square of the relative size of surprises
    "largest": 24, "usual": 24, "visits": 24,  # of surprises, by hour of the day
}  # fmt: skip


@compiled
def false_start(column: Any, value: float) -> bool:
    """Whether the first readings held a leap that came too early to be judged."""
    change = abs(value - column.last)
    column.biggest = max(column.biggest, change)
    column.calm = column.calm + (change > 0) if change < column.biggest / 50 else 0
    return column.calm >= 4 and column.count < SETTLED_AFTER


@compiled
def believe(column: Any, best: Any, value: float, hour: int, excused: bool) -> bool:
    """Hold back a wild reading. If the next one bears it out, `column.stepped` is set."""
    surprise, root = best.surprise, np.sqrt(best.variance)
    # Neither a coarse logger's least count is wild, nor what happens at this hour every day.
    familiar = max(3 * column.resolution, 2 * column.largest[hour])
    limit = max(OUTLIER * best.scale * root * max(1.0, column.unrest), familiar)
    judged = best.count > JUDGED_AFTER and not excused
    wild = judged and abs(surprise) > limit
    size = limit if wild else abs(surprise) / max(1.0, root)
    column.largest[hour] = max(0.9 * column.largest[hour], size)
    borne_out = column.held != 0 and surprise / column.held > 0.5
    step = wild and (borne_out or column.stepped > 0)
    if step and borne_out:
        before = int(column.held_at)
        column.largest[before] = max(column.largest[before], min(abs(surprise), 10 * limit))
    column.held_at = hour
    column.spikes += column.held != 0 and not borne_out
    column.steps += step and not column.stepped
    column.held, column.stepped = surprise if wild and not step else 0.0, step
    change, column.last = abs(value - column.last) or step * abs(surprise), value
    if change and not column.held and not 0 < column.resolution < change:
        column.resolution = change
    return not column.held


@compiled
def slipped(column: Any, member: Any, hour: int) -> bool:
    """Whether a step too small to be wild shows as a run of large surprises to one side."""
    limit = OUTLIER / 3 * member.scale * np.sqrt(member.variance)
    large = abs(member.surprise) > max(limit, 1.5 * column.largest[hour], 3 * column.resolution)
    onward = member.run * member.surprise > 0
    member.run = large * (np.sign(member.surprise) + member.run * onward)
    return member.count > 4 * JUDGED_AFTER and abs(member.run) >= 3 and member.scale > 0


@compiled
def bounded(column: Any, member: Any) -> float:
    """The size of a member's surprise, as far as it should count towards its scale."""
    limit = max(OUTLIER * member.scale * np.sqrt(member.variance), 3 * column.resolution)
    if column.held and not limit:
        return 0.0
    judged = member.count > JUDGED_AFTER and limit > 0
    return min(abs(member.surprise), limit) if judged else abs(member.surprise)


@compiled
def sense(column: Any, best: Any, hour: int, pace: float) -> float:
    """Track the unrest. Return the window for scales, which shrinks when the noise changes."""
    floor = column.resolution / 8
    expected = best.scale * np.sqrt(best.variance) + floor
    if best.count > 3 and expected:
        size = (bounded(column, best) + floor) / expected
        relative = min(size / (0.7 * column.usual[hour] + 0.3), 5.0)
        column.unrest += (relative - column.unrest) / 4
        column.mood += (relative - column.mood) / 24
        for i in range(2):
            share = gain(best.count - 3, 2000 * pace)
            column.moments[i] += share * (relative ** (i + 1) - column.moments[i])
        column.visits[hour] += 1
        share = gain(column.visits[hour] + 5, 20 * pace)
        column.usual[hour] += share * (min(size, 4.0) - column.usual[hour])
    return 4 + WINDOW * pace / (1 + pace * (np.log(column.mood) / 0.5) ** 6)


@compiled
def tails(column: Any) -> float:
    """How far surprises are from normal towards heavy-tailed, taken as 1 until it is known."""
    if not column.moments[0]:
        return 1.0
    excess = column.moments[1] / column.moments[0] ** 2 - np.pi / 2
    return min(1.0, max(0.0, excess / 0.25) + 100 / (100 + column.count))
