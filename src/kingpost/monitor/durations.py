"""Lengths of time as a site file states them, in seconds."""

from datetime import timedelta
from typing import Annotated, Any

from pydantic import BeforeValidator, PlainSerializer

from kingpost.readers.periods import Period
from kingpost.units import duration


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
