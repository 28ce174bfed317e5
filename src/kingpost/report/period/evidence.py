"""All that a report is made from, whether it came from files or from a site's store.

Times are in seconds. Nothing here depends on a reading after the period.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd

from kingpost import detection
from kingpost.endurance.assessment import Assessment
from kingpost.endurance.options import FatigueOptions
from kingpost.record import Record
from kingpost.report.period.timespan import ReportPeriod
from kingpost.series.roles import Roles

TIMES_OF_EPISODES = ("start", "end", "raised")


class StatedLimit(NamedTuple):
    """One `side`, lower or upper, of a channel's limit. `level` is empty if it has no name.

    With `per`, it bounds the change in so many seconds. With `of_means`, it is not for single
    readings.
    """

    channel: str
    level: str
    side: str
    value: float
    per: float = 0.0
    of_means: bool = False

    @property
    def sign(self) -> int:
        """The direction in which it is passed."""
        return 1 if self.side == "upper" else -1


class Exceedance(NamedTuple):
    """So many of the period's `readings` were past a limit; the `worst` was past this one."""

    limit: StatedLimit
    readings: int
    first: float
    last: float
    worst: float
    worst_at: float


class ChangeSearch(NamedTuple):
    """What detection had found by the period's end.

    `episodes` are those that lasted into the period, as `detection.table` gives them but in
    seconds, and without the limits passed.
    `smallest` has each gauge that was searched, with the least step that would have shown.
    Those that `jumped` did so too lately to tell a step from a spike, and those that
    `jumped_early` did so too early for their search, as found in the period. `spikes` are the
    episodes of that kind in the whole record, and `negligible` has the size that the user gave as
    smallest. `closed` has the time at which each gauge's last change before the period ended.
    """

    episodes: pd.DataFrame
    smallest: Mapping[str, float]
    jumped: Sequence[str]
    jumped_early: Sequence[str]
    unjudged: Sequence[str]
    spikes: pd.DataFrame
    negligible: Mapping[str, float]
    closed: Mapping[str, float]

    @classmethod
    def of(
        cls, state: detection.DetectionState, events: pd.DataFrame, period: ReportPeriod
    ) -> "ChangeSearch":
        """From the state at the period's end, and the dated table of the episodes up to then."""
        epoch = pd.Timestamp(0, tz=events["start"].dt.tz)
        table = events.assign(
            **{name: (events[name] - epoch).dt.total_seconds() for name in TIMES_OF_EPISODES}
        )
        is_kept = ~(table["end"] < period.start) & (table["kind"] != "limit")
        lasting = table[is_kept].reset_index(drop=True)
        earlier = table[(table["end"] < period.start) & table["kind"].isin(detection.STRUCTURAL)]
        smallest = {
            name: detection.smallest_found(state, name) for name in detection.searched(state)
        }
        return cls(
            lasting,
            smallest,
            detection.jumped(state),
            detection.jumped_early(state, period.start),
            detection.unjudged(state),
            table[table["kind"] == "spike"],
            dict(zip(state.columns, state.watches["smallest"].tolist(), strict=True)),
            earlier.groupby("channel")["end"].max().to_dict(),
        )


class QuotedAlarm(NamedTuple):
    """An alarm of the monitor's ledger. `topic` is its kind's, and `state` is after any decision.

    It `lasted` if its cause was still there at the period's end. It `is_retold` if the report has
    its own figures for it, as for a step or a passed limit. Its `text` is as it was `reported`.
    """

    id: str
    subject: str
    kind: str
    topic: str
    level: str
    start: float
    state: str
    lasted: bool
    is_retold: bool
    reported: float
    text: str


class SignedEntry(NamedTuple):
    """A decision on an alarm, or an entry in the log. `channels` is empty for the whole site."""

    time: float
    channels: Sequence[str]
    what: str
    who: str
    why: str


class SiteHistory(NamedTuple):
    """What only the monitor knows of a period."""

    alarms: Sequence[QuotedAlarm]
    decisions: Sequence[SignedEntry]
    log: Sequence[SignedEntry]


class FatigueSoFar(NamedTuple):
    """The monitor's count at the period's end. `short` names the lives that call for an alarm."""

    found: Mapping[str, Assessment]
    options: FatigueOptions
    short: Sequence[str]


@dataclass(frozen=True)
class PeriodEvidence:
    """The `record` runs from the first reading to the period's end, as the analyses see it.

    `extremes` are as `extremes_of` gives them, of the readings that the limits were checked on.
    `averaging` says what was averaged, if anything was. `unjudged` has a sentence for each
    further thing that is not covered, and `inputs` a name and a description for each input.
    """

    name: str
    period: ReportPeriod
    record: Record
    roles: Roles
    extremes: pd.DataFrame
    limits: Sequence[StatedLimit]
    exceedances: Sequence[Exceedance]
    search: ChangeSearch
    averaging: str
    unjudged: Sequence[str]
    inputs: Sequence[tuple[str, str]]
    history: SiteHistory | None = None
    fatigue: FatigueSoFar | None = None
    vibration_records: int = 0


def extremes_of(record: Record, period: ReportPeriod) -> pd.DataFrame:
    """Each channel's `minimum` and `maximum` in the period, with the first time of each."""
    rows = period.rows(record.seconds)
    # A row of NaN stands in for the readings of a channel that has none.
    seconds = np.append(np.nan, record.seconds[rows])
    values = np.pad(record.frame.iloc[rows].to_numpy(float), ((1, 0), (0, 0)))
    values[0] = np.nan
    columns = {}
    for name, sign in (("minimum", 1), ("maximum", -1)):
        places = np.nan_to_num(sign * values, nan=np.inf).argmin(axis=0)
        columns[name] = values[places, np.arange(len(places))]
        columns[f"{name}_time"] = seconds[places]
    return pd.DataFrame(columns, record.channels)


def wider(earlier: pd.DataFrame, later: pd.DataFrame) -> pd.DataFrame:
    """The extremes of two spans together."""
    both = earlier.copy()
    for name, sign in (("minimum", 1), ("maximum", -1)):
        further = (sign * later[name] < sign * earlier[name]) | earlier[name].isna()
        both.loc[further, [name, f"{name}_time"]] = later.loc[further, [name, f"{name}_time"]]
    return both
