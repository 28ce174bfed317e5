"""The status page and a page per channel. Charts are small inline SVG, so hundreds stay quick."""

import hashlib
import re
import time
from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from kingpost.report.charts import labelled
from kingpost.report.page import Table, render
from kingpost.report.status import Status
from kingpost.words import spoken

_MOST_MODES, _MOST_EPISODES = 5, 15


def pages(status: Status) -> dict[str, str]:
    """HTML by file name. The status page comes last, so that its links never lead nowhere."""
    links = {name: _file_name(name) for name in status.channels.get("channel", ())}
    alarms, episodes = _rows_by(status.open_alarms, "subject"), _episodes(status.events)
    outlooks = _outlooks(status.forecast, status.limits)
    moments = _wall_seconds(status.recent.index), _wall_seconds(status.trail.index)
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
        decisions=Table(decided.rename(columns=str.capitalize), limit=30),
        kinds=status.open_alarms.groupby("subject")["kind"].unique().to_dict(),
    )
    return found


def _file_name(channel: str) -> str:
    """Safe on any file system, and distinct for names that differ only in case or symbols."""
    plain = re.sub(r"[^a-z0-9]+", "-", channel.lower())[:40].strip("-") or "channel"
    return f"channels/{plain}-{hashlib.sha256(channel.encode()).hexdigest()[:8]}.html"


def _rows_by(table: pd.DataFrame, column: str) -> dict[str, list[dict]]:
    """Plain rows, since a small table for each of hundreds of pages would cost seconds."""
    rows = defaultdict(list)
    for row in table.to_dict("records"):
        rows[row[column]].append(row)
    return rows


def _episodes(events: pd.DataFrame) -> dict[str, list[dict]]:
    if events.empty:
        return {}
    return _rows_by(events.groupby("channel").tail(_MOST_EPISODES).iloc[::-1], "channel")


def _outlooks(forecast: pd.DataFrame, limits: pd.DataFrame) -> dict[str, dict[str, Any]]:
    if forecast.empty:
        return {}
    seconds, values = (
        _wall_seconds(forecast["time"]),
        forecast[["mean", "lower", "upper"]].to_numpy(),
    )
    limited = _rows_by(limits, "channel")
    return {
        name: {"ahead": (seconds[rows], *values[rows].T), "limit": limited.get(name, [{}])[0]}
        for name, rows in forecast.groupby("channel").indices.items()
    }


def _charts(status: Status, row: Any, moments: tuple, outlook: dict[str, Any]) -> dict[str, Any]:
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
    table = table.groupby(np.arange(len(table)) // -(-len(table) // 400)).mean()
    when, centre = _wall_seconds(table["time"]), table["frequency"].median()
    if table["expected"].isna().all():
        return sketch(f"Mode {mode} (Hz)", {"reading": (when, table["frequency"].to_numpy())})
    lines = {
        "raw": (when, 100 * (table["frequency"] / centre - 1).to_numpy()),
        "reading": (when, 100 * ((table["frequency"] - table["expected"]) / centre).to_numpy()),
    }
    return sketch(f"Mode {mode}, {centre:.4g} Hz: change (%)", lines)


def sketch(
    label: str,
    lines: Mapping[str, tuple[Any, np.ndarray]],
    band: tuple[Any, np.ndarray, np.ndarray] | None = None,
    levels: Mapping[str, float] | None = None,
) -> dict[str, Any] | None:
    """A chart against seconds on a 1000 by 1000 canvas, with `lines` by style; None if empty."""
    drawn = np.concatenate([*(values for _, values in lines.values()), *(band or ())[1:]])
    if not np.isfinite(drawn).any():
        return None
    low, high = np.nanmin(drawn), np.nanmax(drawn)
    # A limit far from the readings would flatten them into a line.
    near = high - low
    levels = {name: at for name, at in (levels or {}).items() if low - near <= at <= high + near}
    low, high = min([low, *levels.values()]), max([high, *levels.values()])
    margin = 0.08 * (high - low) or 0.01 * abs(high) or 1.0
    low, high = low - margin, high + margin
    first, last = min(x[0] for x, _ in lines.values()), max(x[-1] for x, _ in lines.values())

    def across(seconds: Any) -> Any:
        return 1000 * (seconds - first) / max(last - first, 1)

    def down(values: Any) -> Any:
        return 1000 * (high - values) / (high - low)

    outline = ""
    if band:
        x = across(band[0])
        outline = _path(np.r_[x, x[::-1]], down(np.r_[band[1], band[2][::-1]]))
    return {
        "label": label,
        "lines": {style: _path(across(x), down(y)) for style, (x, y) in lines.items()},
        "band": outline,
        "levels": [
            (f"{name} {at:g}" if at else name, down(at) / 10) for name, at in levels.items()
        ],
        "values": [(f"{tick:.9g}", down(tick) / 10) for tick in _value_ticks(low, high)],
        "dates": [(text, across(at) / 10) for text, at in _date_ticks(first, last)],
    }


def _wall_seconds(times: Any) -> np.ndarray:
    return pd.DatetimeIndex(times).tz_localize(None).to_numpy("datetime64[s]").astype(float)


def _path(x: np.ndarray, y: np.ndarray) -> str:
    """The pen lifts over gaps much longer than usual; "h0" leaves a lone reading as a dot."""
    x, y = x[np.isfinite(y)], y[np.isfinite(y)]
    gaps = np.diff(x, prepend=-np.inf)
    lifted = np.abs(gaps) > 5 * np.median(np.abs(gaps[1:])) if len(x) > 1 else np.ones(len(x), bool)
    points = zip(lifted.tolist(), x.astype(int).tolist(), y.astype(int).tolist(), strict=True)
    return "".join([f"M{a} {b}h0" if lift else f"L{a} {b}" for lift, a, b in points])


def _value_ticks(low: float, high: float) -> Sequence[float]:
    power = 10 ** np.floor(np.log10((high - low) / 5))
    width = next(power * size for size in (1, 2, 5, 10) if (high - low) / (power * size) <= 6)
    return [width * (count + 0.0) for count in np.arange(np.ceil(low / width), high / width)]


def _date_ticks(first: float, last: float) -> list[tuple[str, float]]:
    span = last - first
    unit = next((size for size in (86400, 3600, 60) if span >= 3 * size), 1)
    width = unit * max(1, np.ceil(span / unit / 4))
    style = "%d %b %y" if span > 2e7 else "%d %b" if unit == 86400 else "%d %b %H:%M"
    ticks = np.arange(np.ceil((first + span / 20) / unit) * unit, last - span / 20, width)
    return [(pd.Timestamp(tick, unit="s").strftime(style), tick) for tick in ticks]
