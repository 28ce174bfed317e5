"""A channel's steady trend, beyond its causes and its season."""

from typing import NamedTuple

import numpy as np

from kingpost.series.normal.days import DRIFTING, HALTED, SHIFTED
from kingpost.series.normal.fitting import Fit
from kingpost.series.normal.regression import posterior
from kingpost.series.normal.terms import COSINE, FIXED, SINE, TIME, TREND
from kingpost.units.durations import YEAR

_FLAT = 1e8  # a prior variance that holds nothing back
# By judgement. From this span on, the departure's own levels give the trend, in so many periods.
_LONG, _PERIODS = 2 * YEAR, 24
_DISTINCT = 1e-4  # the least share of a shape that the others must leave
_LEAST_FREEDOM = 6  # periods, beyond the level, the trend and the marked changes
# Between one period and the next, and equally likely: from no memory to nearly a random walk.
_CORRELATIONS = np.exp(-1 / np.geomspace(0.3, 300, 15))


class Trend(NamedTuple):
    """In the channel's unit for each year, with its standard deviation."""

    per_year: float
    deviation: float


def trend_of(fitted: Fit) -> Trend:
    """The trend of the readings that a model was run through."""
    times = fitted.readings.conditions["time"]
    over_years = _by_levels(fitted) if times[-1] - times[0] > _LONG else None
    return over_years or _by_the_wander(fitted)


def _by_levels(fitted: Fit) -> Trend | None:
    """A line through the departure's means over periods, with autoregressive errors.

    The wander is learned from one reading to the next, and says little of what happens over years.
    The correlation is integrated out with the restricted likelihood. None if periods are too few.
    """
    conditions, terms = fitted.readings.conditions, fitted.model.terms
    years = (conditions["time"] - conditions["time"][0]) / YEAR
    shapes = [np.ones(len(years))]
    for row in np.flatnonzero(conditions["marks"]):
        if conditions["marks"][row] & SHIFTED:
            shapes.append(years >= years[row])
        if conditions["marks"][row] & (DRIFTING | HALTED):
            shapes.append(np.maximum(years - years[row], 0.0))
    period = np.minimum((years / years[-1] * _PERIODS).astype(int), _PERIODS - 1)
    periods = np.unique(period)
    averaging = (period == periods[:, None]) / np.bincount(period)[periods, None]
    line, others = averaging @ years, averaging @ np.column_stack(shapes)
    # Marks within one period may coincide, or leave nothing of the line.
    basis, sizes, _ = np.linalg.svd(others, full_matrices=False)
    basis = basis[:, sizes > _DISTINCT * sizes[0]]
    design, freedom = np.column_stack([line, basis]), len(periods) - 1 - basis.shape[1]
    own = np.linalg.norm(line - basis @ (basis.T @ line))
    if freedom < _LEAST_FREEDOM or own < _DISTINCT * np.linalg.norm(line):
        return None
    departures = averaging @ fitted.model.departures(fitted.readings.values)
    caused = averaging @ fitted.readings.values[:, 1:] * (terms["curve"] != TREND)

    slopes, variances, logs = np.empty((3, len(_CORRELATIONS)))
    for which, correlation in enumerate(_CORRELATIONS):
        precision = np.linalg.inv(correlation ** np.abs(periods - periods[:, None]))
        information = design.T @ precision @ design
        covariance = np.linalg.inv(information)
        estimator = covariance @ design.T @ precision
        left = departures - design @ estimator @ departures
        squares = max(left @ precision @ left, np.finfo(float).tiny)
        # A cause that has itself moved one way leaves the doubt of its coefficient in the trend.
        confounded = fitted.model.scale * estimator[0] @ caused
        slopes[which] = estimator[0] @ departures
        variances[which] = covariance[0, 0] * squares / freedom
        variances[which] += max(confounded @ fitted.covariance @ confounded, 0.0)
        logs[which] = np.linalg.slogdet(precision)[1] - np.linalg.slogdet(information)[1]
        logs[which] -= freedom * np.log(squares)
    weights = np.exp((logs - logs.max()) / 2)
    weights /= weights.sum()
    mean = weights @ slopes
    return Trend(float(mean), float(np.sqrt(weights @ (variances + (slopes - mean) ** 2))))


def _by_the_wander(fitted: Fit) -> Trend:
    """The trend with a flat prior, averaged over the wanders that the evidence allows.

    Until a whole year has been seen, the readings cannot show that the channel has no season of
    its own. So in the deviation, that keeps at least its stated prior.
    """
    terms, times = fitted.model.terms, fitted.readings.conditions["time"]
    place = int(np.flatnonzero(terms["curve"] == TREND)[0])
    priors = terms["prior"].copy()
    if times[-1] - times[0] < YEAR:
        waves = np.isin(terms["curve"], (SINE, COSINE))
        priors[waves] = np.maximum(priors, terms["stated"])[waves]
    # While a cause runs one way, it may be behind all of the channel's movement.
    caused, whole = terms["column"] != TIME, fitted.readings.values[:, 0].var()
    if times[-1] - times[0] <= _LONG:
        priors[caused] = np.maximum(priors, whole * terms["stated"] * (terms["group"] != FIXED))[
            caused
        ]
    priors[place] = _FLAT
    sparing = np.where(terms["curve"] == TREND, _FLAT, terms["prior"])
    estimates, means, variances = np.empty((3, len(fitted.weights)))
    for which, (gram, variance) in enumerate(zip(fitted.grams, fitted.variances, strict=True)):
        estimates[which] = posterior(gram, sparing, variance)[0][place]
        coefficients, covariance = posterior(gram, priors, variance)
        means[which], variances[which] = coefficients[place], covariance[place, place]
    mean = fitted.weights @ estimates
    deviation = np.sqrt(fitted.weights @ (variances + (means - mean) ** 2))
    unit = fitted.model.scale * YEAR / terms["scale"][place]
    return Trend(float(mean * unit), float(deviation * unit))
