"""The gauge file: TOML, a table, or TOML that names a table and gives its defaults."""

import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from datetime import datetime
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd
from pydantic import field_validator, model_validator

from kingpost import settings, tables, units
from kingpost.errors import InputError, blaming
from kingpost.files import PathLike
from kingpost.gauges.gauge import Gauge, Gauges
from kingpost.tables import cells

_NUMBERS = {"gauge_factor", "batch_factor", "zero", "zero_temperature", "wire_expansion"}
_NUMBERS |= {"expansion", "modulus", "carried", "angle", "poisson"}
# Columns of a table that describe a gauge, and have no bearing on its readings.
_DESCRIPTIVE = re.compile(
    "notes?|remarks?|comments?|description|serial.*|model|make|location|position|level|section"
    "|member|site|cable|id|no.?|installed.*"
)
# What these columns are put in.
_TABLE_UNITS = {"modulus": "MPa", "zero_temperature": "degC", "carried": "microstrain"}


class _Entry(NamedTuple):
    """One gauge's keys as written, and where."""

    file: Path | None
    place: str
    keys: Mapping[str, Any]


class GaugeFileKeys(settings.Settings):
    """Gauges, listed here or in a table. Any other key is a default for all of them."""

    gauge: tuple[dict[str, Any], ...] = ()
    table: settings.RelativePath | None = None
    defaults: dict[str, Any] = {}

    @model_validator(mode="before")
    @classmethod
    def _match_keys(cls, written: Any) -> Any:
        defaults = settings.match_keys(written, [*Gauge.model_fields, "gauge", "gauges", "table"])
        listed = [
            *settings.as_list(defaults.pop("gauge", [])),
            *settings.as_list(defaults.pop("gauges", [])),
        ]
        if not all(isinstance(keys, Mapping) for keys in listed):
            raise ValueError("'gauge' is not a list of gauges. Start each with [[gauge]]")
        return {"gauge": listed, "table": defaults.pop("table", None), "defaults": defaults}

    @field_validator("table", mode="before")
    @classmethod
    def _on_any_system(cls, path: Any) -> Any:
        return None if path is None else str(path).replace("\\", "/")


def read_gauges(
    source: PathLike | Mapping[str, Any] | Sequence[Mapping[str, Any]] | pd.DataFrame | Gauges,
) -> Gauges:
    """Checked gauges from a gauge file, its keys, a list of each gauge's keys, or a table."""
    if isinstance(source, Gauges):
        return source
    if isinstance(source, pd.DataFrame):
        return _checked(_table_rows(source, None), {}, ())
    if isinstance(source, Mapping | list | tuple):
        written = source if isinstance(source, Mapping) else {"gauge": source}
        return _from_keys(settings.check(GaugeFileKeys, written), None)
    if not (path := Path(source)).is_file():  # type: ignore[arg-type]
        raise InputError("There is no such gauge file", file=path, remedy="Check the path")
    if path.suffix.lower() == ".toml":
        return _from_keys(settings.check(GaugeFileKeys, settings.read_toml(path), path), path)
    return _checked(_table_rows(path, path), {}, (path,))


def _from_keys(keys: GaugeFileKeys, file: Path | None) -> Gauges:
    entries = [_Entry(file, f"gauge {at}", own) for at, own in enumerate(keys.gauge, 1)]
    if keys.table:
        entries += _table_rows(keys.table, keys.table)
    if not entries and keys.defaults:
        entries = [_Entry(file, "", {})]  # The defaults alone are one gauge.
    return _checked(entries, keys.defaults, tuple(filter(None, (file, keys.table))))


def _table_rows(source: Path | pd.DataFrame, file: Path | None) -> list[_Entry]:
    table = tables.read_table(source, "gauges")
    rows: dict[int, dict[str, Any]] = {row: {} for row in table.index}
    for heading in table.columns:
        key = "modulus" if heading == "e" else re.sub("[ -]", "_", heading)
        if _DESCRIPTIVE.fullmatch(key):
            continue
        for row, text in table[heading].items():
            if text:
                rows[row][key] = text
        if key in _NUMBERS:
            for row, keys in _numbers(table, heading, key, file).items():
                rows[row] |= keys
    return [_Entry(file, f"row {row}", keys) for row, keys in rows.items()]


def _numbers(
    table: pd.DataFrame, heading: str, key: str, file: Path | None
) -> dict[int, dict[str, Any]]:
    """By row, the keys that the numbers in a column give, with the unit of its heading."""
    numeric = table[table[heading].map(cells.kind) == "number"]
    if numeric.empty:
        return {}
    unit = table.attrs["units"].get(heading)
    if unit and "expansion" in key and re.search(r"(?i)fahrenheit|(deg|\b)f\b", unit):
        raise InputError(f"'{heading}' is per °F", file=file, remedy="Give it in µε/°C")
    numbers = tables.numbers(numeric, heading, file, unit=_TABLE_UNITS.get(key))
    if unit and key == "gauge_factor":
        strain = re.sub(r"(?i) ?(/|per) ?(digits?|dg)$", "", unit)
        with blaming(file, f"column '{heading}'"):
            numbers = units.convert(numbers, strain, "microstrain")
    found: dict[int, dict[str, Any]] = {}
    for row, number in zip(numeric.index, numbers.tolist(), strict=True):
        found[row] = {key: f"{number} MPa" if unit and key == "modulus" else number}
        if unit and key == "zero":
            found[row]["zero_unit"] = unit
    return found


def _checked(entries: list[_Entry], defaults: dict[str, Any], sources: tuple[Path, ...]) -> Gauges:
    file = sources[0] if sources else None
    by_name: dict[str, list[Gauge]] = defaultdict(list)
    for entry in entries:
        gauge = _gauge(entry, defaults)
        by_name[gauge.label].append(gauge)
    if not by_name:
        raise InputError("There are no gauges here", file=file, remedy="Add a row for each")
    with blaming(file):
        members = [gauge for alike in by_name.values() for gauge in _in_order_of_service(alike)]
        gauges = Gauges(tuple(members), sources)
        _check_rosettes(gauges)
    return gauges


def _gauge(entry: _Entry, defaults: dict[str, Any]) -> Gauge:
    try:
        own = settings.match_keys(entry.keys, Gauge.model_fields)
        return settings.check(Gauge, defaults | own, entry.file)
    except InputError as error:
        error.file, error.place = entry.file, ", ".join(filter(None, [entry.place, error.place]))
        raise


def _in_order_of_service(alike: list[Gauge]) -> list[Gauge]:
    """Gauges of one name, each followed by the one that replaced it."""
    name = alike[0].label
    if len({gauge.start for gauge in alike}) < len(alike):
        remedy = "Rename one, or give the replacement the time of its 'start'"
        raise InputError(f"Two gauges are named '{name}'", remedy=remedy)
    if len({(gauge.output, gauge.rosette, gauge.angle) for gauge in alike}) > 1:
        problem = f"The replacement of '{name}' has another output, rosette or angle"
        raise InputError(problem, remedy="Make them the same")
    return sorted(alike, key=lambda gauge: (gauge.start or datetime.min).replace(tzinfo=None))


def _check_rosettes(gauges: Gauges) -> None:
    for name, arms in gauges.rosettes.items():
        labels = {gauge.label for gauge in gauges.members if gauge.rosette == name}
        materials = {(arm.megapascals, arm.poisson) for arm in arms.values()}
        if len(labels) != 3 or len(arms) != 3 or len(materials) != 1:
            remedy = (
                "Give it one gauge at each of 0, 45 and 90, with one modulus and Poisson's ratio"
            )
            raise InputError(f"The rosette '{name}' is not complete", remedy=remedy)
