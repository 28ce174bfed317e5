"""From what a user asks of `forecast` or `backtest` to a checked `Job`."""

import math
from dataclasses import replace
from typing import Any

import numpy as np

from kingpost.errors import InputError, nearest
from kingpost.forecasting import auto, schedule
from kingpost.forecasting.drivers import check_drivers_reach, known_drivers
from kingpost.forecasting.job import Job, Method
from kingpost.forecasting.kernels import KERNELS
from kingpost.forecasting.schedule import Schedule
from kingpost.forecasting.walk import SWEPT
from kingpost.record import Record
from kingpost.series.limits import read_limits
from kingpost.series.roles import Roles
from kingpost.series.timing import moment, record_step
from kingpost.words import listed

# Bounds on time and memory, all by judgement.
MOST_ROWS = 100_000_000
MOST_FULL_READINGS = 50_000
LONGEST_PERIODIC_WINDOW = 100
_SCORED_ORIGINS, _SCORED_HORIZONS = 2000, 24  # of the past forecasts that a forecast is scored on
_SWEPT_ORIGINS, _SWEPT_PERIODIC_ORIGINS = 1000, 200  # in a report's sweep of windows
_CHARTED_CHANNELS = 6

_KERNEL_ALIASES = {"se": "squared-exponential", "rbf": "squared-exponential", "matern": "matern32"}


def choose_method(model: str, kernel: str, window: int, level: float) -> Method:
    name = kernel.strip().lower()
    name = _KERNEL_ALIASES.get(name, name)
    if name not in KERNELS:
        raise InputError(f"There is no kernel '{kernel}'", remedy=nearest(name, KERNELS))
    if name == "periodic" and window > LONGEST_PERIODIC_WINDOW:
        problem = f"A periodic window takes up to {LONGEST_PERIODIC_WINDOW} readings"
        raise InputError(problem, remedy="Try --model full")
    return Method(model, name, window, level)


def new_job(
    record: Record,
    roles: Roles,
    method: Method,
    horizon: Any,
    step: Any,
    future: Record | None = None,
) -> Job:
    """A job with every origin of each channel that has enough readings.

    `horizon` and `step` are as the user wrote them. The channels of `future` must be drivers.
    """
    drivers = known_drivers(record, roles.drivers, future)
    if roles.drivers:
        _require_auto(method, "A driver")
    wanted = roles.chosen or [name for name in roles.channels if name not in roles.drivers]
    if not wanted or set(wanted) & set(roles.drivers):
        problem = "A channel cannot be both a driver and forecast"
        remedy = "Give future values only for drivers, such as temperature or water level"
        raise InputError(problem, file=record.origin, remedy=remedy)

    seconds = record_step(record, step)
    fewest = auto.FEWEST_READINGS if method.model == "auto" else max(method.window, 2)
    horizons = schedule.read_horizons(horizon)
    plans = schedule.schedules(record, wanted, horizons, seconds, fewest, fixed=step is not None)
    _check_lengths(plans, method, fewest, record)

    planned = {plan.channel for plan in plans}
    notes = []
    if short := [name for name in wanted if name not in planned]:
        notes.append(f"Left out, with fewer than {fewest} readings: {listed(short)}.")
    # Gauges are charted before thermometers, and constant channels last.
    by_interest = sorted(
        plans, key=lambda plan: (np.ptp(plan.values) == 0, plan.channel in roles.temperatures)
    )
    shown = [plan.channel for plan in by_interest[:_CHARTED_CHANNELS]]
    return Job(record, seconds, plans, method, roles, drivers, shown, notes)


def _check_lengths(plans: list[Schedule], method: Method, fewest: int, record: Record) -> None:
    if not plans:
        problem = f"No channel has the {fewest} readings that model {method.model} needs"
        remedy = "Give a longer record"
        if fewest > auto.FEWEST_READINGS:
            remedy += ", or a smaller --window"
        raise InputError(problem, file=record.origin, remedy=remedy)
    most = max(len(plan.values) for plan in plans)
    if method.model == "full" and most > MOST_FULL_READINGS:
        problem = f"Model full takes up to {MOST_FULL_READINGS:,} readings a channel, not {most:,}"
        raise InputError(problem, file=record.origin, remedy="Use --every, or another model")


def _require_auto(method: Method, what: str) -> None:
    if method.model != "auto":
        raise InputError(f"{what} needs model auto, not {method.model}", remedy="Leave out --model")


def for_forecast(job: Job, limit: Any, future: Record | None, seed: int) -> Job:
    """With the user's limits, and only the recent origins that the forecast is scored on."""
    check_drivers_reach(job, future)
    written = read_limits(limit, job.roles)
    if written:
        _require_auto(job.method, "A limit")
    planned = {plan.channel for plan in job.schedules}
    limits = {name: each for name, each in written.items() if name in planned}
    notes = list(job.notes)
    if unjudged := [name for name in written if name not in planned]:
        notes.append(f"Not forecast, so not held against a limit: {listed(unjudged)}.")
    return replace(
        job,
        schedules=[_recent(plan, job.method) for plan in job.schedules],
        shown=list(dict.fromkeys([*limits, *job.shown]))[:_CHARTED_CHANNELS],
        notes=notes,
        limits=limits,
        seed=seed,
    )


def _recent(plan: Schedule, method: Method) -> Schedule:
    if len(plan.horizons) > _SCORED_HORIZONS:
        plan = replace(plan, horizons=np.intersect1d(plan.horizons, auto.ladder(plan.horizons[-1])))
    # The full model's past forecasts are too slow to add.
    origins = 1 if method.model == "full" else _SCORED_ORIGINS
    return plan.keep(slice(-origins, None))


def for_backtest(job: Job, start: Any, refit: str, sweep: bool) -> Job:
    """With the origins from `start` on: all of them, or one a horizon if `refit` is "horizon"."""
    origin = job.record.origin
    first = -np.inf if start is None else moment(start, job.record)
    plans = [plan.keep(plan.seconds[plan.origins] >= first) for plan in job.schedules]
    plans = [plan for plan in plans if len(plan.origins)]
    if not plans:
        problem = f"There is no reading from {start} on"
        raise InputError(problem, file=origin, remedy="Give an earlier --start")
    if refit == "horizon":
        plans = _published_runs(plans, job.method)
    rows = sum(np.prod(plan.shape) for plan in plans)
    if rows > MOST_ROWS:
        problem = f"This backtest would have {rows:,} rows, and the most is {MOST_ROWS:,}"
        remedy = "Choose fewer with --channel, --horizon, --every or --start"
        raise InputError(problem, file=origin, remedy=remedy)
    if sweep and max(plan.origins[-1] for plan in plans) < SWEPT[-1]:
        problem = f"The sweep needs more than {SWEPT[-1]} readings"
        raise InputError(problem, file=origin, remedy="Leave out --sweep")
    return replace(job, schedules=plans)


def _published_runs(plans: list[Schedule], method: Method) -> list[Schedule]:
    """Wan and Ni's protocol: horizon h is fitted every h readings, and forecasts steps 1 to h."""
    if method.model == "auto":
        problem = "Refitting once a horizon is for the published models"
        raise InputError(problem, remedy="Add --model window or --model full")
    return [
        replace(plan, horizons=np.arange(1, run + 1), origins=plan.origins[::run], pooled=True)
        for plan in plans
        for run in plan.horizons
    ]


def sample_for_sweep(job: Job) -> list[Schedule]:
    """Few enough origins that the report's sweep of thirty windows takes a second or two."""
    if KERNELS[job.method.kernel].periodic:
        channels, most = job.shown[:1], _SWEPT_PERIODIC_ORIGINS
    else:
        channels, most = job.shown[:2], _SWEPT_ORIGINS
    plans = [plan for plan in job.schedules if plan.channel in channels]
    stride = 1 + sum(len(plan.origins) for plan in plans) // most
    # A stride with no factor in common with 24 visits every hour of the day.
    while math.gcd(stride, 24) > 1:
        stride += 1
    return [plan.keep(slice(None, None, stride)) for plan in plans]
