"""Posteriors and evidences by tempering. Nothing here knows about structures."""

from kingpost.inference.classes import average, ranked, verdict, weigh_classes
from kingpost.inference.priors import Marginal, read_marginal
from kingpost.inference.sampler import Posterior, sample

__all__ = [
    "Marginal",
    "Posterior",
    "average",
    "ranked",
    "read_marginal",
    "sample",
    "verdict",
    "weigh_classes",
]
