"""The reports of a forecast and of a backtest."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from kingpost.forecasting.schedule import spell
from kingpost.forecasting.scores import NO_CHANGE
from kingpost.forecasting.walk import Job, Walk
from kingpost.record import Record
from kingpost.report.charts import band, chart, labelled, line, points, thin
from kingpost.report.forecast_words import (
    counted,
    coverage,
    error_ratio,
    listed,
    percent,
    rounded,
    when,
)
from kingpost.report.page import Figure, Section, Table, page

_STRETCH, _MOST_HORIZONS = 240, 8
_PUBLISHED = (
    "Wan and Ni's zero-mean Gaussian process in time, with a {kernel} kernel and noise. Its "
    "hyperparameters maximise the marginal likelihood of {readings}, anew at each origin."
)
_METHODS = {
    "auto": "Model auto is a Gaussian process with a fading memory. It learns the trend, the cycles "
    "and the help of temperature and neighbouring channels from the record, and sets its intervals "
    "by its own past errors.",
    "window": "Model window is " + _PUBLISHED.replace("{readings}", "the last {window}"),
    "full": "Model full is " + _PUBLISHED.replace("{readings}", "all readings so far"),
    NO_CHANGE: '"No change" repeats the last reading, with intervals from its own recent errors.',
}


def forecast_page(job: Job, walked: Walk, table: pd.DataFrame, answer: str) -> str:
    charts = [
        _ahead(job, name, walked.ahead[walked.ahead["channel"] == name]) for name in job.shown
    ]
    sections = [
        *_limits(job, walked.ahead),
        Section("Forecasts", [*charts, *_unshown(job), _forecast_table(job, table)]),
        *_scores(job, walked.scores, "How well it forecast recent readings"),
        *_parts(job, walked),
        *_closing(job, walked),
    ]
    return page("Forecast", answer, sections)


def backtest_page(job: Job, walked: Walk, swept: pd.DataFrame | None, answer: str) -> str:
    charts = [chart for name in job.shown for chart in _against_readings(job, name, walked.past)]
    sections = [
        *_scores(job, walked.scores, "Scores"),
        Section("Forecasts against readings", [*charts, *_unshown(job)]),
        *_parts(job, walked),
        *([] if swept is None or swept.empty else [_sweep(job, swept)]),
        *_closing(job, walked),
    ]
    return page("Backtest", answer, sections)


def time_title(record: Record) -> str:
    zone = getattr(record.frame.index, "tz", None)
    return f"Time ({zone or 'as logged'})" if record.dated else "Time (s)"


def reading_notes(record: Record) -> list[Section]:
    first, last = record.frame.index[[0, -1]]
    files = listed([path.name for path in record.sources]) or "The record"
    extent = f"{files}: {counted(len(record.frame), 'row')} from {when(first)} to {when(last)}."
    return [Section("Record", [extent, *([list(record.notes[:30])] if record.notes else [])])]


def _over_time(
    job: Job, name: str, traces: Sequence[dict], caption: str, **layout: object
) -> Figure:
    return chart(
        traces,
        time_title(job.record),
        labelled(name, job.record.units.get(name)),
        caption,
        **layout,
    )


def _ahead(job: Job, name: str, curve: pd.DataFrame) -> Figure:
    readings = job.record.frame[name].dropna()
    recent = readings.iloc[-max(72, 3 * len(curve)) :]
    recent, curve = thin(recent, 600), curve.iloc[:: -(-len(curve) // 600)]
    # The band opens from the last reading, which also makes a single step visible.
    time = [recent.index[-1], *curve["time"]]
    lower, upper, mean = (
        np.append(readings.iloc[-1], curve[key]) for key in ("lower", "upper", "mean")
    )
    traces = [
        *band(time, lower, upper, f"{percent(job.level)} interval"),
        line(recent.index, recent, "readings"),
        line(time, mean, "forecast", 1),
    ]
    limits = [limit for limit in job.limits.get(name, ()) if np.isfinite(limit)]
    traces += [
        line([recent.index[0], time[-1]], [limit] * 2, f"limit {limit:g}", 2) for limit in limits
    ]
    return _over_time(job, name, traces, f"{name}, forecast from {when(readings.index[-1])}.")


def _forecast_table(job: Job, table: pd.DataFrame) -> Table:
    rows = [
        (
            labelled(row.channel, job.record.units.get(row.channel)),
            row.horizon,
            when(row.time),
            *rounded(row.upper - row.lower, row.mean, row.lower, row.upper),
        )
        for row in table.head(60).itertuples()
    ]
    more = " The rest are in forecast.csv." if len(table) > len(rows) else ""
    frame = pd.DataFrame(rows, columns=["Channel", "Steps", "Time", "Forecast", "Lower", "Upper"])
    return Table(
        frame,
        f"Forecasts with {percent(job.level)} intervals for the reading, noise included.{more}",
    )


def _limits(job: Job, ahead: pd.DataFrame) -> list[Section]:
    if not job.limits:
        return []
    ahead = ahead.dropna(subset="p_limit")
    ends = ahead.drop_duplicates("channel", keep="last").sort_values(
        "p_limit", ascending=False, kind="stable"
    )
    curves = [
        thin(ahead[ahead["channel"] == name].set_index("time")["p_limit"], 400)
        for name in ends["channel"][:6]
    ]
    traces = [
        line(
            curve.index,
            100 * curve,
            name,
            style,
            mode="lines+markers" if len(curve) < 30 else "lines",
        )
        for style, (name, curve) in enumerate(zip(ends["channel"], curves, strict=False))
    ]
    caption = "The share of simulated futures that have passed a limit by each time."
    figure = chart(
        traces,
        time_title(job.record),
        "Probability (%)",
        caption,
        yaxis={"range": [-2, 102]},
        showlegend=True,
    )
    columns = {
        "channel": "Channel",
        "limit_lower": "Lower limit",
        "limit_upper": "Upper limit",
        "time": "Up to",
        "p_limit": "Probability",
    }
    return [
        Section(
            "Limits",
            [
                figure,
                Table(
                    ends[list(columns)].rename(columns=columns),
                    "Limits are in each channel's unit.",
                ),
            ],
        )
    ]


def _against_readings(job: Job, name: str, past: pd.DataFrame) -> list[Figure]:
    rows = past[past["channel"] == name]
    if rows.empty:
        return []
    key = "refit_every" if "refit_every" in rows else "horizon"
    steps, step = rows[key].max(), next(plan.step for plan in job.schedules if plan.channel == name)
    rows = rows[rows[key] == steps].tail(_STRETCH).set_index("time").sort_index()
    readings = thin(job.record.frame[name].dropna().loc[rows.index[0] :], 600)
    traces = [
        *band(rows.index, rows["lower"], rows["upper"], f"{percent(job.level)} interval"),
        line(rows.index, rows["mean"], "forecast", 1),
        points(readings.index, readings, "readings", marker={"size": 3.5, "color": "#1b2430"}),
    ]
    reach = f"{'up to ' if key != 'horizon' else ''}{spell(steps * step)}"
    return [
        _over_time(job, name, traces, f"{name}: the last {len(rows)} forecasts made {reach} ahead.")
    ]


def _scores(job: Job, scores: pd.DataFrame, title: str) -> list[Section]:
    scores = scores[scores["forecasts"] > 0]
    if scores.empty:
        return []
    summary = pd.DataFrame(
        (
            model,
            horizon,
            error_ratio(rows, model, NO_CHANGE),
            100 * coverage(rows[rows["model"] == model]),
        )
        for horizon, rows in scores.groupby("horizon")
        for model in scores["model"].unique()
    ).set_axis(["model", "horizon", "ratio", "held"], axis=1)
    models = list(summary.groupby("model", sort=False))
    mode = "lines+markers" if summary["horizon"].nunique() < 30 else "lines"
    errors, held = (
        [
            line(rows["horizon"], rows[key], model, style, mode=mode)
            for style, (model, rows) in enumerate(models)
        ]
        for key in ("ratio", "held")
    )
    held.append(line(summary["horizon"].iloc[[0, -1]], [100 * job.level] * 2, "promised", 5))
    across = (
        f"Horizon (steps of {spell(job.step)})"
        if scores["step_seconds"].eq(job.step).all()
        else "Horizon (each channel's steps)"
    )
    whole = {"dtick": 1} if summary["horizon"].max() < 12 else {}
    blocks = [
        chart(
            errors,
            across,
            'RMSE over that of "no change" (ratio)',
            "Lower is better. Geometric mean over the channels.",
            xaxis=whole,
            yaxis={"type": "log", "tickformat": "~g"},
        ),
        chart(
            held,
            across,
            "Readings inside the interval (%)",
            f"A {percent(job.level)} interval should hold {percent(job.level)} of readings.",
            xaxis=whole,
        ),
        _score_table(job, scores),
    ]
    return [Section(title, blocks)]


def _score_table(job: Job, scores: pd.DataFrame) -> Table:
    rank = {
        name: number for number, name in enumerate(dict.fromkeys([*job.shown, *scores["channel"]]))
    }
    scores = scores.assign(rank=scores["channel"].map(rank)).sort_values(
        ["rank", "horizon"], kind="stable"
    )
    rmse = {model: rows["rmse"].to_numpy() for model, rows in scores.groupby("model", sort=False)}
    own = scores[scores["model"] == job.model]
    columns = {
        "Channel": [
            f"{name} ({unit})"
            if (unit := job.record.units.get(name)) and unit not in name
            else name
            for name in own["channel"]
        ],
        "Ahead": [spell(seconds) for seconds in own["horizon"] * own["step_seconds"]],
        **{f"RMSE, {model}": values for model, values in rmse.items()},
        "CRPS": own["crps"],
        "Mean likelihood": own["mean_likelihood"],
        "Held (%)": (100 * own["coverage"]).round(1),
        "Forecasts": own["forecasts"],
    }
    caption = (
        f"The last four columns are for model {job.model}. RMSE and CRPS are in the channel's unit, "
        "and lower is better; mean likelihood is per unit, and higher is better."
    )
    return Table(pd.DataFrame(columns), caption, limit=40)


def _parts(job: Job, walked: Walk) -> list[Section]:
    blocks: list[str | Figure] = []
    for name in job.shown:
        if name not in walked.parts or (parts := walked.parts[name].tail(2000)).empty:
            continue
        unit, traces, layout = job.record.units.get(name) or "unit as logged", [], {}
        parts = parts.loc[:, (parts != 0).any() | (parts.columns == parts.columns[0])]
        for row, (part, values) in enumerate(parts.items()):
            drawn, top, axis = (
                thin(values, 700),
                1 - row / parts.shape[1],
                f"{row + 1 if row else ''}",
            )
            traces.append(
                line(
                    drawn.index,
                    drawn,
                    part,
                    line={"width": 1, "color": "#0068a8"},
                    yaxis=f"y{axis}",
                )
            )
            domain = [top - 1 / parts.shape[1], top - 0.05]
            layout[f"yaxis{axis}"] = {
                "domain": np.clip(domain, 0, 1),
                "automargin": True,
                "zeroline": False,
                "title": {"text": unit, "font": {"size": 10}},
            }
        titles = [
            {
                "text": part,
                "x": 0,
                "y": 1 - row / parts.shape[1],
                "xref": "paper",
                "yref": "paper",
                "yanchor": "top",
                "showarrow": False,
            }
            for row, part in enumerate(parts)
        ]
        caption = f"{name}: each reading is the sum of these parts, as they were known at the time. {walked.findings[name]}"
        anchor = {"anchor": f"y{axis}"}
        blocks.append(
            chart(
                traces,
                time_title(job.record),
                unit,
                caption,
                height=80 + 100 * parts.shape[1],
                showlegend=False,
                annotations=titles,
                xaxis=anchor,
                **layout,
            )
        )
    return [Section("What the readings are made of", blocks)] if blocks else []


def _sweep(job: Job, swept: pd.DataFrame) -> Section:
    names, origins = list(swept["channel"].unique()), swept["forecasts"].max()
    blocks: list[str | Figure] = [
        f"Windows of 1 to 30 readings, each tried on {listed(names)} from the same origins (up to {origins:,} a channel)."
    ]
    horizons = swept["horizon"].unique()[:_MOST_HORIZONS]
    for key, title in (("rmse", "RMSE"), ("mean_likelihood", "Mean likelihood")):
        table = swept[swept[key] > 0].pivot(
            index="window", columns=["horizon", "channel"], values=key
        )
        if 10 not in table.index:
            continue
        relative = np.exp(np.log(table / table.loc[10]).T.groupby("horizon").mean()).T
        traces = [
            line(relative.index, relative[steps], counted(steps, "step"), style)
            for style, steps in enumerate(horizons)
            if steps in relative
        ]
        caption = f"{title} against the published window of 10; {'lower' if key == 'rmse' else 'higher'} is better."
        blocks.append(
            chart(traces, "Window (readings)", f"{title} (ratio)", caption, showlegend=True)
        )
    cost = 1e6 * swept.groupby("window")["seconds_per_fit"].mean()
    caption = "Processor time to fit and forecast from one origin; a small sample overstates it."
    blocks.append(
        chart(
            [line(cost.index, cost, "time")],
            "Window (readings)",
            "Time a fit (µs)",
            caption,
            height=240,
        )
    )
    return Section("Size of the window", blocks)


def _unshown(job: Job) -> list[str]:
    count = len({plan.channel for plan in job.schedules})
    return (
        [f"{len(job.shown)} of {count} channels are drawn; --channel chooses others."]
        if count > len(job.shown)
        else []
    )


def _closing(job: Job, walked: Walk) -> list[Section]:
    window = counted(job.window, "reading")
    methods = [
        _METHODS[model].format(kernel=job.kernel, window=window)
        for model in walked.scores["model"].unique()
    ]
    later = "anything" if job.drivers is None else f"anything but {listed(list(job.drivers))}"
    promise = f"No forecast uses {later} later than its origin. Intervals assume that the structure goes on behaving as it has."
    return [Section("Method", [methods, promise]), *reading_notes(job.record)]
