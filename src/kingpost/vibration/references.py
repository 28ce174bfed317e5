"""What the reference sensors of two setups say: which modes are the same, and at what scale.

`sizes` is each sensor's usual reading throughout.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from scipy.special import chdtri

from kingpost.vibration.modes import IdentifiedModes
from kingpost.vibration.pooling import assigned

# The values in this file are by judgement.
# How setups differ beyond their errors, for pairing: time passes, and sensors' masses move.
_COMMON_DRIFT, _OWN_DRIFT = 0.025, 0.01  # of log frequency: all modes together, and each besides
_SHAPE_DRIFT = 0.2  # of the references' part of a shape, made of unit length
_UNPAIRED = 16.0  # a sum of squared deviations
_CHANCE = 0.003  # that noise passes for motion at the references, or for disagreement there
_TWINS_APART = 0.05  # at most, as a share of their frequency
_TURNING = 0.15  # the deviation of a shape towards another's that marks the two as twins
_MOST_ALIKE = 0.9  # the MAC at the references up to which they tell twins apart
_RIDGE = 0.05  # of each variance, so that no correlation is leaned on as if it were exact
_ROUNDING = 1e-16  # a variance, for shapes of about unit length
_TRIAL_EXCESS = np.geomspace(1e-6, 2, 60)  # variances tried, over the mean squared disagreement


def sensor_sizes(setups: Sequence[IdentifiedModes]) -> np.ndarray:
    """Each sensor's usual reading, by which strains and displacements can be weighed together."""
    squares = np.vstack([setup.shapes**2 + setup.shape_sd**2 for setup in setups])
    means = np.nansum(squares, axis=0) / np.isfinite(squares).sum(axis=0).clip(1)
    return np.sqrt(means + _ROUNDING)


def _rows(modes: IdentifiedModes, mode: int, sensors: np.ndarray) -> np.ndarray:
    """Where a mode's values at the flagged sensors are in the covariance."""
    return mode * (1 + len(sensors)) + 1 + np.flatnonzero(sensors)


def _shape_at(
    modes: IdentifiedModes, mode: int, sensors: np.ndarray, sizes: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """A shape at the flagged sensors, in their usual readings, and its covariance."""
    rows, sizes = _rows(modes, mode, sensors), sizes[sensors]
    covariance = modes.covariance[np.ix_(rows, rows)] / np.outer(sizes, sizes)
    return modes.shapes[mode, sensors] / sizes, covariance + _ROUNDING * np.eye(len(rows))


def _references(first: IdentifiedModes, i: int, second: IdentifiedModes, j: int) -> np.ndarray:
    return np.isfinite(first.shapes[i]) & np.isfinite(second.shapes[j])


def log_variances(modes: IdentifiedModes) -> np.ndarray:
    return np.nan_to_num(modes.frequency_sd / modes.frequencies) ** 2


def partners_in(known: IdentifiedModes, setup: IdentifiedModes, sizes: np.ndarray) -> np.ndarray:
    """The known mode that each of the setup's is, or -1.

    A few references say less of a shape than a full record does, and nothing where they stand at
    its nodes, so likeness is judged against the shapes' own errors.
    """
    shifts = np.log(setup.frequencies[:, None] / known.frequencies)
    # Tables of shapes alone have only their order to go by.
    places = np.arange(len(setup))[:, None] - np.arange(len(known))
    shifts = np.where(np.isnan(shifts), _COMMON_DRIFT * places, shifts)
    variances = log_variances(setup)[:, None] + log_variances(known) + _OWN_DRIFT**2
    rough = shifts**2 / (variances + _COMMON_DRIFT**2)
    unlike = np.full(shifts.shape, _UNPAIRED)
    for j, i in np.argwhere(rough < _UNPAIRED).tolist():
        unlike[j, i] = _unlikeness(known, i, setup, j, sizes)
    rows, columns = assigned(rough + unlike, _UNPAIRED)
    common = np.median(shifts[rows, columns]) if len(rows) > 2 else 0
    rows, columns = assigned((shifts - common) ** 2 / variances + unlike, _UNPAIRED)
    index = np.full(len(setup), -1)
    index[rows] = columns
    return index


def _unlikeness(
    known: IdentifiedModes, i: int, setup: IdentifiedModes, j: int, sizes: np.ndarray
) -> float:
    shared = _references(known, i, setup, j)
    directions, covariance = [], _SHAPE_DRIFT**2 * np.eye(shared.sum())
    for shape, errors in _shape_at(known, i, shared, sizes), _shape_at(setup, j, shared, sizes):
        if not shape.any():
            return 0.0
        directions.append(shape / np.linalg.norm(shape))
        covariance += errors / (shape @ shape)
    first, second = directions
    gap = first - np.copysign(1, first @ second) * second
    return float(gap @ np.linalg.solve(covariance, gap))


def rough_scale(
    known: IdentifiedModes, i: int, setup: IdentifiedModes, j: int, sizes: np.ndarray
) -> float:
    """About what brings the setup's shape to the known one; NaN if the references are at rest."""
    shared = _references(known, i, setup, j)
    parts = _shape_at(known, i, shared, sizes), _shape_at(setup, j, shared, sizes)
    for shape, errors in parts:
        if not shape.any() or shape @ np.linalg.solve(errors, shape) < chdtri(len(shape), _CHANCE):
            return np.nan
    (first, _), (second, _) = parts
    return float(np.copysign(np.linalg.norm(first) / np.linalg.norm(second), first @ second))


def reconciled(
    both: IdentifiedModes, links: list[tuple[int, int]], sizes: np.ndarray
) -> IdentifiedModes:
    """The modes, given that each linked pair has one shape at the references.

    The second of a pair is free to change its scale.
    """
    if not links:
        return both
    covariance, values = both.covariance.copy(), both.values.ravel()
    firsts, seconds, freedoms = [], [], []
    for i, j in links:
        shared, present = _references(both, i, both, j), np.isfinite(both.shapes[j])
        firsts.append(_rows(both, i, shared))
        seconds.append(_rows(both, j, shared))
        free = [j, *_twin(both, j, [other for _, other in links], shared, sizes)]
        for mode in free:
            freedoms.append(np.zeros(len(values)))
            freedoms[-1][_rows(both, j, present)] = both.shapes[mode, present]
        # References that disagree show errors that the roving sensors must be taken to have too.
        excess = _disagreement(both, i, free, shared, sizes) / 2
        for mode in i, j:
            present = np.isfinite(both.shapes[mode])
            rows = _rows(both, mode, present)
            covariance[rows, rows] += excess * sizes[present] ** 2
    first, second = np.concatenate(firsts), np.concatenate(seconds)
    cross, free_changes = covariance[:, first] - covariance[:, second], np.transpose(freedoms)
    spread = cross[first] - cross[second]
    by_errors, by_freedoms = _least_squares(spread, free_changes[first] - free_changes[second])
    gain = cross @ by_errors + free_changes @ by_freedoms
    gain[:: both.values.shape[1]] = 0  # frequencies stay as their setups found them
    values = values - gain @ (values[first] - values[second])
    change = gain @ (cross - gain @ spread / 2).T
    shapes = values.reshape(both.values.shape)[:, 1:]
    return replace(both, shapes=shapes, covariance=covariance - change - change.T)


def _least_squares(spread: np.ndarray, free: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Maps from a gap of covariance `spread` to its weighted residual, and to its free terms."""
    sd = np.sqrt(np.diag(spread).clip(0) + _ROUNDING)
    outer = np.outer(sd, sd)
    precision = np.linalg.inv(spread / outer + _RIDGE * np.eye(len(sd))) / outer
    to_free = np.linalg.solve(free.T @ precision @ free, free.T @ precision)
    return precision - precision @ free @ to_free, to_free


def _twin(
    both: IdentifiedModes, mode: int, others: list[int], shared: np.ndarray, sizes: np.ndarray
) -> list[int]:
    """Any mode towards which this one is free to turn, if the references can show by how much.

    Two modes of one frequency come out turned differently in each setup. That turn is as free as
    the scale: were it averaged, many setups would seem to fix a direction that none of them does.
    """
    present = np.isfinite(both.shapes[mode])
    shape, errors = _shape_at(both, mode, present, sizes)
    gaps = abs(both.frequencies / both.frequencies[mode] - 1)
    near = [each for each in others if each != mode and gaps[each] < _TWINS_APART]
    for other in sorted(near, key=lambda each: gaps[each]):
        twin = both.shapes[other, present] / sizes[present]
        if np.isnan(twin).any():
            continue
        across = twin - shape * (shape @ twin) / (shape @ shape)
        turning = across @ errors @ across > _TURNING**2 * (across @ across) * (shape @ shape)
        first, second = shape[shared[present]], twin[shared[present]]
        if turning and (first @ second) ** 2 < _MOST_ALIKE * (first @ first) * (second @ second):
            return [other]
    return []


def _disagreement(
    both: IdentifiedModes, mode: int, free: list[int], shared: np.ndarray, sizes: np.ndarray
) -> float:
    """The variance per sensor that explains how a shape differs from any mix of the `free` ones."""
    shape, errors = _shape_at(both, mode, shared, sizes)
    errors = errors + _shape_at(both, free[0], shared, sizes)[1]
    freedom = len(shape) - len(free)
    if freedom < 1:
        return 0.0
    across = np.linalg.svd(both.shapes[free][:, shared] / sizes[shared])[2][len(free) :]
    variances, axes = np.linalg.eigh(across @ errors @ across.T)
    squares, variances = (axes.T @ across @ shape) ** 2, variances.clip(_ROUNDING)
    if np.sum(squares / variances) < chdtri(freedom, _CHANCE):
        return 0.0
    trials = squares.mean() * _TRIAL_EXCESS
    misfits = np.sum(squares / (variances + trials[:, None]), axis=1)
    return float(trials[np.argmax(misfits < freedom)])
