"""What a user may say about a file where the file itself cannot."""

from typing import Literal

from pydantic import Field

from kingpost.settings import Settings


class ReadOptions(Settings):
    timezone: str | None = None
    dates: Literal["day-first", "month-first", "year-first"] | None = None
    time_column: str | None = None
    time_format: str | None = None
    rate: float | None = Field(None, gt=0)
    sheet: str | None = None
    decimal: Literal["point", "comma"] | None = None
    missing: tuple[str | float, ...] = ()
    unit: dict[str, str] = {}
