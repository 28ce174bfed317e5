"""The drawings of three invented steel structures: a mast, a truss bridge and a building frame."""

from dataclasses import dataclass, field
from itertools import pairwise
from typing import NamedTuple

import numpy as np
import pandas as pd
import tomli_w

MODULUS, SHEAR_MODULUS, DENSITY = 210e9, 81e9, 7850.0
DIMENSION_SPREAD = 0.08


class Section(NamedTuple):
    A: float
    Iy: float
    Iz: float
    J: float


class Member(NamedTuple):
    """A `brace` can be lost without the structure falling under its own weight."""

    start: str
    end: str
    section: str
    brace: bool = False
    hinged: bool = False


@dataclass
class Drawings:
    """In SI units. `support_stiffness` is typical of the real supports, which are drawn rigid."""

    sections: dict[str, Section]
    support_stiffness: float
    nodes: dict[str, tuple[float, float, float]] = field(default_factory=dict)
    masses: dict[str, float] = field(default_factory=dict)
    supports: dict[str, str] = field(default_factory=dict)  # held freedoms, as "x y z"
    members: dict[str, Member] = field(default_factory=dict)
    floors: list[list[str]] = field(default_factory=list)  # nodes, rigid in their plane
    sensors: list[str] = field(default_factory=list)  # as "node.x"
    panels: list[list[str]] = field(default_factory=list)  # the braces of a bay, storey or panel
    lines: list[list[str]] = field(default_factory=list)  # members that continue one another

    def add(self, start, end, section, **options):
        name = f"{start}_{end}"
        self.members[name] = Member(start, end, section, **options)
        return name

    def add_line(self, nodes, section):
        self.lines.append([self.add(start, end, section) for start, end in pairwise(nodes)])

    def ends(self, name):
        member = self.members[name]
        return np.array([self.nodes[member.start], self.nodes[member.end]])

    def member_mass(self, name):
        start, end = self.ends(name)
        return DENSITY * self.sections[self.members[name].section].A * np.linalg.norm(end - start)


def pipe(diameter, wall):
    bore = diameter - 2 * wall
    inertia = np.pi / 64 * (diameter**4 - bore**4)
    return Section(np.pi / 4 * (diameter**2 - bore**2), inertia, inertia, 2 * inertia)


def box(width, height, wall):
    inner_width, inner_height = width - 2 * wall, height - 2 * wall
    return Section(
        A=width * height - inner_width * inner_height,
        Iy=(width * height**3 - inner_width * inner_height**3) / 12,
        Iz=(height * width**3 - inner_height * inner_width**3) / 12,
        J=2 * wall * ((width - wall) * (height - wall)) ** 2 / (width + height - 2 * wall),
    )


def varied(rng, *sizes):
    return np.multiply(sizes, 1 + DIMENSION_SPREAD * rng.uniform(-1, 1, len(sizes)))


def spread_over(first, last, count):
    """Whole numbers, evenly spaced down from the last."""
    return sorted(np.linspace(last, first, count).round().astype(int))


def mast(rng):
    """A tapered four-legged mast of about 18 m, with two platforms and aerials: 156 members."""
    bays, platforms = 12, (4, 8, 12)
    bay, base, top, platform_mass, fittings_mass = varied(rng, 1.5, 1.3, 0.8, 70.0, 14.0)
    corners = {"A": (-1, -1), "B": (1, -1), "C": (1, 1), "D": (-1, 1)}
    sections = {
        "leg": pipe(0.076, 0.005),
        "diagonal": pipe(0.048, 0.0026),
        "horizontal": pipe(0.042, 0.0026),
    }
    drawn = Drawings(sections, support_stiffness=5e8)
    for level in range(bays + 1):
        half = (base + (top - base) * level / bays) / 2
        for leg, (x, y) in corners.items():
            drawn.nodes[f"{leg}{level}"] = (x * half, y * half, level * bay)
            drawn.masses[f"{leg}{level}"] = platform_mass if level in platforms else fittings_mass
    for leg in corners:
        drawn.supports[f"{leg}0"] = "x y z rx ry rz"
        drawn.add_line([f"{leg}{level}" for level in range(bays + 1)], "leg")
    for level in range(1, bays + 1):
        diagonals = []
        for left, right in pairwise("ABCDA"):
            foot, head = (left, right) if level % 2 else (right, left)
            ends = f"{foot}{level - 1}", f"{head}{level}"
            diagonals.append(drawn.add(*ends, "diagonal", brace=True))
            drawn.add(f"{left}{level}", f"{right}{level}", "horizontal", brace=True)
        drawn.panels.append(diagonals)
        near, far = "AC" if level % 2 else "BD"
        drawn.add(f"{near}{level}", f"{far}{level}", "horizontal", brace=True)
    # Opposite legs in turn, so that twisting differs from bending.
    for at, level in enumerate(spread_over(2, bays, rng.integers(4, 10))):
        drawn.sensors += [f"{'AC'[at % 2]}{level}.{axis}" for axis in "xy"]
    return drawn


def bridge(rng):
    """A through Pratt truss of about 45 m, whose deck is only a mass: 122 members."""
    panels = 10
    panel, height, width, deck_mass = varied(rng, 4.5, 5.0, 5.0, 6000.0)
    sections = {
        "chord": box(0.35, 0.35, 0.014),
        "vertical": box(0.3, 0.3, 0.008),
        "diagonal": box(0.22, 0.22, 0.007),
        "floor beam": box(0.3, 0.6, 0.012),
        "strut": box(0.2, 0.35, 0.008),
        "lateral": pipe(0.194, 0.005),
    }
    drawn = Drawings(sections, support_stiffness=1.5e9)
    diagonals = {at: [] for at in range(1, panels - 1)}
    for side, y in (("S", 0.0), ("N", width)):
        lower = [f"{side}L{at}" for at in range(panels + 1)]
        upper = {at: f"{side}U{at}" for at in range(1, panels)}
        for at, node in enumerate(lower):
            drawn.nodes[node] = (at * panel, y, 0.0)
            drawn.masses[node] = deck_mass if at in upper else deck_mass / 2
        for at, node in upper.items():
            drawn.nodes[node] = (at * panel, y, height)
            drawn.add(lower[at], node, "vertical", brace=True)
        drawn.supports |= {lower[0]: "x y z", lower[-1]: "y z"}
        drawn.add_line(lower, "chord")
        drawn.add_line([lower[0], *upper.values(), lower[-1]], "chord")
        for at, pair in diagonals.items():
            head, foot = (at, at + 1) if at < panels / 2 else (at + 1, at)
            pair.append(drawn.add(upper[head], lower[foot], "diagonal", brace=True))
    drawn.panels += diagonals.values()
    for at in range(panels + 1):
        drawn.add(f"SL{at}", f"NL{at}", "floor beam")
    for at in range(1, panels):
        drawn.add(f"SU{at}", f"NU{at}", "strut", brace=True)
    lateral = {"section": "lateral", "brace": True, "hinged": True}
    for at in range(panels):
        cross = [drawn.add(f"{a}L{at}", f"{b}L{at + 1}", **lateral) for a, b in ("SN", "NS")]
        drawn.panels.append(cross)
    for at in diagonals:
        near, far = "SN" if at % 2 else "NS"
        drawn.add(f"{near}U{at}", f"{far}U{at + 1}", **lateral)
    count = rng.integers(8, 19)
    lateral_count, north_count = count // 4, count // 3
    drawn.sensors += [f"SL{at}.z" for at in spread_over(1, 9, count - lateral_count - north_count)]
    drawn.sensors += [f"NL{at}.z" for at in spread_over(2, 7, north_count)]
    drawn.sensors += [f"SL{at}.y" for at in spread_over(3, 8, lateral_count)]
    return drawn


def building(rng):
    """Six storeys of two bays by one, with rigid floors and a brace in each wall: 114 members."""
    storeys = 6
    storey, bay, depth, floor_load = varied(rng, 3.4, 5.5, 6.5, 750.0)  # the load in kg/m²
    sections = {
        "column": box(0.25, 0.25, 0.012),
        "beam": box(0.2, 0.35, 0.008),
        "brace": pipe(0.168, 0.004),
    }
    drawn = Drawings(sections, support_stiffness=3e9)
    grid = {"A": (0, 0), "B": (1, 0), "C": (2, 0), "D": (2, 1), "E": (1, 1), "F": (0, 1)}
    for column, (x, y) in grid.items():
        tributary_area = bay * depth / (2 if x == 1 else 4)
        for level in range(storeys + 1):
            drawn.nodes[f"{column}{level}"] = (x * bay, y * depth, level * storey)
            drawn.masses[f"{column}{level}"] = floor_load * tributary_area if level else 0.0
        drawn.supports[f"{column}0"] = "x y z rx ry rz"
        drawn.add_line([f"{column}{level}" for level in range(storeys + 1)], "column")
    for level in range(1, storeys + 1):
        drawn.floors.append([f"{column}{level}" for column in grid])
        for near, far in (*pairwise("ABCDEFA"), "BE"):
            drawn.add(f"{near}{level}", f"{far}{level}", "beam")
        along, across = (
            [
                drawn.add(f"{foot}{level - 1}", f"{head}{level}", "brace", brace=True, hinged=True)
                for foot, head in walls
            ]
            for walls in (("AB", "CB", "FE", "DE"), ("AF", "DC"))
        )
        drawn.panels += [along + across, along, across]
    for level in spread_over(1, storeys, rng.integers(3, storeys + 1)):
        drawn.sensors += [f"A{level}.x", f"A{level}.y", f"D{level}.y"]
    return drawn


STRUCTURES = {"mast": mast, "bridge": bridge, "building": building}


def write_model(drawn, folder):
    """The drawings as a Kingpost model, with one element a member."""
    nodes = pd.DataFrame.from_dict(drawn.nodes, orient="index", columns=list("xyz"))
    nodes = nodes.assign(mass=pd.Series(drawn.masses), fixed=pd.Series(drawn.supports))
    nodes.fillna({"mass": 0.0}).to_csv(folder / "nodes.csv", index_label="node")
    members = pd.DataFrame(drawn.members.values(), index=list(drawn.members))
    members["joints"] = np.where(members["hinged"], "hinged", "")
    members = members[["start", "end", "section", "joints"]]
    members.to_csv(folder / "members.csv", index_label="member")
    steel = {"E": MODULUS, "G": SHEAR_MODULUS, "density": DENSITY}
    model = {
        "nodes": "nodes.csv",
        "members": "members.csv",
        "joints": "rigid",
        "sections": {name: steel | each._asdict() for name, each in drawn.sections.items()},
    }
    if drawn.floors:
        model["floors"] = [{"nodes": floor} for floor in drawn.floors]
    (folder / "model.toml").write_text(tomli_w.dumps(model), "utf-8")
    return folder / "model.toml"
