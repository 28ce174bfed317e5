"""`forecast` and `backtest`: what a channel will read next, and how good such forecasts were."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Annotated, Any, Literal, TypeVar

import numpy as np
import pandas as pd
from pydantic import Field, create_model, field_validator

from kingpost import outputs, parallel, units
from kingpost.commands import records
from kingpost.errors import InputError, nearest
from kingpost.files import PathLike
from kingpost.forecasting import auto, schedule
from kingpost.forecasting.kernels import KERNELS
from kingpost.forecasting.limits import read_limits
from kingpost.forecasting.schedule import Schedule
from kingpost.forecasting.walk import Job, sweep, walk
from kingpost.record import Record
from kingpost.report import forecast_words
from kingpost.report.forecast import backtest_page, forecast_page
from kingpost.settings import Settings, check

MOST_ROWS, MOST_FULL_READINGS = 100_000_000, 50_000
_CHARTED, _SCORED_ORIGINS, _SWEPT_ORIGINS = 6, 2000, 480


class Forecasts(pd.DataFrame):
    """The table of forecasts, with the run's `answer`, `scores` and window `sweep` attached."""

    _metadata = ["answer", "scores", "sweep"]


class CommonKeys(Settings):
    """The keywords of every analysis of a record."""

    level: Annotated[float, Field(gt=0, lt=1)] = 0.95
    report: bool = True
    seed: Annotated[int, Field(ge=0)] = 0
    workers: int | None = None
    scheduler: str | None = None


class _Keys(CommonKeys):
    horizon: Any = "1,3,5"
    model: Literal["auto", "window", "full"] = "auto"
    window: Annotated[int, Field(ge=1, le=500)] = 10
    kernel: str = "squared-exponential"
    step: Any = None
    driver: str | list[str] | None = None

    @field_validator("kernel")
    @classmethod
    def _know_kernel(cls, name: str) -> str:
        name = {
            "se": "squared-exponential",
            "rbf": "squared-exponential",
            "matern": "matern32",
        }.get(name.lower(), name.lower())
        if name not in KERNELS:
            raise ValueError(f"There is no kernel '{name}'. {nearest(name, KERNELS)}")
        return name


class _ForecastKeys(_Keys):
    limit: Any = None
    future: Any = None


class _BacktestKeys(_Keys):
    refit: Literal["step", "horizon"] = "step"
    sweep: bool = False
    start: Any = None


Keys = TypeVar("Keys", bound=CommonKeys)


def forecast(source: Any, *, out: PathLike | None = None, **options: Any) -> Forecasts:
    """Forecast each channel past its last reading.

    Keywords: horizon, level, model, window, kernel, step, limit, future, driver, report, seed,
    workers, scheduler, and those of `read`.
    """
    keys, reading, run = begin("forecast", _ForecastKeys, options)
    record, channels = load_all(source, reading)
    future = None if keys.future is None else _load_future(keys.future, record, reading)
    job, notes = _prepare(record, channels, keys, future)
    if keys.limit not in (None, [], ()):
        _require_auto(keys, "A limit")
        limits = read_limits(keys.limit, job.schedules, () if channels else temperatures(record))
        job = replace(job, limits=limits, shown=[*dict.fromkeys([*limits, *job.shown])][:_CHARTED])
    _check_drivers_reach(job, future)
    recent = [replace(plan, origins=plan.origins[-_scored(job) :]) for plan in job.schedules]
    job = replace(job, schedules=recent)
    with parallel.pool(keys.workers, keys.scheduler, threads=True) as map_:
        walked = walk(job, map_, look_ahead=True)
    asked = [(plan.channel, steps) for plan in recent for steps in plan.horizons.tolist()]
    table = walked.ahead[pd.MultiIndex.from_frame(walked.ahead[["channel", "horizon"]]).isin(asked)]
    answer = forecast_words.forecast_answer(job, walked, notes)
    if out is not None:
        page = forecast_page(job, walked, table, answer) if keys.report else None
        inputs = [*record.sources, *(future.sources if future else ())]
        contents = {"forecast.csv": table, "report.html": page}
        outputs.publish(out, run, contents, inputs, **_facts(job, walked.seconds))
    return _result(table.reset_index(drop=True), job, answer, walked.scores, None)


def backtest(source: Any, *, out: PathLike | None = None, **options: Any) -> Forecasts:
    """Forecast from every past reading, using nothing later than it, and score the forecasts.

    Keywords: horizon, level, model, window, kernel, step, driver, refit, sweep, start, report,
    seed, workers, scheduler, and those of `read`.
    """
    keys, reading, run = begin("backtest", _BacktestKeys, options)
    record, channels = load_all(source, reading)
    job, notes = _prepare(record, channels, keys, None)
    job = replace(job, schedules=_chosen_origins(job, keys))
    if (rows := sum(np.prod(plan.shape) for plan in job.schedules)) > MOST_ROWS:
        problem = f"This backtest would have {rows:,} rows, and the most is {MOST_ROWS:,}"
        remedy = "Choose fewer with --channel, --horizon, --every or --start"
        raise InputError(problem, file=record.origin, remedy=remedy)
    reported, swept = out is not None and keys.report, None
    with parallel.pool(keys.workers, keys.scheduler, threads=True) as map_:
        walked = walk(job, map_)
        if keys.sweep or (reported and keys.model == "window"):
            swept = sweep(job if keys.sweep else _sample(job), map_)
    if keys.sweep and swept is not None and swept.empty:
        raise InputError("The sweep needs 30 readings", file=record.origin, remedy="Leave it out")
    answer = forecast_words.backtest_answer(job, walked, notes)
    if out is not None:
        contents = {
            "backtest.csv": walked.past,
            "scores.csv": walked.scores,
            "sweep.csv": swept if keys.sweep else None,
            "report.html": backtest_page(job, walked, swept, answer) if reported else None,
        }
        outputs.publish(out, run, contents, record.sources, **_facts(job, walked.seconds))
    return _result(walked.past, job, answer, walked.scores, swept if keys.sweep else None)


def begin(
    command: str, kind: type[Keys], options: Mapping[str, Any]
) -> tuple[Keys, dict[str, Any], outputs.Run]:
    """The checked keywords, those for reading the record, and the run that they start."""
    fields: dict[str, Any] = dict.fromkeys(records.READING_KEYS, (Any, None))
    keys = check(create_model(kind.__name__, __base__=kind, **fields), options)
    reading = {name: getattr(keys, name) for name in fields if name in keys.model_fields_set}
    settings = {name: getattr(keys, name) for name in kind.model_fields} | reading
    return keys, reading, outputs.Run(command, settings, keys.seed)


def load_all(source: Any, reading: Mapping[str, Any]) -> tuple[Record, list[str]]:
    """The whole record, since any channel may help another, and the channels asked for."""
    record = records.load(source, **{**reading, "channel": None})
    if len(record.frame) < 2:
        remedy = "Give a record with more readings"
        raise InputError("The record has fewer than two rows", file=record.origin, remedy=remedy)
    return record, _named(record, reading.get("channel"))


def temperatures(record: Record) -> Sequence[str]:
    return auto.start(record.channels, 3600, [1], targets=record.channels[:1]).temperatures


def _named(record: Record, names: str | Sequence[str] | None) -> list[str]:
    listed = (
        [names] if isinstance(names, str) else list(dict.fromkeys(() if names is None else names))
    )
    return record.select(listed).channels


def _prepare(
    record: Record, channels: list[str], keys: _Keys, future: Record | None
) -> tuple[Job, list[str]]:
    """The job, and notes on the channels that are left out of it."""
    drivers = _drivers(record, keys, future)
    given = [] if drivers is None else list(drivers)
    wanted = channels or [name for name in record.channels if name not in given]
    if not wanted or set(wanted) & set(given):
        remedy = "Give future values only for drivers, such as temperature or water level"
        raise InputError(
            "A channel cannot be both a driver and forecast", file=record.origin, remedy=remedy
        )
    step = (
        schedule.usual_step(record.seconds) if keys.step is None else schedule.duration(keys.step)
    )
    if not step:
        raise InputError(
            f"'{keys.step}' is not a duration", place="step", remedy="Write it as 10min, 1h or 7d"
        )
    fewest = 4 if keys.model == "auto" else max(keys.window, 2)
    plans = schedule.schedules(record, wanted, schedule.read_horizons(keys.horizon), step, fewest)
    if not plans:
        problem = f"No channel has the {fewest} readings that model {keys.model} needs"
        remedy = "Give a longer record" + (
            "" if keys.model == "auto" else ", or a smaller --window"
        )
        raise InputError(problem, file=record.origin, remedy=remedy)
    if (
        keys.model == "full"
        and (most := max(len(plan.values) for plan in plans)) > MOST_FULL_READINGS
    ):
        problem = f"Model full takes up to {MOST_FULL_READINGS:,} readings a channel, not {most:,}"
        raise InputError(
            problem, file=record.origin, remedy="Average them with --every, or use another model"
        )
    planned = [plan.channel for plan in plans]
    shown = sorted(planned, key=set(temperatures(record)).__contains__)[:_CHARTED]
    job = Job(
        record,
        step,
        plans,
        keys.model,
        keys.kernel,
        keys.window,
        keys.level,
        drivers,
        {},
        shown,
        keys.seed,
    )
    short = [name for name in wanted if name not in planned]
    note = f"Left out, with fewer than {fewest} readings: {forecast_words.listed(short)}."
    return job, [note] if short else []


def _require_auto(keys: _Keys, what: str) -> None:
    if keys.model != "auto":
        raise InputError(f"{what} needs model auto, not {keys.model}", remedy="Leave out --model")


def _load_future(source: Any, record: Record, reading: Mapping[str, Any]) -> Record:
    future = records.load(
        source, **{key: reading[key] for key in ("timezone", "dates") if key in reading}
    )
    kinds = [
        (table.dated, getattr(table.frame.index, "tz", None) is None) for table in (record, future)
    ]
    if kinds[0] != kinds[1] or future.frame.empty:
        problem = "These times are not like the record's (dates with a zone, without, or seconds)"
        raise InputError(problem, file=future.origin, remedy="Write them alike, or give --timezone")
    return future


def _drivers(record: Record, keys: _Keys, future: Record | None) -> pd.DataFrame | None:
    """The drivers' values by seconds: as measured, and after their last reading as supplied."""
    supplied = {}
    for name in future.channels if future else ():
        assert future is not None
        (own,) = _named(record, name)
        values = pd.Series(future.frame[name].to_numpy(), future.seconds)
        supplied[own] = units.convert(values, future.units.get(name), record.units.get(own))
    names = list(dict.fromkeys([*_named(record, keys.driver), *supplied]))
    if not names:
        return None
    _require_auto(keys, "A driver")
    columns = {}
    for name in names:
        columns[name] = measured = pd.Series(record.frame[name].to_numpy(), record.seconds).dropna()
        if measured.empty:
            raise InputError(
                f"The driver '{name}' has no readings to learn from",
                file=record.origin,
                remedy="Leave it out",
            )
        if name in supplied:
            later = supplied[name][supplied[name].index > measured.index[-1]]
            columns[name] = pd.concat([measured, later.dropna()])
    return pd.DataFrame(columns).sort_index()


def _check_drivers_reach(job: Job, future: Record | None) -> None:
    furthest = max(plan.seconds[-1] + plan.horizons[-1] * plan.step for plan in job.schedules)
    for name, values in () if job.drivers is None else job.drivers.items():
        if values.last_valid_index() < furthest - job.step / 2:
            end, needed = schedule.stamps(
                np.array([values.last_valid_index(), furthest]), job.record
            )
            raise InputError(
                f"The driver '{name}' is known until {end}, but the forecast runs to {needed}",
                file=(future or job.record).origin,
                remedy="Give its later values with --future, or shorten --horizon",
            )


def _scored(job: Job) -> int:
    """How many recent origins a forecast is scored on. The full model's are too slow to add."""
    return (
        1
        if job.model == "full"
        else max(200, min(_SCORED_ORIGINS, 20_000 // len(job.schedules[0].horizons)))
    )


def _chosen_origins(job: Job, keys: _BacktestKeys) -> list[Schedule]:
    plans = list(job.schedules)
    if keys.start is not None:
        first = schedule.moment(keys.start, job.record)
        later = [
            replace(plan, origins=plan.origins[plan.seconds[plan.origins] >= first])
            for plan in plans
        ]
        if not (plans := [plan for plan in later if len(plan.origins)]):
            problem = f"There is no reading from {keys.start} on"
            raise InputError(problem, file=job.record.origin, remedy="Give an earlier --start")
    if keys.refit == "step":
        return plans
    if keys.model == "auto":
        raise InputError(
            "Refitting once a horizon is for the published models",
            remedy="Add --model window or --model full",
        )
    return [
        replace(plan, horizons=np.arange(1, run + 1), origins=plan.origins[::run], pooled=True)
        for plan in plans
        for run in plan.horizons
    ]


def _sample(job: Job) -> Job:
    """Few enough origins that the report's sweep of thirty windows takes about a second."""
    plans = [plan for plan in job.schedules if plan.channel in job.shown[:2]]
    # A stride with no factor in common with a day's steps visits every hour of the day.
    strides = [len(plan.origins) * len(plans) // _SWEPT_ORIGINS // 6 * 6 + 1 for plan in plans]
    thinned = [
        replace(plan, origins=plan.origins[::stride])
        for plan, stride in zip(plans, strides, strict=True)
    ]
    return replace(job, schedules=thinned)


def _facts(job: Job, seconds: Mapping[str, float]) -> dict[str, Any]:
    return {
        "model": job.model,
        "step_seconds": job.step,
        "origins": sum(len(plan.origins) for plan in job.schedules),
        "model_seconds": {name: round(spent, 3) for name, spent in seconds.items()},
        "drivers_known_in_advance": [] if job.drivers is None else list(job.drivers),
        "notes": job.record.notes,
    }


def _result(
    table: pd.DataFrame, job: Job, answer: str, scores: pd.DataFrame, swept: pd.DataFrame | None
) -> Forecasts:
    result = Forecasts(table, copy=False)
    result.answer, result.scores, result.sweep = answer, scores, swept
    result.attrs = {"answer": answer, "units": dict(job.record.units)}
    return result
