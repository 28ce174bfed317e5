"""From each class's posterior to the evidence for the answer."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from kingpost.diagnosis.answer import Evidence, answer
from kingpost.diagnosis.histories.readings import Readings
from kingpost.diagnosis.result import ENDS_OF_90, SCORE_OF_95, SMALLEST_LOSS, Diagnosis, summarise
from kingpost.diagnosis.study import Study
from kingpost.inference import Posterior, average, ranked, read_marginal, weigh_classes
from kingpost.words import listed

UNSEEN = 0.8
"""A posterior interval above this share of the prior's shows that the data say next to nothing."""
_PRIORS_BOUNDS = [-8, 8]  # standard scores at which a bounded prior is at its bounds
# Deviations from a bound to the interval's end. A half normal has 0.10, so the peak lies outside.
_PRESSED = 0.07


@dataclass(frozen=True)
class Fitted:
    """One class. The residuals [channel, time] are those of its best draw, and their mean."""

    name: str
    weight: float
    priors: Mapping[str, Any]
    posterior: Posterior
    variances: pd.DataFrame
    best_values: np.ndarray
    best_residuals: np.ndarray
    mean_residuals: np.ndarray

    @property
    def draws(self) -> pd.DataFrame:
        return pd.concat([self.posterior.samples, self.variances], axis=1)

    def prior_values(self, name: str, scores: Any) -> np.ndarray:
        return read_marginal(self.priors[name], name).value(np.asarray(scores, float))


@dataclass(frozen=True)
class HistoryDetails:
    """The classes, best first, and the residuals averaged over them."""

    fits: Sequence[Fitted]
    readings: Readings
    residuals: np.ndarray
    notes: Sequence[str]


def conclude(
    study: Study,
    fits: Sequence[Fitted],
    readings: Readings,
    suspects: Sequence[str],
    reason: str | None,
    random: np.random.Generator,
) -> Diagnosis:
    """`reason` says why the leading class does not fit, if it does not."""
    by_name, posteriors = {fit.name: fit for fit in fits}, [fit.posterior for fit in fits]
    classes = weigh_classes(
        list(by_name),
        [each.log_evidence for each in posteriors],
        [each.error for each in posteriors],
        [fit.weight for fit in fits],
    ).assign(likelihood_calls=[each.calls for each in posteriors])
    draws = average({fit.name: fit.draws for fit in fits}, classes, random)
    residuals = np.tensordot(classes["probability"], [fit.mean_residuals for fit in fits], 1)
    classes = ranked(classes)
    leader, stiffness = by_name[classes["class"].iloc[0]], draws[list(suspects)]
    unseen = np.array([_unseen(leader, name) for name in suspects], bool)
    damaged = stiffness.to_numpy() < 1 - SMALLEST_LOSS
    p_any_damage = float(damaged.any(axis=1).mean()) if suspects and not reason else np.nan
    if reason:
        classes = classes.assign(probability=np.nan, undecided=True)
        reason = f"even in the least bad class, {leader.name}, {reason}" if fits[1:] else reason
    notes = list(dict.fromkeys(note for each in posteriors for note in each.notes))
    evidence = Evidence(
        stiffness=stiffness,
        damaged=damaged,
        blamed=damaged & ~unseen & (reason is None),
        sight=pd.DataFrame({"unseen": unseen}),
        p_any_damage=p_any_damage,
        classes=classes,
        parameters=draws.drop(columns=list(suspects)).dropna(axis=1),
        likelihood_calls=sum(each.calls for each in posteriors),
        misfits=[reason] if reason else [],
        cleared="sound",
        examined="the suspects",
        opening="" if suspects else _estimates(leader),
        notes=[*_cautions(leader), *notes],
        details=HistoryDetails(
            [by_name[name] for name in classes["class"]], readings, residuals, notes
        ),
        tables={"parameters.csv": pd.concat(map(_parameters, fits), ignore_index=True)},
    )
    return answer(study, evidence)


def _parameters(fit: Fitted) -> pd.DataFrame:
    table = summarise(fit.draws).rename(columns={"member": "parameter", "stiffness": "mean"})
    table.insert(0, "class", fit.name)
    return table.drop(columns="p_damaged")


def _unseen(fit: Fitted, name: str) -> bool:
    posterior = np.ptp(np.quantile(fit.posterior.samples[name], ENDS_OF_90))
    return bool(posterior > UNSEEN * np.ptp(fit.prior_values(name, [-SCORE_OF_95, SCORE_OF_95])))


def _estimates(fit: Fitted) -> str:
    columns = fit.posterior.samples.items()
    estimates = [f"{name} = {draws.mean():.4g} ± {draws.std():.2g}" for name, draws in columns]
    return f"The model fits the record with {listed(estimates, 'and')}."


def _cautions(fit: Fitted) -> list[str]:
    samples, cautions = fit.posterior.samples, []
    if unseen := [name for name in samples if _unseen(fit, name)]:
        cautions.append(f"The record says little of {listed(unseen, 'and')}; that is the prior.")
    pressed = []
    for name, draws in samples.items():
        room = np.abs(np.quantile(draws, ENDS_OF_90) - fit.prior_values(name, _PRIORS_BOUNDS))
        if room.min() < _PRESSED * draws.std() and name not in unseen:
            pressed.append(name)
    if pressed:
        cautions.append(
            f"The data push {listed(pressed, 'and')} against a bound of the prior; widen it."
        )
    return cautions
