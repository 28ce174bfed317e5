"""The modes of a structure that differs from a solved one in a few members or masses.

Such a change has low rank. The changed modes lie, very nearly, in the span of the solved modes and
the static response to forces in what changed, so a small Rayleigh-Ritz problem gives them.
"""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
from scipy import linalg, sparse

from kingpost.structure.assembled import Structure
from kingpost.structure.lanczos import Pencil
from kingpost.structure.modal import Modes, solve_modes
from kingpost.structure.model import Factors
from kingpost.structure.residual import RitzBasis, orthonormal
from kingpost.structure.system import factorise

# All by judgement.
# Of the lowest squared frequency: enough to hold any mechanism, and too little to cost digits.
_SHIFT = 1e-3
_REMEMBERED_SPANS = 8
_UNCHANGED = 1e-12  # a change in a member's stiffness, as a share of it, that is only rounding
_LEAST_EIGENVALUE = 1e-6  # of an elastic mode, over the shift
_NEW_DIRECTION = 1e4  # how much further above rounding than usual a vector must be to join a span


@dataclass(frozen=True, eq=False)
class Reanalysis:
    """`solved` are the modes of the structure at `factors`; `rows` [row, freedom] are its sensors.

    `retuning` [mode, mode] scales the strain that goes with the solved modes: see `retuned`.
    """

    structure: Structure
    factors: Factors
    solved: Modes
    rows: np.ndarray
    retuning: np.ndarray
    _spans: dict[bytes, np.ndarray] = field(default_factory=dict, repr=False)

    @classmethod
    def of(
        cls, structure: Structure, factors: Factors, rows: np.ndarray, count: int
    ) -> "Reanalysis":
        modes = solve_modes(structure, factors, count)
        solved = Modes(modes.eigenvalues, modes.shapes, modes.mechanisms)
        return cls(structure, factors, solved, rows, np.eye(len(modes.eigenvalues)))

    def retuned(self, motions: np.ndarray, eigenvalues: np.ndarray) -> "Reanalysis":
        """With modes [freedom, mode] moved to these squared frequencies, and all else as it is.

        Close modes mix under damage according to their gap, so the gap had better be the measured
        one. Among repeated modes, the motions also say along which directions they part. Scaling
        the strain keeps the stiffness positive at any loss, which adding to it would not.
        """
        amplitudes = motions.T @ self.structure.system.momentum(self.factors, self.solved.shapes)
        scales = np.sqrt(eigenvalues / (amplitudes**2 @ self.solved.eigenvalues))
        retuning = np.eye(amplitudes.shape[1]) + amplitudes.T * (scales - 1) @ amplitudes
        return Reanalysis(self.structure, self.factors, self.solved, self.rows, retuning)

    @cached_property
    def _retuned_modes(self) -> tuple[np.ndarray, np.ndarray]:
        rigid = int(np.sum(self.solved.eigenvalues == 0))
        stiffness = self.retuning.T * self.solved.eigenvalues @ self.retuning
        elastic, turn = np.linalg.eigh(stiffness[rigid:, rigid:])
        return np.pad(elastic, (rigid, 0)), linalg.block_diag(np.eye(rigid), turn)

    @cached_property
    def modes(self) -> Modes:
        """The solved modes, retuned."""
        eigenvalues, turn = self._retuned_modes
        return Modes(eigenvalues, self.solved.shapes @ turn, self.solved.mechanisms)

    @cached_property
    def straining(self) -> np.ndarray:
        """[freedom, mode]: the motions from which the members' strains in `modes` follow."""
        return self.solved.shapes @ (self.retuning @ self._retuned_modes[1])

    def __getstate__(self) -> dict[str, object]:
        """Without the factorisation, which cannot be pickled."""
        return {name: value for name, value in vars(self).items() if name != "pencil"}

    @cached_property
    def pencil(self) -> Pencil:
        system, eigenvalues = self.structure.system, self.modes.eigenvalues
        shift, mass = _SHIFT * eigenvalues[eigenvalues > 0][0], system.mass(self.factors)
        shifted = system.stiffness(self.factors) + shift * mass
        return Pencil(shifted, mass, shift, factorise(shifted))

    @cached_property
    def stiffness(self) -> np.ndarray:
        """D [member, 3, 2, 2] as solved."""
        return self.structure.system.members.stiffness(self.factors)

    @cached_property
    def vectors(self) -> np.ndarray:
        """The solved modes on the unknowns, of unit energy in the pencil."""
        shapes = self.solved.shapes[self.structure.system.unknowns]
        return shapes / np.sqrt(self.solved.eigenvalues + self.pencil.shift)

    def residual_response(self, loads: np.ndarray) -> np.ndarray:
        """The static response to loads [unknown, case] that the solved modes leave out."""
        return self.pencil.solver.solve(loads) - self.vectors @ (self.vectors.T @ loads)

    def strain_of(self, members: np.ndarray) -> sparse.csr_array:
        """The rows of B for these members."""
        return self.structure.system.strain[(6 * members[:, None] + np.arange(6)).ravel()]

    def solve(self, factors: Factors) -> tuple[Modes, RitzBasis]:
        """As many modes as were solved, and a basis for their derivatives at the rows."""
        system, pencil = self.structure.system, self.pencil
        lost = self.stiffness - system.members.stiffness(factors)
        scale = np.abs(self.stiffness).max(axis=(2, 3), keepdims=True)
        members = np.flatnonzero((np.abs(lost) > _UNCHANGED * scale).any(axis=(1, 2, 3)))
        nodes = np.flatnonzero(factors.masses != self.factors.masses)
        span = self._span(members, nodes)
        size, vectors = span.shape[1], system.expand @ span
        strains = (self.strain_of(members) @ span).reshape(len(members), 3, 2, size)
        softened = strains.reshape(-1, size).T @ (lost[members] @ strains).reshape(-1, size)
        mass = vectors.T @ system.momentum(factors, vectors)
        count, shifted = len(self.modes.eigenvalues), np.eye(size) - softened
        if len(nodes):
            shifted += pencil.shift * (mass - span.T @ (pencil.mass @ span))
        roots = np.sqrt(self.solved.eigenvalues + pencil.shift)
        retuning = linalg.block_diag(roots[:, None] * self.retuning / roots, np.eye(size - count))
        shifted = retuning.T @ shifted @ retuning
        inverses, turn = linalg.eigh(mass, shifted, check_finite=False)
        inverses, vectors = inverses[::-1].clip(0), vectors @ turn[:, ::-1]
        eigenvalues = (1 / inverses[:count] - pencil.shift).clip(_LEAST_EIGENVALUE * pencil.shift)
        eigenvalues[self.modes.eigenvalues == 0] = 0
        modes = Modes(
            eigenvalues, vectors[:, :count] / np.sqrt(inverses[:count]), self.modes.mechanisms
        )
        return modes, RitzBasis(vectors, 1 - pencil.shift * inverses, inverses)

    def _span(self, members: np.ndarray, nodes: np.ndarray) -> np.ndarray:
        """A fit asks for the same members many times, so the last few spans are kept."""
        key = np.concatenate([members, -1 - nodes]).tobytes()
        if key not in self._spans:
            if len(self._spans) == _REMEMBERED_SPANS:
                del self._spans[next(iter(self._spans))]
            pushed = self.structure.system.expand[(6 * nodes[:, None] + np.arange(3)).ravel()]
            loads = sparse.vstack([self.strain_of(members), pushed]).toarray().T
            self._spans[key] = self._extended(self._with_rows, loads)
        return self._spans[key]

    @cached_property
    def _with_rows(self) -> np.ndarray:
        return self._extended(self.vectors, self.structure.system.expand.T @ self.rows.T)

    def _extended(self, span: np.ndarray, loads: np.ndarray) -> np.ndarray:
        """With the static response to the loads, and the response to that one's inertia."""
        pencil = self.pencil
        for _ in range(2):
            if not loads.shape[1]:
                break
            block = pencil.solver.solve(loads)
            sizes = np.sum(block * loads, axis=0)
            # Twice, because the first pass leaves rounding along the softest modes.
            for _ in range(2):
                block -= span @ (span.T @ (pencil.shifted @ block))
            block = orthonormal(block, pencil.shifted @ block, _NEW_DIRECTION * sizes)
            span, loads = np.hstack([span, block]), pencil.mass @ block
        return span
