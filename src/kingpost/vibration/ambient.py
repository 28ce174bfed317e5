"""Poles of an output-only record: subspace starting values, then the spectral likelihood.

The band is worked from the top down, each pass keeping the lowest lines of the pass before it,
so that slow modes in a fast record are seen over enough cycles.
"""

from collections.abc import Callable
from dataclasses import replace
from functools import cache

import numpy as np
from scipy import fft
from scipy.linalg import solve_triangular

from kingpost.vibration.poles import MOST_DAMPING, STRONG, WEAK, Poles, join
from kingpost.vibration.tones import line_fault, tone_fault, with_harmonics
from kingpost.vibration.whittle import InnovationsModel, maximise, pole_covariance

_NARROWING = 4
_CLEAR = 0.8  # the share of a cut band that is clear of the cut's effects
_MOST_UNKNOWNS = 4400  # states times sensors; the information matrix has its square of entries
_MOST_COVARIANCES = 20_000_000
_FLOOR = 1e-6  # white noise added to each sensor, as a share of its variance, against rounding
_PROMINENT, _TALL = 1.5, 5.0
_NARROW = "too weak and narrow to tell from a tone or from chance"
_FEWEST_DECAYS = 3  # time constants in a record; with fewer, a peak is about one line wide


def ambient_poles(
    lines: np.ndarray, seconds: float, weights: np.ndarray, band: tuple[float, float]
) -> Poles:
    """`lines` is the record's FFT [line, sensor]; `weights` [time] taper its ends and gaps."""
    lowest, useful = band[0], np.mean(weights**2) ** 2 / np.mean(weights**4)
    counts = [min(len(lines) - 1, int(band[1] * seconds / _CLEAR))]
    while True:
        count = fft.prev_fast_len(max(counts[-1] // _NARROWING, 1), real=True)
        if useful * count < 100 + 10 * lines.shape[1] or _CLEAR * count < lowest * seconds:
            break
        counts.append(count)
    floors = [0.7 * _CLEAR * count / seconds for count in counts[1:]] + [lowest]
    passes = [
        _band_poles(lines[: count + 1], count / seconds, weights, useful, floor)
        for count, floor in zip(counts, floors, strict=True)
    ]
    edges = [band[1], *(_widest_gap(passes, floor, floor / 0.7) for floor in floors[:-1]), lowest]
    parts = [
        part.between(max(low, lowest), high)
        for part, high, low in zip(passes, edges, edges[1:], strict=False)
    ]
    return with_harmonics(join(parts), seconds, _FEWEST_DECAYS)


def _widest_gap(passes: list[Poles], low: float, high: float) -> float:
    """Where one pass hands over to the next: far from any mode, so that none is counted twice."""
    found = np.concatenate([part.frequencies[part.clear] for part in passes])
    trials = np.linspace(high, low, 50)
    return trials[abs(trials[:, None] - found).min(axis=1, initial=np.inf).argmax()]


def _band_poles(
    lines: np.ndarray, top: float, weights: np.ndarray, useful: float, lowest: float
) -> Poles:
    scales = np.sqrt(np.mean(abs(lines) ** 2, axis=0))
    lines, samples = lines / scales, 2 * (len(lines) - 1) * useful
    ahead = _autocovariance(lines)
    start, angle = _subspace(ahead, samples), np.pi * lowest / top
    if not len(peaks(start(1.0), angle, samples, _PROMINENT**0.5)):
        return Poles.none(len(scales))
    fits = []
    # Spare states sometimes share one peak between them, so that none of them is fixed.
    for spare in (1.0, 0.5, 0.2):
        process = maximise(start(spare), ahead, samples)
        chosen = peaks(process, angle, samples)
        poles = described(process, chosen, 2 * top, samples)
        lost = _lost(poles, np.isin(chosen, peaks(process, angle, samples, _TALL)))
        nearby = [_near_peak(process, i, lines, weights) for i in chosen]
        fits.append((lost, _in_time(poles, nearby, useful)))
        if not lost:
            break
    poles = min(fits, key=lambda fit: fit[0])[1]
    return replace(
        poles.scaled(np.tile([1, *scales], (len(poles.values), 1))), shapes=poles.shapes * scales
    )


def _lost(poles: Poles, tall: np.ndarray) -> int:
    """How many poles of tall peaks are too ill fixed to keep, with none kept in their place."""
    weak = np.array([fault == WEAK for fault in poles.faults], bool)
    kept = poles.values[~weak]
    near = abs(poles.values.imag[:, None] - kept.imag) < -2 * kept.real
    return int(np.sum(tall & weak & ~near.any(axis=1)))


def _in_time(poles: Poles, nearby: list[tuple[str, float]], useful: float) -> Poles:
    """With tones marked, and errors widened for bursts beyond those that gaps account for."""
    faults = tuple(tone or fault for (tone, _), fault in zip(nearby, poles.faults, strict=True))
    bursts = np.array([burst for _, burst in nearby])
    widening = np.outer(np.sqrt(np.maximum(1, useful * bursts)), np.ones(1 + poles.shapes.shape[1]))
    return replace(poles.scaled(widening), faults=faults)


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


def _subspace(ahead: np.ndarray, samples: float) -> Callable[[float], InnovationsModel]:
    """Canonical variate analysis, as a function of the share of the spare states to take.

    It takes the states that stand above chance and three more a sensor: a background described
    by too few states pushes the modes aside, by several standard deviations.
    """
    sensors = ahead.shape[1]
    lags = max(30, 100 // sensors) if sensors < 20 else max(12, 600 // sensors)
    lags = int(np.clip(samples / (15 * sensors), 3, lags))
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
    spare = int(min(max(3 * sensors, 8), samples / 100))
    most = min(max(_MOST_UNKNOWNS // sensors, 100), len(squares) // 2)

    def process(share: float) -> InnovationsModel:
        order = max(2, min(clear + int(share * spare), most))
        to_state = solve_triangular(past_root.T, axes[:, -order:]).T
        output = between(future[:1], past) @ to_state.T
        transition = to_state @ between(past + 1, past) @ to_state.T
        innovation = ahead[0] - output @ output.T
        cross = to_state @ between(past + 1, future[:1]) - transition @ output.T
        return InnovationsModel(
            transition, output, np.linalg.solve(innovation, cross.T).T, innovation
        )

    return cache(process)


def peaks(
    process: InnovationsModel, lowest: float, samples: float, least: float = _PROMINENT
) -> np.ndarray:
    """Indices of the upper poles that make a peak, above `lowest` radians per sample."""
    logs = np.log(process.modal[0] + 1e-30)
    light = (lowest < logs.imag) & (logs.imag < np.pi) & (-logs.real < MOST_DAMPING * abs(logs))
    return np.array(
        [i for i in np.flatnonzero(light).tolist() if _prominence(process, i, samples) > least]
    )


def described(process: InnovationsModel, chosen: np.ndarray, rate: float, samples: float) -> Poles:
    """The chosen poles of a process, as well as that many samples would fix them."""
    sensors = len(process.output)
    if not len(chosen):
        return Poles.none(sensors)
    logs, shapes = np.log(process.modal[0][chosen]), process.modal[1][:, chosen].T
    covariance = pole_covariance(process, chosen, samples)
    # A mode alone and free of noise has its pole fixed to a variance of its decay over the samples.
    decays = abs(logs.real) * samples
    variances = np.diag(covariance)[1 + sensors :: 2 + 2 * sensors]
    blur = samples * np.sqrt(variances / decays.clip(1))
    signal = np.array([_signal_to_noise(process, i) for i in chosen])
    strong = signal * decays / 2 > STRONG
    narrow, weak = (decays < _FEWEST_DECAYS) & ~strong, (blur > 4.5) | (signal < 1)
    faults = np.select([narrow, weak], [_NARROW, WEAK], "")
    # What the spare states miss of the background moves a low peak more than a tall one.
    lowness = np.array([max(1, 7 / _prominence(process, i, samples)) for i in chosen])
    widening = 1.05 * lowness[:, None] ** np.r_[0.35, np.full(sensors, 0.15)]
    poles = Poles(rate * logs, shapes, covariance, signal, tuple(faults.tolist()), strong)
    return poles.scaled(widening * np.r_[rate, np.ones(sensors)])


def _prominence(process: InnovationsModel, index: int, samples: float) -> float:
    """A peak's height over its higher shoulder, three half widths away: 10 for a mode alone.

    The spectrum is that of the weighting of sensors that keeps this shape and least else.
    """
    pole, shape = np.log(process.modal[0][index]), process.modal[1][:, index]
    angles = pole.imag + max(-pole.real, 1 / samples) * np.array([0, -3, 3])
    inverses = np.sum(abs(process.whiten(np.tile(shape, (3, 1)), angles)) ** 2, axis=1)
    return inverses[1:].min() / inverses[0]


def _signal_to_noise(process: InnovationsModel, index: int) -> float:
    """A peak's density over that of everything else in its shape."""
    poles, shapes, gains = process.modal
    point = poles[index] / abs(poles[index])
    others = np.arange(len(poles)) != index
    rest = process.root + (shapes[:, others] / (point - poles[others])) @ gains[others]
    own = np.sum(abs(gains[index]) ** 2) / max(abs(point - poles[index]), 1e-6) ** 2
    return own * np.sum(abs(np.linalg.solve(rest, shapes[:, index])) ** 2)


def _near_peak(
    process: InnovationsModel, index: int, lines: np.ndarray, weights: np.ndarray
) -> tuple[str, float]:
    """Why a pole is a tone, if it is, and the variance added by its load coming in bursts."""
    pole, gain = process.modal[0][index], process.modal[2][index]
    step = np.pi / (len(lines) - 1)
    centre, width = np.angle(pole) / step, np.clip(-np.log(abs(pole)) / step, 2, 200)
    near = np.arange(max(1, int(centre - 10 * width)), min(len(lines), int(centre + 10 * width)))
    drive = process.whiten(lines[near], step * near) @ gain
    response = drive / (np.exp(1j * step * near) - pole)
    tone = tone_fault(fft.ifft(response), weights) or line_fault(drive, response, width)
    # Products of neighbouring stretches, unlike squares, gain nothing from chance.
    load = abs(fft.ifft(drive)) ** 2
    level = np.convolve(load, np.ones(4), "valid")
    return tone, np.mean(level[4:] * level[:-4]) / level.mean() ** 2 - 0.5 / np.sqrt(width)
