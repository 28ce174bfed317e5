"""The published covariance functions, and the likelihood that their hyperparameters maximise.

A reading is `signal * correlation + noise`, with zero mean. The best signal variance has a closed
form, so a *point* of the search holds only logarithms of the length scale, the period (periodic
kernel) and the ratio of noise to signal variance, in that order. Times are in steps.
"""

from collections.abc import Callable, Iterable
from dataclasses import dataclass

import numpy as np

Columns = dict[str, np.ndarray]

# Below a ratio of e^-28 (7e-13), rounding in the covariance matrix outweighs the noise.
RATIOS = np.linspace(-28, 7, 29)
# Logarithms of the length scales that a search starts from, and of the range of periods. These
# and the grids in `KERNELS` are by judgement; two steps is the shortest cycle that readings show.
_PERIOD_BOUNDS = [np.log(2), 14]
_LENGTHS = np.concatenate(
    [[-2, -1], np.arange(-0.5, 3.6, 0.25), np.arange(4, 9, 0.5), [9, 10, 11, 12, 14]]
)
# Stopping a decay at e^-100 changes no digit of any result, and avoids slow subnormal numbers.
LARGEST_EXPONENT = 100


@dataclass(frozen=True)
class Kernel:
    """`correlation(lags, length[, period])`, and the logarithms of the lengths to start from."""

    correlation: Callable[..., np.ndarray]
    lengths: np.ndarray
    periodic: bool = False

    def at(self, lags: np.ndarray, point: np.ndarray) -> np.ndarray:
        """The correlations at these lags, with the hyperparameters of a point."""
        return self.correlation(lags, *np.exp(point[:-1]))

    @property
    def bounds(self) -> np.ndarray:
        """The lowest point and the highest, as [side, coordinate]."""
        periods = [_PERIOD_BOUNDS] if self.periodic else []
        return np.array([self.lengths[[0, -1]], *periods, RATIOS[[0, -1]]]).T

    @property
    def grid_stride(self) -> int:
        """A periodic kernel's grid has a third axis, so it takes every other value of some."""
        return 2 if self.periodic else 1

    def shapes(self, periods: np.ndarray, some: slice = slice(None)) -> np.ndarray:
        """Starting points without their ratio, one a row, with neighbours in adjacent rows."""
        lengths = self.lengths[some]
        if not self.periodic:
            return lengths[:, None]
        return np.array([(length, period) for length in lengths for period in np.log(periods)])


def _squared_exponential(lags: np.ndarray, length: np.ndarray) -> np.ndarray:
    return _decay(lags * lags * (0.5 / length**2))


def _matern12(lags: np.ndarray, length: np.ndarray) -> np.ndarray:
    return _decay(lags / length)


def _matern32(lags: np.ndarray, length: np.ndarray) -> np.ndarray:
    distance = lags * (3**0.5 / length)
    return (1 + distance) * _decay(distance)


def _matern52(lags: np.ndarray, length: np.ndarray) -> np.ndarray:
    distance = lags * (5**0.5 / length)
    return (1 + distance + distance * distance / 3) * _decay(distance)


def _periodic(lags: np.ndarray, length: np.ndarray, period: np.ndarray) -> np.ndarray:
    squared = np.tan(lags * (np.pi / period)) ** 2  # NumPy vectorises the tangent, not the sine
    return _decay(squared / (1 + squared) * (2 / length**2))


def _decay(exponent: np.ndarray) -> np.ndarray:
    return np.exp(-np.minimum(exponent, LARGEST_EXPONENT))


KERNELS = {
    "squared-exponential": Kernel(_squared_exponential, _LENGTHS),
    "matern12": Kernel(
        _matern12, np.concatenate([[-3], np.arange(-1.5, 12, 0.5), np.arange(12, 29)])
    ),
    "matern32": Kernel(_matern32, _LENGTHS),
    "matern52": Kernel(_matern52, _LENGTHS),
    "periodic": Kernel(
        _periodic, np.array([-3, -1.5, -0.75, 0, 0.75, 1.5, 2.5, 3.5, 5, 6.5, 8, 12]), periodic=True
    ),
}


def signal_variance(squares: np.ndarray, count: np.ndarray | int) -> np.ndarray:
    """The most likely variance, from the whitened readings' sum of squares; never quite zero."""
    return squares * (1 / count) + 1e-60


def misfit(squares: np.ndarray, log_determinant: np.ndarray, count: np.ndarray | int) -> np.ndarray:
    """The negative log marginal likelihood at the most likely signal variance."""
    total = np.log(signal_variance(squares, count))
    total *= 0.5 * count
    total += 0.5 * (log_determinant + count * np.log(2 * np.pi * np.e))
    return total


def predictive(
    points: np.ndarray,
    squares: np.ndarray,
    log_determinant: np.ndarray,
    count: np.ndarray | int,
    mean: np.ndarray,
    explained: np.ndarray,
) -> Columns:
    """Forecasts [origin, target] with noise included, and each origin's fit [origin, 1].

    `explained` is the share of the signal's variance that the readings account for.
    """
    signal, (*shape, ratio) = signal_variance(squares, count), np.exp(points)
    fitted = dict(zip(("length_scale", "period"), shape, strict=False)) | {
        "signal_variance": signal,
        "noise_variance": signal * ratio,
        "log_likelihood": -misfit(squares, log_determinant, count),
    }
    sd = np.sqrt(signal[:, None] * (np.maximum(1 - explained, 0) + ratio[:, None]))
    return {"mean": mean, "sd": sd} | {name: column[:, None] for name, column in fitted.items()}


def gather(batches: Iterable[tuple[np.ndarray, Columns]], origins: int) -> Columns:
    """The columns of batches of origins, put back in the origins' order."""
    columns: Columns = {}
    for rows, batch in batches:
        for name, values in batch.items():
            if name not in columns:
                columns[name] = np.empty((origins, values.shape[1]))
            columns[name][rows] = values
    return columns
