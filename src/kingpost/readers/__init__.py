"""Logger files, as their sources wrote them, into records."""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from kingpost.record import Record


def read_record(source: Any, **options: Any) -> Record:
    if isinstance(source, Record):
        return source
    paths: tuple[Path, ...] = ()
    if isinstance(source, pd.DataFrame | pd.Series):
        frame = pd.DataFrame(source)
        if "time" not in frame and not options.get("rate"):
            frame = frame.rename_axis("time").reset_index()
    else:
        paths = tuple(map(Path, source if isinstance(source, list | tuple) else [source]))
        bare = {"header": None, "sep": r"\s+"} if options.get("rate") else {}
        frame = pd.concat(pd.read_csv(path, **bare) for path in paths)
        frame = frame.rename(columns=lambda n: f"column_{n + 1}") if bare else frame
    if options.get("rate"):
        frame.insert(0, "time", np.arange(len(frame)) / options["rate"])
    time = frame.pop("time" if "time" in frame else frame.columns[0])
    time = time.astype(float) if pd.api.types.is_numeric_dtype(time) else pd.to_datetime(time)
    frame = frame.set_axis(pd.Index(time, name="time")).astype(float).rename(columns=str)
    units = getattr(source, "attrs", {}).get("units", {})
    return Record(frame[~frame.index.duplicated()].sort_index(), units, (), paths)


def holds_modes(path: Any) -> bool:
    with Path(path).open("rb") as file:
        return file.read(14).lower() == b"mode,frequency"


def read_modes(path: Any) -> pd.DataFrame:
    return pd.read_csv(path)
