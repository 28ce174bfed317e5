"""Where each row of a logger's file goes: among the readings, or among those held apart.

Only a file itself can correct its readings. Where two files disagree, the later one stands, and
the other's rows are held apart.
"""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from kingpost import readers, settings
from kingpost.errors import InputError
from kingpost.monitor.clock import Clock, read_clock
from kingpost.monitor.intake import changes, codes, contents, headings, held, readings, zoning
from kingpost.monitor.intake.files import Arrival, Keep, Kept
from kingpost.monitor.site import Folder, Site
from kingpost.monitor.store import Store
from kingpost.read_options import ReadOptions
from kingpost.readers.periods import ticks
from kingpost.readers.reading import ReadContext
from kingpost.readers.sources import Source
from kingpost.record import Caveat, Record, usual_step
from kingpost.series.timing import after

# All by judgement.
_RISING = 0.8  # the share of its steps that go forward in a file that is in order of time
_ROOM = 0.75  # steps to the rows on either side, from which a row fills a gap between them
_NEIGHBOURS = 50  # stored rows from which that step is taken
# Rows are evenly spaced if so many are, and this share of them within this share of their step.
_FEWEST_EVEN, _MOSTLY, _JITTER = 3, 0.8, 0.1


def parse_readings(site: Site, now: Any, store: Store, folder: Folder, arrival: Arrival) -> Keep:
    """With `site` and `now` given, the `Parse` of a logger's file."""
    record, logged = _read(arrival.path, folder)
    if record.frame.empty and contents.is_wiped(arrival.path):
        remedy = "Fetch it again from the logger"
        raise InputError("It holds only zero bytes, as after a power cut", remedy=remedy)
    if record.frame.empty:
        # A logger's new file often has only its header at first, which needs no caveat.
        news = [caveat for caveat in record.caveats if caveat.kind != "foreign file"]
        return lambda: Kept(caveats=news, empty=True)
    if not record.dated:
        remedy = "Give time_column and time_format, or a pattern that leaves this file out"
        raise InputError("Its rows have no dates", remedy=remedy)
    record = codes.judged_by_stored(store, folder.name, record)

    def keep() -> Kept:
        headings.follow_renaming(store, site, folder.name, record)
        problem = zoning.mismatch(store, record.frame.index.tz is not None)
        clock, placement = read_clock(store, site, now), headings.place(store, folder.name, record)
        file = _File(store, folder, arrival, clock)
        if problem:
            file.hold("zone", placement.frame(record))
            return Kept(problem=problem)
        headings.register(store, folder.name, placement)
        renamed = record.renamed({new: old for old, new in placement.headings.items()})
        is_resent = file.is_resent(record.seconds[0])
        codes.keep(store, folder.name, renamed, replace=is_resent)
        kept = file.keep(
            placement.frame(record), [placement.frame(part) for part in logged], is_resent
        )
        return kept._replace(caveats=[*placement.caveats, *record.caveats])

    return keep


def _read(path: Path, folder: Folder) -> tuple[Record, list[Record]]:
    """A file's record and, if its times do not simply rise, its tables with the rows as logged."""
    options = settings.check(ReadOptions, {"repeats": "first"} | folder.reading)

    def job(sources: list[Source], context: ReadContext) -> tuple[Record, list[Record]]:
        context.logged = []
        record = readers.whole_record(sources, context)
        for heading, cell in context.garbled.items():
            text = f"'{heading}' has cells such as '{cell:.24}', which are no numbers."
            record = replace(record, caveats=(*record.caveats, Caveat("rows", text)))
        pieces: dict[tuple[str, ...], list[pd.DataFrame]] = {}
        for origin, frame in context.logged:
            pieces.setdefault((origin, *frame.columns), []).append(frame)
        times = [np.concatenate([ticks(part.index) for part in parts]) for parts in pieces.values()]
        is_rising = all((np.diff(each) > 0).all() for each in times)
        if is_rising and sum(map(len, times)) == len(record.frame):
            return record, []
        frames = [
            pd.concat(parts).reindex(columns=list(context.units)) for parts in pieces.values()
        ]
        as_logged = [readers.as_record(frame, sources, context) for frame in frames]
        return record, [readers.in_units(each, options.unit) for each in as_logged]

    return readers.settle(path, ReadContext(options), job)


@dataclass(frozen=True)
class _File:
    """A file that is being stored, inside a transaction. All frames are indexed by seconds."""

    store: Store
    folder: Folder
    arrival: Arrival
    clock: Clock

    def is_resent(self, first: float) -> bool:
        """Whether it is a new version of what it held before, and no later part of the record."""
        span = self.arrival.span
        return span is not None and not self.arrival.grown and span[0] in (first, -np.inf)

    def keep(self, frame: pd.DataFrame, logged: list[pd.DataFrame], is_resent: bool) -> Kept:
        """Store the file's merged `frame`, and those of its `logged` rows that it lacks."""
        store, name, first = self.store, self.folder.name, frame.index[0]
        if is_resent:
            for span in held.withdraw(store, name, self.arrival.name):
                changes.note(store, name, *span)
        frame = held.without_known(store, name, frame)
        behind = [frame.iloc[:0]]
        if self.folder.repeats:
            behind += logged
        elif logged:
            logged = [held.without_known(store, name, table) for table in logged]
            flags = [_is_behind(table.index.to_numpy(), self.clock) for table in logged]
            behind += [table[flag] for table, flag in zip(logged, flags, strict=True)]
            forward = [table.index[~flag] for table, flag in zip(logged, flags, strict=True)]
            frame = frame[frame.index.isin(np.concatenate(forward))]
        last = frame.index.to_numpy().max(initial=-np.inf, where=frame.index < self.clock.latest)
        if self.arrival.grown and self.arrival.span and np.isfinite(self.arrival.span[1]):
            # These are its old rows, unless its clock has gone back.
            is_old = frame.index <= self.arrival.span[1]
            behind.append(frame[is_old])
            frame, last = frame[~is_old], max(last, self.arrival.span[1])
        between = self._is_interleaved(frame)
        self.hold("conflict", frame[between])
        added, revised = self._merge(frame[~between], is_resent)
        added += self._settle(pd.concat(behind).dropna(how="all").sort_index(kind="stable"), last)
        return Kept(added, revised, (first, last))

    def _is_interleaved(self, frame: pd.DataFrame) -> np.ndarray:
        """Which rows fall between stored ones of their channels and rate, as another clock's do.

        Rows that lie midway, throughout the record, are its other half.
        """
        store, name, times = self.store, self.folder.name, frame.index.to_numpy()
        step, between = _even_step(times), np.zeros(len(times), bool)
        if not step:
            return between
        near = readings.read(store, name, times[0] - step, times[-1] + step)
        stored = near[near.columns.intersection(frame.columns)].dropna(how="all").index.to_numpy()
        if abs(_even_step(stored) / step - 1) > _JITTER:
            return between
        following = np.searchsorted(stored, times).clip(1, len(stored) - 1)
        before, beyond = times - stored[following - 1], stored[following] - times
        between = (before > 0) & (beyond > 0) & (before + beyond < (1 + _JITTER) * step)
        query = "SELECT total(rows) FROM readings WHERE folder = ?"
        is_whole = len(stored) >= _MOSTLY * store.execute(query, [name]).fetchone()[0]
        if between.sum() < _FEWEST_EVEN or (is_whole and (before == beyond)[between].all()):
            between[:] = False
        return between

    def _merge(self, frame: pd.DataFrame, is_resent: bool) -> tuple[int, int]:
        """Store rows that are in order, and return how many readings were new and replaced."""
        # The old rows of a growing file must not undo what came in other files.
        stands = not self.arrival.grown
        merged = self._stored(frame, stands=stands)
        rivals = merged.rivals if stands else frame.loc[merged.rivals.index]
        span = self.arrival.span
        # A file with a moving window of rows is still the same logger's if most of them agree.
        if stands and span and (is_resent or merged.agreed > merged.differed):
            own = (rivals.index >= span[0]) & (rivals.index <= span[1])
            own &= ~held.contested(self.store, self.folder.name, rivals.index)
            self.hold("corrected", rivals[own])
            rivals = rivals[~own]
        self.hold("repeat" if self.folder.repeats else "conflict", rivals)
        return merged.added, merged.differed if stands else 0

    def _settle(self, rows: pd.DataFrame, last: float) -> int:
        """Place rows that came after later ones, up to `last`. Returns how many readings were new.

        They join the rest if they only fill it in, and are held apart if not.
        """
        known, _ = readings.compared(self.store, self.folder.name, rows)
        fits = known.copy()
        fits[~known] = self._has_room(rows.index[~known].to_numpy(), last)
        filling = rows[fits]
        added = self._stored(filling.groupby(level=0).first(), stands=False).added
        _, different = readings.compared(self.store, self.folder.name, filling)
        reason: held.Reason = "repeat" if self.folder.repeats else "back"
        self.hold(reason, pd.concat([rows[~fits], filling[different]]))
        return added

    def _has_room(self, times: np.ndarray, last: float) -> np.ndarray:
        """Whether each time lies in a gap of the stored rows, or within a step of the `last`."""
        if not len(times):
            return np.empty(0, bool)
        store, name = self.store, self.folder.name
        before = readings.stamps(store, name, after(times[0]), newest=True, count=1)
        latest = readings.stamps(store, name, after(last), newest=True, count=_NEIGHBOURS)
        step = usual_step(latest) if len(latest) > 1 else 0.0
        near = readings.read(store, name, times[0], times[-1] + step).index
        stored = np.concatenate([[-np.inf], before, near, [np.inf]])
        following = np.searchsorted(stored, times)
        room = np.minimum(times - stored[following - 1], stored[following] - times)
        in_gap = (following > 1) & (room >= _ROOM * step)
        return in_gap | (times >= last - step)

    def _stored(self, frame: pd.DataFrame, *, stands: bool) -> readings.Merged:
        merged = readings.merge(self.store, self.folder.name, frame, replace=stands)
        if len(merged.changed):
            changes.note(self.store, self.folder.name, merged.changed[0], merged.changed[-1])
        return merged

    def hold(self, reason: held.Reason, rows: pd.DataFrame) -> None:
        held.hold(self.store, self.folder.name, self.arrival.name, reason, rows, self.clock.now)


def _even_step(times: np.ndarray) -> float:
    """The step of evenly spaced times, and zero for any others."""
    if len(times) < _FEWEST_EVEN:
        return 0.0
    step = usual_step(times)
    return step if np.mean(abs(np.diff(times) / step - 1) < _JITTER) >= _MOSTLY else 0.0


def _is_behind(times: np.ndarray, clock: Clock) -> np.ndarray:
    """Which of a table's rows repeat an earlier row's time, or go back in a table that is in order.

    Rows dated in the future are judged apart, so that one of them puts no sound row behind.
    """
    behind = pd.Index(times).duplicated()
    steps = np.diff(times)
    if (steps > 0).sum() >= _RISING * (steps != 0).sum():
        for part in (times < clock.latest, times >= clock.latest):
            behind[part] |= times[part] < np.maximum.accumulate(times[part])
    return behind
