"""Analytic derivatives of frequencies and mode shapes with respect to every factor."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy import sparse

from kingpost.parallel import one_blas_thread
from kingpost.structure.members import Members, floored, part_factors
from kingpost.structure.modal import Modes
from kingpost.structure.model import Factors, Structure
from kingpost.structure.residual import complete_basis

_REPEATED = 1e-8


@dataclass(frozen=True, eq=False)
class Sensitivities:
    """The parameters are `factors.members`, `factors.joints.ravel()` and `factors.masses`."""

    squares: np.ndarray  # [mode, parameter]
    shapes: np.ndarray  # [mode, row, parameter]


@one_blas_thread()
def sensitivities(
    structure: Structure,
    factors: Factors | None,
    modes: Modes,
    rows: np.ndarray,
    which: Sequence[int] | np.ndarray | None = None,
) -> Sensitivities:
    """Derivatives for the modes `which`, their shapes taken at rows [row, freedom].

    A repeated mode's shape has no derivative within its own subspace; that part is left out.
    """
    system, factors = structure.system, factors or Factors.ones(structure)
    chosen = np.arange(len(modes.squares)) if which is None else np.asarray(which, int)
    squares, shapes = modes.squares[chosen], modes.shapes[:, chosen]
    members, masses = system.members, floored(factors.masses)
    count, stiffness = len(members.freedoms), members.stiffness(factors)
    # dD/dp is D F D / p² for the flexibility F that a factor p divides.
    softness = (members.flexibility / part_factors(factors)[..., None, None, None] ** 2).swapaxes(
        0, 1
    )
    stresses = stiffness @ members.deform(shapes)
    momenta = system.momentum(factors, shapes).T.reshape(len(chosen), -1, 6)
    motions = shapes.T.reshape(momenta.shape)
    of_squares = np.empty((len(chosen), 3 * count + len(masses)))
    products = (stresses[:, :, :, None] * stresses[:, :, None]).reshape(count, 12, -1)
    _place(softness.reshape(count, 3, 12) @ products, of_squares)
    of_squares[:, 3 * count :] = -squares[:, None] * (momenta * motions).sum(axis=2) / masses
    of_shapes = np.empty((len(chosen), len(rows), of_squares.shape[1]))
    if not len(rows):
        return Sensitivities(of_squares, of_shapes)

    basis = complete_basis(system, factors, modes, rows, squares.max())
    seen, slopes = (rows @ basis.vectors).T, _slope_pattern(members, len(shapes))
    spread = (softness @ (stiffness @ members.deformations)[:, None]).reshape(count, 3, 6, 12)
    spread = spread.swapaxes(1, 2).reshape(count, 6, 36)
    stresses = np.ascontiguousarray(stresses.reshape(count, 1, 6, -1).transpose(3, 0, 1, 2))
    for index, square in enumerate(squares):
        gaps = basis.stiffness - square * basis.mass
        same = np.abs(gaps) <= _REPEATED * square * basis.mass
        # The response at this frequency to a unit load at each row, less this mode's own.
        adjoint = basis.vectors @ (seen / np.where(same, -np.inf, -gaps)[:, None])
        slopes.data = (stresses[index] @ spread).ravel()
        _place((slopes @ adjoint).reshape(count, 3, -1), of_shapes[index])
        adjoint *= -square
        adjoint -= basis.vectors[:, same] @ (seen[same] / 2)
        change = momenta[index, :, None] @ adjoint.reshape(len(masses), 6, -1)
        if structure.consistent_mass:
            pushes = system.momentum(factors, adjoint).reshape(len(masses), 6, -1)
            change = (change + motions[index, :, None] @ pushes) / 2
        of_shapes[index, :, 3 * count :] = change[:, 0].T / masses
    return Sensitivities(of_squares, of_shapes)


def _slope_pattern(members: Members, freedoms: int) -> sparse.csr_array:
    """Room for dK/dp times a shape, [member and part, freedom]."""
    columns = members.freedoms.repeat(3, axis=0).ravel()
    starts = np.arange(0, len(columns) + 1, 12)
    return sparse.csr_array(
        (np.empty(len(columns)), columns, starts), shape=(len(starts) - 1, freedoms)
    )


def _place(values: np.ndarray, target: np.ndarray) -> None:
    """Copy [member, part, case] into [case, parameter]."""
    count = len(values)
    for part, columns in enumerate(
        (np.s_[:count], np.s_[count : 3 * count : 2], np.s_[count + 1 : 3 * count : 2])
    ):
        target[:, columns] = values[:, part].T
