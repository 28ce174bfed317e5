"""How much a channel moves for one unit of a cause, and how soon."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from kingpost.series.normal.fitting import Fit
from kingpost.series.normal.model import Model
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
    model, terms, found = fitted.model, fitted.model.terms, []
    warmed = [cause for cause in model.causes if cause in thermometers]
    for cause in model.causes:
        own = terms[terms["column"] == cause][0]
        low, high = (own["centre"] + own["scale"] * own[end] for end in ("low", "high"))
        if high == low:
            continue
        slopes = _slopes(model, cause, low, high)
        if warmed and cause == warmed[0]:
            slopes += np.isin(terms["column"], warmed[1:]) * model.scale / terms["scale"]
        settled, times = slopes @ terms["coefficient"], terms["delay"].max() * _DELAYS
        reached = _reached(model, times[:, None]) @ (slopes * terms["coefficient"])
        soonest = np.argmax(reached * np.sign(settled) >= _MOST_OF_IT * abs(settled))
        against = warmed[0] if cause in warmed[1:] else None
        deviation = np.sqrt(slopes @ fitted.covariance @ slopes)
        delay = times[soonest] if soonest else 0.0
        found.append(Sensitivity(cause, against, settled, deviation, delay, low, high))
    return found


def effect(model: Model, cause: int, low: float, high: float, seconds: float) -> float:
    """The change for one unit of a cause between two of its values, after so many seconds."""
    return _reached(model, seconds) @ (
        _slopes(model, cause, low, high) * model.terms["coefficient"]
    )


def _slopes(model: Model, cause: int, low: float, high: float) -> np.ndarray:
    """Each term's settled change for one unit of the cause, times the channel's scale."""
    # Terms that turn with the season average out over the year.
    changes = [
        curve_of(term, high) - curve_of(term, low)
        if term.column == cause and term.curve < BY_SINE
        else 0.0
        for term in model.terms.view((np.record, TERM))
    ]
    return np.array(changes) * model.scale / (high - low)


def _reached(model: Model, seconds: np.ndarray | float) -> np.ndarray:
    return -np.expm1(-seconds / np.maximum(model.terms["delay"], 1e-9))
