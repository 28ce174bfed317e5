"""Which of the model's modes each measured mode is, one to one."""

import numpy as np
from scipy.optimize import linear_sum_assignment

from kingpost.diagnosis.modal.instrumented import Instrumented, Reading
from kingpost.vibration import IdentifiedModes

UNPAIRED = -1
_FREQUENCY_SCALES = (0.02, 0.06, 0.18)


def assurance(measured: np.ndarray, computed: np.ndarray) -> np.ndarray:
    """The modal assurance criterion [measured, computed], over the sensors that each one has."""
    known = np.nan_to_num(measured)
    norms = np.sum(known**2, axis=1)[:, None] * (np.isfinite(measured) @ computed.T**2)
    return (known @ computed.T) ** 2 / np.maximum(norms, np.finfo(float).tiny)


def pair(
    measured: IdentifiedModes, model: Instrumented, reading: Reading, *, every: bool
) -> np.ndarray:
    """Each measured mode's partner. Unless `every` one must have one, poor matches are `UNPAIRED`.

    Costs are negative log odds against chance. How far frequencies may differ is chosen with the
    pairs, so a sound model and a badly damaged one need no different settings.
    """
    log_frequencies, shapes = reading.log_frequencies, reading.shapes
    # Errors in a shape are smooth along the structure, so many sensors count as a few.
    freedoms = np.clip(np.isfinite(measured.shapes).sum(axis=1) - 1, 0, 4)[:, None]
    blur = 0.003 + np.nansum(measured.shape_sd**2, axis=1)[:, None]
    shape_cost = freedoms / 2 * np.log(1 - assurance(measured.shapes, shapes).clip(0, 1) + blur)
    # A mode that hardly moves the sensors is seldom the one that they found.
    faint_cost = 0.5 * np.log1p((0.15 / np.maximum(model.visibility(reading), 1e-4)) ** 2)
    gaps = np.log(measured.frequencies)[:, None] - log_frequencies
    alone = np.where(np.eye(len(measured), dtype=bool), 5.5 - 1.6 * freedoms + 1e3 * every, np.inf)
    options = []
    for scale in _FREQUENCY_SCALES:
        gap_cost = 2 * np.log1p((gaps / scale) ** 2 / 3) + np.log(scale / 0.03)
        costs = np.hstack([gap_cost + shape_cost + faint_cost, alone])
        rows, partners = linear_sum_assignment(costs)
        options.append((costs[rows, partners].sum(), partners))
    partners = min(options, key=lambda option: option[0])[1]
    return np.where(partners < len(log_frequencies), partners, UNPAIRED)
