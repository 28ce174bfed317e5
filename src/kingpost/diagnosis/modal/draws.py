"""The search's draws over all classes, with the doubts that its likelihood cannot express."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from scipy.special import expit

from kingpost.diagnosis.modal.posterior import DRAWS, Belief, loss_prior
from kingpost.diagnosis.result import SMALLEST_LOSS
from kingpost.diagnosis.suspects import Suspects
from kingpost.inference.moves import resample

_MISDRAWN_SD = 0.12


@dataclass(frozen=True)
class Draws:
    """Arrays [draw, suspect]. `left` is the stiffness after both `losses` and scatter."""

    losses: np.ndarray
    left: np.ndarray
    damaged: np.ndarray
    parameters: pd.DataFrame


def averaged(beliefs: list[Belief], weights: np.ndarray, random: np.random.Generator) -> Draws:
    of_class = random.permutation(resample(weights, DRAWS, random))
    picked, comparison = (of_class, np.arange(DRAWS)), beliefs[0].calibrated.comparison
    losses = np.stack([each.losses for each in beliefs])[picked]
    left = (1 - losses) * np.stack([each.drift for each in beliefs])[picked]
    if comparison.paired:
        damaged = left < 1 - SMALLEST_LOSS
    else:
        damaged = (losses > SMALLEST_LOSS) & ~_misdrawn(comparison.suspects, losses, random)
    parameters = pd.concat([each.parameters[of_class == at] for at, each in enumerate(beliefs)])
    return Draws(losses, left, damaged, parameters.sort_index().dropna(axis=1))


def _misdrawn(suspects: Suspects, losses: np.ndarray, random: np.random.Generator) -> np.ndarray:
    """Without a baseline, one member drawn too stiff looks exactly like one damaged.

    The two are taken as equally common, so only the size of the shortfall decides between them.
    """
    logs = np.log1p(-losses)
    as_drawn = -((logs / _MISDRAWN_SD) ** 2) / 2 - np.log(_MISDRAWN_SD * np.sqrt(2 * np.pi)) - logs
    as_damage = suspects.log_loss_density(np.arange(len(suspects)), losses)
    return random.random(losses.shape) < expit(as_drawn - as_damage)


def doubted(draws: Draws, suspects: Suspects, random: np.random.Generator) -> Draws:
    """For a model that does not fit: half of the draws know only the prior, so nothing is sure."""
    losses, left, damaged = draws.losses.copy(), draws.left.copy(), draws.damaged.copy()
    losses[::2] = 0
    blamed = np.where(np.arange(DRAWS) % 4, -1, random.choice(suspects.reported, DRAWS))
    for suspect in suspects.reported:
        rows = np.flatnonzero(blamed == suspect)
        losses[rows, suspect] = loss_prior(suspects, suspect).value(random.normal(size=len(rows)))
    left[::2], damaged[::2] = 1 - losses[::2], losses[::2] > SMALLEST_LOSS
    return replace(draws, losses=losses, left=left, damaged=damaged)
