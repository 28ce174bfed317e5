"""Each member as three pairs of deformations, so that K = Bᵀ D B for a fixed B.

End springs add their flexibility to the member's own, so they need no extra nodes, and hinged
and rigid ends are exact limits. D is the inverse of each pair's 2 by 2 flexibility.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from kingpost.structure.model import CRACK_LENGTH, CRACK_PLACES, GROUND, Factors, Framework

# A member with no stiffness at all could leave massless freedoms undetermined.
SMALLEST_FACTOR = 1e-10  # by judgement
_PARALLEL = 1e-9  # the sine of an angle that is only rounding
# For each plane of bending: its pair, the axis it turns about, the axis it deflects along, the
# sign of the chord's rotation, and the section properties that resist.
_PLANES = ((1, 2, 1, 1.0, "Iz", "Ay"), (2, 1, 2, -1.0, "Iy", "Az"))
_COFACTORS = np.array([[1.0, -1.0], [-1.0, 1.0]])


@dataclass(frozen=True, eq=False)
class Members:
    """A beam's pairs are stretch and twist, its end rotations about z, and those about y."""

    freedoms: np.ndarray  # [member, 12]
    deformations: np.ndarray  # [member, 3, 2, 12], B; a row of zeros where released
    flexibility: np.ndarray  # [part, member, 3, 2, 2]: its own, its start's and its end's
    patterns: np.ndarray  # [member, 3, 2, end], the end moments that go with each bend
    short_lengths: np.ndarray  # [place, member, 3, 2, 2], the flexibility where a crack may be

    @cached_property
    def nominal(self) -> np.ndarray:
        """D at factors of one."""
        return _inverse(self.flexibility.sum(axis=0))

    def stiffness(self, factors: Factors) -> np.ndarray:
        """D [member, 3, 2, 2]."""
        whole = np.einsum("pm,pmbij->mbij", 1 / part_factors(factors), self.flexibility)
        if factors.cracks is not None:
            whole += np.einsum(
                "mp,pmbij->mbij", 1 / floored(factors.cracks) - 1, self.short_lengths
            )
        return _inverse(whole)

    def parts(self, factors: Factors) -> tuple[np.ndarray, np.ndarray]:
        """Each flexibility that a factor divides [part, member, 3, 2, 2], and those factors."""
        if factors.cracks is None:
            return self.flexibility, part_factors(factors)
        values = np.vstack([part_factors(factors), floored(factors.cracks).T])
        return np.concatenate([self.flexibility, self.short_lengths]), values

    def deform(self, motions: np.ndarray) -> np.ndarray:
        """[member, 3, 2, case] from motions [freedom, case]."""
        strains = self.deformations.reshape(-1, 6, 12) @ motions[self.freedoms]
        return strains.reshape(len(strains), 3, 2, -1)

    def energies(self, factors: Factors, motions: np.ndarray) -> np.ndarray:
        """Twice the strain energy, [member, case]."""
        strains = self.deform(motions)
        return np.einsum("mbic,mbic->mc", strains, self.stiffness(factors) @ strains)


def _inverse(pairs: np.ndarray) -> np.ndarray:
    determinant = pairs[..., 0, 0] * pairs[..., 1, 1] - pairs[..., 0, 1] ** 2
    return pairs[..., ::-1, ::-1] * (_COFACTORS / determinant[..., None, None])


def part_factors(factors: Factors) -> np.ndarray:
    """[part, member], in the order of `Members.flexibility`."""
    parts = np.empty((3, len(factors.members)))
    parts[0], parts[1:] = factors.members, np.transpose(factors.joints)
    return floored(parts)


def floored(factors: np.ndarray) -> np.ndarray:
    return np.maximum(factors, SMALLEST_FACTOR)


def local_axes(along: np.ndarray, up: np.ndarray) -> np.ndarray:
    """Unit x along the member, and z as near to `up` as can be; NaN where they are parallel."""
    with np.errstate(invalid="ignore", divide="ignore"):
        x = along / np.linalg.norm(along, axis=1, keepdims=True)
        y = np.cross(up / np.linalg.norm(up, axis=1, keepdims=True), x)
        sine = np.linalg.norm(y, axis=1, keepdims=True)
        y = y / np.where(sine > _PARALLEL, sine, np.nan)
    return np.stack([x, y, np.cross(x, y)], axis=1)


def describe(structure: Framework) -> Members:
    """Every member's deformations in global axes, and their flexibilities."""
    count, beam = len(structure.members), ~structure.is_spring
    rows, patterns = np.zeros((count, 3, 2, 2, 6)), np.zeros((count, 3, 2, 2))
    flexibility = np.zeros((3, count, 3, 2, 2))
    rows[beam], flexibility[:, beam], patterns[beam] = _beams(
        structure.sections[beam], structure.lengths[beam], structure.joints[beam]
    )
    springs = structure.springs[~beam].reshape(-1, 3, 2, 1)
    stretches = np.stack([-np.eye(6), np.eye(6)], axis=1).reshape(3, 2, 2, 6)
    rows[~beam] = (springs[..., None] > 0) * stretches
    flexibility[0, ~beam] = np.eye(2) / np.where(springs > 0, springs, 1)
    rows[structure.ends[:, 1] == GROUND, :, :, 1] = 0
    rows = (rows.reshape(count, 24, 3) @ structure.axes).reshape(count, 3, 2, 12)
    freedoms = (6 * structure.end_nodes[:, :, None] + np.arange(6)).reshape(count, 12)
    short_lengths = np.zeros((len(CRACK_PLACES), count, 3, 2, 2))
    short_lengths[:, beam] = _short_lengths(
        structure.sections[beam], structure.lengths[beam], flexibility[0, beam], patterns[beam]
    )
    return Members(freedoms, rows, flexibility, patterns, short_lengths)


def _short_lengths(
    section: np.ndarray, length: np.ndarray, own: np.ndarray, patterns: np.ndarray
) -> np.ndarray:
    """A short length takes its share of the twist, and bends by the moment there."""
    flexibility = np.zeros((len(CRACK_PLACES), *own.shape))
    flexibility[:, :, 0, 1, 1] = own[:, 0, 1, 1]
    for at, place in enumerate(CRACK_PLACES):
        for pair, _, _, _, inertia, _ in _PLANES:
            moment = patterns[:, pair] @ [1 - place, -place]
            bending = length / (section["E"] * section[inertia])
            flexibility[at, :, pair] = bending[:, None, None] * moment[:, :, None] * moment[:, None]
    return CRACK_LENGTH * flexibility


def _beams(section: np.ndarray, length: np.ndarray, joints: np.ndarray) -> tuple[np.ndarray, ...]:
    """B in local axes, the flexibility and the moment patterns, laid out as in `Members`."""
    count, released = len(length), joints == 0
    slack = 1 / np.where(released, np.inf, joints)
    rows, patterns = np.zeros((count, 3, 2, 2, 6)), np.zeros((count, 3, 2, 2))
    flexibility = np.zeros((3, count, 3, 2, 2))
    for row, axis, modulus, area in ((0, 0, "E", "A"), (1, 3, "G", "J")):
        rows[:, 0, row, :, axis] = np.outer(~released[:, :, axis].any(axis=1), [-1, 1])
        flexibility[0, :, 0, row, row] = length / (section[modulus] * section[area])
        flexibility[1:, :, 0, row, row] = slack[:, :, axis].T
    for pair, about, across, sign, inertia, shear_area in _PLANES:
        loose = np.column_stack([released[:, :, 3 + about], released[:, :, across].any(axis=1)])
        patterns[:, pair] = moments = _end_moments(loose)
        parts = [_bending_flexibility(section, length, inertia, shear_area)]
        for end, only in enumerate((np.diag([1, 0]), np.diag([0, 1]))):
            turn, shear = slack[:, end, 3 + about], slack[:, end, across] / length**2
            parts.append(turn[:, None, None] * only + shear[:, None, None])
        flexibility[:, :, pair] = moments @ np.array(parts) @ moments.mT
        flexibility[0, :, pair] += np.eye(2) * ~moments.any(axis=2, keepdims=True)
        rows[:, pair, :, :, 3 + about] = moments
        rows[:, pair, :, :, across] = (sign * moments.sum(2) / length[:, None])[..., None] * [1, -1]
    return rows, flexibility, patterns


def _bending_flexibility(
    section: np.ndarray, length: np.ndarray, inertia: str, shear_area: str
) -> np.ndarray:
    bending = length / (6 * section["E"] * section[inertia])
    shear = np.where(
        np.isinf(section[shear_area]), 0, 1 / (section["G"] * section[shear_area] * length)
    )
    return bending[:, None, None] * np.array([[2, -1], [-1, 2]]) + shear[:, None, None]


def _end_moments(loose: np.ndarray) -> np.ndarray:
    """The patterns of end moments left by releasing the start, the end or the shear."""
    moments = np.eye(2) * (loose.sum(axis=1) == 0)[:, None, None]
    single = loose.sum(axis=1) == 1
    moments[single, 0] = np.array([[0, 1], [1, 0], [1, -1]])[loose[single].argmax(axis=1)]
    return moments


def consistent_masses(structure: Framework, members: Members) -> np.ndarray:
    """[member, 12, 12] from static shapes: cubic between rigid ends, straight between hinges."""
    beam = ~structure.is_spring
    section, length, axes = structure.sections[beam], structure.lengths[beam], structure.axes[beam]
    places, weights = np.polynomial.legendre.leggauss(4)
    far = (1 + places) / 2
    near = 1 - far
    # The motion of four points along the member: three translations, and twist at the radius.
    motion = np.zeros((len(length), 4, 4, 12))
    motion[:, :, :3, 0:3] = near[:, None, None] * np.eye(3)
    motion[:, :, :3, 6:9] = far[:, None, None] * np.eye(3)
    forces = (members.nominal @ members.deformations)[beam]
    bows = np.column_stack([far * near**2, -(far**2) * near])
    for pair, _, across, sign, inertia, shear_area in _PLANES:
        flexibility = np.nan_to_num(_bending_flexibility(section, length, inertia, shear_area))
        turns = flexibility @ members.patterns[beam, pair].mT @ forces[:, pair]
        deflection = sign * length[:, None, None] * (bows @ turns)
        motion[:, :, :3] += axes[:, None, across, :, None] * deflection[:, :, None]
    motion[:, :, 3] = np.column_stack([near, far]) @ _end_twists(structure, forces[:, 0, 1], beam)
    motion[:, :, 3] *= np.nan_to_num(np.sqrt(section["J"] / section["A"]))[:, None, None]
    roots = (motion * np.sqrt(weights / 2)[:, None, None]).reshape(-1, 16, 12)
    masses = np.zeros((len(beam), 12, 12))
    masses[beam] = (section["mass"] * length)[:, None, None] * (roots.mT @ roots)
    return masses


def _end_twists(structure: Framework, torque: np.ndarray, beam: np.ndarray) -> np.ndarray:
    """[beam, end, 12]: the twist just inside each end's spring."""
    springs = structure.joints[beam, :, 3]
    held = springs > 0
    twists = np.zeros((len(springs), 2, 12))
    twists[:, 0, 3:6] = twists[:, 1, 9:12] = structure.axes[beam, 0]
    twists += (np.array([1, -1]) / np.where(held, springs, np.inf))[..., None] * torque[:, None]
    twists *= held[..., None]
    return np.where(held[..., None], twists, twists[:, ::-1])
