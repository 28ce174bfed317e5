"""What the causes leave unexplained, and the Kalman filter that takes its memory out.

The wander is a short-lived part, plus a long-lived part that may have a slope of its own. Two more
states hold the changes that have been marked: a shift, and its rate. Filtering the readings and
the terms alike turns a regression with correlated errors into an ordinary one (Durbin and
Koopman, Time Series Analysis by State Space Methods, section 6.2).
"""

from functools import lru_cache
from typing import Protocol

import numpy as np

from kingpost.series.compiling import compiled, record_dtype
from kingpost.series.normal.days import DRIFTING, HALTED, SHIFTED

SHORT, LONG, SLOPE, SHIFT, RATE = range(5)
STATES = 5
_FREE_SHIFT, _FREE_RATE = 1e10, 1e7  # as good as infinite, and within double precision
_ONE_INTERVAL = 0.75  # from which a part of one counts as a whole
_MOST_INTERVALS = 250  # after which the wander has forgotten


class Wander(Protocol):
    """Variances added in one usual interval between readings, and the shares that outlast one."""

    noise: float
    short: float
    short_memory: float
    long: float
    long_memory: float
    slope: float
    slope_memory: float


class Conditions(Protocol):
    """What bears on the trust in one reading. Variances are in the model's unit."""

    time: float
    intervals: float  # usual ones, since the reading before
    marks: int
    activity: float  # the recent mean square change in the expected reading
    noise: float  # the variance from missing or noisy cells
    doubt: float  # the variance of the expected reading from unsettled delayed copies
    settling: float  # the part of that which turns into error in this interval


WANDER, CONDITIONS = record_dtype(Wander), record_dtype(Conditions)
# By judgement: from nearly white noise, through wander of days and weeks, to smooth curves.
WANDERS = np.array(
    [(1, 0, 0.5, long, 0.98, 0, 0.5) for long in (0.0002, 0.002, 0.02, 0.2)]
    + [
        (0.05, 1, memory, long, 0.98, 0, 0.5)
        for memory in (0.5, 0.75)
        for long in (0.002, 0.05, 0.4)
    ]
    + [(0.05, 1, 0.9, 0.02, 0.98, 0, 0.5)]
    + [(noise, 0, 0.5, 1, 0.98, 0, 0.5) for noise in (0.05, 0.7)]
    + [
        (noise, 0, 0.5, long, 0.985, 1, memory)
        for memory in (0.5, 0.8, 0.95)
        for noise, long in ((0.01, 0.01), (0.3, 1), (5, 5), (100, 10))
    ]
    + [(noise, 0, 0.5, 1, 0.9, 0, 0.5) for noise in (0.05, 0.7)]
    + [
        (noise, 0, 0.5, long, 0.88, 1, memory)
        for memory in (0.5, 0.8)
        for noise, long in ((0.01, 0.01), (0.3, 1), (5, 5))
    ],
    WANDER,
)


@compiled
def begin(wander: Wander, covariance: np.ndarray) -> None:
    """Fill `covariance` for the time before the first reading, when the level is unknown."""
    for row in range(STATES):
        for column in range(STATES):
            covariance[row, column] = 0.0
    slope = wander.slope / (1 - wander.slope_memory**2)
    both = wander.slope_memory * slope / (1 - wander.long_memory * wander.slope_memory)
    long = (wander.long + slope + 2 * wander.long_memory * both) / (1 - wander.long_memory**2)
    covariance[SHORT, SHORT] = wander.short / (1 - wander.short_memory**2)
    covariance[LONG, LONG], covariance[SLOPE, SLOPE] = long, slope
    covariance[LONG, SLOPE] = both
    covariance[SHIFT, SHIFT] = _FREE_SHIFT


@lru_cache(4 * len(WANDERS))
def strayed(place: int, intervals: float) -> float:
    """The variance between two readings so many usual intervals apart, under `WANDERS[place]`."""
    wander, covariance = WANDERS[place], np.empty((STATES, STATES))
    begin(wander.view((np.record, WANDER)), covariance)
    short, long, slope = (wander[f"{part}_memory"] for part in ("short", "long", "slope"))
    carried = (long**intervals - slope**intervals) / (long - slope) * covariance[LONG, SLOPE]
    lost = (1 - short**intervals) * covariance[SHORT, SHORT]
    lost += (1 - long**intervals) * covariance[LONG, LONG] - carried
    return float(2 * (wander["noise"] + lost))


@compiled
def whiten(
    wander: Wander,
    day: Conditions,
    stir: float,
    variance: float,
    covariance: np.ndarray,
    means: np.ndarray,
    values: np.ndarray,
) -> float:
    """Replace one reading of several series by their innovations, in standard deviations.

    `means` is [state, series]. Only the upper triangle of `covariance` is kept. The wander's
    variances are multiplied by `stir`, and are in units of `variance`. Returns the innovations'
    variance in that unit.
    """
    drifting, intervals = 0.0 if day.marks & HALTED else 1.0, day.intervals
    short, long, carried, slope = _age(wander, intervals, stir, covariance)
    for state in range(STATES):
        covariance[state, RATE] *= drifting
    if day.marks & DRIFTING:
        covariance[RATE, RATE] += _FREE_RATE
    # The rate is added to the shift on both sides of the covariance, so the order matters.
    covariance[SHIFT, SHIFT] += intervals * covariance[SHIFT, RATE]
    for state in range(SHIFT):
        covariance[state, SHIFT] += intervals * covariance[state, RATE]
    covariance[SHIFT, RATE] += intervals * covariance[RATE, RATE]
    covariance[SHIFT, SHIFT] += intervals * covariance[SHIFT, RATE] + day.settling / variance
    if day.marks & SHIFTED:
        covariance[SHIFT, SHIFT] += _FREE_SHIFT

    # Each state's covariance with the reading, which is the sum of three of them.
    cross = (
        covariance[SHORT, SHORT] + covariance[SHORT, LONG] + covariance[SHORT, SHIFT],
        covariance[SHORT, LONG] + covariance[LONG, LONG] + covariance[LONG, SHIFT],
        covariance[SHORT, SLOPE] + covariance[LONG, SLOPE] + covariance[SLOPE, SHIFT],
        covariance[SHORT, SHIFT] + covariance[LONG, SHIFT] + covariance[SHIFT, SHIFT],
        covariance[SHORT, RATE] + covariance[LONG, RATE] + covariance[SHIFT, RATE],
    )
    total = cross[SHORT] + cross[LONG] + cross[SHIFT] + stir * wander.noise + day.noise / variance
    precision, per_deviation = 1 / total, 1 / np.sqrt(total)
    for series in range(len(values)):
        rate = drifting * means[RATE, series]
        now_short = short * means[SHORT, series]
        now_long = long * means[LONG, series] + carried * means[SLOPE, series]
        now_shift = means[SHIFT, series] + intervals * rate
        innovation = values[series] - now_short - now_long - now_shift
        weight = innovation * precision
        values[series] = innovation * per_deviation
        means[SHORT, series] = now_short + cross[SHORT] * weight
        means[LONG, series] = now_long + cross[LONG] * weight
        means[SLOPE, series] = slope * means[SLOPE, series] + cross[SLOPE] * weight
        means[SHIFT, series] = now_shift + cross[SHIFT] * weight
        means[RATE, series] = rate + cross[RATE] * weight
    for row in range(STATES):
        for column in range(row, STATES):
            covariance[row, column] -= cross[row] * cross[column] * precision
    return total


@compiled
def _age(
    wander: Wander, intervals: float, stir: float, covariance: np.ndarray
) -> tuple[float, float, float, float]:
    """Carry the wander's covariance on by whole intervals, or by part of one.

    Returns what is left of the short part, the long part, the slope within that, and the slope.
    """
    short, long, carried, slope = 1.0, 1.0, 0.0, 1.0
    short_memory, long_memory, slope_memory = (
        wander.short_memory,
        wander.long_memory,
        wander.slope_memory,
    )
    share = 1.0
    if intervals < _ONE_INTERVAL:
        share = intervals
        short_memory, long_memory, slope_memory = (
            short_memory**share,
            long_memory**share,
            slope_memory**share,
        )
    stir *= share
    for _ in range(int(min(max(intervals + 0.5, 1.0), _MOST_INTERVALS))):
        # First the rows are carried on, and then the columns.
        for state in range(STATES):
            covariance[SHORT, state] *= short_memory
        covariance[LONG, LONG] *= long_memory
        covariance[LONG, LONG] += share * covariance[LONG, SLOPE]
        for state in range(SLOPE, STATES):
            covariance[LONG, state] *= long_memory
            covariance[LONG, state] += share * covariance[SLOPE, state]
            covariance[SLOPE, state] *= slope_memory
        covariance[SHORT, SHORT] *= short_memory
        for state in range(SLOPE):
            covariance[state, LONG] *= long_memory
            covariance[state, LONG] += share * covariance[state, SLOPE]
            covariance[state, SLOPE] *= slope_memory
        covariance[SLOPE, SLOPE] *= slope_memory
        covariance[SHORT, SHORT] += stir * wander.short
        covariance[LONG, LONG] += stir * wander.long
        covariance[SLOPE, SLOPE] += stir * wander.slope
        short, long = short * short_memory, long * long_memory
        carried, slope = carried * long_memory + share * slope, slope * slope_memory
    return short, long, carried, slope
