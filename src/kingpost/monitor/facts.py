"""What an update found, as tables, before it is put into words."""

import time
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

import pandas as pd

from kingpost.monitor.findings import KINDS
from kingpost.series.over_range import OVER_RANGE

# Kinds of alarm.
PASSED = ("limit", "rate")  # a limit that readings have passed
MUTE = ("stuck", "stale", OVER_RANGE)  # a sensor that says nothing of the structure


def _table() -> pd.DataFrame:
    return field(default_factory=pd.DataFrame, repr=False)  # type: ignore[return-value]


@dataclass(frozen=True)
class SiteFacts:
    """Tables that do not apply to the site are empty.

    `now` is the site's time at the update, and `written` this machine's, in seconds. `alarms`,
    `ledger` and `log` are the tables of the files of those names. `unreached` has a sentence for
    each recipient that messages do not reach, and `unjudged` one for each thing that could not be
    judged yet. `caveats` are the reader's, a file each, and `empty_files` have no rows.

    `recent`, `lows`, `highs` and `trail` have a column a channel: the last readings, and over the
    whole history each period's extremes and its mean departure. `thresholds` are the limits in
    force, and `limits` the chances of passing them. `waiting_limits` match no channel yet.
    `guesses` states the roles that were guessed. The channels that `jumped_early` did so too early
    for their search, and those that `just_jumped` too lately to tell a step from a spike.

    `modes_answer` and `damage_answer` come from the vibration files, and `drawing` has the model's
    members as `report.drawing.drawing_table` gives them. `fatigue` has the rows of fatigue.csv.
    """

    name: str
    out: Path
    now: pd.Timestamp
    files_taken: int
    unreached: dict[str, str]
    alarms: pd.DataFrame = field(repr=False)
    ledger: pd.DataFrame = field(repr=False)
    log: pd.DataFrame = field(repr=False)
    folders: pd.DataFrame = field(repr=False)
    remarks: pd.DataFrame = field(repr=False)
    caveats: list[str] = field(repr=False)
    empty_files: list[str] = field(repr=False)
    written: float = field(default_factory=time.time, repr=False)
    channels: pd.DataFrame = _table()
    events: pd.DataFrame = _table()
    forecast: pd.DataFrame = _table()
    limits: pd.DataFrame = _table()
    thresholds: pd.DataFrame = _table()
    recent: pd.DataFrame = _table()
    lows: pd.DataFrame = _table()
    highs: pd.DataFrame = _table()
    trail: pd.DataFrame = _table()
    modes: pd.DataFrame = _table()
    members: pd.DataFrame = _table()
    stresses: pd.DataFrame = _table()
    fatigue: pd.DataFrame = _table()
    drawing: pd.DataFrame = _table()
    modes_answer: str = ""
    damage_answer: str = ""
    fatigue_answer: str = ""
    guesses: str = ""
    unjudged: list[str] = field(default_factory=list, repr=False)
    jumped_early: list[str] = field(default_factory=list, repr=False)
    just_jumped: list[str] = field(default_factory=list, repr=False)
    waiting_limits: list[str] = field(default_factory=list, repr=False)

    @property
    def open_alarms(self) -> pd.DataFrame:
        return self.alarms[self.alarms["state"] == "open"]

    @cached_property
    def standing_alarms(self) -> pd.DataFrame:
        """The open alarms and the acknowledged ones whose cause is still there, with their `topic`.

        Gravity goes by level, then by how far a limit is passed, then by probability. The gravest
        of all is first, since an acknowledgement makes it no less so. The open ones come next, so
        that a new alarm is never lost among those that have been seen.
        """
        alarms = self.alarms
        is_open = alarms["state"] == "open"
        lasting = (alarms["state"] == "acknowledged") & (alarms["condition"] == "active")
        past = (alarms["reading"] - alarms["limit"]).abs() / alarms["limit"].abs()
        gravity = pd.DataFrame(
            {
                "rank": alarms["rank"],
                "past": past.where(alarms["kind"].isin(PASSED)).fillna(-1),
                "probability": alarms["probability"].fillna(1),
                "is_open": is_open,
            }
        )[is_open | lasting]
        standing = alarms.loc[gravity.sort_values(list(gravity), ascending=False).index]
        is_ahead = standing.index.isin(standing.index[:1]) | (standing["state"] == "open")
        standing = pd.concat([standing[is_ahead], standing[~is_ahead]])
        return standing.assign(topic=[KINDS[kind].topic for kind in standing["kind"]])

    @property
    def lost_from_view(self) -> pd.DataFrame:
        """Limits that were still passed when acknowledged, and that are no longer checked."""
        last_events = self.ledger.drop_duplicates("alarm", keep="last")
        lost = last_events["alarm"][last_events["event"] == "unconfirmed"]
        alarms = self.alarms[self.alarms["id"].isin(lost) & self.alarms["kind"].isin(PASSED)]
        return alarms[(alarms["state"] == "acknowledged") & (alarms["condition"] == "unconfirmed")]

    @property
    def blind_spots(self) -> pd.DataFrame:
        """The standing alarms that keep readings from being judged."""
        alarms = self.standing_alarms
        blinding = alarms["topic"].isin(["data", "monitor"]) & (alarms["kind"] != "undelivered")
        return alarms[blinding & (alarms["condition"] != "ended")]
