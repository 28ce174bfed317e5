"""The first stage: each column alone, through the bank, with spikes and steps taken out."""

from typing import Any, NamedTuple

import numpy as np

from . import kalman, screening, signals, week
from .numerics import clear, compiled, dot, gain, kernel, layout
from .processes import FIRST_CYCLE, HARMONIC, HOUR, MEMBERS, Bank, Motion
from .screening import JUDGED_AFTER

COLUMN = layout(
    count=(), origin=(), now=(),
    age=(), interval=(),  # seconds since the last reading, and usually between readings
    **screening.FIELDS, **signals.FIELDS,
)  # fmt: skip


class Rows(NamedTuple):
    """What all columns share about a block of rows."""

    hours: np.ndarray  # on the clock of the week's table
    spans: np.ndarray  # since the row before, in seconds
    kinds: np.ndarray  # which of the distinct spans that is, in `motion` and `kept`
    motion: Motion
    kept: np.ndarray
    terms: np.ndarray  # [row, driver term]
    pace: float  # steps to a unit of time
    share: float  # of an hour that a row stands for in the week's table; 0 without one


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


@kernel
def follow(
    memory: Memory, values: np.ndarray, bank: Bank, rows: Rows, leads: Leads,
    told: np.ndarray, outlook: np.ndarray,
) -> None:  # fmt: skip
    """Advance `memory`, filling `told[row]` and `outlook[row, lead, (mean, size), member]`."""
    column, table, first = memory.column[0], memory.table[0], memory.members[0]
    view = leads.views[-1, 0]
    for t in range(len(values)):
        value, hour, terms, out = values[t], rows.hours[t], rows.terms[t], told[t]
        seen, out.reading = np.isfinite(value), np.nan
        if seen and (not column.count or screening.false_start(column, value)):
            _begin(memory, bank, value)
        elif not column.count:
            continue
        column.age += rows.spans[t]
        table.age += rows.spans[t] / HOUR * (first.count > 0)
        members = memory.members[: HARMONIC if rows.share and not table.ready else MEMBERS]
        usual = week.usual(table, hour, True) if table.ready else 0.0
        for k, member in enumerate(members):
            kind, means = rows.kinds[t], memory.means[k]
            if member.count:
                move = rows.motion.move[kind, k, : bank.blocks[k]]
                kalman.propagate(member, means, move, rows.motion.spread[kind, k])
            expected = kalman.expect(means, memory.effects[k], view, terms)
            member.surprise = value - column.origin - expected - usual * bank.weekly[k]
            member.variance = kalman.variance(member, view) + bank.noise[k]
        expected = kalman.expect(memory.means[0], memory.effects[0], view, terms)
        if seen:
            excused = kalman.unfamiliar(first, memory.means[0], memory.products[0], view, terms)
            out.fresh = _screen(column, members, value, round(hour) % 24, excused, rows.pace)
            out.reading = value - column.origin
        if table.ready:
            out.cycles = week.judge(table, hour, first.surprise if out.fresh else np.nan, rows.pace)
        surprise = change = 0.0
        if out.fresh:
            if first.count:
                root = np.sqrt(first.variance)
                surprise, change = first.surprise / root, (expected - column.now) / root
            for k, member in enumerate(members):
                parts = memory.means[k], memory.products[k], memory.effects[k]
                reading = out.reading - usual * bank.weekly[k]
                kalman.update(member, *parts, view, terms, reading, rows.pace)
            if rows.share:
                week.enter(table, hour, out.reading, memory.members[HARMONIC], rows.share)
            column.count += 1
            column.interval += gain(column.count, 50) * (column.age - column.interval)
            column.now, column.age = out.reading, 0
        elif rows.spans[t]:
            column.now = expected
        _tell(memory, bank, terms, out)
        signals.summarise(column, rows.kept[rows.kinds[t]], surprise, change, out)
        for lead in range(outlook.shape[1]):
            _look(memory, bank, leads, t, lead, hour + leads.hours[lead], outlook[t, lead])


@compiled
def _begin(memory: Memory, bank: Bank, value: float) -> None:
    """Start from this reading. After a false start, forecasts go on as wide as they were."""
    column, count = memory.column[0], min(memory.column[0].count, 2)
    clear(memory.column.view(np.float64))
    clear(memory.table.view(np.float64))
    column.count, column.origin, column.last = count, value, value
    column.unrest = column.mood = 1
    for hour in range(24):
        column.usual[hour] = 1
    for k in range(MEMBERS):
        _reset(memory, bank, k)


@compiled
def _reset(memory: Memory, bank: Bank, k: int) -> None:
    member = memory.members[k]
    member.count = 0
    for array in (memory.means[k].ravel(), memory.products[k], memory.effects[k]):
        clear(array)
    for i in range(kalman.STATES):
        clear(member.covariance[i])
        member.covariance[i, i] = bank.prior[k, i]


@compiled
def _screen(
    column: Any, members: np.ndarray, value: float, hour: int, excused: bool, pace: float
) -> bool:
    """Judge a reading by the best member, and measure every member's scale by it."""
    best = members[0]
    for member in members:
        if member.count > JUDGED_AFTER and member.miss < best.miss:
            best = member
    for member in members:
        if screening.slipped(column, member, hour) and not column.held and not excused:
            kalman.loosen(member, min((member.surprise / member.scale) ** 2, 10 * member.variance))
    believed = screening.believe(column, best, value, hour, excused)
    window = screening.sense(column, best, hour, pace)
    step = best.surprise if column.stepped else 0.0
    column.origin += step
    for member in members:
        if member.count and (not step or column.mood > 1.5):
            kalman.measure(member, screening.bounded(column, member), window)
        if step:
            # The step's size is known no better than this one reading.
            member.surprise -= step
            kalman.loosen(member, member.variance)
    return believed


@compiled
def _tell(memory: Memory, bank: Bank, terms: np.ndarray, out: Any) -> None:
    column, means, effects = memory.column[0], memory.means[0], memory.effects[0]
    out.count, out.origin, out.now = column.count, column.origin, column.now
    out.held, out.unrest, out.floor = column.held, column.unrest, column.resolution / 8
    out.tails = screening.tails(column)
    out.typical = column.age <= 0.75 * column.interval
    for k, member in enumerate(memory.members):
        out.misses[k] = (
            member if _ready(member, bank.weekly[k]) else memory.members[0]
        ).miss + out.floor
    out.driven = dot(effects, terms)
    for block, period in enumerate(bank.periods, FIRST_CYCLE):
        # A cycle that has not yet come round cannot be told from the trend.
        share = max(0.0, min(1.0, memory.table[0].age * HOUR / period - 0.5))
        out.cycles += share * means[-1, 2 * block]
        for term in range(len(effects)):
            out.cycles -= share * effects[term] * means[term, 2 * block]


@compiled
def _ready(member: Any, weekly: bool) -> bool:
    """Members that use the week's table start late; until then the first stands in."""
    return not weekly or member.count > JUDGED_AFTER


@compiled
def _look(
    memory: Memory, bank: Bank, leads: Leads, t: int, lead: int, hour: float, out: np.ndarray
) -> None:
    table, terms = memory.table[0], leads.terms[t, lead]
    usual, rough = 0.0, 1.0
    if table.ready:
        usual, rough = week.usual(table, hour, True), week.roughness(table, hour)
    for k, member in enumerate(memory.members):
        if not _ready(member, bank.weekly[k]):
            out[0, k], out[1, k] = out[0, 0], out[1, 0]
            continue
        view, effects = leads.views[lead, k, : 2 * bank.blocks[k]], memory.effects[k]
        out[0, k] = kalman.expect(memory.means[k], effects, view, terms)
        out[1, k] = member.scale * np.sqrt(kalman.variance(member, view) + leads.added[lead, k])
        if bank.weekly[k]:
            out[0, k] += usual
            out[1, k] *= rough
        if np.isnan(dot(effects, terms)):
            out[1, k] *= kalman.ignorance(memory.products[k], effects)
