"""What each gauge of a record should read, its sensitivities and its trend."""

from dataclasses import dataclass
from functools import partial
from itertools import chain
from statistics import NormalDist
from typing import NamedTuple

import numpy as np
import pandas as pd

from kingpost.errors import InputError
from kingpost.parallel import Map
from kingpost.progress import track
from kingpost.record import Record
from kingpost.results import Result
from kingpost.series.normal import daily
from kingpost.series.normal.choosing import Causes, HeldCauses
from kingpost.series.normal.cycle import DailyCycle
from kingpost.series.normal.days import SHIFTED
from kingpost.series.normal.fitting import LEAST_READINGS
from kingpost.series.normal.gridding import Grid, grid_of
from kingpost.series.normal.jumps import early_jumps, lasting_jumps
from kingpost.series.normal.sensitivity import Sensitivity, sensitivities
from kingpost.series.normal.trend import Trend, trend_of
from kingpost.series.roles import Roles, guess_rain_gauges
from kingpost.series.timing import record_step, stamps
from kingpost.units.durations import DAY

MOST_READINGS = 100_000_000
# Deviations each side for 90%. Student's t with 8 degrees of freedom, by judgement, as the wander
# is itself estimated.
_NINETY = 1.86
# Gauges in one piece of work, which share the work on their causes. By judgement.
_GAUGES_A_PIECE = 4
_TRENDS = ["channel", "per_year", "lower", "upper", "unit"]
_SENSITIVITIES = "channel cause per_unit lower upper unit delay_days cause_from cause_to"


class BaselineTable(Result):
    """The expected readings, with each gauge's `trends` and `sensitivities`."""

    _metadata = ["trends", "sensitivities"]
    trends: pd.DataFrame
    sensitivities: pd.DataFrame


class NoGaugeFitted(InputError):
    """None has enough readings."""


class GaugeBaseline(NamedTuple):
    """One gauge's expected reading and its deviation at each of its `rows` in the record."""

    rows: np.ndarray
    expected: np.ndarray
    deviation: np.ndarray
    reference: tuple[float, float]  # the seconds of its first and last day
    sensitivities: list[Sensitivity]
    trend: Trend


class _Piece(NamedTuple):
    """Some gauges and all the causes, which are these `columns` of the record.

    The rest counts them from 0, so that a piece carries no other channel to its worker.
    """

    columns: list[int]
    causes: Causes
    grid: Grid
    readings: np.ndarray


@dataclass(frozen=True)
class Baseline:
    """`gauges` has those that could be fitted, and `unfitted` names the rest."""

    record: Record
    roles: Roles
    level: float
    gauges: dict[str, GaugeBaseline]
    unfitted: list[str]
    faulty: list[str]  # The channels whose stuck or impossible readings were left out.
    jumped: list[str]  # Those with a jump that the fits stepped over.

    def expected(self, names: list[str] | None = None) -> pd.DataFrame:
        """A row for each reading of these gauges, by default all."""
        names = list(self.gauges) if names is None else names
        gauges = [self.gauges[name] for name in names]
        readings = [self.record.frame[name].to_numpy()[self.gauges[name].rows] for name in names]
        observed, rows = np.concatenate(readings), np.concatenate([each.rows for each in gauges])
        expected = np.concatenate([each.expected for each in gauges])
        half = np.concatenate([each.deviation for each in gauges])
        half *= NormalDist().inv_cdf((1 + self.level) / 2)
        codes = np.repeat(np.arange(len(names), dtype=np.int16), [len(each) for each in readings])
        columns = {
            "time": self.record.frame.index[rows],
            "channel": pd.Categorical.from_codes(codes, names),
            "observed": observed,
            "expected": expected,
            "lower": expected - half,
            "upper": expected + half,
            "departure": observed - expected,
        }
        return pd.DataFrame(columns, copy=False)

    def trends(self) -> pd.DataFrame:
        rows = [
            (name, *_with_interval(*gauge.trend), self.record.units.get(name, ""))
            for name, gauge in self.gauges.items()
        ]
        rows += [
            (name, np.nan, np.nan, np.nan, self.record.units.get(name, ""))
            for name in self.unfitted
        ]
        return pd.DataFrame(rows, columns=_TRENDS)

    def sensitivities(self) -> pd.DataFrame:
        rows, units = [], self.record.units
        for name, gauge in self.gauges.items():
            for each in gauge.sensitivities:
                cause = self.record.channels[each.cause]
                unit = (
                    f"{units.get(name, '')}/{units[cause]}"
                    if units.get(cause)
                    else units.get(name, "")
                )
                if each.against is not None:
                    cause += f" less {self.record.channels[each.against]}"
                sizes = _with_interval(each.per_unit, each.deviation)
                rows.append((name, cause, *sizes, unit, each.delay / DAY, each.low, each.high))
        return pd.DataFrame(rows, columns=_SENSITIVITIES.split())

    def reference(self, name: str) -> pd.Index:
        """The first and the last day of a gauge's reference period."""
        return stamps(np.array(self.gauges[name].reference), self.record)


def _with_interval(value: float, deviation: float) -> tuple[float, float, float]:
    return value, value - _NINETY * deviation, value + _NINETY * deviation


def causes_in(roles: Roles) -> Causes:
    """The columns of the thermometers and drivers. A rain gauge counts as a driver."""
    rain = [name for name in guess_rain_gauges(roles.channels) if name not in roles.temperatures]
    drivers = list(dict.fromkeys([*roles.drivers, *rain]))
    thermometers = [name for name in roles.temperatures if name not in drivers]
    return Causes(*(sorted(map(roles.channels.index, names)) for names in (thermometers, drivers)))


def record_grid(record: Record, causes: Causes) -> Grid:
    values = record.frame.to_numpy(float)
    return grid_of(record.seconds, values, record_step(record), causes)


def fit_baseline(
    record: Record,
    roles: Roles,
    reference: tuple[float, float] | None,
    level: float,
    map_: Map = map,
) -> Baseline:
    """Fit every watched gauge on the seconds from `reference[0]` up to `reference[1]`.

    By default that is each gauge's `daily.default_reference`.
    """
    causes = causes_in(roles)
    columns = [record.channels.index(name) for name in roles.watched]
    columns = [column for column in columns if column not in causes.columns]
    if not columns:
        remedy = "Choose a gauge with --channel, or name the thermometers with --temperature"
        raise InputError("Every channel is a cause", file=record.origin, remedy=remedy)
    if len(columns) * len(record.frame) > MOST_READINGS:
        problem = f"There are over {MOST_READINGS:,} readings"
        raise InputError(
            problem, file=record.origin, remedy="Average them with --every, or choose --channel"
        )
    grid = record_grid(record, causes)
    pieces = (
        _piece(record, grid, causes, columns[first : first + _GAUGES_A_PIECE])
        for first in range(0, len(columns), _GAUGES_A_PIECE)
    )
    found = chain.from_iterable(map_(partial(_fit_piece, record.seconds, reference), pieces))
    by_column = {}
    for column, gauge, marks in track(found, "Fitting", len(columns)):
        by_column[column], grid.days.marks[:, column] = gauge, marks
    fitted = {record.channels[column]: by_column[column] for column in columns}
    gauges = {name: gauge for name, gauge in fitted.items() if gauge is not None}
    if not gauges:
        raise NoGaugeFitted(
            f"No gauge has {LEAST_READINGS} days of changing readings in the reference period",
            file=record.origin,
            remedy="Give a longer record, or a longer --reference",
        )
    used = sorted({*columns, *causes.columns})
    faulty = [record.channels[column] for column in used if column in grid.faulty]
    jumped = [record.channels[column] for column in used if grid.days.marks[:, column].any()]
    unfitted = [name for name in fitted if name not in gauges]
    return Baseline(record, roles, level, gauges, unfitted, faulty, jumped)


def _piece(record: Record, grid: Grid, causes: Causes, gauges: list[int]) -> _Piece:
    columns = sorted([*gauges, *causes.columns])
    own = Causes(*(list(map(columns.index, kind)) for kind in causes))
    return _Piece(columns, own, grid.of_columns(columns), record.frame.iloc[:, columns].to_numpy())


def _fit_piece(
    seconds: np.ndarray, period: tuple[float, float] | None, piece: _Piece
) -> list[tuple[int, GaugeBaseline | None, np.ndarray]]:
    """Each gauge's column in the record, its baseline, and the marks on its days."""
    columns, causes, grid, readings = piece
    held, cycle = HeldCauses.of(grid.days, causes, grid.calendar.day), DailyCycle(grid)
    found = []
    for at in sorted(set(range(len(columns))) - set(causes.columns)):
        if gauge := _fit_gauge(seconds, readings[:, at], grid, held, cycle, period, at):
            gauge = gauge._replace(
                sensitivities=[_in_record(each, columns) for each in gauge.sensitivities]
            )
        found.append((columns[at], gauge, grid.days.marks[:, at]))
    return found


def _in_record(found: Sensitivity, columns: list[int]) -> Sensitivity:
    against = None if found.against is None else columns[found.against]
    return found._replace(cause=columns[found.cause], against=against)


def _fit_gauge(
    seconds: np.ndarray,
    readings: np.ndarray,
    grid: Grid,
    held: HeldCauses,
    cycle: DailyCycle,
    period: tuple[float, float] | None,
    column: int,
) -> GaugeBaseline | None:
    days, day = grid.days, grid.calendar.day
    read = np.flatnonzero(np.isfinite(days.means[:, column]))
    if not len(read):
        return None
    whole = daily.fit_on(days, held, column, read, day)
    if whole and len(jumps := lasting_jumps(whole.model.departures(whole.readings.values))):
        days.marks[whole.readings.rows[jumps], column] = SHIFTED
        whole = daily.fit_on(days, held, column, read, day)
    if whole and len(early := early_jumps(whole.model, whole.readings)):
        days.marks[early, column] = SHIFTED
        whole = daily.fit_on(days, held, column, read, day)
    if period is None:
        reference = daily.default_reference(days, held.causes, column, read)
    else:
        reference = read[(cycle.middles[read] >= period[0]) & (cycle.middles[read] < period[1])]
    found = daily.expect(days, held, column, reference, day)
    if found is None or whole is None:
        return None

    rows = np.flatnonzero(np.isfinite(readings))
    seconds, its_day = seconds[rows], grid.day_of[rows]
    cells = cycle.curve(found.mean)
    if grid.calendar.cells > 1:
        learned = found.fitted.readings.rows
        cells += cycle.expect(column, found.fitted.model.causes, learned)
    expected = np.interp(seconds, cycle.times, cells)
    variance = np.interp(seconds, cycle.times, cycle.curve(found.variance))
    # What is left within the day is measured apart where the causes were read and where not.
    left = readings[rows] - expected
    left -= np.interp(seconds, cycle.times, cycle.curve(days.means[:, column] - found.mean))
    is_caused = np.isfinite(days.means[:, found.fitted.model.causes]).all(axis=1)[its_day]
    is_learned = np.isin(its_day, found.fitted.readings.rows)
    for applies, measured in ((is_caused, is_learned), (~is_caused, ~is_caused)):
        sound = measured & grid.sound[rows, column]
        variance[applies] += (left[sound] ** 2).sum() / max(sound.sum(), 1)
    first, last = days.times[reference[[0, -1]]]
    return GaugeBaseline(
        rows,
        expected,
        np.sqrt(variance),
        (first, last),
        sensitivities(found.fitted, held.causes.thermometers),
        trend_of(whole),
    )
