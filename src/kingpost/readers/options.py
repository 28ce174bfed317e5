"""What a user may say about a file where the file itself cannot."""

import re
from datetime import timedelta, timezone, tzinfo
from functools import cache
from typing import Any, Literal
from zoneinfo import ZoneInfo, available_timezones

from pydantic import Field, field_validator

from kingpost.errors import nearest
from kingpost.settings import Settings, as_list

Order = Literal["day-first", "month-first", "year-first"]
_KEYWORDS = {
    ".": "point",
    ",": "comma",
    "dmy": "day-first",
    "mdy": "month-first",
    "ymd": "year-first",
}
_KEYWORDS |= {f"{part}first": f"{part}-first" for part in ("day", "month", "year")}


class ReadOptions(Settings):
    timezone: str | None = None
    dates: Order | None = None
    time_column: str | None = None
    time_format: str | None = None
    rate: float | None = Field(default=None, gt=1e-9, lt=1e12)
    sheet: str | None = None
    by: tuple[str, ...] = ()
    repeats: Literal["mean", "first", "last"] | None = None
    decimal: Literal["point", "comma"] | None = None
    encoding: str | None = None
    missing: tuple[str, ...] = ()
    unit: dict[str, str] = {}
    growing: bool = False

    @field_validator("dates", "repeats", "decimal", mode="before")
    @classmethod
    def _keyword(cls, word: Any) -> Any:
        if not isinstance(word, str):
            return word
        return _KEYWORDS.get(re.sub("[ _-]", "", word.lower()), word.lower())

    @field_validator("by", "missing", mode="before")
    @classmethod
    def _words(cls, words: Any) -> Any:
        return tuple(map(str, as_list(words)))

    @field_validator("time_column", "sheet", "timezone", mode="before")
    @classmethod
    def _name(cls, name: Any) -> Any:
        return name if name is None else str(name)

    @field_validator("unit", mode="before")
    @classmethod
    def _pairs(cls, given: Any) -> Any:
        if not isinstance(given, str | list | tuple):
            return given
        pairs = [str(pair).rpartition("=") for pair in as_list(given)]
        if not all(name and unit for name, _, unit in pairs):
            raise ValueError("Write it as NAME=UNIT, such as deflection=mm")
        return {name.strip(): unit.strip() for name, _, unit in pairs}

    @field_validator("timezone")
    @classmethod
    def _known_zone(cls, name: str | None) -> str | None:
        if name is not None and zone(name) is None:
            raise ValueError(f"The zone '{name}' is not known. {nearest(name, _zones().values())}")
        return name

    @field_validator("encoding")
    @classmethod
    def _known_encoding(cls, name: str | None) -> str | None:
        try:
            "\n".encode(name or "utf-8")
        except (LookupError, UnicodeError):
            raise ValueError(f"The encoding '{name}' is not known. Try utf-8 or cp1250") from None
        return name


def zone(name: str) -> tzinfo | None:
    """The zone named as in Europe/Oslo, UTC or GMT+05:30."""
    fixed = re.fullmatch(r"(?:utc|gmt|z|(?=[+-])) ?(?:([+-])([01]?\d):?([0-5]\d)?)?", name.lower())
    if fixed:
        offset = timedelta(hours=int(fixed[2] or 0), minutes=int(fixed[3] or 0))
        return timezone(-offset if fixed[1] == "-" else offset)
    known = _zones().get(name.lower().replace(" ", "_"))
    return ZoneInfo(known) if known else None


@cache
def _zones() -> dict[str, str]:
    return {name.lower(): name for name in available_timezones()}
