"""What is kept of a fit once its large matrices are dropped."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from kingpost.diagnosis.modal.pairing import assurance, mixture
from kingpost.diagnosis.modal.updating import Local
from kingpost.diagnosis.modal.weighting import learned_spreads
from kingpost.vibration.pooling import CLOSE

WHOLE_STRUCTURE = ("modulus", "joint stiffness", "support stiffness", "common change")


@dataclass(frozen=True)
class Summary:
    """Means and deviations are of logarithms of factors.

    `scatter` [2, member] is what scatter and the unevenness of clusters add to each member.
    `pairs` has a row for each measured mode, with its partner in the model if it has one.
    """

    scatter: np.ndarray
    factors: dict[str, tuple[float, float]]
    spreads: dict[str, float]
    pairs: pd.DataFrame


def summarise(local: Local) -> Summary:
    comparison, by_setting = local.comparison, local.linear.by_setting
    spreads = learned_spreads(comparison, local.weighting.ratios)
    actions = {each.spread.name: each.action for each in comparison.nuisances}

    def posterior(columns: np.ndarray, variances: np.ndarray | float) -> np.ndarray:
        determined = variances * np.sum(local.weighting.whiten(columns) ** 2, axis=0)
        mean = variances * (local.optimum[1] @ columns)
        return np.array([mean, np.sqrt(variances * (1 - determined).clip(0))])

    members, variances = comparison.model.places["members"], comparison.unevenness(local.point) ** 2
    if (name := comparison.scatter_name) in actions:
        variances += spreads[name] ** 2 * actions[name].sum(axis=1)[members]
    factors = {
        name: tuple(posterior(by_setting @ actions[name], spreads[name] ** 2)[:, 0])
        for name in WHOLE_STRUCTURE
        if name in actions
    }
    pairs = _pairs(local, factors.get("common change", (0, 0))[0] / 2)
    return Summary(posterior(by_setting[:, members], variances), factors, spreads, pairs)


def _pairs(local: Local, common_shift: float) -> pd.DataFrame:
    observed, match = local.comparison.observed, local.match
    modes, shapes = observed.record, observed.modes.shapes
    columns = {
        "mode": np.arange(len(modes)) + 1,
        "frequency": modes.frequencies,
        "frequency_sd": np.where(np.isnan(modes.frequencies), np.nan, modes.frequency_sd),
        "damping": modes.damping,
    }
    # Close modes turn in their plane from record to record, which is no fault of the model.
    logs, computed = local.comparison.expected(match.predicted)
    close = np.abs(logs[match.partners, None] - logs) < CLOSE
    facing = [
        mixture(shape, computed, *each)
        for shape, *each in zip(shapes, close, match.partners, strict=True)
    ]
    agreement = assurance(shapes, np.array(facing) @ computed).diagonal()
    paired = {
        "model_mode": match.predicted.numbers[match.partners] + 1,
        "model_frequency": np.exp(match.values[:, 0] + common_shift),
        "mac": np.where(np.isfinite(shapes).sum(axis=1) > 1, agreement, np.nan),
    }
    for name, values in paired.items():
        columns[name] = np.full(len(modes), np.nan)
        columns[name][observed.kept] = values
    return pd.DataFrame(columns)
