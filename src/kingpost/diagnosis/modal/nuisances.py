"""What drawings get wrong, and what changes between two records without being damage."""

from collections.abc import Collection
from dataclasses import dataclass

import numpy as np
from scipy import sparse

from kingpost.diagnosis.modal.instrumented import Instrumented

_LIKE_NOISE = 0.12


@dataclass(frozen=True)
class Spread:
    """A standard deviation. If `learned`, its prior is half a Student t of scale `typical`.

    With one degree of `freedom` it grows at little cost in evidence; with more, at more.
    """

    name: str
    typical: float
    learned: bool = True
    freedom: float = 1.0


@dataclass(frozen=True, eq=False)
class Nuisance:
    """Unknowns that share a spread, and the map [setting, unknown] by which they act."""

    spread: Spread
    action: sparse.csc_array


def of_drawings(
    model: Instrumented, calibrate: Collection[str], joint_spread: float
) -> tuple[Nuisance, ...]:
    """Those named in `calibrate` by which the structure may differ from its drawings."""
    members, supports, ends = _settings(model)
    masses, gains, tilts = (model.places[name] for name in ("masses", "gains", "tilts"))
    table = [
        ("modulus", Spread("modulus", 0.15, False), members[None]),
        ("joints", Spread("joint stiffness", joint_spread, False), ends.reshape(1, -1)),
        ("supports", Spread("support stiffness", 1.5, False), supports[None]),
        ("stiffness", Spread("scatter of stiffness", 0.03), members[:, None]),
        ("stiffness", Spread("scatter of joints", 0.2, freedom=4), ends),
        ("supports", Spread("scatter of supports", 0.7, False), supports[:, None]),
        ("mass", Spread("scatter of mass", 0.03, freedom=4), masses[:, None]),
        ("gains", Spread("sensor gains", 0.01), gains[:, None]),
        ("gains", Spread("sensor tilts", 0.01), tilts[:, None]),
    ]
    return _chosen(model, calibrate, table)


def of_change(
    model: Instrumented, calibrate: Collection[str], common: Spread, shape_noise: float
) -> tuple[Nuisance, ...]:
    """Those named in `calibrate` by which a later record may differ from the baseline.

    Some of any record's error looks like these, so none is expected to be far below `shape_noise`,
    the error of a unit shape.
    """
    least = _LIKE_NOISE * shape_noise
    members, supports, ends = _settings(model)
    overall, gains, tilts = (model.places[name] for name in ("overall", "gains", "tilts"))
    table = [
        ("change", common, overall[None]),
        (
            "change",
            Spread("uneven change", max(0.0005, least)),
            members[:, None],
        ),
        ("change", Spread("change of all joints", 0.001), ends.reshape(1, -1)),
        ("change", Spread("change of supports", 0.005), supports[:, None]),
        ("gains", Spread("change of gains", max(0.0003, least)), gains[:, None]),
        ("gains", Spread("change of tilts", max(0.0002, least)), tilts[:, None]),
    ]
    return _chosen(model, calibrate, table)


def _settings(model: Instrumented) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Those of the members, of the supports, and of the two ends of members with joint springs."""
    structure, places = model.structure, model.places
    is_support = np.array(structure.groups) == "support"
    ends = places["joints"].reshape(-1, 2)[structure.semi_rigid.any(axis=1)]
    return places["members"][~is_support], places["members"][is_support], ends


def _chosen(
    model: Instrumented, calibrate: Collection[str], table: list[tuple[str, Spread, np.ndarray]]
) -> tuple[Nuisance, ...]:
    """A row has the key in `calibrate`, the spread, and the settings that each unknown moves."""
    return tuple(
        Nuisance(spread, _action(moved, model.size))
        for key, spread, moved in table
        if key in calibrate and moved.size
    )


def _action(moved: np.ndarray, size: int) -> sparse.csc_array:
    unknowns = np.arange(len(moved)).repeat(moved.shape[1])
    return sparse.csc_array((np.ones(moved.size), (moved.ravel(), unknowns)), (size, len(moved)))
