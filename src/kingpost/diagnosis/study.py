"""A study: a model, its records, and where the sensors and loads are."""

import filecmp
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated, Any, Literal

import pandas as pd
from pydantic import (
    AfterValidator,
    BeforeValidator,
    Field,
    NonNegativeFloat,
    ValidationInfo,
    model_validator,
)

from kingpost.errors import InputError, nearest
from kingpost.files import PathLike
from kingpost.names import bare_name
from kingpost.read_options import LoadOptions
from kingpost.record import Caveat, Record
from kingpost.series.loading import load_record
from kingpost.settings import RelativePath, Settings, as_list, check, from_file, load, lowered
from kingpost.structure import Sensor, Structure, read_model
from kingpost.units import canonical, convertible, duration

Nuisance = Literal[
    "joints", "supports", "damping", "modulus", "stiffness", "mass", "change", "gains"
]


def _names(value: Any) -> Any:
    return value if isinstance(value, bool) else [str(name).strip() for name in as_list(value)]


Names = Annotated[list[str], BeforeValidator(_names)]
NamesOrAll = Annotated[bool | list[str], BeforeValidator(_names)]
AnyCase = BeforeValidator(lowered)


def _paths(value: Any) -> Any:
    """One path may stand without the list around it."""
    paths = value if all(isinstance(each, list | tuple) for each in as_list(value)) else [value]
    return [_names(path) for path in as_list(paths)]


def _rows(table: Any) -> Any:
    return table.to_dict("records") if isinstance(table, pd.DataFrame) else table


class VehicleKeys(Settings):
    """A vehicle of a load test. `position` names the column that places its first axle."""

    axles: Annotated[RelativePath | list[dict[str, Any]] | None, BeforeValidator(_rows)] = None
    paths: Annotated[list[Annotated[list[str], Field(min_length=2)]], BeforeValidator(_paths)] = []
    position: str | None = None
    heading: Annotated[Literal["forward", "back"] | None, AnyCase] = None
    shares: list[NonNegativeFloat] | None = None
    sharing: Annotated[Literal["beams", "lever"], AnyCase] = "beams"
    direction: Annotated[Literal["x", "y", "z", "-x", "-y", "-z"] | None, AnyCase] = None


# A few rounded frequencies or readings may truly come out the same twice. By judgement.
_FEW_CELLS, _FEW_BYTES = 40, 300


class Source(Settings):
    """One record, table of modes or load test, and the temperature at which it was taken.

    Its `vehicle` replaces keys of the study's. Its `kind` is found from its content unless stated.
    """

    file: RelativePath | pd.DataFrame
    temperature: float | None = None
    vehicle: VehicleKeys | None = None
    kind: Annotated[Literal["load test", "vibration"] | None, AnyCase] = None

    @model_validator(mode="before")
    @classmethod
    def _bare(cls, value: Any) -> Any:
        return value if isinstance(value, Mapping) else {"file": value}

    @property
    def key(self) -> Path | int:
        """What tells it from other sources; a table has no name, and cannot be hashed."""
        return self.file if isinstance(self.file, Path) else id(self.file)

    def has_readings_of(self, other: "Source") -> bool:
        """Whether the two are one file, or copies that are too long to agree by chance."""
        one, another = self.file, other.file
        if isinstance(one, pd.DataFrame):
            return one.size > _FEW_CELLS and one.equals(another)
        if not (isinstance(another, Path) and one.is_file() and another.is_file()):
            return False
        is_long = one.stat().st_size > _FEW_BYTES
        return one.samefile(another) or (is_long and filecmp.cmp(one, another, shallow=False))


def _spelled_out(sources: list[Source]) -> list[Source]:
    """A source for each file that a pattern such as `before/*.csv` or `day-?.csv` matches."""
    found = []
    for source in sources:
        path, matches = source.file, []
        if isinstance(path, Path) and not path.exists() and path.name:
            matches = sorted(path.parent.glob(path.name))
        found += [source.model_copy(update={"file": match}) for match in matches] or [source]
    return found


def _script_from_file(forward: Any, info: ValidationInfo) -> Any:
    return str(from_file(Path(forward), info)) if isinstance(forward, str) else forward


Sources = Annotated[list[Source], BeforeValidator(as_list), AfterValidator(_spelled_out)]


class Damage(Settings):
    """Who is suspected. Without `members` or `groups`, every member is."""

    members: Names | None = None
    groups: dict[str, Names] = {}
    joints: NamesOrAll = False
    supports: NamesOrAll = False
    stiffness: dict[str, Any] | None = None


class Likelihood(Settings):
    """The published comparison of time histories, for a record that starts at rest."""

    errors: Annotated[Literal["independent"], AnyCase] = "independent"
    variance: dict[str, Any] | float | None = None
    integrator: Annotated[Literal["newmark", "exact"], AnyCase] = "exact"


class StudyKeys(Settings):
    title: str = ""
    model: RelativePath | None = None
    data: Sources = []
    baseline: Sources = []
    reading: dict[str, Any] = {}
    band: tuple[float, float] | None = None
    calibrate: list[Annotated[Nuisance, AnyCase]] | None = None
    sensors: dict[str, Sensor] = {}
    loads: dict[str, Names] = {}
    vehicle: VehicleKeys | None = None
    cases: Names = []
    damage: Damage = Damage()
    likelihood: Likelihood | None = None
    classes: dict[str, dict[str, Any]] = {}
    sampler: Annotated[Literal["auto", "tmcmc"], AnyCase] = "auto"
    particles: int | None = Field(default=None, ge=50, le=1_000_000)
    forward: Annotated[Any, AfterValidator(_script_from_file)] = None
    time_limit: Annotated[float, BeforeValidator(duration), Field(gt=0)] | None = None
    parameters: dict[str, Any] = {}


@dataclass(frozen=True)
class ModelClass:
    name: str
    structure: Structure
    prior: float


@dataclass(frozen=True)
class Study:
    """Checked keys, with every path made whole, and one structure for each class.

    `caveats` gathers those of the records as they are read, for the answer to repeat, and
    `spans` their first and last times, by each source's `key`.
    """

    keys: StudyKeys
    classes: tuple[ModelClass, ...]
    file: Path | None
    caveats: list[Caveat] = field(default_factory=list, compare=False)
    spans: dict[Path | int, pd.Index] = field(default_factory=dict, compare=False)

    @property
    def folder(self) -> Path:
        return self.file.parent if self.file else Path()

    @property
    def structure(self) -> Structure:
        """The first class's structure. Classes share their nodes and members."""
        if not self.classes:
            raise self.error("The key 'model' is missing", remedy='Add: model = "model.toml"')
        return self.classes[0].structure

    @property
    def script(self) -> Path | None:
        """The file in `forward = "model.py:response"`."""
        forward = self.keys.forward
        return (
            Path(forward.rpartition(":")[0])
            if isinstance(forward, str) and ":" in forward
            else None
        )

    @property
    def inputs(self) -> list[Path]:
        """Every file that the study names and that exists, for `run.json`."""
        sources = (*self.keys.baseline, *self.keys.data)
        vehicles = filter(None, [self.keys.vehicle, *(source.vehicle for source in sources)])
        records = [*(source.file for source in sources), *(each.axles for each in vehicles)]
        models = [path for each in self.classes for path in each.structure.sources]
        paths = [
            path for path in (self.file, self.script, *models, *records) if isinstance(path, Path)
        ]
        return [path for path in dict.fromkeys(paths) if path.is_file()]

    def read(self, source: Source) -> Record:
        record = load_record(source.file, check(LoadOptions, self.keys.reading, self.file))
        self.caveats.extend([*record.caveats, *self._differing_units(record)])
        self.spans[source.key] = record.frame.index[:1].append(record.frame.index[-1:])
        return record

    def _differing_units(self, record: Record) -> Iterator[Caveat]:
        stated = {bare_name(name): unit for name, unit in record.units.items()}
        for name, sensor in self.keys.sensors.items():
            own = stated.get(bare_name(name))
            if own and sensor.unit and canonical(own) != canonical(sensor.unit):
                text = f"{record.origin}: '{name}' is in {own}, and in {sensor.unit} by the study."
                yield Caveat("overruled", f"{text} It is read in {unit_read(sensor, own)}.")

    def error(
        self, problem: str, place: str | None = None, remedy: str | None = None
    ) -> InputError:
        return InputError(problem, file=self.file, place=place, remedy=remedy)

    def member_numbers(self, names: list[str], place: str = "damage.members") -> list[int]:
        """Positions of the named members; the name of one of the model's groups means them all."""
        structure, found = self.structure, []
        singles = {name: [at] for at, name in enumerate(structure.members)}
        groups = {name: members.tolist() for name, members in structure.group_members.items()}
        for name in names:
            for known in (singles, groups):
                if alike := [label for label in known if label.casefold() == name.casefold()]:
                    found += [at for label in alike for at in known[label]]
                    break
            else:
                remedy = nearest(name, [*singles, *groups])
                if name in structure.shells.names:
                    panel = structure.shells.member[structure.shells.names.index(name)]
                    remedy = (
                        f"That shell is in the panel '{structure.members[panel]}'. Name the panel, "
                        "or give the shell one of its own in the model's column 'panel'"
                    )
                raise self.error(f"The model has no member or group '{name}'", place, remedy)
        return list(dict.fromkeys(found))


def unit_read(sensor: Sensor, stated: str | None) -> str | None:
    """The record's unit for a sensor. The study's stands in for none, or for volts or counts."""
    if sensor.unit and not (stated and convertible(stated, sensor.si_unit)):
        return sensor.unit
    return stated


def read_study(path: PathLike | None = None, **keywords: Any) -> Study:
    """A study from a file, from keywords, or from a file with some of its keys replaced."""
    file = None if path is None else Path(path)
    keys = load(StudyKeys, file, keywords)
    return Study(keys, _classes(keys, file), file)


def _classes(keys: StudyKeys, file: Path | None) -> tuple[ModelClass, ...]:
    if keys.model is None:
        return ()
    classes = []
    for name, table in (keys.classes or {"model": {}}).items():
        overrides = {key.lower(): value for key, value in table.items()}
        prior = class_prior(overrides.pop("prior", 1.0), name, file)
        classes.append(ModelClass(name, read_model(keys.model, **overrides), prior))
    return tuple(classes)


def class_prior(prior: Any, name: str, file: Path | None) -> float:
    if not isinstance(prior, int | float) or not 0 < prior < float("inf"):
        problem, remedy = f"The prior is {prior!r}", "Give a weight above zero"
        raise InputError(problem, file=file, place=f"classes.{name}", remedy=remedy)
    return prior
