"""How a sensor or an alarm stands: what calls for attention, and what could not be judged."""

from collections import defaultdict
from itertools import combinations
from typing import NamedTuple

import numpy as np

from kingpost.report.period.content import Tone
from kingpost.report.period.evidence import QuotedAlarm
from kingpost.report.period.figures import SensorFigures, Sensors
from kingpost.report.period.movement import CLEAR
from kingpost.report.period.timespan import ReportPeriod
from kingpost.series.over_range import OVER_RANGE
from kingpost.units.durations import YEAR

# All by judgement.
LOW_AVAILABILITY = 0.9
NEAR_YEARS = 2  # within which a limit ahead calls for attention
_FAINT = 0.1  # the probability below which a change is told, but calls for no attention
FAULTS = {OVER_RANGE: "over range", "stuck": "stuck", "noisy": "noisy or implausible"}
_OF_THE_STRUCTURE = ("limit", "change")  # topics of alarms


class SensorState(NamedTuple):
    text: str
    tone: Tone


def state_of(sensor: SensorFigures) -> SensorState:
    """All that calls for attention, the gravest first; or else what was found of it."""
    grave = {
        "past a limit": bool(sensor.exceedances),
        OVER_RANGE: sensor.had(OVER_RANGE),
        "changed": has_changed(sensor),
        "may have changed": may_have_changed(sensor),
        "moved": has_moved(sensor),
        "creeping": is_creeping(sensor),
        "nearing a limit": is_nearing_limit(sensor),
    }
    doubtful = {
        "faint sign": has_faint_sign(sensor),
        "jumped early": sensor.has_jumped_early,
        "just jumped": sensor.has_jumped,
        "not as expected": is_astray(sensor),
        "no readings": not sensor.readings,
        "stopped": has_stopped(sensor),
        "stuck": sensor.had("stuck"),
        "noisy": sensor.had("noisy"),
        "gaps": has_gaps(sensor),
        "too few readings": is_unsearched(sensor),
    }
    words = ", ".join(word for word, applies in (grave | doubtful).items() if applies)
    if words:
        return SensorState(words, "grave" if any(grave.values()) else "doubtful")
    if sensor.is_cause:
        return SensorState("read", "plain")
    return SensorState("steady trend" if sensor.trend.is_clear else "no change found", "plain")


def likeliest(sensor: SensorFigures) -> float:
    """The highest probability among its changes; zero if it has none."""
    return max((change.probability for change in sensor.changes), default=0.0)


def has_changed(sensor: SensorFigures) -> bool:
    """Whether it has a change that is more likely real than not."""
    return likeliest(sensor) >= 0.5


def may_have_changed(sensor: SensorFigures) -> bool:
    return has_finding(sensor) and not has_changed(sensor)


def has_finding(sensor: SensorFigures) -> bool:
    """Whether the search raised a change that calls for attention."""
    return likeliest(sensor) >= _FAINT


def has_faint_sign(sensor: SensorFigures) -> bool:
    return bool(sensor.changes) and not has_finding(sensor)


def has_new_change(sensor: SensorFigures, period: ReportPeriod) -> bool:
    """Whether it has a change that an earlier period's report could not have told."""
    return any(change.raised >= period.start for change in sensor.changes)


def has_moved(sensor: SensorFigures) -> bool:
    """Whether its corrected change is clear, though the search has no finding."""
    matters = abs(sensor.change.corrected) >= sensor.negligible
    return sensor.change.is_clear and matters and not has_finding(sensor)


def is_creeping(sensor: SensorFigures) -> bool:
    """Whether its trend is beyond doubt, though the search has no finding."""
    crept = abs(sensor.trend.per_year) * (sensor.last_read - sensor.first_read) / YEAR
    matters = sensor.readings > 0 and crept >= sensor.negligible
    return matters and sensor.trend.is_beyond_doubt and not has_finding(sensor)


def has_trend(sensor: SensorFigures) -> bool:
    return sensor.readings > 0 and sensor.trend.is_clear


def is_astray(sensor: SensorFigures) -> bool:
    """Whether it left its expected range, with no change or fault to account for that.

    One that began the period far outside is accounted for only if an earlier change, such as an
    accepted step, left it where it is.
    """
    is_explained = any(test(sensor) for test in (has_finding, has_moved, is_creeping, is_faulty))
    is_outside = sensor.baseline is not None and sensor.baseline.is_outside
    was_far = abs(sensor.opening.departure) > CLEAR * sensor.opening.deviation
    is_accepted = was_far and abs(sensor.since_closed.corrected) <= sensor.since_closed.margin
    return sensor.readings > 0 and is_outside and not (is_explained or is_accepted)


def is_quiet(sensor: SensorFigures) -> bool:
    """Whether neither the search nor its own figures show any lasting change."""
    signs = (has_moved(sensor), has_trend(sensor), is_astray(sensor))
    return not (sensor.changes or any(signs) or sensor.has_jumped or sensor.has_jumped_early)


def has_stopped(sensor: SensorFigures) -> bool:
    return sensor.readings > 0 and sensor.availability.is_silent


def has_gaps(sensor: SensorFigures) -> bool:
    return is_sparse(sensor) or had_outage(sensor)


def is_sparse(sensor: SensorFigures) -> bool:
    return sensor.readings > 0 and sensor.availability.share < LOW_AVAILABILITY


def had_outage(sensor: SensorFigures) -> bool:
    """Whether it was silent for a spell, but was read again by the period's end."""
    return sensor.availability.has_outage and not sensor.availability.is_silent


def is_faulty(sensor: SensorFigures) -> bool:
    return any(map(sensor.had, FAULTS))


def is_unsearched(sensor: SensorFigures) -> bool:
    """Whether it is a gauge that was read, but too little to be searched for changes."""
    return sensor.readings > 0 and not sensor.is_cause and sensor.smallest_step is None


def is_nearing_limit(sensor: SensorFigures) -> bool:
    return sensor.projection is not None and sensor.projection.urgency[0] < NEAR_YEARS


def is_unreliable(sensor: SensorFigures) -> bool:
    """Whether its present level is in doubt, for a fault or for want of readings."""
    return is_faulty(sensor) or sensor.availability.is_silent or is_sparse(sensor)


def is_interrupted(sensor: SensorFigures) -> bool:
    """Whether it said nothing sound of the structure for a material part of the period."""
    return is_unreliable(sensor) or had_outage(sensor)


def is_impaired(sensor: SensorFigures) -> bool:
    """Whether it could not be judged in full."""
    return is_interrupted(sensor) or is_unsearched(sensor)


def shared_spikes(sensors: Sensors) -> dict[float, list[SensorFigures]]:
    """Each time at which a spike began in independent gauges, with those gauges."""
    spiked = defaultdict(list)
    for sensor in sensors:
        for episode in sensor.episodes:
            if episode.kind == "spike" and not sensor.is_cause:
                spiked[episode.start].append(sensor)
    return {
        time: own
        for time, own in spiked.items()
        if any(one.columns.isdisjoint(other.columns) for one, other in combinations(own, 2))
    }


def searched(sensors: Sensors) -> list[SensorFigures]:
    """The gauges that were read in the period, and searched for changes."""
    return [each for each in sensors if each.readings and each.smallest_step is not None]


def checked(sensors: Sensors) -> list[SensorFigures]:
    """Those with a limit that are known to have passed it, or to have been read within it."""
    return [
        each
        for each in sensors
        if each.exceedances
        or (each.limits and not np.isnan(each.maximum) and not each.had(OVER_RANGE))
    ]


def unlimited(sensors: Sensors) -> list[SensorFigures]:
    return [each for each in sensors if not each.limits and not each.is_cause]


def adds_a_finding(alarm: QuotedAlarm) -> bool:
    """Whether it tells something of the structure that the sensors' own figures do not."""
    is_over = alarm.kind == "forecast" and not alarm.lasted
    return alarm.topic in _OF_THE_STRUCTURE and not alarm.is_retold and not is_over


def is_blinding(alarm: QuotedAlarm) -> bool:
    return alarm.topic in ("data", "monitor") and alarm.kind != "undelivered"
