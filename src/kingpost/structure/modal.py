"""Natural modes: dense for small models, Lanczos on a sparse factorisation for large ones."""

from dataclasses import dataclass

import numpy as np
from scipy import linalg
from scipy.linalg import blas, lapack
from scipy.sparse.linalg import LinearOperator, eigsh

from kingpost.errors import InputError
from kingpost.structure.members import floored
from kingpost.structure.model import Factors, Structure
from kingpost.structure.system import System, factorise

DENSE_UNKNOWNS = 900
ALL_MODES_UNKNOWNS = 2400
LARGE_MODEL_MODES = 100
MOST_SHAPE_VALUES = 1e8
# Past this ratio of squared frequencies, the direct form loses digits of the lowest.
_WIDEST_SPREAD = 1e8


@dataclass(frozen=True, eq=False)
class Modes:
    """Rising squared circular frequencies, and mass-normalised shapes [freedom, mode].

    Mechanisms come first, with squares of exactly zero; `mechanisms` names for each a freedom
    that it moves. `every` holds all the modes of the model, where they were found on the way.
    """

    squares: np.ndarray
    shapes: np.ndarray
    mechanisms: tuple[str, ...] = ()
    every: tuple[np.ndarray, np.ndarray] | None = None

    @property
    def frequencies(self) -> np.ndarray:
        """In hertz."""
        return np.sqrt(self.squares) / (2 * np.pi)


def solve_modes(
    structure: Structure, factors: Factors | None = None, count: int | None = None
) -> Modes:
    """The lowest `count` modes. Without a count, all of them, or 100 of a large model."""
    system, factors = structure.system, factors or Factors.ones(structure)
    size = len(system.unknowns)
    if not system.massed:
        remedy = "Give the nodes a mass or the sections a density, and check the supports"
        raise InputError("No mass is free to move", file=structure.origin, remedy=remedy)
    if count is None and size > ALL_MODES_UNKNOWNS:
        count = LARGE_MODEL_MODES
    if count is not None and min(count, system.massed) * size > MOST_SHAPE_VALUES:
        problem = f"{count:,} modes of {size:,} unknowns are too many to hold"
        remedy = f"Ask for at most {int(MOST_SHAPE_VALUES / size):,}"
        raise InputError(problem, file=structure.origin, remedy=remedy)
    if count is not None and size > DENSE_UNKNOWNS and 5 * count < system.massed:
        squares, shapes = _refined(system, factors, _lanczos(system, factors, count))
        return Modes(squares, shapes, _name_mechanisms(structure, squares, shapes))
    squares, shapes = _all_modes(system, factors)
    names = _name_mechanisms(structure, squares, shapes)
    return Modes(squares[:count], shapes[:, :count], names, (squares, shapes))


def _all_modes(system: System, factors: Factors) -> tuple[np.ndarray, np.ndarray]:
    stiffness, follow = _condense(system, factors)

    def expand(vectors: np.ndarray) -> np.ndarray:
        return system.expand @ np.concatenate([vectors, follow @ vectors])

    if system.lumping is not None:
        scale = (system.lumping @ floored(factors.masses)) ** -0.5
        scaled = stiffness * scale * scale[:, None]
        squares, vectors, failed = lapack.dsyevd(scaled, lower=1, overwrite_a=1)
        shapes = expand(vectors * scale[:, None])
        doubtful = int(np.searchsorted(squares, squares[-1] / _WIDEST_SPREAD, "right"))
        if doubtful:
            squares[:doubtful] = _strain_squares(system, factors, shapes[:, :doubtful])
        if not failed and not squares[:doubtful].any():
            return squares, shapes
    # The inverted form keeps the lowest modes accurate, and takes a singular mass matrix.
    mass = system.mass(factors)[: system.massed, : system.massed].toarray()
    inverses, vectors = linalg.eigh(mass, stiffness + 1e-4 * system.typical_square * mass)
    real = inverses > 1e-14 * inverses[-1]
    return _refined(system, factors, expand(vectors[:, real]))


def _condense(system: System, factors: Factors) -> tuple[np.ndarray, np.ndarray]:
    """K's lower triangle on the unknowns with mass, and the map from them to the massless ones."""
    split, size = system.massed, len(system.unknowns)
    if size > DENSE_UNKNOWNS and split < size:
        whole = system.stiffness(factors)
        coupling = whole[split:, :split]
        follow = -factorise(whole[split:, split:]).solve(coupling.toarray())
        return whole[:split, :split].toarray() + coupling.T @ follow, follow
    lower = system.dense_stiffness(factors)
    if split == size:
        return lower, np.empty((0, size))
    root = linalg.cholesky(lower[split:, split:], lower=True, check_finite=False)
    half = blas.dtrsm(1.0, root, lower[split:, :split], lower=1)
    condensed = blas.dsyrk(-1.0, half, 1.0, lower[:split, :split], trans=1, lower=1)
    return condensed, blas.dtrsm(-1.0, root, half, lower=1, trans_a=1, overwrite_b=1)


def sparse_shift(system: System) -> float:
    """Enough mass added to the stiffness that a mechanism can be factorised."""
    return 1e-9 * system.typical_square


def _lanczos(system: System, factors: Factors, count: int) -> np.ndarray:
    stiffness, mass, shift = system.stiffness(factors), system.mass(factors), sparse_shift(system)
    solver = factorise(stiffness + shift * mass)
    inverse = LinearOperator(stiffness.shape, solver.solve, dtype=float)
    start = np.random.default_rng(0).normal(size=stiffness.shape[0])
    squares, vectors = eigsh(stiffness, count, mass, -shift, v0=start, tol=1e-11, OPinv=inverse)
    return system.expand @ vectors


def _refined(system: System, factors: Factors, shapes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    shapes = shapes / np.sqrt((shapes * system.momentum(factors, shapes)).sum(axis=0))
    batches = np.array_split(shapes, -(-shapes.shape[1] // 32), axis=1)
    squares = np.concatenate([_strain_squares(system, factors, batch) for batch in batches])
    order = np.argsort(squares, kind="stable")
    return squares[order], shapes[:, order]


def _strain_squares(system: System, factors: Factors, shapes: np.ndarray) -> np.ndarray:
    """Rayleigh quotients from the deformations, which keep digits that K has lost.

    A quotient below the rounding error of K is a mechanism's, and is returned as zero.
    """
    squares = system.members.energies(factors, shapes).sum(axis=0)
    rounding = factors.members.max() * (system.diagonal @ shapes**2)
    return np.where(squares > 1e-16 * rounding + 1e-18 * system.typical_square, squares, 0)


def _name_mechanisms(
    structure: Structure, squares: np.ndarray, shapes: np.ndarray
) -> tuple[str, ...]:
    if squares[0] > 0:
        return ()
    # Pivoting picks freedoms that would stop every mechanism if held; translations say more.
    moves = shapes[:, squares == 0].T * np.tile([1, 1, 1, 1e-4, 1e-4, 1e-4], len(structure.nodes))
    pivots = lapack.dgeqp3(moves)[1][: len(moves)] - 1
    return tuple(structure.freedom_name(freedom) for freedom in sorted(pivots))


def energy_shares(structure: Structure, factors: Factors | None, modes: Modes) -> np.ndarray:
    """[mode, member]: each member's share, with its end springs', of a mode's strain energy."""
    energy = structure.system.members.energies(factors or Factors.ones(structure), modes.shapes).T
    return energy / np.where(modes.squares > 0, modes.squares, np.inf)[:, None]
