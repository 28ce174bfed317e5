"""From an OpenSees domain to the keys of a model."""

from collections import Counter
from typing import Any

import numpy as np

from kingpost.errors import InputError
from kingpost.structure import AXES, Structure, read_model, sensitivities, solve_modes
from kingpost.structure.opensees.domain import Domain, Element
from kingpost.structure.opensees.stubs import fold_stubs

Keys = dict[str, Any]
_CHECKED_MODES = 30
_DAMPED_MODES = 200
# A mode this many times higher than all the others is that of a spring which stands for a tie.
_FAR_ABOVE = 100


def translate(original: Domain) -> tuple[Keys, list[str]]:
    """The keys, with tables as lists of rows, and notes on every difference from the script."""
    domain, notes = simplest(original), list(original.notes)
    if folded := len(original.nodes) - len(domain.nodes):
        notes.append(f"{folded:,} stub nodes became semi-rigid or hinged member ends.")
    if domain.second_order:
        notes.append(f"{', '.join(sorted(domain.second_order))} is taken as linear.")
    keys = model_keys(domain)
    keys["damping"] = _damping(domain, read_model(**keys), notes)
    return keys, notes


def simplest(original: Domain) -> Domain:
    """With every stub folded, unless moving the mass on some would change the frequencies."""
    if original.unsupported:
        listed = "; ".join(
            f"{what} ({places[0]}{f' and {len(places) - 1:,} more' * (len(places) > 1)})"
            for what, places in original.unsupported.items()
        )
        remedy = "Replace these by linear ones, or name your own forward function in the study"
        raise InputError(f"A Kingpost model cannot hold: {listed}", remedy=remedy)
    if not original.elements:
        raise InputError("The script defines no elements", remedy="Import the one that builds them")
    for tag in {end for each in original.elements.values() for end in each.ends}:
        original.at(tag)
    folded, inexact = fold_stubs(original, move_mass=True)
    if not inexact:
        return folded
    careful = fold_stubs(original, move_mass=False)[0]
    first, second = (
        solve_modes(read_model(**model_keys(each)), count=_CHECKED_MODES).eigenvalues
        for each in (folded, careful)
    )
    kept, lost = np.split(second, [len(first)])
    same = len(first) == len(kept) and np.allclose(first, kept, rtol=1e-6, atol=0)
    return folded if same and (lost > _FAR_ABOVE**2 * kept.max()).all() else careful


def model_keys(domain: Domain) -> Keys:
    beams = {tag: each for tag, each in domain.elements.items() if each.kind != "spring"}
    consistent = any(beam.consistent for beam in beams.values())
    masses = {tag: node.mass.copy() for tag, node in domain.nodes.items()}
    joints = _usual_joint(list(beams.values()), domain.ndm)
    sections: dict[tuple[tuple[str, float], ...], str] = {}
    members = []
    for tag, beam in beams.items():
        section = dict(beam.section)
        if consistent and not beam.consistent:
            # A model has one kind of mass, so this member's lumps go on its nodes.
            length = np.linalg.norm(np.subtract(*(domain.nodes[end].place for end in beam.ends)))
            for end in beam.ends:
                masses[end][:3] += section["mass_per_length"] * length / 2
            section["mass_per_length"] = 0.0
        name = sections.setdefault(tuple(section.items()), f"S{len(sections) + 1}")
        row = {"member": tag, "start": beam.ends[0], "end": beam.ends[1], "section": name}
        members.append(row | {"group": beam.kind} | _member_ends(beam, domain.ndm, joints))
    keys = {
        "nodes": [_node(domain, tag, mass) for tag, mass in masses.items()],
        "members": members,
        "springs": [_spring(tag, e) for tag, e in domain.elements.items() if e.stiffness.any()],
        "joints": joints,
        "mass": "consistent" if consistent else "lumped",
        "sections": {name: dict(section) for section, name in sections.items()},
        "ties": [
            {
                "leader": t.leader,
                "followers": t.followers,
                "freedoms": _named(t.axes),
                "rigid": t.rigid,
            }
            for t in domain.links
        ],
    }
    keys |= {1: {"freedoms": "x"}, 2: {"plane": "xy"}, 3: {}}[domain.ndm]
    return {key: value for key, value in keys.items() if value not in ([], {})}


def _named(axes: Any) -> str:
    return " ".join(AXES[axis] for axis in axes)


def _word(stiffness: float) -> float | str:
    # Turning a spring's axes leaves rounding, which would hide that two ends are alike.
    return {0: "hinged", np.inf: "rigid"}.get(stiffness, float(f"{stiffness:.13g}"))


def _whole(joint: np.ndarray, ndm: int) -> float | str | None:
    """The one value of an end's rotations, if they agree."""
    values = set(map(_word, joint[3 if ndm == 3 else 5 :]))
    return values.pop() if len(values) == 1 else None


def _usual_joint(members: list[Element], ndm: int) -> float | str:
    """The model's `joints`, which a study's classes vary: the commonest spring if there is one."""
    beams = [each for each in members if each.kind == "beam"] or members
    counts = Counter(_whole(joint, ndm) for beam in beams for joint in beam.joints)
    values = [value for value, _ in counts.most_common() if value is not None]
    return min(values, key=lambda value: isinstance(value, str), default="rigid")


def _node(domain: Domain, tag: int, mass: np.ndarray) -> Keys:
    node = domain.nodes[tag]
    row = {"node": tag} | dict(zip("xyz"[: domain.ndm], node.place.tolist(), strict=False))
    common = float(mass[: domain.ndm].min())
    extra = {f"mass_{AXES[axis]}": mass[axis] - common * (axis < 3) for axis in node.freedoms}
    row |= {"mass": common, "fixed": _named(np.flatnonzero(node.fixed))}
    return row | {column: float(value) for column, value in extra.items() if value}


def _vector(prefix: str, vector: np.ndarray) -> Keys:
    return {
        f"{prefix}_{axis}": value + 0.0 for axis, value in zip("xyz", vector.tolist(), strict=True)
    }


def _member_ends(beam: Element, ndm: int, usual: float | str) -> Keys:
    row = _vector("up", beam.axes[2]) if ndm == 3 and beam.kind == "beam" else {}
    for end, joint in zip(("start", "end"), beam.joints, strict=True):
        whole = _whole(joint, ndm)
        if whole not in (None, usual):
            row[f"{end}_joint"] = whole
        for axis, value in zip(AXES, map(_word, joint), strict=True):
            if value != "rigid" if len(axis) == 1 else whole is None:
                row[f"{end}_{axis}"] = value
    return row


def _spring(tag: int, spring: Element) -> Keys:
    row: Keys = {"spring": tag, "start": spring.ends[0], "end": spring.ends[1]}
    row |= {f"k{axis}": k for axis, k in zip(AXES, spring.stiffness.tolist(), strict=True) if k}
    if not np.array_equal(spring.axes, np.eye(3)):
        row |= _vector("along", spring.axes[0]) | _vector("up", spring.axes[2])
    return row


def _damping(domain: Domain, structure: Structure, notes: list[str]) -> Keys:
    """Rayleigh's factors where they reach everything, or else the ratio they give each mode."""
    flags = np.array([domain.elements[int(name)].damped for name in structure.members])
    bare = ~np.concatenate([flags[:, 0], (flags[:, 1:] | ~structure.semi_rigid).ravel()])
    bare_mass = ~flags[:, 0] * structure.sections["mass"] * structure.lengths / 2
    nodes = (domain.nodes[int(name)] for name in structure.nodes)
    bare_nodes = np.array([node.mass * ~node.fixed * (not node.damped) for node in nodes])
    keys: Keys = {"alpha": domain.alpha, "beta": 0.0 if bare[: len(flags)].all() else domain.beta}
    if not (domain.alpha or domain.beta or domain.modal):
        notes.append("The script has no rayleigh or modalDamping, so the model is undamped.")
    elif domain.beta and not keys["beta"]:
        notes.append("No element has -doRayleigh, so only the mass is damped, as in OpenSees.")
    has_bare_mass = bare_mass.any() or bare_nodes.any()
    if not (keys["beta"] and bare.any()) and not (domain.alpha and has_bare_mass):
        return keys | ({"ratio": domain.modal} if domain.modal else {})
    modes = solve_modes(structure, count=_DAMPED_MODES)
    elastic, rows = np.flatnonzero(modes.eigenvalues), np.empty((0, len(modes.shapes)))
    energy = (
        sensitivities(structure, None, modes, rows, elastic).eigenvalues[:, : len(bare)] @ ~bare
    )
    speeds = (modes.shapes[:, elastic].reshape(-1, 6, len(elastic))[:, :3] ** 2).sum(axis=1)
    undamped = bare_mass @ speeds[structure.end_nodes].sum(axis=1)
    inertia = (1 - undamped - bare_nodes.ravel() @ modes.shapes[:, elastic] ** 2).clip(0)
    ratios = (domain.alpha * inertia + domain.beta * energy) / np.sqrt(
        4 * modes.eigenvalues[elastic]
    )
    ratios += np.take(domain.modal or [0.0], np.arange(len(ratios)), mode="clip")
    notes.append(
        "OpenSees gives no Rayleigh damping to Truss and zeroLength elements without -doRayleigh, "
        "nor to anything defined after rayleigh. "
        "Each mode has the damping ratio that results, without its coupling to other modes."
    )
    return {"ratio": [float(f"{ratio:.6g}") for ratio in ratios.clip(0, 0.999)]}
