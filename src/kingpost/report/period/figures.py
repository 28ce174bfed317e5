"""Each sensor's figures for the period. Every table and sentence of the report is made of these."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from kingpost.detection import STRUCTURAL
from kingpost.errors import InputError, blaming
from kingpost.parallel import Map
from kingpost.readers.window import find_window
from kingpost.report.baseline import now_outside
from kingpost.report.period import movement
from kingpost.report.period.availability import Availability, availability, logger_step
from kingpost.report.period.curves import SensorCurves, curves_of
from kingpost.report.period.evidence import Exceedance, PeriodEvidence, StatedLimit
from kingpost.report.period.grouping import grouped
from kingpost.report.period.keys import ReportKeys
from kingpost.report.period.movement import DayLevel, Movement, SensorSeries
from kingpost.report.period.projection import Projection, YearlyTrend, project
from kingpost.series import timing
from kingpost.series.baseline import Baseline, NoGaugeFitted, causes_in, fit_baseline

_READINGS_AT_ONCE = 2_000_000  # By judgement. It bounds the memory, and changes no result.
_BEYOND = 0.05  # of its range, from which a driver has left that. By judgement.
_LEVEL = 0.95  # of the baseline's intervals, as `baseline` has it by default


class SensorBaseline(NamedTuple):
    """What `baseline` found for a gauge: its trend, its `causes`, and the days fitted on.

    It `is_outside` if its latest readings are mostly outside their interval. `ranges` has the
    lowest and the highest that each driver was on those days.
    """

    trend: YearlyTrend
    causes: list[str]
    reference: tuple[float, float]
    is_outside: bool
    ranges: dict[str, tuple[float, float]]


@dataclass(frozen=True)
class SensorFigures:
    """Times are in seconds, and a figure that cannot be had is NaN.

    A thermometer or driver `is_cause`, and has no `baseline`; nor has a gauge with too few
    readings. `smallest_step` is None if it was not searched for changes. It `has_jumped` if
    its last readings may be a step or a spike, and `has_jumped_early` if its first ones were at
    another level. `episodes` are rows of the evidence's.
    `untried` are the drivers that were beyond the reference period's range at an end of `change`.
    `since_closed` counts from the end of its last change before the period, if it had one.
    """

    name: str
    unit: str
    group: str
    columns: frozenset[str]  # the logger's, that it is worked out from
    is_cause: bool
    readings: int
    first_read: float
    last_read: float
    availability: Availability
    minimum: float
    minimum_time: float
    maximum: float
    maximum_time: float
    mean: float
    previous_mean: float
    opening: DayLevel
    closing: DayLevel
    change: Movement
    untried: Sequence[str]
    since_zero: Movement
    since_closed: Movement
    baseline: SensorBaseline | None
    limits: Sequence[StatedLimit]
    exceedances: Sequence[Exceedance]
    projection: Projection | None
    smallest_step: float | None
    negligible: float  # the size below which the user cares about no change
    has_jumped: bool
    has_jumped_early: bool
    episodes: Sequence[Any]
    curves: SensorCurves

    @property
    def trend(self) -> YearlyTrend:
        return self.baseline.trend if self.baseline else YearlyTrend()

    @property
    def changes(self) -> list[Any]:
        return [each for each in self.episodes if each.kind in STRUCTURAL]

    def had(self, kind: str) -> bool:
        """Whether it had an episode of this kind in the period."""
        return any(each.kind == kind for each in self.episodes)


Sensors = Sequence[SensorFigures]


def sensor_figures(
    evidence: PeriodEvidence, keys: ReportKeys, map_: Map = map
) -> list[SensorFigures]:
    """For each sensor that is reported on, in the report's order."""
    record = evidence.record
    with blaming(record.origin, "reference"):
        reference = None if keys.reference is None else timing.period(keys.reference, record)
    with blaming(record.origin, "zero"):
        zero = find_window(None if keys.zero is None else str(keys.zero), None, record).start
        if zero >= evidence.period.stop:
            raise InputError("The zero is after the period", remedy="Give an earlier date")
    sensors = _Sensors(evidence, keys, zero)
    found = {}
    for fitted in _baselines(evidence, sensors.gauges, reference, map_):
        trends = fitted.trends().set_index("channel")[list(YearlyTrend._fields)]
        outside = now_outside(fitted)
        for name, gauge in fitted.gauges.items():
            causes = [fitted.record.channels[each.cause] for each in gauge.sensitivities]
            trend = YearlyTrend(*trends.loc[name])
            ranges = {
                cause: (each.low, each.high)
                for cause, each in zip(causes, gauge.sensitivities, strict=True)
                if cause in evidence.roles.drivers
            }
            baseline = SensorBaseline(trend, causes, gauge.reference, name in outside, ranges)
            series = sensors.series(name)._replace(
                expected=gauge.expected, deviation=gauge.deviation
            )
            found[name] = sensors.figures(name, series, baseline)
    return [
        found.get(name) or sensors.figures(name, sensors.series(name), None)
        for name in sensors.groups
    ]


def _baselines(
    evidence: PeriodEvidence, gauges: list[str], reference: tuple[float, float] | None, map_: Map
) -> Iterator[Baseline]:
    """Those of some gauges at a time, each with all the causes."""
    record, roles = evidence.record, evidence.roles
    if len(record.frame) < 2:
        return
    causes = cause_names(evidence)
    count = max(_READINGS_AT_ONCE // len(record.frame), len(causes), 1)
    for first in range(0, len(gauges), count):
        some = gauges[first : first + count]
        names = [name for name in record.channels if name in {*some, *causes}]
        try:
            own_roles = replace(roles, channels=names, chosen=some)
            yield fit_baseline(record.select(names), own_roles, reference, _LEVEL, map_)
        except NoGaugeFitted:
            continue  # The report says so of each.


def cause_names(evidence: PeriodEvidence) -> list[str]:
    """The thermometers and drivers, with any rain gauge."""
    return [evidence.roles.channels[column] for column in causes_in(evidence.roles).columns]


def _by_channel(items: Any, channel_of: Any) -> dict[str, list[Any]]:
    found = defaultdict(list)
    for item in items:
        found[channel_of(item)].append(item)
    return found


class _Sensors:
    """What the sensors' figures share."""

    def __init__(self, evidence: PeriodEvidence, keys: ReportKeys, zero: float) -> None:
        self.evidence, self.zero = evidence, zero
        self.causes = set(cause_names(evidence))
        self.groups = grouped(evidence.roles, self.causes, keys.groups)
        self.gauges = [name for name in self.groups if name not in self.causes]
        self.seconds, self.previous = evidence.record.seconds, evidence.period.previous
        self.row_step = logger_step(self.seconds, evidence.period)
        self.extremes = evidence.extremes.to_dict("index")
        self.limits = _by_channel(evidence.limits, lambda each: each.channel)
        self.exceedances = _by_channel(evidence.exceedances, lambda each: each.limit.channel)
        episodes = evidence.search.episodes.itertuples(index=False)
        self.episodes = _by_channel(episodes, lambda each: each.channel)
        spikes = evidence.search.spikes.itertuples(index=False)
        self.spikes = _by_channel(spikes, lambda each: each.channel)

    def series(self, name: str) -> SensorSeries:
        """With no expected values."""
        values = self.evidence.record.frame[name].to_numpy(float)
        is_read = np.isfinite(values)
        unknown = np.full(is_read.sum(), np.nan)
        return SensorSeries(self.seconds[is_read], values[is_read], unknown, unknown)

    def _untried(self, baseline: SensorBaseline, times: list[float]) -> list[str]:
        found = []
        for name, (low, high) in baseline.ranges.items():
            values, margin = np.interp(times, *self.series(name)[:2]), _BEYOND * (high - low)
            if ((values < low - margin) | (values > high + margin)).any():
                found.append(name)
        return found

    def figures(
        self, name: str, series: SensorSeries, baseline: SensorBaseline | None
    ) -> SensorFigures:
        period, extremes = self.evidence.period, self.extremes[name]
        readings = series.readings[period.rows(series.seconds)]
        # A median sheds a spike only where a day has several readings.
        steady = series.without((each.start, each.end) for each in self.spikes[name])
        closing = movement.closing_level(steady, period)
        is_stuck = any(each.kind == "stuck" and np.isnan(each.end) for each in self.episodes[name])
        if is_stuck:
            closing = closing._replace(departure=np.nan)  # It would show only the weather.
        opening = movement.opening_level(steady, period)
        change = Movement.between(opening, closing)
        closed = self.evidence.search.closed.get(name, np.inf)
        projection = None
        if len(readings):
            reached = extremes["minimum"], extremes["maximum"]
            trend = baseline.trend if baseline else YearlyTrend()
            gradual = _without_steps(change, self.episodes[name])
            projection = project(series, reached, self.limits[name], trend, gradual, closing)
        first_read, last_read = series.seconds[[0, -1]] if len(series.seconds) else (np.nan, np.nan)
        return SensorFigures(
            name=name,
            unit=self.evidence.record.units.get(name, ""),
            group=self.groups[name],
            columns=self.evidence.record.sensors.get(name, frozenset([name])),
            is_cause=name in self.causes,
            readings=len(readings),
            first_read=first_read,
            last_read=last_read,
            availability=availability(series.seconds, self.row_step, period),
            **extremes,
            mean=_mean(readings),
            previous_mean=_mean(series.readings[self.previous.rows(series.seconds)]),
            opening=opening,
            closing=closing,
            change=change,
            untried=self._untried(baseline, [opening.time, closing.time]) if baseline else [],
            since_zero=Movement.between(movement.zero_level(steady, self.zero), closing),
            since_closed=Movement.between(movement.zero_level(steady, closed), closing),
            baseline=baseline,
            limits=self.limits[name],
            exceedances=self.exceedances[name],
            projection=projection,
            smallest_step=self.evidence.search.smallest.get(name),
            negligible=self.evidence.search.negligible.get(name, 0.0),
            has_jumped=name in self.evidence.search.jumped and len(readings) > 0 and not is_stuck,
            has_jumped_early=name in self.evidence.search.jumped_early,
            episodes=self.episodes[name],
            curves=curves_of(series, period),
        )


def _without_steps(change: Movement, episodes: Sequence[Any]) -> Movement:
    """Less the steps that came within it and stayed, since a step has no rate to go on at."""
    steps = [each for each in episodes if each.kind == "step" and each.start > change.since]
    return change._replace(
        corrected=change.corrected - sum(each.size for each in steps if np.isnan(each.end))
    )


def _mean(readings: np.ndarray) -> float:
    return float(readings.mean()) if len(readings) else np.nan
