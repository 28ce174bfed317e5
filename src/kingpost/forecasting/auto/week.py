"""A table of the week, hour by hour, in which days that look alike share their readings.

Harmonics would need over a hundred states to tell working days from rest days. No calendar is
assumed, so a Friday weekend is found as readily as a Sunday one.
"""

from typing import Any

import numpy as np

from .numerics import compiled, layout

WEEKS_KEPT = 8
TABLE = layout(
    latest=168, filled=168,  # the last reading in each hour, whose mean is the level
    shape=168, weight=168,  # mean departure from the level
    error=168, errors=168,  # summed relative sizes of errors, and their number
    alike=(7, 7), day=(), age=(), ready=(),
    before=(), agreement=(), power=(), scatter=(), trust=(),  # how well the week foretells
)  # fmt: skip


@compiled
def enter(table: Any, hour: float, value: float, member: Any, share: float) -> None:
    """Take in a reading that stands for `share` of an hour, and a member's surprise at it."""
    slot, kept = round(hour) % 168, 1 - share / WEEKS_KEPT
    table.latest[slot], table.filled[slot] = value, 1
    departure = value - _level(table) if table.ready else value
    table.weight[slot] = kept * table.weight[slot] + share
    table.shape[slot] += (departure - table.shape[slot]) * share / table.weight[slot]
    if table.ready and member.count > 1 and member.miss:
        error = min(abs(member.surprise) / member.miss, 5.0)
        table.error[slot] = kept * table.error[slot] + share * error
        table.errors[slot] = kept * table.errors[slot] + share
    if not table.ready and table.age >= 167:
        # A level means nothing until it spans a whole week.
        table.ready, table.day, level = 1, np.nan, _level(table)
        for other in range(168):
            table.shape[other] -= level
    if table.ready and table.day != hour // 24:
        table.day = hour // 24
        _compare_days(table)


@compiled
def judge(table: Any, hour: float, surprise: float, pace: float) -> float:
    """What the day of the week adds to this hour, as far as that has foretold past surprises."""
    added = usual(table, hour, True) - usual(table, hour, False)
    if np.isfinite(surprise):
        change, table.before, kept = added - table.before, added, 1 - 1 / (2000 * pace)
        table.agreement = kept * table.agreement + change * surprise
        table.scatter = kept * table.scatter + (change * surprise) ** 2
        table.power = kept * table.power + change**2
        clear = table.agreement > 4 * np.sqrt(table.scatter)
        table.trust = min(1.0, table.agreement / table.power) if clear else 0.0
    return added * table.trust


@compiled
def _level(table: Any) -> float:
    total = count = 0.0
    for slot in range(168):
        total += table.latest[slot]
        count += table.filled[slot]
    return total / count


@compiled
def _compare_days(table: Any) -> None:
    closest = np.inf
    for day in range(7):
        for other in range(day):
            table.alike[day, other] = distance = _distance(table, day, other)
            if distance < closest:
                closest = distance
    for day in range(7):
        table.alike[day, day] = 1
        for other in range(day):
            distance = table.alike[day, other]
            likeness = (2 * closest / distance) ** 3 if distance > 2 * closest else 1.0
            table.alike[day, other] = table.alike[other, day] = likeness


@compiled
def _distance(table: Any, day: int, other: int) -> float:
    """Mean square difference between two days; NaN if they have no hours in common."""
    total = count = 0.0
    for hour in range(24):
        one, two = 24 * day + hour, 24 * other + hour
        if table.weight[one] > 0 and table.weight[two] > 0:
            total += (table.shape[one] - table.shape[two]) ** 2
            count += 1
    return total / count


@compiled
def usual(table: Any, hour: float, by_day: bool) -> float:
    """The usual departure from the level at this hour, on days like this one or on any day."""
    total, weight, before = 0.0, 1e-12, int(np.floor(hour))
    for slot in range(before, before + 2):
        for day in range(7):
            other = 24 * day + slot % 24
            share = (1 - abs(hour - slot)) * table.weight[other]
            share *= table.alike[slot // 24 % 7, day] + 1e-6 if by_day else 1.0
            total += share * table.shape[other]
            weight += share
    return total / weight


@compiled
def roughness(table: Any, hour: float) -> float:
    """The size of errors about this hour on days like this one, relative to all errors."""
    total = weight = 2.0
    for slot in range(round(hour) - 1, round(hour) + 2):
        for day in range(7):
            share = table.alike[slot // 24 % 7, day]
            total += share * table.error[24 * day + slot % 24]
            weight += share * table.errors[24 * day + slot % 24]
    return total / weight
