"""Small tables, however they were saved."""

from pathlib import Path

import numpy as np
import pandas as pd

from kingpost.errors import InputError
from kingpost.files import PathLike


def read_table(path: PathLike) -> pd.DataFrame:
    table = pd.read_csv(Path(path), dtype=str, keep_default_na=False).map(str.strip)
    table.attrs = {"units": {}, "written": {name.strip().casefold(): name for name in table}}
    table.columns = list(table.attrs["written"])
    table.index = table.index + 2
    return table


def numbers(
    table: pd.DataFrame,
    column: str,
    file: PathLike | None = None,
    *,
    default: float | None = None,
    unit: str | None = None,
) -> np.ndarray:
    if column not in table:
        if default is None:
            raise InputError(f"There is no column '{column}'", file=file)
        return np.full(len(table), default)
    return np.array([default if cell == "" else float(cell) for cell in table[column]], float)
