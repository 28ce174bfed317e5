"""Posteriors and evidences by tempering. Nothing here knows about structures."""

from kingpost.inference.checkpoint import Checkpoint, checkpoint
from kingpost.inference.classes import average, ranked, verdict, weigh_classes
from kingpost.inference.costly import CostlyModel, sample_costly
from kingpost.inference.noise import Noise
from kingpost.inference.path import spell
from kingpost.inference.priors import Marginal, read_marginal
from kingpost.inference.sampler import Posterior, sample

__all__ = [
    "Checkpoint",
    "CostlyModel",
    "Marginal",
    "Noise",
    "Posterior",
    "average",
    "checkpoint",
    "ranked",
    "read_marginal",
    "sample",
    "sample_costly",
    "spell",
    "verdict",
    "weigh_classes",
]
