"""What a channel measures, as its unit shows."""

from dataclasses import dataclass

from kingpost import units
from kingpost.errors import InputError


@dataclass(frozen=True)
class Quantity:
    """`order` is how often the displacement is differentiated; `to_si` multiplies the readings.

    `assumed` says that the unit did not tell.
    """

    name: str
    order: int
    to_si: float = 1.0
    assumed: bool = False


# Angles, and strains too, are pure numbers to Pint, so a unit's own words must show an angle.
_LINEAR = {
    "m/s**2": ("acceleration", 2),
    "m/s": ("velocity", 1),
    "m": ("displacement", 0),
    "strain": ("strain", 0),
}
_ANGULAR = {
    "rad/s**2": ("angular acceleration", 2),
    "rad/s": ("angular velocity", 1),
    "rad": ("rotation", 0),
}
_ANGLES = ("rad", "deg", "arcsec")
# These follow the displacement, but no length stands for them: they stay as they were logged.
_PROPORTIONAL = {"Pa": "stress", "N": "force"}
_NOT_MOTION = ("", "count", "counts", "%", "ppm")  # pure numbers, which Pint would take for strain


def quantity_of(unit: str | None) -> Quantity:
    """A channel with no unit, or with one such as volts, is taken for an accelerometer."""
    unit = units.canonical(unit or "")
    known = _ANGULAR if any(word in unit.lower() for word in _ANGLES) else _LINEAR
    if unit in known:  # spares the wait for Pint
        return Quantity(*known[unit])
    for si_unit, (name, order) in known.items():
        if factor := _factor(unit, si_unit):
            return Quantity(name, order, factor)
    for si_unit, name in _PROPORTIONAL.items():
        if _factor(unit, si_unit):
            return Quantity(name, 0)
    return Quantity("acceleration", 2, assumed=True)


def _factor(unit: str, si_unit: str) -> float | None:
    if unit.lower() in _NOT_MOTION:
        return None
    try:
        return float(units.convert(1.0, unit, si_unit))
    except InputError:
        return None
