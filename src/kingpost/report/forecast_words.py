"""A forecast or a backtest in a few sentences."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from kingpost.forecasting.schedule import spell
from kingpost.forecasting.scores import NO_CHANGE
from kingpost.forecasting.walk import Job, Walk

RIVALS = {NO_CHANGE: '"no change"', "window": "the published window model"}


def forecast_answer(job: Job, walked: Walk, notes: Sequence[str]) -> str:
    ends = walked.ahead.drop_duplicates("channel", keep="last").set_index("channel")
    reach = spell(max(plan.horizons[-1] * plan.step for plan in job.schedules))
    lines = [_limit_sentence(job, ends)] if job.limits else []
    lines.append(f"{_model(job)} forecast {counted(len(ends), 'channel')} up to {reach} ahead:")
    for name in job.shown:
        row = ends.loc[name]
        mean, lower, upper = rounded(row["upper"] - row["lower"], *row[["mean", "lower", "upper"]])
        interval = f"{percent(job.level)} interval {lower} to {upper}"
        lines.append(f"  {name} at {when(row['time'])}: {mean}{_unit(job, name)} ({interval})")
    if len(ends) > len(job.shown):
        lines.append(f"  and {len(ends) - len(job.shown)} more.")
    if skill := _skill(job, walked.scores):
        lines.append(f"On recent readings {skill}")
    if job.drivers is not None:
        lines.append(
            f"Future values of {listed(list(job.drivers))} were supplied. The forecast, its "
            "intervals and its scores take them as exact."
        )
    last = max(plan.seconds[-1] for plan in job.schedules)
    if stale := [
        plan.channel for plan in job.schedules if plan.seconds[-1] <= last - 2 * plan.step
    ]:
        lines.append(f"Stopped before the record ends, so forecast from earlier: {listed(stale)}.")
    return "\n".join([*lines, *_cautions(job), *notes])


def backtest_answer(job: Job, walked: Walk, notes: Sequence[str]) -> str:
    channels = counted(len({plan.channel for plan in job.schedules}), "channel")
    skill = _skill(job, walked.scores) or "no forecast has a later reading to be checked against."
    origins = counted(sum(len(plan.origins) for plan in job.schedules), "origin")
    lines = [
        f"{_model(job)} on {channels}: {skill}",
        f"{origins} in steps of {spell(job.step)} took {walked.seconds[job.model]:.3g} s.",
    ]
    if job.schedules[0].pooled:
        lines.append(
            "As published, horizon h is refitted every h readings and scored on steps 1 to h."
        )
    if job.drivers is not None:
        lines.append(
            f"Future values of {listed(list(job.drivers))} were supplied, as later measured. "
            "These scores hold only where they are known in advance."
        )
    return "\n".join([*lines, *_cautions(job), *notes])


def error_ratio(scores: pd.DataFrame, model: str, rival: str) -> float:
    """The geometric mean, over channels and horizons, of one model's RMSE over another's."""
    ours, theirs = (
        scores.loc[scores["model"] == name, "rmse"].to_numpy() for name in (model, rival)
    )
    compared = (ours > 0) & (theirs > 1e-9 * ours)  # A constant channel has no ratio.
    return np.exp(np.log(ours[compared] / theirs[compared]).mean()) if compared.any() else np.nan


def coverage(scores: pd.DataFrame) -> float:
    checked = scores["forecasts"].sum()
    return (scores["coverage"] * scores["forecasts"]).sum() / checked if checked else np.nan


def _skill(job: Job, scores: pd.DataFrame) -> str:
    own = scores[scores["model"] == job.model]
    if not own["forecasts"].any():
        return ""
    ratios = {
        words: error_ratio(scores, job.model, name)
        for name, words in RIVALS.items()
        if name != job.model
    }
    errors = " and ".join(
        f"{ratio:.2f} times that of {words}" for words, ratio in ratios.items() if ratio > 0
    )
    held = f"its {percent(job.level)} intervals held {coverage(own):.1%} of readings."
    text = f"its error (RMSE) was {errors}; {held}" if errors else held
    if own["forecasts"].max() < 50:
        return (
            f"{text} That is from {counted(own['forecasts'].max(), 'origin')}: too few to judge by."
        )
    if 1 - coverage(own) > 2 * (1 - job.level):
        text += " They are too narrow to rely on."
    return text


def _limit_sentence(job: Job, ends: pd.DataFrame) -> str:
    latest = {plan.channel: plan.values[-1] for plan in job.schedules}
    chances = ends["p_limit"].dropna().sort_values(ascending=False, kind="stable")
    lines = []
    for name, chance in chances.head(3).items():
        lower, upper = job.limits[name]
        sides = [
            f"{way} {value:.10g}"
            for way, value in (("below", lower), ("above", upper))
            if np.isfinite(value)
        ]
        passed = (
            " Its last reading is already there."
            if latest[name] < lower or latest[name] > upper
            else ""
        )
        odds = (
            "under 0.1%" if chance < 0.001 else "over 99.9%" if chance > 0.999 else f"{chance:.1%}"
        )
        lines.append(
            f"The probability that {name} reads {' or '.join(sides)}{_unit(job, name)} at any time "
            f"up to {when(ends.loc[name, 'time'])} is {odds}.{passed}"
        )
    if len(chances) > 3:
        lines.append(f"It is no higher for the other {counted(len(chances) - 3, 'channel')}.")
    return "\n".join(lines)


def _cautions(job: Job) -> list[str]:
    plans = {plan.channel: plan for plan in job.schedules}.values()
    lines = []
    for step in sorted({plan.step for plan in plans} - {job.step}):
        names = listed([plan.channel for plan in plans if plan.step == step])
        lines.append(f"A step is {spell(step)} for {names}, read about that often.")
    if constant := [plan.channel for plan in plans if np.ptp(plan.values) == 0]:
        lines.append(f"Constant throughout, so check the sensor: {listed(constant)}.")
    return lines


def _model(job: Job) -> str:
    details = {
        "window": f" (last {counted(job.window, 'reading')}, {job.kernel})",
        "full": f" ({job.kernel})",
    }
    return f"Model {job.model}{details.get(job.model, '')}"


def _unit(job: Job, name: str) -> str:
    return f" {unit}" if (unit := job.record.units.get(name)) else ""


def rounded(width: float, *values: float) -> list[str]:
    """Values to the digits that an interval of this width leaves meaningful."""
    if not width > 1e-9 * max(map(abs, values)) + 1e-12:
        return [f"{value:.8g}" for value in values]
    return [f"{value:z.{max(0, 2 - int(np.floor(np.log10(width))))}f}" for value in values]


def when(time: pd.Timestamp | float) -> str:
    if not isinstance(time, pd.Timestamp):
        return f"{time:.10g} s"
    clock = "%H:%M:%S.%f" if time.microsecond else "%H:%M:%S" if time.second else "%H:%M"
    return time.strftime(f"%Y-%m-%d {clock} %Z").strip()


def percent(level: float) -> str:
    return f"{100 * level:g}%"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def listed(names: Sequence[str], most: int = 6) -> str:
    return ", ".join(names[:most]) + (f" and {len(names) - most} more" if len(names) > most else "")
