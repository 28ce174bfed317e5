"""A channel's steady trend, beyond its causes and its season."""

from typing import NamedTuple

import numpy as np

from kingpost.series.normal.fitting import Fit, posterior
from kingpost.series.normal.terms import COSINE, FIXED, SINE, TIME, TREND
from kingpost.units.durations import YEAR

_FLAT = 1e8  # a prior variance that holds nothing back


class Trend(NamedTuple):
    """In the channel's unit for each year, with its standard deviation."""

    per_year: float
    deviation: float


def trend_of(fitted: Fit) -> Trend:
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
    if times[-1] - times[0] < 2 * YEAR:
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
