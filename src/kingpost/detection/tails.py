"""How often a sound channel scores above a level, learned from the whole site's past scores.

The peaks of a score above `h` come at the rate

    peaks * (1 + (h / scale)² / freedom) ** (-freedom / 2)

That is Rice's formula for a Gaussian process when the freedom is large, and a power law when it is
small. The site has a freedom and a scale, and each channel's scale lies near the site's. All are
integrated out on a grid, so a short history gives a cautious threshold.
"""

from functools import cache
from typing import Any, NamedTuple

import numpy as np

# By judgement. `python -m benchmarks detection` measures the rates of false alarms and the honesty
# of the probabilities that these give.
EDGES = 2.4 * 1.07 ** np.arange(57)  # of the bins of scores; the last bin has no upper one
_FREEDOMS = np.array([2, 2.7, 3.6, 5, 7, 10, 15, 25, 50, 300])
_SCALES = np.geomspace(0.4, 2.5, 38)
_SCALE_SPREAD = 0.3  # of the logarithm of a site's scale, about 1
# How the channels of a site may differ: the spread of their log scales, and the share of them that
# have a law of their own.
_VARIETIES = ((0.02, 0.001), (0.07, 0.01), (0.2, 0.1))
# Channels share their weather, and the law matters only in the tail. So the peaks above any level
# count for at most about so many independent ones.
_MOST_PEAKS = 60.0
# The longest tails, with this much probability in all, are left out. They would otherwise rule the
# rate far out, and blind a young site to large changes. Tails are ranked at this score.
_UNLIKELY, _FAR = 0.15, 12.0
# Real changes have scores spread evenly in the logarithm between these.
_REAL_SCORES = (3.0, 100.0)
_LEAST_LOG = -460.0  # of a likelihood over the greatest, so that none rounds to zero


class Law(NamedTuple):
    """One kind of score has so many `peaks` in a reading, each hiding others for `lasting` ones."""

    peaks: float
    lasting: float


SUDDEN, GRADUAL, ABRUPT = Law(1.0, 14), Law(0.3, 20), Law(0.1, 4)
_WIDTH = np.log(EDGES[1] / EDGES[0])
_REAL = (_REAL_SCORES[0] <= EDGES) * _WIDTH / np.log(_REAL_SCORES[1] / _REAL_SCORES[0])
_REAL[-1] = 0.2


def bin_of(scores: Any) -> np.ndarray:
    """-1 below the first edge."""
    return np.searchsorted(EDGES, scores, "right") - 1


def false_rates(law: Law, counts: np.ndarray, readings: np.ndarray, unseen: float) -> np.ndarray:
    """The false peaks above each edge in a reading [channel, edge].

    `counts[channel, bin]` are the peaks so far, in so many `readings`. About `unseen` of
    them may be real changes, which must not pass for a long tail.
    """
    above, in_bins, order, priors, mixing = _tables(law)
    real = unseen * _REAL / max(readings.sum(), 1)
    trust = 1 / (1 + counts.sum(axis=0)[::-1].cumsum()[::-1] / _MOST_PEAKS)
    met = counts.any(axis=0)
    logs = (counts * trust)[:, met] @ np.log(in_bins[:, met] + real[met] + 1e-300).T
    logs -= np.outer(readings, in_bins @ trust)
    likelihoods = np.exp(np.maximum(logs - logs.max(axis=1, keepdims=True), _LEAST_LOG))
    own_law = likelihoods @ priors.ravel()[:, None]
    sites = np.empty((len(_VARIETIES), *priors.shape))
    for site, near, (_, odd) in zip(sites, mixing, _VARIETIES, strict=True):
        shared = (likelihoods.reshape(-1, len(_SCALES)) @ ((1 - odd) * near)).reshape(logs.shape)
        shared += odd * own_law
        site[:] = np.log(priors) + np.log(shared, out=shared).sum(axis=0).reshape(priors.shape)
    sites = np.exp(sites - sites.max())
    expected = sum(
        (1 - odd) * site @ near.T + odd * site.sum() * priors
        for site, near, (_, odd) in zip(sites, mixing, _VARIETIES, strict=True)
    )
    shares = (likelihoods * np.ravel(expected)).take(order, axis=1).cumsum(axis=1)
    shares /= (1 - _UNLIKELY) * shares[:, -1:]
    kept = np.diff(np.minimum(shares, 1, out=shares), axis=1, prepend=0.0)
    return np.maximum(kept @ above, 1e-300)


class _Tables(NamedTuple):
    """For the grid of freedoms and scales."""

    above: np.ndarray  # the rates [law, edge], with the shortest tail first
    in_bins: np.ndarray  # the rates [law, bin], in the grid's order
    order: np.ndarray  # of the grid's laws in `above`
    priors: np.ndarray  # [freedom, scale]
    mixing: list[np.ndarray]  # each variety's [scale, site scale]


@cache
def _tables(law: Law) -> _Tables:
    freedoms, logs = _FREEDOMS[:, None, None], np.log(_SCALES)
    above = law.peaks * (1 + (EDGES / _SCALES[:, None]) ** 2 / freedoms) ** (-freedoms / 2)
    above = -np.expm1(-above * law.lasting) / law.lasting
    priors = np.tile(np.exp(-((logs / _SCALE_SPREAD) ** 2) / 2), (len(_FREEDOMS), 1))
    mixing = [np.exp(-(((logs[:, None] - logs) / spread) ** 2) / 2) for spread, _ in _VARIETIES]
    mixing = [near / near.sum(axis=0) for near in mixing]
    above = above.reshape(-1, len(EDGES))
    order = np.argsort(above[:, bin_of(_FAR)], kind="stable")
    in_bins = -np.diff(above, axis=1, append=0.0)
    return _Tables(above[order], in_bins, order, priors / priors.sum(), mixing)


def crossing(falling: np.ndarray, level: np.ndarray | float) -> np.ndarray:
    """The score past which `falling[channel, edge]` stays below each channel's `level`."""
    logs = np.log(falling) - np.log(np.reshape(level, (-1, 1)))
    last = np.where(logs > 0, np.arange(len(EDGES)), 0).max(axis=1).clip(max=len(EDGES) - 2)
    here, beyond = np.take_along_axis(logs, last[:, None] + [0, 1], axis=1).T
    return EDGES[last] * np.exp(_WIDTH * np.clip(here / np.maximum(here - beyond, 1e-9), 0, 1))


def odds_against(yearly: np.ndarray) -> np.ndarray:
    """False peaks over real ones at each edge, if a real change comes once a channel-year.

    `yearly[..., edge]` are the false peaks above each edge in a year.
    """
    density = -np.gradient(np.log(yearly), _WIDTH, axis=-1) * yearly
    return np.maximum(density, 1e-300) * np.log(_REAL_SCORES[1] / _REAL_SCORES[0])


def odds_at(yearly: np.ndarray, score: float) -> float:
    """`odds_against` for one channel, at any score."""
    logs = np.log(odds_against(yearly))
    beyond = max(np.log(score / EDGES[-1]), 0) * (logs[-1] - logs[-2]) / _WIDTH
    return float(np.exp(np.interp(np.log(score), np.log(EDGES), logs) + beyond))
