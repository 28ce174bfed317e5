"""A model's coefficients, delays, curves and wander, chosen by the evidence.

The evidence is the product of each reading's probability given those before it, so it rewards
skill in prediction and not closeness of fit.
"""

from typing import NamedTuple

import numpy as np

from kingpost.series.compiling import plain_kernel
from kingpost.series.normal import wander
from kingpost.series.normal.days import Days, usual_interval
from kingpost.series.normal.model import NORMAL, Model, Normal, Readings, tabulate
from kingpost.series.normal.regression import LEAST_VARIANCE, learn, posterior, weigh
from kingpost.series.normal.terms import KNEE, TREND
from kingpost.series.normal.wander import STATES, WANDERS

LEAST_READINGS = 6
# By judgement, with the measured records of `python -m benchmarks detection` in view.
_FIRST_WANDERS = np.array([5, 11, 18])  # one of each family in WANDERS
_BRIEF_WANDER, _LEVEL_SHARE = np.array([7]), 0.5  # for the long range
_SHORTLIST, _LEAST_WEIGHT = 4, 0.05  # wanders weighed with their own coefficients; and then kept
# A short record cannot show slow wander, so models with little of it start at worse odds.
_BRIEF = 0.3 * (WANDERS["noise"] + WANDERS["short"]) / (WANDERS["long"] + WANDERS["slope"])
_LOG_PRIORS = -2 * np.log(np.maximum(_BRIEF, 1)) - 2 * (WANDERS["long_memory"] < 0.95)
_RESTLESS = np.array([0.5, 1, 3, 10])  # the variance at the usual activity, over that at rest
_TAIL_FREEDOM = 6  # of the Student t by which those are compared
# No few delays and bends are exact. The share by which they may be wrong is that of the channel's
# spread which wanders in so many readings, within these bounds.
_ERROR_READINGS, _LEAST_ERROR, _MOST_ERROR = 10, 0.04, 0.1
# A gauge that shows little but noise, by this share of its variance, may answer to a higher water
# by so many times its spread.
_STILL, _WARY = 0.5, 100.0
_PASSES, _KNEES = 3, 60  # of MacKay's updates; and the places tried for a knee


class Fit(NamedTuple):
    """A model, the readings that it has just been run through, and what the fit left.

    `covariance` is that of the coefficients. `grams` are the products of the whitened reading and
    terms under each wander on the shortlist, whose `weights` are their probabilities.
    """

    model: Model
    readings: Readings
    covariance: np.ndarray
    grams: np.ndarray
    variances: np.ndarray
    weights: np.ndarray


def fit(
    days: Days, column: int, terms: np.ndarray, first: int = 0, held_out: int = 0
) -> Fit | None:
    """Fit a column from row `first` on, but for its last `held_out` readings.

    None if there are too few readings, or they do not vary.
    """
    model = Model(np.zeros(1, NORMAL), terms)
    normal = model.normal[0]
    normal["column"], normal["terms"] = column, len(terms)
    normal["scale"] = normal["interval"] = normal["calm"] = normal["variance"] = 1
    raw = tabulate(model, days, first)
    count = len(raw.rows) - held_out
    if count < LEAST_READINGS:
        return None
    raw = raw.between(0, count)
    spread, slope = _spread_and_slope(raw)
    if not spread > 0:
        return None
    normal["centre"], normal["scale"] = raw.values[0, 0], spread
    # A steady creep can be any number of times the spread about it.
    trend = terms["curve"] == TREND
    terms["stated"][trend] = np.maximum(
        terms["stated"][trend], (slope * terms["scale"][trend] / spread) ** 2
    )
    terms["prior"], terms["coefficient"] = terms["stated"], 0.0
    normal["interval"] = usual_interval(raw.conditions["time"])
    raw.values[:, 0] = (raw.values[:, 0] - normal["centre"]) / normal["scale"]
    raw.conditions["intervals"] /= normal["interval"]
    raw.conditions["noise"] /= normal["scale"] ** 2
    _solve(model, raw, _FIRST_WANDERS, passes=1)
    for place in np.flatnonzero(terms["curve"] == KNEE).tolist():
        _place_knee(model, raw, place)

    # With rough coefficients in hand, the activity and the doubts of each day are known.
    strayed = normal["variance"] * wander.strayed(normal["wander"], _ERROR_READINGS)
    normal["error"] = min(max(np.sqrt(strayed), _LEAST_ERROR), _MOST_ERROR)
    normal["wary"] = _WARY * min(max(strayed - _STILL, 0), 1)
    readings = tabulate(model, days, first)
    learned = readings.between(0, count)
    left = learned.values[:, :1] - learned.values[:, 1:] @ terms["coefficient"][:, None]
    _choose_restlessness(model, learned.conditions, left)
    innovations, logs = _whitened(model.normal, WANDERS, learned.conditions, left)
    squares = np.maximum((innovations**2).sum(axis=(1, 2)), LEAST_VARIANCE)
    rough = _LOG_PRIORS - (logs + count * np.log(squares)) / 2
    shortlist = np.argsort(-rough, kind="stable")[:_SHORTLIST]
    return Fit(model, readings, *_solve(model, learned, shortlist, _PASSES))


def for_long_range(fitted: Fit) -> None:
    """Move the coefficients towards those of a fit that trusts the readings' levels.

    Under a long-lived wander the evidence rests on changes from one reading to the next. A
    structure's response over years is not quite that over days, and both are wanted.
    """
    other, terms = fitted.model.copy(), fitted.model.terms
    _solve(other, fitted.readings, _BRIEF_WANDER, _PASSES)
    terms["coefficient"] += _LEVEL_SHARE * (other.terms["coefficient"] - terms["coefficient"])


def _spread_and_slope(readings: Readings) -> tuple[float, float]:
    """The readings' spread about a line that starts anew at every mark, and its mean slope."""
    # Days that were set aside are passed over.
    noise = readings.conditions["noise"]
    variance = readings.values[:, 0].var()
    if noise.max() > variance:
        kept = noise <= max(variance, np.median(noise))
        readings = Readings(*(table[kept] for table in readings))
    stretch = np.cumsum(readings.conditions["marks"] > 0)
    counts = np.maximum(np.bincount(stretch), 1)
    times, values = (
        series - (np.bincount(stretch, series) / counts)[stretch]
        for series in (readings.conditions["time"], readings.values[:, 0] - readings.values[0, 0])
    )
    slopes = np.bincount(stretch, times * values) / np.maximum(np.bincount(stretch, times**2), 1e-9)
    return float((values - slopes[stretch] * times).std()), float(
        times @ values / max(times @ times, 1e-9)
    )


def _place_knee(model: Model, readings: Readings, place: int) -> None:
    """Put a driver's one sharp bend where it raises the evidence most."""
    normal, terms, term = model.normal[0], model.terms, model.terms[place]
    cause = readings.values[:, 1 + np.argmax(terms["column"] == term["column"])]
    knots = np.linspace(term["low"], term["high"], _KNEES + 2)[1:-1]
    bends = np.abs(cause[:, None] - knots) / 2
    own = WANDERS[normal["wander"], None]
    (whitened,), _ = _whitened(
        model.normal, own, readings.conditions, np.c_[readings.values, bends]
    )
    known, tried = np.hsplit(whitened, [1 + len(terms)])
    coefficients, covariance = posterior(known.T @ known, terms["prior"], normal["variance"])
    shared = known[:, 1:].T @ tried
    unshared = (tried**2).sum(axis=0) - (shared * (covariance @ shared)).sum(axis=0) / normal[
        "variance"
    ]
    left = known[:, 0] - known[:, 1:] @ coefficients
    best = ((left @ tried) ** 2 / (np.abs(unshared) + normal["variance"] / term["prior"])).argmax()
    term["knot"], readings.values[:, 1 + place] = knots[best], bends[:, best]
    _solve(model, readings, normal["wander"][None], passes=1)


def _choose_restlessness(model: Model, conditions: np.ndarray, left: np.ndarray) -> None:
    """Set how far the unexplained variance follows the activity of the causes."""
    normal, usual = model.normal[0], conditions["activity"].mean()
    if not usual > 0:
        return
    own = WANDERS[normal["wander"], None]
    squares = _whitened(model.normal, own, conditions, left)[0][0, :, 0] ** 2
    shapes = 1 + np.outer(_RESTLESS, conditions["activity"] / usual)
    variances = shapes * (squares / shapes).mean(axis=1, keepdims=True) + LEAST_VARIANCE**2
    misfits = (_TAIL_FREEDOM + 1) * np.log1p(squares / variances / (_TAIL_FREEDOM - 2))
    share = _RESTLESS[(np.log(variances) + misfits).sum(axis=1).argmin()]
    normal["calm"], normal["restless"] = 1 / (1 + share), share / (1 + share) / usual


def _solve(
    model: Model, readings: Readings, choices: np.ndarray, passes: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """Choose among these wanders, and set the model's coefficients, variance and priors."""
    normal, terms = model.normal[0], model.terms
    whitened, logs = _whitened(model.normal, WANDERS[choices], readings.conditions, readings.values)
    grams = whitened.transpose(0, 2, 1) @ whitened
    # The first reading, and the first after each mark, only fix the level.
    count = max(len(readings.rows) - 1 - int(np.count_nonzero(readings.conditions["marks"])), 2)
    evidence, variances = weigh(grams, terms["stated"], count)
    evidence += _LOG_PRIORS[choices] - logs / 2
    best = evidence.argmax()
    covariance, variance, freedom = learn(grams[best], terms, variances[best], count, passes)
    normal["wander"], normal["variance"], normal["freedom"] = choices[best], variance, freedom
    weights = np.exp(evidence - evidence[best])
    likely = np.flatnonzero(weights > _LEAST_WEIGHT)
    weights, variances = weights[likely], variances[likely] * (variance / variances[best])
    return covariance, grams[likely], variances, weights / weights.sum()


def _whitened(
    normals: np.ndarray, wanders: np.ndarray, conditions: np.ndarray, values: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The innovations [wander, reading, series], and each filter's log determinant."""
    whitened, logs = np.repeat(values[None], len(wanders), axis=0), np.zeros(len(wanders))
    means = np.zeros((len(wanders), STATES, values.shape[1]))
    covariances = np.empty((len(wanders), STATES, STATES))
    _whiten_all(normals, wanders, conditions, covariances, means, whitened, logs)
    return whitened, logs


@plain_kernel
def _whiten_all(
    normals: np.ndarray,
    wanders: np.ndarray,
    conditions: np.ndarray,
    covariances: np.ndarray,
    means: np.ndarray,
    values: np.ndarray,
    logs: np.ndarray,
) -> None:
    normal: Normal = normals[0]
    for place in range(len(wanders)):
        wander.begin(wanders[place], covariances[place])
    # Each step waits for the last of its own filter, so the filters take turns.
    for row in range(len(conditions)):
        day = conditions[row]
        stir = normal.calm + normal.restless * day.activity
        for place in range(len(wanders)):
            covariance, series = covariances[place], values[place, row]
            total = wander.whiten(
                wanders[place], day, stir, normal.variance, covariance, means[place], series
            )
            logs[place] += np.log(total)
