"""Displacements and stresses under a model's load cases."""

import numpy as np

from kingpost.errors import InputError
from kingpost.structure.assembled import Structure
from kingpost.structure.members import floored
from kingpost.structure.model import Factors, find
from kingpost.structure.sensors import refuse_idle
from kingpost.structure.system import factorise


def displacements(structure: Structure, factors: Factors | None, load_case: str) -> np.ndarray:
    """[freedom]. Self-weight acts at the nodes."""
    system, factors = structure.system, factors or Factors.ones(structure)
    names = list(structure.load_cases)
    case = structure.load_cases[names[find(load_case, names, "load case", structure.origin)]]
    refuse_idle(structure, case.forces)
    if len(system.loose):
        raise InputError(
            f"The model is a mechanism ({structure.freedom_name(system.loose[0])} moves without "
            "straining any member), so its static response is not defined",
            file=structure.origin,
            remedy="Add the missing support or brace, or stiffen the joints",
        )
    falling = structure.rigid_translations @ case.gravity
    forces = case.forces + system.momentum(factors, falling[:, None])[:, 0]
    return system.expand @ factorise(system.stiffness(factors)).solve(system.expand.T @ forces)


def member_stresses(
    structure: Structure, factors: Factors | None, load_case: str, *, area_lost: bool = False
) -> np.ndarray:
    """Each member's largest normal stress in Pa, with the sign of its axial force; NaN for springs.

    Bending at the ends counts where the section has moduli (a pipe, a box, or Wy and Wz).
    With `area_lost`, a member's factor is the share of its section that is left to carry the load.
    """
    members, factors = structure.system.members, factors or Factors.ones(structure)
    motions = displacements(structure, factors, load_case)
    forces = members.stiffness(factors) @ members.deform(motions[:, None])
    beam = ~structure.is_spring
    section, axial = structure.sections[beam], forces[beam, 0, 0, 0]
    moments = np.abs(members.patterns.mT @ forces)[beam, 1:, :, 0]
    about_z, about_y = (
        np.nan_to_num(moments[:, plane] / section[modulus][:, None])
        for plane, modulus in enumerate(("Wz", "Wy"))
    )
    bending = np.where(section["round"][:, None], np.hypot(about_y, about_z), about_y + about_z)
    stresses = np.full(len(beam), np.nan)
    stresses[beam] = axial / section["A"] + np.copysign(bending.max(axis=1), axial)
    return stresses / floored(factors.members) if area_lost else stresses
