"""The summary that opens a report: a verdict, then a point for each thing that a client asks.

It reassures only about what was read and searched, and names all that was not.
"""

import math
from collections import Counter

from kingpost.report.period import points, standing
from kingpost.report.period.content import ReportSummary, SummaryPoint, Tone
from kingpost.report.period.evidence import PeriodEvidence
from kingpost.report.period.figures import SensorFigures, Sensors
from kingpost.report.period.lives import fatigue_point
from kingpost.report.period.timespan import ReportPeriod
from kingpost.series.over_range import OVER_RANGE
from kingpost.words import counted, listed

_MOST_NAMED = 2  # sensors in a clause of the headline; by judgement


def summarise(evidence: PeriodEvidence, sensors: Sensors) -> ReportSummary:
    not_judged = points.on_not_judged(evidence, sensors)
    told = [
        points.on_limits(evidence, sensors),
        points.on_changes(evidence, sensors),
        points.on_alarms(evidence),
        points.on_vibration(evidence),
        points.on_outlook(evidence, sensors),
        *([fatigue_point(evidence.fatigue)] if evidence.fatigue else []),
        points.on_movement(sensors),
        points.on_conditions(evidence.roles.temperatures, sensors),
        points.on_readings(evidence, sensors),
        points.on_works(evidence),
        not_judged,
    ]
    verdict, tone = _verdict(evidence, sensors)
    reservations = _reservations(evidence, sensors, not_judged)
    if reservations and tone == "plain":
        tone = "doubtful"
    # A reassurance does not come first if it holds for only half of the gauges or fewer.
    gauges = [sensor for sensor in sensors if not sensor.is_cause]
    is_thin = tone != "grave" and 2 * sum(map(standing.is_impaired, gauges)) >= len(gauges) > 0
    reservations.insert(int(is_thin), verdict)
    if early := [each for each in sensors if each.has_jumped_early]:
        jump = f"{_who(early)} jumped to a new level in the first readings, too early to judge."
        reservations.insert(int(tone == "grave"), jump)
        tone = "doubtful" if tone == "plain" else tone
    headline = " ".join(reservations)
    return ReportSummary(headline, tone, [point for point in told if point.text])


def _who(sensors: Sensors) -> str:
    if len(sensors) > _MOST_NAMED:
        return counted(len(sensors), "sensor")
    return listed(sensor.name for sensor in sensors)


def _verdict(evidence: PeriodEvidence, sensors: Sensors) -> tuple[str, Tone]:
    findings = _findings(evidence, sensors)
    gauges = [sensor for sensor in sensors if not sensor.is_cause]
    if not any(sensor.readings for sensor in gauges or sensors):
        findings.insert(0, "no gauge was read")
    if findings:
        return f"Needs attention: {'; '.join(findings)}.", "grave"
    searched, verdict = standing.searched(sensors), "No gauge could be searched for changes"
    is_brief = standing.shared_spikes(sensors) or any(each.has_jumped for each in sensors)
    if searched:
        change = "lasting change" if is_brief else "change"
        if any(map(standing.has_faint_sign, sensors)):
            change = f"likely {change}"
        if any(each.has_jumped_early for each in sensors):
            change = f"other {change}"
        verdict = f"No {change} was found in the {counted(len(searched), 'gauge')} searched"
    if trending := list(filter(standing.has_trend, sensors)):
        verdict += f", though there is a trend in {_who(trending)}"
    if standing.checked(sensors):
        verdict += f", {'and' if searched else 'but'} no reading passed a limit"
    return f"{verdict}.", "plain" if searched and not trending else "doubtful"


def _course(sensor: SensorFigures, period: ReportPeriod) -> str:
    """What became of its level in the period, if that needs attention."""
    if standing.has_finding(sensor) and standing.has_new_change(sensor, period):
        return "changed" if standing.has_changed(sensor) else "may have changed"
    if standing.is_creeping(sensor):
        return "crept steadily"
    if sensor.is_cause:
        return ""  # A thermometer's old step is told among the changes, and is not the structure's.
    if not standing.has_finding(sensor):
        return "moved beyond the usual scatter" if standing.has_moved(sensor) else ""
    if not sensor.readings:
        return "gave no readings after an earlier change"
    lasting = {change.kind for change in sensor.changes if math.isnan(change.end)}
    if not lasting:
        return "came to the end of an earlier change"
    if sensor.change.is_clear or "trend" in lasting:
        return "went on moving"
    return "still showed an earlier change"


def _findings(evidence: PeriodEvidence, sensors: Sensors) -> list[str]:
    """A clause for each kind of thing that needs attention."""
    found = {
        "passed a limit": [each for each in sensors if each.exceedances],
        "went over range": [each for each in sensors if each.had(OVER_RANGE)],
        "changed": [],
    }
    for sensor in sensors:
        found.setdefault(_course(sensor, evidence.period), []).append(sensor)
    near = list(filter(standing.is_nearing_limit, sensors))
    found[f"may reach a limit within {standing.NEAR_YEARS} years"] = near
    clauses = [f"{_who(own)} {verb}" for verb, own in found.items() if verb and own]
    if evidence.fatigue and (short := len(evidence.fatigue.short)):
        clauses.append(f"{counted(short, 'detail has', 'details have')} a short fatigue life")
    alarms = evidence.history.alarms if evidence.history else ()
    if others := [alarm.kind for alarm in alarms if standing.adds_a_finding(alarm)]:
        kinds = ", ".join(dict.fromkeys(others))
        clauses.append(
            f"the monitor had {counted(len(others), 'alarm')} on the structure ({kinds})"
        )
    if waiting := sum(alarm.state == "open" for alarm in alarms):
        clauses.append(f"{counted(waiting, 'alarm awaits', 'alarms await')} a decision")
    return clauses


def _reservations(
    evidence: PeriodEvidence, sensors: Sensors, not_judged: SummaryPoint
) -> list[str]:
    """A sentence for each way in which the verdict falls short of the whole structure."""
    sentences = []
    if impaired := list(filter(standing.is_impaired, sensors)):
        reasons = Counter(map(_shortfall, impaired)).most_common()
        sentences.append(
            f"{len(impaired):,} of {counted(len(sensors), 'sensor')} could not be judged in full"
            f" ({', '.join(f'{count:,} {reason}' for reason, count in reasons)})."
        )
    if faint := list(filter(standing.has_faint_sign, sensors)):
        sentences.append(f"{_who(faint)} showed a faint sign of a change, most likely false.")
    if jumped := [each for each in sensors if each.has_jumped]:
        sentences.append(f"{_who(jumped)} jumped in the last readings, too recently to judge.")
    if astray := list(filter(standing.is_astray, sensors)):
        sentences.append(f"{_who(astray)} ended outside the expected range.")
    if not sentences and not_judged.text:
        sentences.append("Not everything could be judged.")
    if times := len(standing.shared_spikes(sensors)):
        often = "once" if times == 1 else f"{times:,} times"
        sentences.append(f"Several gauges jumped together {often}, and came back.")
    if not evidence.limits:
        sentences.append("No limits are set.")
    elif unlimited := standing.unlimited(sensors):
        sentences.append(f"{counted(len(unlimited), 'gauge has', 'gauges have')} no limit.")
    return sentences


def _shortfall(sensor: SensorFigures) -> str:
    """The chief reason why it could not be judged in full."""
    reasons = {
        **{kind: sensor.had(kind) for kind in standing.FAULTS},
        "not read": not sensor.readings,
        "stopped": standing.has_stopped(sensor),
        "with gaps": standing.has_gaps(sensor),
    }
    return next((reason for reason, applies in reasons.items() if applies), "with too few readings")
