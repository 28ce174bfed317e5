"""`forecast` and `backtest`: what a channel will read next, and how good such forecasts were."""

from dataclasses import replace
from typing import Annotated, Any, Literal, Self

import numpy as np
import pandas as pd
from pydantic import BeforeValidator, Field, field_validator, model_validator

from kingpost import outputs, parallel, units
from kingpost.commands.analysis import CommonKeys, begin, load_all
from kingpost.commands.drivers import check_drivers_reach, known_drivers, load_future
from kingpost.errors import InputError, nearest
from kingpost.files import PathLike
from kingpost.forecasting import auto, schedule
from kingpost.forecasting.job import Job, Method
from kingpost.forecasting.kernels import KERNELS
from kingpost.forecasting.limits import read_limits
from kingpost.forecasting.schedule import Schedule
from kingpost.forecasting.walk import SWEPT, Walk, sweep, walk
from kingpost.record import Record
from kingpost.report.forecast import backtest_page, forecast_page
from kingpost.report.forecast_words import backtest_answer, forecast_answer
from kingpost.settings import lowered
from kingpost.words import listed

MOST_ROWS, MOST_FULL_READINGS, LONGEST_PERIODIC_WINDOW = 100_000_000, 50_000, 100
_CHARTED, _SCORED_ORIGINS, _SCORED_HORIZONS, _SWEPT_ORIGINS = 6, 2000, 24, 1000
_ALIASES = {"se": "squared-exponential", "rbf": "squared-exponential", "matern": "matern32"}


class Forecasts(pd.DataFrame):
    """The table of forecasts, with the run's `answer`, `scores` and window `sweep` attached."""

    _metadata = ["answer", "scores", "sweep"]


class _Keys(CommonKeys):
    horizon: Any = "1,3,5"
    model: Annotated[Literal["auto", "window", "full"], BeforeValidator(lowered)] = "auto"
    window: Annotated[int, Field(ge=1, le=500)] = 10
    kernel: str = "squared-exponential"
    step: Any = None
    driver: str | list[str] | None = None

    @field_validator("kernel")
    @classmethod
    def _know_kernel(cls, written: str) -> str:
        if (name := _ALIASES.get(lowered(written), lowered(written))) not in KERNELS:
            raise ValueError(f"There is no kernel '{written}'. {nearest(name, KERNELS)}")
        return name

    @model_validator(mode="after")
    def _bound_periodic_window(self) -> Self:
        if self.kernel == "periodic" and self.window > LONGEST_PERIODIC_WINDOW:
            most = LONGEST_PERIODIC_WINDOW
            raise ValueError(f"A periodic window takes up to {most} readings. Try --model full")
        return self


class _ForecastKeys(_Keys):
    limit: Any = None
    future: Any = None


class _BacktestKeys(_Keys):
    refit: Literal["step", "horizon"] = "step"
    sweep: bool = False
    start: Any = None


def forecast(source: Any, *, out: PathLike | None = None, **options: Any) -> Forecasts:
    """Forecast each channel past its last reading.

    Keywords: horizon, level, model, window, kernel, step, limit, future, driver, report, seed,
    workers, scheduler, and those of `read`.
    """
    keys, reading, run = begin("forecast", _ForecastKeys, options)
    record, channels = load_all(source, reading)
    future = None if keys.future is None else load_future(keys.future, record, reading)
    job = _prepare(record, channels, keys, future)
    check_drivers_reach(job, future)
    readings = {plan.channel: plan.values for plan in job.schedules}
    if limits := read_limits(keys.limit, readings, () if channels else job.temperatures):
        _require_auto(keys, "A limit")
    asked = [(plan.channel, steps) for plan in job.schedules for steps in plan.horizons.tolist()]
    shown = [*dict.fromkeys([*limits, *job.shown])][:_CHARTED]
    recent = [_recent(plan, keys.model) for plan in job.schedules]
    job = replace(job, schedules=recent, shown=shown, limits=limits, seed=keys.seed)
    with parallel.pool(keys.workers, keys.scheduler, threads=True) as map_:
        walked = walk(job, map_, look_ahead=True)
    table = walked.ahead[pd.MultiIndex.from_frame(walked.ahead[["channel", "horizon"]]).isin(asked)]
    answer = forecast_answer(job, walked)
    if out is not None:
        page = forecast_page(job, walked, table, answer) if keys.report else None
        inputs = [*record.sources, *(future.sources if future else ())]
        contents = {"forecast.csv": table, "report.html": page}
        outputs.publish(out, run, contents, inputs, **_facts(job, walked))
    return _result(table.reset_index(drop=True), record, answer, walked.scores)


def backtest(source: Any, *, out: PathLike | None = None, **options: Any) -> Forecasts:
    """Forecast from every past reading, using nothing later than it, and score the forecasts.

    Keywords: horizon, level, model, window, kernel, step, driver, refit, sweep, start, report,
    seed, workers, scheduler, and those of `read`.
    """
    keys, reading, run = begin("backtest", _BacktestKeys, options)
    record, channels = load_all(source, reading)
    job = _prepare(record, channels, keys, None)
    job = replace(job, schedules=_chosen_origins(job, keys))
    _check_size(job, keys)
    reported, swept = out is not None and keys.report, pd.DataFrame()
    with parallel.pool(keys.workers, keys.scheduler, threads=True) as map_:
        walked = walk(job, map_)
        if keys.sweep or (reported and keys.model == "window"):
            swept = sweep(job.method, job.schedules if keys.sweep else _sample(job), map_)
    answer, asked = backtest_answer(job, walked), swept if keys.sweep else None
    if out is not None:
        page = backtest_page(job, walked, swept, answer) if reported else None
        tables = {"backtest.csv": walked.past, "scores.csv": walked.scores, "sweep.csv": asked}
        contents = tables | {"report.html": page}
        outputs.publish(out, run, contents, record.sources, **_facts(job, walked))
    return _result(walked.past, record, answer, walked.scores, asked)


def _prepare(record: Record, channels: list[str], keys: _Keys, future: Record | None) -> Job:
    drivers = known_drivers(record, keys.driver, future)
    if not drivers.empty:
        _require_auto(keys, "A driver")
    wanted = channels or [name for name in record.channels if name not in drivers]
    if not wanted or set(wanted) & set(drivers):
        problem = "A channel cannot be both a driver and forecast"
        remedy = "Give future values only for drivers, such as temperature or water level"
        raise InputError(problem, file=record.origin, remedy=remedy)
    step = schedule.record_step(record, keys.step)
    fewest = 3 if keys.model == "auto" else max(keys.window, 2)
    horizons = schedule.read_horizons(keys.horizon)
    plans = schedule.schedules(record, wanted, horizons, step, fewest, fixed=keys.step is not None)
    if not plans:
        problem = f"No channel has the {fewest} readings that model {keys.model} needs"
        remedy = "Give a longer record" + ", or a smaller --window" * (fewest > 3)
        raise InputError(problem, file=record.origin, remedy=remedy)
    most = max(len(plan.values) for plan in plans)
    if keys.model == "full" and most > MOST_FULL_READINGS:
        problem = f"Model full takes up to {MOST_FULL_READINGS:,} readings a channel, not {most:,}"
        raise InputError(problem, file=record.origin, remedy="Use --every, or another model")
    planned = [plan.channel for plan in plans]
    temperatures = units.guess_temperatures(record.channels, record.units)
    short = listed([name for name in wanted if name not in planned])
    notes = [f"Left out, with fewer than {fewest} readings: {short}."] if short else []
    dull = {
        plan.channel: (np.ptp(plan.values) == 0, plan.channel in temperatures) for plan in plans
    }
    shown = sorted(planned, key=dull.__getitem__)[:_CHARTED]
    method = Method(keys.model, keys.kernel, keys.window, keys.level)
    return Job(record, step, plans, method, temperatures, drivers, shown, notes)


def _require_auto(keys: _Keys, what: str) -> None:
    if keys.model != "auto":
        raise InputError(f"{what} needs model auto, not {keys.model}", remedy="Leave out --model")


def _recent(plan: Schedule, model: str) -> Schedule:
    """The past forecasts that a forecast is scored on. The full model's are too slow to add."""
    if len(plan.horizons) > _SCORED_HORIZONS:
        plan = replace(plan, horizons=np.intersect1d(plan.horizons, auto.ladder(plan.horizons[-1])))
    return plan.keep(slice(-1 if model == "full" else -_SCORED_ORIGINS, None))


def _chosen_origins(job: Job, keys: _BacktestKeys) -> list[Schedule]:
    first = -np.inf if keys.start is None else schedule.moment(keys.start, job.record)
    plans = [plan.keep(plan.seconds[plan.origins] >= first) for plan in job.schedules]
    if not (plans := [plan for plan in plans if len(plan.origins)]):
        problem = f"There is no reading from {keys.start} on"
        raise InputError(problem, file=job.record.origin, remedy="Give an earlier --start")
    if keys.refit == "step":
        return plans
    if keys.model == "auto":
        problem = "Refitting once a horizon is for the published models"
        raise InputError(problem, remedy="Add --model window or --model full")
    return [
        replace(plan, horizons=np.arange(1, run + 1), origins=plan.origins[::run], pooled=True)
        for plan in plans
        for run in plan.horizons
    ]


def _check_size(job: Job, keys: _BacktestKeys) -> None:
    if (rows := sum(np.prod(plan.shape) for plan in job.schedules)) > MOST_ROWS:
        problem = f"This backtest would have {rows:,} rows, and the most is {MOST_ROWS:,}"
        remedy = "Choose fewer with --channel, --horizon, --every or --start"
        raise InputError(problem, file=job.record.origin, remedy=remedy)
    if keys.sweep and max(plan.origins[-1] for plan in job.schedules) < SWEPT[-1]:
        problem = f"The sweep needs more than {SWEPT[-1]} readings"
        raise InputError(problem, file=job.record.origin, remedy="Leave out --sweep")


def _sample(job: Job) -> list[Schedule]:
    """Few enough origins that the report's sweep of thirty windows takes a second or two."""
    slow = KERNELS[job.method.kernel].periodic
    plans = [plan for plan in job.schedules if plan.channel in job.shown[: 1 if slow else 2]]
    most = _SWEPT_ORIGINS // (5 if slow else 1)
    # A stride with no factor in common with 24 visits every hour of the day.
    stride = (1 + sum(len(plan.origins) for plan in plans) // most) | 1
    stride += 2 * (stride % 3 == 0)
    return [plan.keep(slice(None, None, stride)) for plan in plans]


def _facts(job: Job, walked: Walk) -> dict[str, Any]:
    return {
        "model": job.method.model,
        "step_seconds": job.step,
        "origins": sum(len(plan.origins) for plan in job.schedules),
        "model_seconds": {name: round(spent, 3) for name, spent in walked.seconds.items()},
        "drivers_known_in_advance": list(job.drivers),
        "notes": [*job.record.notes, *job.notes],
    }


def _result(
    table: pd.DataFrame, record: Record, answer: str, scores: pd.DataFrame, swept: Any = None
) -> Forecasts:
    result = Forecasts(table, copy=False)
    result.answer, result.scores, result.sweep = answer, scores, swept
    result.attrs = {"answer": answer, "units": dict(record.units)}
    return result
