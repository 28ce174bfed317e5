"""The terms that explain a channel: each is a curve of one cause, delayed, or a wave in time.

Terms come in groups, and the fit learns how much each group may matter. Prior variances are in
units of the channel's spread about its trend, squared, for one spread of the cause.
"""

from collections.abc import Iterable
from typing import Protocol

import numpy as np

from kingpost.series.causes import square_and_cube
from kingpost.series.compiling import compiled, record_dtype
from kingpost.series.normal.days import SHIFTED
from kingpost.units.durations import DAY, WEEK, YEAR

LINE, SQUARE, CUBE, BEND, KNEE, ABOVE, BELOW, SINE, COSINE, FADE, TREND = range(11)
BY_SINE, BY_COSINE = 11, 12  # a cause, times a yearly wave
TIME = -1  # in place of a column
FIXED = -1  # the group of terms whose prior is not learned

# By judgement, with the measured records of `python -m benchmarks detection` in view.
# Delays, in days. A few copies stand for any smooth delay between them.
_HEAT_DELAYS = ((1, 3, 9), (27, 81))
_WATER_DELAYS = ((1, 2, 4, 8), (16, 32, 64, 128))
_GRADIENT_DELAY, _CURVE_DELAYS = 2, (4, 16, 64)
_BENDS = 7  # evenly spaced, for a driver
_AT_ONCE, _DELAYED, _GRADIENT = 1.0, 0.3, 0.5
_BY_SEASON = 0.03  # a joint that cold has opened answers more to the water
_HEAT_CURVE, _CURVE, _BENT, _DELAYED_CURVE = 0.02, 0.1, 0.1, 0.03
# Of the change in slope beyond the range seen. A joint may open, or a drain start to flow.
_HEAT_OUTSIDE, _WATER_OUTSIDE, ANYTHING = 0.1, 3.0, 1e5
_RARE, _OUTSIDE_DELAY = 0.02, 8  # the share of readings at each end that count as outside; days
# The year's temperatures spread about three times as widely as a month's weather.
_OWN_SEASON, _SEASON_WITHOUT_CAUSES = 1.0, 9.0
_HALF_YEAR, _WEEKLY, _TREND = 0.1, 0.01, 1.0
_FADES, _FADED = (4, 20, 100), 5  # days, and after how many of them a start is forgotten
_SHIFT_DOUBT = 0.3  # of a delayed copy whose cause was given a new zero, in spreads of the cause
_GAP_DAYS = 60.0  # in which an unread cause may move by its whole spread

THERMOMETER_TERMS = 4 + sum(map(len, _HEAT_DELAYS))
GRADIENT_TERMS = 2
DRIVER_TERMS = 9 + sum(map(len, _WATER_DELAYS)) + _BENDS + len(_CURVE_DELAYS)
TIME_TERMS = 11 + len(_FADES)


class Term(Protocol):
    """Times are in seconds. The cause is first measured from `centre` in units of `scale`."""

    column: int
    curve: int
    knot: float  # where a curve bends, a wave's angular frequency, or a fade's time constant
    low: float  # the range of the cause that has been seen
    high: float
    centre: float
    scale: float
    delay: float  # the time constant of a first-order lag
    interval: float  # the usual time between the cause's readings
    group: int
    stated: float  # the coefficient's prior variance, before
    prior: float  # and after its group's is learned
    coefficient: float
    # These follow the cause from day to day.
    seen: float  # when it was last read; NaN before the first time
    undelayed: float
    value: float
    doubt: float  # the standard deviation that gaps leave in `value`


TERM = record_dtype(Term)


class TermList:
    """Collects one channel's terms. `day` is the seconds in a day of the record."""

    def __init__(self, day: float) -> None:
        self._day = day
        self._rows: list[tuple] = []
        self._groups, self._is_wary = 0, False
        self._drivers: list[int] = []
        self._cause: tuple[int, float, float, float, float, float] = (TIME, 0, 0, 0, 1, 0)

    def array(self) -> np.ndarray:
        terms = np.array(self._rows, TERM)
        if self._is_wary and self._drivers:
            is_outside = np.isin(terms["curve"], (ABOVE, BELOW)) & np.isin(
                terms["column"], self._drivers
            )
            terms["stated"][is_outside] = terms["prior"][is_outside] = ANYTHING
        return terms

    def distrust_outside(self) -> None:
        """Expect nothing of a driver outside its range, where a still gauge may start to move."""
        self._is_wary = True

    def thermometer(self, column: int, values: np.ndarray, interval: float) -> None:
        """The thermometer that a channel follows most closely."""
        self._lines(column, values, interval, _HEAT_DELAYS, _HEAT_OUTSIDE)
        self._group(_HEAT_CURVE, [(SQUARE, 0, 0)])

    def gradient(self, column: int, values: np.ndarray, interval: float) -> None:
        """A further thermometer. Its difference from the first is a gradient."""
        self._take(column, values, interval)
        self._group(_GRADIENT, [(LINE, 0, 0), (LINE, 0, _GRADIENT_DELAY)])

    def driver(self, column: int, values: np.ndarray, interval: float) -> None:
        """A cause such as the level of a reservoir, or rain."""
        self._drivers.append(column)
        low, high = self._lines(column, values, interval, _WATER_DELAYS, _WATER_OUTSIDE)
        self._group(_WATER_OUTSIDE, [(ABOVE, high, _OUTSIDE_DELAY)], learned=False)
        self._group(_CURVE, [(SQUARE, 0, 0), (CUBE, 0, 0)])
        knots = np.linspace(low, high, _BENDS + 2)[1:-1]
        self._group(_BENT, [(BEND, knot, 0) for knot in knots])
        # The fit moves this one to where a joint opens or a piezometer runs dry.
        self._group(_AT_ONCE, [(KNEE, high, 0)])
        self._group(_BY_SEASON, [(BY_SINE, 0, 0), (BY_COSINE, 0, 0)])
        self._group(_DELAYED_CURVE, [(SQUARE, 0, delay) for delay in _CURVE_DELAYS])

    def plain(self, column: int, values: np.ndarray, interval: float) -> None:
        """A column that the channel follows at once and in proportion."""
        self._take(column, values, interval)
        self._group(_AT_ONCE, [(LINE, 0, 0)], learned=False)

    def start(self, time: float, first_fitted: float) -> None:
        """What the causes did before they were first read, at `time`, fades from the channel."""
        self._cause = (TIME, 0, 0, time, min(self._day, DAY), 0)
        for days in _FADES:
            if first_fitted - time < _FADED * days * min(self._day, DAY):
                self._group(_DELAYED, [(FADE, days, 0)])

    def time(self, times: np.ndarray, interval: float) -> None:
        """The season, the working week and the trend, for readings `interval` apart."""
        season = _OWN_SEASON if self._rows else _SEASON_WITHOUT_CAUSES
        self._cause = (TIME, 0, 0, 0, 1, 0)
        if self._day > DAY / 2:
            self._group(season, _waves(YEAR, [1]))
            self._group(_HALF_YEAR * season, _waves(YEAR, [2]))
        if interval == DAY:
            self._group(_WEEKLY, _waves(WEEK, [1, 2, 3]))
        self._cause = (TIME, 0, 0, times.mean(), YEAR * min(self._day / DAY, 1), 0)
        self._group(_TREND, [(TREND, 0, 0)])

    def _take(self, column: int, values: np.ndarray, interval: float) -> tuple[float, float]:
        # A cause that has not yet moved is measured in its own unit.
        centre, scale = values.mean(), values.std() or 1.0
        low, high = (values.min() - centre) / scale, (values.max() - centre) / scale
        self._cause = (column, low, high, centre, scale, interval)
        return low, high

    def _lines(
        self,
        column: int,
        values: np.ndarray,
        interval: float,
        delays: Iterable[Iterable[int]],
        outside: float,
    ) -> tuple[float, float]:
        low, high = self._take(column, values, interval)
        self._group(_AT_ONCE, [(LINE, 0, 0)])
        for group in delays:
            self._group(_DELAYED, [(LINE, 0, delay) for delay in group])
        # Few readings bear on these, so they mostly add doubt outside the range seen.
        rare = np.sort(values)[[int(_RARE * len(values)), -1 - int(_RARE * len(values))]]
        below, above = (rare - self._cause[3]) / self._cause[4]
        self._group(outside, [(ABOVE, above, 0), (BELOW, below, 0)], learned=False)
        return low, high

    def _group(
        self, prior: float, shapes: list[tuple[int, float, float]], learned: bool = True
    ) -> None:
        column, *measures, interval = self._cause
        group = self._groups if learned else FIXED
        self._groups += learned
        for curve, knot, days in shapes:
            delay = days * min(self._day, DAY)
            fixed = (column, curve, knot, *measures, delay, interval, group, prior, prior, 0)
            self._rows.append((*fixed, np.nan, 0, 0, 0))


def outside(terms: np.ndarray) -> np.ndarray:
    """By term, how many spreads its cause is beyond the range seen; zero for most kinds of term."""
    margins = np.where(
        terms["curve"] == ABOVE, terms["high"] - terms["knot"], terms["knot"] - terms["low"]
    )
    is_edge = (terms["curve"] == ABOVE) | (terms["curve"] == BELOW)
    return np.where(is_edge, terms["value"] - margins, 0.0)


def _waves(period: float, orders: Iterable[int]) -> list[tuple[int, float, float]]:
    return [(wave, 2 * np.pi * order / period, 0) for order in orders for wave in (SINE, COSINE)]


@compiled
def curve_of(term: Term, cause: float) -> float:
    """The term's value once a cause has stood at this value for long."""
    cause = (cause - term.centre) / term.scale
    if term.curve == SQUARE:
        return square_and_cube(cause, term.low, term.high)[0]
    if term.curve == CUBE:
        return square_and_cube(cause, term.low, term.high)[1] / 3
    if term.curve in (BEND, KNEE):
        return abs(cause - term.knot) / 2
    if term.curve == ABOVE:
        return max(cause - term.knot, 0.0)
    if term.curve == BELOW:
        return max(term.knot - cause, 0.0)
    if term.curve == FADE:
        return np.exp(-max(cause, 0.0) / term.knot)
    if term.curve == SINE:
        return np.sin(term.knot * cause)
    if term.curve == COSINE:
        return np.cos(term.knot * cause)
    return cause


@compiled
def follow(term: Term, time: float, cause: float, marks: int) -> None:
    """Take in a day's reading of the cause. Between readings it is taken to move evenly."""
    new, elapsed = curve_of(term, cause), time - term.seen
    if term.curve >= BY_SINE:
        new *= np.sin(2 * np.pi * time / YEAR + (term.curve - BY_SINE) * np.pi / 2)
    if not term.delay or np.isnan(elapsed):
        term.value, term.doubt = new, 0.0
    elif marks & SHIFTED:
        # A thermometer's new zero does not soak in.
        term.value += new - term.undelayed
        term.doubt = max(term.doubt, _SHIFT_DOUBT)
    else:
        kept = np.exp(-elapsed / term.delay)
        trailing = (new - term.undelayed) * (1 - kept) * term.delay / elapsed
        term.value = new - trailing + kept * (term.value - term.undelayed)
        unread = max(elapsed - term.interval, 0.0) / (_GAP_DAYS * DAY)
        felt = min(elapsed / term.delay, term.delay / elapsed)
        term.doubt = kept * term.doubt + felt * min(unread, 1.0)
    term.seen, term.undelayed = time, new
