"""From each class's posterior to the evidence for the answer."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from kingpost.diagnosis.answer import Evidence
from kingpost.diagnosis.modal import misfit, remarks
from kingpost.diagnosis.modal.draws import averaged, doubted
from kingpost.diagnosis.modal.posterior import DRAWS, ClassPosterior
from kingpost.diagnosis.modal.states import States
from kingpost.diagnosis.modal.visibility import sight
from kingpost.diagnosis.result import SMALLEST_LOSS, Change, summarise
from kingpost.diagnosis.scenarios import FROST


@dataclass(frozen=True)
class Details:
    """`spreads` are those learned in the most probable class, by name."""

    spreads: dict[str, float]


def evidence(
    posteriors: list[ClassPosterior],
    classes: pd.DataFrame,
    states: States,
    change: Change | None,
    random: np.random.Generator,
) -> Evidence:
    leader = posteriors[int(classes["probability"].argmax())]
    scenarios, best, named = leader.scenarios, leader.best, leader.scenarios.reported
    assert best.base and best.summary
    pairs, spreads = {"data": best.summary.pairs}, best.summary.spreads
    if change:
        pairs = {"baseline": leader.calibration.pairs} | pairs
        spreads = spreads | leader.calibration.spreads
    wrong_model = _wrong_model(leader, pairs)
    misfits = wrong_model + (misfit.of_change(pairs["data"], change) if change else [])

    draws = averaged(posteriors, classes["probability"].to_numpy(), bool(change), random)
    unexplained = ~draws.explained & (random.random(DRAWS) < (change.uneven if change else 0))
    # A model that cannot match one state says nothing of where. One that explains only part of the
    # change may be half right.
    doubtful = unexplained | bool(wrong_model) | (np.arange(DRAWS) % 2 < bool(misfits))
    draws = doubted(draws, doubtful, named, random)
    if misfits:
        classes = classes.assign(probability=classes["prior"], undecided=True)
    is_member = [scenarios.suspects[at].kind == "member" for at in named]
    general = np.where(is_member, draws.general[:, None], 1.0)
    names, everywhere = [scenarios[at].name for at in named], general < 1 - SMALLEST_LOSS
    stiffness = pd.DataFrame(draws.left[:, named] * general, columns=names)

    tables = {"pairs.csv": _pairs_table(pairs)}
    notes = [
        *states.notes,
        *remarks.pressed_against_prior(scenarios, best.chosen, best.point.sizes),
    ]
    if change:
        opening = remarks.of_change(draws, change, float(unexplained.mean()))
    else:
        as_drawn = stiffness.mul(draws.parameters.get("modulus", 1.0), axis=0)
        tables["calibrated.csv"] = summarise(as_drawn).drop(columns="p_damaged")
        opening = [remarks.calibrated(tables["calibrated.csv"])]
        notes.insert(0, "With no baseline, a weak member may have been built or drawn that way.")
    clusters = (scenarios[at] for at in best.chosen if scenarios[at].kind.is_cluster)
    return Evidence(
        stiffness=stiffness,
        damaged=draws.damaged[:, named] | everywhere,
        blamed=draws.damaged[:, named] & np.logical_not(draws.unknown),
        sight=sight(best.base.likelihood, scenarios),
        p_any_damage=float((draws.damaged.any(axis=1) | everywhere.any(axis=1)).mean()),
        classes=classes,
        parameters=draws.parameters,
        likelihood_calls=sum(each.solves for each in posteriors),
        misfits=misfits,
        change=change,
        cracks=remarks.cracks(draws, scenarios.suspects),
        clusters=[[scenarios[at].name for at in each.suspects] for each in clusters],
        opening=" ".join([*opening, *remarks.other_causes(draws, scenarios.suspects)]),
        notes=[*remarks.left_out(pairs["data"]), *notes],
        details=Details(spreads),
        tables=tables,
    )


def _wrong_model(leader: ClassPosterior, pairs: dict[str, pd.DataFrame]) -> list[str]:
    """Reasons for which the model is not one of this structure. The first pairs calibrated it."""
    scenarios, best, (record, table) = leader.scenarios, leader.best, next(iter(pairs.items()))
    frost = np.flatnonzero(scenarios.of_kind(FROST))
    stiffening = -float(scenarios.loss(frost, best.point.sizes[frost]).sum())
    is_damaged = any(scenarios[at].suspects for at in best.chosen)
    return misfit.of_state(table, record) + misfit.of_explanation(stiffening, is_damaged)


def _pairs_table(pairs: dict[str, pd.DataFrame]) -> pd.DataFrame:
    table = pd.concat(pairs, names=["record", None]).reset_index(level=0).reset_index(drop=True)
    return table.astype({"model_mode": "Int64"})
