"""A site's status: five questions, each answered in a sentence and then in detail."""

from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

import pandas as pd

from kingpost.report.page import Table, cell
from kingpost.series.over_range import OVER_RANGE
from kingpost.words import counted, listed, spoken

# What fits an answer and a page. All by judgement.
_NAMES_TOLD, _ALARMS_TOLD, _CAVEATS_TOLD = 6, 3, 2
_REMARK_ROWS, _EVENT_ROWS, _LIMIT_ROWS, _MEMBER_ROWS = 30, 20, 15, 15
_LEAST_DAMAGE_SHOWN = 0.05  # probability
_REMOTE = 0.01  # as in `words.spoken`, which says no less


def _table() -> pd.DataFrame:
    return field(default_factory=pd.DataFrame, repr=False)  # type: ignore[return-value]


@dataclass(frozen=True)
class StatusQuestion:
    """`grave` marks an answer that calls for a person."""

    title: str
    answer: str
    grave: bool
    alarms: pd.DataFrame
    tables: tuple[Table, ...] = ()


@dataclass(frozen=True)
class Status:
    """What an update found. Tables that do not apply to the site are empty.

    `recent` and `trail` have a column a channel: the last readings, and the long course of their
    departures from the baseline. `modes_answer` and `damage_answer` come from the vibration files.
    `caveats` are the reader's, a file each, and `empty_files` have no rows. `guesses` states the
    roles that were guessed. `waiting_limits` match no channel yet, and `unlimited` channels lack
    the limit of their namesake in another folder.
    """

    name: str
    out: Path
    now: pd.Timestamp
    files_taken: int
    unreached: dict[str, str]
    alarms: pd.DataFrame = field(repr=False)
    folders: pd.DataFrame = field(repr=False)
    remarks: pd.DataFrame = field(repr=False)
    caveats: list[str] = field(repr=False)
    empty_files: list[str] = field(repr=False)
    ledger: pd.DataFrame = _table()
    log: pd.DataFrame = _table()
    thresholds: pd.DataFrame = _table()
    unjudged: list[str] = field(default_factory=list, repr=False)
    channels: pd.DataFrame = _table()
    events: pd.DataFrame = _table()
    forecast: pd.DataFrame = _table()
    limits: pd.DataFrame = _table()
    recent: pd.DataFrame = _table()
    trail: pd.DataFrame = _table()
    modes: pd.DataFrame = _table()
    members: pd.DataFrame = _table()
    stresses: pd.DataFrame = _table()
    modes_answer: str = ""
    damage_answer: str = ""
    guesses: str = ""
    waiting_limits: list[str] = field(default_factory=list, repr=False)
    unlimited: list[str] = field(default_factory=list, repr=False)

    @property
    def open_alarms(self) -> pd.DataFrame:
        return self.alarms[self.alarms["state"] == "open"]

    @property
    def undelivered(self) -> str:
        return " ".join(self.unreached.values())

    @cached_property
    def questions(self) -> list[StatusQuestion]:
        """Each shows its open alarms, and the acknowledged ones whose cause is still there."""
        alarms = self.alarms
        lasting = (alarms["state"] == "acknowledged") & alarms["end"].isna()
        alarms = alarms[(alarms["state"] == "open") | lasting]
        silent = alarms["kind"] == "silent"
        limit = alarms["kind"].isin(["limit", "forecast", "stress"])
        over = alarms["kind"] == OVER_RANGE
        sensor = (alarms["cause"] == "sensor") & ~silent & ~limit
        changed = alarms[~(silent | limit | sensor | over)]
        # Damage close to one gauge looks just like a fault of that gauge.
        lone = sensor & alarms["kind"].isin(["step", "drift"])
        return [
            _arrival(self, alarms[silent]),
            _sensors(self, alarms[sensor | over]),
            _changes(self, changed, alarms[lone], alarms[over]),
            _limits(self, alarms[limit], alarms[over]),
            _places(self, changed, alarms[lone | over], alarms[sensor & ~lone]),
        ]

    @property
    def headline(self) -> str:
        count = len(self.open_alarms)
        state = f"{counted(count, 'alarm')} open" if count else "no alarm is open"
        return f"{self.name}, {cell(self.now)}: {state}. {self.undelivered}".strip()

    @property
    def answer(self) -> str:
        replies = [f"{question.title} {question.answer}" for question in self.questions]
        return "\n".join([self.headline, *replies, self.guesses]).strip()


def _listed(names: pd.Series) -> str:
    return listed(names.unique(), most=_NAMES_TOLD)


def _arrival(status: Status, alarms: pd.DataFrame) -> StatusQuestion:
    folders, unread = status.folders, int(status.folders["unread"].sum())
    if len(alarms):
        answer = "No. " + " ".join(alarms["text"].head(_ALARMS_TOLD))
    else:
        newest = cell(folders["newest"].min())
        answer = f"{'Partly' if unread else 'Yes'}: every folder has readings up to {newest}."
    if unread:
        answer += f" {counted(unread, 'file')} could not be read."
    if status.empty_files:
        answer += f" There are no rows in {listed(status.empty_files, most=_NAMES_TOLD)}."
    if revised := int(folders["replaced"].sum()):
        answer += f" Later files have replaced {counted(revised, 'reading')}."
    for caveat in status.caveats[:_CAVEATS_TOLD]:
        answer += f" {caveat}"
    if len(status.caveats) > _CAVEATS_TOLD:
        others = counted(len(status.caveats) - _CAVEATS_TOLD, "other file")
        answer += f" The status page has remarks on {others}."
    names = ["Folder", "Files", "Unread", "Readings", "Replaced", "Newest reading"]
    tables = (
        Table(folders.set_axis(names, axis=1)),
        Table(status.remarks.rename(columns=str.capitalize), limit=_REMARK_ROWS),
    )
    return StatusQuestion(
        "Did the data arrive?", answer, bool(len(alarms) or unread), alarms, tables
    )


def _recent_events(status: Status, of_sensors: bool) -> Table:
    events = status.events
    if len(events):
        chosen = (events["cause"] == "sensor") == of_sensors
        events = events[chosen & (events["end"] >= status.now - pd.Timedelta(days=7))]
        events = events[["channel", "kind", "start", "end", "size", "unit"]].iloc[::-1]
    return Table(
        events.rename(columns=str.capitalize), "Episodes that ended in the last week.", _EVENT_ROWS
    )


def _sensors(status: Status, alarms: pd.DataFrame) -> StatusQuestion:
    if len(alarms):
        answer = _listed(alarms["subject"] + " (" + alarms["kind"] + ")") + "."
    elif len(status.channels):
        answer = f"None of {counted(len(status.channels), 'channel')} shows a fault."
    else:
        answer = "There are no logger readings to judge by."
    tables = (_recent_events(status, of_sensors=True),)
    return StatusQuestion("Which sensors are faulty?", answer, bool(len(alarms)), alarms, tables)


def _of_channels(alarms: pd.DataFrame) -> pd.DataFrame:
    return alarms[~alarms["kind"].isin(["modes", "damage"])]


def _changes(
    status: Status, alarms: pd.DataFrame, lone: pd.DataFrame, over: pd.DataFrame
) -> StatusQuestion:
    channels = status.channels
    learning = channels["channel"][channels["learning"]] if len(channels) else pd.Series()
    if len(gauged := _of_channels(alarms)):
        answer = "Yes: " + _listed(gauged["subject"] + " (" + gauged["kind"] + ")") + "."
    elif len(alarms):
        answer = "Yes."
    elif len(lone):
        answer = f"Perhaps: {_listed(lone['subject'])} moved in a way that points to the sensor."
    elif len(channels) and not (channels["learning"] | channels["input"]).all():
        answer = f"No change was found in the readings up to {cell(channels['time'].max())}."
    else:
        answer = ""
    if len(over):
        answer += f" Readings over range could not be judged: {_listed(over['subject'])}."
    if len(learning):
        answer += f" It is too early to say for {_listed(learning)}: the baseline is being learned."
    answer = f"{answer} {status.modes_answer}".strip() or "There is nothing to judge by yet."
    tables = (_recent_events(status, of_sensors=False),)
    title = "Did anything change beyond temperature?"
    return StatusQuestion(title, answer, bool(len(alarms) + len(lone) + len(over)), alarms, tables)


def _limits(status: Status, alarms: pd.DataFrame, over: pd.DataFrame) -> StatusQuestion:
    sentences, tables = [], []
    if len(passed := alarms[alarms["kind"] == "limit"]):
        sentences.append(f"A limit has been passed by {_listed(passed['subject'])}.")
    over = over[over["subject"].isin(status.limits.get("channel", ()))]
    if len(over):
        sentences.append(f"Over range, and so perhaps past a limit: {_listed(over['subject'])}.")
    if len(status.limits):
        limits = status.limits.sort_values("probability", ascending=False, kind="stable")
        until, top = cell(status.forecast["time"].max()), limits.iloc[0]
        if top["probability"] < _REMOTE:
            sentences.append(
                f"Up to {until}, the probability is below 0.01 at each working sensor."
            )
        elif pd.notna(top["probability"]):
            chance = spoken(top["probability"])
            sentences.append(
                f"Up to {until}, the highest probability is {chance}, at {top['channel']}."
            )
        if len(blind := limits["channel"][limits["probability"].isna()]):
            sentences.append(f"For want of live readings, it is not known at {_listed(blind)}.")
        shown = limits.assign(
            by=limits["by"].where(limits["probability"] >= _REMOTE),
            probability=limits["probability"].map(spoken, na_action="ignore"),
        )
        names = ["Channel", "Lower limit", "Upper limit", "Probability", "If so, about", "Unit"]
        tables.append(Table(shown.set_axis(names, axis=1), limit=_LIMIT_ROWS))
    if status.waiting_limits:
        waiting = listed(status.waiting_limits, most=_NAMES_TOLD)
        sentences.append(f"No channel has arrived yet for the limit on {waiting}.")
    if status.unlimited:
        namesakes = listed(status.unlimited, most=_NAMES_TOLD)
        sentences.append(
            f"No limit is set for {namesakes}, though another folder's namesake has one."
        )
    if len(status.stresses):
        # Imported here, so that a site without a model does not load the structural solvers.
        from kingpost.diagnosis.prognosis import stress_sentence
        from kingpost.report.prognosis import stress_table

        sentences.append(stress_sentence(status.stresses))
        tables.append(stress_table(status.stresses))
    answer = " ".join(sentences) or "No limit is being watched."
    return StatusQuestion(
        "Will a limit be passed?", answer, bool(len(alarms) + len(over)), alarms, tuple(tables)
    )


def _places(
    status: Status, changed: pd.DataFrame, lone: pd.DataFrame, faulty: pd.DataFrame
) -> StatusQuestion:
    sentences, tables = [status.damage_answer], []
    if len(status.members):
        members = status.members.sort_values("p_damaged", ascending=False, kind="stable")
        members = members[members["p_damaged"] >= _LEAST_DAMAGE_SHOWN]
        shown = members[["member", "stiffness", "lower", "upper"]].assign(
            chance=members["p_damaged"].map(spoken)
        )
        names = ["Member", "Stiffness left", "From", "To", "Probability of damage"]
        caption = "Stiffness as a share of the baseline's, with a 90% interval."
        tables.append(Table(shown.set_axis(names, axis=1), caption, _MEMBER_ROWS))
    if len(gauged := _of_channels(changed)):
        sentences.append(f"At the structure near {_listed(gauged['subject'])}.")
    if len(lone):
        sentences.append(f"At {_listed(lone['subject'])}: the sensor, then the structure near it.")
    if len(faulty):
        sentences.append(f"At the sensor and wiring of {_listed(faulty['subject'])}.")
    answer = " ".join(filter(None, sentences))
    return StatusQuestion(
        "Where should I look?",
        answer or "No change points to a place.",
        bool(answer),
        changed.iloc[:0],
        tuple(tables),
    )
