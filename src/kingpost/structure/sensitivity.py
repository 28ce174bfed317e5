"""Analytic derivatives of frequencies and mode shapes with respect to every factor."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from kingpost.parallel import one_blas_thread
from kingpost.structure.assembled import Structure
from kingpost.structure.members import floored
from kingpost.structure.modal import Modes
from kingpost.structure.model import Factors
from kingpost.structure.residual import RitzBasis, complete_basis

_REPEATED = 1e-8  # by judgement


@dataclass(frozen=True, eq=False)
class Sensitivities:
    """The parameters are `factors.members`, `factors.joints.ravel()` and `factors.masses`, and
    then `factors.cracks.ravel()` if there are any."""

    eigenvalues: np.ndarray  # [mode, parameter]
    shapes: np.ndarray  # [mode, row, parameter]


@one_blas_thread()
def sensitivities(
    structure: Structure,
    factors: Factors | None,
    modes: Modes,
    rows: np.ndarray,
    which: Sequence[int] | np.ndarray | None = None,
    *,
    basis: RitzBasis | None = None,
    repeated: float = _REPEATED,
) -> Sensitivities:
    """Derivatives for the modes `which`, their shapes taken at rows [row, freedom].

    Modes whose eigenvalues differ by less than the share `repeated` count as one repeated mode. Its
    shape has no derivative within its own subspace; that part is left out. `basis` spans the
    response to loads at the rows, and is found if not given.
    """
    system, factors = structure.system, factors or Factors.ones(structure)
    chosen = np.arange(len(modes.eigenvalues)) if which is None else np.asarray(which, int)
    eigenvalues, shapes = modes.eigenvalues[chosen], modes.shapes[:, chosen]
    members, masses = system.members, floored(factors.masses)
    stiffness, (flexibility, values) = members.stiffness(factors), members.parts(factors)
    parts, count = values.shape
    # dD/dp is D F D / p² for the flexibility F that a factor p divides.
    softness = (flexibility / values[..., None, None, None] ** 2).swapaxes(0, 1)
    forces = stiffness @ members.deform(shapes)
    openings = (softness @ forces[:, None]).reshape(count, parts, 6, len(chosen))
    momenta = system.momentum(factors, shapes).T.reshape(len(chosen), -1, 6)
    motions = shapes.T.reshape(momenta.shape)
    of_eigenvalues = _by_parameter(
        np.einsum("mpic,mic->cmp", openings, forces.reshape(count, 6, len(chosen))),
        -eigenvalues[:, None] * (momenta * motions).sum(axis=2) / masses,
    )
    of_shapes = np.empty((len(chosen), len(rows), of_eigenvalues.shape[1]))
    if not len(rows):
        return Sensitivities(of_eigenvalues, of_shapes)

    basis = basis or complete_basis(system, factors, modes, rows, eigenvalues.max())
    seen = (rows @ basis.vectors).T
    to_forces = (stiffness @ members.deformations).reshape(count, 6, 12)
    for index, square in enumerate(eigenvalues):
        gaps = basis.stiffness - square * basis.mass
        same = np.abs(gaps) <= repeated * square * basis.mass
        # The response at this frequency to a unit load at each row, less this mode's own.
        adjoint = basis.vectors @ (seen / np.where(same, -np.inf, -gaps)[:, None])
        of_members = openings[..., index] @ to_forces @ adjoint[members.freedoms]
        adjoint *= -square
        adjoint -= basis.vectors[:, same] @ (seen[same] / (2 * basis.mass[same, None]))
        change = momenta[index, :, None] @ adjoint.reshape(len(masses), 6, -1)
        if structure.consistent_mass:
            pushes = system.momentum(factors, adjoint).reshape(len(masses), 6, -1)
            change = (change + motions[index, :, None] @ pushes) / 2
        of_shapes[index] = _by_parameter(of_members.transpose(2, 0, 1), change[:, 0].T / masses)
    return Sensitivities(of_eigenvalues, of_shapes)


def _by_parameter(of_parts: np.ndarray, of_masses: np.ndarray) -> np.ndarray:
    """[case, parameter] from [case, member, part] and [case, node]."""
    cases, count, parts = of_parts.shape
    joints = of_parts[..., 1:3].reshape(cases, 2 * count)
    cracks = of_parts[..., 3:].reshape(cases, (parts - 3) * count)
    return np.hstack([of_parts[..., 0], joints, of_masses, cracks])
