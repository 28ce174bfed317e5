"""How an analysis of a record begins: its keywords checked, and the record read."""

from collections.abc import Mapping, Sequence
from typing import Annotated, Any, TypeVar

from pydantic import Field, create_model

from kingpost import outputs
from kingpost.commands import records
from kingpost.errors import InputError
from kingpost.names import match_names
from kingpost.record import Record
from kingpost.settings import Settings, check


class CommonKeys(Settings):
    """The keywords of every analysis of a record."""

    level: Annotated[float, Field(gt=0, lt=1)] = 0.95
    report: bool = True
    seed: Annotated[int, Field(ge=0)] = 0
    workers: int | None = None
    scheduler: str | None = None


Keys = TypeVar("Keys", bound=CommonKeys)


def begin(
    command: str, kind: type[Keys], options: Mapping[str, Any]
) -> tuple[Keys, dict[str, Any], outputs.Run]:
    """The checked keywords, those for reading the record, and the run that they start."""
    fields: dict[str, Any] = dict.fromkeys(records.READING_KEYS, (Any, None))
    keys = check(create_model(kind.__name__, __base__=kind, **fields), options)
    reading = {name: getattr(keys, name) for name in fields if name in keys.model_fields_set}
    settings = {name: getattr(keys, name) for name in kind.model_fields} | reading
    return keys, reading, outputs.Run(command, settings, keys.seed)


def load_all(source: Any, reading: Mapping[str, Any]) -> tuple[Record, list[str]]:
    """The whole record, since any channel may help another, and the channels asked for."""
    record = records.load(source, **{**reading, "channel": None})
    if len(record.frame) < 2:
        remedy = "Give a record with more readings"
        raise InputError("The record has fewer than two rows", file=record.origin, remedy=remedy)
    return record, named(record, reading.get("channel"))


def named(record: Record, names: str | Sequence[str] | None) -> list[str]:
    """The channels that these names mean: case and unit may be left out, and * is any text."""
    patterns = [names] if isinstance(names, str) else [] if names is None else names
    try:
        found = [match_names(str(pattern), record.channels) for pattern in patterns]
    except InputError as error:
        error.file = record.origin
        raise
    return list(dict.fromkeys(name for matched in found for name in matched))
