"""Simulated damage cases, from the independent generator in the reference data."""

import importlib.util
import sys
from dataclasses import dataclass, replace
from functools import cache

import numpy as np
from scipy.spatial.transform import Rotation

from benchmarks.measure import SHARED
from kingpost import structure as model
from kingpost.diagnosis.study import read_study
from kingpost.examples.truss import as_built, weakened

# The drawings show none of these. The search has no parameter for consistent mass or for geometry.
ERRORS = ("supports", "consistent mass", "gains", "tilt", "remounted", "geometry", "uneven", "all")


@cache
def generator():
    spec = importlib.util.spec_from_file_location("make_case", SHARED / "truss/make_case.py")
    sys.modules[spec.name] = module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


@dataclass(frozen=True)
class Case:
    seed: int
    bays: int
    ambient: bool
    damage: dict
    error: str | None = None


def draw_case(seed, with_error=False):
    """Half are output only, a third undamaged; the rest lose 10 to 40% in one to three members."""
    random, bays = np.random.default_rng([seed, 1]), (9, 12)[seed // 2 % 2]
    count = 0 if seed % 3 == 0 else random.integers(1, 4)
    members = random.choice(len(generator().pratt(bays).members), count, replace=False) + 1
    damage = {int(member): round(random.uniform(0.6, 0.9), 3) for member in members}
    return Case(
        seed, bays, seed % 2 == 1, damage, ERRORS[seed // 4 % len(ERRORS)] if with_error else None
    )


def write(case, folder):
    generator().write_case(
        folder, case.damage, bays=case.bays, ambient=case.ambient, seed=case.seed
    )
    if case.error:
        _record_again_with_errors(case, folder)
    return folder / "study.toml"


def _record_again_with_errors(case, folder):
    random, study = np.random.default_rng([case.seed, 2]), read_study(folder / "study.toml")
    errors = set(ERRORS) if case.error == "all" else {case.error}
    real = _real_structure(study.structure, errors, random)
    built, sensors = as_built(real, random), list(study.keys.sensors.values())
    points = study.keys.loads.get("force") or [
        f"B{side}{at}.{axis}" for side in "FR" for at in range(1, case.bays) for axis in "yz"
    ]
    loads, rows = model.sensor_rows(real, points), _real_rows(real, sensors, errors, random)
    later = weakened(real, built, case.damage, random.uniform(0.98, 1.02))
    if "uneven" in errors:
        later = replace(later, members=later.members * random.normal(1, 0.01, len(later.members)))
    for name, factors in ("before", built), ("after", later):
        if "remounted" in errors:
            rows = _real_rows(real, sensors, {"gains", "tilt"}, random)
        modes = model.solve_modes(real, factors)
        ratios = 0.015 + 0.004 * np.sin(2 * np.log(modes.eigenvalues) + case.seed)
        shapes, places = np.vstack([loads, rows]) @ modes.shapes, np.arange(len(loads) + len(rows))
        table = generator().record(
            *(random, modes.eigenvalues[:120], shapes[:, :120], ratios[:120]),
            *(places[: len(loads)], places[len(loads) :], 256, 300 if case.ambient else 30),
            case.ambient,
        )
        path = folder / f"{name}.csv"
        header = path.read_text().partition("\n")[0]
        formats = ["%.8f"] + ["%.5g"] * (table.shape[1] - 1)
        np.savetxt(path, table, formats, ",", header=header, comments="")


def _real_structure(drawn, errors, random):
    real = replace(drawn, consistent_mass="consistent mass" in errors)
    if "geometry" in errors:
        moved = real.coordinates + random.normal(0, 0.003, real.coordinates.shape)
        real = replace(real, coordinates=moved, axes=_turned_axes(real, moved))
    if "supports" in errors:
        # From as soft as one member to ten times as stiff.
        real = model.with_flexible_supports(real, 7e7 * 10 ** random.uniform())
    return real


def _turned_axes(real, coordinates):
    along = np.diff(coordinates[real.ends], axis=1)[:, 0]
    along /= np.linalg.norm(along, axis=1, keepdims=True)
    return real.axes @ Rotation.from_rotvec(np.cross(real.axes[:, 0], along)).as_matrix().mT


def _real_rows(real, sensors, errors, random):
    turns = random.uniform(0, 2 * np.pi, len(sensors))
    lean = np.tan(np.radians(2)) * ("tilt" in errors)
    leaning = [
        {"node": sensor.node, "direction": [lean * np.cos(turn), lean * np.sin(turn), 1]}
        for sensor, turn in zip(sensors, turns, strict=True)
    ]
    gains = random.normal(1, 0.03 * ("gains" in errors), (len(sensors), 1))
    return gains * model.sensor_rows(real, leaning)
