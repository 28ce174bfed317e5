"""Find the damaged members when nobody says where to look."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import pandas as pd

from kingpost.diagnosis import sentences
from kingpost.diagnosis.answer import Evidence, answer
from kingpost.diagnosis.modal import misfit, remarks
from kingpost.diagnosis.modal.calibration import calibrate
from kingpost.diagnosis.modal.draws import Draws, averaged, doubted
from kingpost.diagnosis.modal.gathering import measure_states
from kingpost.diagnosis.modal.posterior import DRAWS, ClassPosterior, fit_class
from kingpost.diagnosis.modal.problems import (
    against_drawings,
    check_limits,
    highest_frequency,
    model_classes,
    model_for,
)
from kingpost.diagnosis.modal.sensor_checks import check_sensors
from kingpost.diagnosis.modal.states import State, States
from kingpost.diagnosis.modal.updating import Local
from kingpost.diagnosis.modal.visibility import sight
from kingpost.diagnosis.modal.whether import compare_states
from kingpost.diagnosis.result import LIKELY, SMALLEST_LOSS, Change, Diagnosis, summarise
from kingpost.diagnosis.scenarios import FROST
from kingpost.diagnosis.study import ModelClass, Study
from kingpost.inference import weigh_classes
from kingpost.parallel import Map, one_blas_thread
from kingpost.vibration import IdentifiedModes

MOST_VALUES = 2500
"""Frequencies and shape components of a record that say where. Higher modes say only whether."""
MOST_WORK = 1e9
"""The square of that count times the members, on which the cost of a fit depends."""
_FEWEST_MODES = 5
_LAPLACE_ERROR = 1.0
_OUTCLASSED = 6.0  # of log evidence: a class this far behind is searched only briefly


@dataclass(frozen=True)
class Details:
    """`spreads` are those learned in the most probable class, by name."""

    spreads: dict[str, float]


def search(study: Study, seed: int = 0, run: Map = map) -> Diagnosis:
    check_limits(study)
    if not study.keys.data:
        raise study.error("The key 'data' is missing", remedy='Add: data = "record.csv"')
    return search_states(study, measure_states(study, run), seed, run)


@one_blas_thread()
def search_states(study: Study, states: States, seed: int = 0, run: Map = map) -> Diagnosis:
    """The search itself, on modes at the study's sensors: first whether, then where."""
    change = compare_states(states) if states.baseline else None
    states = _lowest(states, len(study.structure.members))
    records = [state.modes for state in (states.baseline, states.current) if state]
    classes, highest = model_classes(study), highest_frequency(study, records)
    check_sensors(study, records, highest)
    calibrated = list(run(partial(_calibrate, study, records[0], highest), classes))
    priors, of_class = (
        np.log([each.prior for each in classes]),
        partial(fit_class, study, states, change, seed),
    )
    thorough = _contenders(priors + [each.height for each in calibrated])
    posteriors = list(run(of_class, zip(calibrated, thorough, strict=True)))
    # A class that today's record has brought back into the running is searched again, in full.
    for at in np.flatnonzero(
        _contenders(priors + [each.log_evidence for each in posteriors]) & ~thorough
    ):
        posteriors[at] = of_class((calibrated[at], True))
    table = weigh_classes(
        [each.name for each in classes],
        [each.log_evidence for each in posteriors],
        [_LAPLACE_ERROR] * len(classes),
        [each.prior for each in classes],
    )
    return answer(study, _evidence(posteriors, table, states, change, np.random.default_rng(seed)))


def _lowest(states: States, members: int) -> States:
    """With as many modes as a fit can take."""
    values = min(MOST_VALUES, int(np.sqrt(MOST_WORK / members)))
    most = max(values // states.current.modes.values.shape[1], _FEWEST_MODES)

    def cut(state: State) -> State:
        return state.select(np.arange(min(len(state.modes), most)))

    notes = states.notes
    if len(states.current.modes) > most:
        notes += (f"Only the lowest {most} modes were used to say where the damage is.",)
    baseline = cut(states.baseline) if states.baseline else None
    return replace(states, baseline=baseline, current=cut(states.current), notes=notes)


def _calibrate(study: Study, record: IdentifiedModes, highest: float, model: ModelClass) -> Local:
    return calibrate(against_drawings(study, model_for(study, model.structure, highest), record))


def _contenders(scores: np.ndarray) -> np.ndarray:
    return scores > scores.max() - _OUTCLASSED


def _evidence(
    posteriors: list[ClassPosterior],
    classes: pd.DataFrame,
    states: States,
    change: Change | None,
    random: np.random.Generator,
) -> Evidence:
    leader = posteriors[int(classes["probability"].argmax())]
    scenarios, best = leader.scenarios, leader.best
    assert best.base and best.summary
    pairs = {"data": best.summary.pairs}
    if change:
        pairs = {"baseline": leader.calibration.pairs} | pairs
    first = next(iter(pairs))
    wrong_model = misfit.of_state(pairs[first], first)
    frost = np.flatnonzero(scenarios.of_kind(FROST))
    stiffening = -float(scenarios.loss(frost, best.point.sizes[frost]).sum())
    wrong_model += misfit.of_explanation(
        stiffening, any(scenarios[at].suspects for at in best.chosen)
    )
    misfits = wrong_model + (misfit.of_change(pairs["data"], change) if change else [])
    draws = averaged(posteriors, classes["probability"].to_numpy(), bool(change), random)
    unexplained = ~draws.explained & (random.random(DRAWS) < (change.uneven if change else 0))
    # A model that cannot match one state says nothing of where. One that explains only part of the
    # change may be half right.
    doubtful = unexplained | bool(wrong_model) | (np.arange(DRAWS) % 2 < bool(misfits))
    draws = doubted(draws, doubtful, scenarios.reported, random)
    if misfits:
        classes = classes.assign(probability=classes["prior"], undecided=True)
    named = scenarios.reported
    in_general = np.array([scenarios.suspects[at].kind == "member" for at in named])
    general = np.where(in_general, draws.general[:, None], 1.0)
    stiffness = pd.DataFrame(
        draws.left[:, named] * general, columns=[scenarios[at].name for at in named]
    )
    everywhere = general < 1 - SMALLEST_LOSS
    tables = {"pairs.csv": _pairs_table(pairs)}
    said, notes = remarks.other_causes(draws, scenarios.suspects), list(states.notes)
    notes += remarks.pressed_against_prior(scenarios, best.chosen, best.point.sizes)
    if change:
        opening = " ".join([_cause(draws, change, float(unexplained.mean())), *said]).strip()
        said = []
    else:
        modulus = draws.parameters.get("modulus", pd.Series(1.0, stiffness.index))
        tables["calibrated.csv"] = summarise(stiffness.mul(modulus, axis=0)).drop(
            columns="p_damaged"
        )
        opening = remarks.calibrated(tables["calibrated.csv"])
        notes.insert(0, "With no baseline, a weak member may have been built or drawn that way.")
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
        clusters=[
            [scenarios[each].name for each in scenarios[at].suspects]
            for at in best.chosen
            if scenarios[at].kind.is_cluster
        ],
        opening=opening,
        remarks=[*said, *remarks.left_out(pairs["data"])],
        notes=notes,
        details=Details(
            best.summary.spreads | leader.calibration.spreads if change else best.summary.spreads
        ),
        tables=tables,
    )


def _cause(draws: Draws, change: Change, unexplained: float) -> str:
    """What there is to say of a change that is not damage in one place."""
    factors = draws.parameters.get("common_change", pd.Series(draws.general)).to_numpy()
    common = sentences.everywhere(
        factors,
        change.probability >= LIKELY > change.uneven or abs(np.log(np.median(factors))) > 0.08,
    )
    unknown = "Nothing that the model can express explains this." if unexplained >= LIKELY else ""
    return f"{common} {unknown}".strip()


def _pairs_table(pairs: dict[str, pd.DataFrame]) -> pd.DataFrame:
    table = pd.concat(pairs, names=["record", None]).reset_index(level=0).reset_index(drop=True)
    return table.astype({"model_mode": "Int64"})
