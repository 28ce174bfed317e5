"""How much a channel moves for one unit of a cause, and how soon."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from kingpost.series.normal.fitting import Fit
from kingpost.series.normal.terms import BY_SINE, TERM, curve_of

_DELAYS = np.geomspace(1e-4, 4, 200)  # times the longest time constant
_MOST_OF_IT = 1 - np.exp(-1)


class Sensitivity(NamedTuple):
    """The settled change for one unit of the cause, between the `low` and `high` that were seen.

    `delay` is the seconds in which 63% of it comes about.
    """

    cause: int
    against: int | None  # the first thermometer, if this is a gradient
    per_unit: float
    deviation: float
    delay: float
    low: float
    high: float


def sensitivities(fitted: Fit, thermometers: Sequence[int]) -> list[Sensitivity]:
    """One for each of the model's causes, with the others held.

    The first thermometer's is for all of them warming together. Each other's is then a gradient's.
    """
    model, found = fitted.model, []
    terms = model.terms.view((np.record, TERM))
    warmed = [cause for cause in model.causes if cause in thermometers]
    for cause in model.causes:
        own = terms[terms["column"] == cause][0]
        low, high = own.centre + own.scale * own.low, own.centre + own.scale * own.high
        if high == low:
            continue
        slopes = np.array(
            [
                curve_of(term, high) - curve_of(term, low) if term.column == cause else 0
                for term in terms
            ]
        )
        slopes[terms["curve"] >= BY_SINE] = 0.0  # They average out over the year.
        slopes = slopes * model.scale / (high - low)
        if warmed and cause == warmed[0]:
            slopes += np.isin(terms["column"], warmed[1:]) * model.scale / terms["scale"]
        parts = slopes * terms["coefficient"]
        times = terms["delay"].max() * _DELAYS
        reached = -np.expm1(-times[:, None] / np.maximum(terms["delay"], 1e-9)) @ parts
        delay = times[np.argmax(reached * np.sign(parts.sum()) >= _MOST_OF_IT * abs(parts.sum()))]
        deviation = np.sqrt(slopes @ fitted.covariance @ slopes)
        found.append(
            Sensitivity(
                cause,
                warmed[0] if cause in warmed[1:] else None,
                parts.sum(),
                deviation,
                delay * (delay > times[0]),
                low,
                high,
            )
        )
    return found
