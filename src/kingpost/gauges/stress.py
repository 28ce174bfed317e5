"""Readings of strain gauges, as strain and stress."""

from collections import Counter
from collections.abc import Iterator
from contextlib import AbstractContextManager
from dataclasses import replace

import numpy as np
import pandas as pd

from kingpost import units
from kingpost.errors import InputError, blaming
from kingpost.gauges.gauge import COLDEST, HOTTEST, Gauge, Gauges
from kingpost.names import match_name
from kingpost.record import Record
from kingpost.words import counted

_READINGS = {"Hz": "hertz", "kHz": "hertz", "digit": "digits"}
_READINGS |= dict.fromkeys(("microstrain", "millistrain", "strain"), "microstrain")
# By judgement.
_LARGEST_MICROSTRAIN = 10_000  # From the zero. A vibrating wire's range is about 3,000.
_READ_TOGETHER = (
    0.6  # Share of a gauge's readings with a temperature, if the two are read together.
)
_MOST_FORMULAS = 20  # That the notes spell out.

# The axes of `find_ends`.
_FIRST, _LAST = 0, 1
_SECONDS, _STRAIN, _CELSIUS = 0, 1, 2


def thermistor(ohms: np.ndarray) -> np.ndarray:
    """°C of a 3 kΩ thermistor, by the Steinhart-Hart equation."""
    log = np.log(np.where(ohms > 1, ohms, np.nan))
    return 1 / (1.4051e-3 + 2.369e-4 * log + 1.019e-7 * log**3) - 273.15


def find_ends(record: Record, gauges: Gauges, known: np.ndarray | None = None) -> np.ndarray:
    """Each gauge's first and last valid reading, in the record and among those already `known`.

    The axes are [gauge, first | last, seconds | microstrain | °C]. A zero of "first", and the
    strain that a replacement carries over, come from these.
    """
    ends = np.full((len(gauges.members), 2, 3), np.nan) if known is None else known.copy()
    seconds = record.seconds
    for own, (gauge, strain, heat) in zip(ends, _readings(record, gauges), strict=True):
        valid = np.flatnonzero(~np.isnan(strain + heat if gauge.thermal else strain))
        if not len(valid):
            continue
        first, last = valid[0], valid[-1]
        is_new = np.isnan(own[_FIRST, _SECONDS])
        if is_new or seconds[first] < own[_FIRST, _SECONDS]:
            own[_FIRST] = seconds[first], strain[first], heat[first]
        if is_new or seconds[last] > own[_LAST, _SECONDS]:
            own[_LAST] = seconds[last], strain[last], heat[last]
    return ends


def convert(
    record: Record,
    gauges: Gauges,
    ends: np.ndarray | None = None,
    *,
    check: bool = False,
    regardless: bool = False,
) -> Record:
    """The gauges' channels replaced by their outputs, and their temperatures put in °C.

    For a slice of a longer record, give the whole record's `ends`. `check` refuses a gauge that
    is out of range throughout, as it is if its zero is in the wrong unit. With `regardless`, a
    reading that lacks its temperature is converted as if at that of the zero.
    """
    if ends is None and gauges.needs_history:
        ends = find_ends(record, gauges)
    ends = np.zeros((len(gauges.members), 2, 3)) if ends is None else ends
    columns: dict[str, np.ndarray] = {}
    stated, formulas = {}, Counter[str]()
    carried = 0.0  # The strain at the end of the gauge before, which a replacement goes on from.
    for own, (gauge, strain, heat) in zip(ends, _readings(record, gauges), strict=True):
        if gauge.carried is not None:
            carried = gauge.carried
        elif gauge.label not in columns:
            carried = 0.0
        with _blamed(gauge, gauges):
            zero = own[_FIRST, _STRAIN] if gauge.zero == "first" else _zero(gauge, record)
            if check and not (gauge.zero == "first" and np.isnan(zero)):
                _check(gauge, strain[~np.isnan(strain)] - zero, carried)
        zero_heat = (
            own[_FIRST, _CELSIUS] if gauge.zero_temperature is None else gauge.zero_temperature
        )
        warming = np.nan_to_num(heat - zero_heat) if regardless else heat - zero_heat
        output = _corrected(gauge, strain - zero, warming) + carried
        if gauge.output == "stress":
            output = output * ((gauge.megapascals or 0) * 1e-6)
        columns[gauge.label] = np.where(np.isnan(output), columns.get(gauge.label, np.nan), output)
        stated[gauge.label] = "MPa" if gauge.output == "stress" else "µε"
        formulas[_formula(gauge, record)] += 1
        last_change, last_warming = own[_LAST, _STRAIN] - zero, own[_LAST, _CELSIUS] - zero_heat
        carried += float(_corrected(gauge, last_change, last_warming))
    told = [f"{counted(count, 'gauge')}: {formula}." for formula, count in formulas.items()]
    record = replace(record, notes=(*record.notes, *told[:_MOST_FORMULAS]))
    return _with_others(record, gauges, columns, stated)


def _check(gauge: Gauge, changes: np.ndarray, carried: float) -> None:
    if len(changes) and not (np.abs(changes) < _LARGEST_MICROSTRAIN).any():
        problem = f"Every reading is over {_LARGEST_MICROSTRAIN:,} µε from the zero, {gauge.zero}"
        raise InputError(problem, remedy="Give the zero as the channel itself read it")
    if len(changes) and np.isnan(carried):
        problem = f"The record has no reading of the gauge that was replaced on {gauge.start}"
        raise InputError(problem, remedy="Add those readings, or give the strain as 'carried'")


def _corrected(gauge: Gauge, change: np.ndarray, warming: np.ndarray) -> np.ndarray:
    """Microstrain since the zero, from the change of the reading and of its temperature."""
    return change * gauge.batch_factor + (gauge.thermal * warming if gauge.thermal else 0)


def _formula(gauge: Gauge, record: Record) -> str:
    """What is done to the gauge's readings, for a note."""
    strain = "B ΔR"
    if gauge.thermal:
        strain += f" {'+' if gauge.thermal > 0 else '-'} {abs(gauge.thermal):.4g} µε/°C × ΔT"
    kind = _reading(gauge, record)
    source = f"from {kind}"
    if kind == "microstrain" and gauge.gauge_factor:
        source += ", where the logger has applied the gauge factor"
    if gauge.zero == "first":
        source += ", with the first reading as zero"
    if gauge.output != "stress":
        return f"{gauge.output} strain = {strain}, {source}"
    modulus = (gauge.megapascals or 0) / 1e3
    if gauge.formula == "wan-ni":
        source += f", by Wan and Ni's formula for a {gauge.restraint} member"
    return f"stress in {gauge.material} = {modulus:g} GPa × ({strain}), {source}"


def _with_others(
    record: Record, gauges: Gauges, columns: dict[str, np.ndarray], stated: dict[str, str]
) -> Record:
    """A record of the gauges' `columns`, in the units `stated`, and then the other channels."""
    known, notes = record.channels, list(record.notes)
    used = {match_name(gauge.channel, known, "channel") for gauge in gauges.members}
    heated = {
        match_name(gauge.temperature, known, "channel"): gauge
        for gauge in gauges.members
        if gauge.temperature
    }
    kept = {}
    for heading in (name for name in known if name not in used):
        name = heading
        values, unit = record.frame[name].to_numpy(), record.units.get(name, "")
        if name in heated:
            celsius = _celsius(heated[name], record)
            if lost := int(np.isnan(celsius).sum() - np.isnan(values).sum()):
                notes.append(
                    f"'{name}': {lost:,} outside {COLDEST} to {HOTTEST} °C, taken as missing."
                )
            if not unit and not heated[name].temperature_unit:
                notes.append("Temperatures that state no unit are taken to be in °C.")
            if units.canonical(unit) != "degC":  # The old unit must not stay in the name.
                name = units.split_unit(name)[0]
                name = f"{name} (°C)" if name in columns else name
            values, unit = celsius, "°C"
        if name in columns:
            problem = f"A gauge and another channel are both named '{name}'"
            raise InputError(problem, file=gauges.file, remedy="Give the gauge another 'name'")
        columns[name], stated[name], kept[heading] = values, unit, name
    table = np.array(list(columns.values())).T
    frame = pd.DataFrame(table, record.frame.index, list(columns), copy=False)
    stated = {name: unit for name, unit in stated.items() if unit}
    return replace(
        record,
        frame=frame,
        units=stated,
        notes=tuple(dict.fromkeys(notes)),
        sources=record.sources + gauges.sources,
        over_range=_over_range(record, gauges, kept),
    )


def _over_range(record: Record, gauges: Gauges, kept: dict[str, str]) -> dict[str, pd.Index]:
    """The record's times over range by new name. `kept` names the channels that are no gauge's."""
    found = {kept[name]: times for name, times in record.over_range.items() if name in kept}
    for gauge, replacement in _with_replacements(gauges):
        times = record.over_range.get(_channel(gauge.channel, record))
        if times is not None:
            times = times[_in_service(times, gauge, replacement, record)]
            found[gauge.label] = times.union(found.get(gauge.label, times))
    return {name: times for name, times in found.items() if len(times)}


def _blamed(gauge: Gauge, gauges: Gauges) -> AbstractContextManager[None]:
    return blaming(gauges.file, f"gauge '{gauge.label}'")


def _readings(record: Record, gauges: Gauges) -> Iterator[tuple[Gauge, np.ndarray, np.ndarray]]:
    """Each gauge's reading in microstrain, NaN outside its time of service, and its temperature."""
    frame = record.frame
    for gauge, replacement in _with_replacements(gauges):
        with _blamed(gauge, gauges):
            strain = _microstrain(frame[_channel(gauge.channel, record)].to_numpy(), gauge, record)
            if gauge.start or replacement:
                in_service = _in_service(frame.index, gauge, replacement, record)
                strain = np.where(in_service, strain, np.nan)
            heat = _celsius(gauge, record) if gauge.temperature else np.full(len(strain), np.nan)
        yield gauge, strain, _at_readings(heat, strain, record) if gauge.thermal else heat


def _with_replacements(gauges: Gauges) -> Iterator[tuple[Gauge, Gauge | None]]:
    """Each gauge, and any that replaces it."""
    for gauge, following in zip(gauges.members, [*gauges.members[1:], None], strict=True):
        yield gauge, following if following and following.label == gauge.label else None


def _in_service(
    times: pd.Index, gauge: Gauge, replacement: Gauge | None, record: Record
) -> np.ndarray:
    """Which times lie from the gauge's start up to that of its replacement."""
    inside = np.ones(len(times), bool)
    if gauge.start:
        inside &= times >= _start(gauge, record)
    if replacement:
        inside &= times < _start(replacement, record)
    return inside


def _channel(name: str, record: Record) -> str:
    known = [name] if name in record.frame.columns else record.channels
    return match_name(name, known, "channel")


def _start(gauge: Gauge, record: Record) -> pd.Timestamp:
    start = pd.Timestamp(gauge.start)
    if not record.dated:
        raise InputError("It has a start, but the record has no dates", remedy="Remove the start")
    if (start.tz is None) != (record.frame.index.tz is None):
        remedy = "Write it as in 2024-03-01T10:00:00" + ("+01:00" if start.tz is None else "")
        raise InputError(
            "Its start must state a zone if, and only if, the record has one", remedy=remedy
        )
    return start


def _reading(gauge: Gauge, record: Record) -> str:
    """What the gauge's channel holds: hertz, digits or microstrain."""
    unit = record.units.get(_channel(gauge.channel, record), "")
    evident = _READINGS.get(units.canonical(unit))
    if gauge.reading is None and evident is None:
        problem = f"Its channel's unit ({unit or 'none'}) does not show what it reads"
        raise InputError(problem, remedy="Add reading = 'hertz', 'digits' or 'microstrain'")
    if gauge.reading and gauge.reading != evident and units.is_unit(unit):
        problem = f"It reads {gauge.reading}, but its channel is in {unit}"
        raise InputError(problem, remedy="Correct the channel or the reading")
    return str(gauge.reading or evident)


def _zero(gauge: Gauge, record: Record) -> np.ndarray:
    """In microstrain. A calibration sheet may give digits for a gauge that is logged in hertz."""
    unit, kind = gauge.zero_unit or "", _reading(gauge, record)
    own = _READINGS.get(units.canonical(unit))
    if not unit:
        return _microstrain(np.array(gauge.zero), gauge, record)
    if own is None or (own == "microstrain") != (kind == "microstrain"):
        problem = f"Its zero is in {unit}, but it reads {kind}"
        raise InputError(problem, remedy="Give the zero as the channel itself read it")
    return _as_strain(np.array(gauge.zero), own, unit, gauge)


def _microstrain(values: np.ndarray, gauge: Gauge, record: Record) -> np.ndarray:
    unit = record.units.get(_channel(gauge.channel, record), "")
    unit = unit if units.canonical(unit) in _READINGS else ""
    return _as_strain(values, _reading(gauge, record), unit, gauge)


def _as_strain(values: np.ndarray, kind: str, unit: str, gauge: Gauge) -> np.ndarray:
    if kind == "microstrain":
        return units.convert(values, unit, "microstrain")
    if gauge.gauge_factor is None:
        remedy = "Give the µε in one digit (3.304 for a Geokon 4200)"
        raise InputError(f"It reads {kind}, so the key 'gauge_factor' is needed", remedy=remedy)
    digits = units.convert(values, unit, "Hz") ** 2 / 1000 if kind == "hertz" else values
    # A wire that does not answer is logged as zero.
    return np.where(values > 0, gauge.gauge_factor * digits, np.nan)


def _celsius(gauge: Gauge, record: Record) -> np.ndarray:
    """The gauge's temperatures in °C; NaN where they cannot be true."""
    name = _channel(str(gauge.temperature), record)
    values, own = record.frame[name].to_numpy(), record.units.get(name, "")
    own = own if units.is_unit(own) else ""
    unit = own or gauge.temperature_unit
    if own and units.canonical(own) != units.canonical(gauge.temperature_unit or own):
        problem = f"Its temperature_unit is {gauge.temperature_unit}, but '{name}' is in {own}"
        raise InputError(problem, remedy="Correct or remove the key")
    hint = "" if unit else units.possible_unit(name)
    if units.canonical(hint) in ("degF", "kelvin"):
        problem = f"'{name}' may be in {hint}, but does not say so plainly"
        raise InputError(problem, remedy="Add temperature_unit = 'degC', 'degF' or 'K'")
    if not unit and (values > HOTTEST).sum() > (values <= HOTTEST).sum():
        problem = f"'{name}' states no unit, and is too high to be in °C"
        raise InputError(problem, remedy="Add temperature_unit = 'ohm', 'K' or 'degF'")
    if units.canonical(unit or "") in ("ohm", "kiloohm"):
        celsius = thermistor(units.convert(values, unit, "ohm"))
    else:
        celsius = units.convert(values, unit, "degC")
    return np.where((celsius >= COLDEST) & (celsius <= HOTTEST), celsius, np.nan)


def _at_readings(heat: np.ndarray, strain: np.ndarray, record: Record) -> np.ndarray:
    """The latest temperature, for a thermometer that is read at other times than its gauge."""
    known, read = ~np.isnan(heat), ~np.isnan(strain)
    if known.sum() < 2 or (known & read).sum() > _READ_TOGETHER * read.sum():
        return heat
    seconds = record.seconds
    latest = np.maximum.accumulate(np.where(known, np.arange(len(heat)), 0))
    fresh = seconds - seconds[latest] < 0.999 * np.median(np.diff(seconds[known]))
    return np.where(fresh, heat[latest], np.nan)


def add_principal_stresses(record: Record, gauges: Gauges) -> Record:
    """For each rosette, the greater and lesser principal stress and the angle of the greater.

    This comes after any averaging: the mean of angles on either side of 90° is meaningless.
    """
    columns, stated = {}, dict(record.units)
    for name, arms in gauges.rosettes.items():
        along, diagonal, across = (
            record.frame[arms[angle].label].to_numpy() for angle in (0, 45, 90)
        )
        poisson = arms[0].poisson or 0
        stretch, shear = along - across, 2 * diagonal - along - across
        centre = (along + across) / (2 * (1 - poisson))
        radius = np.hypot(stretch, shear) / (2 * (1 + poisson))
        angle = np.degrees(np.arctan2(shear, stretch)) / 2
        for part, values, unit in (
            ("major", centre + radius, "MPa"),
            ("minor", centre - radius, "MPa"),
            ("angle", angle, "°"),
        ):
            columns[f"{name}_{part}"], stated[f"{name}_{part}"] = values, unit
    if not columns:
        return record
    if taken := columns.keys() & set(record.channels):
        problem = f"There is a channel '{min(taken)}' already"
        raise InputError(problem, file=gauges.file, remedy="Rename the rosette")
    frame = pd.concat([record.frame, pd.DataFrame(columns, record.frame.index)], axis=1)
    return replace(record, frame=frame, units=stated)
