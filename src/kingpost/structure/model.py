"""A structure as plain arrays in SI units, and the factors that scale it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from kingpost.errors import InputError, nearest

AXES = ("x", "y", "z", "rx", "ry", "rz")
GROUND = -1
# A crack softens a short length in bending and twist. Both are shares of the member's length,
# by judgement.
CRACK_PLACES, CRACK_LENGTH = (0.0, 0.5, 1.0), 0.1
# Shear areas are infinite for an Euler-Bernoulli member. A property that is not given is NaN.
SECTION = np.dtype(
    [(name, float) for name in ("E", "G", "A", "Iy", "Iz", "J", "Ay", "Az", "mass", "Wy", "Wz")]
    + [("round", bool)]
)


@dataclass(frozen=True)
class Damping:
    """Rayleigh's alpha M + beta K on the current stiffness, plus a ratio for each mode.

    The last of `modal` holds for every higher mode.
    """

    alpha: float = 0.0
    beta: float = 0.0
    modal: tuple[float, ...] = (0.0,)

    def rates(self, eigenvalues: np.ndarray) -> np.ndarray:
        """Each mode's damping force per unit mass and velocity, 2 zeta omega."""
        elastic = np.cumsum(eigenvalues > 0) - 1
        ratios = np.take(self.modal, elastic, mode="clip")
        return self.alpha + self.beta * eigenvalues + 2 * ratios * np.sqrt(eigenvalues)

    def ratios(self, eigenvalues: np.ndarray) -> np.ndarray:
        """Each mode's share of critical damping; NaN for a mechanism."""
        return self.rates(eigenvalues) / (
            2 * np.sqrt(np.where(eigenvalues > 0, eigenvalues, np.nan))
        )


@dataclass(frozen=True)
class Tie:
    """Followers that copy a leader's freedoms or, if `rigid`, move with it as one body."""

    leader: int
    followers: tuple[int, ...]
    axes: tuple[int, ...]
    rigid: bool = False


@dataclass(frozen=True, eq=False)
class LoadCase:
    forces: np.ndarray  # [freedom]
    gravity: np.ndarray  # [3], acting on all mass


@dataclass(frozen=True, eq=False, repr=False)
class Framework:
    """Nodes joined by members: all that a model file states, from which the matrices follow.

    A spring is a member too. Freedom 6 n + a is node n's `AXES[a]`.
    """

    nodes: tuple[str, ...]
    coordinates: np.ndarray  # [node, 3]
    fixed: np.ndarray  # [node, 6], the supports
    active: np.ndarray  # [6], the freedoms that the model has at all
    node_masses: np.ndarray  # [node, 6], without the members' own
    members: tuple[str, ...]
    ends: np.ndarray  # [member, 2] node numbers; a spring's second may be GROUND
    groups: tuple[str, ...]
    axes: np.ndarray  # [member, 3, 3], local x, y and z as rows
    sections: np.ndarray  # [member] of SECTION; `mass` is per length
    joints: np.ndarray  # [member, end, 6] local stiffness: 0 is released, infinity rigid
    springs: np.ndarray  # [member, 6] local stiffness of a spring; zeros for a beam or bar
    stress_limits: np.ndarray  # [member], NaN where none is stated
    ties: tuple[Tie, ...] = ()
    consistent_mass: bool = False
    damping: Damping = Damping()
    load_cases: Mapping[str, LoadCase] = field(default_factory=dict)
    sources: tuple[Path, ...] = ()

    def __post_init__(self) -> None:
        for value in vars(self).values():
            if isinstance(value, np.ndarray):
                value.flags.writeable = False

    def __repr__(self) -> str:
        return f"{type(self).__name__}({len(self.nodes)} nodes, {len(self.members)} members)"

    @property
    def origin(self) -> Path | None:
        """The model file, for messages."""
        return self.sources[0] if self.sources else None

    @property
    def is_spring(self) -> np.ndarray:
        return self.springs.max(axis=1) > 0

    @property
    def end_nodes(self) -> np.ndarray:
        """`ends`, with a ground spring's own node in place of the ground."""
        return np.where(self.ends == GROUND, self.ends[:, :1], self.ends)

    @property
    def lengths(self) -> np.ndarray:
        start, end = self.coordinates[self.end_nodes.T]
        return np.linalg.norm(end - start, axis=1)

    @property
    def rigid_translations(self) -> np.ndarray:
        """[freedom, 3]: the motion of the whole structure, supports included, along x, y and z."""
        return np.tile(np.eye(6, 3), (len(self.nodes), 1))

    def node_index(self, name: object) -> int:
        return find(name, self.nodes, "node", self.origin)

    def member_index(self, name: object) -> int:
        return find(name, self.members, "member", self.origin)

    def freedom_name(self, freedom: int) -> str:
        return f"{self.nodes[freedom // 6]}.{AXES[freedom % 6]}"


@dataclass(frozen=True, eq=False)
class Factors:
    """Multipliers on the model's stiffness and mass."""

    members: np.ndarray  # [member], on E and G, or on a spring
    joints: np.ndarray  # [member, end], on the end springs
    masses: np.ndarray  # [node], on all the mass at it
    cracks: np.ndarray | None = None  # [member, place], on a short length at each of `CRACK_PLACES`

    @classmethod
    def ones(cls, structure: Framework) -> "Factors":
        count = len(structure.members)
        return cls(np.ones(count), np.ones((count, 2)), np.ones(len(structure.nodes)))


def find(
    name: object, known: Sequence[str], kind: str, file: Path | None, place: str | None = None
) -> int:
    """The position of a name, whose letter case is free unless two names differ only in that."""
    text = str(name).strip()
    if text in known:
        return known.index(text)
    alike = [index for index, word in enumerate(known) if word.casefold() == text.casefold()]
    if len(alike) != 1:
        problem = f"The model has no {kind} '{text}'"
        raise InputError(problem, file=file, place=place, remedy=nearest(text, known))
    return alike[0]
