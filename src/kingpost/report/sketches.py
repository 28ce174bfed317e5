"""Small charts against time, drawn as inline SVG so that hundreds of pages stay quick."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

_CANVAS = 1000  # units across and down, as in the template's viewBox
_MINUTE, _HOUR, _DAY = 60, 3600, 86400
# All by judgement.
_MARGIN = 0.08  # of the range of the values, above and below
_GAP = 5  # times the usual interval, over which the pen lifts
_MOST_VALUE_TICKS, _DATE_TICKS = 6, 4
_YEAR_SHOWN = 2e7  # seconds across, about eight months, from which dates have their year


def sketch(
    label: str,
    lines: Mapping[str, tuple[Any, np.ndarray]],
    band: tuple[Any, np.ndarray, np.ndarray] | None = None,
    levels: Mapping[str, float] | None = None,
) -> dict[str, Any] | None:
    """A chart against seconds for the template's `chart`, or None if there is nothing to draw.

    `lines` are times and values by style, `band` is times, lower and upper, and `levels` are
    horizontal lines by name. Paths are in units of the canvas, and labels in percent.
    """
    drawn = np.concatenate([*(values for _, values in lines.values()), *(band or ())[1:]])
    if not np.isfinite(drawn).any():
        return None
    low, high = float(np.nanmin(drawn)), float(np.nanmax(drawn))
    # A limit far from the readings would flatten them into a line.
    near = high - low
    levels = {name: at for name, at in (levels or {}).items() if low - near <= at <= high + near}
    low, high = min([low, *levels.values()]), max([high, *levels.values()])
    margin = _MARGIN * (high - low) or 0.01 * abs(high) or 1.0
    low, high = low - margin, high + margin
    first, last = min(x[0] for x, _ in lines.values()), max(x[-1] for x, _ in lines.values())

    def across(seconds: Any) -> Any:
        return _CANVAS * (seconds - first) / max(last - first, 1)

    def down(values: Any) -> Any:
        return _CANVAS * (high - values) / (high - low)

    outline = ""
    if band:
        x = across(band[0])
        outline = _path(np.r_[x, x[::-1]], down(np.r_[band[1], band[2][::-1]]))
    return {
        "label": label,
        "lines": {style: _path(across(x), down(y)) for style, (x, y) in lines.items()},
        "band": outline,
        "levels": [
            (f"{name} {at:g}" if at else name, 100 * down(at) / _CANVAS)
            for name, at in levels.items()
        ],
        "values": [(f"{tick:.9g}", 100 * down(tick) / _CANVAS) for tick in _value_ticks(low, high)],
        "dates": [(text, 100 * across(at) / _CANVAS) for text, at in _date_ticks(first, last)],
    }


def wall_seconds(times: Any) -> np.ndarray:
    """Dates as seconds on their own zone's clock, which is how the axis shows them."""
    return pd.DatetimeIndex(times).tz_localize(None).to_numpy("datetime64[s]").astype(float)


def _path(x: np.ndarray, y: np.ndarray) -> str:
    """The pen lifts over gaps much longer than usual; "h0" leaves a lone reading as a dot."""
    x, y = x[np.isfinite(y)], y[np.isfinite(y)]
    gaps = np.diff(x, prepend=-np.inf)
    usual = np.median(np.abs(gaps[1:])) if len(x) > 1 else 0
    lifted = np.abs(gaps) > _GAP * usual
    points = zip(lifted.tolist(), x.astype(int).tolist(), y.astype(int).tolist(), strict=True)
    return "".join([f"M{a} {b}h0" if lift else f"L{a} {b}" for lift, a, b in points])


def _value_ticks(low: float, high: float) -> Sequence[float]:
    """Round values, 1, 2 or 5 times a power of ten apart."""
    power = 10 ** np.floor(np.log10((high - low) / 5))
    widths = [power * size for size in (1, 2, 5, 10)]
    width = next(width for width in widths if (high - low) / width <= _MOST_VALUE_TICKS)
    # Adding zero turns -0.0 into 0.0.
    return [width * (count + 0.0) for count in np.arange(np.ceil(low / width), high / width)]


def _date_ticks(first: float, last: float) -> list[tuple[str, float]]:
    span = last - first
    unit = next((size for size in (_DAY, _HOUR, _MINUTE) if span >= 3 * size), 1)
    width = unit * max(1, np.ceil(span / unit / _DATE_TICKS))
    style = "%d %b %H:%M"
    if span > _YEAR_SHOWN:
        style = "%d %b %y"
    elif unit == _DAY:
        style = "%d %b"
    ticks = np.arange(np.ceil((first + span / 20) / unit) * unit, last - span / 20, width)
    return [(pd.Timestamp(tick, unit="s").strftime(style), tick) for tick in ticks]
