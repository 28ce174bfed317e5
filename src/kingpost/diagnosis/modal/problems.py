"""From a study to one comparison for each model class."""

from dataclasses import replace
from typing import get_args

import numpy as np

from kingpost.diagnosis.modal.comparison import Comparison
from kingpost.diagnosis.modal.instrumented import instrument
from kingpost.diagnosis.modal.nuisances import nuisances
from kingpost.diagnosis.study import ModelClass, Nuisance, Study
from kingpost.diagnosis.suspects import list_suspects
from kingpost.structure import Structure, with_flexible_supports

MOST_MEMBERS = 3000
MOST_SENSORS = 200
_TYPICAL_FIXITY = 6.0


def check_limits(study: Study) -> None:
    drawn = study.structure
    if len(drawn.members) > MOST_MEMBERS or len(study.keys.sensors) > MOST_SENSORS:
        problem = f"There are {len(drawn.members):,} members and {len(study.keys.sensors)} sensors"
        remedy = f"The search takes up to {MOST_MEMBERS:,} members and {MOST_SENSORS} sensors"
        raise study.error(problem, remedy=remedy)


def model_classes(study: Study) -> list[ModelClass]:
    """The study's classes. Joints drawn as perfect cannot be scaled, so they get a rival class."""
    drawn = study.structure
    if study.keys.classes or "joints" not in _calibrated(study) or drawn.semi_rigid.any():
        return list(study.classes)
    loosened = _with_semi_rigid_joints(drawn)
    if not loosened.semi_rigid.any():
        return list(study.classes)
    return [ModelClass("joints as drawn", drawn, 1.0), ModelClass("semi-rigid", loosened, 1.0)]


def comparison_for(study: Study, structure: Structure, highest: float) -> Comparison:
    """A comparison with no records yet, for modes up to `highest` hertz."""
    calibrated = _calibrated(study)
    if "supports" in calibrated or study.keys.damage.supports:
        structure = with_flexible_supports(structure)
    model = instrument(structure, list(study.keys.sensors.values()), highest)
    # Classes that state their joints are told apart by them, so each may stray only a little.
    joints_stated = any("joints" in map(str.lower, keys) for keys in study.keys.classes.values())
    found = nuisances(model, calibrated, joint_spread=0.2 if joints_stated else 0.8)
    return Comparison(model, found, list_suspects(study, model), ())


def _calibrated(study: Study) -> list[str]:
    asked = study.keys.calibrate
    return list(get_args(Nuisance) if asked is None else asked)


def _with_semi_rigid_joints(structure: Structure) -> Structure:
    sections, joints = structure.sections, structure.joints.copy()
    with np.errstate(divide="ignore", invalid="ignore"):
        bending = sections["E"] * np.fmax(sections["Iy"], sections["Iz"]) / structure.lengths
    complete = np.all([sections[name] > 0 for name in ("G", "J", "Iy", "Iz")], axis=0)
    # A hinged end can take a spring only if the section says how the member bends and twists.
    able = (bending > 0) & (complete | np.isinf(joints[:, :, 3:]).all(axis=(1, 2)))
    joints[able, :, 3:] = _TYPICAL_FIXITY * bending[able, None, None]
    return replace(structure, joints=joints)
