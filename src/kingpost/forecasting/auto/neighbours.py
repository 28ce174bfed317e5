"""Which other columns fill a target's slots for neighbours, and when that is reviewed."""

import numpy as np

from kingpost.series.neighbours import accumulate, strongest

from .records import NEIGHBOURS

# By judgement.
_TEMPERATURES = 2  # of the slots, where the record has as many
_WINDOW = 2000  # periods
_LOYALTY = 1.25  # a change of neighbour loses what was learned, so it must be clearly better
_FIRST_REVIEW, _REVIEW_EVERY = 32, 256  # rows; the wait doubles from the one to the other


def relate(products: np.ndarray, own: np.ndarray, everyone: np.ndarray, pace: float) -> None:
    """Sum a target's innovations times each column's, at the time and before it."""
    accumulate(products, own, everyone, 1 - 1 / (_WINDOW * pace))


def next_review(rows: int) -> int:
    """The count of rows at the first review after this many."""
    doubled = max(_FIRST_REVIEW, 2 ** rows.bit_length())
    return min(doubled, (rows // _REVIEW_EVERY + 1) * _REVIEW_EVERY)


def choose(
    target: int, products: np.ndarray, is_temperature: np.ndarray, present: np.ndarray
) -> np.ndarray:
    """The target's neighbours by slot. Those `present` that are chosen again keep their slots."""
    strength = np.abs(products).reshape(-1, 2).sum(1)
    strength[present] *= _LOYALTY
    likeness = strength.astype(np.float32)  # so that rounding does not decide between equals
    others = np.arange(len(likeness)) != target
    # Before there is evidence, columns that lie close in the file are the best guess.
    temperatures = strongest(likeness, others & is_temperature, _TEMPERATURES, near=target)
    best = strongest(likeness, others, NEIGHBOURS, near=target)
    wanted = list(dict.fromkeys(temperatures + best))[:NEIGHBOURS]
    newcomers = [column for column in wanted if column not in present]
    slots = [old if old in wanted else newcomers.pop(0) for old in present]
    return np.array(slots + newcomers, int)
