"""A Gaussian process in time, as a sum of two-state terms, smoothed in linear time."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numba import njit

from kingpost.series import state_space
from kingpost.units.durations import DAY

# The terms that are tried. All values in this file are set by judgement.
_ROUGH_MEMORIES = (3, 30)  # in intervals between readings
_DRIFT_MEMORY = 10  # in lengths of the record
_SMOOTH_MEMORIES = (1.5, 6, 100)  # in intervals between readings
# Cycles as (period, the time over which their shape is kept), in days.
_CYCLES = (
    *((period, memory) for period in (1, 1 / 2) for memory in (2, 30)),
    *((1 / order, 10) for order in range(3, 7)),
    *((7 / order, 100) for order in (1, 2, 3, 6, 8)),
    *((365.25 / order, 3000) for order in (1, 2)),
)
_READINGS_A_CYCLE, _CYCLES_SEEN = 2.5, 2  # the fewest for which a cycle is tried
_DRIFT = len(_ROUGH_MEMORIES)  # The drift's place. It and the terms before it are never dropped.

# The fit of their variances, to readings of unit spread.
_FITTED_DAYS, _FITTED_READINGS = 10, (2500, 20_000)  # the latest, within these bounds
_FIRST_VARIANCE, _FIRST_DRIFT = 0.1, 3.0
_FIRST_NOISE = 0.1  # times the mean square change between readings
_ITERATIONS, _ITERATIONS_WITH_ALL = 16, 2
_GROWTH = (0.03, 30)  # bounds on the factor by which a variance changes in an iteration
_IDLE = 0.3  # degrees of freedom, below which a shrinking term is dropped
_LEAST_VARIANCE = 1e-11


class Term(NamedTuple):
    """A smooth term is a Matérn 3/2 process with its slope; the others are damped rotations."""

    memory: float  # seconds
    frequency: float = 0.0  # radians a second
    smooth: bool = False


@dataclass(frozen=True)
class Smoother:
    """`terms` has a `Term` in each row. `variances` are theirs, then that of the noise."""

    terms: np.ndarray
    variances: np.ndarray

    def smooth(
        self, seconds: np.ndarray, columns: np.ndarray, seen: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """Every column's mean at the rows not `seen`, from those seen, and its deviation."""
        transitions, spans = _transitions(self.terms, seconds)
        mean, variance, _, _ = _smooth(transitions, spans, self.variances, columns, seen)
        return mean, np.sqrt(variance)


def fit(seconds: np.ndarray, values: np.ndarray, step: float) -> Smoother:
    """The most likely variances for readings of unit spread, by fixed-point iteration.

    The likelihood's derivative by a variance is a data term less a determinant term, so the
    variance is multiplied by their ratio until they agree. Idle terms are dropped on the way.
    """
    terms = _candidate_terms(seconds)
    recent = slice(-int(np.clip(_FITTED_DAYS * DAY / step, *_FITTED_READINGS)), None)
    transitions, spans = _transitions(terms, seconds[recent])
    readings, seen = values[recent, None].copy(), np.ones(len(spans), bool)
    variances = np.full(len(terms) + 1, _FIRST_VARIANCE)
    variances[_DRIFT] = _FIRST_DRIFT
    variances[-1] = _FIRST_NOISE * np.mean(np.diff(values) ** 2) + 10 * _LEAST_VARIANCE
    for iteration in range(_ITERATIONS):
        _, _, data_term, determinant_term = _smooth(transitions, spans, variances, readings, seen)
        growth = np.clip(data_term / (determinant_term + 1e-300), *_GROWTH)
        kept = (variances * determinant_term > _IDLE) | (growth > 1)
        kept |= iteration < _ITERATIONS_WITH_ALL
        kept[: _DRIFT + 1] = kept[-1] = True
        variances = np.maximum(variances * growth, _LEAST_VARIANCE)[kept]
        terms, transitions = terms[kept[:-1]], transitions.compress(kept[:-1], axis=1)
    return Smoother(terms, variances)


def _candidate_terms(seconds: np.ndarray) -> np.ndarray:
    interval, length = np.median(np.diff(seconds)), seconds[-1] - seconds[0]
    terms = [Term(memory * interval) for memory in _ROUGH_MEMORIES]
    terms.append(Term(_DRIFT_MEMORY * length))
    terms += [Term(memory * interval, smooth=True) for memory in _SMOOTH_MEMORIES]
    for period, memory in DAY * np.array(_CYCLES):
        if _READINGS_A_CYCLE * interval < period < length / _CYCLES_SEEN:
            terms.append(Term(memory, frequency=2 * np.pi / period))
    return np.array(terms)


def _transitions(terms: np.ndarray, seconds: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The transitions `[span, term, 2, 2]` over each distinct span, and the span before each row.

    The first row follows an endless span, so it starts from the stationary prior.
    """
    distinct, spans = np.unique(
        np.diff(seconds, prepend=-1e18).astype(np.float32), return_inverse=True
    )
    memory, frequency, smooth = terms.T
    decay = np.minimum(distinct[:, None] / memory, 100)  # Nothing is left by then.
    angle = distinct[:, None] * frequency
    cosine, sine, shear = np.cos(angle), np.sin(angle), np.where(smooth, decay, 0.0)
    entries = np.stack([cosine + shear, sine + shear, -sine - shear, cosine - shear], axis=-1)
    return (entries * np.exp(-decay)[..., None]).reshape(*decay.shape, 2, 2), spans


@njit(cache=True, nogil=True, error_model="numpy", fastmath={"contract", "reassoc"})
def _smooth(
    transitions: np.ndarray,
    spans: np.ndarray,
    variances: np.ndarray,
    columns: np.ndarray,
    seen: np.ndarray,
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """A Kalman filter, then Bryson and Frazier's backward pass. A reading sums the even states.

    Returns each column's smoothed mean, their common variance, and the data and determinant terms
    of the derivative of the first column's likelihood by each of `variances`.
    """
    count, width = columns.shape
    size, noise = 2 * transitions.shape[1], variances[-1]
    mean, variance, crosses = np.zeros((count, width)), np.zeros(count), np.zeros((count, size))
    innovations = np.zeros(width)

    # The filter carries the covariance less the stationary one, which needs no process noise.
    states, reduction = np.zeros((size, width)), np.zeros((size, size))
    for row in range(count):
        state_space.apply_transition(transitions[spans[row]], states, reduction, False)
        cross = crosses[row]
        for i in range(0, size, 2):
            cross[i] += variances[i // 2]
            for j in range(size):
                cross[j] += reduction[i, j]
            for column in range(width):
                mean[row, column] += states[i, column]
        signal = 0.0
        for i in range(0, size, 2):
            signal += cross[i]
        variance[row] = max(signal, 0.0) + noise
        if seen[row]:
            for column in range(width):
                innovations[column] = columns[row, column] - mean[row, column]
            state_space.update_means(states, cross, variance[row], innovations)
            state_space.update_covariance(reduction, cross, variance[row])

    # The adjoint and its covariance, the information, sum up what later rows say of the state.
    adjoint, information = np.zeros((size, width)), np.zeros((size, size))
    weighted = np.zeros(size)
    data_term, determinant_term = np.zeros(len(variances)), np.zeros(len(variances))
    for row in range(count - 1, -1, -1):
        cross, inverse = crosses[row], 1 / variance[row]
        explained = state_space.cross_covariance(information, cross, weighted)
        for i in range(size):
            for column in range(width):
                mean[row, column] += cross[i] * adjoint[i, column]
        if seen[row]:
            precision = inverse + explained * inverse**2
            for column in range(width):
                innovations[column] = (columns[row, column] - mean[row, column]) * inverse
            for i in range(0, size, 2):
                for column in range(width):
                    adjoint[i, column] += innovations[column]
                for j in range(size):
                    correction = weighted[j] * inverse
                    information[i, j] -= correction
                    information[j, i] -= correction
                for j in range(0, size, 2):
                    information[i, j] += precision
            data_term[-1] += innovations[0] ** 2
            determinant_term[-1] += precision
        variance[row] = max(variance[row] - explained, noise)
        blocks = transitions[spans[row]]
        for i in range(size):
            term = i // 2
            for j in range(2 * term, 2 * term + 2):
                # A term's process noise is its variance times I - T @ T.T.
                process_noise = (1.0 if i == j else 0.0) - (
                    blocks[term, i % 2, 0] * blocks[term, j % 2, 0]
                    + blocks[term, i % 2, 1] * blocks[term, j % 2, 1]
                )
                data_term[term] += process_noise * adjoint[i, 0] * adjoint[j, 0]
                determinant_term[term] += process_noise * information[i, j]
        state_space.apply_transition(blocks, adjoint, information, True)
    return mean, variance, data_term, determinant_term
