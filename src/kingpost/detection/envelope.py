"""A net under the models: a reading far outside all that its channel used to read.

A model learns from the readings, so it can learn a slow or early runaway as wander. This check has
no model. It compares each reading with the range seen up to 1, 2, 4 and more days ago, and allows
for how far the causes have left their own ranges since.
"""

from typing import Annotated, Protocol

import numpy as np

from kingpost.series.compiling import Floats, record_dtype
from kingpost.series.normal.choosing import Causes
from kingpost.units.durations import YEAR

# By judgement.
_AGES = 11  # powers of two, in days
_LEAST_DAYS, _LEAST_READINGS = 3, 8  # with readings that make a range, if each has many; if one
# A reading must be outside a range by so many widths, as many again for each width by which the
# causes are outside theirs, and so many for each time that the range's own span has passed since.
_WIDTHS, _AGEING = 3.0, 1.5
_DRIVER_OUTSIDE = 0.05  # widths, beyond which nothing is expected of any gauge
_TOGETHER, _YEARS = 0.1, 3  # of its span, within which a range began with theirs; or that it spans
RUN = 2  # readings in a row outside


class Envelope(Protocol):
    """One column's ranges, of its readings less its open changes. Times are in seconds."""

    # Each is its lowest and highest value, its first and last time, and its count of days.
    seen: Annotated[Floats, 5]
    newer: Annotated[Floats, _AGES, 5]  # as `seen` was at the last multiple of each age,
    older: Annotated[Floats, _AGES, 5]  # and at the one before
    low: float  # the tightest bounds that those give today
    high: float
    middle: float  # of the range that gives the nearer bound,
    width: float
    since: float  # and its last time
    run: int  # readings in a row outside the bounds


ENVELOPE = record_dtype(Envelope)
_EMPTY = (np.nan, np.nan, np.nan, np.nan, 0)


def clear(envelopes: np.ndarray, columns: int | slice) -> None:
    for name in ("seen", "newer", "older"):
        envelopes[name][columns] = _EMPTY
    envelopes["low"][columns], envelopes["high"][columns] = -np.inf, np.inf


def take_day(
    envelopes: np.ndarray,
    cells: np.ndarray,
    count: int,
    time: float,
    causes: Causes,
    least: np.ndarray,
) -> None:
    """Widen the ranges by the `count`th day's `cells[cell, column]`, and set the next bounds.

    `least` is the least width of each column's range.
    """
    seen, today = envelopes["seen"], np.fmin.reduce(cells, axis=0)
    read, top = np.isfinite(today), np.fmax.reduce(cells, axis=0)
    seen[:, 0], seen[:, 1] = np.fmin(seen[:, 0], today), np.fmax(seen[:, 1], top)
    seen[read, 2], seen[read, 3] = np.fmin(seen[read, 2], time), time
    seen[read, 4] += 1
    due = count % 2 ** np.arange(_AGES) == 0
    envelopes["older"][:, due] = envelopes["newer"][:, due]
    envelopes["newer"][:, due] = seen[:, None]

    low, high, first, last, days = np.moveaxis(envelopes["older"], 2, 0)
    width = np.maximum(high - low, least[:, None])
    with np.errstate(invalid="ignore", divide="ignore"):
        outside = np.maximum(np.maximum(low - today[:, None], top[:, None] - high), 0) / width
        ageing = (time - last) / (last - first)
    outside[~np.isfinite(outside)] = ageing[~np.isfinite(ageing)] = 0.0
    warmed = np.median(outside[causes.thermometers], axis=0) if causes.thermometers else 0.0
    reach = width * (_WIDTHS * (1 + warmed) + _AGEING * ageing)
    is_known = (days >= (_LEAST_DAYS if len(cells) > 1 else _LEAST_READINGS)) & (width > 0)
    is_known &= ~(outside[causes.drivers] > _DRIVER_OUTSIDE).any(axis=0)
    if causes.drivers:
        # A driver's range says what a gauge has been through only if they were read together.
        earliest = np.fmin.reduce(first[causes.drivers], axis=0)
        is_known &= (first - earliest < _TOGETHER * (last - first)) | (last - first > _YEARS * YEAR)
    reach = np.where(is_known, reach, np.inf)
    envelopes["low"] = np.fmax.reduce(low - reach, axis=1, initial=-np.inf)
    envelopes["high"] = np.fmin.reduce(high + reach, axis=1, initial=np.inf)
    nearest = np.arange(len(reach)), reach.argmin(axis=1)
    envelopes["middle"], envelopes["width"] = (low + high)[nearest] / 2, width[nearest]
    envelopes["since"] = last[nearest]


def outside(envelopes: np.ndarray, values: np.ndarray) -> np.ndarray:
    """Take in one cell's values. Returns the columns that have now been outside for long enough."""
    is_outside = (values < envelopes["low"]) | (values > envelopes["high"])
    envelopes["run"] = np.where(
        np.isnan(values), envelopes["run"], (envelopes["run"] + 1) * is_outside
    )
    return np.flatnonzero(is_outside & (envelopes["run"] >= RUN))
