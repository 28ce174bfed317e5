"""Settings from TOML files or keywords, checked once with errors that name the key."""

import tomllib
from collections.abc import Mapping
from typing import Any, TypeVar

from pydantic import BaseModel, ConfigDict, ValidationError, model_validator

from kingpost.errors import InputError, nearest
from kingpost.files import PathLike, read_text


class Settings(BaseModel):
    """A table of keys. Letter case is free, and an unknown key names the nearest known one."""

    model_config = ConfigDict(
        frozen=True, allow_inf_nan=False, arbitrary_types_allowed=True, defer_build=True
    )

    @model_validator(mode="before")
    @classmethod
    def _match_keys(cls, table: Any) -> Any:
        if not isinstance(table, Mapping):
            return table
        known = {_fold(name): name for name in cls.model_fields}
        matched: dict[str, Any] = {}
        for key, value in table.items():
            name = key if key in cls.model_fields else known.get(_fold(key))
            if name is None:
                raise ValueError(f"Unknown key '{key}'. {nearest(key, cls.model_fields)}")
            if name in matched:
                raise ValueError(f"The key '{name}' is given twice. Keep one.")
            matched[name] = value
        return matched


Checked = TypeVar("Checked", bound=Settings)


def _fold(key: object) -> str:
    return str(key).strip().casefold().replace("-", "_")


def as_list(value: Any) -> list[Any]:
    """For a key that takes one item or several."""
    return list(value) if isinstance(value, list | tuple) else [value]


def lowered(value: Any) -> Any:
    """For a key whose value is one of a few words."""
    return value.strip().lower() if isinstance(value, str) else value


def read_toml(path: PathLike) -> dict[str, Any]:
    try:
        return tomllib.loads(read_text(path))
    except tomllib.TOMLDecodeError as error:
        remedy = 'Write key = value, with text in straight quotes ("...") and decimal points'
        raise InputError(f"This is not valid TOML: {error}", file=path, remedy=remedy) from error


def check(kind: type[Checked], table: Mapping[str, Any], file: PathLike | None = None) -> Checked:
    """Validate a table, turning the first fault into an `InputError`."""
    try:
        return kind.model_validate(table)
    except ValidationError as error:
        faults = error.errors()
        # Of a union's complaints, our own validators' say the most.
        fault = next((item for item in faults if item["type"] == "value_error"), faults[0])
        keys = _written_keys(table, fault["loc"])
        if fault["type"] == "missing":
            problem = f"The key '{fault['loc'][-1]}' is missing. Add it"
        elif fault["type"] == "value_error":
            problem = fault["msg"].removeprefix("Value error, ")
        else:
            problem = f"{fault['msg']}, not {fault['input']!r:.60}"
        raise InputError(problem, file=file, place=".".join(keys) or None) from error


def _written_keys(table: Any, location: tuple[int | str, ...]) -> list[str]:
    """The keys of a fault's location that the user wrote, without pydantic's union labels."""
    keys = []
    for part in location:
        if isinstance(table, Mapping) and part in table:
            keys.append(str(part))
            table = table[part]
    return keys
