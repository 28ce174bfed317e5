"""Many ways of softening a structure, each condensed once onto its solved modes.

A softening multiplies the flexibility of some parts of some members by 1 + x. By Woodbury's
identity it takes `forces.T @ diag(x / (1 + x * resistance)) @ forces` from the modal stiffness, at
any x up to the total loss. Modes above those solved follow statically (Guyan).
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy import sparse

from kingpost.structure.reanalysis import Reanalysis

_MEMBERS_AT_ONCE = 240  # by judgement


class Effects(NamedTuple):
    """The modal `stiffness` and `mass` [..., mode, mode], and what the rows read of each modal
    amplitude [..., mode, row]; or what a softening adds to them."""

    stiffness: np.ndarray
    mass: np.ndarray
    seen: np.ndarray

    def plus(self, other: "Effects") -> "Effects":
        return Effects(*(mine + theirs for mine, theirs in zip(self, other, strict=True)))


@dataclass(frozen=True, eq=False)
class Softenings:
    """Softenings of equal rank. `numbers` are their places among all that were asked for."""

    numbers: np.ndarray
    resistance: np.ndarray  # [softening, rank], of the rest of the structure and the member itself
    forces: np.ndarray  # [softening, rank, mode]
    seen: np.ndarray  # [softening, rank, row], what the rows read of each opening
    inertia: np.ndarray  # [softening, rank, rank], of the motion that goes with the openings

    def select(self, which: np.ndarray) -> "Softenings":
        arrays = self.numbers, self.resistance, self.forces, self.seen, self.inertia
        return Softenings(*(each[which] for each in arrays))

    def effects(self, added: float) -> Effects:
        openings = (self.forces * (added / (1 + added * self.resistance))[..., None]).mT
        mass = openings @ self.inertia @ openings.mT
        return Effects(-openings @ self.forces, mass, openings @ self.seen)

    def flexibility_gained(self, eigenvalues: np.ndarray, added: float) -> np.ndarray:
        """[softening, mode]: the share by which each mode's static flexibility grows."""
        scaled = self.forces / np.sqrt(np.where(eigenvalues > 0, eigenvalues, np.inf))
        own = (1 / added + self.resistance)[..., None] * np.eye(scaled.shape[1])
        return np.sum(scaled * np.linalg.solve(own - scaled @ scaled.mT, scaled), axis=1)


def condense(base: Reanalysis, parts: sparse.csc_array) -> Iterator[Softenings]:
    """`parts` [part and member, softening] marks what softens, as `Members.parts` orders them."""
    flexibility, values = base.structure.system.members.parts(base.factors)
    flexibility = (flexibility / values[..., None, None, None]).reshape(values.size, 12)
    count = values.shape[1]
    marks = parts.tocoo()
    # A link is one member in one softening, with the summed flexibility of its marked parts.
    links, link_of_mark = np.unique(
        marks.col.astype(int) * count + marks.row % count, return_inverse=True
    )
    softened = np.zeros((len(links), 12))
    np.add.at(softened, link_of_mark, flexibility[marks.row])
    levels, axes = np.linalg.eigh(softened.reshape(-1, 3, 2, 2))
    halves = axes * np.sqrt(levels.clip(0))[..., None, :]
    roots = halves.mT @ base.stiffness[links % count]
    own = roots @ halves
    _, starts, counts = np.unique(links // count, return_index=True, return_counts=True)
    for batch in _batches(base, links % count, starts, counts):
        taken = [
            starts[batch[counts[batch] == size]][:, None] + np.arange(size)
            for size in np.unique(counts[batch])
        ]
        members = np.unique(np.concatenate([links[each].ravel() % count for each in taken]))
        strain = base.strain_of(members)
        response = base.residual_response(strain.T.toarray())
        among, seen = strain @ response, response.T @ (base.rows @ base.structure.system.expand).T
        inertia = response.T @ (base.pencil.mass @ response)
        modal = strain @ base.straining[base.structure.system.unknowns]
        for each in taken:
            local = np.searchsorted(members, links[each] % count)
            rows = (6 * local[..., None] + np.arange(6)).reshape(len(each), -1)
            root = _block_diagonal(roots[each])
            restrained = root @ among[rows[:, :, None], rows[:, None]] @ root.mT
            resistance, turn = np.linalg.eigh(_block_diagonal(own[each]) - restrained)
            root = turn.mT @ root
            number = links[each[:, 0]] // count
            moved = root @ inertia[rows[:, :, None], rows[:, None]] @ root.mT
            yield Softenings(
                number, resistance.clip(0), root @ modal[rows], root @ seen[rows], moved
            )


def _batches(
    base: Reanalysis, members: np.ndarray, starts: np.ndarray, counts: np.ndarray
) -> Iterator[np.ndarray]:
    """Softenings in order along the structure, so that each batch shares its members."""
    structure = base.structure
    along = structure.coordinates[:, np.ptp(structure.coordinates, axis=0).argmax()]
    order = np.argsort(along[structure.end_nodes[members[starts], 0]], kind="stable")
    first, held = 0, set[int]()
    for at, softening in enumerate(order):
        if len(held) > _MEMBERS_AT_ONCE:
            yield order[first:at]
            first, held = at, set()
        held.update(members[starts[softening] :][: counts[softening]].tolist())
    if len(order):
        yield order[first:]


def _block_diagonal(pairs: np.ndarray) -> np.ndarray:
    """[softening, rank, rank] from [softening, member, 3, 2, 2]."""
    blocks = pairs.reshape(len(pairs), -1, 2, 2)
    size = blocks.shape[1]
    return np.einsum("sbij,bc->sbicj", blocks, np.eye(size)).reshape(-1, 2 * size, 2 * size)
