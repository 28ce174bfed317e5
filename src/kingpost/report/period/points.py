"""The summary's points: a short paragraph on each thing that a client asks about."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence

import numpy as np

from kingpost.detection.coverage import early_jump_words
from kingpost.report.period import phrases, standing
from kingpost.report.period.content import SummaryPoint, Tone
from kingpost.report.period.evidence import PeriodEvidence
from kingpost.report.period.figures import SensorFigures, Sensors
from kingpost.report.period.movement import Movement
from kingpost.report.period.phrases import named, with_unit
from kingpost.report.period.timespan import ReportPeriod
from kingpost.series.over_range import OVER_RANGE
from kingpost.units import spell_duration
from kingpost.units.durations import YEAR
from kingpost.words import counted, listed

_MOST_TOLD = 3  # sensors or alarms that get a sentence of their own in a point; by judgement
_OF_VIBRATION = ("modes", "damage", "stress")  # kinds of alarm


def on_limits(evidence: PeriodEvidence, sensors: Sensors) -> SummaryPoint:
    def gravest(sensor: SensorFigures) -> tuple[float, int]:
        """How far past its limit, as a share of the limit, and which exceedance that is."""
        past = [
            abs(abs(each.worst) - abs(each.limit.value)) / (abs(each.limit.value) or 1.0)
            for each in sensor.exceedances
        ]
        return max(past), past.index(max(past))

    def words(sensor: SensorFigures) -> str:
        passed = sensor.exceedances[gravest(sensor)[1]]
        count = counted(sum(each.readings for each in sensor.exceedances), "reading")
        return f"{phrases.exceedance_words(passed, sensor, evidence.period)} ({count} past a limit)"

    passed = sorted((each for each in sensors if each.exceedances), key=gravest, reverse=True)
    over = [each for each in sensors if each.had(OVER_RANGE)]
    checked, unlimited = standing.checked(sensors), standing.unlimited(sensors)
    unread = [each for each in sensors if each.limits and np.isnan(each.maximum)]
    sentences = _told(passed, words, "Also past a limit")
    if over:
        sentences.append(f"Over range, and so perhaps past any limit: {named(over)}.")
    if within := [each for each in checked if not each.exceedances]:
        whose = counted(len(within), "other sensor" if passed else "sensor")
        sentences.append(f"{whose} stayed within limits.")
        sentences += _only_in_part(within)
    if not passed:
        sentences += _nearest_to_a_limit(checked)
    if unread:
        sentences.append(f"Not read, and so not checked: {named(unread)}.")
    if not evidence.limits:
        sentences.append("No limits are set, so no reading was checked against one.")
    elif unlimited:
        sentences.append(f"No limit is set for {named(unlimited)}.")
    if evidence.limits and evidence.averaging:
        sentences.append(evidence.averaging)
    is_partial = unlimited or not checked or unread or _only_in_part(checked)
    return _point("Limits", sentences, passed or over, is_partial)


def _nearest_to_a_limit(sensors: Sensors) -> list[str]:
    """By the room that was left, as a share of the limit."""
    approaches = [
        (sensor, limit, sensor.maximum if limit.side == "upper" else sensor.minimum)
        for sensor in sensors
        for limit in sensor.limits
        if limit.value and not (limit.per or limit.of_means)
    ]
    if not approaches:
        return []
    sensor, limit, reached = min(approaches, key=lambda each: abs(each[2] / each[1].value - 1))
    words = with_unit(phrases.reading(reached, sensor), sensor.unit)
    limit_words = phrases.limit_words(limit, sensor.unit)
    return [f"{sensor.name} came nearest, with {words} against its {limit_words}."]


def on_changes(evidence: PeriodEvidence, sensors: Sensors) -> SummaryPoint:
    period = evidence.period

    def change(sensor: SensorFigures) -> str:
        words, causes = phrases.changes_words(sensor, period), {e.cause for e in sensor.changes}
        if "structure" in causes:
            words += ", together with another gauge"
        elif causes == {"sensor"}:
            words += ", which may be in the sensor itself or close to it"
        return f"had {words}" if sensor.readings else f"had {words}, and was not read in the period"

    def movement(sensor: SensorFigures) -> str:
        moved = with_unit(phrases.size(sensor.change.corrected), sensor.unit)
        since = period.day(sensor.change.since)
        words = f"has moved by {moved} since {since}"
        if sensor.untried:
            return (
                f"{words}, with {listed(sensor.untried)} beyond the reference period's range:"
                " that may be its usual response there, or a change"
            )
        if abs(sensor.closing.departure) < sensor.closing.deviation:
            return f"{words}, back to its expected reading"
        return f"{words}, more than its causes and scatter explain"

    def creep(sensor: SensorFigures) -> str:
        return f"is creeping by {_yearly(sensor)}, beyond its causes"

    def weight(sensor: SensorFigures) -> tuple[bool, bool, float]:
        """News of the structure comes before a thermometer's fault, or a change told earlier."""
        is_news = standing.has_new_change(sensor, period) or sensor.change.is_clear
        return not sensor.is_cause, is_news, standing.likeliest(sensor)

    changed = sorted((each for each in sensors if each.changes), key=weight, reverse=True)
    moved = [each for each in sensors if standing.has_moved(each)]
    moved.sort(key=lambda sensor: sensor.change.margin / abs(sensor.change.corrected))
    creeping = list(filter(standing.is_creeping, sensors))
    searched = standing.searched(sensors)
    quiet = list(filter(standing.is_quiet, searched))
    sentences = _told(changed, change, "Changes were also found in")
    sentences += _told(moved, movement, "So have") + _told(creeping, creep, "So are")
    sentences += early_jump_words([each.name for each in sensors if each.has_jumped_early])
    if astray := list(filter(standing.is_astray, sensors)):
        sentences.append(
            f"The latest readings of {named(astray)} lay outside the expected range, though the"
            " search for changes does not account for that."
        )
    if quiet:
        gauges = counted(len(quiet), "other gauge" if sentences else "gauge")
        if not sentences and len(quiet) < len(searched):
            gauges = f"{len(quiet):,} of the {len(searched):,} gauges searched"
        sentences.append(f"No step, drift or other lasting change was found in {gauges}.")
        sentences += _only_in_part(quiet)
        if coarse := [each for each in quiet if each.negligible]:
            sentences.append(
                f"Changes under the smallest size set do not count in {named(coarse)}."
            )
    elif not searched:
        sentences.append("No gauge had enough readings to be searched for changes.")
    together = _spikes_together(sensors, period)
    is_partial = len(quiet) < len(searched) or not quiet or _only_in_part(quiet) or together
    is_grave = any(map(standing.has_finding, changed)) or moved or creeping
    return _point("Changes", sentences + together, is_grave, is_partial or changed)


def _yearly(sensor: SensorFigures) -> str:
    return f"{with_unit(phrases.size(sensor.trend.per_year), sensor.unit)} a year"


def _spikes_together(sensors: Sensors, period: ReportPeriod) -> list[str]:
    """A sentence on the time at which most gauges had a spike, if several did."""
    times = standing.shared_spikes(sensors)
    if not times:
        return []
    time = max(times, key=lambda each: len(times[each]))
    sentence = (
        f"{named(times[time])} jumped together on {period.minute(time)} and came back, as under a"
        " passing load, a blow or a fault of the logger."
    )
    if len(times) > 1:
        sentence += f" Gauges did so at {counted(len(times) - 1, 'other time')}."
    return [sentence]


def on_alarms(evidence: PeriodEvidence) -> SummaryPoint:
    if evidence.history is None:
        return SummaryPoint("Alarms", "")
    alarms = evidence.history.alarms
    if not alarms:
        return SummaryPoint("Alarms", "The monitor had no alarm in the period.")
    waiting = [alarm for alarm in alarms if alarm.state == "open"]
    seen = [alarm for alarm in alarms if alarm.state == "acknowledged"]
    counts = {
        "open": waiting,
        "acknowledged and still active": [alarm for alarm in seen if alarm.lasted],
        "acknowledged and over": [alarm for alarm in seen if not alarm.lasted],
        "cleared by later readings": [alarm for alarm in alarms if alarm.state == "cleared"],
    }
    states = listed(f"{len(own):,} {state}" for state, own in counts.items() if own)
    findings = [alarm for alarm in alarms if standing.adds_a_finding(alarm)]
    sentences = [f"The monitor had {counted(len(alarms), 'alarm')}: {states}."]
    sentences += [phrases.alarm_words(alarm, evidence.period) for alarm in findings[:_MOST_TOLD]]
    return _point("Alarms", sentences, waiting or findings, any(each.lasted for each in alarms))


def on_vibration(evidence: PeriodEvidence) -> SummaryPoint:
    """What the monitor made of the vibration records, if any came."""
    if evidence.history is None or not evidence.vibration_records:
        return SummaryPoint("Vibration", "")
    alarms = [each for each in evidence.history.alarms if each.kind in _OF_VIBRATION]
    raised = counted(len(alarms), "alarm") if alarms else "no alarm"
    records = counted(evidence.vibration_records, "record")
    return _point(
        "Vibration", [f"{records} came, and the monitor had {raised} on the modes."], alarms, False
    )


def on_outlook(evidence: PeriodEvidence, sensors: Sensors) -> SummaryPoint:
    ahead = {each.name: each.projection for each in sensors if each.projection and each.baseline}
    near = [each for each in sensors if standing.is_nearing_limit(each)]
    near.sort(key=lambda sensor: sensor.projection.urgency if sensor.projection else ())
    rest = [each for each in sensors if each.name in ahead and not standing.is_nearing_limit(each)]
    unsure = [each for each in rest if ahead[each.name].soonest < standing.NEAR_YEARS]
    unread = [
        each
        for each in filter(standing.is_unreliable, rest)
        if not ahead[each.name].soonest < standing.NEAR_YEARS
    ]
    trending = list(filter(standing.has_trend, sensors))
    trending.sort(key=lambda each: (each.trend.upper - each.trend.lower) / abs(each.trend.per_year))
    years = counted(standing.NEAR_YEARS, "year")

    sentences = _told(
        near, lambda sensor: phrases.outlook_words(sensor, evidence.period), f"Also within {years}"
    )
    if unsure:
        sentences.append(
            f"The trend is too uncertain to rule out a limit within {years} for {named(unsure)}."
        )
    if unread:
        sentences.append(f"Faults or gaps leave the outlook in doubt for {named(unread)}.")
    if safe := len(rest) - len(unsure) - len(unread):
        gauges = counted(safe, "other gauge" if sentences else "gauge")
        sentences.append(f"No trend leads to a limit within {years} in {gauges}.")
    if trending:
        told = [f"{each.name} ({_yearly(each)})" for each in trending]
        sentences.append(f"There is a clear trend in {listed(told, most=_MOST_TOLD + 1)}.")
    elif any(each.readings and each.baseline for each in sensors):
        sentences.append("No trend can yet be told from zero.")
    else:
        sentences.append("There are too few readings for any trend.")
    young = [each for each in sensors if each.baseline and each.last_read - each.first_read < YEAR]
    if young:
        whose = "the gauges" if len(young) > _MOST_TOLD else named(young)
        if _MOST_TOLD < len(young) < sum(1 for each in sensors if each.baseline):
            whose = counted(len(young), "gauge")
        sentences.append(
            f"The record of {whose} is under a year long, so a trend may be partly the season, and"
            " the year's extremes may be yet to come."
        )
    return _point("Outlook", sentences, near, unsure or unread or young or not ahead)


def on_movement(sensors: Sensors) -> SummaryPoint:
    """The largest change of a sound gauge in each unit, those that stand out most first.

    It is since the last period, or since zero in a first period.
    """
    gauges = [each for each in sensors if not each.is_cause and not standing.is_faulty(each)]
    is_first = all(np.isnan(each.change.since) for each in gauges)

    def of(sensor: SensorFigures) -> Movement:
        return sensor.since_zero if is_first else sensor.change

    def prominence(sensor: SensorFigures) -> float:
        return np.nan_to_num(abs(of(sensor).corrected) / of(sensor).margin)

    moved = [each for each in gauges if abs(of(each).raw) > 0]
    largest = [max(alike, key=lambda each: abs(of(each).raw)) for alike in _by_unit(moved)]
    told = []
    for sensor in sorted(largest, key=prominence, reverse=True)[: 2 * _MOST_TOLD]:
        words = f"{with_unit(phrases.size(of(sensor).raw), sensor.unit)} in {sensor.name}"
        if np.isfinite(of(sensor).corrected):
            words += f" (corrected {phrases.corrected_words(of(sensor))})"
        told.append(words)
    lead = "Changes" if len(told) == len(moved) else "The most notable changes"
    if len(told) == len(largest) < len(moved):
        lead = "The largest change in each unit" if len(told) > 1 else "The largest change"
    lead += " since zero" if is_first else " since the last period"
    if any(standing.is_faulty(each) and not each.is_cause for each in sensors):
        lead += ", but for faulty gauges"
    return SummaryPoint("Movement", f"{lead}: {listed(told)}." if told else "")


def on_conditions(thermometers: Sequence[str], sensors: Sensors) -> SummaryPoint:
    """The range of the temperatures and other causes, by the sensors that had no fault."""
    sound = (
        each
        for each in sensors
        if each.is_cause and each.readings and all(one.kind == "stale" for one in each.episodes)
    )
    told = []
    for alike in _by_unit(sound):
        low, high = (
            min(alike, key=lambda each: each.minimum),
            max(alike, key=lambda each: each.maximum),
        )
        whose = listed(each.name for each in alike)
        if len(alike) > _MOST_TOLD:
            whose = f"{len(alike)} {'thermometers' if high.name in thermometers else 'sensors'}"
        top = with_unit(phrases.reading(high.maximum, high), high.unit)
        told.append(f"{whose} read from {phrases.reading(low.minimum, low)} to {top}")
    return SummaryPoint("Conditions", f"{'; '.join(told[: 2 * _MOST_TOLD])}." if told else "")


def on_readings(evidence: PeriodEvidence, sensors: Sensors) -> SummaryPoint:
    def last_read(sensor: SensorFigures) -> str:
        return f"{sensor.name} (last read {evidence.period.day(sensor.last_read)})"

    share = float(np.mean([sensor.availability.share for sensor in sensors]))
    sparse = sorted(filter(standing.is_sparse, sensors), key=lambda each: each.availability.share)
    unread = [each for each in sensors if not each.readings]
    faults = {
        "No readings at all": [last_read(each) for each in unread if np.isfinite(each.last_read)],
        "Not yet read": [each.name for each in unread if np.isnan(each.last_read)],
        "Stopped": [last_read(each) for each in filter(standing.has_stopped, sensors)],
        f"Under {standing.LOW_AVAILABILITY:.0%} available": [
            f"{each.name} ({phrases.percent(each.availability.share)})" for each in sparse
        ],
        "Silent for a time": [
            f"{each.name} ({spell_duration(each.availability.longest_gap)})"
            for each in sensors
            if standing.had_outage(each) and not standing.is_sparse(each)
        ],
        "Stuck at one value": [each.name for each in sensors if each.had("stuck")],
        "Noisy or implausible": [each.name for each in sensors if each.had("noisy")],
    }
    sentences = [
        f"{phrases.percent(share)} of the readings due from {counted(len(sensors), 'sensor')} came."
    ]
    sentences += [
        f"{fault}: {listed(names, most=_MOST_TOLD + 2)}."
        for fault, names in faults.items()
        if names
    ]
    if spiked := [each for each in sensors if each.had("spike")]:
        sentences.append(f"{named(spiked)} had spikes, which count in the minima and maxima.")
    return _point("Readings", sentences, share == 0, any(faults.values()))


def on_works(evidence: PeriodEvidence) -> SummaryPoint:
    topic = "Works and decisions"
    if evidence.history is None:
        return SummaryPoint(topic, "")
    _, decisions, log = evidence.history
    sentences = [
        f"{evidence.period.day(entry.time)}, {listed(entry.channels, most=_MOST_TOLD) or 'site'}:"
        f" {entry.why.removesuffix('.')}."
        for entry in log[:_MOST_TOLD]
    ]
    if more := log[_MOST_TOLD:]:
        sentences.append(f"The log has {counted(len(more), 'more entry', 'more entries')}.")
    if not log:
        sentences.append("No works were logged.")
    if decisions:
        reasons = dict.fromkeys(f"“{each.why}” ({each.who})" for each in decisions)
        sentences.append(f"Decided on alarms: {listed(reasons, most=_MOST_TOLD + 1)}.")
    return SummaryPoint(topic, " ".join(sentences))


def on_not_judged(evidence: PeriodEvidence, sensors: Sensors) -> SummaryPoint:
    gauges = [each for each in sensors if each.readings and not each.is_cause]
    fitted = [each for each in gauges if each.baseline]
    shortfalls = {
        "Too few changing readings to look for any but huge steps in {}.": [
            each for each in gauges if standing.is_unsearched(each)
        ],
        "No corrected change or trend could be worked out for {}.": [
            each for each in gauges if each.baseline is None
        ],
        "No temperature or other cause is allowed for in {}.": [
            each for each in fitted if each.baseline and not each.baseline.causes
        ],
        "There are no earlier readings of {}, so the first ones served to learn what is normal.": [
            each for each in gauges if each.first_read >= evidence.period.start
        ],
    }
    sentences = [
        sentence.format("any gauge" if len(own) == len(gauges) > 1 else named(own))
        for sentence, own in shortfalls.items()
        if own
    ]
    sentences += [*evidence.search.unjudged, *evidence.unjudged]
    if left_out := len(evidence.record.channels) - len(sensors):
        sentences.append(f"The report leaves out {counted(left_out, 'other channel')}.")
    alarms = evidence.history.alarms if evidence.history else ()
    if blind := dict.fromkeys(
        f"{each.subject} ({each.kind})" for each in filter(standing.is_blinding, alarms)
    ):
        sentences.append(f"Readings were missing or not analysed: {listed(blind)}.")
    sentences += dict.fromkeys(caveat.text for caveat in evidence.record.caveats)
    return SummaryPoint("Not judged", " ".join(sentences), "doubtful")


def _only_in_part(sensors: Iterable[SensorFigures]) -> list[str]:
    """What must follow a reassurance about these sensors, if anything."""
    partial = [each for each in sensors if standing.is_interrupted(each)]
    return [f"That holds for only part of the period in {named(partial)}."] if partial else []


def _point(topic: str, sentences: Sequence[str], grave: object, doubtful: object) -> SummaryPoint:
    """`grave` and `doubtful` are true, or not empty, if there is any such thing to tell."""
    tone: Tone = "doubtful" if doubtful else "plain"
    return SummaryPoint(topic, " ".join(sentences), "grave" if grave else tone)


def _told(sensors: Sensors, words: Callable[[SensorFigures], str], others: str) -> list[str]:
    """A sentence on each of the first sensors, and one that names the `others`."""
    sentences = [f"{sensor.name} {words(sensor)}." for sensor in sensors[:_MOST_TOLD]]
    if rest := sensors[_MOST_TOLD:]:
        sentences.append(f"{others}: {named(rest)}.")
    return sentences


def _by_unit(sensors: Iterable[SensorFigures]) -> list[list[SensorFigures]]:
    """The commonest first. Sensors with no unit cannot be compared, so each stands alone."""
    alike = defaultdict(list)
    for sensor in sensors:
        alike[sensor.unit or sensor.name].append(sensor)
    return sorted(alike.values(), key=len, reverse=True)
