"""A forecast or a backtest in a few sentences."""

import numpy as np
import pandas as pd

from kingpost.forecasting.job import Job, Method
from kingpost.forecasting.scores import NO_CHANGE, coverage, error_ratio
from kingpost.forecasting.walk import Walk
from kingpost.units import spell_duration
from kingpost.words import counted, listed, spoken

_RIVALS = {NO_CHANGE: '"no change"', "window": "the published window model"}


def forecast_answer(job: Job, walked: Walk) -> str:
    ends = walked.ahead.drop_duplicates("channel", keep="last").set_index("channel")
    reach = spell_duration(max(plan.horizons[-1] * plan.step for plan in job.schedules))
    lines = _limit_sentences(job, ends) if job.limits else []
    lines.append(
        f"{_model(job.method)} forecast {counted(len(ends), 'channel')} up to {reach} ahead:"
    )
    for name, row in ends.loc[list(job.shown)].iterrows():
        mean, lower, upper = rounded(row["upper"] - row["lower"], *row[["mean", "lower", "upper"]])
        interval = f"{percent(job.method.level)} interval {lower} to {upper}"
        lines.append(f"  {name} at {when(row['time'])}: {mean}{_unit(job, name)} ({interval})")
    if len(ends) > len(job.shown):
        lines.append(f"  and {len(ends) - len(job.shown)} more.")
    if skill := _skill(job.method, walked.scores):
        lines.append(f"On recent readings {skill}")
    if not job.drivers.empty:
        lines.append(
            f"Future values of {listed(job.drivers)} were supplied. The forecast, its "
            "intervals and its scores take them as exact."
        )
    end = job.record.seconds[-1]
    if stale := [plan.channel for plan in job.schedules if plan.seconds[-1] <= end - plan.step]:
        lines.append(f"Forecast from a last reading before the record's end: {listed(stale)}.")
    return "\n".join(lines + _cautions(job))


def backtest_answer(job: Job, walked: Walk) -> str:
    channels = counted(len({plan.channel for plan in job.schedules}), "channel")
    origins = counted(sum(len(plan.origins) for plan in job.schedules), "origin")
    skill = _skill(job.method, walked.scores) or "no forecast has a later reading to be checked by."
    lines = [
        f"{_model(job.method)} on {channels}: {skill}",
        f"{origins} took {walked.seconds[job.method.model]:.2f} s.",
    ]
    if job.schedules[0].pooled:
        lines.append("As published, horizon h is refitted every h readings and pools steps 1 to h.")
    if not job.drivers.empty:
        lines.append(
            f"Future values of {listed(job.drivers)} were supplied, as later measured. "
            "These scores hold only where they are known in advance."
        )
    return "\n".join(lines + _cautions(job))


def _skill(method: Method, scores: pd.DataFrame) -> str:
    if not (most := scores["forecasts"].max()):
        return ""
    ratios = {
        name: error_ratio(scores, method.model, name) for name in _RIVALS if name != method.model
    }
    errors = [
        f"{ratio:.2f} times that of {_RIVALS[name]}" for name, ratio in ratios.items() if ratio > 0
    ]
    held = coverage(scores, method.model)
    text = f"its error (RMSE) was {' and '.join(errors)}; " if errors else ""
    text += f"its {percent(method.level)} intervals held {held:.1%} of readings."
    if most < 50:
        return f"{text} That is from {counted(most, 'origin')}: too few to judge by."
    return text + " They are too narrow to rely on." * bool(1 - held > 2 * (1 - method.level))


def _limit_sentences(job: Job, ends: pd.DataFrame) -> list[str]:
    latest, lines = {plan.channel: plan.values[-1] for plan in job.schedules}, []
    for name, row in ends.dropna(subset="p_limit").nlargest(3, "p_limit").iterrows():
        lower, upper = job.limits[name]
        sides = [
            side for side in (f"below {lower:.10g}", f"above {upper:.10g}") if "nan" not in side
        ]
        lines.append(
            f"The probability that {name} reads {' or '.join(sides)}{_unit(job, name)} at any time "
            f"up to {when(row['time'])} is {spoken(row['p_limit'])}."
        )
        if np.isnan(lower) and latest[name] < upper < 0:
            lines.append(f"For readings below it, as in compression, write --limit={upper:.10g}:")
    if len(job.limits) > 3:
        lines.append(f"It is no higher for the other {counted(len(job.limits) - 3, 'channel')}.")
    passed = [
        name
        for name, (low, high) in job.limits.items()
        if latest[name] < low or latest[name] > high
    ]
    return lines + [f"Already past the limit at the last reading: {listed(passed)}."] * bool(passed)


def _cautions(job: Job) -> list[str]:
    plans, lines = {plan.channel: plan for plan in job.schedules}.values(), []
    for step in sorted({plan.step for plan in plans} - {job.step}):
        names = listed([plan.channel for plan in plans if plan.step == step])
        lines.append(f"A step is {spell_duration(step)} for {names}, read about that often.")
    if stuck := [plan.channel for plan in plans if _seems_stuck(plan.values)]:
        lines.append(f"The reading has stopped changing, so check the sensor: {listed(stuck)}.")
    return [*lines, *job.notes]


def _seems_stuck(values: np.ndarray) -> bool:
    """Constant throughout, or for far longer at the end than a coarse logger ever was before."""
    *earlier, last = np.diff(np.flatnonzero(np.diff(values)), prepend=-1, append=len(values) - 1)
    return not earlier or last > 5 * max(earlier)


def _model(method: Method) -> str:
    window = f"last {counted(method.window, 'reading')}, " * (method.model == "window")
    return f"Model {method.model}" + f" ({window}{method.kernel})" * (method.model != "auto")


def _unit(job: Job, name: str) -> str:
    return f" {unit}" if (unit := job.record.units.get(name)) else ""


def rounded(width: float, *values: float) -> list[str]:
    """Values to the digits that an interval of this width leaves meaningful."""
    if not width > 1e-9 * max(map(abs, values)) + 1e-20:
        return [f"{value:.8g}" for value in values]
    return [f"{value:z.{max(0, 2 - int(np.floor(np.log10(width))))}f}" for value in values]


def when(time: pd.Timestamp | float) -> str:
    if not isinstance(time, pd.Timestamp):
        return f"{time:.10g} s"
    clock = "%H:%M:%S.%f" if time.microsecond else "%H:%M:%S" if time.second else "%H:%M"
    return time.strftime(f"%Y-%m-%d {clock} %Z").strip()


def percent(level: float) -> str:
    return f"{100 * level:g}%"
