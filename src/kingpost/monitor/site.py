"""A site file: where the loggers write, what to watch for, and whom to tell."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import timedelta
from pathlib import Path
from typing import Annotated, Any

from pydantic import BeforeValidator, ConfigDict, Field, PlainSerializer, model_validator

from kingpost.errors import InputError, blaming
from kingpost.files import PathLike
from kingpost.monitor.recipients import WEBHOOK, Audience, Audiences, WebAddress, Webhook
from kingpost.read_options import ReadOptions
from kingpost.readers.periods import Period
from kingpost.series.channels import find_channels, known_channels
from kingpost.series.limits import Limit, strictest
from kingpost.series.roles import Roles, assign_roles, means_none
from kingpost.settings import RelativePath, Settings, as_list, load
from kingpost.units import duration
from kingpost.words import listed

HOUR, DAY = 3600.0, 86400.0


def _with_unit(value: Any) -> str | timedelta:
    if not isinstance(value, str | timedelta):
        raise ValueError(f'{value!r} is not a duration. Write it as "10min", "1h" or "7d"')
    return value


Duration = Annotated[float, BeforeValidator(lambda value: duration(_with_unit(value)))]
Every = Annotated[
    Period,
    BeforeValidator(lambda value: Period.of(_with_unit(value))),
    PlainSerializer(lambda period: str(period) if period.months else period.seconds),
]
NameList = Annotated[list[str], BeforeValidator(as_list)]


class Folder(ReadOptions):
    """A folder that files arrive in. The store knows it by `name`, so that it can be moved."""

    path: RelativePath
    name: str = ""
    pattern: NameList = []
    stale: Duration | None = None

    @model_validator(mode="before")
    @classmethod
    def _bare(cls, value: Any) -> Any:
        return value if isinstance(value, Mapping) else {"path": value}

    @property
    def reading(self) -> dict[str, Any]:
        return self.model_dump(include=set(ReadOptions.model_fields), exclude_unset=True)


class LimitKeys(Settings):
    """A table with `lower`, `upper` or both, or a pair. One number alone is refused."""

    lower: float | None = None
    upper: float | None = None

    @model_validator(mode="before")
    @classmethod
    def _pair(cls, value: Any) -> Any:
        if isinstance(value, list | tuple) and len(value) == 2:
            return {"lower": value[0], "upper": value[1]}
        if not isinstance(value, Mapping):
            raise ValueError("Say which side the limit is on, as in { upper = 120 }")
        return value

    @model_validator(mode="after")
    def _ordered(self) -> "LimitKeys":
        if self.lower is None and self.upper is None:
            raise ValueError("Give a lower limit, an upper limit or both")
        if self.lower is not None and self.upper is not None and self.lower >= self.upper:
            raise ValueError("The lower limit is not below the upper. Swap them")
        return self

    @property
    def limit(self) -> Limit:
        return Limit(*(math.nan if side is None else side for side in (self.lower, self.upper)))


class SiteKeys(ReadOptions):
    """The keys of a site file, as docs/monitor.md describes them. Durations are in seconds."""

    # A traceback would otherwise quote a secret address that was written wrongly.
    model_config = ConfigDict(hide_input_in_errors=True)

    name: str = ""
    out: RelativePath | None = None
    folders: Annotated[list[Folder], BeforeValidator(as_list), Field(max_length=200)] = []
    gauges: RelativePath | None = None
    every: Every | None = None
    channels: NameList | None = None
    temperatures: NameList | None = None
    drivers: NameList = []
    limits: dict[str, LimitKeys] = {}
    horizon: Duration | None = None
    risk: float = Field(0.2, gt=0, lt=1)
    false_alarms: float = Field(1.0, ge=0.001, le=12)
    stale: Duration | None = None
    interval: Duration = 600.0
    vibration: Folder | None = None
    study: RelativePath | None = None
    levels: NameList = ["alert", "action", "alarm"]
    webhook: Webhook | None = None
    notify: Audiences = {}
    heartbeat: WebAddress | None = None


@dataclass(frozen=True)
class Site:
    """Checked keys with whole paths; each folder has its name and the site's reading options."""

    keys: SiteKeys
    file: Path

    @property
    def name(self) -> str:
        return self.keys.name or self.file.resolve().parent.name

    @property
    def out(self) -> Path:
        # Beside the site file, since a scheduler's working folder may be anywhere.
        return self.keys.out or self.file.with_name(f"{self.file.stem}-status")

    @property
    def store(self) -> Path:
        return self.out / "store.sqlite"

    @property
    def folders(self) -> list[Folder]:
        """The logger folders, then the vibration folder."""
        return [*self.keys.folders, *filter(None, [self.keys.vibration])]

    @property
    def recipients(self) -> dict[str, Webhook | Audience]:
        """Those who are told of alarms, by name."""
        webhook = {WEBHOOK: self.keys.webhook} if self.keys.webhook else {}
        return {**webhook, **self.keys.notify}

    def limits(self, channels: Sequence[str], awaited: bool) -> dict[str, Limit]:
        """The strictest of the limits that match each channel. See `_meant` for `awaited`."""
        with blaming(self.file, "limits"):
            return strictest(
                (channel, written.limit)
                for name, written in self.keys.limits.items()
                for channel in self._meant(name, channels, awaited)
            )

    def waiting_limits(self, channels: Sequence[str]) -> list[str]:
        """The names of the limits that match no channel yet."""
        return [name for name in self.keys.limits if not self._meant(name, channels, True)]

    def _meant(self, name: str, channels: Sequence[str], awaited: bool) -> list[str]:
        """The channels that a name means. A pattern means the headings of every folder.

        While a folder is `awaited`, a name that means none may be one of that folder's. It waits,
        and the folder's `silent` alarm stands for it.
        """
        in_folders = [f"{folder.name}/{name}" for folder in self.keys.folders if "*" in name]
        found = known_channels([name, *in_folders], channels)
        return found if found or awaited else find_channels(name, channels)

    def roles(self, channels: Sequence[str], units: Mapping[str, str], awaited: bool) -> Roles:
        """A channel with a limit is watched, whether or not `channels` names it."""

        def named(key: str) -> list[str] | None:
            names = getattr(self.keys, key)
            if names is None or (key == "temperatures" and means_none(names, channels)):
                return names
            with blaming(self.file, key):
                return [each for name in names for each in self._meant(name, channels, awaited)]

        limited = self.limits(channels, awaited)
        roles = assign_roles(
            channels,
            units,
            chosen=named("channels"),
            temperatures=named("temperatures"),
            drivers=named("drivers"),
        )
        if roles.chosen:
            wanted = {*roles.chosen, *limited}
            roles = replace(roles, chosen=[name for name in channels if name in wanted])
        drivers = set(roles.drivers)
        if drivers.issuperset(roles.watched) or drivers.intersection(limited):
            problem = "A driver is an input, and is not forecast"
            raise self.error(problem, "drivers", "Give it no limit, and watch some other channel")
        return roles

    def error(
        self, problem: str, place: str | None = None, remedy: str | None = None
    ) -> InputError:
        return InputError(problem, file=self.file, place=place, remedy=remedy)


def read_site(path: PathLike, **keywords: Any) -> Site:
    """A site from its file, with some keys replaced. Paths in the file count from the file."""
    file = Path(path)
    keys = load(SiteKeys, file, keywords)
    shared = keys.model_dump(include=set(ReadOptions.model_fields), exclude_unset=True)
    folders = [_completed(folder, shared) for folder in keys.folders]
    # Vibration files are read as their study says, so the site's options are not theirs.
    vibration = _completed(keys.vibration, {}) if keys.vibration else None
    site = Site(keys.model_copy(update={"folders": folders, "vibration": vibration}), file)
    names = [folder.name for folder in site.folders]
    if not names:
        raise site.error("The site names no folder", remedy='Add: folders = ["logger"]')
    twice = [name for name in names if names.count(name) > 1]
    if twice:
        remedy = 'Give each its own name, as in { path = "a/data", name = "north" }'
        raise site.error(f"Two folders are called '{twice[0]}'", "folders", remedy)
    for name, recipient in site.recipients.items():
        if recipient.level and recipient.level not in keys.levels:
            problem = f"There is no level '{recipient.level}'"
            raise site.error(problem, name, f"Choose {listed(keys.levels, 'or')}")
    return site


def _completed(folder: Folder, shared: Mapping[str, Any]) -> Folder:
    """The folder with its name, and with the `shared` reading options that it does not set."""
    name = folder.name or folder.path.resolve().name
    return folder.model_copy(update={**shared, **folder.reading, "name": name})
