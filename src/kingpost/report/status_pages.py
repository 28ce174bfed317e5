"""The status page and a page per channel. Charts are small inline SVG, so hundreds stay quick."""

import hashlib
import re
import time
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from kingpost.report.charts import labelled
from kingpost.report.page import Table, render
from kingpost.report.status import Status
from kingpost.words import spoken

_MOST_MODES = 5


def pages(status: Status) -> dict[str, str]:
    """HTML by file name. The status page comes last, so that its links never lead nowhere."""
    links = {name: _file_name(name) for name in status.channels.get("channel", ())}
    parts = {
        "alarms": _by(status.alarms, "subject"),
        "events": _by(status.events, "channel"),
        "forecast": _by(status.forecast, "channel"),
        "limits": _by(status.limits, "channel"),
    }
    common = {"status": status, "links": links, "written": time.time()}
    found = {
        links[row.channel]: render(
            "status-channel.html",
            title=row.channel,
            channel=row,
            **common,
            **_channel(status, row, **{key: part.get(row.channel) for key, part in parts.items()}),
        )
        for row in status.channels.itertuples()
    }
    decided = status.alarms.dropna(subset="who").sort_values("acknowledged", ascending=False)
    decided = decided[["id", "subject", "kind", "who", "acknowledged", "why"]]
    found["report.html"] = render(
        "status.html",
        title=status.name,
        **common,
        mode_charts=[_mode_chart(*each) for each in _by(status.modes, "mode").items()][
            :_MOST_MODES
        ],
        decisions=Table(decided.rename(columns=str.capitalize), limit=30),
        kinds=status.open_alarms.groupby("subject")["kind"].unique().to_dict(),
    )
    return found


def _file_name(channel: str) -> str:
    """Safe on any file system, and distinct for names that differ only in case or symbols."""
    plain = re.sub(r"[^a-z0-9]+", "-", channel.lower())[:40].strip("-") or "channel"
    return f"channels/{plain}-{hashlib.sha256(channel.encode()).hexdigest()[:8]}.html"


def _by(table: pd.DataFrame, column: str) -> dict[Any, pd.DataFrame]:
    return dict(list(table.groupby(column, sort=False))) if len(table) else {}


def _channel(status: Status, row: Any, **parts: pd.DataFrame | None) -> dict[str, Any]:
    alarms, events, forecast, limits = (
        parts[k] for k in ("alarms", "events", "forecast", "limits")
    )
    lines = {"reading": (status.recent.index, status.recent[row.channel].to_numpy())}
    band, levels, chance = None, {}, ""
    if forecast is not None:
        lines["expected"] = forecast["time"], forecast["mean"].to_numpy()
        band = forecast["time"], forecast["lower"].to_numpy(), forecast["upper"].to_numpy()
    if limits is not None:
        levels = {f"{side} limit": limits[side].iloc[0] for side in ("lower", "upper")}
        chance = "".join(map(spoken, limits["probability"].dropna()))
    trail = {"reading": (status.trail.index, status.trail[row.channel].to_numpy())}
    columns = ["kind", "start", "end", "size", "probability", "cause"]
    return {
        "alarms": [] if alarms is None else alarms[alarms["state"] == "open"].to_dict("records"),
        "chance": chance,
        "readings": sketch(labelled(row.channel, row.unit), lines, band, levels),
        "trail": sketch(labelled("Departure", row.unit), trail, None, {"baseline": 0.0}),
        "episodes": None
        if events is None
        else Table(events[columns].iloc[::-1].rename(columns=str.capitalize), limit=15),
    }


def _mode_chart(mode: int, table: pd.DataFrame) -> dict[str, Any] | None:
    """Departures from what temperature explains; the plain frequency until that is learned."""
    table = table.groupby(np.arange(len(table)) // -(-len(table) // 400)).mean()
    when, centre = table["time"], table["frequency"].median()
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
    """A chart against time on a 1000 by 1000 canvas, with `lines` by style; None if empty."""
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
    moments = {style: _wall_seconds(times) for style, (times, _) in lines.items()}
    first, last = min(x[0] for x in moments.values()), max(x[-1] for x in moments.values())

    def across(seconds: Any) -> Any:
        return 1000 * (seconds - first) / max(last - first, 1)

    def down(values: Any) -> Any:
        return 1000 * (high - values) / (high - low)

    outline = ""
    if band:
        x = across(_wall_seconds(band[0]))
        outline = _path(np.r_[x, x[::-1]], down(np.r_[band[1], band[2][::-1]]))
    return {
        "label": label,
        "lines": {style: _path(across(moments[style]), down(y)) for style, (_, y) in lines.items()},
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
