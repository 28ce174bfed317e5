"""The first stage: each column alone, through the bank, with spikes and steps taken out."""

from typing import Any, NamedTuple

import numpy as np

from . import kalman, week
from .numerics import compiled, dot, gain, layout
from .processes import FIRST_CYCLE, HARMONIC, HOUR, MEMBERS, Bank, Motion

SURPRISES, LEVELS, SWELLS = 5, 3, 3
# What a column tells the second stage about each row.
SIGNALS = layout(
    fresh=(),  # 1 if there was a reading and it was believed
    count=(), origin=(),  # the first reading plus all steps, from which the rest is measured
    reading=(),
    now=(), held=(), floor=(), unrest=(), cycles=(), driven=(),
    surprises=SURPRISES,  # sums of recent surprises, from the shortest memory to the longest
    departures=LEVELS,  # from recent means
    swells=SWELLS,  # how much larger than usual the cycle has lately been
    standard=2,  # this row's surprise and those before it, free of units
)  # fmt: skip
COLUMN = layout(
    count=(), origin=(), last=(), resolution=(), held=(), stepped=(), steps=(), spikes=(),
    now=(), unrest=(), largest=24, usual=24, visits=24,
    surprises=SURPRISES, sizes=2, levels=LEVELS, along=SWELLS, power=SWELLS + 1,
)  # fmt: skip
OUTLIER = 12  # times the mean size of a surprise, which is about 10 standard deviations
WINDOW = 200


class Rows(NamedTuple):
    """What all columns share about a block of rows."""

    hours: np.ndarray  # on the clock of the week's table
    spans: np.ndarray  # since the row before, in seconds
    kinds: np.ndarray  # which of the distinct spans that is
    terms: np.ndarray  # [row, driver term]
    step: float
    pace: float  # steps to a unit of time
    tabled: bool
    memories: np.ndarray  # in seconds: of surprises, levels and swells


class Leads(NamedTuple):
    """The times ahead to forecast for."""

    hours: np.ndarray
    views: np.ndarray  # [lead, member, state], with the present after the last lead
    added: np.ndarray  # [lead, member]: variance yet to come
    terms: np.ndarray  # [row, lead, driver term]


class Memory(NamedTuple):
    """One column's share of the state."""

    column: np.ndarray
    table: np.ndarray
    members: np.ndarray
    means: np.ndarray
    products: np.ndarray
    effects: np.ndarray


@compiled
def follow(
    memory: Memory, values: np.ndarray, bank: Bank, motion: Motion, rows: Rows, leads: Leads,
    signals: np.ndarray, outlook: np.ndarray,
) -> None:  # fmt: skip
    """Advance `memory`, filling `signals[row]` and `outlook[row, lead, (mean, size), member]`."""
    column, table, members = memory.column[0], memory.table[0], memory.members
    means, products, effects = memory.means, memory.products, memory.effects
    view, row = leads.views[-1, 0], np.empty(means.shape[1])
    for t in range(len(values)):
        seen, hour, terms = np.isfinite(values[t]), rows.hours[t], rows.terms[t]
        if not column.count:
            if not seen:
                continue
            column.origin = column.last = values[t]
        else:
            table.age += rows.spans[t] / HOUR
        active = MEMBERS if table.ready else HARMONIC
        usual = week.usual(table, hour, True) if table.ready else 0.0
        for k in range(active):
            member, blocks, kind = members[k], bank.blocks[k], rows.kinds[t]
            if member.count:
                kalman.propagate(
                    member, means[k], motion.move[kind, k, :blocks], motion.spread[kind, k]
                )
            if seen:
                expected = kalman.expect(means[k], effects[k], view, terms) + usual * bank.weekly[k]
                member.surprise = values[t] - column.origin - expected
                member.variance = kalman.variance(member, view) + bank.noise[k]
        change = kalman.expect(means[0], effects[0], view, terms) - column.now
        fresh = seen and _believe(column, members, active, values[t], round(hour) % 24)
        value = values[t] - column.origin
        if table.ready:
            surprise = members[0].surprise if fresh else np.nan
            signals[t].cycles = week.judge(table, hour, surprise, rows.pace)
        if seen:
            for k in range(active):
                if members[k].count:
                    kalman.measure(members[k], _bounded(members[k]), WINDOW * rows.pace)
        if fresh:
            for k in range(active):
                for term in range(len(row) - 1):
                    row[term] = terms[term]
                row[-1] = value - usual * bank.weekly[k]
                kalman.update(members[k], means[k], view, row)
                if len(row) > 1 and members[k].count:
                    kalman.regress(members[k], products[k], effects[k], row, rows.pace)
                members[k].count += 1
            column.count += 1
            if rows.tabled:
                error = abs(members[HARMONIC].surprise) / members[HARMONIC].miss
                week.enter(
                    table,
                    hour,
                    value,
                    min(error, 5.0) if np.isfinite(error) else error,
                    min(1.0, rows.step / HOUR),
                )
        column.now = (
            value
            if fresh
            else kalman.expect(means[0], effects[0], view, terms)
            if rows.spans[t]
            else column.now
        )
        _remember(column, members[0], rows, t, fresh, change, signals[t])
        signals[t].reading, signals[t].count = value, column.count
        _explain(means[0], effects[0], terms, signals[t])
        for lead in range(outlook.shape[1]):
            _look(memory, bank, leads, t, lead, hour + leads.hours[lead], outlook[t, lead])


@compiled
def _bounded(member: Any) -> float:
    limit = OUTLIER * member.scale * np.sqrt(member.variance)
    return min(abs(member.surprise), limit) if member.count > 12 and limit else abs(member.surprise)


@compiled
def _believe(column: Any, members: np.ndarray, active: int, value: float, hour: int) -> bool:
    """Hold back a wild reading. If the next bears it out, it was a step: move the origin."""
    if value != column.last and not 0 < column.resolution < abs(value - column.last):
        column.resolution = abs(value - column.last)
    column.last, best = value, members[0]
    for k in range(active):
        if members[k].count > 12 and members[k].miss < best.miss:
            best = members[k]
    surprise, root = best.surprise, np.sqrt(best.variance)
    # What happens at the same hour every day is soon no longer wild.
    limit = max(
        OUTLIER * best.scale * root * max(1.0, column.unrest),
        3 * column.resolution,
        2 * column.largest[hour],
    )
    wild = best.count > 12 and abs(surprise) > limit
    column.largest[hour] = max(
        0.9 * column.largest[hour], limit if wild else abs(surprise) / max(1.0, root)
    )
    confirmed = wild and (surprise * column.held > 0 or column.stepped > 0)
    column.spikes += column.held != 0 and not confirmed
    column.steps += confirmed and not column.stepped
    column.held, column.stepped = surprise if wild and not confirmed else 0.0, confirmed
    if confirmed:
        column.origin += surprise
        for k in range(active):
            # The step's size is known no better than this one reading.
            members[k].surprise -= surprise
            members[k].covariance[0, 0] += members[k].variance
            members[k].variance *= 2
    return not column.held


@compiled
def _remember(
    column: Any, first: Any, rows: Rows, t: int, fresh: bool, change: float, signals: Any
) -> None:
    """Update the running summaries that the second stage regresses on."""
    span, memories = rows.spans[t], rows.memories
    surprise = first.surprise / np.sqrt(first.variance) if fresh and column.count > 1 else 0.0
    for i in range(SURPRISES):
        column.surprises[i] *= np.exp(-span / memories[i])
    earlier = column.surprises[2]
    for i in range(SURPRISES):
        signals.surprises[i] = column.surprises[i] = column.surprises[i] + surprise
    for i in range(LEVELS):
        share = max(-np.expm1(-span / memories[SURPRISES + i]), fresh / column.count)
        column.levels[i] += share * (column.now - column.levels[i])
        signals.departures[i] = column.now - column.levels[i]
    change = change / np.sqrt(first.variance) if fresh else 0.0
    for i in range(SWELLS, -1, -1):
        share = -np.expm1(-span / memories[SURPRISES + LEVELS + i])
        column.power[i] += share * (change**2 - column.power[i])
        if i < SWELLS:
            column.along[i] += share * (change * surprise - column.along[i])
            power = column.power[i] + 0.3 * column.power[SWELLS]
            signals.swells[i] = max(-1.5, min(1.5, column.along[i] / power)) if power else 0.0
    if fresh and first.scale:
        for i, term in enumerate((surprise, earlier)):
            column.sizes[i] += gain(column.count, WINDOW * rows.pace) * (
                abs(term) - column.sizes[i]
            )
            signals.standard[i] = max(-4.0, min(4.0, term / column.sizes[i])) if term else 0.0
        hour, size = round(rows.hours[t]) % 24, abs(signals.standard[0])
        column.visits[hour] += 1
        column.unrest += (size / (0.7 * column.usual[hour] + 0.3) - column.unrest) / 4
        column.usual[hour] += (size - column.usual[hour]) * gain(
            column.visits[hour] + 3, 20 * rows.pace
        )
    signals.fresh, signals.origin, signals.now = fresh, column.origin, column.now
    signals.held, signals.unrest, signals.floor = column.held, column.unrest, column.resolution / 8


@compiled
def _explain(means: np.ndarray, effects: np.ndarray, terms: np.ndarray, signals: Any) -> None:
    """The shares of cycles and drivers in this row, by the first member."""
    signals.driven = dot(effects, terms)
    for i in range(2 * FIRST_CYCLE, kalman.STATES, 2):
        signals.cycles += means[-1, i]
        for term in range(len(effects)):
            signals.cycles -= effects[term] * means[term, i]


@compiled
def _look(
    memory: Memory, bank: Bank, leads: Leads, t: int, lead: int, hour: float, out: np.ndarray
) -> None:
    table, terms = memory.table[0], leads.terms[t, lead]
    known = True
    for term in range(memory.effects.shape[1]):
        known &= np.isfinite(terms[term])
    usual, rough = (
        (week.usual(table, hour, True), week.roughness(table, hour)) if table.ready else (0.0, 1.0)
    )
    for k in range(MEMBERS):
        member, view = memory.members[k], leads.views[lead, k, : 2 * bank.blocks[k]]
        if bank.weekly[k] and member.count < 12:
            out[0, k], out[1, k] = out[0, 0], out[1, 0]
            continue
        out[0, k] = kalman.expect(memory.means[k], memory.effects[k], view, terms)
        out[1, k] = member.scale * np.sqrt(kalman.variance(member, view) + leads.added[lead, k])
        if bank.weekly[k]:
            out[0, k] += usual
            out[1, k] *= rough
        if not known:
            out[1, k] *= kalman.ignorance(memory.products[k], memory.effects[k])
