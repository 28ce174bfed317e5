"""The posterior of one model class: its evidence, and draws of what has happened."""

from collections import defaultdict
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.special import logsumexp, softmax

from kingpost.diagnosis.modal import screening
from kingpost.diagnosis.modal.comparison import Comparison
from kingpost.diagnosis.modal.exploration import Fit, Weighed, explore, weighed_sets
from kingpost.diagnosis.modal.problems import against_baseline, scenarios_for
from kingpost.diagnosis.modal.states import States
from kingpost.diagnosis.modal.summary import Summary, summarise
from kingpost.diagnosis.modal.updating import Local, fit
from kingpost.diagnosis.modal.weighting import learned_spreads, start_ratios
from kingpost.diagnosis.result import Change
from kingpost.diagnosis.scenarios import FROST, GENERAL, MASS_EVERYWHERE, Scenarios
from kingpost.diagnosis.study import Study
from kingpost.inference.moves import resample
from kingpost.progress import track

DRAWS = 4000
# Every kind of change starts loose, or the first to be tried would keep what belongs to another.
_LOOSE_CHANGE = {
    "common change": 0.02,
    "uneven change": 0.03,
    "change of all joints": 0.05,
    "change of supports": 0.1,
    "change of gains": 0.03,
    "change of tilts": 0.03,
    "model error in shifts": 0.3,
    "model error in changes of shape": 0.3,
    "turning of close modes": 0.003,
    "extra noise": 2.0,
}
_LOOSE_STATE = {
    "scatter of stiffness": 0.05,
    "scatter of mass": 0.03,
    "model error in frequencies": 0.02,
    "model error in shapes": 0.05,
}
_EXPLAINS = 1.5  # log evidence by which a fit must beat the sound one to count as the explanation
_GENERAL_FROM = 0.01  # a common shift of frequency from which a fit starts with a loss everywhere
_GENERAL_WITHIN = (-2.9, 0.98)  # and that loss, just inside the priors of `FROST` and `GENERAL`
_FEWEST_PROPOSALS = 64  # of a set's sizes, from which its draws are resampled


@dataclass(frozen=True)
class ClassPosterior:
    """`losses` [draw, scenario] is what has happened; `scatter` [draw, member] is the logarithm of
    the factor that scatter adds. A draw is `explained` if its scenarios account for the change."""

    scenarios: Scenarios
    calibration: Summary
    best: Fit
    log_evidence: float
    losses: sparse.csr_array
    scatter: np.ndarray
    explained: np.ndarray
    parameters: pd.DataFrame
    solves: int


def fit_class(
    study: Study, states: States, change: Change | None, seed: int, task: tuple[Local, bool]
) -> ClassPosterior:
    """From a class's calibration, and whether it is probable enough to be searched thoroughly."""
    (calibrated, thorough), random = task, np.random.default_rng(seed)
    comparison: Comparison
    if change:
        comparison = against_baseline(study, calibrated, states.current.modes, states.common_doubt)
        base, point = comparison.baseline.reanalysis, comparison.origin()
        loose = ratios = start_ratios(comparison, _LOOSE_CHANGE)
    else:
        comparison, ratios = calibrated.comparison, calibrated.weighting.ratios
        unscattered = replace(calibrated.point, unknowns=comparison.start_of(calibrated.point))
        base = comparison.model.reanalysis(comparison.settings(unscattered))
        comparison = replace(comparison, scenarios=scenarios_for(study, base, calibrated))
        point = replace(comparison.origin(), unknowns=calibrated.point.unknowns)
        loose = start_ratios(comparison, learned_spreads(comparison, ratios) | _LOOSE_STATE)
    sound = fit(comparison, (), point, ratios)
    starts = [
        *_general(comparison, change),
        *screening.starts(comparison, base, _largest_shift(change)),
    ]
    fits = list(track(explore(sound, starts, loose, thorough), "Scenarios fitted"))
    weighed = weighed_sets(fits)
    scores = np.array([each.score for each in weighed])
    drawn = [weighed[at] for at in random.permutation(resample(softmax(scores), DRAWS, random))]
    calibration, best = summarise(calibrated), max(fits, key=lambda each: each.score)
    scatter, parameters = _nuisance_draws(drawn, calibration, random)
    return ClassPosterior(
        comparison.scenarios,
        calibration,
        best,
        float(logsumexp(scores)) + (calibrated.height if change else 0),
        _losses(drawn, comparison.scenarios, random),
        scatter,
        np.array([each.likelihood_beats(fits[0], _EXPLAINS) for each in drawn]),
        parameters,
        calibrated.solves + sum(each.solves for each in fits),
    )


def _largest_shift(change: Change | None) -> float:
    """Of the log frequencies, beside their common one; infinite if that cannot be known."""
    if not change or change.modes["shift"].isna().any():
        return np.inf
    shifts = np.log1p(change.modes["shift"].to_numpy())
    return float(max(np.abs(shifts - change.common).max(), abs(change.common)))


def _general(comparison: Comparison, change: Change | None) -> list[screening.Start]:
    if not change or abs(change.common) < _GENERAL_FROM:
        return []
    scenarios, loss = (
        comparison.scenarios,
        float(np.clip(-np.expm1(2 * change.common), *_GENERAL_WITHIN)),
    )
    kinds = (GENERAL, MASS_EVERYWHERE) if loss > 0 else (FROST,)
    return [{int(at): loss} for at in np.flatnonzero(scenarios.of_kind(*kinds))]


def _losses(
    drawn: list[Weighed], scenarios: Scenarios, random: np.random.Generator
) -> sparse.csr_array:
    by_base = defaultdict(list)
    for row, each in enumerate(drawn):
        by_base[each.base].append(row)
    entries = [(np.zeros(0, int), np.zeros(0, int), np.zeros(0))]
    for base, taken in by_base.items():
        rows = np.array(taken)
        sizes, weights = base.draw(
            random.uniform(size=(max(_FEWEST_PROPOSALS, 2 * len(rows)), len(base.chosen)))
        )
        sizes = sizes[random.permutation(resample(softmax(weights), len(rows), random))]
        more = np.array([drawn[row].added is not None for row in rows])
        if more.any():
            added = np.array([drawn[row].added for row in rows[more]])
            extra = base.added(added).quantiles(random.uniform(size=(len(added), 1)))[:, 0]
            sizes[more] = base.expected_with(added, extra, sizes[more])
            entries.append((rows[more], added, extra))
        entries.append(
            (rows.repeat(len(base.chosen)), np.tile(base.which, len(rows)), sizes.ravel())
        )
    rows, columns, sizes = map(np.concatenate, zip(*entries, strict=True))
    return sparse.csr_array(
        (scenarios.loss(columns, sizes), (rows, columns)), (DRAWS, len(scenarios))
    )


def _nuisance_draws(
    drawn: list[Weighed], calibration: Summary, random: np.random.Generator
) -> tuple[np.ndarray, pd.DataFrame]:
    """The members' scatter and the factors on the whole structure, each from its own marginal."""
    summaries = [each.parent.summary for each in drawn if each.parent.summary]
    mean, sd = np.stack([each.scatter for each in summaries], axis=1)
    factors = [calibration.factors | each.factors for each in summaries]
    parameters = {
        name.replace(" ", "_"): random.lognormal(*np.transpose([each[name] for each in factors]))
        for name in factors[0]
    }
    return mean + sd * random.standard_normal(mean.shape), pd.DataFrame(
        parameters, index=range(DRAWS)
    )
