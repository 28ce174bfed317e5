"""The report's chapters between the summary and the sensors' sheets."""

from collections.abc import Sequence
from itertools import groupby
from typing import Any

import numpy as np

from kingpost import __version__
from kingpost.detection.coverage import early_jump_words
from kingpost.report.period import phrases, standing
from kingpost.report.period.content import (
    Block,
    Chapter,
    Listing,
    ListingColumn,
    ListingRow,
    Subheading,
    Tone,
)
from kingpost.report.period.evidence import PeriodEvidence, QuotedAlarm, SignedEntry
from kingpost.report.period.figures import SensorFigures, Sensors, cause_names
from kingpost.report.period.lives import fatigue_blocks
from kingpost.report.period.phrases import NOTHING, reading, size, with_unit
from kingpost.units import spell_duration
from kingpost.words import counted, listed, spoken

_MOST_ROWS, _MOST_INPUTS = 200, 40  # in a list that can grow without bound; by judgement
_METHOD = (
    "Availability is the share of the readings due, at the sensor's usual interval, that came."
    " Minima, maxima and means are of all readings, spikes included.",
    "A level is the median of a day's readings. The change is from the level that closed the last"
    " period to the one that closes this; the change since zero is from the first day's, or from a"
    " stated day's. A corrected figure leaves out what temperature, the season and any other"
    " causes explain. Its margin is three standard deviations of that correction.",
    "A trend is fitted over the whole record up to the period's end, beyond the causes and without"
    " sudden jumps. It is given with a 90% interval.",
    "A probability is that of a real change and not the gauge's usual wander. A change says that"
    " a gauge reads differently, and not why: the gauge should be checked, and then the member."
    " Nothing is known of places that have no sensor.",
)


def _columns(*described: tuple[str, float] | tuple[str, float, bool]) -> list[ListingColumn]:
    return [ListingColumn(*each) for each in described]


def _listing(columns: list[ListingColumn], rows: list[ListingRow], caption: str = "") -> Listing:
    if len(rows) > _MOST_ROWS:
        caption += f" The first {_MOST_ROWS} of {len(rows):,} are shown; the workbook has all."
    return Listing(columns, rows[:_MOST_ROWS], caption.strip())


def group_overview(sensors: Sensors) -> Listing:
    rows = []
    for group, members in groupby(sensors, lambda sensor: sensor.group):
        own = list(members)
        tones = [standing.state_of(sensor).tone for sensor in own]
        share = phrases.percent(float(np.mean([each.availability.share for each in own])))
        counts = (str(tones.count(tone)) for tone in ("grave", "doubtful", "plain"))
        rows.append(ListingRow([group, str(len(own)), share, *counts]))
    headings = ("Sensors", "Available", "Need attention", "Faulty or in doubt", "Nothing found")
    return Listing(_columns(("Group", 3), *((heading, 1.2, True) for heading in headings)), rows)


def sensors_chapter(sensors: Sensors) -> Chapter:
    columns = _columns(
        ("Sensor", 18),
        ("Unit", 6.5),
        ("Read", 6.5, True),
        *((heading, 9, True) for heading in ("Lowest", "Highest", "Mean")),
        ("Change", 8.5, True),
        ("Corrected change", 14, True),
        ("Since zero", 8, True),
        ("State", 14),
    )
    blocks: list[Block] = [
        "“Read” is the share of the readings due that came. A change is since the end of the last"
        " period. The corrected change leaves out what temperature and other causes explain, and"
        " is uncertain by its margin (±). The appendix has each sensor's dates, trend and charts."
    ]
    for group, members in groupby(enumerate(sensors), lambda pair: pair[1].group):
        rows = [_sensor_row(number, sensor) for number, sensor in members]
        blocks += [Subheading(group), Listing(columns, rows)]
    return Chapter("Sensors", blocks, starts_page=True)


def _sensor_row(number: int, sensor: SensorFigures) -> ListingRow:
    state, tone = standing.state_of(sensor)
    cells = [
        sensor.name,
        sensor.unit,
        phrases.percent(sensor.availability.share),
        *(reading(value, sensor) for value in (sensor.minimum, sensor.maximum, sensor.mean)),
        size(sensor.change.raw),
        phrases.corrected_words(sensor.change),
        size(sensor.since_zero.raw),
        state,
    ]
    return ListingRow(cells, tone, number)


def exceedances_chapter(evidence: PeriodEvidence, sensors: Sensors) -> Chapter:
    minute, rows = evidence.period.minute, []
    for number, sensor in enumerate(sensors):
        for passed in sensor.exceedances:
            cells = [
                sensor.name,
                phrases.limit_words(passed.limit, sensor.unit),
                with_unit(phrases.worst_words(passed, sensor), sensor.unit),
                minute(passed.worst_at),
                f"{passed.readings:,}",
                minute(passed.first),
                minute(passed.last),
            ]
            rows.append(ListingRow(cells, "grave", number))
    if not rows:
        limited = len(standing.checked(sensors))
        none = f"No reading of the {counted(limited, 'sensor')} checked passed a limit."
        return Chapter(
            "Exceedances", [none if limited else "No reading was checked against a limit."]
        )
    columns = _columns(
        ("Sensor", 19),
        ("Highest limit passed", 20),
        ("Worst", 12, True),
        ("At", 16),
        ("Count", 8, True),
        ("First", 16),
        ("Last", 16),
    )
    caption = "The count is of the readings past the limit's strictest level."
    return Chapter("Exceedances", [_listing(columns, rows, caption)])


def incidents_chapter(evidence: PeriodEvidence, sensors: Sensors) -> Chapter:
    blocks: list[Block] = [Subheading("Changes"), _changes(evidence, sensors)]
    blocks += [Subheading("Faults of sensors"), _faults(evidence, sensors)]
    if evidence.history:
        blocks += [Subheading("The monitor's alarms"), _alarms(evidence, evidence.history.alarms)]
    return Chapter("Incidents", blocks)


def _changes(evidence: PeriodEvidence, sensors: Sensors) -> Block:
    changes = [(each, at) for at, sensor in enumerate(sensors) for each in sensor.changes]
    if not changes:
        searched = counted(len(standing.searched(sensors)), "gauge")
        early = early_jump_words([each.name for each in sensors if each.has_jumped_early])
        none = "No other" if early else "None"
        return " ".join([*early, f"{none} was found in the {searched} that could be searched."])
    changes.sort(key=lambda pair: pair[0].start)
    incidents: dict[str, int] = {}
    rows, minute = [], evidence.period.minute
    for change, number in changes:
        cells = [
            change.channel,
            str(incidents.setdefault(change.incident or change.id, len(incidents) + 1)),
            change.kind,
            with_unit(size(change.size), change.unit),
            minute(change.start),
            "open" if np.isnan(change.end) else minute(change.end),
            spoken(change.probability),
            change.cause,
        ]
        rows.append(ListingRow(cells, "grave", number))
    columns = _columns(
        ("Sensor", 20),
        ("Incident", 9.5, True),
        ("Kind", 10),
        ("Size", 13, True),
        ("From", 16),
        ("Until", 16),
        ("Probability", 11, True),
        ("Points to", 10),
    )
    caption = "As they stood at the period's end. Gauges that changed together share an incident."
    return _listing(columns, rows, caption)


def _faults(evidence: PeriodEvidence, sensors: Sensors) -> Block:
    rows = [
        ListingRow([sensor.name, "; ".join(faults)], "doubtful", number)
        for number, sensor in enumerate(sensors)
        if (faults := _faults_of(sensor, evidence))
    ]
    if not rows:
        return "No sensor was silent, stuck, noisy or over range."
    return _listing(_columns(("Sensor", 1), ("Fault", 4)), rows, "The workbook also lists spikes.")


def _faults_of(sensor: SensorFigures, evidence: PeriodEvidence) -> list[str]:
    day, faults = evidence.period.day, []
    if sensor.availability.is_silent:
        was_read = np.isfinite(sensor.last_read)
        faults.append(f"no readings since {day(sensor.last_read)}" if was_read else "not yet read")
    if standing.has_gaps(sensor):
        share, _, longest, _ = sensor.availability
        faults.append(f"{phrases.percent(share)} available, longest gap {spell_duration(longest)}")
    for kind, words in standing.FAULTS.items():
        if spells := [each for each in sensor.episodes if each.kind == kind]:
            end = np.max([each.end for each in spells])
            until = "and not over" if np.isnan(end) else f"to {day(end)}"
            times = f" in {len(spells)} spells" if len(spells) > 1 else ""
            faults.append(f"{words}{times} from {day(spells[0].start)} {until}")
    return faults


def _alarms(evidence: PeriodEvidence, alarms: Sequence[QuotedAlarm]) -> Block:
    if not alarms:
        return "The monitor had none in the period."
    rows = []
    for alarm in alarms:
        state = f"{alarm.state}; {'still active' if alarm.lasted else 'over'}"
        tone: Tone = "doubtful" if alarm.lasted else "plain"
        text = phrases.alarm_words(alarm, evidence.period)
        cells = [alarm.id, alarm.level, evidence.period.day(alarm.start), text, state]
        rows.append(ListingRow(cells, "grave" if alarm.state == "open" else tone))
    columns = _columns(
        ("Alarm", 11), ("Level", 7), ("From", 10), ("As reported", 55), ("State", 14)
    )
    return _listing(columns, rows, "A state includes any decision that was taken after the period.")


def decisions_chapter(evidence: PeriodEvidence) -> Chapter:
    title = "Decisions and works"
    if evidence.history is None:
        return Chapter(title, ["This report was made from logger files, which record none."])
    _, decisions, log = evidence.history
    blocks: list[Block] = [
        Subheading("Decisions on alarms"),
        _signed(evidence, decisions) if decisions else "None was taken.",
        Subheading("The log"),
        _signed(evidence, log) if log else "Nothing was logged for the period.",
    ]
    return Chapter(title, blocks)


def _signed(evidence: PeriodEvidence, entries: Sequence[SignedEntry]) -> Listing:
    rows = [
        ListingRow([evidence.period.minute(time), listed(channels) or "whole site", *said])
        for time, channels, *said in entries
    ]
    columns = _columns(("When", 15), ("Subject", 17), ("What", 26), ("Who", 13), ("Why", 29))
    return _listing(columns, rows)


def outlook_chapter(evidence: PeriodEvidence, sensors: Sensors) -> Chapter:
    fatigue = fatigue_blocks(evidence.fatigue, evidence.period) if evidence.fatigue else []
    return Chapter("Outlook", [_limits_ahead(evidence, sensors), *fatigue])


def _limits_ahead(evidence: PeriodEvidence, sensors: Sensors) -> Block:
    def urgency(pair: tuple[int, SensorFigures]) -> Any:
        return pair[1].projection.urgency if pair[1].projection else (np.inf,) * 3

    shown = [
        (number, sensor)
        for number, sensor in enumerate(sensors)
        if sensor.projection or standing.has_trend(sensor)
    ]
    if not shown:
        return "No sensor has a limit ahead of it, or a clear trend."
    rows = [_outlook_row(*pair, evidence) for pair in sorted(shown, key=urgency)]
    columns = _columns(
        ("Sensor", 19),
        ("Unit", 6),
        ("Trend a year (90% interval)", 25, True),
        ("Next limit", 13, True),
        ("Room", 8, True),
        ("At the trend", 9.5),
        ("At the soonest", 9.5),
        ("At this period's rate", 10),
    )
    caption = (
        "The room is counted from the furthest reading of the last twelve months, moved by any"
        " clear change since. The dates are"
        " when it would be used up: at a clear trend, at the faster end of the trend's interval,"
        " and if a clear, gradual change in this period went on. They are extrapolations, and none"
        f" is given beyond {phrases.HORIZON_YEARS} years."
    )
    return _listing(columns, rows, caption)


def _outlook_row(number: int, sensor: SensorFigures, evidence: PeriodEvidence) -> ListingRow:
    ahead = [NOTHING] * 5
    if sensor.projection:
        limit, room, *years = sensor.projection
        ahead = [f"{limit.level} {limit.value:.10g}".strip(), size(room).lstrip("+")]
        ahead += [phrases.month_ahead(each, sensor, evidence.period) for each in years]
    cells = [sensor.name, sensor.unit, phrases.trend_words(sensor), *ahead]
    return ListingRow(cells, "grave" if standing.is_nearing_limit(sensor) else "plain", number)


def inputs_of(evidence: PeriodEvidence, sensors: Sensors) -> list[tuple[str, str]]:
    """What the report was made from and with, a name and a description each."""
    period, record, roles = evidence.period, evidence.record, evidence.roles
    first, last = map(period.minute, record.seconds[[0, -1]])
    rows = [
        ("Program", f"Kingpost {__version__}"),
        ("Record used", f"{counted(len(record.frame), 'row')} from {first} to {last}"),
        ("Times", f"in {period.zone}" if period.zone else "as the logger wrote them"),
        ("Averaging", evidence.averaging),
        ("Thermometers", listed(roles.temperatures) or "none"),
        (
            "Other causes",
            listed(each for each in cause_names(evidence) if each not in roles.temperatures),
        ),
        ("Taken as gauges, not thermometers", listed(roles.doubtful)),
    ]
    if references := [sensor.baseline.reference for sensor in sensors if sensor.baseline]:
        days = period.day(np.min(references)), period.day(np.max(references))
        within = "" if len(set(references)) == 1 else "each gauge's own, within "
        rows.append(("Corrections fitted on", f"{within}{days[0]} to {days[1]}"))
    return [row for row in (*rows, *evidence.inputs) if row[1]]


def inputs_chapter(inputs: Sequence[tuple[str, str]]) -> Chapter:
    rows = [ListingRow(row) for row in inputs]
    more = len(rows) - _MOST_INPUTS
    caption = f"The workbook lists {more:,} more." if more > 0 else ""
    listing = Listing(_columns(("Input", 1), ("Description", 2.6)), rows[:_MOST_INPUTS], caption)
    return Chapter("Inputs and method", [listing, *_METHOD])
