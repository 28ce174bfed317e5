"""The site's channels as the analyses see them: folders joined, gauges applied, rows averaged."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd

from kingpost.gauges import Gauges
from kingpost.monitor import readings
from kingpost.monitor.clock import Clock
from kingpost.monitor.store import Store
from kingpost.readers.periods import ONE_A_PERIOD, Period
from kingpost.record import Record
from kingpost.series.loading import refine

NamesByFolder = Mapping[str, Mapping[str, str]]


@dataclass(frozen=True)
class SiteSeries:
    """`names` gives each folder's headings their names in the site; `units` is by final channel.

    The loggers' rows come every `logged_step` seconds, and are averaged over `period` if there is
    one. Readings from `start` up to `stop` are ready. `settings` changes whenever their meaning
    does.
    """

    names: NamesByFolder
    logged_units: Mapping[str, str]
    clock: Clock
    logged_step: float
    period: Period | None
    gauges: Gauges | None
    settings: str = ""
    start: float = -np.inf
    stop: float = np.inf
    units: Mapping[str, str] = field(default_factory=dict)
    gauge_ends: np.ndarray | None = None

    @property
    def channels(self) -> list[str]:
        return list(self.units)

    @property
    def step(self) -> float:
        """The seconds between the rows that the analyses see."""
        return max(self.period.seconds, self.logged_step) if self.period else self.logged_step

    @property
    def early(self) -> float:
        """The seconds before its start from which a period takes readings."""
        return self.period.early(self.logged_step) if self.period else 0.0

    @property
    def is_averaged(self) -> bool:
        """Whether a period usually holds several readings."""
        return self.period is not None and self.logged_step <= ONE_A_PERIOD * self.period.seconds

    @property
    def awaited(self) -> bool:
        """Whether some folder has brought no channels yet."""
        return not all(self.names.values())

    def namesakes(self, channels: Collection[str]) -> list[str]:
        """The channels, of any folder, that were logged under the same heading as one of these."""
        logged = [pair for names in self.names.values() for pair in names.items()]
        headings = {heading for heading, name in logged if name in channels}
        return [name for heading, name in logged if heading in headings and name in self.units]

    def floor(self, seconds: Any) -> Any:
        """The first moment of the period that holds these times."""
        return self.period.floor(seconds, self.early) if self.period else seconds

    def logged(self, store: Store, start: float, stop: float) -> Record:
        """The folders' readings from `start` up to `stop`, joined but otherwise as logged."""
        frames = [
            readings.read(store, folder, start, stop).rename(columns=names)
            for folder, names in self.names.items()
        ]
        frame = pd.concat(frames, axis=1).sort_index().reindex(columns=list(self.logged_units))
        return Record(frame.set_axis(self.clock.dates(frame.index)), self.logged_units)

    def refined(self, store: Store, start: float, stop: float) -> Record:
        """Those readings after the steps that every command takes with `gauges` and `every`."""
        # A slice cannot be checked as a whole record is: one broken gauge would stop the site.
        return refine(
            self.logged(store, start, stop),
            self.gauges,
            self.period,
            ends=self.gauge_ends,
            step=self.logged_step,
            check=False,
        )

    def rows(self, store: Store, start: float, stop: float) -> pd.DataFrame:
        """The refined rows that have any reading, indexed by seconds."""
        record = self.refined(store, start, stop)
        return record.frame.set_axis(record.seconds)[self.channels].dropna(how="all")

    def spans(
        self, store: Store, start: float, marks: Sequence[float] = ()
    ) -> list[tuple[float, float]]:
        """From `start` to the end, in slices that fit in memory and that also break at `marks`."""
        cuts = readings.cuts(store, list(self.names), start, self.stop)
        inner = {float(self.floor(cut)) for cut in (*cuts, *marks)}
        edges = {start, self.stop, *(cut for cut in inner if start < cut < self.stop)}
        return list(pairwise(sorted(edges)))

    def slices(self, store: Store, start: float) -> Iterator[pd.DataFrame]:
        """The rows from `start` to the end, a slice at a time."""
        return (self.rows(store, *span) for span in self.spans(store, self.floor(start)))
