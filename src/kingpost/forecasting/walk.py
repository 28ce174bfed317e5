"""The walk through a record that backtests and forecasts share, for every model."""

import time
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial

import numpy as np
import pandas as pd

from kingpost.forecasting import auto, full, window
from kingpost.forecasting.kernels import Columns
from kingpost.forecasting.schedule import Schedule, stamps
from kingpost.forecasting.scores import NO_CHANGE, no_change, score, with_interval
from kingpost.parallel import Map
from kingpost.progress import track
from kingpost.record import Record

_BAND = ("mean", "sd", "lower", "upper")


@dataclass(frozen=True)
class Job:
    """A record, what to forecast in it, and how."""

    record: Record
    step: float
    schedules: Sequence[Schedule]
    model: str
    kernel: str
    window: int
    level: float
    drivers: pd.DataFrame | None = None  # known in advance, indexed by seconds
    limits: Mapping[str, tuple[float, float]] = field(default_factory=dict)
    shown: Sequence[str] = ()  # the channels to explain
    seed: int = 0


@dataclass(frozen=True)
class Walk:
    """`past` holds the scheduled forecasts, and `ahead` every step on from each last reading."""

    past: pd.DataFrame
    ahead: pd.DataFrame
    scores: pd.DataFrame
    seconds: Mapping[str, float]
    parts: Mapping[str, pd.DataFrame]
    findings: Mapping[str, str]


class _Table:
    """Long columns that are filled in place, since millions of rows leave no room for copies."""

    def __init__(self, schedules: Sequence[Schedule]) -> None:
        self.schedules = schedules
        self.sizes = [np.prod(schedule.shape) for schedule in schedules]
        self.edges = np.cumsum([0, *self.sizes])
        self.columns: Columns = {}

    def part(self, number: int, name: str, kind: np.dtype | type = float) -> np.ndarray:
        if name not in self.columns:
            self.columns[name] = np.empty(self.edges[-1], kind)
        rows = self.columns[name][self.edges[number] : self.edges[number + 1]]
        return rows.reshape(self.schedules[number].shape)

    def put(self, number: int, columns: Columns) -> None:
        for name, values in columns.items():
            self.part(number, name, values.dtype)[:] = values

    def frame(self, record: Record) -> pd.DataFrame:
        if not self.columns:
            return pd.DataFrame()
        names = pd.Categorical([plan.channel for plan in self.schedules], record.channels)
        columns = {"channel": names.remove_unused_categories().repeat(self.sizes)}
        for name in ("origin", "horizon", "time", *_BAND):
            column = self.columns.pop(name)
            columns[name] = stamps(column, record) if name in ("origin", "time") else column
        table = pd.DataFrame(columns | self.columns, copy=False)
        return table.dropna(subset="mean", ignore_index=True) if table["mean"].hasnans else table


def walk(job: Job, map_: Map, look_ahead: bool = False) -> Walk:
    """Forecast from every scheduled origin, and score that beside the simpler forecasts."""
    past, ahead = _Table(job.schedules), _Table([_onward(plan) for plan in job.schedules])
    # Workers are sent the settings alone, and then a channel each.
    method = _Method(job.model, job.kernel, job.window, job.level)
    seconds: dict[str, float] = Counter()  # type: ignore[assignment]
    parts: dict[str, pd.DataFrame] = {}
    findings: dict[str, str] = {}
    given: list[Columns | None] = [None] * len(job.schedules)
    if job.model == "auto":
        started = time.perf_counter()
        for step in sorted({plan.step for plan in job.schedules}):
            _follow(job, step, past, ahead if look_ahead else None, parts, findings, map_)
        given = [{name: past.part(n, name) for name in _BAND} for n in range(len(given))]
        seconds["auto"] = time.perf_counter() - started
    elif look_ahead:
        for number, columns in enumerate(map_(method.onward, ahead.schedules)):
            ahead.put(number, columns)
    scores = []
    assessed = map_(method.assess, zip(job.schedules, given, strict=True))
    for number, (columns, rows, spent) in enumerate(track(assessed, "Channels", len(given))):
        past.put(number, columns)
        scores += rows
        seconds.update(spent)
    tables = past.frame(job.record), ahead.frame(job.record)
    return Walk(*tables, _score_table(scores), dict(seconds), parts, findings)


def sweep(job: Job, map_: Map, sizes: Sequence[int] = range(1, 31)) -> pd.DataFrame:
    """The window model's scores and time a fit for each size of window, from the same origins."""
    plans = [
        replace(plan, origins=plan.origins[plan.origins >= sizes[-1] - 1]) for plan in job.schedules
    ]
    tasks = [(plan, size) for plan in plans if len(plan.origins) for size in sizes]
    rows = map_(partial(_try_window, job.kernel, job.level), tasks)
    return _score_table(list(track(rows, "Windows", len(tasks))))


def _try_window(kernel: str, level: float, task: tuple[Schedule, int]) -> Columns:
    (plan, size), started = task, time.thread_time()
    due, observed = plan.targets()
    columns = _Method("window", kernel, size, level).forecast("window", plan, due)
    each = (time.thread_time() - started) / len(plan.origins)
    return _scored(plan, {"window": size}, columns, observed, level) | {
        "seconds_per_fit": np.array(each)
    }


@dataclass(frozen=True)
class _Method:
    model: str
    kernel: str
    window: int
    level: float

    def forecast(self, model: str, plan: Schedule, due: np.ndarray) -> Columns:
        data = (
            plan.in_steps(plan.seconds),
            plan.values,
            plan.origins,
            plan.in_steps(due),
            self.kernel,
        )
        found = full.forecast(*data) if model == "full" else window.forecast(*data, self.window)
        return with_interval(found, self.level)

    def onward(self, plan: Schedule) -> Columns:
        due, _ = plan.targets()
        return _labels(plan, due) | self.forecast(self.model, plan, due)

    def assess(
        self, task: tuple[Schedule, Columns | None]
    ) -> tuple[Columns, list[Columns], dict[str, float]]:
        """A channel's new columns, its scores by model, and the seconds that each model took."""
        plan, given = task
        due, observed = plan.targets()
        made, seconds = {"auto": given} if given else {}, {}
        for model in ["full", "window"] if self.model == "full" else ["window"]:
            started = time.thread_time()
            made[model] = self.forecast(model, plan, due)
            seconds[model] = time.thread_time() - started
        made[NO_CHANGE] = with_interval(no_change(plan, due, observed), self.level)
        shared = np.where(np.isnan(made[self.model]["mean"]), np.nan, observed)
        rows = [_scored(plan, {"model": name}, made[name], shared, self.level) for name in made]
        columns = _labels(plan, due) | {"observed": observed} | ({} if given else made[self.model])
        return columns, rows, seconds


def _onward(plan: Schedule) -> Schedule:
    return replace(plan, horizons=np.arange(1, plan.horizons[-1] + 1), origins=plan.origins[-1:])


def _labels(plan: Schedule, due: np.ndarray) -> Columns:
    steps = plan.horizons.astype(np.int32)
    labels = {"origin": plan.seconds[plan.origins, None], "horizon": steps, "time": due}
    return labels | ({"refit_every": steps[-1:]} if plan.pooled else {})


def _scored(
    plan: Schedule, label: dict, columns: Columns, observed: np.ndarray, level: float
) -> Columns:
    horizons = plan.horizons[-1:] if plan.pooled else plan.horizons
    labels = {"channel": plan.channel, **label, "horizon": horizons}
    return (
        labels
        | score(columns, observed, level, plan.pooled)
        | {"step_seconds": np.array(plan.step)}
    )


def _score_table(rows: list[Columns]) -> pd.DataFrame:
    return pd.DataFrame(
        {
            name: np.concatenate([np.broadcast_to(row[name], len(row["horizon"])) for row in rows])
            for name in (rows[0] if rows else ())
        }
    )


def _follow(
    job: Job,
    step: float,
    past: _Table,
    ahead: _Table | None,
    parts: dict[str, pd.DataFrame],
    findings: dict[str, str],
    map_: Map,
) -> None:
    """Take the default model through the record, for the channels that have this step."""
    group = {number: plan for number, plan in enumerate(job.schedules) if plan.step == step}
    seconds, values = job.record.seconds, job.record.frame.to_numpy(float)
    origins = [np.searchsorted(seconds, plan.seconds[plan.origins]) for plan in group.values()]
    stride = round(step / job.step)
    asked = (stride * next(iter(group.values())).horizons).tolist()
    learned = auto.ladder(asked[-1], also=asked) if ahead else asked
    names, drivers = [plan.channel for plan in group.values()], job.drivers
    state = auto.start(
        job.record.channels,
        job.step,
        learned,
        targets=names,
        drivers=() if drivers is None else tuple(drivers),
    )
    known = None if drivers is None else (drivers.index.to_numpy(), drivers.to_numpy(float))
    tails, picked = (
        ((1 - job.level) / 2, (1 + job.level) / 2),
        np.searchsorted(state.horizons, asked),
    )
    shown = [target for target, name in enumerate(names) if name in job.shown]
    lasts, pieces = np.array([rows[-1] for rows in origins]), []
    blocks = list(_blocks(lasts + 1 if ahead else lasts.max() + 1, len(names) * len(learned)))
    for first, end in track(blocks, "Learning"):
        state, made = auto.advance(
            state,
            seconds[first:end],
            values[first:end],
            probabilities=tails,
            known=known,
            map_=map_,
        )
        pieces.append(made.parts[:, shown])
        for target, (number, rows) in enumerate(zip(group, origins, strict=True)):
            own = slice(*np.searchsorted(rows, [first, end]))
            for name, column in _band(made).items():
                past.part(number, name)[own] = column[rows[own] - first, target][:, picked]
        if ahead and len(ending := np.flatnonzero(lasts == end - 1)):
            curves = _band(auto.forecast(state, asked[-1], probabilities=tails, known=known))
            curves |= _chances(job, state, ending, asked[-1], known)
            for number, target in zip(np.array(list(group))[ending], ending, strict=True):
                plan, steps = ahead.schedules[number], slice(stride - 1, None, stride)
                columns = {name: curve[target, steps] for name, curve in curves.items()}
                ahead.put(number, columns | _labels(plan, plan.targets()[0]))
    findings |= auto.describe(state)
    for target, split in zip(shown, np.concatenate(pieces).swapaxes(0, 1), strict=True):
        table = pd.DataFrame(split, job.record.frame.index[: len(split)], list(auto.PARTS))
        parts[names[target]] = table.dropna()


def _blocks(ends: np.ndarray, width: int) -> Iterator[tuple[int, int]]:
    """Runs of rows that bound the memory, and that stop at each of `ends`."""
    rows = int(np.clip(2_000_000 // width, 1, 20_000))
    edges = np.union1d(np.arange(0, ends.max(), rows), ends).tolist()
    return zip(edges[:-1], edges[1:], strict=True)


def _band(made: auto.Forecasts) -> Columns:
    lower, upper = np.moveaxis(made.quantiles, -1, 0)
    return {"mean": made.mean, "sd": made.sd, "lower": lower, "upper": upper}


def _chances(job: Job, state: auto.State, ending: np.ndarray, steps: int, known: object) -> Columns:
    """The probability of having passed a limit by each step, for the targets in `ending`."""
    if not job.limits:
        return {}
    limits = np.full((len(state.targets), 2), np.nan)
    limits[ending] = [job.limits.get(state.targets[target], (np.nan, np.nan)) for target in ending]
    lower, upper = np.repeat(limits.T[:, :, None], steps, axis=2)
    chances = auto.passing(state, steps, *limits.T, known=known, seed=job.seed)
    chances = np.where(np.isnan(lower) & np.isnan(upper), np.nan, chances)
    return {"p_limit": chances, "limit_lower": lower, "limit_upper": upper}
