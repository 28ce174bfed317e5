"""One pass over the files: what was asked, what has been settled, and what to tell the user."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

import numpy as np
import pandas as pd
import pyarrow as arrow

from kingpost import units
from kingpost.errors import InputError
from kingpost.names import bare_name
from kingpost.readers.options import Order, ReadOptions
from kingpost.tables.cells import Mark
from kingpost.words import listed


@dataclass(frozen=True)
class Table:
    """Named columns of any type, before it is known which is the time and which are channels."""

    origin: str
    columns: dict[str, arrow.Array]
    rows: np.ndarray  # each row's number in its file
    units: dict[str, str] = field(default_factory=dict)
    zone: str | None = None
    time_format: str | None = None
    mark: Mark | None = None
    separator: str = ","
    verbatim: bool = False  # written by `convert`, so every column after the time is a channel
    prefix: str = ""  # the sheet or group, where channel names alone would clash


@dataclass
class ReadContext:
    options: ReadOptions
    wanted: Sequence[str] = ()  # channels asked for by name, which are never set aside
    most: int | None = 8  # runs of rows, or channels, that one note lists
    order: Order | None = None  # of day and month, once stated or proven
    keys: frozenset[str] = frozenset()  # columns proven to name the sensor of each row
    units: dict[str, str] = field(default_factory=dict)
    spellings: dict[str, set[str]] = field(default_factory=lambda: defaultdict(set))
    constants: dict[str, str] = field(default_factory=dict)
    last_stamps: dict[str, np.ndarray] = field(default_factory=dict)
    kind: tuple[str, str] | None = None  # of the times, and the first file that had it
    applied: set[str] = field(default_factory=set)  # options that some file had a use for
    decisions: dict[str, dict[str, None]] = field(default_factory=lambda: defaultdict(dict))
    aside: dict[tuple[str, str], list[np.ndarray]] = field(
        default_factory=lambda: defaultdict(list)
    )
    counts: dict[str, Counter[str]] = field(default_factory=lambda: defaultdict(Counter))

    def again(self) -> "ReadContext":
        return ReadContext(self.options, self.wanted, self.most, self.order, self.keys)

    def decide(self, origin: str, decision: str) -> None:
        self.decisions[decision][origin] = None

    def set_aside(self, origin: str, reason: str, rows: Iterable[int]) -> None:
        if len(numbers := np.fromiter(rows, int)):
            self.aside[origin, reason].append(numbers)

    def count(self, what: str, where: str, times: int) -> None:
        if times:
            self.counts[what][where] += int(times)

    def notes(self) -> tuple[str, ...]:
        most = self.most
        lines = [f"{listed(files, most=3)}: {text}." for text, files in self.decisions.items()]
        lines += [
            f"{origin}: set aside {_runs(np.unique(np.concatenate(rows)), most)}: {reason}."
            for (origin, reason), rows in self.aside.items()
        ][: most and 5 * most]
        for what, places in self.counts.items():
            parts = listed([f"{place} ({count:,})" for place, count in places.items()], most=most)
            lines.append(f"{what}: {places.total():,}, in {parts}.")
        for key in ("timezone", "dates", "time_format", "sheet", "encoding"):
            if getattr(self.options, key) and key not in self.applied:
                lines.append(f"--{key.replace('_', '-')} had no bearing on these readings.")
        return tuple(lines)

    def conform(self, origin: str, frame: pd.DataFrame, stated: dict[str, str]) -> pd.DataFrame:
        """The frame under the names, and in the units, that earlier files gave its channels."""
        self._check_times(origin, frame.index)
        names = dict.fromkeys(frame.columns.tolist())
        own = Counter(map(bare_name, names))
        for name in names:
            unit, spellings = stated.get(name, ""), self.spellings[bare_name(name)]
            twins = [] if name in self.units else [old for old in spellings if old not in names]
            if len(twins) == 1 == own[bare_name(name)] and convertible(unit, self.units[twins[0]]):
                self.decide(origin, f"'{name}' continues the channel '{twins[0]}'")
                frame, name = frame.rename(columns={name: twins[0]}), twins[0]
            spellings.add(name)
            first = self.units[name] = self.units.get(name) or unit
            if unit and unit != first:
                if not convertible(unit, first):
                    problem = f"'{name}' is in {unit} here, but in {first} earlier"
                    raise InputError(problem, file=origin, remedy="Read these files one by one")
                frame[name] = units.convert(frame[name], unit, first)
                self.decide(origin, f"'{name}' is converted from {unit} to {first}")
        return frame

    def _check_times(self, origin: str, index: pd.Index) -> None:
        kind = "in seconds"
        if isinstance(index, pd.DatetimeIndex):
            kind = "dates with no zone" if index.tz is None else "dates with a zone"
        if len(index) and kind != (first := self.kind or (kind, origin))[0]:
            zones = "seconds" not in kind + first[0]
            remedy = "Say which zone with --timezone" if zones else "Read them one by one"
            problem = f"The times here are {kind}, but those in {first[1]} are {first[0]}"
            raise InputError(problem, file=origin, remedy=remedy)
        self.kind = self.kind or ((kind, origin) if len(index) else None)


def _runs(rows: np.ndarray, most: int | None) -> str:
    breaks = np.flatnonzero(np.diff(rows) > 1)
    ends = zip(rows[np.r_[0, breaks + 1]], rows[np.r_[breaks, -1]], strict=True)
    runs = [f"{first}" if first == last else f"{first}-{last}" for first, last in ends]
    return f"row {rows[0]}" if len(rows) == 1 else f"{len(rows):,} rows ({listed(runs, most=most)})"


def convertible(unit: str, other: str) -> bool:
    try:
        units.convert(1.0, unit, other)
    except InputError:
        return False
    return True
