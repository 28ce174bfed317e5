"""Poles of an output-only record: subspace starting values, then the spectral likelihood.

The band is worked from the top down, each pass keeping the lowest lines of the pass before it,
so that slow modes in a fast record are seen over enough cycles.
"""

from dataclasses import replace

import numpy as np
from scipy import fft
from scipy.linalg import solve_triangular

from kingpost.vibration.poles import FEWEST_CYCLES, MOST_DAMPING, Poles, join
from kingpost.vibration.whittle import Process, maximise, pole_covariance

NARROWING = 4
CLEAR = 0.8  # the share of a cut band that is clear of the cut's effects
_MOST_UNKNOWNS = 4400  # states times sensors; the information matrix has its square of entries
_MOST_COVARIANCES = 20_000_000
_FLOOR = 1e-7  # white noise added to each sensor, as a share of its variance, against rounding
T = dict(lags=30, extra=3, steps=25)


def ambient_poles(
    lines: np.ndarray, seconds: float, useful: float, band: tuple[float, float]
) -> Poles:
    """`lines` is the record's FFT [line, sensor]; `useful` is the share left by gaps and tapers."""
    lowest = max(band[0], FEWEST_CYCLES / seconds)
    counts = [min(len(lines) - 1, int(band[1] * seconds / CLEAR))]
    while True:
        count = fft.prev_fast_len(max(counts[-1] // NARROWING, 1), real=True)
        if useful * count < 100 + 10 * lines.shape[1] or CLEAR * count < lowest * seconds:
            break
        counts.append(count)
    floors = [0.7 * CLEAR * count / seconds for count in counts[1:]] + [lowest]
    passes = [
        _band_poles(lines[: count + 1], count / seconds, useful, floor)
        for count, floor in zip(counts, floors, strict=True)
    ]
    edges = [band[1], *(_widest_gap(passes, floor, floor / 0.7) for floor in floors[:-1]), lowest]
    return join(
        [
            part.between(max(low, lowest), high)
            for part, high, low in zip(passes, edges, edges[1:], strict=False)
        ]
    )


def _widest_gap(passes: list[Poles], low: float, high: float) -> float:
    """Where one pass hands over to the next: far from any mode, so that none is counted twice."""
    found = [
        f
        for part in passes
        for f, fault in zip(part.frequencies, part.faults, strict=True)
        if not fault
    ]
    trials = np.linspace(high, low, 50)
    return trials[abs(trials[:, None] - found).min(axis=1, initial=np.inf).argmax()]


def _band_poles(lines: np.ndarray, top: float, useful: float, lowest: float) -> Poles:
    scales = np.sqrt(np.mean(abs(lines) ** 2, axis=0))
    lines, samples = lines / scales, 2 * (len(lines) - 1) * useful
    ahead = _autocovariance(lines)
    process = maximise(_subspace(ahead, samples), ahead, samples, T["steps"])
    chosen = light_poles(process, np.pi * lowest / top)
    poles = described(process, chosen, 2 * top, samples)
    envelopes = np.reshape([_envelope(process, i, lines) for i in chosen], (-1, 2))
    faults = tuple(
        "a steady tone, as from a machine" if steady else fault
        for fault, steady in zip(poles.faults, envelopes[:, 0], strict=True)
    )
    widening = np.sqrt(np.maximum(1, useful * envelopes[:, 1:]))
    factors = (widening * np.tile([1, *scales], 2)).ravel()
    covariance = poles.covariance * np.outer(factors, factors)
    return replace(poles, shapes=poles.shapes * scales, covariance=covariance, faults=faults)


def _autocovariance(lines: np.ndarray) -> np.ndarray:
    """[lag, sensor, sensor], taken round the circle, as the likelihood of the lines has it."""
    sensors = lines.shape[1]
    count = min(len(lines) - 1, 16384, _MOST_COVARIANCES // sensors**2)
    ahead, rows = np.empty((count + 1, sensors, sensors)), np.ascontiguousarray(lines.T)
    for i in range(sensors):
        circular = fft.irfft(rows[i:] * rows[i].conj())
        ahead[:, i:, i] = circular[:, : count + 1].T
        ahead[:, i, i:] = circular[:, -np.arange(count + 1)].T
    ahead[0] += _FLOOR * np.eye(sensors)
    return ahead


def _subspace(ahead: np.ndarray, samples: float) -> Process:
    """Canonical variate analysis.

    It takes the states that stand above chance and three more a sensor: a background described
    by too few states pushes the modes aside, by several standard deviations.
    """
    sensors = ahead.shape[1]
    lags = int(
        np.clip(
            samples / (15 * sensors), 3, np.clip(600 // sensors, 12, max(T["lags"], 100 // sensors))
        )
    )
    both = np.concatenate([ahead[2 * lags : 0 : -1].transpose(0, 2, 1), ahead[: 2 * lags + 1]])

    def between(left: np.ndarray, right: np.ndarray) -> np.ndarray:
        cells = both[2 * lags + left[:, None] - right]
        return cells.transpose(0, 2, 1, 3).reshape(len(left) * sensors, -1)

    future = np.arange(lags)
    past = -1 - future
    past_root = np.linalg.cholesky(between(past, past))
    future_root = np.linalg.cholesky(between(future, future))
    weighted = solve_triangular(future_root, between(future, past), lower=True)
    weighted = solve_triangular(past_root, weighted.T, lower=True)
    squares, axes = np.linalg.eigh(weighted @ weighted.T)
    clear = int(np.sum(squares > 4 * lags * sensors / samples))
    spare = int(min(max(T["extra"] * sensors, 8), samples / 100))
    order = max(2, min(clear + spare, max(_MOST_UNKNOWNS // sensors, 100), len(squares) // 2))
    to_state = solve_triangular(past_root.T, axes[:, -order:]).T
    output = between(future[:1], past) @ to_state.T
    transition = to_state @ between(past + 1, past) @ to_state.T
    innovation = ahead[0] - output @ output.T
    cross = to_state @ between(past + 1, future[:1]) - transition @ output.T
    return Process(transition, output, np.linalg.solve(innovation, cross.T).T, innovation)


def light_poles(process: Process, lowest: float) -> np.ndarray:
    """Indices of the upper poles that could be modes, above `lowest` radians per sample."""
    logs = np.log(process.modal[0] + 1e-30)
    return np.flatnonzero(
        (lowest < logs.imag) & (logs.imag < np.pi) & (-logs.real < MOST_DAMPING * abs(logs))
    )


def described(process: Process, chosen: np.ndarray, rate: float, samples: float) -> Poles:
    """The chosen poles of a process, as well as that many samples would fix them."""
    logs, shapes = np.log(process.modal[0][chosen]), process.modal[1][:, chosen].T
    size = 2 + 2 * shapes.shape[1]
    covariance = pole_covariance(process, chosen, samples) if len(chosen) else np.zeros((0, 0))
    # A mode alone and free of noise has its pole fixed to a variance of its decay over the samples.
    blur = np.sqrt(np.diag(covariance)[size // 2 :: size] * samples / abs(logs.real))
    prominence = np.array([_prominence(process, i, samples) for i in chosen])
    faults = tuple(
        _fault(*figures) for figures in zip(-logs.real * samples, prominence, blur, strict=True)
    )
    factors = np.tile([rate, *np.ones(shapes.shape[1])], 2 * len(chosen))
    signal = np.array([_signal_to_noise(process, i) for i in chosen])
    return Poles(rate * logs, shapes, covariance * np.outer(factors, factors), signal, faults)


def _fault(decays: float, prominence: float, blur: float) -> str:
    if prominence < 1.5:
        return "the colour of the load or the noise, not a peak"
    if decays < 3:
        return "a steady tone, or a mode too lightly damped for a record this short"
    return "too weak to tell from the background" if blur > 4.5 else ""


def _filtered_density(process: Process, index: int, angles: np.ndarray) -> np.ndarray:
    """The density of the weighting of sensors that keeps a pole's shape and least else."""
    shapes = np.tile(process.modal[1][:, index], (len(angles), 1))
    return 1 / np.sum(abs(process.whiten(shapes, angles)) ** 2, axis=1)


def _prominence(process: Process, index: int, samples: float) -> float:
    """A peak's height over its higher shoulder, three half widths away: 10 for a mode alone."""
    pole = np.log(process.modal[0][index])
    angles = pole.imag + max(-pole.real, 1 / samples) * np.array([0, -3, 3])
    peak, *shoulders = _filtered_density(process, index, angles)
    return peak / max(shoulders)


def _signal_to_noise(process: Process, index: int) -> float:
    """A peak's density over that of everything else in its shape."""
    poles, shapes, gains = process.modal
    point = poles[index] / abs(poles[index])
    others = np.arange(len(poles)) != index
    rest = process.root + (shapes[:, others] / (point - poles[others])) @ gains[others]
    own = np.sum(abs(gains[index]) ** 2) / max(abs(point - poles[index]), 1e-6) ** 2
    return own * np.sum(abs(np.linalg.solve(rest, shapes[:, index])) ** 2)


def _envelope(process: Process, index: int, lines: np.ndarray) -> tuple[bool, float]:
    """Whether a pole's amplitude is steady, and the variance added by its load coming in bursts."""
    pole, gain = process.modal[0][index], process.modal[2][index]
    step = np.pi / (len(lines) - 1)
    centre, width = np.angle(pole) / step, max(-np.log(abs(pole)) / step, 2)
    near = np.arange(max(1, int(centre - 10 * width)), min(len(lines), int(centre + 10 * width)))
    drive = process.whiten(lines[near], step * near) @ gain
    power = abs(fft.ifft(drive / (np.exp(1j * step * near) - pole))) ** 2
    steady = power.var() < 0.15 * power.mean() ** 2
    # Products of neighbouring stretches, unlike squares, gain nothing from chance.
    load = abs(fft.ifft(drive)) ** 2
    level = np.convolve(load, np.ones(4), "valid")
    return steady, np.mean(level[4:] * level[:-4]) / level.mean() ** 2 - 0.5 / np.sqrt(width)
