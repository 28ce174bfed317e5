"""Which of the model's modes each measured mode is, one to one."""

import numpy as np
from scipy.optimize import linear_sum_assignment

from kingpost.vibration import IdentifiedModes
from kingpost.vibration.pooling import CLOSE

UNPAIRED = -1
_FREQUENCY_SCALES = (0.02, 0.06, 0.18)
_PASSING_OVER = 0.3
_TURNED = 0.85  # below this MAC with either of two close modes, a shape does not say which it is
# Of a unit shape: a repeated mode takes in as much of its twin as improves on this error.
_MIXING_ERROR = 0.03


def assurance(measured: np.ndarray, computed: np.ndarray) -> np.ndarray:
    """The modal assurance criterion [..., measured, computed], over the sensors measured."""
    known = np.nan_to_num(measured)
    norms = np.sum(known**2, axis=1)[:, None] * (np.isfinite(measured) @ computed.mT**2)
    return (known @ computed.mT) ** 2 / np.maximum(norms, np.finfo(float).tiny)


def mixture(shape: np.ndarray, computed: np.ndarray, twins: np.ndarray, mode: int) -> np.ndarray:
    """Unit weights on the model's modes: `mode`, turned among its `twins` to face a shape."""
    weights, known = np.eye(len(computed))[mode], np.isfinite(shape)
    if twins.sum() > 1 and known.sum() > 1:
        seen = computed[np.ix_(twins, known)]
        scale = np.sum(seen**2, axis=1).max() + np.finfo(float).tiny
        hold = _MIXING_ERROR**2 * scale * np.diag(1.001 - weights[twins])
        turned = np.linalg.solve(seen @ seen.T + hold, seen @ shape[known])
        if turned.any():
            weights[twins] = turned / np.linalg.norm(turned)
    return weights


def pair(
    measured: IdentifiedModes,
    log_frequencies: np.ndarray,
    shapes: np.ndarray,
    visibility: np.ndarray,
    required: np.ndarray | bool,
) -> np.ndarray:
    """Each measured mode's partner. Unless one is `required`, a poor match is `UNPAIRED`.

    Costs are negative log odds against chance. How far frequencies may differ is chosen with the
    pairs, so a sound model and a badly damaged one need no different settings.
    """
    agreement = assurance(measured.shapes, shapes)
    gaps = np.log(measured.frequencies)[:, None] - log_frequencies
    # A shape that lies between two close modes suits either, and the frequencies must decide.
    close = np.abs(log_frequencies[:, None] - log_frequencies) < CLOSE
    for row, mode in enumerate(agreement.argmax(axis=1)):
        twins = close[mode] & (agreement[row] > 1 - _TURNED)
        if twins.sum() > 1 and agreement[row, mode] < _TURNED:
            turned = mixture(measured.shapes[row], shapes, twins, mode) @ shapes
            agreement[row, twins] = assurance(measured.shapes[[row]], turned[None])[0, 0]
    # Errors in a shape are smooth along the structure, so many sensors count as a few.
    freedoms = np.clip(np.isfinite(measured.shapes).sum(axis=1) - 1, 0, 4)[:, None]
    blur = 0.003 + np.nansum(measured.shape_sd**2, axis=1)[:, None]
    shape_cost = freedoms / 2 * np.log(1 - agreement.clip(0, 1) + blur)
    # A mode that hardly moves the sensors is seldom the one that they found.
    faint_cost = 0.5 * np.log1p((0.15 / np.maximum(visibility, 1e-4)) ** 2)
    alone = np.diag(5.5 - 1.6 * freedoms[:, 0] + 1e3 * np.asarray(required))
    alone[~np.eye(len(measured), dtype=bool)] = np.inf
    # A shape without a frequency is the lowest mode that looks like it.
    lowest_first = 0.05 * np.arange(len(log_frequencies))
    # A frequency without a shape is seldom found while many modes below it are missed.
    passed_over = np.arange(len(log_frequencies)) - np.arange(len(measured))[:, None]
    faint_cost = faint_cost + _PASSING_OVER * passed_over.clip(0) * (not freedoms.any())
    options = []
    for scale in _FREQUENCY_SCALES:
        gap_cost = 2 * np.log1p((gaps / scale) ** 2 / 3) + np.log(scale / 0.03)
        gap_cost = np.where(np.isnan(gaps), lowest_first, gap_cost)
        costs = np.hstack([gap_cost + shape_cost + faint_cost, alone])
        rows, partners = linear_sum_assignment(costs)
        options.append((costs[rows, partners].sum(), partners))
    partners = min(options, key=lambda option: option[0])[1]
    return np.where(partners < len(log_frequencies), partners, UNPAIRED)
