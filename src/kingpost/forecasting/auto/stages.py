"""Hands a block of rows to the compiled stages: every column first, then every target."""

from collections.abc import Mapping, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from kingpost.parallel import Map

from . import columns, correction, drivers, explanation, horizons, neighbours, processes, signals
from .processes import DAY, HOUR, MEMBERS, YEAR, unit_of
from .state import ForecastState, queue_starts, spacing

Known = tuple[np.ndarray, np.ndarray]
_TARGETS_OWN = ("learners", "queue", "links", "shares")


class Question(NamedTuple):
    """What is asked from every row."""

    steps: np.ndarray
    bank: processes.Bank
    views: tuple[np.ndarray, np.ndarray]
    plan: horizons.Plan
    futures: list[Known]  # each driver's times and values, without the missing ones


def ask(
    state: ForecastState,
    steps: np.ndarray,
    served_by: np.ndarray,
    probabilities: Sequence[float],
    known: Known | None,
) -> Question:
    step, rising = state.step, np.union1d(probabilities, 0.5)
    apart = np.array([spacing(horizon, step) for horizon in state.horizons], float)
    plan = horizons.Plan(
        starts=queue_starts(state.horizons, step),
        spacing=apart * step,
        pace=np.maximum(1, unit_of(step) / step / apart),
        penalties=correction.PENALTIES,
        served_by=served_by,
        leads=steps * step,
        step=step,
        period=(DAY if step < DAY / 2 else YEAR) / HOUR,
        probabilities=rising,
        middle=int(np.searchsorted(rising, 0.5)),
    )
    seconds, values = (np.asarray(part, float) for part in known or np.empty((2, 0)))
    by_driver = values.reshape(len(seconds), len(state.drivers)).T
    futures = [(seconds[np.isfinite(own)], own[np.isfinite(own)]) for own in by_driver]
    return Question(steps, processes.bank(step), processes.views(step, steps), plan, futures)


def blank(state: ForecastState, question: Question, rows: int) -> tuple[np.ndarray, np.ndarray]:
    """Room for the answers (the sd, then the quantiles) and for the parts."""
    shape, width = (rows, len(state.targets)), 1 + len(question.plan.probabilities)
    answers = np.full((*shape, len(question.steps), width), np.nan)
    return answers, np.full((*shape, len(explanation.PARTS)), np.nan)


def run(
    state: ForecastState, question: Question, seconds: np.ndarray, values: np.ndarray, map_: Map,
    out: np.ndarray, parts: np.ndarray,
) -> None:  # fmt: skip
    """Change the state's arrays by rows that share their neighbours, and fill the answers."""
    rows, leads = _shared(state, question, seconds, values)
    told, outlooks = _follow_all(state, question.bank, rows, leads, values, map_)
    everyone = told["standard"].reshape(len(seconds), -1).copy()
    arrays, warm = state.arrays, state.warm
    tasks = (
        (
            {name: arrays[name][index] for name in _TARGETS_OWN},
            told[:, column].copy(),
            told.take(arrays["neighbours"][index], 1),
            warm[arrays["neighbours"][index]] & ~warm[column],
            outlooks[column],
        )
        for index, column in enumerate(state.places(state.targets))
    )
    respond = partial(_respond, question.plan, seconds, rows.hours, everyone, rows.pace)
    for index, (own, out[:, index], parts[:, index]) in enumerate(map_(respond, tasks)):
        _keep(arrays, index, own)


def _shared(
    state: ForecastState, question: Question, seconds: np.ndarray, values: np.ndarray
) -> tuple[columns.Rows, columns.Leads]:
    step, spans = state.step, np.diff(seconds, prepend=state.time)
    distinct, kinds = np.unique(spans, return_inverse=True)
    now, ahead = _driver_terms(state, question, seconds, spans, values)
    rows = columns.Rows(
        # Whole hours fall on the rows, whatever minute the logger writes at.
        hours=(seconds - state.first_time % min(step, HOUR)) / HOUR,
        spans=spans,
        kinds=kinds,
        motion=processes.motion(step, distinct),
        kept=signals.fading(step, distinct),
        terms=now,
        pace=unit_of(step) / step,
        share=min(1.0, step / HOUR) * processes.has_table(step),
    )
    return rows, columns.Leads(question.steps * step / HOUR, *question.views, ahead)


def _driver_terms(
    state: ForecastState,
    question: Question,
    seconds: np.ndarray,
    spans: np.ndarray,
    values: np.ndarray,
) -> tuple[np.ndarray, np.ndarray]:
    rising, back = np.unique(question.steps, return_inverse=True)
    now = np.zeros((len(state.drivers), len(seconds), drivers.TERMS))
    ahead = np.full((len(state.drivers), len(seconds), len(rising), drivers.TERMS), np.nan)
    for index, column in enumerate(state.places(state.drivers)):
        drivers.expand(
            state.arrays["driving"][index], seconds, spans, values[:, column].copy(),
            *question.futures[index], rising, state.step, unit_of(state.step),
            now[index], ahead[index],
        )  # fmt: skip
    later = np.moveaxis(ahead[:, :, back], 0, 2).reshape(len(seconds), len(back), -1)
    return np.moveaxis(now, 0, 1).reshape(len(seconds), -1).copy(), later.copy()


def _follow_all(
    state: ForecastState, bank: processes.Bank, rows: columns.Rows, leads: columns.Leads,
    values: np.ndarray, map_: Map,
) -> tuple[np.ndarray, list[np.ndarray]]:  # fmt: skip
    arrays, targets = state.arrays, set(state.targets)
    jobs = (
        (
            columns.Memory(*(arrays[field][column] for field in columns.Memory._fields)),
            values[:, column].copy(),
            name in targets,
            name in state.drivers,
        )
        for column, name in enumerate(state.columns)
    )
    told, outlooks = np.empty(values.shape, signals.SIGNALS), []
    results = map_(partial(_follow, bank, rows, leads), jobs)
    for column, (memory, told[:, column], outlook) in enumerate(results):
        _keep(arrays, column, memory._asdict())
        outlooks.append(outlook)
    return told, outlooks


def _keep(arrays: Mapping[str, np.ndarray], index: int, changed: dict[str, np.ndarray]) -> None:
    """Workers in other processes change copies, which must be brought back."""
    for name, array in changed.items():
        if not np.may_share_memory(array, arrays[name]):
            arrays[name][index] = array


def _follow(bank: processes.Bank, rows: columns.Rows, leads: columns.Leads, job: tuple) -> tuple:
    memory, values, is_target, is_driver = job
    if is_driver:  # which is not to be explained by itself
        rows = rows._replace(terms=np.zeros_like(rows.terms))
        leads = leads._replace(terms=np.zeros_like(leads.terms))
    told = np.zeros(len(values), signals.SIGNALS)
    outlook = np.zeros((len(values), len(leads.hours) * is_target, 2, MEMBERS))
    columns.follow(memory, values, bank, rows, leads, told, outlook)
    return memory, told, outlook


def _respond(
    plan: horizons.Plan, seconds: np.ndarray, hours: np.ndarray, everyone: np.ndarray,
    pace: float, task: tuple,
) -> tuple:  # fmt: skip
    own, told, others, warm, outlook = task
    out = np.full((len(seconds), len(plan.leads), 1 + len(plan.probabilities)), np.nan)
    horizons.respond(
        own["learners"], own["queue"], plan, seconds, hours, told, others, outlook, out
    )
    neighbours.relate(own["links"], told["standard"][:, 0].copy(), everyone, pace)
    return own, out, explanation.split(own["shares"], told, others, warm, pace)
