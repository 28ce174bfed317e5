"""Which other columns each target listens to, chosen from the past alone."""

import numpy as np

from .correction import NEIGHBOURS
from .numerics import kernel

TEMPERATURES = 2  # of the slots, where the record has as many
WINDOW = 2000
LOYALTY = 1.25  # a change of neighbour loses what was learned, so it must be clearly better


@kernel
def relate(links: np.ndarray, own: np.ndarray, everyone: np.ndarray, pace: float) -> None:
    """Sum a target's surprises times each column's, at the time and before it."""
    kept = 1 - 1 / (WINDOW * pace)
    for t in range(len(own)):
        if own[t]:
            for i in range(len(links)):
                links[i] = kept * links[i] + own[t] * everyone[t, i]


def choose(target: int, links: np.ndarray, warm: np.ndarray, present: np.ndarray) -> np.ndarray:
    """The target's neighbours by slot, changing as few as it can. `warm` marks temperatures."""
    strength = np.abs(links).reshape(-1, 2).sum(1)
    strength[present] *= LOYALTY
    # Before there is evidence, columns that lie close in the file are the best guess.
    distance = np.abs(np.arange(len(warm)) - target - 0.25)
    ranked = np.lexsort((distance, -strength.astype(np.float32)))
    ranked = ranked[ranked != target]
    wanted = list(dict.fromkeys([*ranked[warm[ranked]][:TEMPERATURES], *ranked[:NEIGHBOURS]]))
    wanted = wanted[:NEIGHBOURS]
    new = [column for column in wanted if column not in present]
    return np.array([old if old in wanted else new.pop(0) for old in present] + new, int)
