"""What drawings get wrong, and what changes between two records without being damage."""

from collections.abc import Collection
from dataclasses import dataclass

import numpy as np
from scipy import sparse

from kingpost.diagnosis.modal.instrumented import Instrumented


@dataclass(frozen=True)
class Spread:
    """A standard deviation. If `learned`, `typical` is the scale of its half-Cauchy prior."""

    name: str
    typical: float
    learned: bool = True


@dataclass(frozen=True, eq=False)
class Nuisance:
    """Unknowns that share a spread, and the map [setting, unknown] by which they act.

    A `change` acts on the later record only.
    """

    spread: Spread
    action: sparse.csc_array
    change: bool


def nuisances(
    model: Instrumented, calibrate: Collection[str], joint_spread: float
) -> tuple[Nuisance, ...]:
    """Those named in `calibrate`: first what both records share, then what differs between them."""
    structure, places = model.structure, model.places
    is_support = np.array(structure.groups) == "support"
    members, supports = places["members"][~is_support], places["members"][is_support]
    ends = places["joints"].reshape(-1, 2)[structure.semi_rigid.any(axis=1)]
    joints, masses, gains, tilts = ends.ravel(), places["masses"], places["gains"], places["tilts"]
    everything = np.concatenate([members, supports, joints])
    # The key in `calibrate`, the spread, and the settings that each unknown moves, one a row.
    shared = [
        ("modulus", Spread("modulus", 0.1, False), members[None]),
        ("joints", Spread("joint stiffness", joint_spread, False), joints[None]),
        ("supports", Spread("support stiffness", 1.5, False), supports[None]),
        ("stiffness", Spread("scatter of stiffness", 0.03), members[:, None]),
        ("stiffness", Spread("scatter of joints", 0.2), ends),
        ("supports", Spread("scatter of supports", 0.7, False), supports[:, None]),
        ("mass", Spread("scatter of mass", 0.03), masses[:, None]),
        ("gains", Spread("sensor gains", 0.01), gains[:, None]),
        ("gains", Spread("sensor tilts", 0.01), tilts[:, None]),
    ]
    changes = [
        ("change", Spread("common change", 0.03, False), everything[None]),
        ("change", Spread("uneven change", 0.0005), members[:, None]),
        ("change", Spread("change of all joints", 0.001), joints[None]),
        ("change", Spread("change of supports", 0.005), supports[:, None]),
        ("gains", Spread("change of gains", 0.0003), gains[:, None]),
        ("gains", Spread("change of tilts", 0.0002), tilts[:, None]),
    ]
    return tuple(
        Nuisance(spread, _action(moved, model.size), table is changes)
        for table in (shared, changes)
        for key, spread, moved in table
        if key in calibrate and moved.size
    )


def _action(moved: np.ndarray, size: int) -> sparse.csc_array:
    unknowns = np.arange(len(moved)).repeat(moved.shape[1])
    return sparse.csc_array((np.ones(moved.size), (moved.ravel(), unknowns)), (size, len(moved)))
