"""A shape measured at a few sensors, carried to the whole structure by a model's modes."""

import numpy as np

from kingpost.vibration.modes import IdentifiedModes
from kingpost.vibration.poles import TINY

# All by judgement.
_ROUNDING = 1e-12  # of the total variance, for a sensor that no model mode moves
_MODEL_ERROR = 0.3  # how far a model's squared frequency may be from the measured one
_MISFIT = 0.02  # of a sensor's usual motion, so that noise does not call up wild modes


def expanded(
    mode: IdentifiedModes, frequencies: np.ndarray, shapes: np.ndarray
) -> tuple[np.ndarray, float]:
    """The share of each model mode in one measured `mode`, and the share of it that they miss.

    `shapes` [sensor, model mode] are mass-normalised. Of all the mixes that agree with the
    sensors, this is the one that the least force would keep moving at the measured frequency.
    """
    known = np.isfinite(mode.shapes[0])
    measured, shapes = mode.shapes[0, known], shapes[known]
    variances = 1 / (((frequencies / mode.frequencies[0]) ** 2 - 1) ** 2 + _MODEL_ERROR**2)
    prior = (shapes * variances) @ shapes.T
    noise = _MISFIT**2 * np.diag(prior) + _ROUNDING * np.trace(prior) + TINY
    shares = variances * (shapes.T @ np.linalg.solve(prior + np.diag(noise), measured))
    return shares, float(np.linalg.norm(shapes @ shares - measured) / np.linalg.norm(measured))
