"""Units as loggers spell them. Pint is slow to load, so only a real conversion imports it."""

import math
import re
import unicodedata
from collections.abc import Mapping, Sequence
from datetime import timedelta
from functools import cache, lru_cache
from typing import Any, TypeVar

from kingpost.errors import InputError

Values = TypeVar("Values")

_TEMPERATURE = re.compile(
    r"temp|therm|温度|°\s*[cf]|℃|deg_?[cf]\b|^t[ab]?[\W_]*\d*$|^t_", re.IGNORECASE
)
_SPELLINGS = {
    "microstrain": "με ue μe μstrain ustrain microstrain microstrains μm/m um/m μin/in 微应变 μst",
    "strain": "ε strain m/m mm/mm in/in",
    "millistrain": "mε mm/m millistrain",
    "degC": "°c oc c degc degreec degreesc celsius degreescelsius 摄氏度",
    "degF": "°f of f degf degreef degreesf fahrenheit degreesfahrenheit",
    "kelvin": "k °k degk kelvin",
    "standard_gravity": "g gs g's gn",
    "millig": "mg",
    "microg": "μg ug",
    "m/s**2": "m/s/s m/s2 m/sec2 ms-2",
    "Hz": "hz hertz",
    "ohm": "ω ohm ohms",
    "kiloohm": "kω kohm kohms",
    "kN": "kn",
    "kPa": "kpa",
    "GPa": "gpa",
    "volt": "v volt volts",
    "degree": "° deg degrees",
    "digit": "digit digits dg",
    "tonne": "t",
}
_MEANINGS = {word: unit for unit, words in _SPELLINGS.items() for word in words.split()}
_DEFINITIONS = (
    "strain = 1",
    "millig = 1e-3 * standard_gravity",
    "microg = 1e-6 * standard_gravity",
    "digit = [vibrating_wire_digit]",
)
_EXPRESSION = re.compile(r"(1 ?/)?[^\W\d]+((\^|\*\*)-?\d)?( ?[*/ ] ?[^\W\d]+((\^|\*\*)-?\d)?){0,4}")

_VOLTAGE_RATIO = re.compile(r"[mμun]?v(olts?)? ?/ ?v(olts?)?", re.IGNORECASE)

# What tells a row of units, or a bracket in a heading, from a name or a remark.
_COMMON = re.compile(
    r"(([munμcdkgh]?(m|s|n|pa|g|v|a|w|l|hz|rad|bar|nm|deg|ohm)|in|inch(es)?|ft|mil|lbf?|kips?|[kp]si"
    r"|h|hr|min|sec|day|d|t|tonne|gal|%|%rh|ppm|db|rpm|mph|counts?|pm|arcsec|degc|°c?|1|с|мм|м|кн)"
    r"(\*\*-?\d)?([*/ ]|$))+"
)
_HEADINGS = [
    re.compile(form, re.DOTALL)
    for form in (
        r"(.+)[(\[（【{]([^()\[\]]+)[)\]）】}]",
        r"(.+?)(?: /|,| in) (.+)",
        r"(.+?) ?([°℃℉µμ]\S*)",
    )
]
_SECONDS = {
    1e-9: "ns nanosecond",
    1e-6: "us μs microsecond",
    1e-3: "ms msec millisecond milli",
    1: "s sec second sek 秒 с",
    60: "min minute",
    3600: "h hr hour",
    86400: "d day",
    604800: "w week",
}
_LENGTHS = {word: float(size) for size, words in _SECONDS.items() for word in words.split()}


def canonical(unit: str) -> str:
    """One spelling for each unit, so that two can be compared without loading Pint."""
    text = unicodedata.normalize("NFKC", unit.replace("º", "°")).strip().replace("·", "*")
    folded = re.sub(r"[ _.]", "", text).lower()
    if text == "Mg":
        return "tonne"
    if folded == "mpa":  # No structure is loaded in millipascals.
        return "MPa"
    return _MEANINGS.get(folded) or re.sub(r"(?<=[^\W\d_])\^?(-?\d)\b", r"**\1", text)


def guess_temperatures(names: Sequence[str], units: Mapping[str, str] | None = None) -> list[str]:
    """The channels that are temperatures by their unit or, with none, by their name."""
    stated = {name: canonical(unit) for name, unit in (units or {}).items() if unit}
    warm = {name for name, unit in stated.items() if unit in ("degC", "degF", "kelvin")}
    return [
        name for name in names if (name in warm if name in stated else _TEMPERATURE.search(name))
    ]


def is_unit(text: str) -> bool:
    unit = canonical(text)
    return unit in _SPELLINGS or (len(unit) < 16 and bool(_COMMON.fullmatch(unit.lower())))


@lru_cache(65536)
def split_unit(heading: str) -> tuple[str, str]:
    """The name and unit in a heading such as `Load (kN)`, `T [°C]` or `Weg / mm`."""
    for form in _HEADINGS:
        match = form.fullmatch(heading)
        if match and is_unit(match[2]) and not match[2].strip().isdigit():
            return match[1].strip(), match[2].strip()
    return heading, ""


def unit_of(heading: str) -> str:
    """A channel's unit, which may also end its name (`gap_mm`) or come before a remark."""
    suffix = re.search(
        r"[_ ](mm|um|ue|mrad|(?i:microstrain|kn|[kmg]pa|hz|ohms?|deg_?[cf]))$", heading
    )
    unit = split_unit(heading)[1] or split_unit(re.sub(r" ?\([^()]*\)$", "", heading))[1]
    return unit or (suffix[1] if suffix else "")


def seconds_per(unit: str) -> float | None:
    """The length of a unit of time, or None for any other word."""
    word = unicodedata.normalize("NFKC", unit).strip().lower()
    return _LENGTHS.get(word) or _LENGTHS.get(word.removesuffix("s"))


def duration(text: str | float | timedelta) -> float:
    """Seconds in a period such as `10min`, `1.5 h` or `1d`. A number is seconds already."""
    if isinstance(text, timedelta):
        text = text.total_seconds()
    if not isinstance(text, str):
        text = f"{text:f}s"
    match = re.fullmatch(
        r"(\d{1,9}\.?\d*|\.\d+)? *(\w+)", re.sub(r"(?<=\d)m$", "min", text.strip())
    )
    seconds = float(match[1] or 1) * (seconds_per(match[2]) or 0) if match else 0
    if not 1e-6 <= seconds < 1e10:
        raise InputError(f"'{text}' is not a period", remedy="Write it as in 30s, 10min, 1h or 1d")
    return seconds


def spell_duration(seconds: float) -> str:
    for size, unit in ((86400, "d"), (3600, "h"), (60, "min")):
        if seconds >= size:
            return f"{seconds / size:.4g} {unit}"
    return f"{seconds:.5g} s"


def convert(values: Values, source: str | None, target: str | None) -> Values:
    """`values` in the target unit. With either unit unstated, they are taken as they are."""
    if not source or not target or canonical(source) == canonical(target):
        return values
    if len({bool(_VOLTAGE_RATIO.fullmatch(canonical(unit))) for unit in (source, target)}) > 1:
        problem = f"'{source}' cannot be converted to '{target}' without the bridge's calibration"
        remedy = "Scale the channel by its bridge type and gauge factor first"
        raise InputError(problem, remedy=remedy)
    import pint

    registry, start, end = _registry(), _parse(source), _parse(target)
    try:
        offset = registry.Quantity(0.0, start).to(end).magnitude
        scale = (registry.Quantity(1.0, start) - registry.Quantity(0.0, start)).to(
            (registry.Quantity(1.0, end) - registry.Quantity(0.0, end)).units
        )
    except pint.PintError as error:
        remedy = "Check that this is the right channel, and its unit"
        raise InputError(f"'{source}' cannot be converted to '{target}'", remedy=remedy) from error
    return values * scale.magnitude * _per_cycle(end) / _per_cycle(start) + offset


def convertible(unit: str, other: str) -> bool:
    """Whether `convert` takes the one to the other."""
    try:
        convert(1.0, unit, other)
    except InputError:
        return False
    return True


def _per_cycle(unit: Any) -> float:
    """Pint takes a hertz as one radian a second, which would make 60 rpm 6.28 Hz."""
    return math.tau if _registry().get_root_units(unit)[1] == _parse("rad/s") else 1.0


def _parse(unit: str) -> Any:
    name = canonical(unit)
    try:
        # Pint evaluates arithmetic, so it sees only products of powers of names.
        if name == "%" or _EXPRESSION.fullmatch(name):
            return _registry().Unit(name)
    except Exception:  # Pint's parser fails in many ways, down to bare assertions.
        pass
    remedy = "Write it as in mm, kN, MPa, m/s^2, g, microstrain or degC"
    raise InputError(f"The unit '{unit}' is not known", remedy=remedy)


@cache
def _registry() -> Any:
    import pint

    registry: Any = pint.UnitRegistry(on_redefinition="ignore")
    for definition in _DEFINITIONS:
        registry.define(definition)
    return registry
