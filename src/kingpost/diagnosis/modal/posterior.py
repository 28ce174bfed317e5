"""The posterior of one model class: its evidence, and draws of what is damaged and by how much."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.special import logsumexp, ndtr, softmax

from kingpost.diagnosis.modal.calibration import Calibrated, calibrate, log_density_left_out
from kingpost.diagnosis.modal.comparison import Comparison
from kingpost.diagnosis.modal.exploration import Chosen, explore, weighed_sets
from kingpost.diagnosis.modal.sets import Quadratic, weigh
from kingpost.diagnosis.modal.updating import Fit
from kingpost.diagnosis.suspects import Suspects
from kingpost.inference import Marginal, sample
from kingpost.inference.moves import resample
from kingpost.progress import track
from kingpost.vibration import IdentifiedModes

DRAWS = 4000
_SAMPLED_FROM = 0.25
_WHOLE_STRUCTURE = ("modulus", "joint stiffness", "support stiffness", "common change")


@dataclass(frozen=True)
class Belief:
    """`losses` [draw, suspect] is damage; `drift` is the factor that scatter adds to it."""

    calibrated: Calibrated
    best: Fit
    log_evidence: float
    losses: np.ndarray
    drift: np.ndarray
    parameters: pd.DataFrame
    solves: int


def believe(comparison: Comparison, records: list[IdentifiedModes], seed: int) -> Belief:
    random = np.random.default_rng(seed)
    calibrated = calibrate(comparison, records)
    comparison = calibrated.comparison
    fits = list(track(explore(comparison, calibrated.fit), "Sets of suspects refitted"))
    weighed = weighed_sets(fits, comparison.suspects)
    scores = np.array([score for score, _ in weighed.values()])
    counts = np.bincount(resample(softmax(scores), DRAWS, random), minlength=len(scores))
    drawn = [
        (_losses(parent.likelihood, comparison.suspects, chosen, count, random), parent)
        for (chosen, (_, parent)), count in zip(weighed.items(), counts, strict=True)
        if count
    ]
    losses = np.vstack([each for each, _ in drawn])
    drift = np.vstack([_drift(comparison, parent, each, random) for each, parent in drawn])
    best, order = max(fits, key=lambda each: each.score), random.permutation(DRAWS)
    return Belief(
        calibrated,
        best,
        float(logsumexp(scores)) + log_density_left_out(calibrated, records),
        losses[order],
        drift[order],
        _parameters(comparison, best, random),
        sum(each.solves for each in fits),
    )


def _losses(
    likelihood: Quadratic,
    suspects: Suspects,
    chosen: Chosen,
    count: int,
    random: np.random.Generator,
) -> np.ndarray:
    which, losses = np.array(chosen, int), np.zeros((count, len(suspects)))
    if chosen and count >= _SAMPLED_FROM * DRAWS:
        losses[:, which] = _tempered(likelihood, suspects, which, random)[:count]
    elif chosen:
        uniforms = random.uniform(1e-9, 1, (max(64, 8 * count), len(which)))
        sizes, log_weights = weigh(likelihood, suspects, which[None], uniforms)
        picked = sizes[0, resample(softmax(log_weights[0]), count, random)]
        losses[:, which] = suspects.loss(which, picked)
    return losses


def _tempered(
    likelihood: Quadratic, suspects: Suspects, which: np.ndarray, random: np.random.Generator
) -> np.ndarray:
    """A leading set's losses from the sampler, whose moves follow the likelihood's gradient."""
    slope, curvature = likelihood.restricted(which)

    def log_likelihood(losses: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        sizes = suspects.size(which, losses)
        pulled = sizes @ curvature
        stretch = (1 + suspects.shares[which] * sizes) ** 2
        return np.sum(sizes * (slope - pulled / 2), axis=1), (slope - pulled) * stretch

    prior, seed = [loss_prior(suspects, each) for each in which], int(random.integers(2**32))
    posterior = sample(prior, log_likelihood, gradient=True, vectorized=True, seed=seed)
    return posterior.samples.sample(DRAWS, replace=True, random_state=random).to_numpy()


def loss_prior(suspects: Suspects, suspect: int) -> Marginal:
    """The prior of one suspect's loss, given that it is damaged."""
    least, most = (limit[suspect] for limit in suspects.loss_limits)
    grid = 1 - np.geomspace(1 - least, 1 - most, 4000)
    density = np.exp(suspects.log_loss_density(np.array(suspect), grid))
    masses = np.append(0, np.cumsum(np.diff(grid) * (density[1:] + density[:-1]) / 2))
    return Marginal(
        lambda score: np.interp(ndtr(score) * masses[-1], masses, grid),
        lambda loss: suspects.log_loss_density(np.array(suspect), loss) - np.log(masses[-1]),
    )


def _drift(
    comparison: Comparison, parent: Fit, losses: np.ndarray, random: np.random.Generator
) -> np.ndarray:
    """Scatter beside the baseline, or the model. A damaged suspect's loss already allows for it."""
    mean = comparison.scatter @ parent.point.unknowns
    sd = np.sqrt(comparison.scatter.power(2) @ parent.unknowns_sd**2)
    return np.exp(mean + sd * random.standard_normal(losses.shape) * (losses == 0))


def _parameters(comparison: Comparison, best: Fit, random: np.random.Generator) -> pd.DataFrame:
    """Draws of the factors on the whole structure, each from its own marginal."""
    draws = {}
    for name in _WHOLE_STRUCTURE:
        for place in comparison.unknowns_of(name):
            spread = best.point.unknowns[place], best.unknowns_sd[place]
            draws[name.replace(" ", "_")] = random.lognormal(*spread, DRAWS)
    return pd.DataFrame(draws, index=range(DRAWS))
