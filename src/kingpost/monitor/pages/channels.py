"""A page for each channel: what stands against it, its last readings and its whole history."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from kingpost.monitor.facts import MUTE, PASSED
from kingpost.monitor.findings import amount
from kingpost.monitor.pages import wording
from kingpost.monitor.pages.wording import Happening, PageRow
from kingpost.monitor.status import Status
from kingpost.report.charts import labelled
from kingpost.report.page import render
from kingpost.report.sketches import ChartMark, is_near, sketch, wall_seconds
from kingpost.units import spell_duration
from kingpost.units.durations import DAY
from kingpost.words import counted, spoken

# What fits a page, by judgement.
_MOST_SPIKES, _MOST_HAPPENINGS = 5, 200


class ChannelPages:
    """The status's tables, sorted once by channel."""

    def __init__(self, status: Status, happenings: Sequence[Happening]) -> None:
        self.status, self.now = status, float(wall_seconds([status.now])[0])
        cards = wording.alarm_cards(status.standing_alarms)
        self.cards = [card for card in cards if card["kind"] != "undelivered"]
        self.alarms = wording.grouped(wording.plain_rows(status.alarms), "subject")
        self.thresholds = wording.grouped(wording.plain_rows(status.thresholds), "channel")
        self.chances = {
            row["channel"]: row["probability"] for row in wording.plain_rows(status.limits)
        }
        self.episodes = wording.grouped(
            wording.plain_rows(_worth_listing(status.events)), "channel"
        )
        self.happenings = defaultdict(list)
        for happening in happenings:
            self.happenings[happening.subject].append(happening)
        self.recent_times = wall_seconds(status.recent.index)
        self.periods = wall_seconds(status.trail.index)
        self.columns = {
            name: dict(zip(table.columns, table.to_numpy(float).T, strict=True))
            for name in ("recent", "lows", "highs", "trail")
            for table in [getattr(status, name)]
        }
        self.ahead = _forecasts(status.forecast)

    def page(self, channel: PageRow) -> str:
        """The HTML for a row of the status's `channels`."""
        name = channel["channel"]
        cards = self.standing(channel)
        happenings = [*self.happenings[name], *self.happenings[""]]
        episodes = [_episode_happening(row) for row in self.episodes[name]]
        history = wording.newest_first([*episodes, *happenings])
        return render(
            "status-channel.html",
            name,
            self.status.particulars,
            status=self.status,
            headline=self._headline(channel, cards),
            cards=cards,
            limits=[_limit_in_words(row, channel["unit"]) for row in self.thresholds[name]],
            history=history[:_MOST_HAPPENINGS],
            earlier=len(history[_MOST_HAPPENINGS:]),
            **self._charts(channel, cards, self._marks(name, happenings)),
        )

    def standing(self, channel: PageRow) -> list[PageRow]:
        """The standing alarms of the channel, and those that keep it from being judged."""
        return [card for card in self.cards if _concerns(card, channel)]

    def _headline(self, channel: PageRow, cards: Sequence[PageRow]) -> str:
        waiting = sum(card["state"] == "open" for card in cards)
        sentences = [f"{counted(waiting, 'alarm')} open."] if waiting else []
        if len(cards) > waiting:
            lasting = counted(len(cards) - waiting, "alarm")
            sentences.append(f"{lasting} acknowledged but still active.")
        if not cards:
            sentences.append("No alarm is open for this channel.")
        if channel["time"]:
            reading = amount(channel["reading"], channel["unit"], wording.READING_DIGITS)
            age = _age(self.now - channel["time_seconds"])
            sentences.append(f"Last reading: {reading} at {channel['time']}{age}.")
        else:
            sentences.append("It has no reading yet.")
        if (chance := self.chances.get(channel["channel"])) is not None:
            chance = spoken(chance)
            sentences.append(f"The probability of passing a limit in the forecast is {chance}.")
        if channel["input"]:
            sentences.append("It explains other channels, and is not searched for changes.")
        elif channel["learning"]:
            sentences.append("Changes are not yet looked for: the baseline is being learned.")
        if channel["channel"] in self.status.jumped_early:
            sentences.append("Its first readings jump to a new level, too early to judge.")
        if channel["channel"] in self.status.just_jumped:
            sentences.append("A jump in its last readings is too recent to tell from a spike.")
        return " ".join(sentences)

    def _marks(self, name: str, happenings: Sequence[Happening]) -> list[ChartMark]:
        """Spells for alarms and for episodes that raised none, peaks, decisions and the log."""
        marks, alarms = [], self.alarms[name]
        for row in alarms:
            end = row["end_seconds"] or self.now
            marks.append(ChartMark("alarm", row["text"], row["start_seconds"], end))
            # The charts may show means, which need not reach the reading that passed the limit.
            if row["kind"] == "limit" and row["read_at"]:
                marks.append(
                    ChartMark("peak", row["text"], row["read_at_seconds"], value=row["reading"])
                )
        raised = {(row["kind"], row["start"]) for row in alarms}
        for row in self.episodes[name]:
            if row["kind"] != "spike" and (row["kind"], row["start"]) not in raised:
                end = row["end_seconds"] or self.now
                marks.append(ChartMark("episode", row["kind"], row["start_seconds"], end))
        for each in (happening for happening in happenings if happening.sign):
            text = f"{each.when}: {each.title}"
            marks.append(ChartMark("signed", text, each.seconds, sign=each.sign))
            if each.until is not None:
                marks.append(ChartMark("episode", text, each.seconds, each.until))
        return marks

    def _charts(
        self, channel: PageRow, cards: Sequence[PageRow], marks: Sequence[ChartMark]
    ) -> dict[str, Any]:
        name, unit = channel["channel"], channel["unit"]
        recent, lows, highs, trail = (columns[name] for columns in self.columns.values())
        lines, bands = {"reading": (self.recent_times, recent)}, {}
        # A sensor that has stopped is forecast to stay put, which says nothing of the structure.
        if name in self.ahead and not any(map(_silences, cards)):
            seconds, mean, lower, upper = self.ahead[name]
            lines["expected"], bands["ahead"] = (seconds, mean), (seconds, lower, upper)
        shown = np.concatenate([recent, *bands.get("ahead", ())[1:]])
        return {
            "lately": sketch(
                labelled(name, unit),
                lines,
                bands=bands,
                levels=_levels(self.thresholds[name], shown),
                marks=marks,
                until=self.now,
            ),
            "whole": sketch(
                labelled(name, unit),
                {},
                bands={"range": (self.periods, lows, highs)},
                levels=_levels(self.thresholds[name], np.concatenate([lows, highs])),
                marks=marks,
                until=self.now,
            ),
            "departure": sketch(
                labelled("Departure", unit),
                {"reading": (self.periods, trail)},
                levels={"": 0.0},
                marks=[mark for mark in marks if mark.value is None],
                until=self.now,
            ),
        }


def _concerns(card: PageRow, channel: PageRow) -> bool:
    if card["topic"] == "data":
        # A channel worked out from several has no one folder, and may depend on any.
        return not channel["folder"] or f"{card['subject']}/".startswith(f"{channel['folder']}/")
    return card["kind"] in ("stopped", "store") or card["subject"] == channel["channel"]


def _silences(card: PageRow) -> bool:
    return card["kind"] in ("silent", *MUTE) and not card["end"]


def _age(seconds: float) -> str:
    days = int(seconds // DAY)
    return f", {counted(days, 'day')} before this update" if days > 0 else ""


def _worth_listing(events: pd.DataFrame) -> pd.DataFrame:
    """All episodes but each channel's earlier spikes, of which years bring thousands."""
    if events.empty:
        return events
    later_of_its_kind = events.groupby(["channel", "kind"]).cumcount(ascending=False)
    return events[(events["kind"] != "spike") | (later_of_its_kind < _MOST_SPIKES)]


def _episode_happening(row: PageRow) -> Happening:
    title = f"Found: {row['kind']}"
    if row["size"] is not None:
        title += f", {wording.size_in_words(row['size'], row)}"
    if row["probability"] is not None and row["kind"] not in PASSED:
        title += f", probability {spoken(row['probability'])}"
    title += f", until {row['end']}" if row["end"] else ", still going on"
    return Happening(row["start_seconds"], row["start"], row["channel"], title, row["reason"])


def _forecasts(forecast: pd.DataFrame) -> dict[str, tuple[np.ndarray, ...]]:
    """Each channel's times, means, and lower and upper bounds."""
    if forecast.empty:
        return {}
    seconds = wall_seconds(forecast["time"])
    values = forecast[["mean", "lower", "upper"]].to_numpy()
    places = forecast.groupby("channel").indices
    return {name: (seconds[at], *values[at].T) for name, at in places.items()}


def _limit_in_words(row: PageRow, unit: str) -> str:
    value = amount(row["value"], unit, wording.READING_DIGITS)
    if row["measure"] == "rate":
        return f"{row['level']} at a change of {value} in {spell_duration(row['per'])}"
    means = " for means" if row["measure"] == "mean" else ""
    return f"{row['level']} {'above' if row['side'] == 'upper' else 'below'} {value}{means}"


def _levels(thresholds: Sequence[PageRow], values: np.ndarray) -> dict[str, float]:
    """The limits to draw with these values."""
    low, high = np.fmin.reduce(values, initial=np.nan), np.fmax.reduce(values, initial=np.nan)
    return {
        f"{row['level']} limit {row['value']:g}": row["value"]
        for row in thresholds
        if row["measure"] != "rate" and is_near(row["value"], row["side"], low, high)
    }
