"""What the sensors can see: the smallest loss found, and which scenarios look alike."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from kingpost.diagnosis.modal.sets import Quadratic
from kingpost.diagnosis.result import SCORE_OF_95, SMALLEST_LOSS
from kingpost.diagnosis.scenarios import Scenarios

UNSEEN_FROM = 0.5
"""A suspect is unseen if the loss of half its stiffness could go unnoticed."""
# In standard deviations, for a probability of 0.9 in 19 records of 20: against no damage, which
# the sparse prior favours; and against a loss too small to count.
_FOUND, _COUNTED = 7.5, 3.3
# Against one rival: the worst luck in 19 records of 20, and the log odds by which it must lose for
# a few such to leave 0.9.
_LUCK, _MARGIN = SCORE_OF_95, 3.5
_MOST_LOG_ODDS, _LEAST_LIKENESS = 4.0, 0.6
_LEAST_ODDS = 0.05


def size_found(curvature: np.ndarray, scenarios: Scenarios) -> np.ndarray:
    """The size at which each scenario is found, from the log likelihood's curvature in it."""
    strength, every = np.sqrt(curvature) + 1e-12, np.arange(len(curvature))
    return np.maximum(_FOUND / strength, scenarios.size(every, SMALLEST_LOSS) + _COUNTED / strength)


def as_loss(sizes: np.ndarray, scenarios: Scenarios) -> np.ndarray:
    """For the first scenarios; NaN where even the whole loss would not do."""
    every = np.arange(len(sizes))
    return np.where(sizes < scenarios.limits(every)[1], scenarios.loss(every, sizes), np.nan)


def sight(likelihood: Quadratic, scenarios: Scenarios) -> pd.DataFrame:
    """For each named suspect, the columns that `Evidence.sight` has."""
    named = scenarios.reported
    precision = likelihood.diagonal[named] + 1e-12
    smallest = as_loss(size_found(precision, scenarios), scenarios)
    # The 95% bound on its loss from the data alone, with the others as fitted.
    centre = likelihood.centre
    pull = likelihood.slope[named] - likelihood.cross[named] @ centre[list(likelihood.chosen)]
    sizes = (centre[named] + pull / precision).clip(0) + SCORE_OF_95 / np.sqrt(precision)
    least = 1 - scenarios.loss(named, np.minimum(sizes, scenarios.limits(named)[1]))
    unseen = ~(smallest <= UNSEEN_FROM)
    return pd.DataFrame({"unseen": unseen, "smallest_loss": smallest, "least_stiffness": least})


@dataclass(frozen=True)
class Visibility:
    """The size at which each scenario is `found`, and each named suspect is told `apart`
    [suspect, scenario] from those that leave it sound."""

    scenarios: Scenarios
    found: np.ndarray
    apart: np.ndarray

    @property
    def distinct(self) -> np.ndarray:
        """The size at which damage is both found and pinned on the right suspect."""
        return np.maximum(self.found[: len(self.apart)], self.apart.max(axis=1))


def visibility(columns: np.ndarray, scenarios: Scenarios) -> Visibility:
    """From the change [row, scenario] that a unit of each size makes, in standard deviations."""
    named, strength = scenarios.reported, np.linalg.norm(columns, axis=0) + 1e-12
    found, units = size_found(strength**2, scenarios), columns / strength
    likeness = units[:, named].T @ units
    likeness[scenarios.holds[named].nonzero()] = 0
    # A rival less alike than this is told apart as soon as the damage is found.
    suspect, rival = np.nonzero(likeness > _LEAST_LIKENESS)
    alike, needed = likeness[suspect, rival], (strength * found)[suspect]
    # It imitates the suspect as well as it can, within the sizes that it can have.
    sizes = (alike * needed / strength[rival]).clip(*scenarios.limits(rival))
    imitation = sizes * strength[rival] / needed
    left = np.sqrt((1 - 2 * imitation * alike + imitation**2).clip(1e-12))
    # One that needs an improbable size, or is improbable itself, cannot take much of the blame.
    own = _log_weight(scenarios, named, found[named], strength)
    log_odds = (_log_weight(scenarios, rival, sizes, strength) - own[suspect]).clip(
        max=_MOST_LOG_ODDS
    )
    deviations = _LUCK + np.sqrt((_LUCK**2 + 2 * (log_odds + _MARGIN)).clip(0))
    deviations *= log_odds > np.log(_LEAST_ODDS)
    apart = np.zeros(likeness.shape, np.float32)
    apart[suspect, rival] = deviations / (strength[suspect] * left)
    return Visibility(scenarios, found, apart)


def _log_weight(
    scenarios: Scenarios, which: np.ndarray, sizes: np.ndarray, strength: np.ndarray
) -> np.ndarray:
    """The prior of being within one deviation of these sizes."""
    cells = sum(edges[which] < sizes for edges in scenarios.edges.T[1:-1].copy())
    within = scenarios.log_densities[which, cells] + np.log(np.sqrt(2 * np.pi) / strength)[which]
    return np.log(scenarios.odds)[which] + within.clip(max=0)
