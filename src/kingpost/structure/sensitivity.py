"""Analytic derivatives of frequencies and mode shapes with respect to every factor."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy import sparse

from kingpost.structure.members import floored, part_factors
from kingpost.structure.modal import Modes
from kingpost.structure.model import Factors, Structure
from kingpost.structure.residual import complete_basis

_REPEATED = 1e-8


@dataclass(frozen=True, eq=False)
class Sensitivities:
    """The parameters are `factors.members`, `factors.joints.ravel()` and `factors.masses`."""

    squares: np.ndarray  # [mode, parameter]
    shapes: np.ndarray  # [mode, row, parameter]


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
    forces, columns, starts = _force_slopes(structure, factors, shapes)
    momenta = system.momentum(factors, shapes).T.reshape(len(chosen), -1, 6)
    motions, masses = shapes.T.reshape(momenta.shape), floored(factors.masses)
    slopes = sparse.csr_array((forces[0], columns, starts), shape=(len(starts) - 1, len(shapes)))
    split = slopes.shape[0]
    of_squares = np.empty((len(chosen), split + len(masses)))
    for index, shape in enumerate(shapes.T):
        slopes.data = forces[index]
        of_squares[index, :split] = slopes @ shape
    of_squares[:, split:] = -squares[:, None] * (momenta * motions).sum(axis=2) / masses
    of_shapes = np.empty((len(chosen), len(rows), of_squares.shape[1]))
    if not len(rows):
        return Sensitivities(of_squares, of_shapes)

    basis = complete_basis(system, factors, modes, rows, squares.max())
    seen = (rows @ basis.vectors).T
    for index, square in enumerate(squares):
        gaps = basis.stiffness - square * basis.mass
        same = np.abs(gaps) <= _REPEATED * square * basis.mass
        # The response at this frequency to a unit load at each row, less this mode's own.
        adjoint = basis.vectors @ (seen / np.where(same, -np.inf, -gaps)[:, None])
        slopes.data = forces[index]
        of_shapes[index, :, :split] = (slopes @ adjoint).T
        adjoint *= -square
        adjoint -= basis.vectors[:, same] @ (seen[same] / 2)
        change = momenta[index, :, None] @ adjoint.reshape(len(masses), 6, -1)
        if structure.consistent_mass:
            pushes = system.momentum(factors, adjoint).reshape(len(masses), 6, -1)
            change = (change + motions[index, :, None] @ pushes) / 2
        of_shapes[index, :, split:] = change[:, 0].T / masses
    return Sensitivities(of_squares, of_shapes)


def _force_slopes(
    structure: Structure, factors: Factors, shapes: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """dK/dp times each shape, as the values [mode, entry] of one sparse [parameter, freedom]."""
    members = structure.system.members
    stiffness, count = members.stiffness(factors), len(members.freedoms)
    parts = members.flexibility / part_factors(factors)[..., None, None, None] ** 2
    slopes = (stiffness @ parts @ stiffness @ members.deformations).reshape(3, count, 6, 12)
    strains = members.deform(shapes).reshape(count, 6, -1).mT
    forces = np.empty((shapes.shape[1], 3 * count, 12))
    for part, place in enumerate((np.s_[:count], np.s_[count::2], np.s_[count + 1 :: 2])):
        np.matmul(strains, slopes[part], out=forces[:, place].swapaxes(0, 1))
    columns = np.vstack([members.freedoms, members.freedoms.repeat(2, axis=0)]).ravel()
    return forces.reshape(len(forces), -1), columns, np.arange(0, len(columns) + 1, 12)
