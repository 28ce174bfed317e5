"""The matrices of a structure on its unknowns, prepared once for any factors."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import SuperLU, splu

from kingpost.errors import InputError
from kingpost.structure.members import Members, consistent_masses, describe, floored
from kingpost.structure.model import Factors, Framework

_NEEDS = ("E and A", "G (or poisson) and J", "Iz", "Iz", "Iy", "Iy")

# What is only rounding. All by judgement.
_NO_WEIGHT = 1e-12  # of a freedom in a tie's equation
_NO_STRAIN = 1e-12  # an entry of B, over the largest in its row
_NO_MASS = 1e-20  # an entry of a member's mass matrix, over its largest
# A pivot that should be zero is made of the nudge on the diagonal alone, and so grows with it.
_NUDGE, _LARGER_NUDGE, _PIVOT_GROWTH = 1e-14, 1e-13, 4
_DOUBTFUL_PIVOT = 1e-5


@dataclass(frozen=True, eq=False)
class System:
    """The unknowns are the freedoms left by supports and ties, those with mass first."""

    members: Members
    expand: sparse.csr_array  # [freedom, unknown]
    unknowns: np.ndarray  # the freedom that each unknown is
    massed: int
    strain: sparse.csr_array  # B on the unknowns
    idle: np.ndarray  # freedoms that neither stiffness nor mass determines
    diagonal: np.ndarray  # of K on every freedom, at factors of one
    full_mass: sparse.csr_array  # [freedom, freedom]
    lumping: sparse.csr_array | None  # M's diagonal from the mass factors, if M is diagonal
    typical_square: float  # of one node vibrating while the others are held

    @cached_property
    def massless_freedoms(self) -> np.ndarray:
        """The freedoms that may move while all mass stays still."""
        first = 0 if self.lumping is None else self.massed
        return np.flatnonzero(np.diff(self.expand[:, first:].indptr))

    @cached_property
    def loose(self) -> np.ndarray:
        """A freedom for each mechanism."""
        return self.unknowns[~_independent(_geometric(self.strain, self.members.nominal))]

    @property
    def member_stiffness(self) -> np.ndarray:
        """[member, 6] for deformations that join two or more unknowns, and zero for the rest."""
        joining = np.diff(self.strain.indptr).reshape(-1, 6) > 1
        return self.members.nominal.diagonal(0, 2, 3).reshape(-1, 6) * joining

    @cached_property
    def stiffness_range(self) -> float:
        joining = self.member_stiffness[self.member_stiffness > 0]
        return joining.max() / np.median(joining) if len(joining) else 1.0

    @cached_property
    def assembly(self) -> tuple[tuple[np.ndarray, np.ndarray], sparse.csr_array]:
        return _assembly(self.strain)

    def stiffness(self, factors: Factors) -> sparse.csr_array:
        blocks = self.members.stiffness(factors).reshape(-1, 2, 2)
        places = np.arange(len(blocks) + 1)
        pairs = sparse.bsr_array((blocks, places[:-1], places)).tocsr()
        return self.strain.T.tocsr() @ (pairs @ self.strain)

    def dense_stiffness(self, factors: Factors) -> np.ndarray:
        """The lower triangle only."""
        entries, assemble = self.assembly
        lower = np.zeros((len(self.unknowns),) * 2, order="F")
        lower[entries] = assemble @ self.members.stiffness(factors).ravel()
        return lower

    def mass(self, factors: Factors) -> sparse.csr_array:
        scaled = sparse.diags_array(np.sqrt(floored(factors.masses)).repeat(6)) @ self.expand
        return (scaled.T @ self.full_mass @ scaled).tocsr()

    def momentum(self, factors: Factors, motions: np.ndarray) -> np.ndarray:
        """M times motions [freedom, case], supports included."""
        scale = np.sqrt(floored(factors.masses)).repeat(6)[:, None]
        return scale * (self.full_mass @ (scale * motions))


def factorise(matrix: sparse.sparray) -> SuperLU:
    """Of a positive definite matrix, which needs no pivoting and so keeps its sparsity."""
    options = {"SymmetricMode": True}
    return splu(matrix.tocsc(), "MMD_AT_PLUS_A", diag_pivot_thresh=0, options=options)


def prepare(structure: Framework) -> System:
    """Apply the supports and ties, assemble the mass, and drop what nothing determines."""
    expand, unknowns = _constraints(structure)
    members, strain = _working_members(structure, expand)
    full_mass = _full_mass(structure, members)
    mass = expand.T @ full_mass @ expand
    masses = mass.diagonal()
    by_member = members.deformations * (members.nominal @ members.deformations)
    diagonal = np.bincount(members.freedoms.ravel(), by_member.sum((1, 2)).ravel(), expand.shape[0])
    eigenvalues = expand.power(2).T @ diagonal / np.where(masses > 0, masses, np.inf)
    moving = eigenvalues[(eigenvalues > 0) & (unknowns % 6 < 3)]
    typical = float(np.median(moving)) if len(moving) else 1.0
    lumping = _lumping(expand, full_mass)
    # An unknown with a mass of its own is determined; one that shares its mass may not be.
    determined = (masses > 0) & (lumping is not None)
    doubtful = np.flatnonzero(~determined)
    resistance = (
        _geometric(strain[:, doubtful], members.nominal) + typical * mass[doubtful][:, doubtful]
    )
    determined[doubtful] = _independent(resistance)
    massed = np.flatnonzero(determined & (masses > 0))
    order = np.concatenate([massed, np.flatnonzero(determined & (masses <= 0))])
    return System(
        members=members,
        expand=expand[:, order].tocsr(),
        unknowns=unknowns[order],
        massed=len(massed),
        strain=strain[:, order].tocsr(),
        idle=unknowns[~determined],
        diagonal=diagonal,
        full_mass=full_mass,
        lumping=None if lumping is None else lumping[massed],
        typical_square=typical,
    )


def _constraints(structure: Framework) -> tuple[sparse.csr_array, np.ndarray]:
    """The map from independent freedoms to all, and which they are.

    Each tie is one equation that eliminates one freedom, so ties may chain, repeat or meet
    a support.
    """
    free = (structure.active & ~structure.fixed).ravel()
    solved: dict[int, dict[int, float]] = {}

    def substitute(terms: dict[int, float]) -> dict[int, float]:
        total: dict[int, float] = {}
        pending = list(terms.items())
        while pending:
            freedom, weight = pending.pop()
            if freedom in solved:
                pending += [(other, weight * share) for other, share in solved[freedom].items()]
            elif free[freedom]:
                total[freedom] = total.get(freedom, 0.0) + weight
        return {freedom: weight for freedom, weight in total.items() if abs(weight) > _NO_WEIGHT}

    for follower, terms in _tie_equations(structure):
        if equation := substitute(terms):
            chosen = follower if follower in equation else min(equation, key=lambda f: f % 6)
            pivot = equation.pop(chosen)
            solved[chosen] = {freedom: -weight / pivot for freedom, weight in equation.items()}
    unknowns = np.setdiff1d(np.flatnonzero(free), list(solved)).astype(int)
    links = [(f, other, share) for f in solved for other, share in substitute({f: 1.0}).items()]
    rows, columns, values = np.vstack(
        [np.reshape(links, (-1, 3)), np.column_stack([unknowns, unknowns, np.ones(len(unknowns))])]
    ).T
    places = rows.astype(int), np.searchsorted(unknowns, columns)
    return sparse.csr_array((values, places), shape=(len(free), len(unknowns))), unknowns


def _tie_equations(structure: Framework) -> list[tuple[int, dict[int, float]]]:
    """Each tied freedom, with the weights by freedom of a sum that must be zero."""
    equations = []
    for tie in structure.ties:
        for node in set(tie.followers) - {tie.leader}:
            arm = structure.coordinates[node] - structure.coordinates[tie.leader]
            swept = np.cross(np.eye(3), arm)
            for axis in tie.axes:
                terms = {6 * node + axis: -1.0, 6 * tie.leader + axis: 1.0}
                if tie.rigid and axis < 3:
                    turns = (turn for turn in tie.axes if turn >= 3)
                    terms |= {6 * tie.leader + turn: swept[turn - 3, axis] for turn in turns}
                equations.append((6 * node + axis, terms))
    return equations


def _working_members(
    structure: Framework, expand: sparse.csr_array
) -> tuple[Members, sparse.csc_array]:
    """The members, and B on the unknowns. Only deformations that can occur need properties."""
    members = describe(structure)
    rows = members.deformations.reshape(-1, 12)
    places = np.arange(len(rows)).repeat(12), members.freedoms.repeat(6, axis=0).ravel()
    full = sparse.csr_array((rows.ravel(), places), shape=(len(rows), expand.shape[0]))
    strain = full @ expand
    # Rounding must not leave a trace of stiffness where there is none, as across a bar.
    largest = np.abs(rows).max(axis=1).repeat(np.diff(strain.indptr))
    strain.data[np.abs(strain.data) < _NO_STRAIN * largest] = 0
    strain.eliminate_zeros()
    working = (np.diff(strain.indptr) > 0).reshape(-1, 3, 2)
    working[:, 1:] |= working[:, 1:, ::-1]
    unknown = working & np.isnan(members.flexibility[0].diagonal(0, 2, 3))
    if unknown.any():
        member, row = np.argwhere(unknown.reshape(-1, 6))[0]
        raise InputError(
            f"The section of member '{structure.members[member]}' needs {_NEEDS[row]}",
            file=structure.origin,
            remedy="Add what is missing to the section, or make the member's joints hinged",
        )
    both = working[..., None] & working[..., None, :]
    flexibility = np.where(both, members.flexibility, 0)
    flexibility[0] += np.eye(2) * ~working[..., None]
    deformations = members.deformations * working[..., None]
    short_lengths = np.where(both, np.nan_to_num(members.short_lengths), 0)
    members = replace(
        members, deformations=deformations, flexibility=flexibility, short_lengths=short_lengths
    )
    return members, strain.tocsc()


def _full_mass(structure: Framework, members: Members) -> sparse.csr_array:
    at_nodes = structure.node_masses.copy()
    if not structure.consistent_mass:
        halves = structure.sections["mass"] * structure.lengths / 2
        totals = np.bincount(structure.end_nodes.ravel(), halves.repeat(2), len(at_nodes))
        at_nodes[:, :3] += totals[:, None]
    mass = sparse.diags_array(at_nodes.ravel()).tocsr()
    if structure.consistent_mass:
        blocks = consistent_masses(structure, members)
        blocks[np.abs(blocks) < _NO_MASS * blocks.max(axis=(1, 2), keepdims=True)] = 0
        places = members.freedoms.repeat(12, axis=1).ravel(), np.tile(members.freedoms, 12).ravel()
        mass = mass + sparse.csr_array((blocks.ravel(), places), shape=mass.shape)
    return mass


def _geometric(strain: sparse.sparray, stiffness: np.ndarray) -> sparse.csr_array:
    """A matrix with K's mechanisms, in which no very stiff spring drowns its neighbours."""
    weights = stiffness.diagonal(0, 2, 3).ravel()
    working = weights[np.diff(strain.tocsr().indptr) > 0]
    usual = np.median(working) if len(working) else 1.0
    return (strain.T @ sparse.diags_array(np.minimum(weights, usual)) @ strain).tocsr()


def _independent(matrix: sparse.csr_array) -> np.ndarray:
    """Which unknowns of a semi-definite matrix to keep so that it is definite."""
    keep = matrix.diagonal() > 0
    if keep.any():
        keep[keep] = ~_dependent_pivots(matrix[keep][:, keep])
    return keep


def _dependent_pivots(matrix: sparse.sparray) -> np.ndarray:
    scale = sparse.diags_array(matrix.diagonal() ** -0.5)
    scaled, identity = scale @ matrix @ scale, sparse.eye_array(matrix.shape[0])

    def pivots(nudge: float) -> np.ndarray:
        factors = factorise(scaled + nudge * identity)
        return factors.U.diagonal()[factors.perm_c]

    small = pivots(_NUDGE)
    if small.min() >= _DOUBTFUL_PIVOT:
        return np.zeros(len(small), bool)
    return pivots(_LARGER_NUDGE) > _PIVOT_GROWTH * small


def _assembly(strain: sparse.csr_array) -> tuple[tuple[np.ndarray, np.ndarray], sparse.csr_array]:
    """K's lower triangle as a linear map of D: every two entries within a pair of B's rows."""
    starts, size = strain.indptr[::2], max(strain.shape[1], 1)
    counts, row = np.diff(starts), np.arange(strain.shape[0]).repeat(np.diff(strain.indptr))
    pair = np.arange(len(counts)).repeat(counts**2)
    within = np.arange(len(pair)) - (np.cumsum(counts**2) - counts**2)[pair]
    first, second = np.divmod(within, counts[pair]) + starts[pair]
    lower = strain.indices[first] >= strain.indices[second]
    first, second = first[lower], second[lower]
    flat = strain.indices[second].astype(np.int64) * size + strain.indices[first]
    flat, entry = np.unique(flat, return_inverse=True)
    products = strain.data[first] * strain.data[second]
    places = entry, 2 * row[first] + row[second] % 2
    assemble = sparse.csr_array((products, places), shape=(len(flat), 4 * len(counts)))
    return (flat % size, flat // size), assemble


def _lumping(expand: sparse.csr_array, mass: sparse.csr_array) -> sparse.csr_array | None:
    """[unknown, node]: each node's part of M's diagonal; None unless M is diagonal."""
    heavy = mass.diagonal() > 0
    if mass.count_nonzero() > heavy.sum() or (np.diff(expand.indptr)[heavy] > 1).any():
        return None
    by_node = sparse.kron(sparse.eye_array(len(heavy) // 6), np.ones((6, 1)))
    return (expand.power(2).T @ mass @ by_node).tocsr()
