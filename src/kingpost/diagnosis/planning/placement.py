"""The best places for more accelerometers, chosen one at a time."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

import numpy as np
from scipy.special import expit

from kingpost.diagnosis.modal.instrumented import instrument
from kingpost.diagnosis.modal.visibility import Visibility, visibility
from kingpost.diagnosis.planning.detectability import Campaign, Foresight, from_drawings
from kingpost.diagnosis.study import Study
from kingpost.diagnosis.suspects import Suspects
from kingpost.parallel import Map
from kingpost.structure import Sensor

_MOST_CANDIDATES = 300
_TRIED_EACH_WAY = 3
_SHAPE_PRECISION = 0.005


def best_additions(
    study: Study, campaign: Campaign, present: Foresight, loss: float, run: Map
) -> Iterator[tuple[Sensor, Visibility]]:
    """Each next sensor and what all then see. A rough score picks a few to try in full."""
    candidates = _candidates(study)
    slopes = list(_slopes(present, candidates, campaign)) if candidates else []
    while candidates:
        shortlist = _shortlist(candidates, _rough_merits(present, slopes, loss))
        studies = [_with_sensor(study, candidates[at]) for at in shortlist]
        tried = list(run(partial(from_drawings, campaign=campaign), studies))
        sights = [visibility(each.curvature, each.comparison.suspects) for each in tried]
        best = int(np.argmax([_merit(s.suspects, s.found, s.distinct, loss) for s in sights]))
        study, present = studies[best], tried[best]
        del slopes[shortlist[best]]
        yield candidates.pop(shortlist[best]), sights[best]


def _candidates(study: Study) -> list[Sensor]:
    structure, sensors = study.structure, study.keys.sensors.values()
    taken = {(structure.node_index(s.node), str(s.direction)[-1]) for s in sensors if s.node}
    free = structure.active & ~structure.fixed
    free.flat[structure.system.idle] = False
    nodes = np.flatnonzero(free[:, :3].any(axis=1))
    return [
        Sensor(node=structure.nodes[node], direction=axis)
        for node in nodes[:: -(-3 * len(nodes) // _MOST_CANDIDATES)]
        for number, axis in enumerate("xyz")
        if free[node, number] and (node, axis) not in taken
    ]


def _slopes(present: Foresight, candidates: list[Sensor], campaign: Campaign) -> np.ndarray:
    """[candidate, mode, suspect]: the change in each reading, in its standard deviations."""
    model = instrument(present.comparison.model.structure, candidates, campaign.highest)
    reading = model.read(np.zeros(model.size))
    inside = np.flatnonzero(reading.log_frequencies <= np.log(campaign.highest))
    # Suspects act on the structure's settings, which come before the sensors' own.
    shared = int(model.places["gains"][0])
    action = present.comparison.suspects.action[:shared]
    each = (model.slopes(reading, mode)[0, 1:, :shared] @ action for mode in inside[:, None])
    slopes = np.stack(list(each), axis=1)
    return slopes / (_SHAPE_PRECISION * np.sqrt(np.mean(model.reach**2)))


def _rough_merits(present: Foresight, slopes: list[np.ndarray], loss: float) -> np.ndarray:
    """Each candidate's merit if its readings simply added to what tells each suspect from nothing,
    and from its closest rival."""
    suspects, curvature = present.comparison.suspects, present.curvature
    sight, every = visibility(curvature, suspects), np.arange(len(suspects))
    rivals, strength = sight.apart.argmax(axis=1), curvature.diagonal() + 1e-24
    imitation = curvature[every, rivals] / strength[rivals]
    unlike = (strength - imitation * curvature[every, rivals]).clip(1e-12 * strength)
    merits = []
    for each in slopes:
        found = sight.found / np.sqrt(1 + np.sum(each**2, axis=0) / strength)
        contrast = np.sum((each - imitation * each[:, rivals]) ** 2, axis=0)
        apart = sight.apart[every, rivals] / np.sqrt(1 + contrast / unlike)
        merits.append(_merit(suspects, found, np.maximum(found, apart), loss))
    return np.array(merits)


def _merit(suspects: Suspects, found: np.ndarray, distinct: np.ndarray, loss: float) -> float:
    """A smooth count of the suspects found at this loss, plus that of those also told apart."""
    needed = np.array([found, distinct])[:, suspects.reported]
    return float(expit(2 * np.log(suspects.size(suspects.reported, loss) / needed)).sum())


def _shortlist(candidates: list[Sensor], merits: np.ndarray) -> list[int]:
    # The rough score cannot tell that a new direction brings new modes, so each gets its turn.
    ranked = np.argsort(-merits, kind="stable")
    by_axis = ([at for at in ranked if candidates[at].direction == axis] for axis in "xyz")
    return [int(at) for each in by_axis for at in each[:_TRIED_EACH_WAY]]


def _with_sensor(study: Study, sensor: Sensor) -> Study:
    sensors = {**study.keys.sensors, f"new {sensor}": sensor}
    return replace(study, keys=study.keys.model_copy(update={"sensors": sensors}))
