"""The matrices of a structure as it stands: under its stated tensions and its dead load."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
from scipy.linalg import lapack

from kingpost.errors import InputError
from kingpost.structure.cholesky import fastest_solver
from kingpost.structure.geometric import Prestress
from kingpost.structure.model import Factors, Framework
from kingpost.structure.shells import membrane_forces
from kingpost.structure.system import System, is_positive, prepare

# The first four by judgement.
# The share of its stretching stiffness that a member keeps while its force is prescribed.
_PRESCRIBED = 1e-7
_SHIFT = 1e-9  # of a typical node's squared frequency: enough to hold a mechanism
_IMBALANCE = 0.01  # of the loads' work, that the strain energy may differ from it by
_UNLOADED = 1e-10  # of the forces, that rounding may leave where they cancel
_DENSE_UNKNOWNS = 300  # up to which a dense factor was timed as the quicker


class Unstable(InputError):
    """The model buckles."""


def loaded_system(structure: Framework) -> System:
    """The system, with any geometric stiffness. A structure that is unstable is refused."""
    stated = np.nan_to_num(structure.tensions)
    prestress = Prestress(stated) if stated.any() else None
    if structure.dead_load is not None:
        prestress = _under_dead_load(structure, structure.dead_load)
    system = prepare(structure, prestress)
    if not system.blocks.shows_mechanisms:
        _refuse_unstable(structure, system)
    return system


def static_solver(
    structure: Framework, system: System, factors: Factors
) -> Callable[[np.ndarray], np.ndarray]:
    """From forces to motions, both [freedom] or [freedom, case], on one factorisation."""
    if len(system.loose):
        raise InputError(
            f"The model is a mechanism ({structure.freedom_name(system.loose[0])} moves without "
            "straining any member), so its static response is not defined",
            file=structure.origin,
            remedy="Add the missing support or brace, or stiffen the joints",
        )
    if 0 < len(system.unknowns) <= _DENSE_UNKNOWNS:
        # Unlike Cholesky's, this factor can take a pivot that rounding has made negative.
        stiffness = system.dense_stiffness(factors)
        factor, pivots, zero_pivot = lapack.dsytrf(stiffness, lower=1, overwrite_a=1)
        if zero_pivot:
            raise _weakened_to_a_mechanism(structure)

        def solve(loads: np.ndarray) -> np.ndarray:
            return lapack.dsytrs(factor, pivots, loads, lower=1)[0]
    else:
        try:
            solve = fastest_solver(system.stiffness(factors), system.nodes).solve
        except RuntimeError as error:  # SuperLU's, for a zero pivot
            raise _weakened_to_a_mechanism(structure) from error
    return lambda forces: system.expand @ solve(system.expand.T @ forces)


def balanced(
    structure: Framework, system: System, factors: Factors, forces: np.ndarray, motions: np.ndarray
) -> np.ndarray:
    """The motions [freedom], if the members store the work of the forces.

    Where rounding has swamped what a weakened member still holds, they do not.
    """
    work, stored = forces @ motions, system.total_energies(factors, motions[:, None])[0]
    # Supports and ties may take the whole load, and the work is then rounding itself.
    is_loaded = abs(system.expand.T @ forces).sum() > _UNLOADED * abs(forces).sum()
    if is_loaded and not abs(stored - work) <= _IMBALANCE * abs(work):
        raise _weakened_to_a_mechanism(structure)
    return motions


def _weakened_to_a_mechanism(structure: Framework) -> InputError:
    return InputError(
        "With these stiffnesses the model is as good as a mechanism, so its static response is "
        "not defined",
        file=structure.origin,
        remedy="Leave more stiffness in the weakened members, or less in the stiffest",
    )


def case_forces(structure: Framework, system: System, factors: Factors, name: str) -> np.ndarray:
    """[freedom]: a load case's forces, with the weight."""
    case = structure.load_cases[name]
    falling = structure.rigid_translations @ case.gravity
    return case.forces + system.momentum(factors, falling[:, None])[:, 0]


def _under_dead_load(structure: Framework, case: str) -> Prestress:
    """By one linear analysis, in which members with a stated force pull on the rest with it."""
    stated, factors = np.nan_to_num(structure.tensions), Factors.ones(structure)
    prescribed = ~np.isnan(structure.tensions)
    sections = structure.sections.copy()
    sections["A"][prescribed] *= _PRESCRIBED
    system = prepare(replace(structure, sections=sections), Prestress(stated.clip(0)))
    members, forces = system.members, case_forces(structure, system, factors, case)
    pulls = stated[:, None] * members.deformations[:, 0, 0]
    forces -= np.bincount(members.freedoms.ravel(), pulls.ravel(), len(forces))
    motions = static_solver(structure, system, factors)(forces)
    found = (members.nominal @ members.deform(motions[:, None]))[:, 0, 0, 0] * structure.is_beam
    return Prestress(np.where(prescribed, stated, found), membrane_forces(structure, motions))


def _refuse_unstable(structure: Framework, system: System) -> None:
    factors = Factors.ones(structure)
    stiffness, mass = system.stiffness(factors), system.mass(factors)
    shifted = stiffness + _SHIFT * system.typical_square * mass
    if structure.matrices:
        rounding = structure.matrices.rounding * stiffness.diagonal()
        shifted.setdiag(shifted.diagonal() + rounding)
    # A freedom that only compression acts on was dropped with those that nothing holds.
    own = np.bincount(system.blocks.freedoms, system.blocks.matrix.diagonal(), len(system.diagonal))
    if is_positive(shifted) and not (own[system.idle] < 0).any():
        return
    if structure.matrices:
        raise InputError(
            "The stiffness matrix is not positive: some motion would release energy",
            file=structure.origin,
            remedy="Export it with all its digits, and with constraints eliminated rather than "
            "held by Lagrange multipliers",
        )
    raise Unstable(
        "The model buckles under its dead load and stated forces",
        file=structure.origin,
        remedy="Check the loads and their units, and give each stay or guy its 'tension'",
    )
