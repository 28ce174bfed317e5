"""How good forecasts were, and the forecast to beat: no change."""

import numpy as np
import pandas as pd
from scipy.special import ndtr, ndtri

from kingpost.forecasting.kernels import Columns
from kingpost.forecasting.schedule import Schedule

NO_CHANGE = "no change"
# How many of its own past errors set the interval of "no change". By judgement.
_FEWEST_ERRORS, _RECENT_ERRORS = 10, 500
_LARGEST_SCORE = 35  # The normal density underflows a little beyond this.


def with_interval(columns: Columns, level: float) -> Columns:
    """Normal forecasts with their central interval."""
    mean, sd = columns["mean"], columns["sd"]
    half = ndtri((1 + level) / 2) * sd
    return {"mean": mean, "sd": sd, "lower": mean - half, "upper": mean + half} | columns


def score(columns: Columns, observed: np.ndarray, level: float, pooled: bool = False) -> Columns:
    """Scores of each horizon, or of all together, over the forecasts that have a reading.

    Likelihood and CRPS take a forecast as normal, as Wan and Ni do. Pinball loss and coverage
    judge its interval as given.
    """
    error, sd = observed - columns["mean"], np.maximum(columns["sd"], 1e-30)
    checked, z = np.isfinite(error), error / sd
    axis = None if pooled else 0
    count = np.atleast_1d(checked.sum(axis))

    def average(values: np.ndarray) -> np.ndarray:
        return np.where(checked, values, 0).sum(axis) / np.where(count, count, np.nan)

    density = np.exp(-0.5 * z.clip(-_LARGEST_SCORE, _LARGEST_SCORE) ** 2) / np.sqrt(2 * np.pi)
    below, above, tail = columns["lower"] - observed, observed - columns["upper"], (1 - level) / 2
    outside = np.maximum(np.maximum(below, above), 0)
    return {
        "rmse": np.sqrt(average(error**2)),
        "mean_likelihood": average(density / sd),
        "crps": average(error * (2 * ndtr(z) - 1) + sd * (2 * density - 1 / np.sqrt(np.pi))),
        "coverage": average(outside == 0),
        # The mean quantile loss of the lower end, the median and the upper end.
        "pinball": average(abs(error) / 2 - tail * (below + above) + outside) / 3,
        "forecasts": count,
    }


def no_change(schedule: Schedule, due: np.ndarray, observed: np.ndarray) -> Columns:
    """The last reading, as uncertain as its own recent errors at that horizon have been."""
    seconds, values, origins = schedule.seconds, schedule.values, schedule.origins
    mean = np.repeat(values[origins, None], len(schedule.horizons), axis=1)
    # Until some errors are known, the changes so far are taken as a random walk's.
    rates = np.append(0, np.diff(values) ** 2 / np.diff(seconds) * schedule.step).cumsum()
    variance = (rates[origins] / np.maximum(origins, 1))[:, None] * schedule.horizons
    for column, errors in enumerate((observed - mean).T):
        checked = np.isfinite(errors)
        totals = np.append(0, errors[checked] ** 2).cumsum()
        last = np.searchsorted(due[checked, column], seconds[origins], side="right")
        first, enough = np.maximum(last - _RECENT_ERRORS, 0), last >= _FEWEST_ERRORS
        variance[enough, column] = (totals[last] - totals[first])[enough] / (last - first)[enough]
    return {"mean": mean, "sd": np.sqrt(variance)}


def error_ratio(scores: pd.DataFrame, model: str, rival: str) -> float:
    """The geometric mean, over channels and horizons, of one model's RMSE over another's."""
    ours, theirs = (scores["rmse"][scores["model"] == name].to_numpy() for name in (model, rival))
    compared = (ours > 0) & (theirs > 0)  # A constant channel has no ratio.
    return np.exp(np.log(ours[compared] / theirs[compared]).mean()) if compared.any() else np.nan


def coverage(scores: pd.DataFrame, model: str) -> float:
    """The share of readings that a model's intervals held, on channels that vary if any do."""
    own = scores[scores["model"] == model]
    varying = scores["rmse"][scores["model"] == NO_CHANGE].to_numpy() > 0
    own = own[varying] if varying.any() else own
    return (own["coverage"] * own["forecasts"]).sum() / own["forecasts"].sum()
