"""Modes from a table in the layout of modes.csv, or from UFF dataset 55."""

import re
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from kingpost import tables, units
from kingpost.errors import InputError
from kingpost.files import PathLike
from kingpost.readers.instruments import place_name, uff_sets
from kingpost.readers.sources import format_of
from kingpost.settings import as_list

_DECREMENT = r"log(arithmic|\.)?[ _-]?dec(rement|\.)?"
_HEADINGS = {
    "mode": r"mode([ _]?(no\.?|number))?",
    "frequency": r"f|freq(uency)?([ _]hz)?",
    "damping": rf"damping([ _]ratio)?|zeta|{_DECREMENT}",
}
# How a heading's bracket may say that the values are shares of critical damping, or percentages.
_SHARE = re.compile(
    r"(?P<percent>%|per ?cent|pct)? ?(ratio|fraction|share|1)? ?(of )?(crit\w*\.?)?"
)


def holds_modes(source: Any) -> bool:
    """Whether a file or DataFrame is a list of modes and not a record."""
    source = as_list(source)[0] if len(as_list(source)) == 1 else source
    if isinstance(source, pd.DataFrame):
        return _is_modal(
            source.rename(columns=lambda name: units.split_unit(str(name))[0].casefold())
        )
    if not isinstance(source, str | Path) or not (path := Path(source)).is_file():
        return False
    if (kind := format_of(path)) == "uff":
        kinds = set(re.findall(rb"(?m)^ {4}-1 *\r?\n {4}(55|58)", path.read_bytes()))
        return kinds == {b"55"}
    with path.open("rb") as file:
        start = file.read(8192).lower().replace(b"\0", b"")
    hinted = kind == "text" and re.search(rb"(?<![a-z])mode(?![a-z])", start)
    size = path.stat().st_size
    if (hinted and size < 2_000_000) or (kind == "workbook" and size < 100_000):
        with suppress(InputError):
            return _is_modal(tables.read_table(path))
    return False


def _is_modal(table: pd.DataFrame) -> bool:
    keys = _standard(list(table.columns))
    if "mode" not in keys or {"time", "timestamp", "date"} & set(table.columns):
        return False
    # A table of shapes alone numbers each row. A logger's column of that name repeats its values.
    return "frequency" in keys or not table[keys["mode"]].duplicated().any()


def _standard(headings: list[str]) -> dict[str, str]:
    """The first heading that stands for each of mode, frequency and damping."""
    pairs = ((heading, name) for heading in headings[::-1] for name in _HEADINGS)
    return {name: heading for heading, name in pairs if re.fullmatch(_HEADINGS[name], heading)}


def read_modes(source: PathLike | pd.DataFrame) -> pd.DataFrame:
    """Columns `mode`, `frequency` (Hz) and `damping` (a ratio), NaN if unknown; then the shapes."""
    if isinstance(source, pd.DataFrame):
        modes, file = _from_table(tables.read_table(source), None), None
    elif format_of(file := Path(source)) == "uff":
        modes = _from_uff(file)
    else:
        modes = _from_table(tables.read_table(file), file)
    if modes.empty or (modes["frequency"] < 0).any():
        problem = "There are no modes here" if modes.empty else "A frequency is negative"
        raise InputError(problem, file=file, remedy="List each mode with its frequency in Hz")
    return modes


def _from_table(table: pd.DataFrame, file: Path | None) -> pd.DataFrame:
    keys = _standard(list(table.columns))
    frequency = keys.get("frequency", "frequency")
    columns: dict[str, Any] = {
        "mode": np.arange(len(table)) + 1,
        "frequency": tables.numbers(table, frequency, file, unit="Hz", default=np.nan),
        "damping": _damping_ratios(table, keys.get("damping", "damping"), file),
    }
    if (columns["damping"] >= 1).any():
        remedy = "Give ratios such as 0.02, or head the column 'damping (%)'"
        raise InputError("A damping ratio is 1 or more", file=file, remedy=remedy)
    if "mode" in keys and table[keys["mode"]].str.fullmatch("[0-9]{1,6}").all():
        columns["mode"] = table[keys["mode"]].astype(int).to_numpy()
    for key in table.columns.difference(list(keys.values()), sort=False):
        if any(tables.cells.kind(cell) == "number" for cell in table[key]):
            columns[table.attrs["written"][key]] = tables.numbers(table, key, file, default=np.nan)
    return pd.DataFrame(columns)


def _damping_ratios(table: pd.DataFrame, column: str, file: Path | None) -> np.ndarray:
    measure = table.attrs["units"].get(column, "").casefold()
    if column in table and table[column].str.endswith("%").any():
        table[column], measure = table[column].str.rstrip(" %"), f"% {measure.strip('%')}".strip()
    values = tables.numbers(table, column, file, default=np.nan)
    is_decrement = any(re.fullmatch(_DECREMENT, words) for words in (column, measure))
    if share := _SHARE.fullmatch(measure):
        values = values / (100 if share["percent"] else 1)
    elif not re.fullmatch(_DECREMENT, measure):
        remedy = "Head the column 'damping', 'damping (%)' or 'damping (log dec)'"
        raise InputError(f"'{measure}' is not a known measure of damping", file=file, remedy=remedy)
    return values / np.hypot(2 * np.pi, values) if is_decrement else values


def _from_uff(path: Path) -> pd.DataFrame:
    rows = []
    for item in uff_sets(path, 55, path):
        if item["analysis_type"] not in (2, 3, 7):
            continue
        pole = item.get("eig")
        frequency = item["freq"] if pole is None else abs(pole) / (2 * np.pi)
        damping = item["modal_damp_vis"] if pole is None else -pole.real / (abs(pole) or 1)
        shape = {
            place_name(node, axis): value
            for axis in range(1, 7)
            for node, value in zip(item["node_nums"], item.get(f"r{axis}", ()), strict=False)
        }
        values = np.array(list(shape.values()))
        # A complex shape is turned to lie as near the real axis as it can.
        real = (values * np.exp(-0.5j * np.angle(np.sum(values**2 + 0j)))).real
        # The format writes zero for a damping that was not measured.
        head = {"mode": item["mode_n"], "frequency": frequency, "damping": damping or np.nan}
        rows.append(head | dict(zip(shape, real, strict=True)))
    return pd.DataFrame(rows)
