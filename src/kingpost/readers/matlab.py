"""MAT files: their longest vectors and matrices, with the variables that describe them."""

import re
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as arrow

from kingpost import units
from kingpost.errors import UnreadableFile
from kingpost.readers.frames import typed_table
from kingpost.readers.raw import LoggerFile, RawTable, as_column
from kingpost.readers.reading import ReadContext
from kingpost.readers.time_columns import names_time
from kingpost.tables import titles
from kingpost.tables.rows import decoding

Variables = dict[str, np.ndarray]  # By name; a struct's fields are struct.field.

_RATE = re.compile(
    r"(.*\.)?(fs|sr|rate|sampl(e|ing)_?(rate|freq(uency)?)|(?P<step>dt|delta_?t))(_?(?P<unit>\w+))?"
)
_UNITS = re.compile(r"(?i)(?P<before>.*?)[._]?units?([._](?P<after>.+))?")
_HERTZ = {"hz": 1, "khz": 1000}


def mat_table(file: LoggerFile, context: ReadContext) -> RawTable:
    """The longest vectors and matrices, timed by a time vector or by a scalar such as fs or dt."""
    origin = file.origin
    with decoding("MAT", origin), context.passing_on_warnings(origin):
        variables = dict(_variables(_load(file.path)))
    texts = {name: value for name, value in variables.items() if value.dtype.kind == "U"}
    arrays = {name: value for name, value in variables.items() if value.dtype.kind in "fiu"}
    arrays = {name: value for name, value in arrays.items() if value.ndim <= 2}
    length = max((max(value.shape, default=0) for value in arrays.values()), default=0)
    runs = {name: value for name, value in arrays.items() if length in value.shape}
    if not runs:
        remedy = "Save the readings as plain arrays"
        raise UnreadableFile("This MAT file holds no numeric vectors", file=origin, remedy=remedy)
    columns: list[tuple[str, arrow.Array]] = []
    stated: dict[str, str] = {}
    used = set(runs)
    for name, value in runs.items():
        rows = np.atleast_2d(value.T if len(value) == length else value)
        channels = _channel_names(name, len(rows), texts) if value.ndim == 2 else [name]
        columns += zip(channels, map(as_column, rows), strict=True)
        if source := _units_variable(name, len(rows), texts):
            spelled = np.broadcast_to(texts[source], len(rows))
            stated |= dict(zip(channels, map(str.strip, spelled.tolist()), strict=True))
            used.add(source)
    if not any(names_time(name) for name, _ in columns):
        steps = {name: _step(name, value, texts) for name, value in arrays.items()}
        name = next((name for name in steps if steps[name]), "")
        if step := steps.get(name):
            columns.insert(0, ("time", as_column(step * np.arange(length))))
            stated["time"] = "s"
            used |= {name, _units_variable(name, 1, texts) or name}
            context.decide(origin, f"'{name}' gives the rate, {1 / step:g} Hz")
    for name in variables:
        if name not in used:
            aside = f"set aside the variable '{name}', which is no run of {length:,} numbers"
            context.decide(origin, aside)
    settings = {
        name: value.item()
        for name, value in (texts | arrays).items()
        if value.size == 1 and name not in used
    }
    return replace(typed_table(origin, columns, stated), titles=titles.lines_of(settings))


def _channel_names(matrix: str, count: int, texts: Variables) -> list[str]:
    """The only list of `count` names in the file, or else the matrix's own name with numbers."""
    lists = [
        words
        for name, words in texts.items()
        if words.shape == (count,) and not _UNITS.fullmatch(name)
    ]
    if len(lists) == 1:
        return list(map(str.strip, lists[0]))
    return [f"{matrix}_{at + 1}" for at in range(count)]


def _units_variable(run: str, count: int, texts: Variables) -> str | None:
    """The variable with a run's units: one named after it, such as acc_units, or else `units`."""
    general = None
    for name, words in texts.items():
        match = _UNITS.fullmatch(name)
        if not match or words.shape not in ((), (count,)):
            continue
        subject = match["after"] or match["before"]
        is_about_time = names_time(subject) and names_time(run)
        if subject.lower() == run.lower() or is_about_time:
            return name
        if (not subject or run.startswith(f"{subject}.")) and not names_time(run):
            general = name
    return general


def _step(name: str, value: np.ndarray, texts: Variables) -> float | None:
    """The seconds between readings, if the variable is a rate (fs) or a step (dt, dt_ms)."""
    match = _RATE.fullmatch(name.lower())
    if not match or value.size != 1 or not value > 0:
        return None
    unit = match["unit"]
    for other, words in texts.items():
        about = _UNITS.fullmatch(other)
        subject = (about["after"] or about["before"]) if about else ""
        is_its = subject.lower() == name.lower() or (match["step"] and names_time(subject))
        if is_its and words.size == 1:
            unit = unit or words.item().strip().lower()
    if match["step"]:
        length = units.seconds_per(unit or "s")
        return length * float(value) if length else None
    hertz = _HERTZ.get(unit or "hz")
    return 1 / (hertz * float(value)) if hertz else None


def _load(path: Path) -> Any:
    with path.open("rb") as file:
        if not file.read(20).startswith(b"MATLAB 7.3"):
            from scipy.io import loadmat

            file.seek(0)
            return loadmat(file, simplify_cells=True)
    import h5py

    with h5py.File(path) as file:
        return {name: _from_hdf5(item) for name, item in file.items() if not name.startswith("#")}


def _from_hdf5(item: Any) -> Any:
    """A variable of version 7.3: a struct's fields, text, a cell array of text, or numbers."""
    import h5py

    if isinstance(item, h5py.Group):
        return {name: _from_hdf5(field) for name, field in item.items()}
    kind = item.attrs.get("MATLAB_class")
    if kind == b"char":
        lines = np.atleast_2d(item[()].T)
        return np.array(["".join(map(chr, line)).strip("\0") for line in lines])
    if kind == b"cell":
        cells = [item.file[cell] for cell in item[()].flat if isinstance(cell, h5py.Reference)]
        if cells and all(cell.attrs.get("MATLAB_class") == b"char" for cell in cells):
            return np.array([_from_hdf5(cell)[0] for cell in cells])
        return None
    return item[()].T


def _variables(struct: dict[str, Any], prefix: str = "") -> Iterator[tuple[str, np.ndarray]]:
    """Every variable as an array. A struct that stands alone does not lend its fields its name."""
    fields = {name: value for name, value in struct.items() if not name.startswith("__")}
    for name, value in fields.items():
        if isinstance(value, dict):
            yield from _variables(value, prefix if len(fields) == 1 else f"{prefix}{name}.")
            continue
        plain = isinstance(value, np.ndarray | float | int | str)
        array = np.squeeze(value) if plain else np.array(None)
        is_text = array.dtype == object and all(isinstance(item, str) for item in array.flat)
        yield prefix + name, array.astype(str) if is_text else array
