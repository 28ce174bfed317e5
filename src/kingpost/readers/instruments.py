"""The binary formats of test equipment: TDMS, UFF 58 and MAT."""

import logging
import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as arrow

from kingpost.errors import InputError
from kingpost.readers.frames import chosen, typed_table
from kingpost.readers.layout import names_time
from kingpost.readers.raw import RawTable
from kingpost.readers.reading import ReadContext
from kingpost.tables.rows import decoding
from kingpost.words import listed

_DIRECTIONS = ("", "x", "y", "z", "rx", "ry", "rz")
_RATE = re.compile(r"(.*\.)?(fs|sr|rate|sampl(e|ing)_?(rate|freq(uency)?)|(?P<step>dt|delta_?t))")


@contextmanager
def _tdms_warnings(path: Path, context: ReadContext) -> Iterator[None]:
    """npTDMS logs what it cannot read, and goes on. That becomes a note, or else an error."""
    from nptdms.log import log_manager

    class Listener(logging.Handler):
        def emit(self, record: logging.LogRecord) -> None:
            if record.name == "nptdms.scaling":
                problem = f"A channel would be read as raw counts ({record.getMessage()})"
                raise InputError(problem, file=path, remedy="Export it with its scale applied")
            context.decide(str(path), f"the TDMS library warns: {record.getMessage():.200}")

    log_manager.console_handler.setLevel(logging.ERROR)
    logger, listener = logging.getLogger("nptdms"), Listener(logging.WARNING)
    logger.addHandler(listener)
    try:
        yield
    finally:
        logger.removeHandler(listener)


def tdms_tables(path: Path, context: ReadContext, source: Path) -> Iterator[RawTable]:
    """A table for each set of channels that share their start, rate and length."""
    from nptdms import TdmsFile

    with decoding("TDMS", path), source.open("rb") as stream, _tdms_warnings(path, context):
        file = TdmsFile.read(stream)
        if file.file_status.incomplete_final_segment:
            context.decide(
                str(path), "the file is cut off, and is read up to its last whole reading"
            )
        groups = chosen([group.name for group in file.groups()], context, path, "group")
        channels = [channel for name in groups for channel in file[name].channels() if len(channel)]
        clashes = max(Counter(channel.name for channel in channels).values(), default=0) > 1
        sets = defaultdict(list)
        for channel in channels:
            facts = channel.properties
            timing = [facts.get(f"wf_{key}") for key in ("start_time", "start_offset", "increment")]
            sets[channel.group_name, len(channel), *timing].append(channel)
        for (group, length, start, offset, step), members in sets.items():
            columns = [(member.name, _column(member[:], "UTC")) for member in members]
            stated = {
                member.name: str(member.properties.get("unit_string", "")) for member in members
            }
            timed = any(
                arrow.types.is_timestamp(column.type) or names_time(name)
                for name, column in columns
            )
            if step and not timed:
                times = (offset or 0) + step * np.arange(length)
                # LabVIEW writes its epoch, 1904, where the time is relative.
                if isinstance(start, np.datetime64) and start > np.datetime64("1971"):
                    times = start + np.round(times * 1e6).astype("m8[us]")
                columns.insert(0, ("time", _column(times, "UTC")))
                stated["time"] = "s"
            elif not timed and not context.options.rate and len(sets) > 1:
                names = listed([name for name, _ in columns], most=5)
                context.decide(str(path), f"set aside the channels {names}, which have no times")
                continue
            yield replace(
                typed_table(str(path), columns, stated), prefix=str(group) if clashes else ""
            )


def _column(values: np.ndarray, zone: str | None = None) -> arrow.Array:
    if values.dtype.kind == "M":
        return arrow.array(values.astype("M8[us]"), arrow.timestamp("us", zone))
    return arrow.array(
        values.astype(float) if values.dtype.kind in "fiu" else list(map(str, values))
    )


def uff_sets(path: Path, kind: int, source: Path) -> list[dict[str, Any]]:
    import pyuff

    with decoding("UFF", path):
        file = pyuff.UFF(str(source))
        return [file.read_sets(int(at)) for at in np.flatnonzero(file.get_set_types() == kind)]


def uff_tables(path: Path, context: ReadContext, source: Path) -> Iterator[RawTable]:
    functions = uff_sets(path, 58, source)
    histories = [
        item
        for item in functions
        if item["func_type"] == 1
        or (item["func_type"] == 0 and item["abscissa_spec_data_type"] in (0, 17))
    ]
    if not histories:
        problem = "This universal file holds no time records (dataset 58, function type 1)"
        raise InputError(problem, file=path, remedy="Export the time histories, not their spectra")
    if others := len(functions) - len(histories):
        context.decide(str(path), f"set aside {others} functions that are not time records")
    if not re.search(rb"-1\s*$", source.read_bytes()[-200:]):
        context.decide(str(path), "the file is cut off, and is read up to its last whole dataset")
    with decoding("UFF", path):
        for name, item in zip(_uff_names(histories), histories, strict=True):
            count = min(item["num_pts"], len(item["data"]), len(item["x"]))
            columns = [("time", _column(item["x"][:count])), (name, _column(item["data"][:count]))]
            labels = {"time": "abscissa_axis_units_lab", name: "ordinate_axis_units_lab"}
            stated = {key: item[label].replace("NONE", "") for key, label in labels.items()}
            yield typed_table(str(path), columns, stated)


def _uff_names(items: list[dict[str, Any]]) -> list[str]:
    """The first of the file's ways of naming a channel that tells them all apart."""
    places = [place_name(item["rsp_node"], item["rsp_dir"]) for item in items]
    titles = [
        item["id1"].removesuffix(f": {item['ordinate_axis_units_lab']}").strip() for item in items
    ]
    for names in (titles, [item["rsp_ent_name"].strip() for item in items], places):
        if len(set(names) - {"", "NONE", "0", "time"}) == len(items):
            return names
    return [f"{place} #{at}" for at, place in enumerate(places, 1)]


def place_name(node: int, direction: int) -> str:
    axis = _DIRECTIONS[abs(direction)] if abs(direction) < 7 else ""
    return f"{node}{'-' * (direction < 0)}{axis}"


def mat_table(path: Path, context: ReadContext, source: Path) -> RawTable:
    """The longest vectors and matrices, timed by a time vector or by a scalar such as fs or dt."""
    with decoding("MAT", path):
        variables = dict(_variables(_load_mat(source)))
    arrays = {name: value for name, value in variables.items() if value.dtype.kind in "fiu"}
    length = max((max(value.shape) for value in arrays.values() if value.ndim in (1, 2)), default=0)
    labels = [value for value in variables.values() if value.dtype.kind == "U" and value.ndim == 1]
    columns, aside = [], []
    for name, value in variables.items():
        if name not in arrays or value.ndim > 2 or length not in value.shape:
            aside.append(name)
        elif value.ndim == 1:
            columns.append((name, _column(value)))
        else:
            rows = value.T if len(value) == length else value
            fitting = [list(map(str.strip, words)) for words in labels if len(words) == len(rows)]
            names = (
                fitting[0] if len(fitting) == 1 else [f"{name}_{at + 1}" for at in range(len(rows))]
            )
            columns += zip(names, map(_column, rows), strict=True)
    if not columns:
        remedy = "Save the readings as plain arrays"
        raise InputError("This MAT file holds no numeric vectors", file=path, remedy=remedy)
    stated = {}
    for name in aside:
        match, value = _RATE.fullmatch(name.lower()), arrays.get(name, np.empty(0))
        timed = any(names_time(column) for column, _ in columns)
        if match and value.size == 1 and value > 0 and not timed:
            step = float(value) if match["step"] else 1 / float(value)
            columns.insert(0, ("time", _column(step * np.arange(length))))
            stated["time"] = "s"
            context.decide(str(path), f"'{name}' gives the rate, {1 / step:g} Hz")
        else:
            context.decide(
                str(path), f"set aside the variable '{name}', which is no run of {length:,} numbers"
            )
    return typed_table(str(path), columns, stated)


def _load_mat(source: Path) -> Any:
    with source.open("rb") as file:
        if not file.read(20).startswith(b"MATLAB 7.3"):
            from scipy.io import loadmat

            file.seek(0)
            return loadmat(file, simplify_cells=True)
    import h5py

    def contents(group: Any) -> dict[str, Any]:
        return {
            name: contents(item) if isinstance(item, h5py.Group) else item[()].T
            for name, item in group.items()
            if not name.startswith("#") and item.attrs.get("MATLAB_class") not in (b"char", b"cell")
        }

    with h5py.File(source) as file:
        return contents(file)


def _variables(struct: dict[str, Any], prefix: str = "") -> Iterator[tuple[str, np.ndarray]]:
    fields = {name: value for name, value in struct.items() if not name.startswith("__")}
    for name, value in fields.items():
        if isinstance(value, dict):
            yield from _variables(value, prefix if len(fields) == 1 else f"{prefix}{name}.")
            continue
        array = np.squeeze(value) if isinstance(value, np.ndarray | float | int) else np.array(None)
        words = array.dtype == object and all(isinstance(item, str) for item in array.flat)
        yield prefix + name, array.astype(str) if words else array
