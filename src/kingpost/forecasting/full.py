"""Wan and Ni's full Gaussian process: every reading so far, fitted anew at every origin.

Each kernel is written, exactly to rounding, as a chain of small states. One pass of a Kalman filter
then takes linear time and gives the likelihood of *every* origin at a point, so origins that ask
for the same point share the pass.
"""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial

import numpy as np
from numba import njit
from scipy.special import ive

from kingpost.forecasting import search, window
from kingpost.forecasting.kernels import (
    KERNELS,
    RATIOS,
    Columns,
    Kernel,
    gather,
    misfit,
    predictive,
)
from kingpost.progress import track

# For each link from one time to the next: what a reading takes from the state [link, state], what
# it adds [link, state], and the upper diagonals of the transition [link, diagonal, state].
Chain = tuple[np.ndarray, np.ndarray, np.ndarray]
_SHORT = 24


def forecast(
    times: np.ndarray, values: np.ndarray, origins: np.ndarray, targets: np.ndarray, kernel: str
) -> Columns:
    """Forecasts at `targets` [origin, horizon], from all the readings up to each origin."""
    # Stages that grow by a fixed share bound the memory, and none depends on later readings.
    stages = np.floor(np.log((origins + 1) / _SHORT) / np.log(1.5)).clip(min=-1)

    def batches() -> Iterator[tuple[np.ndarray, Columns]]:
        for stage in track(np.unique(stages), "Fitting"):
            rows = np.flatnonzero(stages == stage)
            if stage < 0:
                yield (
                    rows,
                    window.forecast(times, values, origins[rows], targets[rows], kernel, _SHORT),
                )
                continue
            points = _fit(times, values, origins[rows], kernel, int(_SHORT * 1.5**stage))
            for point, sharing in _distinct(points):
                for own in np.array_split(rows[sharing], 1 + len(sharing) // 256):
                    yield own, predict(times, values, origins[own], targets[own], kernel, point)

    return gather(batches(), len(origins))


def predict(
    times: np.ndarray,
    values: np.ndarray,
    origins: np.ndarray,
    targets: np.ndarray,
    kernel: str,
    point: np.ndarray,
) -> Columns:
    """Forecasts at `targets` [origin, horizon], with the same given hyperparameters for all."""
    chain = _chain(times[: origins.max() + 1], kernel, point[:-1])
    squares, variances, means, covariances = _filter(*chain, values, np.exp(point[-1]), origins)
    starts = np.repeat(times[origins], targets.shape[1])
    takes, _, moves = _CHAINS[kernel](starts, targets.ravel(), *np.exp(point[:-1]))
    size = takes.shape[1]
    weights = sum(
        np.pad((takes * moves[:, band])[:, : size - band], ((0, 0), (band, 0)))
        for band in range(moves.shape[1])
    )
    weights = np.reshape(weights, (*targets.shape, size))
    mean, explained = (weights * means[:, None]).sum(2), (weights @ covariances * weights).sum(2)
    points, log_determinant = np.tile(point[:, None], len(origins)), np.log(variances).cumsum()
    return predictive(
        points, squares[origins], log_determinant[origins], origins + 1, mean, explained
    )


def _fit(
    times: np.ndarray, values: np.ndarray, origins: np.ndarray, kernel: str, common: int
) -> np.ndarray:
    """The most likely point of each origin. All of them have at least `common` readings."""
    family = replace(KERNELS[kernel], lengths=_lengths(KERNELS[kernel]))

    def misfits(chain: Chain, ratio: float, ends: np.ndarray) -> np.ndarray:
        squares, variances, _, _ = _filter(*chain, values, np.exp(ratio), ends[:0])
        return misfit(squares[ends], np.log(variances).cumsum()[ends], ends + 1)

    def objective(problems: np.ndarray, points: np.ndarray) -> np.ndarray:
        ends = np.tile(origins[problems], len(points))
        found = np.empty(len(ends))
        for shape, alike in _distinct(np.hstack(list(points[:, :-1]))):
            chain = _chain(times[: ends[alike].max() + 1], kernel, shape)
            for (ratio,), sharing in _distinct(points[:, -1].reshape(1, -1)[:, alike]):
                found[alike[sharing]] = misfits(chain, ratio, ends[alike[sharing]])
        return found.reshape(len(points), -1)

    shapes, ratios = (
        family.shapes(_cycles(times[:common], values[:common])),
        RATIOS[:: 1 + family.periodic],
    )
    chains = (_chain(times[: origins.max() + 1], kernel, shape) for shape in shapes)
    grid = np.array([[misfits(chain, ratio, origins) for ratio in ratios] for chain in chains])
    # The grid is coarse beside a long record's valleys, so they are ranked as a short one's.
    spreads = np.exp(2 * (grid - grid.min(axis=(0, 1))) / (origins + 1))
    problems, points = search.starts(spreads, _SHORT, shapes, ratios)
    return search.minimise(objective, problems, points, family.bounds, 3e-3, lattice=True)


def _lengths(family: Kernel) -> np.ndarray:
    if family.periodic:  # A shorter length would need more than 30 harmonics.
        return np.array([-1, 0, 1.5, 3, 5, 8, 12])
    # A long record has a narrow valley for each cycle that the process can just follow.
    return np.union1d(family.lengths, np.arange(0, 5, 1 / 8))


def _distinct(points: np.ndarray) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Each distinct column, and where it occurs."""
    order = np.lexsort(points)
    changes = np.flatnonzero(np.diff(points[:, order]).any(axis=0)) + 1
    return ((points[:, places[0]], places) for places in np.split(order, changes))


def _cycles(times: np.ndarray, values: np.ndarray) -> np.ndarray:
    """Periods to start from: the strongest in the readings' changes, and one beyond the record."""
    cells = np.rint(times[-1] - times[1:]).astype(int)
    recent = cells < 2**17
    changes = np.bincount(cells[recent], np.diff(values)[recent], minlength=8)
    power = abs(np.fft.rfft(changes, 16 * len(changes)))
    peaks = 1 + np.flatnonzero((power[1:-1] > power[:-2]) & (power[1:-1] >= power[2:]))
    # Differencing favours short cycles, so the strongest are also sought with that undone.
    chosen = [peaks[np.argsort(-power[peaks] / peaks**tilt)[:2]] for tilt in (0, 1)]
    return np.append(16 * len(changes) / np.unique(chosen)[::-1], 4 * len(changes))


def _chain(times: np.ndarray, kernel: str, shape: np.ndarray) -> Chain:
    return _CHAINS[kernel](np.append(times[0], times[:-1]), times, *np.exp(shape))


def _bumps(before: np.ndarray, after: np.ndarray, length: float) -> Chain:
    """The squared exponential is a sum over evenly spaced bumps, of which 32 are within reach."""
    spacing, slots = 0.375, np.arange(32)  # in length scales; both leave errors near 1e-15
    place = after[:, None] / (spacing * length)
    first = np.floor(place).astype(np.int64) - 15
    bumps = first + ((slots - first) & 31)
    takes = np.exp(-((spacing * (bumps - place)) ** 2)) * np.sqrt(spacing * np.sqrt(2 / np.pi))
    # A slot that passes to a new bump starts afresh.
    kept = bumps <= np.floor(before[:, None] / (spacing * length)) + 16
    return takes, takes, kept[:, None].astype(float)


def _harmonics(before: np.ndarray, after: np.ndarray, length: float, period: float) -> Chain:
    """The periodic kernel is its Fourier series."""
    powers = ive(np.arange(int(16 + 10 / length)), 1 / length**2)
    powers = powers[powers > 1e-17]
    powers[1:] *= 2
    turns = np.repeat(np.exp(2j * np.pi * (after[:, None] / period % 1)), len(powers), axis=1)
    turns[:, 0] = 1
    takes = (turns.cumprod(axis=1) * np.sqrt(powers)).view(float)
    return takes, takes, np.ones((len(after), 1, takes.shape[1]))


def _decays(before: np.ndarray, after: np.ndarray, length: float, terms: list[float]) -> Chain:
    """A Matérn kernel is an exponential times the polynomial with these derivatives at zero."""
    size = len(terms)
    distance = (after - before)[:, None] * (np.sqrt(2 * size - 1) / length)
    bands = np.exp(-distance.clip(max=100)) * distance ** np.arange(size) / [1, 1, 2][:size]
    takes, adds = np.tile(np.eye(size)[0], (len(after), 1)), np.tile(terms, (len(after), 1))
    return takes, adds, np.repeat(bands[:, :, None], size, axis=2)


_CHAINS: dict[str, Callable[..., Chain]] = {
    "squared-exponential": _bumps,
    "matern12": partial(_decays, terms=[1.0]),
    "matern32": partial(_decays, terms=[1.0, 1.0]),
    "matern52": partial(_decays, terms=[1.0, 1.0, 2 / 3]),
    "periodic": _harmonics,
}


@njit(cache=True, nogil=True, error_model="numpy", fastmath={"contract"})
def _filter(
    takes: np.ndarray,
    adds: np.ndarray,
    moves: np.ndarray,
    values: np.ndarray,
    ratio: float,
    kept: np.ndarray,
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """The running sum of whitened squares, each innovation's variance, and the `kept` states.

    A state is its mean and the part of its covariance that the readings so far explain.
    """
    count, bands, size = moves.shape
    squares, variances, total, stored = np.empty(count), np.empty(count), 0.0, 0
    means, covariances = np.empty((len(kept), size)), np.empty((len(kept), size, size))
    mean, explained, gain = np.zeros(size), np.zeros((size, size)), np.empty(size)
    for n in range(count):
        for i in range(size):
            for band in range(min(bands, size - i) if bands > 1 or moves[n, 0, i] != 1 else 0):
                share, own = moves[n, band, i], 1.0 if band else 0.0
                mean[i] = own * mean[i] + share * mean[i + band]
                for j in range(size):
                    explained[i, j] = own * explained[i, j] + share * explained[i + band, j]
                for j in range(size):
                    explained[j, i] = own * explained[j, i] + share * explained[j, i + band]
        for j in range(size):
            gain[j] = adds[n, j]
        for i in range(size):
            take = takes[n, i]
            for j in range(size):
                gain[j] -= take * explained[i, j]
        variance, surprise = 0.0, values[n]
        for i in range(size):
            variance += takes[n, i] * gain[i]
            surprise -= takes[n, i] * mean[i]
        variance = max(variance, 0.0) + ratio
        root = 1 / np.sqrt(variance)
        for i in range(size):
            gain[i] *= root
        for i in range(size):
            share = gain[i]
            mean[i] += share * root * surprise
            for j in range(size):
                explained[i, j] += share * gain[j]
        total += surprise**2 / variance
        squares[n], variances[n] = total, variance
        if stored < len(kept) and kept[stored] == n:
            for i in range(size):
                means[stored, i] = mean[i]
                for j in range(size):
                    covariances[stored, i, j] = explained[i, j]
            stored += 1
    return squares, variances, means, covariances
