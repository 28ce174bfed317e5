"""The model that a script's commands build, one method for each command."""

import re
from collections import defaultdict
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from kingpost.errors import InputError
from kingpost.structure.members import local_axes
from kingpost.structure.opensees.loading import LoadHistory

# The place among x, y, z, rx, ry, rz of each OpenSees freedom, by (ndm, ndf).
_FREEDOMS = {(1, 1): [0], (2, 2): [0, 1], (2, 3): [0, 1, 5], (3, 3): [0, 1, 2], (3, 6): range(6)}
_BEAM_PROPERTIES = {
    ("elasticbeamcolumn", 2): ("A", "E", "Iz"),
    ("elasticbeamcolumn", 3): ("A", "E", "G", "J", "Iy", "Iz"),
    ("elastictimoshenkobeam", 2): ("E", "G", "A", "Iz", "Ay"),
    ("elastictimoshenkobeam", 3): ("E", "G", "A", "J", "Iy", "Iz", "Ay", "Az"),
}
_CLASS_NAMES = {
    "truss": "Truss",
    "corottruss": "CorotTruss",
    "trusssection": "TrussSection",
    "elasticbeamcolumn": "ElasticBeam{ndm}d",
    "elastictimoshenkobeam": "ElasticTimoshenkoBeam{ndm}d",
    "zerolength": "ZeroLength",
}
_SECTION_PROPERTIES = {2: ("E", "A", "Iz"), 3: ("E", "A", "Iz", "Iy", "G", "J")}
_FIX_TOLERANCE = 1e-10  # OpenSees' default for fixX, fixY and fixZ
_IN_PLANE = 1e-9  # the largest component of a unit vector that is only rounding
# The methods of `Domain` that stand for OpenSees commands.
BUILDING_COMMANDS = (
    *("model", "node", "mass", "fix", "fixX", "fixY", "fixZ", "sp", "remove"),
    *("equalDOF", "rigidDiaphragm", "rigidLink", "constraints", "defaultUnits"),
    *("uniaxialMaterial", "section", "geomTransf", "element", "rayleigh", "modalDamping"),
)


class Unsupported(Exception):
    """Something that changes the structure and that a Kingpost model cannot hold."""


@dataclass
class Node:
    place: np.ndarray
    freedoms: list[int]
    mass: np.ndarray = field(default_factory=lambda: np.zeros(6))
    # Each held axis, with the load pattern that holds it; None for a support of its own.
    holds: set[tuple[int, int | None]] = field(default_factory=set)
    damped: bool = False

    @property
    def fixed(self) -> np.ndarray:
        fixed = np.zeros(6, bool)
        fixed[[axis for axis, _ in self.holds]] = True
        return fixed


@dataclass
class Element:
    """A bar or beam, which has a section, or a spring, which has a stiffness."""

    kind: str
    ends: list[int]
    axes: np.ndarray
    section: dict[str, float] = field(default_factory=dict)
    stiffness: np.ndarray = field(default_factory=lambda: np.zeros(6))
    joints: np.ndarray = field(default_factory=lambda: np.full((2, 6), np.inf))
    consistent: bool = False
    takes_rayleigh: bool = True
    # Whether Rayleigh damping has been set on it, and on the springs folded into its ends.
    damped: bool = False
    damped_ends: list[bool] = field(default_factory=lambda: [False, False])
    viscosity: float = 0.0  # its material's, over its modulus
    class_name: str = ""  # as `eleType` gives it


class Material(NamedTuple):
    modulus: float
    viscosity: float  # over the modulus


@dataclass
class Link:
    leader: int
    followers: list[int]
    axes: list[int]
    rigid: bool = False


def _split(words: tuple[Any, ...], *known: str) -> tuple[list[Any], dict[str, list[Any]]]:
    """The leading values, and the values after each -flag."""
    values: list[Any] = []
    flags: dict[str, list[Any]] = {}
    current = values
    for word in words:
        if isinstance(word, str) and re.match("-[A-Za-z]", word):
            if word not in known:
                raise Unsupported(f"the option {word}")
            current = flags[word] = []
        else:
            current.append(word)
    return values, flags


def _defined(table: dict[int, Any], tag: int, kind: str) -> Any:
    if tag not in table:
        raise InputError(f"There is no {kind} {tag}", remedy="Define it first")
    if isinstance(table[tag], str):
        raise Unsupported(table[tag])
    return table[tag]


def _freedom(freedoms: list[int], number: int) -> int:
    """The axis of a freedom as OpenSees numbers them, from 1."""
    if number < 1:
        raise Unsupported(f"the direction {number}")
    return freedoms[number - 1]


def _add(table: dict[int, Any], tag: int, item: Any, kind: str) -> None:
    if tag in table:
        raise InputError(f"The {kind} {tag} is defined twice", remedy="Give each its own tag")
    table[tag] = item


class Domain:
    """A material, section or transformation that is unsupported is stored as its name."""

    def __init__(self) -> None:
        self.ndm, self.ndf = 0, 0
        self.nodes: dict[int, Node] = {}
        self.elements: dict[int, Element] = {}
        self.links: list[Link] = []
        self.materials: dict[int, Material | str] = {}
        self.sections: dict[int, dict[str, float] | str] = {}
        self.transforms: dict[int, tuple[str, list[float]] | str] = {}
        self.alpha, self.beta, self.modal = 0.0, 0.0, list[float]()
        self.open_pattern: int | None = None
        self.eigenvalues: list[float] = []  # of the last `eigen`
        self.analysed = False
        self.handler: tuple[Any, ...] = ()
        self.loads = LoadHistory()
        self.units: dict[str, str] = {}
        self.holds_of_removed: dict[int, set[tuple[int, int | None]]] = {}
        self.second_order: set[str] = set()
        self.unsupported: dict[str, list[str]] = defaultdict(list)

    def at(self, tag: int) -> Node:
        return _defined(self.nodes, tag, "node")

    def length(self, element: Element) -> float:
        start, end = (self.at(tag).place for tag in element.ends)
        return float(np.linalg.norm(end - start))

    def total_mass(self) -> np.ndarray:
        """Along x, y and z."""
        members = [each for each in self.elements.values() if each.section]
        spread = sum(each.section["mass_per_length"] * self.length(each) for each in members)
        return spread + np.sum([node.mass[:3] for node in self.nodes.values()], axis=0)

    def defaultUnits(self, *words: str) -> None:
        kinds = [word.lstrip("-").lower() for word in words[::2]]
        stated = dict(zip(kinds, words[1::2], strict=True))
        if stated.get("time", "sec") not in ("s", "sec"):
            raise Unsupported(f"time in {stated['time']}")
        force = {"lb": "lbf"}.get(stated["force"], stated["force"])
        self.units = {"length": stated["length"], "force": force, "mass": "consistent"}

    def constraints(self, kind: str, *values: Any) -> None:
        self.handler = (kind, *values)

    def model(self, *words: Any) -> None:
        flags = _split(words, "-ndm", "-ndf")[1]
        ndm = flags["-ndm"][0]
        if self.nodes and ndm != self.ndm:
            raise Unsupported("a change of dimension")
        self.ndm, self.ndf = ndm, flags.get("-ndf", [ndm * (ndm + 1) // 2])[0]

    def node(self, tag: int, *words: Any) -> None:
        place, flags = _split(words, "-mass", "-ndf")
        ndf = flags.get("-ndf", [self.ndf])[0]
        if not self.ndm:
            raise InputError("A node comes before the model command", remedy="Put that first")
        if (self.ndm, ndf) not in _FREEDOMS:
            raise Unsupported(f"-ndm {self.ndm} with -ndf {ndf}")
        point = np.pad([float(place[axis]) for axis in range(self.ndm)], (0, 3 - self.ndm))
        _add(self.nodes, tag, Node(point, list(_FREEDOMS[self.ndm, ndf])), "node")
        self.mass(tag, *flags.get("-mass", ()))
        if tag in self.holds_of_removed:
            if any(tag in element.ends for element in self.elements.values()):
                raise Unsupported("the tag of a removed node that an element still joins")
            # OpenSees keeps supports by tag, so they outlive the node.
            self.nodes[tag].holds = self.holds_of_removed.pop(tag)

    def mass(self, tag: int, *masses: float) -> None:
        node = self.at(tag)
        node.mass[:] = 0
        node.mass[node.freedoms[: len(masses)]] = masses[: len(node.freedoms)]

    def fix(self, tag: int, *held: int) -> None:
        node = self.at(tag)
        node.holds |= {(axis, None) for axis, on in zip(node.freedoms, held, strict=False) if on}

    def _fix_plane(self, axis: int, level: float, *words: Any) -> None:
        held, flags = _split(words, "-tol")
        if axis >= self.ndm:
            return  # OpenSees finds no node with that coordinate.
        for tag, node in self.nodes.items():
            if abs(node.place[axis] - level) <= flags.get("-tol", [_FIX_TOLERANCE])[0]:
                self.fix(tag, *held)

    def fixX(self, *words: Any) -> None:
        self._fix_plane(0, *words)

    def fixY(self, *words: Any) -> None:
        self._fix_plane(1, *words)

    def fixZ(self, *words: Any) -> None:
        self._fix_plane(2, *words)

    def sp(self, tag: int, freedom: int, value: float = 0.0, *words: Any) -> None:
        if value:
            raise Unsupported("an imposed displacement")
        node = self.at(tag)
        pattern = words[words.index("-pattern") + 1] if "-pattern" in words else self.open_pattern
        node.holds.add((_freedom(node.freedoms, freedom), pattern))

    def equalDOF(self, leader: int, follower: int, *freedoms: int) -> None:
        axes = self.at(follower).freedoms
        if self.at(leader).freedoms[: max(freedoms, default=6)] != axes[: max(freedoms, default=6)]:
            raise Unsupported("a freedom that only one of its nodes has")
        self.links.append(Link(leader, [follower], [_freedom(axes, n) for n in freedoms] or axes))

    def rigidDiaphragm(self, normal: int, leader: int, *followers: int) -> None:
        if self.ndm != 3:
            raise Unsupported("a plane model")
        level = self.at(leader).place[normal - 1]
        # OpenSees leaves such a node out with a warning, which its author may never have seen.
        if any(self.at(tag).place[normal - 1] != level for tag in followers):
            raise Unsupported("a node that is out of its plane")
        if any(len(self.at(tag).freedoms) < 6 for tag in (leader, *followers)):
            raise Unsupported("a node without rotations")
        axes = [*(axis for axis in range(3) if axis != normal - 1), normal + 2]
        self.links.append(Link(leader, list(followers), axes, rigid=True))

    def rigidLink(self, kind: str, leader: int, follower: int) -> None:
        if self.at(leader).freedoms != self.at(follower).freedoms:
            raise Unsupported("nodes whose freedoms differ")
        beam = kind.lstrip("-").lower() == "beam"
        axes = self.at(follower).freedoms[: None if beam else self.ndm]
        self.links.append(Link(leader, [follower], axes, rigid=beam))

    def uniaxialMaterial(self, kind: str, tag: int, *values: Any) -> None:
        material: Material | str = f"the material {kind}"
        if kind == "Elastic":
            modulus, eta = values[0], values[1] if values[1:] else 0.0
            if modulus < 0 or values[2:] not in ((), (modulus,)):
                material = "an Elastic material that is negative or bilinear"
            elif eta and not modulus:
                material = "an Elastic material that is only a damper"
            else:
                material = Material(modulus, eta / modulus if eta else 0.0)
        _add(self.materials, tag, material, "material")

    def section(self, kind: str, tag: int, *values: Any) -> None:
        names = _SECTION_PROPERTIES.get(self.ndm, ())
        elastic = kind == "Elastic" and len(values) >= len(names)
        section = dict(zip(names, values, strict=False)) if elastic else f"the section {kind}"
        _add(self.sections, tag, section, "section")

    def geomTransf(self, kind: str, tag: int, *words: Any) -> None:
        up, flags = _split(words, "-jntOffset")
        transform = (kind, up if self.ndm == 3 else [0, 0, 1])
        offset = any(flags.get("-jntOffset", ()))
        _add(self.transforms, tag, "joint offsets" if offset else transform, "transformation")

    def element(self, kind: str, tag: int, *words: Any) -> None:
        name = kind.lower()
        if name in ("truss", "corottruss", "trusssection"):
            element = self._bar(name, *words)
        elif (name, self.ndm) in _BEAM_PROPERTIES:
            element = self._beam(name, *words)
        elif name == "zerolength":
            element = self._spring(*words)
        else:
            raise Unsupported("")
        element.class_name = _CLASS_NAMES[name].format(ndm=self.ndm)
        _add(self.elements, tag, element, "element")

    def _along(self, start: int, end: int, up: Any = None) -> np.ndarray:
        along = self.at(end).place - self.at(start).place
        up = np.eye(3)[2 - np.abs(along[::-1]).argmin()] if up is None else np.array(up, float)
        axes = local_axes(along[None], up[None])[0]
        if not np.isfinite(axes).all():
            problem = "The element has no length, or its vecxz lies along it"
            raise InputError(problem, remedy="Check its nodes and its geomTransf")
        return axes

    def _bar(self, name: str, start: int, end: int, *words: Any) -> Element:
        values, flags = _split(words, "-rho", "-cMass", "-doRayleigh")
        viscosity = 0.0
        if name == "trusssection" or len(values) == 1:
            section = {key: _defined(self.sections, values[0], "section")[key] for key in "EA"}
        else:
            modulus, viscosity = _defined(self.materials, values[1], "material")
            section = {"E": modulus, "A": values[0]}
        if name == "corottruss":
            self.second_order.add("corotTruss")
        section["mass_per_length"] = flags.get("-rho", [0.0])[0]
        bar = Element("truss", [start, end], self._along(start, end), section)
        bar.joints[:, 3:] = 0
        bar.viscosity = viscosity
        bar.consistent = any(flags.get("-cMass", ()))
        bar.takes_rayleigh = any(flags.get("-doRayleigh", ()))
        return bar

    def _beam(self, name: str, start: int, end: int, *words: Any) -> Element:
        releases = {"-release": 5} if self.ndm == 2 else {"-releasey": 4, "-releasez": 5}
        values, flags = _split(words, "-mass", "-cMass", "-lMass", "-alpha", "-depth", *releases)
        if len(values) == 2:
            section = dict(_defined(self.sections, values[0], "section"))
        else:
            section = dict(zip(_BEAM_PROPERTIES[name, self.ndm], values[:-1], strict=True))
        section["mass_per_length"] = flags.get("-mass", [0.0])[0]
        kind, up = _defined(self.transforms, values[-1], "transformation")
        if kind != "Linear":
            self.second_order.add(f"geomTransf {kind}")
        beam = Element("beam", [start, end], self._along(start, end, up), section)
        for flag, axis in releases.items():
            code = flags.get(flag, [0])[0]
            beam.joints[[code in (1, 3), code in (2, 3)], axis] = 0
        for key, axis in (("J", 3), ("Iy", 4), ("Iz", 5)):
            if section.get(key) == 0:
                del section[key]
                beam.joints[:, axis] = 0
        beam.consistent = "-cMass" in flags and section["mass_per_length"] > 0
        if beam.consistent and (not beam.joints[:, 4:].all() or "Ay" in section):
            raise Unsupported("-cMass and releases or shear")
        return beam

    def _spring(self, start: int, end: int, *words: Any) -> Element:
        flags = _split(words, "-mat", "-dir", "-dof", "-orient", "-doRayleigh")[1]
        along, across = np.array([1.0, 0, 0]), np.array([0, 1.0, 0])
        if orient := flags.get("-orient"):
            along = np.array(orient[:3], float)
            across = np.array(orient[3:], float) if orient[3:] else np.cross([0, 0, 1], along)
        axes = local_axes(along[None], np.cross(along, across)[None])[0]
        if self.ndm == 2 and np.abs(axes[:2, 2]).max() > _IN_PLANE:
            raise Unsupported("an -orient that leaves the plane")
        spring = Element("spring", [start, end], axes)
        if self.at(start).freedoms != self.at(end).freedoms:
            raise Unsupported("nodes whose freedoms differ")
        viscosities = []
        for tag, way in zip(flags["-mat"], flags.get("-dir") or flags["-dof"], strict=True):
            axis = 5 if self.ndm == 2 and way == 3 else _freedom(list(range(6)), way)
            material = _defined(self.materials, tag, "material")
            spring.stiffness[axis] += material.modulus
            if material.modulus:
                viscosities.append(material.viscosity)
        spring.viscosity = max(viscosities, default=0.0)
        if not np.allclose(viscosities, spring.viscosity, atol=0):
            raise Unsupported("materials whose viscosity is not one share of their stiffness")
        spring.takes_rayleigh = (flags.get("-doRayleigh", [0]) or [1])[0] == 1
        return spring

    def rayleigh(self, alpha: float, *words: Any) -> None:
        betas = _split(words)[0]
        # OpenSees hands the factors to the nodes and elements that exist now, and to no later ones.
        self.alpha, self.beta = alpha, sum(betas)
        for node in self.nodes.values():
            node.damped = True
        for element in self.elements.values():
            element.damped = element.takes_rayleigh

    def modalDamping(self, *ratios: float) -> None:
        """It reaches only the modes of the last `eigen`. One ratio stands for all of those."""
        if not self.eigenvalues:
            raise Unsupported("no eigen before it")
        count = len(self.eigenvalues)
        self.modal = [ratios[0]] * count if len(ratios) == 1 else list(ratios[:count])

    def remove(self, kind: str, *tags: Any) -> None:
        if kind in ("ele", "element"):
            self.elements.pop(tags[0], None)
        elif kind == "node":
            if node := self.nodes.pop(tags[0], None):
                self.holds_of_removed[tags[0]] = node.holds
        elif kind == "sp" and len(tags) == 2:
            node = self.at(tags[0])
            node.holds.discard((_freedom(node.freedoms, tags[1]), None))
        elif kind in ("loadPattern", "pattern"):
            for node in self.nodes.values():
                node.holds = {hold for hold in node.holds if hold[1] != tags[0]}
        elif kind not in ("recorder", "recorders", "timeSeries"):
            raise Unsupported(kind)
