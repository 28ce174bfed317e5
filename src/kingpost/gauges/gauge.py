"""A strain gauge with its calibration, and a set of them."""

import re
from collections import defaultdict
from dataclasses import dataclass
from datetime import date, datetime
from functools import cached_property
from pathlib import Path
from typing import Any, Literal

from pydantic import Field, field_validator, model_validator

from kingpost import settings, units
from kingpost.names import bare_name
from kingpost.tables import cells

COLDEST, HOTTEST = -60, 150  # °C that a gauge's thermometer can truly read. By judgement.
# What a modulus can be, in MPa. It shows the unit of a bare number, and catches a wrong one.
# By judgement.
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
    zero_temperature: float | None = Field(default=None, ge=COLDEST, le=HOTTEST)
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
        """A coefficient as small as 12e-6 is in strain, not microstrain, for each degree."""
        return value * 1e6 if isinstance(value, float) and 0 < value < 1e-4 else value

    @model_validator(mode="after")
    def _complete(self) -> "Gauge":
        stress = self.output == "stress"
        heated, arm = self.thermal != 0, self.rosette is not None
        needs = {
            "material": stress,
            "restraint": stress and self.formula == "wan-ni",
            "modulus": stress,
            "expansion": self.strain == "load-related" and self.material != "steel",
            "temperature": heated,
            "zero_temperature": heated and self.zero != "first",
            "angle": arm,
            "poisson": arm,
            "rosette": self.angle is not None,
        }
        for key, needed in needs.items():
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
        """The name of the channel that it gives."""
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
        """The modulus in MPa; None if it cannot be this material's."""
        match = re.fullmatch(r"([\d.]+(?:[eE]\+?\d+)?) *(.*)", str(self.modulus).strip())
        if not match or (size := cells.number(match[1], "point")) is None:
            return None
        unit = match[2]
        if not unit:
            sizes = [1e3 * size, size, size / 1e6]  # From GPa, MPa or Pa.
        elif unit == "GPa":  # The usual case, which need not wait for Pint.
            sizes = [1e3 * size]
        else:
            sizes = [units.convert(size, unit, "MPa")]
        low, high = _MODULI[None if unit else self.material]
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
        """Each rosette's gauges, by their angle."""
        found: dict[str, dict[int, Gauge]] = defaultdict(dict)
        for gauge in self.members:
            if gauge.rosette:
                found[gauge.rosette][gauge.angle or 0] = gauge
        return found

    @property
    def needs_history(self) -> bool:
        """Whether any zero comes from the record itself, and so from outside a slice of it."""
        labels = [gauge.label for gauge in self.members]
        has_replacements = len(set(labels)) < len(labels)
        return has_replacements or any(gauge.zero == "first" for gauge in self.members)
