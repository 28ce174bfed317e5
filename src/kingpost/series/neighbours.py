"""Which channels move together, and so can explain, stand in for or vouch for one another.

Likeness is the correlation of changes, not of levels, since any two channels that follow the
seasons have like levels. With a record in hand, take `correlations` of `clipped_changes`. Row by
row, `accumulate` does the same with a model's innovations. `strongest` then chooses.
"""

import numpy as np

from kingpost.series.compiling import kernel

# Changes are clipped at this many times this quantile of their size, so that a spike or a step
# decides nothing. By judgement.
_CLIP_TIMES, _CLIP_QUANTILE = 3.0, 0.9
# Correlations are rounded, so that the choice between equals does not hang on the unit.
_DECIMALS = 7
_TINY, _NOTHING_NEW = 1e-300, 1e-10


def clipped_changes(values: np.ndarray, rows_apart: int) -> np.ndarray:
    """The changes in `values[row, channel]` over so many rows; zero where a reading is missing."""
    changes = np.nan_to_num(values[rows_apart:] - values[:-rows_apart])
    if not len(changes):
        return changes
    sizes = np.abs(changes)
    usual = np.quantile(sizes, _CLIP_QUANTILE, axis=0)
    # A channel that is seldom read or seldom moves is judged by the changes that it does make.
    for channel in np.flatnonzero((usual == 0) & sizes.any(axis=0)):
        own = sizes[:, channel]
        usual[channel] = np.quantile(own[own > 0], _CLIP_QUANTILE)
    return np.clip(changes, -_CLIP_TIMES * usual, _CLIP_TIMES * usual)


def correlations(changes: np.ndarray, channels: int | slice = slice(None)) -> np.ndarray:
    """The correlation about zero of these channels' changes with every channel's."""
    unit = _unit_columns(changes)
    return (unit[:, channels].T @ unit).round(_DECIMALS)


def forward_selection(
    candidates: np.ndarray, target: np.ndarray, most: int, least_gain: float
) -> list[int]:
    """The columns of `candidates` that explain `target`, each the best given those before it.

    Each must explain more than the share `least_gain` of what the others left.
    """
    left, target = _unit_columns(candidates), _unit_columns(target)
    chosen: list[int] = []
    while len(chosen) < min(most, left.shape[1]):
        lengths = np.einsum("ij,ij->j", left, left)
        gains = (target @ left) ** 2 / np.maximum(lengths * (target @ target), _TINY)
        gains = np.where(lengths > _NOTHING_NEW, gains.round(_DECIMALS), -1.0)
        best = int(gains.argmax())
        if not gains[best] > least_gain:
            break
        chosen.append(best)
        direction = left[:, best] / np.sqrt(lengths[best])
        target = target - direction * (direction @ target)
        left = left - np.outer(direction, direction @ left)
    return chosen


def _unit_columns(columns: np.ndarray) -> np.ndarray:
    return columns / np.maximum(np.linalg.norm(columns, axis=0), _TINY)


@kernel
def accumulate(products: np.ndarray, own: np.ndarray, others: np.ndarray, kept: float) -> None:
    """Add `own[row] * others[row, channel]` to `products[channel]`, row by row.

    The share `kept` of the sums survives each row in which `own` is not zero.
    """
    for row in range(len(own)):
        if own[row]:
            for channel in range(len(products)):
                products[channel] = kept * products[channel] + own[row] * others[row, channel]


def strongest(
    likeness: np.ndarray, eligible: np.ndarray, count: int, near: int | None = None
) -> list[int]:
    """Up to `count` of the `eligible` channels, the most alike first.

    Equals are taken in the file's order, or by their distance in it from the channel `near`.
    """
    order = np.arange(len(likeness), dtype=float)
    if near is not None:
        order = np.abs(order - near - 0.25)  # The quarter puts the next before the previous.
    ranked = np.lexsort((order, -likeness))
    return ranked[eligible[ranked]][:count].tolist()
