"""Stub nodes, which OpenSees needs between a beam and its end springs, folded into the beam."""

from collections import defaultdict
from copy import deepcopy

import numpy as np

from kingpost.structure.opensees.domain import Domain, Element, Link

# A spring this many times stiffer than its beam stands for a rigid connection.
_PENALTY = 1e9


def fold_stubs(original: Domain, move_mass: bool) -> tuple[Domain, int]:
    """A copy with semi-rigid ends in place of stubs, and how many folds were not exact.

    A fold is exact unless mass on the stub moves against a spring. Such folds are made only
    with `move_mass`.
    """
    domain, inexact = deepcopy(original), 0
    elements, links = defaultdict(list), defaultdict(list)
    for tag, element in domain.elements.items():
        for node in element.ends:
            elements[node].append(tag)
    for link in domain.links:
        for node in (link.leader, *link.followers):
            links[node].append(link)
    hubs, gone = set(), set()
    # Stubs are usually numbered last, and of two candidates the earlier should keep its name.
    for stub in sorted(domain.nodes, reverse=True):
        attached = {tag: domain.elements[tag] for tag in elements[stub] if tag in domain.elements}
        springs = {tag: each for tag, each in attached.items() if each.kind == "spring"}
        beams = [each for each in attached.values() if each.kind != "spring"]
        others = {node for spring in springs.values() for node in spring.ends}
        others |= {node for link in links[stub] for node in (link.leader, *link.followers)}
        if stub in hubs or len(others - {stub}) != 1 or [b.kind for b in beams] != ["beam"]:
            continue
        (hub,), (beam,) = others - {stub}, beams
        joint = _joint(domain, stub, hub, beam, list(springs.values()), links[stub])
        if joint is None:
            continue
        exact = _exact(domain, stub, beam, joint)
        near, far = domain.nodes[stub], domain.nodes[hub]
        # Mass that is moved on to a support would stop vibrating, and its mode would be lost.
        grounded = not exact and near.mass[far.fixed > near.fixed].any()
        if not (exact or move_mass) or grounded or (near.mass.any() and near.damped != far.damped):
            continue
        side = beam.ends.index(stub)
        beam.ends[side], beam.joints[side] = hub, np.where(beam.joints[side] > 0, joint, 0)
        beam.damped[1 + side] = any(spring.damped[0] for spring in springs.values())
        far.mass += domain.nodes.pop(stub).mass
        for tag in springs:
            del domain.elements[tag]
        gone |= {id(link) for link in links[stub]}
        hubs.add(hub)
        inexact += not exact
    domain.links = [link for link in domain.links if id(link) not in gone]
    return domain, inexact


def _joint(
    domain: Domain, stub: int, hub: int, beam: Element, springs: list[Element], links: list[Link]
) -> np.ndarray | None:
    """The end's stiffness on each of the beam's axes; None if that cannot describe it."""
    near, far = domain.nodes[stub], domain.nodes[hub]
    length = np.linalg.norm(np.subtract(*(domain.nodes[end].place for end in beam.ends)))
    if np.linalg.norm(near.place - far.place) > 1e-10 * length or (near.fixed > far.fixed).any():
        return None
    tied = near.fixed | ~np.isin(range(6), near.freedoms)
    tied[[axis for link in links for axis in link.axes]] = True
    stiffness = np.zeros((6, 6))
    for spring in springs:
        turn = np.kron(np.eye(2), spring.axes)
        stiffness += turn.T @ np.diag(spring.stiffness) @ turn
    turn = np.kron(np.eye(2), beam.axes)
    local = np.array([np.diag(tied), stiffness * np.outer(~tied, ~tied)])
    local = turn @ local @ turn.T
    held, joint = local.diagonal(0, 1, 2).copy()
    sizes = np.abs(local).reshape(2, 2, 18).max(axis=2).repeat(3, axis=1)
    if (np.abs(local * (1 - np.eye(6))) > 1e-10 * sizes[..., None]).any():
        return None
    section = beam.section
    own = np.repeat([section["A"], section.get("Iz", section.get("Iy", np.inf))], 3)
    joint[joint < 1e-14 * sizes[1]] = 0
    return np.where((held > 0.5) | (joint > _PENALTY * section["E"] * own / length), np.inf, joint)


def _exact(domain: Domain, stub: int, beam: Element, joint: np.ndarray) -> bool:
    mass = np.kron(np.eye(2), beam.axes) ** 2 @ domain.nodes[stub].mass
    mass[: 6 if beam.consistent else 3] += beam.section["mass_per_length"]
    return not mass[np.isfinite(joint)].any()
