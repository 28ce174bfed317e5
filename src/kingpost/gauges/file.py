"""The gauge file: TOML, a table, or TOML that names a table and gives its defaults."""

import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import date, datetime
from functools import cached_property
from pathlib import Path
from typing import Any, Literal

import pandas as pd
from pydantic import Field, field_validator, model_validator

from kingpost import settings, tables, units
from kingpost.errors import InputError, nearest
from kingpost.files import PathLike
from kingpost.names import bare_name
from kingpost.tables import cells

# What a modulus can be, in MPa. It shows the unit of a bare number, and catches a wrong one.
_MODULI = {"steel": (140e3, 230e3), "concrete": (10e3, 80e3), None: (1e3, 500e3)}
# µε/°C. The wire is steel too, so a gauge on steel needs no temperature.
_STEEL_EXPANSION = 12.2
_SYNONYMS = {
    "hz": "hertz",
    "digit": "digits",
    "ue": "microstrain",
    "με": "microstrain",
    "load related": "load-related",
    "load_related": "load-related",
    "wan ni": "wan-ni",
}
_NUMBERS = {"gauge_factor", "batch_factor", "zero", "zero_temperature", "wire_expansion"}
_NUMBERS |= {"expansion", "modulus", "carried", "angle", "poisson"}
_WHEN_MISSING = {
    "material": "Say 'steel' or 'concrete'",
    "restraint": "Wan and Ni's formula needs it: say 'restrained' or 'free' (to expand)",
    "modulus": 'Give it as in "200 GPa"',
    "expansion": "Give the member's, in µε/°C",
    "temperature": "Name the channel with the gauge's temperature",
    "zero_temperature": "Give the temperature at the zero reading, in °C",
    "angle": "Give 0, 45 or 90",
    "poisson": "Give Poisson's ratio, such as 0.3",
    "rosette": "Name the rosette that this gauge is part of",
}
_DESCRIPTIVE = re.compile(
    "notes?|remarks?|comments?|description|serial.*|model|make|location|position|level|section"
    "|member|site|cable|id|no.?|installed.*"
)


class Gauge(settings.Settings):
    """One gauge, from its `start` until another of the same name replaces it."""

    channel: str
    name: str | None = None
    reading: Literal["hertz", "digits", "microstrain"] | None = None
    gauge_factor: float | None = None
    batch_factor: float = Field(1.0, gt=0)
    zero: float | Literal["first"]
    zero_unit: str | None = None
    temperature: str | None = None
    temperature_unit: str | None = None
    zero_temperature: float | None = Field(default=None, ge=-60, le=150)
    wire_expansion: float = Field(_STEEL_EXPANSION, ge=0, lt=50)
    expansion: float | None = Field(default=None, ge=1, lt=50)
    output: Literal["stress", "apparent", "actual", "load-related"] = "stress"
    material: Literal["steel", "concrete"] | None = None
    formula: Literal["load-related", "wan-ni"] = "load-related"
    restraint: Literal["restrained", "free"] | None = None
    modulus: float | str | None = None
    start: datetime | None = None
    carried: float | None = None
    rosette: str | None = None
    angle: Literal[0, 45, 90] | None = None
    poisson: float | None = Field(default=None, ge=0, lt=0.5)
    note: str = ""

    @field_validator("reading", "output", "material", "formula", "restraint", "zero", mode="before")
    @classmethod
    def _keyword(cls, word: Any) -> Any:
        if not isinstance(word, str):
            return word
        folded = bare_name(word).rstrip(".")
        return _SYNONYMS.get(folded, folded)

    @field_validator("channel", "name", "temperature", "rosette", mode="before")
    @classmethod
    def _text(cls, name: Any) -> Any:
        return str(name) if isinstance(name, int) else name

    @field_validator("start", mode="before")
    @classmethod
    def _moment(cls, moment: Any) -> Any:
        if isinstance(moment, date | None):
            return moment
        if not re.match(r"\d{4}[-/]\d\d[-/]\d\d", str(moment)):
            raise ValueError("Write the start year first, as in 2024-03-01 10:00")
        return str(moment).replace("/", "-")

    @field_validator("wire_expansion", "expansion", mode="before")
    @classmethod
    def _in_microstrain(cls, value: Any) -> Any:
        return value * 1e6 if isinstance(value, float) and 0 < value < 1e-4 else value

    @model_validator(mode="after")
    def _complete(self) -> "Gauge":
        stress = self.output == "stress"
        heated, arm = self.thermal != 0, self.rosette is not None
        for key, needed in {
            "material": stress,
            "restraint": stress and self.formula == "wan-ni",
            "modulus": stress,
            "expansion": self.strain == "load-related" and self.material != "steel",
            "temperature": heated,
            "zero_temperature": heated and self.zero != "first",
            "angle": arm,
            "poisson": arm,
            "rosette": self.angle is not None,
        }.items():
            if needed and getattr(self, key) is None:
                raise ValueError(f"The key '{key}' is missing. {_WHEN_MISSING[key]}")
        if self.rosette and not stress:
            raise ValueError("The gauges of a rosette must have output = 'stress'")
        if self.gauge_factor == 0:
            raise ValueError("The gauge factor is zero. Give the one on the calibration sheet")
        if stress and not self.megapascals:
            problem = f"A modulus of {self.modulus} is not that of {self.material}"
            raise ValueError(f'{problem}. Give it with its unit, as in "30 GPa"')
        return self

    @property
    def label(self) -> str:
        return self.name or units.split_unit(self.channel)[0]

    @property
    def strain(self) -> str:
        """The strain that is reported, or that is multiplied by the modulus."""
        if self.output != "stress":
            return self.output
        if self.formula == "load-related" or self.restraint == "free":
            return "load-related"
        return "actual" if self.material == "concrete" else "apparent"

    @property
    def thermal(self) -> float:
        """Microstrain to add for each degree of warming."""
        host = (self.expansion or _STEEL_EXPANSION) if self.strain == "load-related" else 0
        return 0.0 if self.strain == "apparent" else self.wire_expansion - host

    @cached_property
    def megapascals(self) -> float | None:
        """The modulus, if it can be this material's."""
        match = re.fullmatch(r"([\d.]+(?:[eE]\+?\d+)?) *(.*)", str(self.modulus).strip())
        if not match or (size := cells.number(match[1], "point")) is None:
            return None
        sizes = [1e3 * size] + ([] if match[2] else [size, size / 1e6])
        if match[2] not in ("", "GPa"):
            sizes = [units.convert(size, match[2], "MPa")]
        low, high = _MODULI[None if match[2] else self.material]
        return next((value for value in sizes if low <= value <= high), None)


@dataclass(frozen=True)
class Gauges:
    """`members` are in order of name and then start, so a replacement follows what it replaces."""

    members: tuple[Gauge, ...]
    sources: tuple[Path, ...] = ()

    @property
    def file(self) -> Path | None:
        return self.sources[0] if self.sources else None

    @property
    def rosettes(self) -> dict[str, dict[int, Gauge]]:
        found: dict[str, dict[int, Gauge]] = defaultdict(dict)
        for gauge in self.members:
            if gauge.rosette:
                found[gauge.rosette][gauge.angle or 0] = gauge
        return found

    @property
    def needs_history(self) -> bool:
        """Whether any zero comes from the record itself, and so from outside a slice of it."""
        labels = [gauge.label for gauge in self.members]
        return len(set(labels)) < len(labels) or any(
            gauge.zero == "first" for gauge in self.members
        )


def read_gauges(
    source: PathLike | Mapping[str, Any] | Sequence[Mapping[str, Any]] | pd.DataFrame | Gauges,
) -> Gauges:
    if isinstance(source, Gauges):
        return source
    if isinstance(source, pd.DataFrame):
        return _checked(_table_rows(source, None), {}, ())
    if isinstance(source, Mapping | list | tuple):
        return _from_keys(source if isinstance(source, Mapping) else {"gauge": source}, None)
    if not (path := Path(source)).is_file():  # type: ignore[arg-type]
        raise InputError("There is no such gauge file", file=path, remedy="Check the path")
    if path.suffix.lower() == ".toml":
        return _from_keys(settings.read_toml(path), path)
    return _checked(_table_rows(path, path), {}, (path,))


Entry = tuple[Path | None, str, dict[str, Any]]


def _from_keys(keys: Mapping[str, Any], file: Path | None) -> Gauges:
    defaults = _folded(keys, file)
    listed = settings.as_list(defaults.pop("gauge", None) or defaults.pop("gauges", []))
    table = defaults.pop("table", None)
    if not all(isinstance(item, Mapping) for item in listed):
        raise InputError(
            "'gauge' is not a list of gauges", file=file, remedy="Start each with [[gauge]]"
        )
    for key in defaults.keys() - Gauge.model_fields.keys():
        remedy = nearest(key, [*Gauge.model_fields, "gauge", "table"])
        raise InputError(f"Unknown key '{key}'", file=file, remedy=remedy)
    entries: list[Entry] = [
        (file, f"gauge {at}", _folded(item, file)) for at, item in enumerate(listed, 1)
    ]
    sources = [file] if file else []
    if table is not None:
        sources.append(path := (file.parent if file else Path()) / str(table).replace("\\", "/"))
        entries += _table_rows(path, path)
    return _checked(entries or ([(file, "", {})] if defaults else []), defaults, tuple(sources))


def _folded(keys: Mapping[str, Any], file: Path | None) -> dict[str, Any]:
    folded = {
        re.sub("[ -]", "_", str(key).strip().casefold()): value for key, value in keys.items()
    }
    if len(folded) < len(keys):
        raise InputError(
            "A key is given twice, in different spellings", file=file, remedy="Keep one"
        )
    return folded


def _table_rows(source: Path | pd.DataFrame, file: Path | None) -> list[Entry]:
    table = tables.read_table(source, "gauges")
    rows: dict[int, dict[str, Any]] = {row: {} for row in table.index}
    for heading in table.columns:
        key, texts = "modulus" if heading == "e" else re.sub("[ -]", "_", heading), table[heading]
        if _DESCRIPTIVE.fullmatch(key) or not any(texts):
            continue
        values: dict[Any, Any] = texts[texts != ""].to_dict()
        unit = table.attrs["units"].get(heading)
        if key in _NUMBERS:
            numeric = table[texts.map(cells.kind) == "number"]
            wanted = {"modulus": "MPa", "zero_temperature": "degC"}.get(key)
            numbers = tables.numbers(numeric, heading, file, unit=wanted).tolist()
            spelled = (
                [f"{number} MPa" for number in numbers] if key == "modulus" and unit else numbers
            )
            values |= dict(zip(numeric.index, spelled, strict=True))
            if unit and key == "zero":
                for row in numeric.index:
                    rows[row]["zero_unit"] = unit
            if unit and "expansion" in key and unit.upper().endswith("F"):
                raise InputError(f"'{heading}' is per °F", file=file, remedy="Give it in µε/°C")
        for row, value in values.items():
            rows[row][key] = value
    return [(file, f"row {row}", keys) for row, keys in rows.items()]


def _checked(entries: list[Entry], defaults: dict[str, Any], sources: tuple[Path, ...]) -> Gauges:
    by_name: dict[str, list[Gauge]] = defaultdict(list)
    file = sources[0] if sources else None
    for origin, place, keys in entries:
        try:
            gauge = settings.check(Gauge, defaults | keys, origin)
        except InputError as error:
            error.place = ", ".join(filter(None, [place, error.place]))
            raise
        by_name[gauge.label].append(gauge)
    if not by_name:
        raise InputError("There are no gauges here", file=file, remedy="Add a row for each")
    for name, series in by_name.items():
        series.sort(
            key=lambda gauge: gauge.start.replace(tzinfo=None) if gauge.start else datetime.min
        )
        if len({gauge.start for gauge in series}) < len(series):
            remedy = "Rename one, or give the replacement the time of its 'start'"
            raise InputError(f"Two gauges are named '{name}'", file=file, remedy=remedy)
        if len({(gauge.output, gauge.rosette, gauge.angle) for gauge in series}) > 1:
            problem = f"The replacement of '{name}' has another output, rosette or angle"
            raise InputError(problem, file=file, remedy="Make them the same")
    gauges = Gauges(tuple(gauge for series in by_name.values() for gauge in series), sources)
    for name, arms in gauges.rosettes.items():
        count = len({gauge.label for gauge in gauges.members if gauge.rosette == name})
        materials = {(arm.megapascals, arm.poisson) for arm in arms.values()}
        if (count, len(arms), len(materials)) != (3, 3, 1):
            remedy = (
                "Give it one gauge at each of 0, 45 and 90, with one modulus and Poisson's ratio"
            )
            raise InputError(f"The rosette '{name}' is not complete", file=file, remedy=remedy)
    return gauges
