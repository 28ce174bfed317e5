"""Find the damaged members when nobody says where to look."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
import pandas as pd

from kingpost.diagnosis import findings
from kingpost.diagnosis.modal.draws import averaged, doubted
from kingpost.diagnosis.modal.instrumented import instrument
from kingpost.diagnosis.modal.misfit import misfits, pairs_table
from kingpost.diagnosis.modal.posterior import Belief, believe
from kingpost.diagnosis.modal.problems import check_limits, comparison_for, model_classes
from kingpost.diagnosis.modal.sensor_checks import miswiring
from kingpost.diagnosis.modal.states import measure_states
from kingpost.diagnosis.modal.visibility import largest_allowed, visibility
from kingpost.diagnosis.result import Diagnosis, summarise
from kingpost.diagnosis.study import ModelClass, Study
from kingpost.diagnosis.suspects import ADDED_MASS
from kingpost.inference import verdict, weigh_classes
from kingpost.parallel import Map
from kingpost.vibration import IdentifiedModes

MOST_VALUES = 2500
"""Frequencies and shape components compared in each record; higher modes are left out."""
_LAPLACE_ERROR = 1.0


@dataclass(frozen=True)
class Details:
    """`belief` is the most probable class's."""

    belief: Belief
    inspection: pd.DataFrame
    pairs: pd.DataFrame


def search(study: Study, seed: int = 0, run: Map = map) -> Diagnosis:
    check_limits(study)
    if not study.keys.data:
        raise study.error("The key 'data' is missing", remedy='Add: data = "record.csv"')
    baseline, current, notes = measure_states(study, run)
    return search_modes(study, baseline, current, seed, run, notes)


def search_modes(
    study: Study,
    baseline: IdentifiedModes | None,
    current: IdentifiedModes,
    seed: int = 0,
    run: Map = map,
    notes: Sequence[str] = (),
) -> Diagnosis:
    """The search itself, on modes at the study's sensors."""
    most = MOST_VALUES // current.values.shape[1]
    given = [current] if baseline is None else [baseline, current]
    records = [modes.select(np.arange(min(len(modes), most))) for modes in given]
    _check_wiring(study, records)
    classes = model_classes(study)
    beliefs = list(run(partial(_believe_class, study, records, seed), classes))
    table = weigh_classes(
        [each.name for each in classes],
        [each.log_evidence for each in beliefs],
        [_LAPLACE_ERROR] * len(classes),
        [each.prior for each in classes],
    )
    return _diagnosis(beliefs, table, records, notes, np.random.default_rng(seed))


def _believe_class(
    study: Study, records: list[IdentifiedModes], seed: int, model: ModelClass
) -> Belief:
    highest = max(modes.frequencies[-1] for modes in records)
    return believe(comparison_for(study, model.structure, highest), records, seed)


def _check_wiring(study: Study, records: list[IdentifiedModes]) -> None:
    first, sensors = records[0], study.keys.sensors
    model = instrument(study.structure, list(sensors.values()), first.frequencies[-1])
    drawn = model.read(np.zeros(model.size))
    remedy = "Check the sensors' places, directions and units in the study and in the record"
    if slip := miswiring(first, np.exp(drawn.log_frequencies), drawn.shapes, list(sensors), 2.5):
        raise study.error(f"Beside the model, {slip}", "sensors", remedy)
    if slip := miswiring(records[-1], first.frequencies, first.shapes, list(sensors), 1.3):
        raise study.error(f"Beside the baseline, {slip}", "data", remedy)


def _diagnosis(
    beliefs: list[Belief],
    classes: pd.DataFrame,
    records: list[IdentifiedModes],
    notes: Sequence[str],
    random: np.random.Generator,
) -> Diagnosis:
    leader = beliefs[int(classes["probability"].argmax())]
    suspects, pairs = leader.calibrated.comparison.suspects, pairs_table(leader, records)
    draws = averaged(beliefs, classes["probability"].to_numpy(), random)
    if reasons := misfits(leader, pairs):
        draws = doubted(draws, suspects, random)
        classes = classes.assign(probability=classes["prior"], undecided=True)
    reported, sight = suspects.reported, visibility(leader.best.likelihood.curvature, suspects)
    stiffness = pd.DataFrame(draws.left[:, reported], columns=np.array(suspects.names)[reported])
    damaged = draws.damaged[:, reported]
    inspection = findings.inspection_list(stiffness, damaged, sight.likeness)
    members = findings.members_table(
        summarise(stiffness).assign(p_damaged=damaged.mean(axis=0)),
        inspection,
        sight,
        largest_allowed(leader.best.likelihood, suspects),
    )
    p_any_damage = float(draws.damaged[:, suspects.kinds != ADDED_MASS].any(axis=1).mean())
    if reasons:
        members["status"] = "no model fits"
        sentences = findings.no_fit(reasons, inspection)
    else:
        sentences = [findings.headline(inspection, p_any_damage)]
        sentences += [*findings.rivals_found(suspects, draws.losses), findings.blind_spots(members)]
        sentences.append(verdict(classes))
    if len(records) == 1:
        sentences.append("With no baseline, a weak member may have been built or drawn that way.")
    names = inspection["members"].map(" or ".join)
    return Diagnosis(
        answer="\n".join(filter(None, [*sentences, *notes])),
        members=members,
        classes=classes,
        stiffness=stiffness,
        parameters=draws.parameters,
        p_any_damage=p_any_damage,
        fits=not reasons,
        likelihood_calls=sum(each.solves for each in beliefs),
        details=Details(leader, inspection, pairs),
        tables={"inspection.csv": inspection.assign(members=names), "pairs.csv": pairs},
    )
