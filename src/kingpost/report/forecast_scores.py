"""The sections of a report that judge past forecasts."""

import numpy as np
import pandas as pd

from kingpost.forecasting.job import Job
from kingpost.forecasting.scores import NO_CHANGE, coverage, error_ratio
from kingpost.report.charts import chart, line
from kingpost.report.forecast_words import percent
from kingpost.report.page import Figure, Section, Table
from kingpost.units import spell_duration
from kingpost.words import counted, listed

_PUBLISHED_WINDOW = 10  # readings, as in Wan and Ni (2018)
# What fits a page, by judgement.
_MOST_LINES, _MOST_MARKERS, _MOST_TICKS, _TABLE_ROWS = 6, 30, 12, 40


def score_sections(job: Job, scores: pd.DataFrame, title: str) -> list[Section]:
    scores = scores[scores["forecasts"] > 0]
    if scores.empty:
        return []
    groups, errors, held = dict(list(scores.groupby("horizon"))), [], []
    steps, mode = list(groups), "lines+markers" if len(groups) < _MOST_MARKERS else "lines"
    for style, model in enumerate(scores["model"].unique()):
        ratios = [error_ratio(rows, model, NO_CHANGE) for rows in groups.values()]
        shares = [100 * coverage(rows, model) for rows in groups.values()]
        errors.append(line(steps, ratios, model, style, mode=mode))
        held.append(line(steps, shares, model, style, mode=mode))
    level, lengths = percent(job.method.level), scores["step_seconds"].unique()
    held.append(line([steps[0], steps[-1]], [100 * job.method.level] * 2, "promised", 5))
    length = spell_duration(lengths[0]) if len(lengths) == 1 else "each channel"
    across = f"Horizon (steps of {length})"
    whole = {"xaxis": {"dtick": 1} if steps[-1] < _MOST_TICKS else {}}
    lower = 'RMSE over that of "no change", as a geometric mean over channels. Lower is better.'
    promise = f"A {level} interval should hold {level} of readings."
    blocks = [
        chart(errors, across, "Error (ratio)", lower, yaxis={"rangemode": "tozero"}, **whole),
        chart(held, across, "Readings inside the interval (%)", promise, **whole),
    ]
    return [Section(title, [*blocks, _score_table(job, scores)])]


def _score_table(job: Job, scores: pd.DataFrame) -> Table:
    scores = scores.iloc[np.argsort(~scores["channel"].isin(job.shown).to_numpy(), kind="stable")]
    own, models = scores[scores["model"] == job.method.model], scores.groupby("model", sort=False)
    columns = {
        "Channel": own["channel"],
        "Unit": own["channel"].map(job.record.units.get),
        "Ahead": (own["horizon"] * own["step_seconds"]).map(spell_duration),
        **{f"RMSE, {model}": rows["rmse"].to_numpy() for model, rows in models},
        "CRPS": own["crps"],
        "Mean likelihood": own["mean_likelihood"],
        "Held (%)": (100 * own["coverage"]).round(1),
        "Forecasts": own["forecasts"],
    }
    caption = (
        f"The last four columns are for model {job.method.model}. RMSE and CRPS are in the "
        "channel's unit, and lower is better; mean likelihood is per unit, and higher is better."
    )
    return Table(pd.DataFrame(columns).dropna(axis=1, how="all"), caption, limit=_TABLE_ROWS)


def sweep_sections(swept: pd.DataFrame | None) -> list[Section]:
    if swept is None or swept.empty or not (swept["rmse"] > 0).any():
        return []
    names, origins = listed(swept["channel"].unique()), swept["forecasts"].max()
    tried = f"Each size was tried on {names}, from the same origins (up to {origins:,} a channel)."
    cost = 1e6 * swept.groupby("window")["seconds_per_fit"].mean()
    spent = "Processor time to fit and forecast from one origin. A small sample overstates it."
    charts = [
        _against_published(swept, "rmse", "RMSE", "lower"),
        _against_published(swept, "mean_likelihood", "Mean likelihood", "higher"),
        chart(
            [line(cost.index, cost, "time")], "Window (readings)", "Time (µs)", spent, height=240
        ),
    ]
    return [Section("Size of the window", [tried, *charts])]


def _against_published(swept: pd.DataFrame, key: str, title: str, better: str) -> Figure:
    table = swept.pivot(index=["horizon", "channel"], columns="window", values=key)
    logarithms = np.log(table.where(table > 0))
    relative = logarithms.sub(logarithms[_PUBLISHED_WINDOW], axis=0).groupby("horizon").mean()
    traces = [
        line(row.index, np.exp(row), counted(steps, "step"), style)
        for style, (steps, row) in enumerate(relative.head(_MOST_LINES).iterrows())
    ]
    caption = f"{title} against the published window of {_PUBLISHED_WINDOW}; {better} is better."
    return chart(traces, "Window (readings)", f"{title} (ratio)", caption, showlegend=True)
