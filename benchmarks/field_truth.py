"""The simulated real structure: an OpenSees model finer than its drawings, and unlike them.

Nothing here uses Kingpost's solver, so the two cannot share a mistake.
"""

from dataclasses import dataclass, field, replace
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from scipy.optimize import linear_sum_assignment

from benchmarks.field_structures import MODULUS, SHEAR_MODULUS, Drawings

# Where a member's elements meet, in per cent of its length. The first and the last element are its
# connections, and carry the joints' flexibility.
STATIONS = (0, 3, 34, 66, 97, 100)
FREEDOMS = ("x", "y", "z", "rx", "ry", "rz")
MODES_SOLVED = 15

# A joint's fixity is its rotational stiffness over the member's EI/L.
HINGE_FIXITY, REAL_HINGE_FIXITY, REAL_RIGID_FIXITY = 1e-5, (1.0, 6.0), (10.0, 60.0)
JOINT_SCATTER, SUPPORT_SCATTER = 0.3, 0.4
MEMBER_SCATTER, MEMBER_MASS_SCATTER, NODE_MASS_SCATTER = (0.015, 0.05), 0.03, (0.03, 0.1)
SUPPORT_LEVER = 0.1  # m: a base plate resists turning as its vertical spring would at this arm


class Crack(NamedTuple):
    """The share of stiffness `left` from `start` to `end`, in per cent of the member's length."""

    start: int
    end: int
    left: float


@dataclass(frozen=True)
class Change:
    """Shares of members' `stiffness` and `mass` that are left, and kilograms added at nodes."""

    stiffness: dict[str, float] = field(default_factory=dict)
    mass: dict[str, float] = field(default_factory=dict)
    cracks: dict[str, Crack] = field(default_factory=dict)
    added_mass: dict[str, float] = field(default_factory=dict)

    def __or__(self, other):
        return Change(**{key: value | getattr(other, key) for key, value in vars(self).items()})

    def equivalent_stiffness(self, member):
        """A crack and the rest of its member are springs in series, under a uniform force."""
        whole = self.stiffness.get(member, 1.0)
        if crack := self.cracks.get(member):
            return whole / (1 + (crack.end - crack.start) / 100 * (1 / crack.left - 1))
        return whole

    def weakest_part(self, member):
        crack = self.cracks.get(member)
        return self.stiffness.get(member, 1.0) * (crack.left if crack else 1.0)


NO_CHANGE = Change()


@dataclass(frozen=True)
class Built:
    """Factors on what is drawn, in the drawings' order. Supports without springs are rigid."""

    drawn: Drawings
    stiffness: np.ndarray  # [member]
    member_mass: np.ndarray  # [member]
    node_mass: np.ndarray  # [node]
    fixity: np.ndarray  # [member, end]
    support_springs: dict[str, np.ndarray]
    mass_along_members: bool


def as_drawn(drawn):
    ones = np.ones(len(drawn.members))
    fixity = [[HINGE_FIXITY if each.hinged else np.inf] * 2 for each in drawn.members.values()]
    return Built(drawn, ones, ones, np.ones(len(drawn.nodes)), np.array(fixity), {}, False)


def log_uniform(rng, bounds, size=None):
    return np.exp(rng.uniform(*np.log(bounds), size))


def as_built(drawn, rng):
    count = len(drawn.members)
    hinged = np.array([[member.hinged] for member in drawn.members.values()])
    fixity = np.where(
        hinged, log_uniform(rng, REAL_HINGE_FIXITY), log_uniform(rng, REAL_RIGID_FIXITY)
    )
    springs = drawn.support_stiffness * rng.lognormal(0, SUPPORT_SCATTER)
    springs *= np.repeat([1, SUPPORT_LEVER**2], 3)
    return Built(
        drawn,
        stiffness=rng.lognormal(0, rng.uniform(*MEMBER_SCATTER), count),
        member_mass=rng.lognormal(0, MEMBER_MASS_SCATTER, count),
        node_mass=rng.lognormal(0, rng.uniform(*NODE_MASS_SCATTER), len(drawn.nodes)),
        fixity=fixity * rng.lognormal(0, JOINT_SCATTER, (count, 2)),
        support_springs={
            node: springs * rng.lognormal(0, SUPPORT_SCATTER, 6) for node in drawn.supports
        },
        mass_along_members=True,
    )


@dataclass(frozen=True)
class Modes:
    """Modes of unit modal mass."""

    frequencies: np.ndarray  # [mode], in Hz
    shapes: np.ndarray  # [mode, drawn node, axis]
    bowing: np.ndarray  # [mode], the share of kinetic energy in members bowing between their ends
    member_stiffness: np.ndarray  # [member, mode, mode], its part of the modal stiffness matrix

    def scaled(self, factor):
        """Every frequency times `factor`, as if every stiffness were times its square."""
        stiffness = factor**2 * self.member_stiffness
        return replace(self, frequencies=factor * self.frequencies, member_stiffness=stiffness)

    def with_moduli(self, changes):
        """Frequencies and shapes, in the same order, with moduli changed by these small shares.

        Rayleigh-Ritz on the modes in hand spares a run of OpenSees for every record.
        """
        stiffness = np.diag((2 * np.pi * self.frequencies) ** 2)
        squares, mixes = np.linalg.eigh(stiffness + np.tensordot(changes, self.member_stiffness, 1))
        _, order = linear_sum_assignment(mixes**2, maximize=True)
        return np.sqrt(squares[order]) / (2 * np.pi), np.tensordot(mixes.T[order], self.shapes, 1)


class Element(NamedTuple):
    member: int
    start: int
    end: int
    axes: np.ndarray  # rows: local x, y and z
    rigidities: tuple[float, float, float, float]  # EA, GJ, EIy, EIz


@dataclass
class Mesh:
    """The drawn nodes come first. `chords` has the two ends of each point's member, and its share
    of the way between them."""

    points: list[np.ndarray]
    masses: list[float]
    chords: list[tuple[int, int, float]]
    elements: list[Element] = field(default_factory=list)


def local_axes(along):
    """As the drawings have them: z as near to vertical as it can be, or along x in a column."""
    x = along / np.linalg.norm(along)
    up = np.array([0.0, 0.0, 1.0] if np.hypot(*x[:2]) > 1e-6 else [1.0, 0.0, 0.0])
    z = up - (up @ x) * x
    z /= np.linalg.norm(z)
    return np.array([x, np.cross(z, x), z])


def divide(built, change):
    drawn = built.drawn
    place = {node: at for at, node in enumerate(drawn.nodes)}
    mesh = Mesh(
        points=[np.array(point) for point in drawn.nodes.values()],
        masses=[
            drawn.masses.get(node, 0.0) * built.node_mass[at] + change.added_mass.get(node, 0.0)
            for node, at in place.items()
        ],
        chords=[(at, at, 0.0) for at in place.values()],
    )
    for number, (name, member) in enumerate(drawn.members.items()):
        ends = place[member.start], place[member.end]
        mass = drawn.member_mass(name) * built.member_mass[number] * change.mass.get(name, 1.0)
        stiffness = built.stiffness[number] * change.stiffness.get(name, 1.0)
        bearers = STATIONS if built.mass_along_members and stiffness else (0, 100)
        points = {0: ends[0], 100: ends[1]}
        if stiffness:
            section, crack = drawn.sections[member.section], change.cracks.get(name)
            points = add_elements(
                mesh, number, ends, section, stiffness, built.fixity[number], crack
            )
        # A crack's own points carry no mass, or the finer mesh alone would move the frequencies.
        for near, far in pairwise(bearers):
            for station in near, far:
                mesh.masses[points[station]] += mass * (far - near) / 100 / 2
    return mesh


def add_elements(mesh, number, ends, section, stiffness, fixity, crack):
    """Divide one member, and return its points by station."""
    start, end = (mesh.points[at] for at in ends)
    stations = sorted({*STATIONS, *((crack.start, crack.end) if crack else ())})
    points = {0: ends[0], 100: ends[1]}
    for station in stations[1:-1]:
        points[station] = len(mesh.points)
        mesh.points.append(start + (end - start) * station / 100)
        mesh.masses.append(0.0)
        mesh.chords.append((*ends, station / 100))
    axes = local_axes(end - start)
    for near, far in pairwise(stations):
        cracked = crack and crack.start <= near < crack.end
        axial = stiffness * (crack.left if cracked else 1.0)
        joint = fixity[0] if near == 0 else fixity[1] if far == 100 else np.inf
        # The joint's spring is in series with the element that stands for it.
        turning = axial / (1 + 100 / (far - near) / joint)
        rigidities = (
            axial * MODULUS * section.A,
            turning * SHEAR_MODULUS * section.J,
            turning * MODULUS * section.Iy,
            turning * MODULUS * section.Iz,
        )
        mesh.elements.append(Element(number, points[near], points[far], axes, rigidities))
    return points


def build_in_opensees(ops, built, mesh):
    drawn = built.drawn
    tags = {node: tag for tag, node in enumerate(drawn.nodes, 1)}
    ops.wipe()
    ops.model("basic", "-ndm", 3, "-ndf", 6)
    for tag, (point, mass) in enumerate(zip(mesh.points, mesh.masses, strict=True), 1):
        ops.node(tag, *point.tolist(), "-mass", mass, mass, mass, 0.0, 0.0, 0.0)
    for tag, element in enumerate(mesh.elements, 1):
        ops.geomTransf("Linear", tag, *element.axes[2].tolist())
        axial, torsion, about_y, about_z = element.rigidities
        section = axial, 1.0, 1.0, torsion, about_y, about_z  # with moduli of one
        ops.element("elasticBeamColumn", tag, element.start + 1, element.end + 1, *section, tag)
    for at, (node, freedoms) in enumerate(drawn.supports.items(), 1):
        held = [FREEDOMS.index(freedom) for freedom in freedoms.split()]
        if node not in built.support_springs:
            ops.fix(tags[node], *(int(freedom in held) for freedom in range(6)))
            continue
        ground, materials = len(mesh.points) + at, [6 * at + freedom for freedom in held]
        ops.node(ground, *drawn.nodes[node])
        ops.fix(ground, *[1] * 6)
        for material, freedom in zip(materials, held, strict=True):
            ops.uniaxialMaterial("Elastic", material, built.support_springs[node][freedom])
        springs = "-mat", *materials, "-dir", *(freedom + 1 for freedom in held)
        ops.element("zeroLength", len(mesh.elements) + at, ground, tags[node], *springs)
    for floor in drawn.floors:
        ops.rigidDiaphragm(3, *(tags[node] for node in floor))
    ops.constraints("Transformation")
    ops.numberer("RCM")
    ops.system("ProfileSPD")
    ops.algorithm("Linear")
    ops.integrator("LoadControl", 1.0)
    ops.analysis("Static")


def solve(built, change=NO_CHANGE, count=MODES_SOLVED):
    # Imported here, so that cases already written can be scored without it.
    import openseespy.opensees as ops

    mesh = divide(built, change)
    build_in_opensees(ops, built, mesh)
    squares = np.array(ops.eigen(count))
    tags = range(1, len(mesh.points) + 1)
    motions = np.array([[ops.nodeEigenvector(tag, at + 1) for tag in tags] for at in range(count)])
    ops.wipe()

    def modal_mass(translations):
        return (translations**2).sum(axis=2) @ mesh.masses

    motions /= np.sqrt(modal_mass(motions[..., :3]))[:, None, None]
    # OpenSees gives a shape either sign from run to run, and then a seed would not fix its noise.
    # Uneven weights decide, since the largest entries of an antisymmetric shape tie.
    flat = motions.reshape(count, -1)
    motions *= np.sign(flat @ np.cos(np.arange(flat.shape[1])))[:, None, None]
    shapes = motions[..., :3]
    starts, ends, shares = (np.array(column) for column in zip(*mesh.chords, strict=True))
    straight = shapes[:, starts] + shares[:, None] * (shapes[:, ends] - shapes[:, starts])
    return Modes(
        frequencies=np.sqrt(squares) / (2 * np.pi),
        shapes=shapes[:, : len(built.drawn.nodes)],
        bowing=modal_mass(shapes - straight),
        member_stiffness=member_stiffness(mesh, motions, len(built.drawn.members)),
    )


def member_stiffness(mesh, motions, count):
    """[member, mode, mode], from the strain energy of Euler-Bernoulli elements."""
    member, start, end, axes, rigidities = map(np.array, zip(*mesh.elements, strict=True))
    points = np.array(mesh.points)
    length = np.linalg.norm(points[end] - points[start], axis=1)

    def local(vectors):
        return np.einsum("eij,mej->ime", axes, vectors)

    stretch, sway_y, sway_z = local(motions[:, end, :3] - motions[:, start, :3])
    twist, bend_y, bend_z = local(motions[:, end, 3:] - motions[:, start, 3:])
    _, turn_y, turn_z = local(motions[:, end, 3:] + motions[:, start, 3:]) / 2
    double_y, double_z = turn_y + sway_z / length, turn_z - sway_y / length
    axial, torsion, about_y, about_z = rigidities.T / length
    strains = np.array([stretch, twist, bend_y, bend_z, double_y, double_z])
    springs = np.array([axial, torsion, about_y, about_z, 12 * about_y, 12 * about_z])
    roots = (strains * np.sqrt(springs)[:, None]).T
    parts = np.zeros((count, len(motions), len(motions)))
    np.add.at(parts, member, roots @ roots.mT)
    return parts
