"""A Gaussian process in time, as a sum of two-state terms, smoothed in linear time."""

from dataclasses import dataclass

import numpy as np
from numba import njit

_DAY = 86_400.0
# Cycles as (period, the time over which their shape is kept), in days.
_CYCLES = [(1, 2), (1, 30), (1 / 2, 2), (1 / 2, 30), *((1 / k, 10) for k in range(3, 7))]
_CYCLES += [(7 / k, 100) for k in (1, 2, 3, 6, 8)] + [(365.25, 3000), (365.25 / 2, 3000)]


@dataclass(frozen=True)
class Process:
    """Terms as rows of (memory, angular frequency, smooth); their variances, then the noise's."""

    terms: np.ndarray
    variances: np.ndarray

    def smooth(
        self, seconds: np.ndarray, columns: np.ndarray, seen: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """Every column's mean at the rows not `seen`, from those seen, and its deviation."""
        mean, variance, _ = _smooth(*_moves(self.terms, seconds), self.variances, columns, seen)
        return mean, np.sqrt(variance)


def fit(seconds: np.ndarray, values: np.ndarray, step: float) -> Process:
    """The most likely variances for readings scaled to unit spread. Idle terms are dropped."""
    usual, span = np.median(np.diff(seconds)), seconds[-1] - seconds[0]
    terms = [(3 * usual, 0, 0), (30 * usual, 0, 0), (10 * span, 0, 0)]
    terms += [(memory * usual, 0, 1) for memory in (1.5, 6, 100)]
    for period, memory in _DAY * np.array(_CYCLES):
        if 2.5 * usual < period < span / 2:
            terms.append((memory, 2 * np.pi / period, 0))
    recent = slice(-int(np.clip(10 * _DAY / step, 2500, 20_000)), None)
    table, (moves, links) = np.array(terms), _moves(np.array(terms), seconds[recent])
    readings, variances = values[recent, None].copy(), np.full(len(terms) + 1, 0.1)
    variances[[2, -1]] = 3, 0.1 * np.mean(np.diff(values) ** 2) + 1e-10
    for turn in range(16):
        _, _, (demand, supply) = _smooth(
            moves, links, variances, readings, np.ones(len(links), bool)
        )
        # At the maximum the two sides of each variance's derivative are equal.
        growth = np.clip(demand / (supply + 1e-300), 0.03, 30)
        kept = np.append((variances * supply)[:-1] > 0.3, True) | (growth > 1) | (turn < 2)
        kept[:3] = True
        variances = np.maximum(variances * growth, 1e-11)[kept]
        table, moves = table[kept[:-1]], moves.compress(kept[:-1], axis=1)
    return Process(table, variances)


def _moves(terms: np.ndarray, seconds: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The transition [interval, term, 2, 2] over each distinct interval, and each row's."""
    intervals, links = np.unique(
        np.diff(seconds, prepend=-1e18).astype(np.float32), return_inverse=True
    )
    memory, frequency, smooth = terms.T
    decay, angle = np.minimum(intervals[:, None] / memory, 100), intervals[:, None] * frequency
    # A smooth term is a Matérn 3/2 process with its slope; the others are fading rotations.
    cosine, sine, shear = np.cos(angle), np.sin(angle), smooth * decay
    entries = np.stack([cosine + shear, sine + shear, -sine - shear, cosine - shear], axis=-1)
    return (entries * np.exp(-decay)[..., None]).reshape(*decay.shape, 2, 2), links


@njit(cache=True, nogil=True, fastmath={"contract"})
def _carry(blocks: np.ndarray, states: np.ndarray, square: np.ndarray, backward: bool) -> None:
    """Multiply `states` by the block diagonal (or its transpose), and `square` on both sides."""
    for term in range(len(blocks)):
        top, bottom, a, d = 2 * term, 2 * term + 1, blocks[term, 0, 0], blocks[term, 1, 1]
        b = blocks[term, 1, 0] if backward else blocks[term, 0, 1]
        for j in range(states.shape[1]):
            x, y = states[top, j], states[bottom, j]
            states[top, j], states[bottom, j] = a * x + b * y, d * y - b * x
        for j in range(len(square)):
            x, y = square[top, j], square[bottom, j]
            square[top, j], square[bottom, j] = a * x + b * y, d * y - b * x
        for j in range(len(square)):
            x, y = square[j, top], square[j, bottom]
            square[j, top], square[j, bottom] = a * x + b * y, d * y - b * x


@njit(cache=True, nogil=True, error_model="numpy", fastmath={"contract", "reassoc"})
def _smooth(
    moves: np.ndarray,
    links: np.ndarray,
    variances: np.ndarray,
    columns: np.ndarray,
    seen: np.ndarray,
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """A Kalman filter, then Bryson and Frazier's backward pass.

    Also returns the data and determinant parts of the likelihood's derivative by each variance.
    """
    (count, width), size = columns.shape, 2 * moves.shape[1]
    mean, variance, cross = np.zeros((count, width)), np.empty(count), np.zeros((count, size))
    states, explained, work = np.zeros((size, width)), np.zeros((size, size)), np.empty(width)
    for n in range(count):
        _carry(moves[links[n]], states, explained, False)
        for i in range(0, size, 2):
            cross[n, i] += variances[i // 2]
            for j in range(size):
                cross[n, j] -= explained[i, j]
            for c in range(width):
                mean[n, c] += states[i, c]
        variance[n] = max(cross[n, ::2].sum(), 0) + variances[-1]
        for i in range(size if seen[n] else 0):
            gain = cross[n, i] / variance[n]
            for c in range(width):
                states[i, c] += gain * (columns[n, c] - mean[n, c])
            for j in range(size):
                explained[i, j] += gain * cross[n, j]
    pull, weight, spread = np.zeros((size, width)), np.zeros((size, size)), np.empty(size)
    sides = np.zeros((2, len(variances)))
    for n in range(count - 1, -1, -1):
        known, inverse = 0.0, 1 / variance[n]
        for i in range(size):
            total = 0.0
            for j in range(size):
                total += weight[i, j] * cross[n, j]
            spread[i], known = total * inverse, known + total * cross[n, i]
            for c in range(width):
                mean[n, c] += cross[n, i] * pull[i, c]
        if seen[n]:
            precision = inverse + known * inverse**2
            for c in range(width):
                work[c] = (columns[n, c] - mean[n, c]) * inverse
            for i in range(0, size, 2):
                for c in range(width):
                    pull[i, c] += work[c]
                for j in range(size):
                    weight[i, j] -= spread[j]
                    weight[j, i] -= spread[j]
                for j in range(0, size, 2):
                    weight[i, j] += precision
            sides[0, -1] += work[0] ** 2
            sides[1, -1] += precision
        variance[n] = max(variance[n] - known, variances[-1])
        move = moves[links[n]]
        for i in range(size):
            term, row = i // 2, i % 2
            for j in range(2 * term, 2 * term + 2):
                kept = (
                    move[term, row, 0] * move[term, j % 2, 0]
                    + move[term, row, 1] * move[term, j % 2, 1]
                )
                sides[0, term] += ((i == j) - kept) * pull[i, 0] * pull[j, 0]
                sides[1, term] += ((i == j) - kept) * weight[i, j]
        _carry(move, pull, weight, True)
    return mean, variance, sides
