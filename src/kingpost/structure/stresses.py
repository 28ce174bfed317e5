"""The stresses in beams under a model's load cases."""

from collections.abc import Callable, Iterable

import numpy as np

from kingpost.structure.assembled import Structure
from kingpost.structure.members import PLANES, floored, gauss_points
from kingpost.structure.model import Factors
from kingpost.structure.prestressing import balanced, case_forces
from kingpost.structure.statics import checked_case, solver
from kingpost.structure.tapers import sections_at

# Radii of gyration from the centroid to the outer fibre, where a section gives no modulus. By
# judgement: an I section's weak axis has about 2, a solid bar 1.7 and its strong axis 1.2.
_FIBRE_RADII = 2.0
_PLACES = np.linspace(0, 1, 9)  # Between them, a span's moment is under 2% larger.
_GAUSS_POINTS = 4  # Two are exact for a prismatic beam, and the rest are for a taper.


def member_stresses(
    structure: Structure, factors: Factors | None, load_case: str, *, area_lost: bool = False
) -> np.ndarray:
    """Each beam's largest normal stress in Pa, with the sign of its axial force; NaN for others.

    It is sought along the whole beam, which its own weight also bends and stretches.
    With `area_lost`, a member's factor is the share of its section that is left to carry the load.
    """
    stresses = stress_solver(structure, [load_case], area_lost=area_lost)
    return stresses(factors or Factors.ones(structure))[0]


def stress_solver(
    structure: Structure, load_cases: Iterable[str], *, area_lost: bool = False
) -> Callable[[Factors], np.ndarray]:
    """From factors to `member_stresses` [case, member], for use on many draws of the factors."""
    members, beams = structure.system.members, np.flatnonzero(structure.is_beam)
    sections = np.stack([sections_at(structure, beams, place) for place in _PLACES])
    per_moment = np.stack([stress_per_moment(sections, axis) for axis in "zy"], axis=-1)
    between_ends = np.stack([1 - _PLACES, -_PLACES])

    def under(name: str) -> Callable[[Factors, np.ndarray, Callable], np.ndarray]:
        weights = _own_weights(structure, name)
        free_sag = members.patterns @ _free_turns(structure, weights)[..., None]
        in_span = np.stack([_span_moments(structure, weights, at)[beams, 1:] for at in _PLACES])
        hanging = np.outer(0.5 - _PLACES, (weights[:, 0] * structure.lengths)[beams])

        def largest(factors: Factors, stiffness: np.ndarray, solve: Callable) -> np.ndarray:
            sagging = free_sag / floored(factors.members)[:, None, None, None]
            loads = case_forces(structure, structure.system, factors, name)
            if not structure.consistent_mass:  # A consistent mass's weight has these end moments.
                held = np.einsum("mbif,mbic->mf", members.deformations, stiffness @ sagging)
                loads = loads + np.bincount(members.freedoms.ravel(), held.ravel(), len(loads))
            motions = balanced(structure, structure.system, factors, loads, solve(loads))
            forces = stiffness @ (members.deform(motions[:, None]) - sagging)
            ends = (members.patterns.mT @ forces)[beams, 1:, :, 0]
            moments = np.einsum("bpe,ex->xbp", ends, between_ends) + in_span
            about_z, about_y = np.moveaxis(np.abs(moments) * per_moment, -1, 0)
            bending = np.where(sections["round"], np.hypot(about_y, about_z), about_y + about_z)
            axial = forces[beams, 0, 0, 0] + hanging
            sizes = np.abs(axial) / sections["A"] + bending  # [place, beam]
            return np.copysign(sizes, axial)[sizes.argmax(axis=0), np.arange(len(beams))]

        return largest

    cases = [under(checked_case(structure, name)) for name in load_cases]

    def stresses(factors: Factors) -> np.ndarray:
        stiffness, solve = members.stiffness(factors), solver(structure, factors)
        found = np.full((len(cases), len(structure.members)), np.nan)
        found[:, beams] = [largest(factors, stiffness, solve) for largest in cases]
        return found / floored(factors.members) if area_lost else found

    return stresses


def stress_per_moment(section: np.ndarray, axis: str) -> np.ndarray:
    """One over the section's modulus about an axis; zero where it does not bend."""
    with np.errstate(divide="ignore", invalid="ignore"):
        estimated = _FIBRE_RADII / np.sqrt(section[f"I{axis}"] * section["A"])
        found = np.where(section[f"W{axis}"] > 0, 1 / section[f"W{axis}"], estimated)
    return np.where(np.isfinite(found), found, 0.0)


def _own_weights(structure: Structure, case: str) -> np.ndarray:
    """[member, local axis]: each beam's mean weight per length. A stay's hangs from its nodes."""
    weights = np.zeros((len(structure.members), 3))
    beams = np.flatnonzero(structure.is_beam & (structure.cables < 0))
    gravity = structure.axes[beams] @ structure.load_cases[case].gravity
    weights[beams] = gravity * sections_at(structure, beams, 0.5)["mass"][:, None]
    return weights


def _span_moments(structure: Structure, weights: np.ndarray, place: float) -> np.ndarray:
    """[member, pair]: the moments of those weights in a simple span, at a share of its length."""
    moments = np.zeros(weights.shape)
    for pair, _, across, sign, _, _ in PLANES:
        moments[:, pair] = sign * weights[:, across] * structure.clear_lengths**2
    return moments * place * (1 - place) / 2


def _free_turns(structure: Structure, weights: np.ndarray) -> np.ndarray:
    """[member, pair, end]: how far the ends of that simple span turn, by virtual work."""
    turns, beams = np.zeros((len(weights), 3, 2)), np.flatnonzero(weights.any(axis=1))
    for place, share in zip(*gauss_points(_GAUSS_POINTS), strict=True):
        section = sections_at(structure, beams, place)
        moments = (_span_moments(structure, weights, place).T * structure.clear_lengths)[:, beams]
        for pair, _, _, _, inertia, _ in PLANES:
            bend = np.nan_to_num(moments[pair] / (section["E"] * section[inertia]))
            turns[beams, pair] += share * np.outer(bend, [1 - place, -place])
    return turns
