"""A period's evidence from the record in some files."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from datetime import UTC
from typing import Any, NamedTuple

import numpy as np

from kingpost.detection.walk import detect_in_record
from kingpost.errors import InputError
from kingpost.files import digest
from kingpost.readers.window import Window, find_window
from kingpost.record import Record
from kingpost.report.period.evidence import (
    ChangeSearch,
    Exceedance,
    PeriodEvidence,
    StatedLimit,
    extremes_of,
    wider,
)
from kingpost.report.period.timespan import ReportPeriod, choose_period, refuse_if_empty
from kingpost.series.peaks import Peaks
from kingpost.series.roles import Roles
from kingpost.words import listed


class SearchOptions(NamedTuple):
    """The options of `detect`, as the user wrote them."""

    limit: Any
    reset: Any
    false_alarms: float | None
    smallest: Any


def period_in(record: Record, first: str | None, last: str | None) -> ReportPeriod:
    """The one between two times as written, either of which may be None."""
    if not record.dated:
        remedy = "Say when its times count from, as in --time-format 'seconds since 2024-07-01'"
        raise InputError(
            "A report needs dates, and the record has none", file=record.origin, remedy=remedy
        )
    zone = None if record.frame.index.tz is None else record.zone or UTC
    ends = record.seconds[[0, -1]].tolist()
    return choose_period(find_window(first, last, record), ends[0], ends[1], record.step, zone)


def file_evidence(
    whole: Record,
    roles: Roles,
    period: ReportPeriod,
    options: SearchOptions,
    peaks: Peaks,
    workers: int | None,
) -> PeriodEvidence:
    record = Window(stop=period.stop).of(whole)
    refuse_if_empty(record, roles.watched, period)
    if len(record.frame) < 2:
        remedy = "Give a later --to"
        raise InputError(
            "There is only one row up to the period's end", file=record.origin, remedy=remedy
        )
    found = detect_in_record(record, roles, *options, stale=None, workers=workers)
    limits = [
        StatedLimit(channel, "", side, value)
        for channel, limit in found.limits.items()
        for side, value in limit._asdict().items()
        if not np.isnan(value)
    ]
    averaging = ""
    if peaks.lowest is not whole:
        averaging = (
            "Minima, maxima and limits are of single readings, and the other figures take each"
            f" {record.summarised} as one reading, as do the dates and counts."
        )
    elif record.summarised:
        averaging = f"Each reading is a {record.summarised}; single ones may lie further out."
    return PeriodEvidence(
        name="",
        period=period,
        record=record,
        roles=roles,
        extremes=wider(*(extremes_of(each, period) for each in peaks)),
        limits=limits,
        exceedances=list(_exceedances(peaks, limits, period)),
        search=ChangeSearch.of(found.state, found.events, period),
        averaging=averaging,
        unjudged=[each.text for each in peaks.doubts(whole) if limits],
        inputs=[(path.name, f"SHA-256 {digest(path)}") for path in record.sources],
    )


def later_readings(peaks: Peaks, evidence: PeriodEvidence) -> str:
    """A remark on any readings after the period, lest a calm report be taken for today's state."""
    period, last = evidence.period, peaks.lowest.seconds[-1]
    if last <= period.stop:
        return ""
    later = replace(period, start=period.stop, stop=np.inf)
    passed = {each.limit.channel: None for each in _exceedances(peaks, evidence.limits, later)}
    warning = f" In them, {listed(passed)} passed a limit." if passed else ""
    return (
        f"The readings go on to {period.minute(last)}, and those after {period.name} are not"
        f" used.{warning} Choose another period with --from and --to."
    )


def _exceedances(
    peaks: Peaks, limits: Sequence[StatedLimit], period: ReportPeriod
) -> Iterator[Exceedance]:
    """Counted from the readings, since one of `detect`'s spells may have begun earlier."""
    rows = period.rows(peaks.lowest.seconds)
    seconds = peaks.lowest.seconds[rows]
    for limit in limits:
        record = peaks.highest if limit.side == "upper" else peaks.lowest
        readings = record.frame[limit.channel].to_numpy()[rows]
        excess = limit.sign * (readings - limit.value)
        if len(past := np.flatnonzero(excess > 0)):
            worst = past[excess[past].argmax()]
            first, last = seconds[past[[0, -1]]]
            yield Exceedance(limit, len(past), first, last, readings[worst], seconds[worst])
