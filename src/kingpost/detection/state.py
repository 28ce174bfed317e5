"""All that detection remembers. It stops growing once it holds `MOST_DAYS` days."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Annotated, Any, Protocol

import numpy as np

from kingpost.detection import envelope, faults, tails
from kingpost.detection.abrupt import STEPPER
from kingpost.detection.episodes import Episode
from kingpost.detection.screens import SCREEN, SPELL
from kingpost.detection.search import Searches
from kingpost.errors import InputError, nearest
from kingpost.series.compiling import Floats, Integers, record_dtype
from kingpost.series.normal.choosing import Causes
from kingpost.series.normal.days import Calendar, Days
from kingpost.series.normal.model import NORMAL, Model
from kingpost.series.normal.terms import TERM
from kingpost.series.roles import guess_rain_gauges, guess_temperatures
from kingpost.series.screening import COLDEST

MOST_COLUMNS = 5000
LEAST_RATE, MOST_RATE = 0.001, 12  # of false alarms in a channel-year
RESPONSE, TEMPERATURE, DRIVER = range(3)
# A channel's daily searches: of its departure alone, of that among its neighbours, and of its
# daily swing. A fourth model is kept as it was before a change of sensitivity.
ALONE, AMONG, SWING, FORMER = range(4)
# The scores that have a tail and a share of the budget each: of the daily searches for sudden and
# for gradual changes, of abrupt steps, and of the daily swing.
BY_DAY, BY_WEEK, BY_CELL, BY_SWING = range(4)
SCORES = 4
# By judgement.
RECENT_DAYS = 16  # whose cells are kept
MOST_DAYS, DAYS_A_BLOCK = 3072, 128  # whose means are kept; room is made for so many at a time
NEIGHBOURS = 4


class Watch(Protocol):
    """The schedule and the score-keeping of one channel. Times are in seconds."""

    smallest: float  # the least change that the user cares about
    excused: float  # until when its cells are left out, after a reset
    learns_from: float  # its models use no earlier day
    # The last change that closed by itself may go on dying away, in this direction, until then.
    dying: float
    dying_until: float
    found: float  # when a change was last found in it
    leapt: float  # the onset of its last huge step
    count: float  # one count of its logger, if that is coarse; else zero
    readings: int  # days with one, since then
    fitted_at: int  # that count at the last fit,
    next_fit: int  # and at the next
    reduced_at: int  # that count when its model last lost a cause
    causes_read: int  # how many causes were being read at the last fit
    stepper_causes: int  # and at the last start of its search for abrupt steps
    outdated: Annotated[Integers, 3]  # 1 for a daily search that has missed a mark
    neighbours: Annotated[Integers, NEIGHBOURS]  # their columns; -1 for none
    # By score.
    exposure: Annotated[Floats, SCORES]  # the readings scored
    years: Annotated[Floats, SCORES]  # that they took
    peak: Annotated[Floats, SCORES]  # of the latest excursion
    peak_time: Annotated[Floats, SCORES]
    threshold: Annotated[Floats, SCORES]


WATCH = record_dtype(Watch)


@dataclass(frozen=True)
class OpenChange:
    """An open episode of a structural kind. Times are in seconds."""

    episode: Episode
    column: int
    search: int  # That found it: ALONE, AMONG or SWING.
    scored: int  # BY_DAY, BY_WEEK, BY_CELL or BY_SWING.
    score: float
    amount: float  # Its size; for a sensitivity, the logarithm of the new over the old.
    largest: float  # Of its amounts so far.
    marked: float  # When the model was last told of it.
    review: float = np.inf  # When its onset and its score are next worked out.
    # It is measured from this reading with its terms, where it amounted to `carried`.
    before: Sequence[float] = ()
    carried: float = 0.0
    now: float | None = None  # What was last measured of it, however unclear.
    odds: float = 1e9  # Against it, by its best score: see `budget.odds_against`.
    is_told: bool = True  # Whether it has been raised, or is only being followed.
    is_early: bool = False  # Whether it began before its drivers had been seen for a year.
    lasted: float = (
        0.0  # The readings at which it was plainly still there; the plainest count more.
    )
    back: int = 0  # Readings in a row at which it had gone,
    left: float = 0.0  # and what was left of it at the first.
    companions: Sequence[str] = ()  # The channels that changed with it.


@dataclass
class DetectionState:
    """The public functions change only a copy. Times are in seconds."""

    columns: list[str]
    units: list[str]
    step: float
    false_alarms: float | None  # Asked for in a channel-year; None for the site's budget.
    changes: dict[int, list[OpenChange]]
    due_marks: list[tuple[int, int, int]]  # Day, column and mark, for days not yet over.
    resets: list[tuple[int, float]]  # Column and time.
    early_jumps: list[tuple[int, float, float]]  # Column, time, and when it was found.
    # By column.
    roles: np.ndarray  # RESPONSE, TEMPERATURE or DRIVER.
    reported: np.ndarray  # Whether its episodes are wanted.
    screens: np.ndarray  # A FaultScreen.
    spells: np.ndarray  # A Spell for each kind of fault.
    watches: np.ndarray
    steppers: np.ndarray
    envelopes: np.ndarray
    open_amounts: np.ndarray  # The sum of its open steps and drifts.
    normals: np.ndarray  # By model,
    terms: np.ndarray  # and by term.
    peaks: np.ndarray  # Counted by score and bin.
    false_peaks: np.ndarray  # Expected in a year, by score and edge.
    searches: Searches
    # The last days as a ring [day, cell, column]: the means, and the scores of abrupt steps.
    cells: np.ndarray
    cell_scores: np.ndarray
    # The first `days_kept` rows are in use. If days have swings, those follow the columns.
    history: Days
    innovations: np.ndarray
    due_noise: np.ndarray  # To add to the day in hand.
    days_kept: int = 0
    day_number: int = 0  # Of the day in hand.
    thresholds_due: int = 0  # A day's number.
    channel_years: float = 0.0  # Searched so far.
    spent: float = 0.0  # The false alarms among the changes that have closed,
    real_changes: int = 0  # and the real ones.
    real_rate: float = 0.0  # The real changes in a channel-year, as far as is known.
    time: float = np.nan  # Of the last row.
    now: float = np.nan  # Of the row in hand.
    origin: float = np.nan  # Of the first row.
    cell_number: int = 0  # Of the last row.
    # By channel, the columns that a gauge file works out from any of the same sensors.
    related: dict[str, list[int]] = field(default_factory=dict)

    @property
    def calendar(self) -> Calendar:
        return Calendar.of(self.step)

    @property
    def days(self) -> Days:
        return self.history.between(0, self.days_kept)

    @property
    def causes(self) -> Causes:
        return causes_of(self.roles)

    def model(self, column: int, which: int) -> Model:
        """A view of one of a channel's models."""
        normal = self.normals[column, which : which + 1]
        return Model(normal, self.terms[column, which, : normal["terms"][0]])

    def keep_model(self, column: int, which: int, model: Model) -> None:
        self.normals[column, which] = model.normal[0]
        own, count = self.terms[column, which], len(model.terms)
        own[:count], own[count:] = model.terms, 0

    def day_of(self, time: float) -> int:
        return (
            int(self.calendar.number(np.float64(time - self.origin), self.step))
            // self.calendar.cells
        )

    def recent_cells(self) -> np.ndarray:
        """The means [cell, column] up to the end of the day in hand, oldest first."""
        ring = np.roll(self.cells, -1 - self.day_number, axis=0)
        return ring.reshape(-1, len(self.columns))

    def arrays(self) -> dict[str, np.ndarray]:
        """Every array, with those of the searches and the history under dotted names."""
        arrays = {name: each for name, each in vars(self).items() if isinstance(each, np.ndarray)}
        for group in ("searches", "history"):
            parts = getattr(self, group)._asdict()
            arrays |= {f"{group}.{name}": each for name, each in parts.items()}
        return arrays

    def with_arrays(self, arrays: Mapping[str, np.ndarray]) -> "DetectionState":
        """The same state, holding these in place of its `arrays`."""
        plain: dict[str, Any] = {name: each for name, each in arrays.items() if "." not in name}
        return replace(
            self,
            changes={column: list(own) for column, own in self.changes.items()},
            resets=list(self.resets),
            early_jumps=list(self.early_jumps),
            due_marks=list(self.due_marks),
            searches=Searches(*(arrays[f"searches.{name}"] for name in Searches._fields)),
            history=Days(*(arrays[f"history.{name}"] for name in Days._fields)),
            **plain,
        )

    def copy(self) -> "DetectionState":
        return self.with_arrays({name: array.copy() for name, array in self.arrays().items()})

    def column(self, name: str) -> int:
        return _column(name, self.columns)


def _column(name: str, columns: Sequence[str]) -> int:
    if name not in columns:
        raise InputError(f"There is no channel '{name}'", remedy=nearest(name, columns))
    return columns.index(name)


def causes_of(roles: np.ndarray) -> Causes:
    return Causes(*(np.flatnonzero(roles == role).tolist() for role in (TEMPERATURE, DRIVER)))


def start(
    columns: Sequence[str],
    step: float,
    *,
    channels: Sequence[str] | None = None,
    temperatures: Sequence[str] | None = None,
    drivers: Sequence[str] = (),
    units: Mapping[str, str] | None = None,
    limits: Mapping[str, tuple[float | None, float | None]] | None = None,
    false_alarms: float | None = None,
    smallest: Mapping[str, float] | None = None,
    stale: float | None = None,
) -> DetectionState:
    """The state before any reading.

    `false_alarms` is for each channel-year, or None for the site's budget. `smallest` is the least
    change that matters, by channel. A rain gauge counts as a driver.
    """
    count = len(columns)
    if count > MOST_COLUMNS:
        remedy = "Split the record by part of the structure"
        raise InputError(f"There are {count} channels; the most is {MOST_COLUMNS}", remedy=remedy)
    if false_alarms is not None and not LEAST_RATE <= false_alarms <= MOST_RATE:
        remedy = f"Give from {LEAST_RATE} to {MOST_RATE} for each channel-year"
        raise InputError(f"The false-alarm rate is {false_alarms:g}", remedy=remedy)
    if temperatures is None:
        temperatures = guess_temperatures(columns, units)
    rain = [_column(name, columns) for name in guess_rain_gauges(columns)]
    roles = np.full(count, RESPONSE)
    roles[rain] = DRIVER
    roles[[_column(name, columns) for name in temperatures]] = TEMPERATURE
    roles[[_column(name, columns) for name in drivers]] = DRIVER
    state = blank(columns, [(units or {}).get(name) or "" for name in columns], step, roles)
    state.false_alarms = None if false_alarms is None else float(false_alarms)
    state.reported[:] = channels is None
    state.reported[[state.column(name) for name in channels or ()]] = True
    state.screens["patience"] = stale or 0.0
    state.screens["dry_spells"][rain] = np.inf
    for name, size in (smallest or {}).items():
        state.watches["smallest"][state.column(name)] = size
    _set_ranges(state, limits or {})
    return state


def blank(
    columns: Sequence[str], units: Sequence[str], step: float, roles: np.ndarray, days: int = 0
) -> DetectionState:
    """A state with its arrays in shape, and with room for so many days."""
    count, calendar = len(columns), Calendar.of(step)
    terms = causes_of(roles).most_terms + NEIGHBOURS
    table = (days, 2 * count if calendar.has_swing else count)
    ring = (RECENT_DAYS, calendar.cells, count)
    state = DetectionState(
        columns=list(columns),
        units=list(units),
        step=float(step),
        false_alarms=None,
        changes={},
        due_marks=[],
        resets=[],
        early_jumps=[],
        roles=roles,
        reported=np.zeros(count, bool),
        screens=np.zeros(count, SCREEN),
        spells=np.zeros((count, len(faults.KINDS)), SPELL),
        watches=np.zeros(count, WATCH),
        steppers=np.zeros(count, STEPPER),
        envelopes=np.zeros(count, envelope.ENVELOPE),
        open_amounts=np.zeros(count),
        normals=np.zeros((count, FORMER + 1), NORMAL),
        terms=np.zeros((count, FORMER + 1, terms), TERM),
        peaks=np.zeros((count, SCORES, len(tails.EDGES))),
        false_peaks=np.ones((count, SCORES, len(tails.EDGES))),
        searches=Searches.blank((count, SWING + 1), terms),
        cells=np.full(ring, np.nan),
        cell_scores=np.zeros(ring, np.float32),
        history=Days(
            np.zeros(days), np.zeros(table), np.zeros(table, np.float32), np.zeros(table, np.int8)
        ),
        due_noise=np.zeros(table[1], np.float32),
        innovations=np.zeros((days, count), np.float32),
    )
    state.spells["raised"] = np.nan
    envelope.clear(state.envelopes, slice(None))
    state.screens["is_driver"] = roles == DRIVER
    state.screens["lowest"], state.screens["highest"] = np.inf, -np.inf
    for name in ("excused", "learns_from", "peak_time", "found", "leapt"):
        state.watches[name] = -np.inf
    state.watches["neighbours"], state.watches["threshold"] = -1, np.inf
    return state


def _set_ranges(
    state: DetectionState, limits: Mapping[str, tuple[float | None, float | None]]
) -> None:
    screens = state.screens
    screens["lower"], screens["upper"] = -np.inf, np.inf
    screens["lowest_possible"] = np.where(state.roles == TEMPERATURE, COLDEST, -np.inf)
    for name, (lower, upper) in limits.items():
        own = screens[state.column(name)]
        sides = np.array([lower, upper], float)
        own["lower"], own["upper"] = np.where(np.isnan(sides), [-np.inf, np.inf], sides)
        if not own["lower"] < own["upper"]:
            raise InputError(f"The limits of '{name}' leave no room", remedy="Give the lower first")
