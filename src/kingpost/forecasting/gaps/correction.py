"""What rehearsed gaps teach: a correction from the neighbours, and the width of the intervals."""

from dataclasses import dataclass

import numpy as np
from scipy.special import stdtrit

_FOLDS, _RIDGES, _REACHES = 16, (1e-4, 2e-3, 4e-2, 1.0), (1.5, 100)


@dataclass(frozen=True)
class Trial:
    """Rows that the smoother did not see, its errors there, and its own deviation.

    The first column of `errors` is the channel's (unknown in a real gap), and the rest are those
    of the neighbours' features.
    """

    rows: np.ndarray
    errors: np.ndarray
    sd: np.ndarray

    def part(self, rows: np.ndarray, columns: np.ndarray) -> "Trial":
        return Trial(self.rows[rows], self.errors[rows][:, columns], self.sd[rows])


def correct(
    rehearsed: Trial, real: Trial, level: float, length: int
) -> tuple[np.ndarray, np.ndarray]:
    """The shift of the smoother's values in real gaps, and their intervals' half-widths."""
    count, size = rehearsed.errors.shape
    shift = np.zeros(len(real.rows))
    if size > 1 and count < max(3 * length, 2 * size, 2 * _FOLDS):
        return shift, shift + np.inf
    # Folds are whole gaps, so that no error is predicted from its own gap.
    gaps = np.unique(rehearsed.rows // length, return_inverse=True)[1]
    folds = gaps * min(_FOLDS, gaps[-1] + 1) // (gaps[-1] + 1)
    # All of a real gap takes after the fold nearest its middle, so that its values run on smoothly.
    first = np.flatnonzero(np.diff(real.rows, prepend=-2) > 1)
    lengths = np.diff(first, append=len(real.rows))
    middles = np.repeat(real.rows[first] + lengths / 2, lengths)
    place = np.interp(middles, rehearsed.rows, folds).round().astype(int)
    apart = abs(np.arange(folds[-1] + 1) - np.arange(folds[-1] + 1)[:, None])
    known, wanted = rehearsed.errors / rehearsed.sd[:, None], real.errors / real.sd[:, None]
    misses, oddness = known[:, 0], np.ones(len(wanted))
    if size > 1:
        scale = np.sqrt((known[:, 1:] ** 2).mean(axis=0)) + 1e-12
        known[:, 1:], wanted = known[:, 1:] / scale, wanted[:, 1:] / scale
        misses, _ = _regress(known, folds, apart)
        # A second pass that gives large misses less say.
        say = (1 + (misses / (2 * np.median(abs(misses)) + 1e-12)) ** 2) ** -0.25
        misses, slopes = _regress(known * say[:, None], folds, apart)
        usual, oddness = _oddness(known[:, 1:], wanted)
        misses, shift = misses / say / usual, (wanted * slopes[place]).sum(axis=1)
    # Few gaps tell the tail poorly, so their intervals are widened.
    half = _half_widths(abs(misses), folds, apart, level)[place] * (1 + 2 / (gaps[-1] + 1))
    return shift * real.sd, half * oddness * real.sd


def _regress(
    rows: np.ndarray, folds: np.ndarray, apart: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Held-out misses of the first column, and each fold's slopes: the mean of the best ridges."""
    grams = np.array(
        [piece.T @ piece for piece in np.split(rows, np.flatnonzero(np.diff(folds)) + 1)]
    )
    fits, size = [], rows.shape[1] - 1
    for reach in _REACHES:
        weights = np.exp(-apart / reach) + 0.02
        sums = np.tensordot(np.stack([weights * (apart > 0), weights]), grams, 1)
        total = np.trace(sums[..., 1:, 1:], axis1=2, axis2=3)[..., None, None] + 1e-12
        for ridge in _RIDGES:
            penalised = sums[..., 1:, 1:] + ridge * total / size * np.eye(size)
            held_out, whole = np.linalg.solve(penalised, sums[..., 1:, :1])[..., 0]
            fits.append((rows[:, 0] - np.einsum("ij,ij->i", rows[:, 1:], held_out[folds]), whole))
    misses, slopes = zip(*sorted(fits, key=lambda fit: abs(fit[0]).mean())[:3], strict=True)
    return np.mean(misses, axis=0), np.mean(slopes, axis=0)


def _oddness(known: np.ndarray, wanted: np.ndarray) -> list[np.ndarray]:
    """Neighbours that depart from their usual relations, as in a fault, widen the interval."""
    precision = np.linalg.inv(known.T @ known / len(known) + 1e-3 * np.eye(known.shape[1]))
    distances = [(rows @ precision * rows).sum(axis=1) for rows in (known, wanted)]
    return [np.sqrt(1 + distance / (distances[0].mean() + 1e-12)) for distance in distances]


def _half_widths(
    sizes: np.ndarray, folds: np.ndarray, apart: np.ndarray, level: float
) -> np.ndarray:
    """For each fold, the size of miss that is passed with probability `1 - level`."""
    # Errors are larger in some seasons, so those of the folds nearby count most.
    typical, nearby = np.bincount(folds, sizes) / np.bincount(folds), np.exp(-apart / 1.5)
    held_out, whole = (
        weights @ typical / weights.sum(axis=1) + sizes.mean() / 2 + 1e-12
        for weights in (nearby * (apart > 0) + 1e-9, nearby)
    )
    # Beyond the last few misses, the tail is taken as Student's t.
    reached = min(level, max(0.5, 1 - 3 / len(sizes)))
    stretch = stdtrit(4, (1 + level) / 2) / stdtrit(4, (1 + reached) / 2)
    return np.quantile(sizes / held_out[folds], reached) * stretch * whole
