"""A channel's expected mean for each day, from models fitted on a reference period."""

import math
from typing import NamedTuple

import numpy as np

from kingpost.series.normal import choosing
from kingpost.series.normal.choosing import Causes, HeldCauses
from kingpost.series.normal.days import SHIFTED, Days, usual_reference
from kingpost.series.normal.fitting import LEAST_READINGS, Fit, fit, for_long_range
from kingpost.series.normal.jumps import EARLY_READINGS
from kingpost.series.normal.model import tabulate
from kingpost.series.normal.terms import TIME, TREND
from kingpost.series.normal.wander import strayed
from kingpost.units.durations import DAY, YEAR

# By judgement.
_PLAIN = 1.5  # deviations
_JOINING = 30  # readings that a cause which came after the reference period needs
_COVERING = 0.9  # of the days that a model left, on which a cause must be read to stand in
# The wander that a model allows is held within these multiples of the variance that it left.
_LEAST_WANDER, _MOST_WANDER = 1.0, 2.5
_MOST_OF_A_YEAR = 0.9 * YEAR
# A cause has left the range of a period if this share of its values is so many ranges beyond it.
_OFTEN, _MARGIN = 0.15, 0.2
_FOR_EVER = 1e6  # intervals


class Expectation(NamedTuple):
    """By day, in the channel's unit; NaN on days without a model. `fitted` is the last to apply."""

    mean: np.ndarray
    variance: np.ndarray
    fitted: Fit


def often_beyond(values: np.ndarray, low: float, high: float) -> bool:
    """Whether a cause is often well outside the range on which a model was fitted."""
    values, margin = values[np.isfinite(values)], _MARGIN * (high - low)
    return bool(np.mean((values < low - margin) | (values > high + margin)) > _OFTEN)


def default_reference(days: Days, causes: Causes, column: int, rows: np.ndarray) -> np.ndarray:
    """The first year of these rows, or their first half if that is shorter.

    No model can tell how a gauge responds at levels that it has not seen. So if a driver later
    leaves that year's range, as a reservoir does after a dry year, it is whole years for half of
    the rows' span, and more until they hold the range. The last year is always left to be judged.
    It is never lengthened past a jump in the column, which would then count as normal.
    It begins after a jump in the first readings, which would widen every interval.
    """
    early = np.flatnonzero(days.marks[rows[: EARLY_READINGS + 2], column] & SHIFTED)
    if len(early) and len(rows) - early[-1] >= 2 * LEAST_READINGS:
        rows = rows[early[-1] :]
    times, drivers = days.times[rows], days.means[rows][:, list(causes.drivers)].T
    span = math.floor((times[-1] - times[0] - _MOST_OF_A_YEAR) / YEAR) + 1
    longer = times[0] + np.arange(max(math.ceil(span / 2), 2), span) * YEAR - DAY
    usual = usual_reference(times)
    for end in (usual, *longer):
        if all(_holds_range(values, times <= end) for values in drivers):
            break
    jumps = days.times[(days.marks[:, column] & SHIFTED > 0) & (days.times > usual)]
    return rows[(times <= end) & (times < jumps.min(initial=np.inf))]


def _holds_range(values: np.ndarray, is_reference: np.ndarray) -> bool:
    """A driver that was not yet read counts as held, since it gets a period of its own."""
    seen = values[is_reference & np.isfinite(values)]
    return not len(seen) or not often_beyond(values, seen.min(), seen.max())


def fit_on(days: Days, held: HeldCauses, column: int, rows: np.ndarray, day: float) -> Fit | None:
    """The model of a column on these rows, with those of the causes that were read on them."""
    if len(rows) < LEAST_READINGS:
        return None
    chosen = choosing.choose(days, held, column, rows, still_read=False).causes
    terms = choosing.list_terms(days, held, chosen, rows, day).array()
    fitted = fit(days.between(0, rows[-1] + 1), column, terms, rows[0])
    # In under a year, levels cannot tell the season from a trend.
    if fitted and days.times[rows[-1]] - days.times[rows[0]] > _MOST_OF_A_YEAR:
        for_long_range(fitted)
    return fitted


def expect(
    days: Days, held: HeldCauses, column: int, reference: np.ndarray, day: float
) -> Expectation | None:
    """What a column should read, by a fit on the `reference` rows. None if they are too few.

    A cause that comes later joins from its first reading, and one that fails is done without.
    """
    fitted = fit_on(days, held, column, reference, day)
    if fitted is None:
        return None
    readings, known = days.means[:, column], np.isfinite(held.values)
    found = _applied(fitted, days, readings)
    for causes in _standing_in(held, known, np.isnan(found.mean) & np.isfinite(readings)):
        is_left = np.isnan(found.mean) & np.isfinite(readings)
        if is_left.any() and (other := fit_on(days, held.of_some(causes), column, reference, day)):
            found = _joined(_applied(other, days, readings), found)

    is_later = (np.arange(len(readings)) > reference[-1]) & np.isfinite(readings)
    is_new = known[reference].mean(axis=0) < 1 - _COVERING
    is_new &= known[is_later].sum(axis=0) >= _JOINING
    if is_new.any():
        rows = np.flatnonzero(np.isfinite(readings) & known[:, is_new].any(axis=1) & is_later)
        rows = rows[days.times[rows] <= usual_reference(days.times[rows])]
        other = fit_on(days, held, column, rows, day)
        if other and set(other.model.causes) & set(np.compress(is_new, held.causes.columns)):
            found = _joined(
                found, _continuing(_applied(other, days, readings), found, readings, rows)
            )
    return found


def _standing_in(held: HeldCauses, known: np.ndarray, is_left: np.ndarray) -> list[Causes]:
    """The causes that were read on the days left over, and then none."""
    is_read = known[is_left].sum(axis=0) >= _COVERING * is_left.sum()
    return [held.causes.among(np.compress(is_read, held.causes.columns).tolist()), Causes([], [])]


def _continuing(
    later: Expectation, earlier: Expectation, readings: np.ndarray, rows: np.ndarray
) -> Expectation:
    """A later model, which keeps any plain departure that the earlier one shows on its `rows`."""
    departure = np.nanmean(readings[rows] - earlier.mean[rows])
    kept = departure if departure**2 > _PLAIN**2 * np.nanmean(earlier.variance[rows]) else 0.0
    mean = np.where(np.arange(len(readings)) >= rows[0], later.mean - kept, np.nan)
    return Expectation(mean, later.variance, later.fitted)


def _joined(under: Expectation, over: Expectation) -> Expectation:
    applies = np.isfinite(over.mean)
    mean, variance = (np.where(applies, *pair) for pair in zip(over[:2], under[:2], strict=True))
    return Expectation(mean, variance, over.fitted)


def _applied(fitted: Fit, days: Days, readings: np.ndarray) -> Expectation:
    """One model on every day that its causes were read. Its mean departure in the fit is zero."""
    model, learned = fitted.model.copy(), fitted.readings.values
    normal, is_trend = model.normal[0], model.terms["curve"] == TREND
    foreseen = tabulate(model, days, foreseen=True)
    terms = np.where(is_trend, 0.0, foreseen.values[:, 1:] - learned[:, 1:].mean(axis=0))
    level = normal["centre"] + model.scale * learned[:, 0].mean()
    misses = learned[:, 0] - learned[:, 1:] @ model.terms["coefficient"]
    left = misses.var()
    allowed = normal["variance"] * strayed(normal["wander"], _FOR_EVER) / 2
    wander = np.clip(allowed, _LEAST_WANDER * left, _MOST_WANDER * left)
    doubt = ((terms @ fitted.covariance) * terms).sum(axis=1) + foreseen.conditions["doubt"]
    seen, caused = (
        values[:, 1:] @ np.where(model.terms["column"] == TIME, 0.0, model.terms["coefficient"])
        for values in (learned, foreseen.values)
    )
    usual = np.median(seen)
    doubt += (_share_missed(misses, seen - usual) * (caused - usual)) ** 2
    mean, variance = np.full((2, len(readings)), np.nan)
    mean[foreseen.rows] = level + model.scale * terms @ model.terms["coefficient"]
    variance[foreseen.rows] = model.scale**2 * (wander + doubt + foreseen.conditions["noise"])
    return Expectation(mean, variance, fitted)


def _share_missed(misses: np.ndarray, effects: np.ndarray) -> float:
    """By what share of the causes' effect a fit missed, beyond what it missed with none.

    A joint that is shut for most of the year is easy to foresee then. Its average miss says little
    of the few weeks in which it opens.
    """
    squares = effects**2 - np.mean(effects**2)
    slope = squares @ (misses - misses.mean()) ** 2 / max(squares @ squares, np.finfo(float).tiny)
    return math.sqrt(np.clip(slope, 0, 1))
