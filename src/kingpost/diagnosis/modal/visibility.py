"""What the sensors can see: the smallest loss found, and which suspects look alike."""

from dataclasses import dataclass

import numpy as np

from kingpost.diagnosis.modal.sets import Quadratic
from kingpost.diagnosis.result import SMALLEST_LOSS
from kingpost.diagnosis.suspects import Suspects

UNSEEN_FROM = 0.5
"""A suspect is unseen if the loss of half its stiffness could go unnoticed."""
# In standard deviations, for a probability of 0.9 in 19 records of 20: against no damage, which
# the sparse prior favours; against a loss too small to count; and against one other suspect.
_FOUND, _COUNTED, _TOLD_APART = 7.5, 3.3, 6.0


@dataclass(frozen=True)
class Visibility:
    """The sizes at which each suspect is `found`, and told `apart` [suspect, rival]."""

    suspects: Suspects
    found: np.ndarray
    apart: np.ndarray
    likeness: np.ndarray

    @property
    def distinct(self) -> np.ndarray:
        """The size at which damage is both found and pinned on the right suspect."""
        return np.maximum(self.found, self.apart.max(axis=1))

    @property
    def smallest_loss(self) -> np.ndarray:
        return self._as_loss(self.found)

    @property
    def distinct_loss(self) -> np.ndarray:
        return self._as_loss(self.distinct)

    @property
    def unseen(self) -> np.ndarray:
        return ~(self.smallest_loss <= UNSEEN_FROM)

    def _as_loss(self, sizes: np.ndarray) -> np.ndarray:
        """NaN where even the whole loss would not do."""
        every = np.arange(len(sizes))
        possible = sizes < self.suspects.limits(every)[1]
        return np.where(possible, self.suspects.loss(every, sizes), np.nan)


def largest_allowed(likelihood: Quadratic, suspects: Suspects) -> np.ndarray:
    """Each suspect's 95% bound on its loss from the data alone, with the others as fitted."""
    every, precision = np.arange(len(suspects)), likelihood.curvature.diagonal() + 1e-12
    pull = likelihood.slope - likelihood.curvature @ likelihood.centre
    sizes = (likelihood.centre + pull / precision).clip(0) + 1.645 / np.sqrt(precision)
    return suspects.loss(every, np.minimum(sizes, suspects.limits(every)[1]))


def visibility(curvature: np.ndarray, suspects: Suspects) -> Visibility:
    """From the curvature of the log likelihood in the suspects' sizes."""
    every = np.arange(len(suspects))
    strength = np.sqrt(curvature.diagonal()) + 1e-12
    found = np.maximum(_FOUND / strength, suspects.size(every, SMALLEST_LOSS) + _COUNTED / strength)
    likeness = curvature / np.outer(strength, strength)
    # A rival imitates a suspect as well as it can, with a loss that is plausible for it.
    limit = strength * np.minimum(suspects.limits(every)[1], 50 * suspects.traits.typical_size)
    imitation = np.clip(likeness, 0, limit / (strength * found)[:, None])
    left = np.sqrt((1 - 2 * imitation * likeness + imitation**2).clip(1e-12))
    apart = _TOLD_APART / (strength[:, None] * left)
    np.fill_diagonal(apart, 0)
    # A rival this improbable beforehand cannot take a tenth of the blame.
    apart[:, suspects.traits.odds < 0.1] = 0
    return Visibility(suspects, found, apart, likeness)
