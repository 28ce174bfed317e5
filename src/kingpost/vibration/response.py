"""A modal frequency response, fitted to the lines of a record with measured forces.

Each mode answers the forces, and the motion at the record's two ends, through its own resonance.
Polynomials stand for the modes outside the band. Shapes enter linearly and are solved for at each
step.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.polynomial.chebyshev import chebvander
from scipy.linalg import block_diag

from kingpost.vibration.poles import STRONG, TINY, PeakFault, Poles, real_form, transformed

# The values in this file are by judgement.

# The background, and what chance may gain.
_MOST_DEGREE, _LINES_PER_DEGREE = 8, 20  # of the polynomials
_CHANCE_DEVIATIONS = 4  # a pole fitted to noise gains about n ± √n for its n unknowns
_CHANCE_OF_SEARCH = 12  # and more, for being the best of all the places tried

# Gauss-Newton steps, damped as by Levenberg and Marquardt.
_FIRST_RIDGE, _RIDGE_FACTOR, _LARGEST_RIDGE = 1e-3, 10, 10
_ROUNDING_RIDGE = 1e-11
_STEP_WIDTHS, _STEP_SHARE = 2, 0.01  # a frequency's largest step: half widths, plus a share of it
_FEWEST_DECAYS = 0.05  # time constants in the record
_MOST_DAMPING = 0.7

# Which poles are modes, and how sure they are.
_CLEAR_GAIN = 2  # in units of `Lines.chance`
_TONE_DECAYS = 0.3  # time constants in the record
# A tone also shows as a pole that the forces hardly load, beside the ends' motion, and is undamped.
_TONE_LOAD, _TONE_DAMPING = 0.2, 1e-3
_LEAST_FREEDOM = 0.2  # the share of the lines about a peak that the fit leaves to show the noise
_TAILS = 1.1  # widens a pole's error for what the polynomials miss of other modes' tails


@dataclass(frozen=True)
class Lines:
    """Frequency lines at `omega` (rad/s). The last input is 1, the transform of the ends' motion.

    `responses` are divided by the noise: by `weights` along the lines and `root` across sensors.
    """

    omega: np.ndarray
    inputs: np.ndarray
    measured: np.ndarray
    order: int
    seconds: float
    weights: np.ndarray
    root: np.ndarray

    @cached_property
    def responses(self) -> np.ndarray:
        return self.weights[:, None] * (self.measured @ np.linalg.inv(self.root).T)

    @cached_property
    def background(self) -> np.ndarray:
        """Orthonormal columns for what is smooth: other modes' tails, drift and leakage."""
        relative = self.omega / self.omega[-1]
        place = np.interp(relative**0.5, relative[[0, -1]] ** 0.5, [-1, 1])
        degree = min(_MOST_DEGREE, len(place) // _LINES_PER_DEGREE)
        smooth = np.column_stack([chebvander(place, degree), relative[0] / relative])
        columns = smooth[:, :, None] * (self.weights[:, None] * self.inputs)[:, None, :]
        return np.linalg.qr(columns.reshape(len(place), -1))[0]

    @property
    def chance(self) -> float:
        """A gain in log likelihood that a pole fitted to noise hardly ever reaches."""
        unknowns = self.measured.shape[1] + self.inputs.shape[1]
        return unknowns + _CHANCE_DEVIATIONS * np.sqrt(unknowns) + _CHANCE_OF_SEARCH


@dataclass(frozen=True)
class ResponseFit:
    """Resonances at `natural` (rad/s) with decay rates, and their `loads` [mode, input]."""

    lines: Lines
    natural: np.ndarray
    decay: np.ndarray
    loads: np.ndarray

    @cached_property
    def resonances(self) -> np.ndarray:
        omega = self.lines.omega[:, None]
        return 1 / (self.natural**2 - omega**2 + 2j * self.decay * omega)

    @cached_property
    def transfers(self) -> np.ndarray:
        lines = self.lines
        return (lines.weights * (1j * lines.omega) ** lines.order)[:, None] * self.resonances

    @cached_property
    def motions(self) -> np.ndarray:
        return self.transfers * (self.lines.inputs @ self.loads.T)

    @cached_property
    def columns(self) -> np.ndarray:
        return _across(self.motions, self.lines.background)

    @cached_property
    def inverse(self) -> np.ndarray:
        return _inverse(self.columns.conj().T @ self.columns)

    @cached_property
    def shapes(self) -> np.ndarray:
        return self.inverse @ (self.columns.conj().T @ self.lines.responses)

    @cached_property
    def residual(self) -> np.ndarray:
        return _across(self.lines.responses, self.lines.background) - self.columns @ self.shapes

    @property
    def cost(self) -> float:
        return float(np.vdot(self.residual, self.residual).real)

    @property
    def gains(self) -> np.ndarray:
        """The log likelihood that each mode adds to the others'."""
        return np.sum(abs(self.shapes) ** 2, axis=1) / np.diag(self.inverse).real

    def select(self, kept: np.ndarray) -> "ResponseFit":
        return ResponseFit(self.lines, self.natural[kept], self.decay[kept], self.loads[kept])

    def joined(self, other: "ResponseFit") -> "ResponseFit":
        natural, decay = np.r_[self.natural, other.natural], np.r_[self.decay, other.decay]
        return ResponseFit(self.lines, natural, decay, np.vstack([self.loads, other.loads]))


def _across(columns: np.ndarray, basis: np.ndarray) -> np.ndarray:
    """The columns less their projection on an orthonormal basis."""
    return columns - basis @ (basis.conj().T @ columns)


def _inverse(gram: np.ndarray, ridge: float = _ROUNDING_RIDGE) -> np.ndarray:
    """The inverse, with each diagonal entry raised by the share `ridge`."""
    roots = (abs(np.diag(gram)) + TINY) ** -0.5
    scale = np.outer(roots, roots)
    return np.linalg.inv(gram * scale + ridge * np.eye(len(gram))) * scale


def _normal_equations(fit: ResponseFit) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Gauss-Newton's matrix and slope, and the slopes' shares in each mode's column.

    A mode's unknowns are the logarithms of its frequency and decay, then the real and imaginary
    parts of its loads. The largest load is held, since the shape carries the scale.
    """
    lines, (count, inputs) = fit.lines, fit.loads.shape
    twice = -2 * fit.motions * fit.resonances
    by_pole = [twice * fit.natural**2, twice * (1j * lines.omega[:, None] * fit.decay)]
    free = _free_loads(fit)
    by_load = [fit.transfers * lines.inputs[:, index] for index in free.T]
    slopes = np.hstack(by_pole + by_load)
    adjoint = slopes.conj().T
    on_background, on_columns = adjoint @ lines.background, adjoint @ fit.columns
    shares = fit.inverse @ on_columns.conj().T
    gram = adjoint @ slopes - on_background @ on_background.conj().T - on_columns @ shares
    shapes = np.tile(fit.shapes, (1 + inputs, 1))
    gram *= shapes.conj() @ shapes.T
    slope = np.sum((adjoint @ fit.residual) * shapes.conj(), axis=1)
    index = np.r_[: len(gram), 2 * count : len(gram)]
    turn = np.where(np.arange(len(index)) < len(gram), 1, 1j)
    matrix = (gram[np.ix_(index, index)] * np.outer(turn.conj(), turn)).real
    return matrix, (slope[index] * turn.conj()).real, shares[:, index] * turn


def _free_loads(fit: ResponseFit) -> np.ndarray:
    """[mode, input - 1]: the inputs of all but each mode's largest load."""
    return np.argsort(abs(fit.loads), axis=1)[:, :-1]


def _moved(fit: ResponseFit, change: np.ndarray) -> ResponseFit:
    """The fit after a step in its unknowns, cut short where the step would leave their range."""
    change, lines = change.reshape(-1, len(fit.natural)), fit.lines
    furthest = _STEP_WIDTHS * (fit.decay / fit.natural) + _STEP_SHARE
    natural = fit.natural * np.exp(change[0].clip(-furthest, furthest))
    natural = natural.clip(lines.omega[0] / 2, 2 * lines.omega[-1])
    decay = fit.decay * np.exp(change[1].clip(-1, 1))
    decay = decay.clip(_FEWEST_DECAYS / lines.seconds, _MOST_DAMPING * natural)
    real, imaginary = np.split(change[2:], 2)
    loads = fit.loads.copy()
    loads[np.arange(len(loads))[:, None], _free_loads(fit)] += (real + 1j * imaginary).T
    return ResponseFit(lines, natural, decay, loads / abs(loads).max(axis=1, keepdims=True))


def refined(fit: ResponseFit, steps: int, enough: float) -> ResponseFit:
    """The fit after Gauss-Newton `steps`, or after the first that gains less than `enough`."""
    if not len(fit.natural):
        return fit
    ridge = _FIRST_RIDGE
    for _ in range(steps):
        matrix, slope, _ = _normal_equations(fit)
        while (trial := _moved(fit, _inverse(matrix, ridge) @ slope)).cost > fit.cost:
            ridge *= _RIDGE_FACTOR
            if ridge > _LARGEST_RIDGE:
                return fit
        gained, fit, ridge = fit.cost - trial.cost, trial, ridge / _RIDGE_FACTOR
        if gained < enough:
            break
    return fit


def pruned(fit: ResponseFit) -> ResponseFit:
    """Without the modes that gain no more than chance, dropped one at a time."""
    while len(fit.natural) and fit.gains.min() < fit.lines.chance:
        fit = fit.select(np.arange(len(fit.natural)) != fit.gains.argmin())
    return fit


def described(fit: ResponseFit) -> Poles:
    """The poles of a fit. The residual about each peak widens its errors."""
    lines, (count, sensors) = fit.lines, fit.shapes.shape
    if not count:
        return Poles.none(sensors)
    poles = -fit.decay + 1j * np.sqrt(fit.natural**2 - fit.decay**2)
    matrix, _, shares = _normal_equations(fit)
    owners = np.arange(len(matrix)) % count
    slopes = np.zeros((count, 1 + sensors, len(matrix)), complex)
    slopes[:, 1:] = -shares[:, None, :] * fit.shapes[owners].T
    each = np.arange(count)
    slopes[each, 0, each] = 1j * fit.natural**2 / poles.imag
    slopes[each, 0, count + each] = -fit.decay * (1 + 1j * fit.decay / poles.imag)
    slopes = np.concatenate([slopes.real, slopes.imag], axis=1).reshape(-1, len(matrix))
    size = 2 + 2 * sensors
    direct = real_form(fit.inverse).reshape(2, count, 2, count)
    direct = np.einsum("rilj,ab->irajlb", direct, np.diag(np.arange(1 + sensors) > 0))
    covariance = (slopes @ _inverse(matrix) @ slopes.T + direct.reshape(count * size, -1)) / 2
    maps = np.zeros((count, size, size))
    faults = []
    for i in range(count):
        local, along = _local_noise(fit, i)
        maps[i] = real_form(block_diag(np.array(_TAILS * along, complex), lines.root @ local))
        faults.append(_fault(fit, i, along))
    peaks = np.max(abs(fit.transfers) ** 2, axis=0) * _level(fit) * np.sum(abs(fit.shapes) ** 2, 1)
    shapes, covariance = fit.shapes @ lines.root.T, transformed(covariance, maps)
    return Poles(poles, shapes, covariance, peaks, tuple(faults), fit.gains > STRONG)


def _fault(fit: ResponseFit, index: int, noise: float) -> PeakFault:
    """Why a pole is no mode, if it is none. `noise` is the residual about it over the usual."""
    decay, lines = fit.decay[index], fit.lines
    unforced = abs(fit.loads[index, :-1]).max() < _TONE_LOAD
    undamped = decay < _TONE_DAMPING * fit.natural[index]
    if (unforced and undamped) or decay * lines.seconds < _TONE_DECAYS:
        return PeakFault.TONE
    if fit.gains[index] < lines.chance * max(_CLEAR_GAIN, noise**2):
        return PeakFault.WEAK
    return PeakFault.NONE


def _level(fit: ResponseFit) -> np.ndarray:
    """The power of each mode's load about its peak."""
    return np.sum(abs(fit.motions) ** 2, axis=0) / np.sum(abs(fit.transfers) ** 2, axis=0)


def _local_noise(fit: ResponseFit, index: int) -> tuple[np.ndarray, float]:
    """By how much the residual about a peak passes the noise: across the sensors, and in its shape.

    Unmeasured loads, noise in the force and misfit all show there. Excess that chance explains
    is left out.
    """
    # The lines that fix the shape, and the fewer that fix the pole.
    by_shape = abs(fit.motions[:, index]) ** 2
    by_pole = by_shape * abs(fit.resonances[:, index]) ** 2
    weights = (by_shape / by_shape.sum() + by_pole / by_pole.sum()) / 2
    share = np.sum(weights**2)
    freedom = max(1 - 2 * share, _LEAST_FREEDOM)
    local = ((weights[:, None] * fit.residual).T @ fit.residual.conj()).real / freedom
    levels, axes = np.linalg.eigh(local)
    # The Marchenko-Pastur edge for so few lines, and a margin.
    edge = (1 + np.sqrt(share * len(levels) / 2) + np.sqrt(share)) ** 2
    shape = fit.shapes[index] / np.linalg.norm(fit.shapes[index])
    along = (shape.conj() @ local @ shape).real
    root = (axes * np.sqrt(np.where(levels > edge, levels, 1))) @ axes.T
    along = np.sqrt(along) if along > 1 + 2 * np.sqrt(share) else 1.0
    # The change along the shape is only its scale, which must not leak into the other directions.
    across = np.eye(len(shape)) - np.outer(shape, shape.conj())
    return root @ across, along
