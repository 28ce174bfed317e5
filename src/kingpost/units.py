"""Units as loggers spell them. Pint is slow to load, so only a real conversion imports it."""

import math
import re
import unicodedata
from datetime import timedelta
from functools import cache, lru_cache
from typing import Any, TypeVar

from kingpost.errors import InputError

Values = TypeVar("Values")

# Whole units, by their spellings in lower case and without blanks, points or underscores.
_SPELLINGS = {
    "microstrain": "με ue μe μstrain ustrain microstrain microstrains micro-strain μm/m um/m"
    " μin/in uin/in 微应变 μst ust μeps ueps",
    "nanostrain": "nε nanostrain",
    "strain": "ε strain m/m mm/mm in/in",
    "millistrain": "mε mm/m millistrain ‰",
    "degC": "°c oc c degc degreec degreesc celsius degreescelsius °celsius 摄氏度 °с",
    "degF": "°f of f degf degreef degreesf fahrenheit degreesfahrenheit",
    "kelvin": "k °k degk kelvin",
    "standard_gravity": "g gs g's gn",
    "millig": "mg milli-g",
    "microg": "μg ug micro-g",
    "m/s**2": "m/s/s m/s2 m/sec2 ms-2 ms^-2 mps2",
    "cm/s**2": "gal",  # Pint would read a gallon.
    "in/s": "ips",
    "Hz": "hz hertz cps гц",
    "1/min": "cpm cycles/min cyclesperminute",
    "rpm": "rev/min revs/min r/min u/min tr/min revolutionsperminute",
    "mV/V": "mv/v mvperv mvv mv/volt",
    "μV/V": "μv/v uv/v μvperv uvperv uvv",
    "%": "percent pct %strain",
    "lbf/ft**2": "psf",
    "knot": "knot knots kts",
    "km/h": "kph kmh",
    "arcsec": "arcsec arcsecs arcsecond arcseconds arc-sec",
    "gon": "gon",
    "milligon": "mgon",
    "ohm": "ω ohm ohms",
    "kiloohm": "kω kohm kohms",
    "volt": "v volt volts",
    "degree": "° deg degree degrees",
    "digit": "digit digits dg",
    "tonne": "t tonne tonnes",
}
# The same for units that may also be part of a product or quotient.
_FACTOR_SPELLINGS = {
    "μm": "μm um micron microns micrometre micrometres micrometer micrometers мкм 微米",
    "mm": "mm millimetre millimetres millimeter millimeters мм 毫米",
    "cm": "cm centimetre centimetres centimeter centimeters см 厘米",
    "m": "metre metres meter meters м 米",
    "in": "in inch inches",
    "ft": "ft foot feet",
    "thou": "mil mils",  # Pint would read an angle.
    "s": "sec secs second seconds с",
    "N": "newton newtons",
    "kN": "kn kilonewton kilonewtons кн",
    "kip": "kip kips",
    "lb": "lb lbs",
    "kg": "kg",
    "Pa": "pa pascal pascals",
    "kPa": "kpa кпа",
    "MPa": "mpa мпа",  # No structure is loaded in millipascals.
    "GPa": "gpa",
    "psi": "psi psig",
    "ksi": "ksi",
    "kHz": "khz",
    "rpm": "rpm",
    "rad": "rad radian radians",
    "deg": "° deg degree degrees",
    "kN*m": "knm",
    "kN*mm": "knmm",
    "kN*cm": "kncm",
    "N*mm": "nmm",
    "MN*m": "mnm",
    "kg*m": "kgm",
}
_MEANINGS = {word: unit for unit, words in _SPELLINGS.items() for word in words.split()}
_FACTORS = {word: unit for unit, words in _FACTOR_SPELLINGS.items() for word in words.split()}
_BY_CASE = {"Mg": "tonne", "Nm": "N*m", "NM": "N*m"}
_DEFINITIONS = (
    "strain = 1",
    "gon = 0.9 * degree",
    "millig = 1e-3 * standard_gravity",
    "microg = 1e-6 * standard_gravity",
    "digit = [vibrating_wire_digit]",
)
# What a unit stands for where its first meaning has the wrong dimensions.
_SECOND_MEANINGS = {"standard_gravity": "gram", "millig": "milligram", "lb": "lbf"}

# Pint evaluates arithmetic, so it is given only products of powers of names.
_EXPRESSION = re.compile(r"(1 ?/)?[^\W\d]+(\*\*-?\d)?( ?[*/ ] ?[^\W\d]+(\*\*-?\d)?){0,4}")
_VOLTAGE_RATIO = re.compile(r"[mμun]?v(olts?)? ?/ ?v(olts?)?", re.IGNORECASE)
_UNCALIBRATED = re.compile(r"(?i)\b(counts?|lsb|db)\b")
_TON = re.compile(r"(?i)\btons?\b")
_SLOPE = re.compile(r"[mμu]m ?/ ?m")

# A power of ten that multiplies a unit: ×10^-6, 10^-3 mm, 0.1 mm, 1/100 s or mm x 1e-3.
# A plain number is left out, since in "Wind (10 m)" or "T (0.1 m)" it is a place.
_POWER = r"(?:10(?:\^|\*\*)\(?|1[eE]\+?|(?<=[x×*])10(?=-)|(?<=[x×*] )10(?=-))(?P<power>{}\d\d?)\)?"
_SCALED = (
    re.compile(rf"[x×*]? ?{_POWER.format('-?')}[ *]*(?P<unit>\D.*)"),
    re.compile(r"10(?P<power>-\d) ?(?P<unit>[^\d.,-].*)"),
    re.compile(r"[x×*]? ?(?P<tenths>0[.,]0*1) ?(?! ?(m|in|ft|Hz)$)(?P<unit>\D.*)"),
    re.compile(r"[x×*]? ?(?P<tenths>1/10+) ?(?P<unit>\D.*)"),
    re.compile(rf"(?P<unit>\D*?) ?[x×*]? ?{_POWER.format('-')}"),
)
# "mm x 1000" is a unit, but does not say whether the numbers have been multiplied or must be.
_TIMES_A_NUMBER = re.compile(r"(?P<unit>.*?) ?[x×*] ?(10+|10\^\d|1[eE]\+?\d)")
_SUPERSCRIPTS = re.compile("(?<=10)(?=[⁻¹²³⁴-⁹])")

# What tells a row of units, or a bracket in a heading, from a name or a remark.
_COMMON = re.compile(
    r"(([munμcdkgh]?(m|s|n|pa|g|v|a|w|l|hz|rad|bar|nm|deg|ohm)|in|ft|thou|lbf?|kip|[kp]si|dan|kgf"
    r"|tf|tons?|h|hr|min|day|d|t|%|%rh|ppm|db|rpm|mph|counts?|pm|arcsec|arcmin|degc|1|[mc]?mh2o"
    r"|mmhg)(\*\*-?\d)?([*/ ]|$))+"
)
_DAMPING = re.compile(r"(?i)% ?(of )?crit\w*\.?|log(arithmic|\.)?[ _-]?dec\w*\.?")
_LONGEST_UNIT = 15
_HEADINGS = [
    re.compile(form, re.DOTALL)
    for form in (
        r"(.+)[(\[（【{]([^()\[\]]+)[)\]）】}]",
        r"(.+?)(?: /|,| in) (.+)",
        r"(.+?) ?([°℃℉µμ]\S*)",
    )
]
_BRACKET = re.compile(r"[(\[<{]([^()\[\]<>{}]+)[)\]>}]")
# What loggers add to a name after its unit.
_STATISTIC = re.compile(r"(?i)[_ .-](avg|mean|min|max|std|smp|rms)$")
# Endings of a name that can only be a unit. A lone g is one only after an acceleration, and a
# lone C or F only after a temperature.
_SUFFIX = re.compile(
    r"[_ .-](mm|cm|um|ue|mrad|urad|gal|mps2|c?m/s\^?[2²]|mm/s"
    r"|(?i:microstrain|ustrain|kn|[kmg]pa|psi|ksi|hz|ohms?|deg_?[cf]|kips?|lbf"
    r"|[mu]v(?:/|_|_?per_?)?v))$"
    r"|^(?i:acc\w*|a_?[xyz])[_ ](m?g)$"
    r"|(?i:temp(?:erature)?)\d*[_ ]([CFcf])$"
    r"|(?<!\d)[_ ](ft|inch(?:es)?|deg)$"  # After a number, as in SG_45_deg, these are a place.
)
_SECONDS = {
    1e-9: "ns nanosecond",
    1e-6: "us μs usec μsec microsecond micro",
    1e-3: "ms msec millisecond millisec milli 毫秒 мс",
    1: "s sec second seconde segundo sek sekunde sekunden 秒 с сек",
    60: "min minute minuten minuto 分钟 мин",
    3600: "h hr hour std stunden 小时 ч",
    86400: "d day tage jour 天",
    604800: "w wk week",
}
_LENGTHS = {word: float(size) for size, words in _SECONDS.items() for word in words.split()}


@lru_cache(65536)
def canonical(unit: str) -> str:
    """One spelling for each unit, so that two can be compared without loading Pint."""
    scale, text = _split_scale(unit)
    if scale != 1:
        return f"{scale:.0e} {canonical(text)}".strip()
    folded = re.sub(r"[ _.]", "", text).lower()
    if known := _BY_CASE.get(text) or _MEANINGS.get(folded):
        return known
    text = re.sub(r"(?<=[^\W\d_])[.-](?=[^\W\d_])", "*", text.removesuffix("."))
    text = re.sub(r"(?<=[^\W\d_])\^?(-?\d)\b", r"**\1", text)
    return re.sub(r"°(?!\w)|[^\W\d_]+", lambda factor: _factor(factor[0]), text)


def _factor(word: str) -> str:
    return _BY_CASE.get(word) or _FACTORS.get(word.lower(), word)


def _split_scale(unit: str) -> tuple[float, str]:
    """The power of ten in a unit such as `10^-3 mm`, and the rest in ordinary characters."""
    text = unicodedata.normalize("NFKC", _SUPERSCRIPTS.sub("^", unit).replace("º", "°")).strip()
    text = text.replace("·", "*").replace("⋅", "*").replace("−", "-")
    for form in _SCALED:
        if match := form.fullmatch(text):
            if power := match.groupdict().get("power"):
                return 10.0 ** int(power), match["unit"].strip()
            return 10.0 ** -match["tenths"].count("0"), match["unit"].strip()
    return 1.0, text


@lru_cache(65536)
def is_unit(text: str) -> bool:
    """Whether the text is a unit that is in common use, and not a name or a remark."""
    scale, rest = _split_scale(text)
    if scale != 1:
        return not rest or is_unit(rest)
    if multiplied := _TIMES_A_NUMBER.fullmatch(rest):
        return is_unit(multiplied["unit"])
    if _DAMPING.fullmatch(text):
        return True
    unit = canonical(text)
    return unit in _SPELLINGS or (
        len(unit) <= _LONGEST_UNIT and bool(_COMMON.fullmatch(unit.lower()))
    )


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
    without_remark = _STATISTIC.sub("", re.sub(r" ?\([^()]*\)$", "", heading))
    if unit := split_unit(heading)[1] or split_unit(without_remark)[1]:
        return unit
    if suffix := _SUFFIX.search(_STATISTIC.sub("", heading)):
        return suffix[1] or suffix[2] or suffix[3] or suffix[4]
    for bracket in _BRACKET.findall(heading):
        first = re.split("[,;] | rms$", bracket)[0]
        # Amid a name, (NW), (2) and (min) are more likely a place, a number and a statistic.
        if is_unit(first) and not re.fullmatch(r"[A-Z\d]+|[^mg]", first) and not seconds_per(first):
            return str(first)
    return ""


def possible_unit(heading: str) -> str:
    """What may be a unit in a heading that surely states none: `in` in `gap_in`, or a bracket."""
    if worded := [text for text in _BRACKET.findall(heading) if not text.isdigit()]:
        return str(worded[-1])
    _, *endings = re.split("[_ ]", _STATISTIC.sub("", heading))
    return endings[-1] if endings and not endings[-1].isdigit() and is_unit(endings[-1]) else ""


def is_bridge_output(unit: str) -> bool:
    """Whether a unit is a ratio of voltages, such as mV/V."""
    return bool(_VOLTAGE_RATIO.fullmatch(canonical(_split_scale(unit)[1])))


def is_raw(unit: str) -> bool:
    """Whether a unit is that of a sensor's signal, and not of what the sensor measures."""
    electric = canonical(unit) in ("volt", "mV", "mA")
    return electric or is_bridge_output(unit) or bool(_UNCALIBRATED.search(unit))


def seconds_per(unit: str) -> float | None:
    """The length of a unit of time, such as `min` or `0.1 s`; None for any other word."""
    scale, word = _split_scale(unit)
    word = word.lower().removesuffix(".")
    length = _LENGTHS.get(word) or _LENGTHS.get(word.removesuffix("s"))
    return None if length is None else scale * length


def duration(text: str | float | timedelta) -> float:
    """Seconds in a period such as `10min`, `1.5 h` or `1d`. A number is seconds already."""
    if isinstance(text, timedelta):
        text = text.total_seconds()
    if not isinstance(text, str):
        text = f"{text:f}s"
    spelled = re.sub(r"(?<=\d)m$", "min", text.strip())
    match = re.fullmatch(r"(\d{1,9}\.?\d*|\.\d+)? *(\w+)", spelled)
    seconds = float(match[1] or 1) * (seconds_per(match[2]) or 0) if match else 0
    if not 1e-6 <= seconds < 1e10:
        raise InputError(f"'{text}' is not a period", remedy="Write it as in 30s, 10min, 1h or 1d")
    return seconds


def spell_duration(seconds: float) -> str:
    """Seconds in the largest unit that fits, as in `1.5 h`."""
    for size, unit in ((86400, "d"), (3600, "h"), (60, "min")):
        if seconds >= size:
            return f"{seconds / size:.4g} {unit}"
    return f"{seconds:.5g} s"


def convert(values: Values, source: str | None, target: str | None) -> Values:
    """`values` in the target unit. With either unit unstated, they are taken as they are."""
    if not source or not target or canonical(source) == canonical(target):
        return values
    scale, offset = _conversion(source, target)
    return values * scale + offset  # type: ignore[operator, return-value]


def convertible(unit: str, other: str) -> bool:
    """Whether `convert` takes the one to the other."""
    try:
        convert(1.0, unit, other)
    except InputError:
        return False
    return True


def disagree(unit: str, other: str) -> bool:
    """Whether two units measure the same quantity in different sizes, as m and mm do."""
    return convertible(unit, other) and not math.isclose(convert(1.0, unit, other), 1)


@lru_cache(1024)
def _conversion(source: str, target: str) -> tuple[float, float]:
    """The factor and then the offset that take a value from one unit to the other."""
    refusal = f"'{source}' cannot be converted to '{target}'"
    (source_scale, source_name), (target_scale, target_name) = map(_split_scale, (source, target))
    names = [canonical(source_name), canonical(target_name)]
    if is_bridge_output(source) != is_bridge_output(target):
        problem = f"{refusal} without the bridge type and gauge factor"
        raise InputError(problem, remedy="Scale the channel by its calibration first")
    if any(map(_UNCALIBRATED.search, names)):
        raise InputError(f"{refusal} without a calibration", remedy="Scale the channel first")
    start, end = _parse(names[0], source), _parse(names[1], target)
    if start.dimensionality != end.dimensionality:
        start, end = (
            _parse(_second_meaning(names[0]), source),
            _parse(_second_meaning(names[1]), target),
        )
    # An angle is a pure number to Pint, as strain is. But a slope in mm/m is an angle too.
    is_slope = _SLOPE.fullmatch(source_name) or target_name == "mm/m"
    if start.dimensionality != end.dimensionality or (
        _is_angle(start) != _is_angle(end) and not is_slope
    ):
        raise InputError(refusal, remedy="Check that this is the right channel, and its unit")
    quantity = _registry().Quantity
    offset = quantity(0.0, start).to(end).magnitude
    # Differences, since temperature scales do not share their zero.
    one_step = quantity(1.0, start) - quantity(0.0, start)
    scale = one_step.to((quantity(1.0, end) - quantity(0.0, end)).units).magnitude
    scale *= _per_cycle(end) / _per_cycle(start)
    return scale * source_scale / target_scale, offset / target_scale


def _second_meaning(name: str) -> str:
    return re.sub(r"\w+", lambda word: _SECOND_MEANINGS.get(word[0], word[0]), name)


def _is_angle(unit: Any) -> bool:
    return bool(_registry().get_root_units(unit)[1] == _registry().Unit("rad"))


def _per_cycle(unit: Any) -> float:
    """Pint takes a hertz as one radian a second, which would make 60 rpm 6.28 Hz."""
    return math.tau if _registry().get_root_units(unit)[1] == _registry().Unit("rad/s") else 1.0


def _parse(name: str, written: str) -> Any:
    """Pint's unit for a canonical name. No name is a pure number."""
    if _TON.search(name):
        remedy = "Write tonne, or tf for its weight; or give kip or kN"
        raise InputError(f"The unit '{written}' could be metric, short or long tons", remedy=remedy)
    if _TIMES_A_NUMBER.fullmatch(name):
        problem = f"'{written}' does not say whether the numbers are multiplied, or must be"
        raise InputError(problem, remedy="Write the size of one count, as in 10^-3 mm")
    try:
        if name in ("", "%") or _EXPRESSION.fullmatch(name):
            return _registry().Unit(name)
    except Exception:  # Pint's parser fails in many ways, down to bare assertions.
        pass
    remedy = "Write it as in mm, kN, MPa, m/s^2, g, microstrain or degC"
    raise InputError(f"The unit '{written}' is not known", remedy=remedy)


@cache
def _registry() -> Any:
    import pint

    registry: Any = pint.UnitRegistry(on_redefinition="ignore")
    for definition in _DEFINITIONS:
        registry.define(definition)
    return registry
