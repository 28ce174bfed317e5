"""Find the damaged members when nobody says where to look."""

from dataclasses import replace
from functools import partial

import numpy as np

from kingpost.diagnosis.answer import answer
from kingpost.diagnosis.modal.calibration import calibrate
from kingpost.diagnosis.modal.evidence import evidence
from kingpost.diagnosis.modal.gathering import measure_states
from kingpost.diagnosis.modal.posterior import fit_class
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
from kingpost.diagnosis.modal.whether import compare_states
from kingpost.diagnosis.result import Diagnosis
from kingpost.diagnosis.study import ModelClass, Study
from kingpost.inference import weigh_classes
from kingpost.parallel import Map, one_blas_thread
from kingpost.vibration import IdentifiedModes

MOST_VALUES = 2500
"""Frequencies and shape components of a record that say where. Higher modes say only whether."""
MOST_WORK = 7e8
"""The square of that count times the members, on which the cost of a fit depends."""
_FEWEST_MODES = 5  # that are kept, whatever they cost
_LAPLACE_ERROR = 1.0  # stated of a class's log evidence
_OUTCLASSED = 6.0  # of log evidence: a class this far behind is searched only briefly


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
    return answer(study, evidence(posteriors, table, states, change, np.random.default_rng(seed)))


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
