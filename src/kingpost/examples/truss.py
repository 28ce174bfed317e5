"""Pratt trusses, and simulated vibration records of them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import tomli_w
from scipy import signal

from kingpost.files import write_together
from kingpost.structure import (
    Damping,
    Factors,
    Structure,
    load_patterns,
    read_model,
    respond,
    sensor_rows,
    solve_modes,
)

SIMULATED = "# A simulated example: no real structure was measured.\n"


@dataclass(frozen=True)
class Pratt:
    """Sizes in metres, masses in kilograms a node, and `keys` as in a model file."""

    bays: int
    panel: float
    height: float
    width: float
    deck_mass: float
    top_mass: float
    sections: Mapping[str, str]
    keys: Mapping[str, Any]


def _steel(**shape: Any) -> dict[str, Any]:
    return {"E": 205e9, "poisson": 0.3, "density": 7850, "stress_limit": 230e6, **shape}


def _box(width: float, height: float, thickness: float) -> dict[str, Any]:
    return _steel(box={"width": width, "height": height, "thickness": thickness})


ROAD_BRIDGE = Pratt(
    bays=10,
    panel=6.0,
    height=7.0,
    width=8.0,
    deck_mass=18_000,
    top_mass=400,
    sections={"bottom_chord": "chord", "top_chord": "chord", "end_post": "chord"}
    | {"diagonal": "web", "vertical": "web", "top_strut": "web", "floor_beam": "floor_beam"},
    keys={
        "joints": 2e8,
        "damping": {"ratio": 0.012},
        "load_cases": {"dead": {"gravity": "-z"}},
        "sections": {
            "chord": _box(0.45, 0.45, 0.016),
            "web": _box(0.35, 0.35, 0.01),
            "floor_beam": _box(0.35, 0.9, 0.014),
            "brace": _steel(pipe={"diameter": 0.2191, "thickness": 0.008}),
        },
    },
)
"""A 60 m steel through truss that carries two lanes on a concrete deck."""

LABORATORY = Pratt(
    bays=9,
    panel=0.4,
    height=0.4,
    width=0.4,
    deck_mass=10,
    top_mass=10,
    sections={},
    keys={
        "joints": 1e4,
        "damping": {"ratio": 0.015},
        "load_cases": {"dead": {"gravity": "-z"}},
        "sections": {"brace": _steel(pipe={"diameter": 0.017, "thickness": 0.003})},
    },
)
"""A 3.6 m truss of tubes, of the kind that laboratories shake."""


def write_model(folder: Path, truss: Pratt) -> Structure:
    """Nodes are named for bottom or top, front or rear, and their panel point: BF3, TR4."""
    keys = {"nodes": "nodes.csv", "members": "members.csv", **truss.keys}
    tables = {"nodes.csv": _nodes(truss), "members.csv": _members(truss)}
    texts = {name: table.to_csv(index=False, lineterminator="\n") for name, table in tables.items()}
    write_together(folder, texts | {"model.toml": SIMULATED + tomli_w.dumps(keys)})
    return read_model(folder / "model.toml")


def _nodes(truss: Pratt) -> pd.DataFrame:
    rows, supports = [], {0: "xyz", truss.bays: "yz"}
    for side, y in ("F", 0.0), ("R", truss.width):
        for point in range(truss.bays + 1):
            x = round(point * truss.panel, 6)
            rows.append((f"B{side}{point}", x, y, 0.0, truss.deck_mass, supports.get(point, "")))
            if point not in supports:
                rows.append((f"T{side}{point}", x, y, truss.height, truss.top_mass, ""))
    return pd.DataFrame(rows, columns=["node", "x", "y", "z", "mass", "fixed"])


def _members(truss: Pratt) -> pd.DataFrame:
    last, rows = truss.bays, []
    for side in "FR":
        bottom, top = (f"B{side}{{}}".format), (f"T{side}{{}}".format)
        rows += [(bottom(at), bottom(at + 1), "bottom_chord") for at in range(last)]
        rows += [(top(at), top(at + 1), "top_chord") for at in range(1, last - 1)]
        rows += [(bottom(0), top(1), "end_post"), (top(last - 1), bottom(last), "end_post")]
        for at in range(1, last - 1):
            left, right = (top, bottom) if 2 * at < last else (bottom, top)
            rows.append((left(at), right(at + 1), "diagonal"))
        rows += [(bottom(at), top(at), "vertical") for at in range(1, last)]
    for level, points, across in (
        ("B", range(last + 1), "floor_beam"),
        ("T", range(1, last), "top_strut"),
    ):
        rows += [(f"{level}F{at}", f"{level}R{at}", across) for at in points]
        sides = [f"{level}{'FR'[at % 2]}{at}" for at in points]
        rows += [(start, end, "brace") for start, end in zip(sides, sides[1:], strict=False)]
    table = pd.DataFrame(rows, columns=["start", "end", "group"])
    table.insert(0, "member", table.index + 1)
    return table.assign(section=[truss.sections.get(group, "brace") for group in table["group"]])


def as_built(structure: Structure, random: np.random.Generator) -> Factors:
    """How a real structure might differ from its drawings."""
    members, nodes = len(structure.members), len(structure.nodes)
    return Factors(
        random.normal(0.98, 0.015) * random.normal(1, 0.02, members),
        random.lognormal(0, 0.4) * random.lognormal(0, 0.15, (members, 2)),
        random.normal(1, 0.02, nodes),
    )


def weakened(
    structure: Structure, factors: Factors, stiffness: Mapping[Any, float], overall: float = 1.0
) -> Factors:
    """Members left with a share of their stiffness, and a change common to the whole structure."""
    members = overall * factors.members
    for name, share in stiffness.items():
        members[structure.member_index(name)] *= share
    return replace(factors, members=members, joints=overall * factors.joints)


def vibrate(
    structure: Structure,
    factors: Factors,
    sensors: Mapping[str, Any],
    random: np.random.Generator,
    *,
    rate: float,
    seconds: float,
    shaker: Sequence[str] = (),
    ambient: Sequence[Sequence[str]] = (),
    noise: float = 0.1,
    damping: Damping | None = None,
) -> pd.DataFrame:
    """Accelerations that start in mid-motion, under a measured shaker or else wind and traffic."""
    count, modes = round(rate * seconds), solve_modes(structure, factors)
    loads = load_patterns(structure, [shaker] if shaker else ambient or ambient_loads(structure))
    settling = count // 5
    forces = random.normal(size=(settling + count, len(loads.rows)))
    forces = signal.sosfilt(signal.butter(12, 0.8, output="sos"), forces, axis=0)
    forces *= 0.05 * structure.node_masses.max()
    rows = sensor_rows(structure, sensors.values())
    response = respond(
        structure, modes, rows, loads, forces, 1 / rate, factors=factors, damping=damping
    )[settling:]
    response += noise * response.std(axis=0) * random.normal(size=response.shape)
    columns = {"force": forces[settling:, 0]} if shaker else {}
    columns |= dict(zip(sensors, response.T, strict=True))
    return pd.DataFrame({"time": np.arange(count) / rate, **columns})


def ambient_loads(structure: Structure) -> list[list[str]]:
    """Sideways and upright at every free node of the deck."""
    free = (
        name for name, fixed in zip(structure.nodes, structure.fixed, strict=True) if not any(fixed)
    )
    return [[f"{name}.{axis}"] for name in free if name.startswith("B") for axis in "yz"]


def as_logged(record: pd.DataFrame) -> str:
    """The text of a logger's file, with the few digits that a logger keeps."""
    times = record["time"].map("{:.8f}".format)
    return record.assign(time=times).to_csv(index=False, float_format="%.5g", lineterminator="\n")
