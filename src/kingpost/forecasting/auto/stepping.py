"""The one step that backtests, forecasts and the monitor all take."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from kingpost.errors import InputError
from kingpost.parallel import Map

from . import columns, drivers, explanation, horizons, neighbours, processes
from .processes import DAY, HOUR, MEMBERS, YEAR
from .state import State, queue_starts, spacing

Known = tuple[np.ndarray, np.ndarray]
REVIEW = 256  # rows between reviews of the neighbours, once the record is that long


@dataclass(frozen=True)
class Forecasts:
    """`mean` is the centre (median) of each forecast. `parts` split each reading into PARTS."""

    mean: np.ndarray
    sd: np.ndarray
    quantiles: np.ndarray
    parts: np.ndarray


def advance(
    state: State,
    seconds: np.ndarray,
    values: np.ndarray,
    *,
    probabilities: Sequence[float] = (0.025, 0.975),
    known: Known | None = None,
    map_: Map = map,
) -> tuple[State, Forecasts]:
    """Take in `values[row, column]`, and forecast `[row, target, horizon]` from each row.

    How the rows are split between calls, or the work by `map_`, makes no difference. `known`
    holds times and the drivers' values at them; nothing else later than a row is used for it.
    """
    seconds, values = np.asarray(seconds, float), np.asarray(values, float)
    if values.shape != (len(seconds), len(state.columns)):
        raise InputError(
            f"The readings have shape {values.shape}",
            remedy="Give a row for each time and a column for each channel",
        )
    if not np.isfinite(seconds).all() or (np.diff(seconds, prepend=state.time) <= 0).any():
        raise InputError("The times do not rise", remedy="Give rows in order, each only once")
    state, steps, done = _copy(state), np.array(state.horizons), 0
    rising = np.union1d(probabilities, 0.5)
    out = np.empty((len(seconds), len(state.targets), len(steps), 1 + len(rising)))
    parts = np.empty((*out.shape[:2], len(explanation.PARTS)))
    futures = _futures(state, known)
    while done < len(seconds):
        review = min(max(32, 2 ** state.rows.bit_length()), (state.rows // REVIEW + 1) * REVIEW)
        rows = slice(done, done + review - state.rows)
        if not state.rows:
            state = replace(state, time=seconds[0], first_time=seconds[0])
        _step(
            state,
            seconds[rows],
            values[rows],
            steps,
            np.arange(len(steps)),
            rising,
            futures,
            map_,
            out[rows],
            parts[rows],
        )
        done += len(seconds[rows])
        state = replace(state, time=float(seconds[done - 1]), rows=state.rows + len(seconds[rows]))
        if state.rows == review:
            _review(state)
    return state, _forecasts(out, parts, rising, probabilities)


def forecast(
    state: State,
    steps: int,
    *,
    probabilities: Sequence[float] = (0.025, 0.975),
    known: Known | None = None,
) -> Forecasts:
    """Forecast `[target, step]` for every step up to `steps`, between the learned horizons."""
    if not state.rows or not 1 <= steps <= max(state.horizons):
        raise InputError(
            f"The model has not learned to forecast {steps} steps ahead",
            remedy="Start it with a horizon as long, and give it readings",
        )
    order, every = np.argsort(state.horizons), np.arange(1, steps + 1)
    place = np.interp(every, np.array(state.horizons)[order], np.arange(len(order)))
    served_by = order[np.stack([np.floor(place), np.ceil(place)], 1).astype(int).ravel()]
    rising = np.union1d(probabilities, 0.5)
    out = np.empty((1, len(state.targets), 2 * steps, 1 + len(rising)))
    parts = np.empty((1, len(state.targets), len(explanation.PARTS)))
    # An empty row at the time of the last one teaches nothing and looks ahead from there.
    row = np.array([state.time]), np.full((1, len(state.columns)), np.nan)
    _step(
        _copy(state),
        *row,
        every.repeat(2),
        served_by,
        rising,
        _futures(state, known),
        map,
        out,
        parts,
    )
    below, above = out[0, :, ::2], out[0, :, 1::2]
    return _forecasts(
        below + (place % 1)[:, None] * (above - below), parts[:0], rising, probabilities
    )


def _copy(state: State) -> State:
    return replace(state, arrays={name: array.copy() for name, array in state.arrays.items()})


def _forecasts(
    out: np.ndarray, parts: np.ndarray, rising: np.ndarray, asked: Sequence[float]
) -> Forecasts:
    mean = out[..., 1 + np.searchsorted(rising, 0.5)]
    return Forecasts(mean, out[..., 0], out[..., 1 + np.searchsorted(rising, asked)], parts)


def _futures(state: State, known: Known | None) -> list[Known]:
    """Each driver's known times and values, without the missing ones."""
    seconds, values = known or (np.empty(0), np.empty(0))
    values = np.asarray(values, float).reshape(len(seconds), len(state.drivers))
    return [(np.asarray(seconds, float)[np.isfinite(v)], v[np.isfinite(v)]) for v in values.T]


def _step(
    state: State, seconds: np.ndarray, values: np.ndarray, steps: np.ndarray, served_by: np.ndarray,
    rising: np.ndarray, futures: list[Known], map_: Map, out: np.ndarray, parts: np.ndarray,
) -> None:  # fmt: skip
    """Run both stages over rows that share their neighbours, changing the state's arrays."""
    arrays, step, unit = state.arrays, state.step, processes.unit_of(state.step)
    spans = np.diff(seconds, prepend=state.time)
    distinct, kinds = np.unique(spans, return_inverse=True)
    # Whole hours fall on the rows, whatever minute the logger writes at.
    hours = (seconds - state.first_time % min(step, HOUR)) / HOUR
    now, ahead = _driver_terms(state, seconds, spans, values, steps, futures)
    memories = [
        step / 20,
        *np.geomspace(1.5 * step, 48 * unit, 4),
        *(unit * np.array([6, 24, 168, 2, 8, 24, 48])),
    ]
    rows = columns.Rows(
        hours, spans, kinds, now, step, unit / step, processes.has_table(step), np.array(memories)
    )
    bank, motion = processes.bank(step), processes.motion(step, distinct)
    views, added = processes.views(step, steps)
    first = partial(
        _follow, bank, motion, rows, columns.Leads(steps * step / HOUR, views, added, ahead)
    )
    targets = state.places(state.targets)
    wanted, driving = set(targets), set(state.places(state.drivers))
    jobs = (
        (
            columns.Memory(*(arrays[name][c] for name in columns.Memory._fields)),
            values[:, c].copy(),
            c in wanted,
            c in driving,
        )
        for c in range(len(state.columns))
    )
    signals, outlooks = np.empty((len(seconds), len(state.columns)), columns.SIGNALS), []
    for c, (memory, signals[:, c], outlook) in enumerate(map_(first, jobs)):
        _keep(arrays, c, memory._asdict())
        outlooks.append(outlook)
    everyone = signals["standard"].reshape(len(seconds), -1).copy()
    second = partial(
        _respond, _plan(state, steps, served_by, rising), seconds, hours, everyone, unit / step
    )
    warm = state.warm
    tasks = (
        (
            {name: arrays[name][index] for name in ("learners", "queue", "links", "shares")},
            signals[:, c].copy(),
            signals.take(near, 1),
            warm[near] & ~warm[c],
            outlooks[c],
        )
        for index, (c, near) in enumerate(zip(targets, arrays["neighbours"], strict=True))
    )
    for index, (own, out[:, index], parts[:, index]) in enumerate(map_(second, tasks)):
        _keep(arrays, index, own)


def _keep(arrays: Any, index: int, changed: dict[str, np.ndarray]) -> None:
    """Workers in other processes change copies, which must be brought back."""
    for name, array in changed.items():
        if not np.may_share_memory(array, arrays[name]):
            arrays[name][index] = array


def _follow(
    bank: processes.Bank,
    motion: processes.Motion,
    rows: columns.Rows,
    leads: columns.Leads,
    job: tuple,
) -> tuple:
    memory, values, wanted, driving = job
    if driving:  # a driver is not to be explained by itself
        rows, leads = rows._replace(terms=0 * rows.terms), leads._replace(terms=0 * leads.terms)
    signals = np.zeros(len(values), columns.SIGNALS)
    outlook = np.zeros((len(values), len(leads.hours) * wanted, 2, MEMBERS))
    columns.follow(memory, values, bank, motion, rows, leads, signals, outlook)
    return memory, signals, outlook


def _respond(
    plan: horizons.Plan,
    seconds: np.ndarray,
    hours: np.ndarray,
    everyone: np.ndarray,
    pace: float,
    task: tuple,
) -> tuple:
    own, signals, others, warm, outlook = task
    out = np.full((len(seconds), len(plan.leads), 1 + len(plan.probabilities)), np.nan)
    horizons.respond(
        own["learners"], own["queue"], plan, seconds, hours, signals, others, outlook, out
    )
    kept = 1 - 1 / (neighbours.WINDOW * pace)
    neighbours.relate(own["links"], signals["standard"][:, 0].copy(), everyone, kept)
    return own, out, explanation.split(own["shares"], signals, others, warm, pace)


def _driver_terms(
    state: State,
    seconds: np.ndarray,
    spans: np.ndarray,
    values: np.ndarray,
    steps: np.ndarray,
    futures: list[Known],
) -> tuple[np.ndarray, np.ndarray]:
    rising, back = np.unique(steps, return_inverse=True)
    now = np.zeros((len(futures), len(seconds), drivers.TERMS))
    ahead = np.full((len(futures), len(seconds), len(rising), drivers.TERMS), np.nan)
    for index, column in enumerate(state.places(state.drivers)):
        drivers.expand(
            state.arrays["driving"][index], seconds.copy(), spans, values[:, column].copy(), *futures[index],
            rising, state.step, processes.unit_of(state.step), now[index], ahead[index],
        )  # fmt: skip
    ahead = np.moveaxis(ahead[:, :, back], 0, 2).reshape(len(seconds), len(steps), -1)
    return np.moveaxis(now, 0, 1).reshape(len(seconds), -1).copy(), ahead.copy()


def _plan(
    state: State, steps: np.ndarray, served_by: np.ndarray, rising: np.ndarray
) -> horizons.Plan:
    step = state.step
    apart = np.array([spacing(horizon, step) for horizon in state.horizons], float)
    return horizons.Plan(
        starts=queue_starts(state.horizons, step),
        spacing=apart * step,
        overlap=state.horizons / apart,
        pace=np.maximum(1, processes.unit_of(step) / step / apart),
        penalties=horizons.PENALTIES,
        served_by=served_by,
        leads=steps * step,
        step=step,
        period=(DAY if step < DAY / 2 else YEAR) / HOUR,
        probabilities=rising,
        middle=int(np.searchsorted(rising, 0.5)),
    )


def _review(state: State) -> None:
    arrays, warm = state.arrays, state.warm
    for index, target in enumerate(state.places(state.targets)):
        present = arrays["neighbours"][index]
        chosen = neighbours.choose(target, arrays["links"][index], warm, present)
        for slot in np.flatnonzero(chosen != present):
            horizons.forget(arrays["learners"][index], arrays["queue"][index], slot)
            for name in ("together", "power"):
                arrays["shares"][name][index, 0, slot] = 0
        present[:] = chosen
