"""From a model file and its tables to a `Structure`."""

from collections import Counter
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from kingpost.errors import InputError, blaming
from kingpost.files import PathLike
from kingpost.settings import check, load
from kingpost.structure import schema
from kingpost.structure.assembled import Structure
from kingpost.structure.members import local_axes
from kingpost.structure.model import AXES, GROUND, SECTION, Damping, LoadCase, Tie, find
from kingpost.structure.quantities import STIFFNESS_UNITS, Scale, Sheet, parse_axes, read_sheet
from kingpost.structure.sections import section_properties
from kingpost.structure.sensors import Sensor, direction_vector

GRAVITY = 9.80665  # standard gravity, m/s²
# All by judgement.
MOST_MEMBERS = 200_000
DEFAULT_DAMPING = Damping(modal=(0.02,))
_SAME_PLACE, _SAME_LEVEL = 1e-9, 1e-5  # distances, as shares of the model's size
_UPRIGHT = 1e-3  # the largest lean of an upright member

_UP, _ALONG = ("up_x", "up_y", "up_z"), ("along_x", "along_y", "along_z")
_COLUMNS = {
    "nodes": ("node", "x", "y", "z", "fixed", "mass", *(f"mass_{axis}" for axis in AXES)),
    "members": (
        *("member", "start", "end", "section", "group", "roll", *_UP, "stress_limit", "joints"),
        *(f"{end}_{axis}" for end in ("start", "end") for axis in ("joint", *AXES)),
    ),
    "springs": ("spring", "start", "end", "group", *_ALONG, *_UP, *(f"k{axis}" for axis in AXES)),
}
_PLANE_FREEDOMS = {None: "all", "xy": "x y rz", "xz": "x z ry", "yz": "y z rx"}


def read_model(path: PathLike | None = None, **overrides: Any) -> Structure:
    """Read a model file. Keywords replace its keys, or without a file are the whole model."""
    file = None if path is None else Path(path)
    keys = load(schema.ModelKeys, file, edits=overrides)
    with blaming(file):
        return _build(keys, file)


def _build(keys: schema.ModelKeys, file: Path | None) -> Structure:
    with blaming(file, "units"):
        scale = Scale.of(keys.units)
    with blaming(file, "freedoms"):
        active = parse_axes(keys.freedoms) & parse_axes(_PLANE_FREEDOMS[keys.plane])
    sheets = [
        read_sheet(getattr(keys, name), name, _COLUMNS[name], file, scale) for name in _COLUMNS
    ]
    points, beams, springs = sheets
    if not len(points) or not 0 < len(beams) + len(springs) <= MOST_MEMBERS:
        problem = f"The model has {len(points):,} nodes and {len(beams) + len(springs):,} members"
        raise InputError(problem, remedy=f"Give it nodes, and 1 to {MOST_MEMBERS:,} members")
    nodes, coordinates = _nodes(points, keys.plane, active)
    parts = _beams(beams, keys, nodes, coordinates), _springs(springs, nodes)
    joined: dict[str, Any] = {key: np.concatenate([p[key] for p in parts]) for key in parts[0]}
    members = (*beams.text("member"), *springs.text("spring"))
    _refuse_repeats(members, "member", (beams if len(beams) else springs).file)
    sources = dict.fromkeys(path for path in (file, *(sheet.file for sheet in sheets)) if path)
    return Structure(
        nodes=nodes,
        coordinates=coordinates,
        fixed=_supports(points),
        active=active,
        node_masses=_masses(points),
        members=members,
        groups=(*beams.text("group", ""), *springs.text("group", "spring")),
        ties=_ties(keys, scale, nodes, coordinates),
        consistent_mass=keys.mass == "consistent",
        damping=_damping(keys.damping),
        load_cases={
            name: _load_case(name, case, scale, nodes) for name, case in keys.load_cases.items()
        },
        sources=tuple(sources),
        **joined,
    )


def _refuse_repeats(names: tuple[str, ...], kind: str, file: Path | None) -> None:
    name, count = Counter(names).most_common(1)[0]
    if count > 1:
        raise InputError(f"The {kind} '{name}' is listed twice", file=file, remedy="Rename one")


def _nodes(
    sheet: Sheet, plane: str | None, active: np.ndarray
) -> tuple[tuple[str, ...], np.ndarray]:
    nodes = tuple(sheet.text("node"))
    _refuse_repeats(nodes, "node", sheet.file)
    reserved = np.array([name.casefold() == "ground" for name in nodes])
    sheet.require(~reserved, "The name 'ground' is kept for the ground", "Rename the node")
    needed = plane or ("xyz" if active[:3].all() else "")
    columns = [sheet.numbers(axis, "m", None if axis in needed else 0.0) for axis in "xyz"]
    for axis, column in zip("xyz", columns, strict=True):
        if plane and axis not in plane:
            flat = np.abs(column - column[0]) <= _SAME_PLACE * np.ptp(columns, axis=1).max()
            sheet.require(flat, f"The node is out of the {plane} plane", f"Correct its {axis}")
    return nodes, np.column_stack(columns)


def _supports(sheet: Sheet) -> np.ndarray:
    cells, parsed = sheet.text("fixed", ""), {}
    for cell in dict.fromkeys(cells):
        with blaming(sheet.file, sheet.place(cells.index(cell))):
            parsed[cell] = parse_axes(cell)
    return np.array([parsed[cell] for cell in cells])


def _masses(sheet: Sheet) -> np.ndarray:
    units = 3 * ("kg",) + 3 * ("kg*m^2",)
    columns = [sheet.amounts(f"mass_{axis}", unit) for axis, unit in zip(AXES, units, strict=True)]
    return np.column_stack(columns) + np.outer(sheet.amounts("mass", "kg"), [1, 1, 1, 0, 0, 0])


def _beams(
    sheet: Sheet, keys: schema.ModelKeys, nodes: tuple[str, ...], coordinates: np.ndarray
) -> dict[str, np.ndarray]:
    ends = np.column_stack([sheet.lookup(sheet.text(e), nodes, "node") for e in ("start", "end")])
    along = coordinates[ends[:, 1]] - coordinates[ends[:, 0]]
    long = np.linalg.norm(along, axis=1) > _SAME_PLACE * np.ptp(coordinates, axis=0).max()
    sheet.require(long, "The member has no length", "Check its nodes, or make it a spring")
    sections, limits = np.zeros(len(keys.sections), SECTION), np.zeros(len(keys.sections))
    for index, (name, section) in enumerate(keys.sections.items()):
        with blaming(None, f"sections.{name}"):
            sections[index] = section_properties(section, sheet.scale, keys.plane == "xy")
            limits[index] = sheet.scale(section.stress_limit, "Pa")
    only = next(iter(keys.sections)) if len(keys.sections) == 1 else None
    chosen = sheet.lookup(sheet.text("section", only), list(keys.sections), "section")
    stated = sheet.amounts("stress_limit", "Pa", np.nan)
    return {
        "ends": ends,
        "axes": _oriented(sheet, along, keys.plane),
        "sections": sections[chosen],
        "joints": _joints(sheet, keys.joints),
        "springs": np.zeros((len(sheet), 6)),
        "stress_limits": np.where(np.isnan(stated), limits[chosen], stated),
    }


def _oriented(sheet: Sheet, along: np.ndarray, plane: str | None) -> np.ndarray:
    """Local z points up, or along global x for an upright member, unless the table says more."""
    upright = np.hypot(along[:, 0], along[:, 1]) < _UPRIGHT * np.abs(along[:, 2])
    sideways = [0.0, 1.0, 0.0] if plane == "yz" else [1.0, 0.0, 0.0]
    usual = np.where(upright[:, None], sideways, [0.0, 0.0, 1.0])
    axes = local_axes(along, _vectors(sheet, _UP, usual))
    remedy = "Make up_x, up_y and up_z point across it"
    sheet.require(np.isfinite(axes).all(axis=(1, 2)), "'up' lies along the member", remedy)
    roll = sheet.angles("roll")[:, None]
    x, y, z = axes.swapaxes(0, 1)
    cosine, sine = np.cos(roll), np.sin(roll)
    return np.stack([x, cosine * y + sine * z, cosine * z - sine * y], axis=1)


def _vectors(sheet: Sheet, columns: tuple[str, ...], usual: np.ndarray) -> np.ndarray:
    stated = sheet.directions(columns)
    return np.where(stated.any(axis=1, keepdims=True), stated, usual)


def _joints(sheet: Sheet, usual: float | str | schema.JointKeys) -> np.ndarray:
    """The most particular statement holds: an axis, an end, the member, the model."""
    if not isinstance(usual, schema.JointKeys):
        usual = schema.JointKeys(rx=usual, ry=usual, rz=usual)
    joints = np.empty((len(sheet), 2, 6))
    for side, end in enumerate(("start", "end")):
        for index, (axis, unit) in enumerate(zip(AXES, STIFFNESS_UNITS, strict=True)):
            value = getattr(usual, axis)
            cells = joints[:, side, index]
            if isinstance(value, str) and value in schema.JOINT_WORDS:
                cells[:] = schema.JOINT_WORDS[value]
            else:
                cells[:] = sheet.scale(value, unit)
            columns = ["joints", f"{end}_joint"] if axis.startswith("r") else []
            for column in (*columns, f"{end}_{axis}"):
                stated = sheet.joints(column, unit)
                np.copyto(cells, stated, where=~np.isnan(stated))
    return joints


def _springs(sheet: Sheet, nodes: tuple[str, ...]) -> dict[str, np.ndarray]:
    known, count = (*nodes, "ground"), len(sheet)
    ends = np.column_stack(
        [sheet.lookup(sheet.text(end, "ground"), known, "node") for end in ("start", "end")]
    )
    ends[ends == len(nodes)] = GROUND
    sheet.require(ends[:, 0] != ends[:, 1], "The spring's two ends are the same", "Change one")
    pairs = zip(AXES, STIFFNESS_UNITS, strict=True)
    stiffness = np.column_stack([sheet.amounts(f"k{axis}", unit) for axis, unit in pairs])
    sheet.require(stiffness.any(axis=1), "The spring has no stiffness", "Give kx, ky, ... or krz")
    return {
        "ends": np.where(ends[:, :1] == GROUND, ends[:, ::-1], ends),
        "axes": _oriented(sheet, _vectors(sheet, _ALONG, np.eye(3)[0]), None),
        "sections": np.zeros(count, SECTION),
        "joints": np.full((count, 2, 6), np.inf),
        "springs": stiffness,
        "stress_limits": np.full(count, np.nan),
    }


def _ties(
    keys: schema.ModelKeys, scale: Scale, nodes: tuple[str, ...], coordinates: np.ndarray
) -> tuple[Tie, ...]:
    ties = []
    for tie in keys.ties:
        with blaming(None, "ties"):
            leader, *followers = (
                find(n, nodes, "node", None) for n in (tie.leader, *tie.followers)
            )
            axes = np.flatnonzero(parse_axes(tie.freedoms)).tolist()
        ties.append(Tie(leader, tuple(followers), tuple(axes), tie.rigid))
    for floor in keys.floors:
        normal = "xyz".index(floor.normal or ("y" if keys.plane == "xy" else "z"))
        on = [find(name, nodes, "node", None, "floors") for name in floor.nodes or ()]
        offsets = np.abs(coordinates[:, normal] - scale(floor.level, "m"))
        on += np.flatnonzero(offsets <= _SAME_LEVEL * np.ptp(coordinates, axis=0).max()).tolist()
        if not on:
            remedy = f"Give the {AXES[normal]} of its nodes, or set 'normal'"
            raise InputError(f"No node lies at level {floor.level}", place="floors", remedy=remedy)
        in_plane = (*(axis for axis in range(3) if axis != normal), 3 + normal)
        ties.append(Tie(on[0], tuple(on[1:]), in_plane, rigid=True))
    return tuple(ties)


def _damping(keys: schema.DampingKeys | None) -> Damping:
    """Modal ratios as stated, or Rayleigh's factors through the ratios at two frequencies."""
    if keys is None:
        return DEFAULT_DAMPING
    ratios = np.atleast_1d(keys.ratio)
    if keys.at_hz is None:
        return Damping(keys.alpha, keys.beta, tuple(ratios.tolist()))
    low, high = 2 * np.pi * np.array(keys.at_hz)
    tilt = (ratios[-1] - ratios[0]) / (high - low) if len(ratios) > 1 else 0.0
    beta = 2 * (ratios[0] + high * tilt) / (low + high)
    alpha = 2 * ratios[0] * low - beta * low**2
    if min(alpha, beta) < 0:
        problem = "Rayleigh damping through these ratios is negative at some frequencies"
        raise InputError(problem, place="damping", remedy="Leave out at_hz for a ratio per mode")
    return Damping(float(alpha + keys.alpha), float(beta + keys.beta))


def _point_loads(forces: Mapping[str, Any]) -> Iterator[tuple[str, float | str]]:
    """Each point, such as "BF2.z", with its load as a number or as text still to be read."""
    for key, value in forces.items():
        if isinstance(value, Mapping):  # TOML reads an unquoted BF2.z as a table.
            yield from _point_loads({f"{key}.{tail}": size for tail, size in value.items()})
        elif isinstance(value, float) and np.isfinite(value):
            yield key, value
        else:
            yield key, str(value)


def _load_case(
    name: str, keys: schema.LoadCaseKeys, scale: Scale, nodes: tuple[str, ...]
) -> LoadCase:
    forces, gravity = np.zeros((len(nodes), 6)), np.zeros(3)
    with blaming(None, f"load_cases.{name}"):
        if keys.gravity is not None:
            down = check(Sensor, {"node": "ground", "direction": keys.gravity}).direction
            gravity = GRAVITY * direction_vector(str(down))[:3]
        for place, size in _point_loads(keys.forces):
            point = check(Sensor, place)  # type: ignore[arg-type]
            along = direction_vector(str(point.direction))
            amount = scale(size, "N*m" if along[3:].any() else "N")
            forces[find(point.node, nodes, "node", None)] += amount * along
        if not forces.any() and not gravity.any():
            raise InputError("The load case is empty", remedy="Give it 'forces' or 'gravity'")
    return LoadCase(forces.ravel(), gravity)
