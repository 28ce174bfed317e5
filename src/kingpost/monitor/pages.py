"""The status page and a page per channel."""

import hashlib
import math
import re
import time
from collections import defaultdict
from typing import Any

import numpy as np
import pandas as pd

from kingpost.monitor.status import Status
from kingpost.report.charts import labelled
from kingpost.report.page import Table, render
from kingpost.report.sketches import sketch, wall_seconds
from kingpost.words import spoken

# What fits a page, by judgement.
_MOST_MODES, _MOST_EPISODES, _MOST_DECISIONS, _MODE_POINTS = 5, 15, 30, 400


def pages(status: Status) -> dict[str, str]:
    """HTML by file name. The status page comes last, so that its links never lead nowhere."""
    links = {name: _file_name(name) for name in status.channels.get("channel", ())}
    alarms, episodes = _rows_by(status.open_alarms, "subject"), _episodes(status.events)
    outlooks = _outlooks(status.forecast, status.limits)
    moments = wall_seconds(status.recent.index), wall_seconds(status.trail.index)
    common = {"status": status, "links": links, "written": time.time()}
    found = {
        links[row.channel]: render(
            "status-channel.html",
            title=row.channel,
            channel=row,
            **common,
            alarms=alarms.get(row.channel, []),
            episodes=episodes.get(row.channel, []),
            **_charts(status, row, moments, outlooks.get(row.channel, {})),
        )
        for row in status.channels.itertuples()
    }
    modes = status.modes.groupby("mode") if len(status.modes) else ()
    decided = status.alarms.dropna(subset="who").sort_values("acknowledged", ascending=False)
    decided = decided[["id", "subject", "kind", "who", "acknowledged", "why"]]
    found["report.html"] = render(
        "status.html",
        title=status.name,
        **common,
        mode_charts=[_mode_chart(*each) for each in modes][:_MOST_MODES],
        decisions=Table(decided.rename(columns=str.capitalize), limit=_MOST_DECISIONS),
        kinds=status.open_alarms.groupby("subject")["kind"].unique().to_dict(),
    )
    return found


def _file_name(channel: str) -> str:
    """Safe on any file system, and distinct for names that differ only in case or symbols."""
    plain = re.sub(r"[^a-z0-9]+", "-", channel.lower())[:40].strip("-") or "channel"
    return f"channels/{plain}-{hashlib.sha256(channel.encode()).hexdigest()[:8]}.html"


def _rows_by(table: pd.DataFrame, column: str) -> dict[str, list[dict[str, Any]]]:
    """Plain rows, since a small table for each of hundreds of pages would cost seconds."""
    rows = defaultdict(list)
    for row in table.to_dict("records"):
        rows[row[column]].append(row)
    return rows


def _episodes(events: pd.DataFrame) -> dict[str, list[dict[str, Any]]]:
    if events.empty:
        return {}
    return _rows_by(events.groupby("channel").tail(_MOST_EPISODES).iloc[::-1], "channel")


def _outlooks(forecast: pd.DataFrame, limits: pd.DataFrame) -> dict[str, dict[str, Any]]:
    if forecast.empty:
        return {}
    seconds = wall_seconds(forecast["time"])
    values = forecast[["mean", "lower", "upper"]].to_numpy()
    limited = _rows_by(limits, "channel")
    return {
        name: {"ahead": (seconds[rows], *values[rows].T), "limit": limited.get(name, [{}])[0]}
        for name, rows in forecast.groupby("channel").indices.items()
    }


def _charts(
    status: Status, row: Any, moments: tuple[np.ndarray, np.ndarray], outlook: dict[str, Any]
) -> dict[str, Any]:
    lines, band = {"reading": (moments[0], status.recent[row.channel].to_numpy())}, None
    if outlook:
        seconds, mean, lower, upper = outlook["ahead"]
        lines["expected"], band = (seconds, mean), (seconds, lower, upper)
    limit = outlook.get("limit", {})
    levels = {f"{side} limit": limit.get(side, np.nan) for side in ("lower", "upper")}
    trail = {"reading": (moments[1], status.trail[row.channel].to_numpy())}
    return {
        "chance": spoken(limit["probability"]) if pd.notna(limit.get("probability")) else "",
        "readings": sketch(labelled(row.channel, row.unit), lines, band, levels),
        "trail": sketch(labelled("Departure", row.unit), trail, None, {"baseline": 0.0}),
    }


def _mode_chart(mode: Any, table: pd.DataFrame) -> dict[str, Any] | None:
    """Departures from what temperature explains; the plain frequency until that is learned."""
    table = table.groupby(np.arange(len(table)) // math.ceil(len(table) / _MODE_POINTS)).mean()
    when, centre = wall_seconds(table["time"]), table["frequency"].median()
    if table["expected"].isna().all():
        return sketch(f"Mode {mode} (Hz)", {"reading": (when, table["frequency"].to_numpy())})
    lines = {
        "raw": (when, 100 * (table["frequency"] / centre - 1).to_numpy()),
        "reading": (when, 100 * ((table["frequency"] - table["expected"]) / centre).to_numpy()),
    }
    return sketch(f"Mode {mode}, {centre:.4g} Hz: change (%)", lines)
