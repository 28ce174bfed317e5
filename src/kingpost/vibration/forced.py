"""Poles of a record with measured forces, by maximum likelihood on its frequency lines.

Each mode answers the forces, and the motion at the record's two ends, through its own resonance.
Polynomials stand for the modes outside the band. Shapes enter linearly and are solved for at each
step. Modes are added where the residual resonates with the forces, and dropped when the others
can do their work.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from numpy.polynomial.chebyshev import chebvander
from scipy import sparse
from scipy.linalg import block_diag

from kingpost.vibration.poles import TONE, WEAK, Poles, real_form, transformed

_MOST_POLES = 120
_ROUNDS = 16
_RESOLUTION = 2048  # groups of lines an octave
_FLOOR = 1e-6  # the least noise, as a share of a sensor's variance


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
        degree = min(8, len(place) // 20)
        smooth = np.column_stack([chebvander(place, degree), relative[0] / relative])
        columns = smooth[:, :, None] * (self.weights[:, None] * self.inputs)[:, None, :]
        return np.linalg.qr(columns.reshape(len(place), -1))[0]

    @property
    def chance(self) -> float:
        """A gain in log likelihood that a pole fitted to noise hardly ever reaches."""
        unknowns = self.measured.shape[1] + self.inputs.shape[1]
        return unknowns + 4 * np.sqrt(unknowns) + 12


@dataclass(frozen=True)
class Fit:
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

    def select(self, kept: np.ndarray) -> "Fit":
        return Fit(self.lines, self.natural[kept], self.decay[kept], self.loads[kept])

    def joined(self, other: "Fit") -> "Fit":
        natural, decay = np.r_[self.natural, other.natural], np.r_[self.decay, other.decay]
        return Fit(self.lines, natural, decay, np.vstack([self.loads, other.loads]))


def _across(columns: np.ndarray, basis: np.ndarray) -> np.ndarray:
    return columns - basis @ (basis.conj().T @ columns)


def _inverse(gram: np.ndarray, ridge: float = 1e-11) -> np.ndarray:
    scale = np.outer(*2 * [(abs(np.diag(gram)) + 1e-300) ** -0.5])
    return np.linalg.inv(gram * scale + ridge * np.eye(len(gram))) * scale


def _normal_equations(fit: Fit) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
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


def _free_loads(fit: Fit) -> np.ndarray:
    return np.argsort(abs(fit.loads), axis=1)[:, :-1]


def _moved(fit: Fit, change: np.ndarray) -> Fit:
    change, lines = change.reshape(-1, len(fit.natural)), fit.lines
    damping = fit.decay / fit.natural
    natural = fit.natural * np.exp(change[0].clip(-2 * damping - 0.01, 2 * damping + 0.01))
    natural = natural.clip(lines.omega[0] / 2, 2 * lines.omega[-1])
    decay = (fit.decay * np.exp(change[1].clip(-1, 1))).clip(0.05 / lines.seconds, 0.7 * natural)
    real, imaginary = np.split(change[2:], 2)
    loads = fit.loads.copy()
    loads[np.arange(len(loads))[:, None], _free_loads(fit)] += (real + 1j * imaginary).T
    return Fit(lines, natural, decay, loads / abs(loads).max(axis=1, keepdims=True))


def _refined(fit: Fit, steps: int, enough: float) -> Fit:
    ridge = 1e-3
    for _ in range(steps if len(fit.natural) else 0):
        matrix, slope, _ = _normal_equations(fit)
        while (trial := _moved(fit, _inverse(matrix, ridge) @ slope)).cost > fit.cost:
            ridge *= 10
            if ridge > 10:
                return fit
        gained, fit, ridge = fit.cost - trial.cost, trial, ridge / 10
        if gained < enough:
            break
    return fit


def _reweighted(fit: Fit) -> Fit:
    """With the noise taken from the residual: smooth along the lines, full across the sensors."""
    lines, (count, sensors) = fit.lines, fit.residual.shape
    freedom = count - 3 * len(fit.natural) / 2 - lines.background.shape[1]
    residual = fit.residual @ lines.root.T * np.sqrt(count / freedom)
    floor = _FLOOR * np.mean(abs(lines.measured) ** 2, axis=0)
    covariance = (residual.T @ residual.conj()).real / count
    root = np.linalg.cholesky(covariance + np.diag(floor * np.mean(lines.weights**2)))
    white = np.linalg.inv(root)
    power = np.mean(abs(residual @ white.T) ** 2, axis=1) / lines.weights**2
    running = np.r_[0, np.cumsum(power + np.mean(white**2 @ floor))]
    reach = np.clip(np.arange(count) // 2, 4, max(12, 150 // sensors))
    low, high = (np.arange(count) - reach).clip(0), (np.arange(count) + reach + 1).clip(0, count)
    weights = np.sqrt((high - low) / (running[high] - running[low]))
    return replace(fit, lines=replace(lines, weights=weights, root=root))


def _trial_resonances(lines: Lines) -> tuple[np.ndarray, np.ndarray, sparse.csr_array]:
    """Frequencies and decays that tile the band, and their conjugate responses near the peak."""
    omega, step = lines.omega, 2 * np.pi / lines.seconds
    natural, decay = [], []
    for damping in (0.003, 0.012, 0.05):
        place = omega[0]
        while place < omega[-1]:
            natural.append(place)
            decay.append(max(damping * place, step / 2))
            place += decay[-1]
    centres, widths = np.array(natural), np.array(decay)
    first, last = np.searchsorted(omega, [centres - 5 * widths, centres + 5 * widths])
    starts = np.r_[0, np.cumsum(last - first)]
    rows = np.repeat(np.arange(len(centres)), last - first)
    columns = np.arange(starts[-1]) - starts[rows] + first[rows]
    values = 1 / (centres[rows] - omega[columns] - 1j * widths[rows])
    return centres, widths, sparse.csr_array((values, columns, starts), (len(centres), len(omega)))


def _extended(fit: Fit, trials: tuple[np.ndarray, np.ndarray, sparse.csr_array]) -> Fit:
    """The fit with a new mode wherever the residual resonates beyond chance."""
    natural, decay, responses = trials
    lines = fit.lines
    inputs = lines.weights[:, None] * lines.inputs[:, :-1]
    overlaps = np.stack(
        [responses @ (fit.residual * force.conj()[:, None]) for force in inputs.T], 1
    )
    energies = abs(responses).power(2) @ abs(inputs) ** 2
    gains = np.max(np.sum(abs(overlaps) ** 2, axis=2) / energies, axis=1)
    room = min(_MOST_POLES, len(lines.omega) // 12) - len(fit.natural)
    chosen: list[int] = []
    while len(chosen) < room and gains.max() > 0.8 * lines.chance:
        best = int(gains.argmax())
        chosen.append(best)
        near = abs(natural - natural[best]) < 3 * (decay + decay[best])
        gains[near | (gains < 0.02 * gains[best])] = 0
    loads = np.zeros((len(chosen), lines.inputs.shape[1]), complex)
    loads[:, :-1] = np.linalg.svd(overlaps[chosen] / energies[chosen, :, None])[0][:, :, 0]
    return fit.joined(Fit(lines, natural[chosen], decay[chosen], loads))


def _split(fit: Fit) -> Fit:
    """The fit with a twin beside each mode whose residual shows that it stands for two."""
    twins = replace(fit, natural=fit.natural + fit.decay / 2)
    columns = twins.columns - fit.columns @ (fit.inverse @ (fit.columns.conj().T @ twins.columns))
    gains = np.sum(abs(columns.conj().T @ fit.residual) ** 2, axis=1) / np.sum(
        abs(columns) ** 2, axis=0
    )
    return fit.joined(twins.select(gains > max(fit.lines.chance, gains.max(initial=0) / 4)))


def _merged(fit: Fit) -> Fit:
    """One mode for two of nearly one frequency, where one does as well or they share a shape."""
    for natural in fit.natural[np.argsort(fit.gains)]:
        lesser = abs(fit.natural - natural).argmin()
        others = np.arange(len(fit.natural)) != lesser
        near = others & (abs(fit.natural - natural) < np.minimum(fit.decay, fit.decay[lesser]) / 2)
        if np.any(near & (fit.gains > fit.gains[lesser])):
            shapes = fit.shapes / np.linalg.norm(fit.shapes, axis=1, keepdims=True)
            alike = abs(shapes[near].conj() @ shapes[lesser]).max() ** 2 > 0.98
            single = _refined(fit.select(others), 4, 1)
            if single.cost < fit.cost + fit.lines.chance * (10 if alike else 1):
                fit = single
    return fit


def pruned(fit: Fit) -> Fit:
    while len(fit.natural) and fit.gains.min() < fit.lines.chance:
        fit = fit.select(np.arange(len(fit.natural)) != fit.gains.argmin())
    return fit


def _condensed(
    omega: np.ndarray, inputs: np.ndarray, responses: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Fewer lines of a long record: of a group too narrow for any response to vary within it,
    only the combinations that the inputs reach."""
    count = inputs.shape[1]
    start, group = 2 * count * _RESOLUTION, 2 * count
    parts = [(omega[:start], inputs[:start], responses[:start])]
    while start + group <= len(omega):
        stop = start + group * min(_RESOLUTION, (len(omega) - start) // group)
        basis, reached = np.linalg.qr(inputs[start:stop].reshape(-1, group, count))
        along = basis.conj().mT @ responses[start:stop].reshape(len(basis), group, -1)
        centres = omega[start:stop].reshape(-1, group).mean(axis=1).repeat(count)
        parts.append((centres, reached.reshape(-1, count), along.reshape(len(centres), -1)))
        start, group = stop, 2 * group
    omega, inputs, responses = map(np.concatenate, zip(*parts, strict=True))
    return omega, inputs, responses


def forced_poles(omega: np.ndarray, responses: np.ndarray, forces: np.ndarray, order: int) -> Poles:
    """Lines [line, channel] of channels of unit variance. `order` is 2 for accelerations."""
    forces = forces / np.sqrt(np.mean(abs(forces) ** 2, axis=0))
    inputs = np.column_stack([forces, np.ones(len(omega))])
    seconds, sensors = 2 * np.pi / (omega[1] - omega[0]), responses.shape[1]
    omega, inputs, responses = _condensed(omega, inputs, responses)
    lines = Lines(omega, inputs, responses, order, seconds, np.ones(len(omega)), np.eye(sensors))
    fit = _reweighted(Fit(lines, np.zeros(0), np.zeros(0), np.zeros((0, inputs.shape[1]), complex)))
    trials, fruitless, splitting = _trial_resonances(lines), 0, False
    for _ in range(_ROUNDS):
        grown = _split(fit) if splitting else _extended(fit, trials)
        grown = _refined(pruned(_refined(grown, 4, lines.chance / 4)), 2, lines.chance / 4)
        if fit.cost - grown.cost > lines.chance * max(1, len(grown.natural) - len(fit.natural)):
            fruitless = 0
        else:
            fruitless, splitting = fruitless + 1, not splitting
        fit = _reweighted(grown if grown.cost < fit.cost else fit)
        if fruitless == 2:
            break
    return described(_refined(pruned(_merged(_refined(fit, 10, 0.2))), 5, 0.2))


def described(fit: Fit) -> Poles:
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
        maps[i] = real_form(block_diag(np.array(along, complex), lines.root @ local))
        weak = WEAK if fit.gains[i] < lines.chance * max(2, along**2) else ""
        unforced = abs(fit.loads[i, :-1]).max() < 0.2 and fit.decay[i] < 1e-3 * fit.natural[i]
        faults.append(TONE if unforced or fit.decay[i] * lines.seconds < 0.3 else weak)
    peaks = np.max(abs(fit.transfers) ** 2, axis=0) * _level(fit) * np.sum(abs(fit.shapes) ** 2, 1)
    return Poles(
        poles, fit.shapes @ lines.root.T, transformed(covariance, maps), peaks, tuple(faults)
    )


def _level(fit: Fit) -> np.ndarray:
    """The power of each mode's load about its peak."""
    return np.sum(abs(fit.motions) ** 2, axis=0) / np.sum(abs(fit.transfers) ** 2, axis=0)


def _local_noise(fit: Fit, index: int) -> tuple[np.ndarray, float]:
    """By how much the residual about a peak passes the noise: across the sensors, and in its shape.

    Unmeasured loads, noise in the force and misfit all show there. Excess that chance explains
    is left out.
    """
    # The lines that fix the shape, and the fewer that fix the pole.
    by_shape = abs(fit.motions[:, index]) ** 2
    by_pole = by_shape * abs(fit.resonances[:, index]) ** 2
    weights = (by_shape / by_shape.sum() + by_pole / by_pole.sum()) / 2
    share = np.sum(weights**2)
    local = ((weights[:, None] * fit.residual).T @ fit.residual.conj()).real / max(
        1 - 2 * share, 0.2
    )
    levels, axes = np.linalg.eigh(local)
    edge = (1 + np.sqrt(share * len(levels) / 2) + np.sqrt(share)) ** 2
    shape = fit.shapes[index] / np.linalg.norm(fit.shapes[index])
    along = (shape.conj() @ local @ shape).real
    root = (axes * np.sqrt(np.where(levels > edge, levels, 1))) @ axes.T
    along = np.sqrt(along) if along > 1 + 2 * np.sqrt(share) else 1.0
    # The change along the shape is only its scale, which must not leak into the other directions.
    across = np.eye(len(shape)) - np.outer(shape, shape.conj())
    return root @ across, along
