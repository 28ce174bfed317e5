"""A table of the week, hour by hour, in which days that look alike share their readings.

Harmonics would need over a hundred states to tell working days from rest days. No calendar is
assumed, so a Friday weekend is found as readily as a Sunday one.
"""

import numpy as np

from kingpost.series.compiling import compiled, inlined

from .records import DAYS, HOURS, WEEK_HOURS, BankMember, WeekTable

# By judgement.
_WEEKS_KEPT = 8
_MOST_ERROR = 5.0  # times the usual size, at which one innovation is capped
_ROUGHNESS_PRIOR = 2.0  # hours of errors of the usual size
# Days are alike up to this many times the distance of the closest pair, and beyond that their
# likeness falls as this power of the distance.
_ALIKE_WITHIN, _LIKENESS_POWER = 2.0, 3
_LEAST_LIKENESS = 1e-6  # so that an hour never read on days like this one borrows from the rest
# The weekday's effect counts as a cycle once it has foretold innovations by so many standard
# errors, over so many periods.
_CLEAR, _TRUST_WINDOW = 4.0, 2000.0


@compiled
def enter(table: WeekTable, hour: float, value: float, member: BankMember, share: float) -> None:
    """Take in a reading that stands for `share` of an hour, and a member's innovation at it."""
    slot, kept = round(hour) % WEEK_HOURS, 1 - share / _WEEKS_KEPT
    table.latest[slot], table.filled[slot] = value, 1
    departure = value - _level(table) if table.ready else value
    table.weight[slot] = kept * table.weight[slot] + share
    table.shape[slot] += (departure - table.shape[slot]) * share / table.weight[slot]
    if table.ready and member.count > 1 and member.miss:
        error = min(abs(member.innovation) / member.miss, _MOST_ERROR)
        table.error[slot] = kept * table.error[slot] + share * error
        table.errors[slot] = kept * table.errors[slot] + share
    if not table.ready and table.age >= WEEK_HOURS - 1:
        # A level means nothing until it spans a whole week.
        table.ready, table.day, level = 1, np.nan, _level(table)
        for other in range(WEEK_HOURS):
            table.shape[other] -= level
    if table.ready and table.day != hour // HOURS:
        table.day = hour // HOURS
        _compare_days(table)


@compiled
def weekday_effect(table: WeekTable, hour: float, innovation: float, pace: float) -> float:
    """What the day of the week adds to this hour, as far as that has foretold past innovations."""
    added = usual(table, hour, True) - usual(table, hour, False)
    if np.isfinite(innovation):
        change, table.before = added - table.before, added
        kept = 1 - 1 / (_TRUST_WINDOW * pace)
        table.agreement = kept * table.agreement + change * innovation
        table.scatter = kept * table.scatter + (change * innovation) ** 2
        table.power = kept * table.power + change**2
        clear = table.agreement > _CLEAR * np.sqrt(table.scatter)
        table.trust = min(1.0, table.agreement / table.power) if clear else 0.0
    return added * table.trust


@compiled
def _level(table: WeekTable) -> float:
    total = count = 0.0
    for slot in range(WEEK_HOURS):
        total += table.latest[slot]
        count += table.filled[slot]
    return total / count


@inlined
def _compare_days(table: WeekTable) -> None:
    """Fill `table.alike`, which holds the distances between days on the way."""
    closest = np.inf
    for day in range(DAYS):
        for other in range(day):
            table.alike[day, other] = distance = _distance(table, day, other)
            if distance < closest:
                closest = distance
    near = _ALIKE_WITHIN * closest
    for day in range(DAYS):
        table.alike[day, day] = 1
        for other in range(day):
            distance = table.alike[day, other]
            likeness = (near / distance) ** _LIKENESS_POWER if distance > near else 1.0
            table.alike[day, other] = table.alike[other, day] = likeness


@inlined
def _distance(table: WeekTable, day: int, other: int) -> float:
    """Mean square difference between two days; NaN if they have no hours in common."""
    total = count = 0.0
    for hour in range(HOURS):
        one, two = HOURS * day + hour, HOURS * other + hour
        if table.weight[one] > 0 and table.weight[two] > 0:
            total += (table.shape[one] - table.shape[two]) ** 2
            count += 1
    return total / count


@compiled
def usual(table: WeekTable, hour: float, by_day: bool) -> float:
    """The usual departure from the level at this hour, on days like this one or on any day."""
    total, weight, before = 0.0, 1e-12, int(np.floor(hour))
    for slot in range(before, before + 2):
        for day in range(DAYS):
            other = HOURS * day + slot % HOURS
            share = (1 - abs(hour - slot)) * table.weight[other]
            if by_day:
                share *= table.alike[slot // HOURS % DAYS, day] + _LEAST_LIKENESS
            total += share * table.shape[other]
            weight += share
    return total / weight


@compiled
def roughness(table: WeekTable, hour: float) -> float:
    """The size of errors about this hour on days like this one, relative to all errors."""
    total = weight = _ROUGHNESS_PRIOR
    for slot in range(round(hour) - 1, round(hour) + 2):
        for day in range(DAYS):
            share = table.alike[slot // HOURS % DAYS, day]
            total += share * table.error[HOURS * day + slot % HOURS]
            weight += share * table.errors[HOURS * day + slot % HOURS]
    return total / weight
