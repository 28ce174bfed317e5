"""Displacements under a model's load cases."""

from collections.abc import Callable

import numpy as np

from kingpost.structure.assembled import Structure
from kingpost.structure.model import Factors, find
from kingpost.structure.prestressing import balanced, case_forces, static_solver
from kingpost.structure.sensors import refuse_idle


def solver(structure: Structure, factors: Factors | None) -> Callable[[np.ndarray], np.ndarray]:
    """From forces [freedom, case] to motions, on one factorisation. A mechanism is refused."""
    return static_solver(structure, structure.system, factors or Factors.ones(structure))


def checked_case(structure: Structure, load_case: str) -> str:
    """The model's own name for a load case. One that loads what nothing holds is refused."""
    names = list(structure.load_cases)
    name = names[find(load_case, names, "load case", structure.origin)]
    refuse_idle(structure, structure.load_cases[name].forces)
    return name


def displacements(structure: Structure, factors: Factors | None, load_case: str) -> np.ndarray:
    """[freedom]. Self-weight acts at the nodes."""
    factors, name = factors or Factors.ones(structure), checked_case(structure, load_case)
    forces = case_forces(structure, structure.system, factors, name)
    motions = solver(structure, factors)(forces)
    return balanced(structure, structure.system, factors, forces, motions)
