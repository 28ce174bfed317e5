"""Poles of a record with measured forces, by maximum likelihood on its frequency lines.

Modes are added where the residual resonates with the forces, and dropped when the others can do
their work. The noise is learned from the residual between rounds.
"""

from dataclasses import replace

import numpy as np
from scipy import sparse

from kingpost.vibration.poles import Poles
from kingpost.vibration.response import Lines, ResponseFit, described, pruned, refined

# The values in this file are by judgement. Gains in log likelihood are in units of `Lines.chance`.

# The rounds.
_ROUNDS = 16
_FRUITLESS_ROUNDS = 2  # in a row, that end the search: one that adds modes and one that splits them
_GROWN_STEPS, _PRUNED_STEPS, _ROUGH_GAIN = 4, 2, 0.25  # of Gauss-Newton within a round
_FINAL_STEPS, _FINAL_PRUNED_STEPS = 10, 5
_FINAL_GAIN = 0.2  # in log likelihood itself
_RESOLUTION = 2048  # groups of lines an octave

# The noise.
_FLOOR = 1e-6  # the least noise, as a share of a sensor's variance
_LINES_PER_MODE = 1.5  # the degrees of freedom that a fitted mode takes from each sensor
_LEAST_REACH = 4  # lines each way over which the noise is averaged, at the bottom of the band
_USUAL_REACH, _REACH_VALUES = 12, 150  # elsewhere, at least: lines, and lines times sensors

# New modes.
_MOST_POLES = 120
_LINES_PER_POLE = 12  # at least
_TRIAL_DAMPING = (0.003, 0.012, 0.05)
_TRIAL_REACH = 5  # half widths each way, over which a trial is held against the residual
_TRIAL_GAIN = 0.8  # under 1, since fitting will add to it
_TRIALS_APART = 3  # half widths, of both together
_WEAKEST_TRIAL = 0.02  # of the best gain; weaker ones may be its skirts, and wait a round
_WEAKEST_TWIN = 0.25  # likewise

# Two modes made one.
_MERGING_STEPS, _MERGING_GAIN = 4, 1  # the latter in log likelihood itself
_SAME_SHAPE = 0.98  # MAC
_SAME_SHAPE_LOSS = 10  # the most that merging two modes of one shape may cost


def _reweighted(fit: ResponseFit) -> ResponseFit:
    """With the noise taken from the residual: smooth along the lines, full across the sensors."""
    lines, (count, sensors) = fit.lines, fit.residual.shape
    freedom = count - _LINES_PER_MODE * len(fit.natural) - lines.background.shape[1]
    residual = fit.residual @ lines.root.T * np.sqrt(count / freedom)
    floor = _FLOOR * np.mean(abs(lines.measured) ** 2, axis=0)
    covariance = (residual.T @ residual.conj()).real / count
    root = np.linalg.cholesky(covariance + np.diag(floor * np.mean(lines.weights**2)))
    white = np.linalg.inv(root)
    power = np.mean(abs(residual @ white.T) ** 2, axis=1) / lines.weights**2
    running = np.r_[0, np.cumsum(power + np.mean(white**2 @ floor))]
    reach = np.clip(
        np.arange(count) // 2, _LEAST_REACH, max(_USUAL_REACH, _REACH_VALUES // sensors)
    )
    low, high = (np.arange(count) - reach).clip(0), (np.arange(count) + reach + 1).clip(0, count)
    weights = np.sqrt((high - low) / (running[high] - running[low]))
    return replace(fit, lines=replace(lines, weights=weights, root=root))


def _trial_resonances(lines: Lines) -> tuple[np.ndarray, np.ndarray, sparse.csr_array]:
    """Frequencies and decays that tile the band, and their conjugate responses near the peak."""
    omega, step = lines.omega, 2 * np.pi / lines.seconds
    natural, decay = [], []
    for damping in _TRIAL_DAMPING:
        place = omega[0]
        while place < omega[-1]:
            natural.append(place)
            decay.append(max(damping * place, step / 2))
            place += decay[-1]
    centres, widths = np.array(natural), np.array(decay)
    reach = _TRIAL_REACH * widths
    first, last = np.searchsorted(omega, [centres - reach, centres + reach])
    starts = np.r_[0, np.cumsum(last - first)]
    rows = np.repeat(np.arange(len(centres)), last - first)
    columns = np.arange(starts[-1]) - starts[rows] + first[rows]
    values = 1 / (centres[rows] - omega[columns] - 1j * widths[rows])
    return centres, widths, sparse.csr_array((values, columns, starts), (len(centres), len(omega)))


def _extended(
    fit: ResponseFit, trials: tuple[np.ndarray, np.ndarray, sparse.csr_array]
) -> ResponseFit:
    """The fit with a new mode wherever the residual resonates beyond chance."""
    natural, decay, responses = trials
    lines = fit.lines
    inputs = lines.weights[:, None] * lines.inputs[:, :-1]
    overlaps = np.stack(
        [responses @ (fit.residual * force.conj()[:, None]) for force in inputs.T], 1
    )
    energies = abs(responses).power(2) @ abs(inputs) ** 2
    gains = np.max(np.sum(abs(overlaps) ** 2, axis=2) / energies, axis=1)
    room = min(_MOST_POLES, len(lines.omega) // _LINES_PER_POLE) - len(fit.natural)
    chosen: list[int] = []
    while len(chosen) < room and gains.max() > _TRIAL_GAIN * lines.chance:
        best = int(gains.argmax())
        chosen.append(best)
        near = abs(natural - natural[best]) < _TRIALS_APART * (decay + decay[best])
        gains[near | (gains < _WEAKEST_TRIAL * gains[best])] = 0
    loads = np.zeros((len(chosen), lines.inputs.shape[1]), complex)
    loads[:, :-1] = np.linalg.svd(overlaps[chosen] / energies[chosen, :, None])[0][:, :, 0]
    return fit.joined(ResponseFit(lines, natural[chosen], decay[chosen], loads))


def _split(fit: ResponseFit) -> ResponseFit:
    """The fit with a twin beside each mode whose residual shows that it stands for two."""
    twins = replace(fit, natural=fit.natural + fit.decay / 2)
    columns = twins.columns - fit.columns @ (fit.inverse @ (fit.columns.conj().T @ twins.columns))
    explained = np.sum(abs(columns.conj().T @ fit.residual) ** 2, axis=1)
    gains = explained / np.sum(abs(columns) ** 2, axis=0)
    needed = max(fit.lines.chance, _WEAKEST_TWIN * gains.max(initial=0))
    return fit.joined(twins.select(gains > needed))


def _merged(fit: ResponseFit) -> ResponseFit:
    """One mode for two of nearly one frequency, where one does as well or they share a shape."""
    for natural in fit.natural[np.argsort(fit.gains)]:
        lesser = abs(fit.natural - natural).argmin()
        others = np.arange(len(fit.natural)) != lesser
        near = others & (abs(fit.natural - natural) < np.minimum(fit.decay, fit.decay[lesser]) / 2)
        if np.any(near & (fit.gains > fit.gains[lesser])):
            shapes = fit.shapes / np.linalg.norm(fit.shapes, axis=1, keepdims=True)
            alike = abs(shapes[near].conj() @ shapes[lesser]).max() ** 2 > _SAME_SHAPE
            single = refined(fit.select(others), _MERGING_STEPS, _MERGING_GAIN)
            if single.cost < fit.cost + fit.lines.chance * (_SAME_SHAPE_LOSS if alike else 1):
                fit = single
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
    """The poles in Fourier lines [line, channel] at `omega`, of channels of unit variance.

    `order` is 2 for accelerations.
    """
    forces = forces / np.sqrt(np.mean(abs(forces) ** 2, axis=0))
    inputs = np.column_stack([forces, np.ones(len(omega))])
    seconds, sensors = 2 * np.pi / (omega[1] - omega[0]), responses.shape[1]
    omega, inputs, responses = _condensed(omega, inputs, responses)
    lines = Lines(omega, inputs, responses, order, seconds, np.ones(len(omega)), np.eye(sensors))
    fit = _reweighted(
        ResponseFit(lines, np.zeros(0), np.zeros(0), np.zeros((0, inputs.shape[1]), complex))
    )
    trials, fruitless, splitting = _trial_resonances(lines), 0, False
    for _ in range(_ROUNDS):
        grown = _split(fit) if splitting else _extended(fit, trials)
        grown = refined(grown, _GROWN_STEPS, _ROUGH_GAIN * lines.chance)
        grown = refined(pruned(grown), _PRUNED_STEPS, _ROUGH_GAIN * lines.chance)
        if fit.cost - grown.cost > lines.chance * max(1, len(grown.natural) - len(fit.natural)):
            fruitless = 0
        else:
            fruitless, splitting = fruitless + 1, not splitting
        fit = _reweighted(grown if grown.cost < fit.cost else fit)
        if fruitless == _FRUITLESS_ROUNDS:
            break
    fit = _merged(refined(fit, _FINAL_STEPS, _FINAL_GAIN))
    return described(refined(pruned(fit), _FINAL_PRUNED_STEPS, _FINAL_GAIN))
