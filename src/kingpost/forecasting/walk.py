"""The walk through a record that backtests and forecasts share, for every model."""

import time
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from kingpost.forecasting import full, window
from kingpost.forecasting.following import Explanation, follow
from kingpost.forecasting.job import BAND, Job, LongTable, Method
from kingpost.forecasting.kernels import Columns
from kingpost.forecasting.schedule import Schedule
from kingpost.forecasting.scores import NO_CHANGE, no_change, score, with_interval
from kingpost.parallel import Map
from kingpost.progress import track

SWEPT = range(1, 31)  # the sizes of window that a sweep tries


@dataclass(frozen=True)
class Walk:
    """`past` holds the scheduled forecasts, and `ahead` every step on from each last reading."""

    past: pd.DataFrame
    ahead: pd.DataFrame
    scores: pd.DataFrame
    seconds: Mapping[str, float]
    explanations: Mapping[str, Explanation]


def walk(job: Job, map_: Map, look_ahead: bool = False) -> Walk:
    """Forecast from every scheduled origin, and score that beside the simpler forecasts."""
    past = LongTable(job.schedules, job.record)
    ahead = LongTable([_onward(plan) for plan in job.schedules], job.record)
    seconds: dict[str, float] = defaultdict(float)
    explanations: dict[str, Explanation] = {}
    given, scores = [Columns() for _ in job.schedules], []
    if job.method.model == "auto":
        started = time.perf_counter()
        for step in sorted({plan.step for plan in job.schedules}):
            explanations |= follow(job, step, past, ahead if look_ahead else None, map_)
        given = [{name: past.part(number, name) for name in BAND} for number in range(len(given))]
        seconds["auto"] = time.perf_counter() - started
    if look_ahead:
        for number, columns in enumerate(map_(partial(_look_ahead, job.method), ahead.schedules)):
            ahead.put(number, columns)
    assessed = map_(partial(_assess, job.method), zip(job.schedules, given, strict=True))
    for number, (columns, rows, spent) in enumerate(track(assessed, "Channels", len(given))):
        past.put(number, columns)
        scores += rows
        for model in spent:
            seconds[model] += spent[model]
    return Walk(past.finish(), ahead.finish(), _score_table(scores), dict(seconds), explanations)


def asked_rows(ahead: pd.DataFrame, schedules: Sequence[Schedule]) -> pd.DataFrame:
    """Of the forecasts at every step ahead, those at the schedules' own horizons."""
    asked = [(plan.channel, steps) for plan in schedules for steps in plan.horizons.tolist()]
    keys = pd.MultiIndex.from_frame(ahead[["channel", "horizon"]])
    return ahead[keys.isin(asked)].reset_index(drop=True)


def sweep_windows(method: Method, schedules: Sequence[Schedule], map_: Map) -> pd.DataFrame:
    """The window model's scores and time a fit at each size of window, from the same origins."""
    plans = [plan.keep(plan.origins >= SWEPT[-1] - 1) for plan in schedules]
    methods = [replace(method, model="window", window=size) for size in SWEPT]
    tasks = [(method, plan) for plan in plans if len(plan.origins) for method in methods]
    return _score_table(list(track(map_(_try_window, tasks), "Windows", len(tasks))))


def _try_window(task: tuple[Method, Schedule]) -> dict[str, Any]:
    method, plan = task
    due, observed = plan.targets()
    started = time.thread_time()
    columns = _published(method, plan, due)
    cost = {"seconds_per_fit": (time.thread_time() - started) / len(plan.origins)}
    return _scored(plan, columns, observed, method.level, window=method.window) | cost


def _published(method: Method, plan: Schedule, due: np.ndarray) -> Columns:
    """Wan and Ni's forecasts from the schedule's origins, for the times `due`."""
    times, targets = plan.in_steps(plan.seconds), plan.in_steps(due)
    if method.model == "full":
        made = full.forecast(times, plan.values, plan.origins, targets, method.kernel)
    else:
        made = window.forecast(
            times, plan.values, plan.origins, targets, method.kernel, method.window
        )
    return with_interval(made, method.level)


def _onward(plan: Schedule) -> Schedule:
    """Every step from the last reading up to the longest horizon."""
    return replace(plan, horizons=np.arange(1, plan.horizons[-1] + 1), origins=plan.origins[-1:])


def _look_ahead(method: Method, plan: Schedule) -> Columns:
    due, _ = plan.targets()
    if method.model == "auto":  # Its forecasts are already in the table.
        return _labels(plan, due)
    return _labels(plan, due) | _published(method, plan, due)


def _assess(
    method: Method, task: tuple[Schedule, Columns]
) -> tuple[Columns, list[dict[str, Any]], dict[str, float]]:
    """A channel's columns that are not yet given, and each model's scores and processor time."""
    plan, given = task
    due, observed = plan.targets()
    made = {"auto": given} if given else {}
    seconds = {}
    for model in ["full", "window"] if method.model == "full" else ["window"]:
        started = time.thread_time()
        made[model] = _published(replace(method, model=model), plan, due)
        seconds[model] = time.thread_time() - started
    made[NO_CHANGE] = with_interval(no_change(plan, due, observed), method.level)
    rows = [_scored(plan, made[model], observed, method.level, model=model) for model in made]
    columns = _labels(plan, due) | {"observed": observed}
    if not given:
        columns |= made[method.model]
    return columns, rows, seconds


def _labels(plan: Schedule, due: np.ndarray) -> Columns:
    steps = plan.horizons.astype(np.int32)
    labels = {"origin": plan.seconds[plan.origins, None], "horizon": steps, "time": due}
    if plan.pooled:
        labels["refit_every"] = steps[-1:]
    return labels


def _scored(
    plan: Schedule, columns: Columns, observed: np.ndarray, level: float, **label: Any
) -> dict[str, Any]:
    horizons = plan.horizons[-1:] if plan.pooled else plan.horizons
    labels = {"channel": plan.channel, **label, "horizon": horizons}
    return labels | score(columns, observed, level, plan.pooled) | {"step_seconds": plan.step}


def _score_table(rows: list[dict[str, Any]]) -> pd.DataFrame:
    return pd.concat(map(pd.DataFrame, rows), ignore_index=True) if rows else pd.DataFrame()
