"""Which files are meant, and what each one is. The contents decide, not the name."""

import glob
import os
import re
import shutil
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, TypeAlias

import pandas as pd

from kingpost.errors import InputError, nearest
from kingpost.readers import frames, instruments, text
from kingpost.readers.channels import frames_of
from kingpost.readers.reading import ReadContext
from kingpost.tables.rows import WORKBOOK_STARTS, decoding

_SUFFIXES = (
    ".csv .tsv .txt .dat .asc .prn .toa5 .lvm .xlsx .xlsm .xlsb .xls .ods .parquet .pq .tdms .uff"
    " .unv .mat"
)
_RESULTS = "record forecast backtest scores events filled modes response members classes"
_STARTS: dict[str, Any] = {
    "workbook": WORKBOOK_STARTS,
    "parquet": b"PAR1",
    "tdms": b"TDSm",
    "mat": b"MATLAB ",
}
Source: TypeAlias = Path | pd.DataFrame | pd.Series


def is_logger_file(path: Path) -> bool:
    """Whether a file in a folder is taken for a record, by its name alone."""
    name = re.sub(r"(\.\d+)?(\.backup)?(\.(gz|bz2|xz))?$", "", path.name.lower())
    hidden = name.startswith((".", "~$", "readme", "licence", "license"))
    return not hidden and Path(name).suffix in _SUFFIXES.split()


def expand(source: Any, context: ReadContext) -> list[Source]:
    if isinstance(source, pd.DataFrame | pd.Series):
        return [source]
    if isinstance(source, str | os.PathLike):
        return list(_files(Path(source).expanduser(), context))
    if not isinstance(source, list | tuple | set | Iterator):
        remedy = "Give a path, a list of paths, a folder, or a pandas DataFrame or Series"
        raise InputError(f"A record cannot be read from a {type(source).__name__}", remedy=remedy)
    found = [item for part in source for item in expand(part, context)]
    if not found:
        raise InputError("No files were given", remedy="Name at least one")
    return list({item if isinstance(item, Path) else id(item): item for item in found}.values())


def _files(path: Path, context: ReadContext) -> list[Path]:
    if path.is_dir():
        inside = [file for file in sorted(path.rglob("*")) if file.is_file()]
        files = [file for file in inside if is_logger_file(file) and not _is_apart(file, path)]
        files = files or [file for file in inside if file == path / "record.csv"]
        for file in sorted(set(inside) - set(files)):
            context.decide(str(file), "set aside this file, which by its name is no logger's")
        if not files:
            raise InputError(
                "This folder holds no logger files", file=path, remedy="Name the files themselves"
            )
        return files
    if path.exists():
        return [path]
    # Windows shells leave wildcards to the program.
    if matches := sorted(glob.glob(str(path), recursive=True)):  # noqa: PTH207
        return [Path(match) for match in matches if Path(match).is_file()]
    beside = [file.name for file in path.parent.glob("*")][:2000]
    remedy = nearest(path.name, beside) if beside else "Check the path"
    raise InputError("There is no such file", file=path, remedy=remedy)


def _is_apart(file: Path, folder: Path) -> bool:
    """Whether a file is in a hidden folder, or is a result that Kingpost wrote among the files."""
    hidden = any(part.startswith(".") for part in file.relative_to(folder).parts)
    return hidden or (file.stem in _RESULTS.split() and file.with_name("run.json").exists())


def format_of(path: Path) -> str:
    with decoding("a compressed file", path), text.unpacked(path) as file:
        start = file.read(256)
    if re.match(rb"\s* {4}-1 *\r?\n +\d+", start):
        return "uff"
    kind = next((kind for kind, marks in _STARTS.items() if start.startswith(marks)), "text")
    return "mat" if path.suffix.lower() == ".mat" and b"\0" in start else kind


def read_source(source: Source, context: ReadContext) -> Iterator[list[pd.DataFrame]]:
    """The source's readings, a block of rows at a time."""
    if not isinstance(source, Path):
        yield list(frames_of(frames.pandas_table(source, context), context))
    elif (kind := format_of(source)) == "text":
        for table in text.text_tables(source, context):
            yield list(frames_of(table, context))
    else:
        with text.unpacked(source) as file, TemporaryDirectory() as folder:
            plain = source
            if not hasattr(file, "raw"):
                with (
                    decoding("a compressed file", source),
                    (plain := Path(folder, "plain")).open("wb") as copy,
                ):
                    shutil.copyfileobj(file, copy)
            yield from _read_binary(kind, source, plain, context)


def _read_binary(
    kind: str, path: Path, plain: Path, context: ReadContext
) -> Iterator[list[pd.DataFrame]]:
    if kind == "workbook":
        yield list(frames.workbook_frames(path, context, plain))
    elif kind == "parquet":
        for table in frames.parquet_tables(path, plain):
            yield list(frames_of(table, context))
    elif kind == "mat":
        yield list(frames_of(instruments.mat_table(path, context, plain), context))
    else:
        read = instruments.tdms_tables if kind == "tdms" else instruments.uff_tables
        yield [frame for table in read(path, context, plain) for frame in frames_of(table, context)]
