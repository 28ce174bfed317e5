"""What every format is read into, before it is known which columns are times and channels."""

from dataclasses import dataclass, field

import numpy as np
import pyarrow as arrow

from kingpost.tables.cells import Mark


@dataclass(frozen=True)
class RawTable:
    """Named columns of any type, with what their file states about them."""

    origin: str  # The file, and any sheet, for messages.
    columns: dict[str, arrow.Array]
    rows: np.ndarray  # Each row's number in its file.
    units: dict[str, str] = field(default_factory=dict)
    zone: str | None = None
    time_format: str | None = None
    mark: Mark | None = None
    separator: str = ","
    verbatim: bool = False  # Written by `convert`, so every column after the time is a channel.
    prefix: str = ""  # The sheet or group, where channel names alone would clash.


def is_text(column: arrow.Array) -> bool:
    return arrow.types.is_string(column.type)


def is_numeric(column: arrow.Array) -> bool:
    return arrow.types.is_floating(column.type) or arrow.types.is_integer(column.type)
