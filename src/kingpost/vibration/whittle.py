"""The spectral (Whittle) likelihood of an output-only record, maximised by Fisher scoring.

The spectrum is that of x' = Ax + Ke, y = Cx + e, with e white. Its lightly damped poles are the
modes; the others describe the colour of the loads and the noise, and modes outside the band.
Every sum over frequency lines has a closed form in the poles (of A), the zeros (of A - KC) and
the record's autocovariance, so that a step costs the same however long the record is.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.linalg import cholesky, solve_triangular
from scipy.sparse.linalg import LinearOperator, cg

from kingpost.vibration.poles import real_form, transformed

# All by judgement.
_DECAYS = 20  # a zero's memory is followed for this many time constants
_FEWEST_LAGS = 10 * _DECAYS  # that a zero's memory is allowed, however short the record
_CHUNK = 256  # lags summed at once

# Fisher scoring, damped as by Levenberg and Marquardt.
_STEPS = 20
_FIRST_RIDGE, _RIDGE_FALL, _RIDGE_RISE = 0.02, 2, 4
# A step is quiet if it gains less log likelihood than these two together.
_LEAST_GAIN, _LEAST_GAIN_PER_UNKNOWN = 2, 0.005
_QUIET_STEPS = 3  # in a row, that end the search
_INNER_TOLERANCE, _INNER_STEPS = 0.1, 40  # of the conjugate gradients that solve for one step

# Against rounding.
LOG_FLOOR = 1e-30  # added to a pole or zero, which may be exactly 0, before its logarithm
_FLATTEST = 1e-13  # the least information in any direction, over the most
_STATE_NUDGE = 1e-12  # of each state's variance


@dataclass(frozen=True)
class InnovationsModel:
    """The matrices A, C and K, and the covariance of e."""

    transition: np.ndarray
    output: np.ndarray
    gain: np.ndarray
    innovation: np.ndarray

    @cached_property
    def root(self) -> np.ndarray:
        return np.linalg.cholesky(self.innovation)

    @cached_property
    def modal(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Poles, shapes [sensor, pole], and gains [pole, sensor] from e made of unit variance."""
        poles, vectors = _eigen(self.transition)
        return poles, self.output @ vectors, np.linalg.solve(vectors, self.gain @ self.root)

    @cached_property
    def predictor(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Zeros, their outputs [sensor, zero] to e made of unit variance, and the map to them."""
        zeros, vectors = _eigen(self.transition - self.gain @ self.output)
        return zeros, np.linalg.solve(self.root, self.output @ vectors), np.linalg.inv(vectors)

    def whiten(self, lines: np.ndarray, angles: np.ndarray) -> np.ndarray:
        """Lines [line, sensor] of y, at these radians a sample, as those of standardised e."""
        zeros, outputs, back = self.predictor
        states = (lines @ (back @ self.gain).T) / (np.exp(1j * angles)[:, None] - zeros)
        return lines @ np.linalg.inv(self.root).T - states @ outputs.T


def _eigen(matrix: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    values, vectors = np.linalg.eig(matrix)
    return values.astype(complex), vectors.astype(complex)


def _inside(roots: np.ndarray, margin: float) -> np.ndarray:
    """Roots reflected into the unit circle, and kept this far from it."""
    radii = abs(roots).clip(0.5)
    return roots * np.minimum(np.minimum(1, radii**-2), (1 - margin) / radii)


def _stationary(roots: np.ndarray, drive: np.ndarray) -> np.ndarray:
    """The solution of X = diag(roots) X diag(roots)* + drive."""
    return drive / (1 - np.outer(roots, roots.conj()))


def _series(ahead: np.ndarray, zeros: np.ndarray) -> np.ndarray:
    """Sums of ahead[lag + 1] * zero ** lag, and their derivatives: [2, zero, sensor, sensor]."""
    flat = ahead[1:].reshape(len(ahead) - 1, -1)
    sums = np.zeros((2, len(zeros), flat.shape[1]), complex)
    logs = np.log(zeros + LOG_FLOOR)
    powers = np.exp(np.outer(logs, np.arange(_CHUNK)))
    for start in range(0, len(flat), _CHUNK):
        alive = np.flatnonzero(-logs.real * start < _DECAYS)
        if not len(alive):
            break
        part = flat[start : start + _CHUNK]
        terms = powers[alive, : len(part)] * np.exp(start * logs[alive, None])
        slopes = terms * (start + np.arange(len(part))) / (zeros[alive, None] + LOG_FLOOR)
        both = np.stack([terms, slopes])
        sums[:, alive] += both.real.copy() @ part + 1j * (both.imag.copy() @ part)
    return sums.reshape(2, len(zeros), *ahead.shape[1:])


def _fitted(
    closed: np.ndarray, gain: np.ndarray, ahead: np.ndarray
) -> tuple[InnovationsModel, np.ndarray]:
    """The best process with this A - KC and K, and the log likelihood's slope in K with A held.

    C is then a linear regression of y on the states.
    """
    zeros, vectors = _eigen(closed)
    zeros, back = _inside(zeros, _DECAYS / max(len(ahead), _FEWEST_LAGS)), np.linalg.inv(vectors)
    closed, inputs = ((vectors * zeros) @ back).real, back @ gain
    sums, slopes = _series(ahead, zeros)
    by_zero = np.einsum("zab,zb->az", sums, inputs)
    drive = inputs @ (ahead[0] @ inputs.conj().T / 2 + (by_zero * zeros).conj())
    states = (vectors @ _stationary(zeros, drive + drive.conj().T) @ vectors.conj().T).real
    cross = (by_zero @ vectors.T).real
    output = np.linalg.solve(states, cross.T).T
    process = InnovationsModel(closed + gain @ output, output, gain, ahead[0] - output @ cross.T)
    # The adjoint of the steps above.
    weighted = np.linalg.solve(process.innovation, output)
    seen = _stationary(zeros, vectors.T @ output.T @ weighted @ vectors.conj())
    seen = (back.T @ seen @ back.conj()).real
    pull = (gain.T @ seen @ closed - weighted) @ vectors
    pulled = np.einsum("az,zab->zb", pull, sums)
    gaps = zeros[:, None] - zeros
    divided = (pulled @ inputs.T - pull.T @ by_zero) / np.where(gaps == 0, 1, gaps)
    np.fill_diagonal(divided, np.einsum("az,zab,zb->z", pull, slopes, inputs))
    by_closed = seen @ (closed @ states + gain @ cross) + (back.T @ divided @ vectors.T).real
    by_gain = seen @ (gain @ ahead[0] + closed @ cross.T) + (back.T @ pulled).real
    return process, by_closed @ output.T - by_gain


def _gain_root(process: InnovationsModel, samples: float) -> np.ndarray:
    """A square root of the inverse information of K, were C known."""
    zeros, outputs, back = process.predictor
    seen = _stationary(_inside(zeros, 1 / samples), outputs.T @ outputs.conj())
    levels, axes = np.linalg.eigh((back.T @ seen @ back.conj()).real)
    return axes / np.sqrt(levels.clip(_FLATTEST * levels[-1]))


def _scoring(
    process: InnovationsModel, slope: np.ndarray, samples: float
) -> Callable[[float], np.ndarray]:
    """The next K as a function of the ridge, C being eliminated from the information."""
    poles, _, gains = process.modal
    zeros, outputs, back = process.predictor
    poles, root = _inside(poles, 1 / samples), _gain_root(process, samples)
    states = _stationary(poles, gains @ gains.conj().T)
    precision = np.linalg.inv(states + np.diag(_STATE_NUDGE * np.diag(states)))
    kernel, into = 1 / (1 - np.outer(zeros, poles)), back @ root

    def information(change: np.ndarray) -> np.ndarray:
        overlap = outputs @ (kernel * (into @ change @ gains.T))
        taken = into.T @ ((kernel * (outputs.T @ (overlap.conj() @ precision))) @ gains)
        return change - taken.real

    def next_gain(ridge: float) -> np.ndarray:
        target = root.T @ slope @ process.root

        def damped(flat: np.ndarray) -> np.ndarray:
            change = flat.reshape(target.shape)
            return (information(change) + ridge * change).ravel()

        operator = LinearOperator((target.size, target.size), damped, dtype=float)
        change, _ = cg(operator, target.ravel(), rtol=_INNER_TOLERANCE, maxiter=_INNER_STEPS)
        return process.gain + root @ change.reshape(target.shape) @ np.linalg.inv(process.root)

    return next_gain


def maximise(start: InnovationsModel, ahead: np.ndarray, samples: float) -> InnovationsModel:
    """Damped Fisher scoring. `ahead[lag]` is the mean of y[t + lag] y[t]' over the record."""

    def tried(gain: np.ndarray) -> tuple[float, InnovationsModel, np.ndarray]:
        try:
            trial, slope = _fitted(process.transition - gain @ process.output, gain, ahead)
            return samples * np.log(np.diag(trial.root)).sum(), trial, slope
        except np.linalg.LinAlgError:  # rounding, in a step that made two states alike
            return np.inf, process, np.zeros_like(gain)

    process = start
    cost, process, slope = tried(start.gain)
    next_gain, ridge, quiet = _scoring(process, slope, samples), _FIRST_RIDGE, 0
    for _ in range(_STEPS):
        lower, trial, slope = tried(next_gain(ridge))
        gained = lower < cost - _LEAST_GAIN - _LEAST_GAIN_PER_UNKNOWN * slope.size
        quiet = 0 if gained else quiet + 1
        if lower < cost:
            cost, process, ridge = lower, trial, ridge / _RIDGE_FALL
            next_gain = _scoring(process, slope, samples)
        else:
            ridge *= _RIDGE_RISE
        if quiet == _QUIET_STEPS:
            break
    return process


def _output_information(process: InnovationsModel, samples: float) -> tuple[np.ndarray, np.ndarray]:
    """Information per sample of a change in the shapes with A - KC held and K eliminated.

    Its rows are [pole, sensor], the two poles of a pair standing for the real and imaginary parts
    of the upper one's change. That is in units of the second result, by pole.
    """
    poles, _, gains = process.modal
    zeros, outputs, back = process.predictor
    sensors, order = outputs.shape
    # Eigenvalues come in conjugate pairs, the upper one first.
    upper, paired = np.flatnonzero(poles.imag >= 0), np.flatnonzero(poles.imag > 0)
    poles, zeros = _inside(poles, 1 / samples), _inside(zeros, 1 / samples)
    units = np.sqrt((1 - abs(poles) ** 2) / np.sum(abs(gains) ** 2, axis=1))
    drive = (gains @ gains.conj().T) * np.outer(units, units)
    states = _stationary(poles, drive)
    coupling = (outputs / (1 - np.outer(poles, zeros))[:, None, :]).reshape(-1, order)
    coupling = coupling @ (back @ _gain_root(process, samples))
    adjoint, each = coupling.conj().T, np.arange(sensors)
    matrix = np.empty((order, sensors, order, sensors))
    for i in upper:
        row = (coupling[i * sensors : (i + 1) * sensors] @ adjoint).reshape(sensors, order, sensors)
        row *= -drive[i, :, None]
        row[each, :, each] += states[i]
        first, second = row[:, paired], row[:, paired + 1]
        row[:, paired], row[:, paired + 1] = first + second, 1j * (second - first)
        matrix[i] = row.real
        if poles[i].imag > 0:
            matrix[i], matrix[i + 1] = 2 * row.real, -2 * row.imag
    return matrix.reshape(order * sensors, -1), units


def _factor(information: np.ndarray, ridge: float) -> np.ndarray:
    """A Cholesky factor. Spare states leave directions so flat that rounding can tip them."""
    while True:
        raised = information.copy()
        raised[np.diag_indices_from(raised)] += ridge
        try:
            return cholesky(raised.T, lower=True, overwrite_a=True)
        except np.linalg.LinAlgError:
            ridge *= 10


def pole_covariance(process: InnovationsModel, chosen: np.ndarray, samples: float) -> np.ndarray:
    """Covariance of [chosen upper pole, real or imaginary part, (log of the pole, shape)]."""
    information, units = _output_information(process, samples)
    poles, shapes, gains = process.modal
    sensors, order = shapes.shape
    # With the chosen poles last, the factor's corner holds all that is needed.
    wanted = (sensors * chosen[:, None] + np.arange(2 * sensors)).ravel()
    rest = np.setdiff1d(np.arange(len(information)), wanted)
    information = information[np.ix_(np.r_[rest, wanted], np.r_[rest, wanted])]
    factor = _factor(information, 1 / samples)
    half = solve_triangular(factor[len(rest) :, len(rest) :], np.eye(len(wanted)), lower=True)
    maps = np.zeros((len(chosen), 2 + 2 * sensors, 2 * sensors))
    for row, i in enumerate(chosen):
        others = np.arange(order) != i
        mixing = (shapes[:, others] / (poles[i] - poles[others])) @ gains[others]
        maps[row] = real_form(units[i] * np.vstack([gains[i] / poles[i], process.root + mixing]))
    return transformed(half.T @ half / samples, maps)
