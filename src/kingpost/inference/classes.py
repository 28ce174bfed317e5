"""Bayes' rule over model classes."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd
from scipy.special import softmax

from kingpost.inference.moves import resample

DECISIVE = 0.9  # by judgement
"""The probability from which a class is called the best rather than the most probable."""
_TOLD_APART = 3  # standard errors, at which equal classes are told apart once in 370 runs
_HIGHEST_SHOWN = 0.999


def weigh_classes(
    names: Sequence[str],
    log_evidences: Sequence[float],
    errors: Sequence[float],
    priors: Sequence[float] | None = None,
) -> pd.DataFrame:
    """The table of `classes.csv`, in the order given.

    `undecided` is true of the leading classes when Monte Carlo error could change their order.
    """
    weights = np.ones(len(names)) if priors is None else np.asarray(priors, float)
    scores, spreads = np.log(weights) + log_evidences, np.asarray(errors, float)
    best = scores.argmax()
    close = scores[best] - scores <= _TOLD_APART * np.hypot(spreads, spreads[best])
    return pd.DataFrame(
        {
            "class": list(names),
            "log_evidence": log_evidences,
            "error": spreads,
            "probability": softmax(scores),
            "prior": weights / weights.sum(),
            "undecided": close & (close.sum() > 1),
        }
    )


def ranked(classes: pd.DataFrame) -> pd.DataFrame:
    """Best first. Probabilities cannot give the order, since far ones round to zero."""
    scores = np.log(classes["prior"].to_numpy()) + classes["log_evidence"].to_numpy()
    return classes.iloc[np.argsort(-scores, kind="stable")].reset_index(drop=True)


def verdict(classes: pd.DataFrame) -> str:
    """A sentence on the classes; none if there is only one."""
    if len(classes) < 2:
        return ""
    classes = ranked(classes)
    if tied := list(classes["class"][classes["undecided"]]):
        return f"The model class is undecided: {' and '.join(tied)} are within Monte Carlo error."
    (name, *others), probability = classes["class"], classes["probability"].iloc[0]
    lead = "the best" if probability >= DECISIVE else "only narrowly the most probable"
    shown = f"above {_HIGHEST_SHOWN}" if probability > _HIGHEST_SHOWN else f"{probability:.3f}"
    return f"Class {name} is {lead} (probability {shown}), ahead of {', '.join(others)}."


def average(
    samples: Mapping[str, pd.DataFrame], classes: pd.DataFrame, random: np.random.Generator
) -> pd.DataFrame:
    """Equally weighted draws from all classes, each in proportion to its probability."""
    tables = [samples[name] for name in classes["class"]]
    sizes = np.array([len(table) for table in tables])
    probabilities = classes["probability"].to_numpy()
    weights = np.repeat(probabilities / sizes, sizes)
    rows = random.permutation(resample(weights, sizes[probabilities.argmax()], random))
    return pd.concat(tables, ignore_index=True).iloc[rows].reset_index(drop=True)
