"""All that detection remembers, whose size does not grow with the record."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from kingpost import states
from kingpost.detection.episodes import Episode
from kingpost.detection.faults import KINDS
from kingpost.detection.inputs import DAY
from kingpost.detection.records import BANK, FILTER, GAUGE, OWN, SCREEN, SPELL
from kingpost.errors import InputError, nearest
from kingpost.series.roles import guess_temperatures
from kingpost.series.screening import period_of

VERSION = 6
MOST_COLUMNS = 5000
LEAST_RATE, MOST_RATE = 0.001, 12  # of false alarms in a channel-year
RESPONSE, TEMPERATURE, DRIVER = range(3)
# These values and the models below are set by judgement, with the records of
# `python -m benchmarks detection` in view.
RECENT = 360  # cells kept, from which a channel's sources and neighbours are chosen
_MOST_CELLS_A_DAY = 24  # so that the slow filters' day shrinks with short cells
# No structure is this cold on any scale. Heat has no such bound, as the scale may be unstated.
_COLDEST = -70.0


class WanderModel(NamedTuple):
    """How the unexplained part of a channel behaves. Variances are for a tick, in a common unit."""

    noise: float
    wander: float = 0.0
    memory: float = 0.0  # The share of the wander that is left after a tick.
    walk: float = 0.0  # Of the level.
    adapting: float = 0.0  # Of each coefficient of the regression.
    bending: float = 0.0  # Of the slope.
    seasonal: float = 0.0  # 1 allows a yearly cycle that temperature does not explain.
    handicap: float = 0.0  # Twice the log odds against the model, before any reading.


_FAST = (
    WanderModel(0.02, walk=1.0, adapting=1e-3),
    WanderModel(1.0, walk=0.15, adapting=1e-4),
    WanderModel(0.3, 1.0, 0.8, walk=0.01, adapting=1e-5),
    WanderModel(1.0, walk=0.005),
    WanderModel(0.3, walk=1.0, adapting=1e-4, bending=0.02),
)
# The frozen baseline: no level walks and no regression adapts. Long memory and a season of the
# channel's own can both pass a drift off as normal, so they need more evidence.
_SLOW = (
    WanderModel(1.0, 0.1, 0.6),
    WanderModel(0.0, 1.0, 0.5),
    WanderModel(0.0, 1.0, 0.72),
    WanderModel(0.0, 1.0, 0.87, handicap=1),
    WanderModel(0.0, 1.0, 0.99, handicap=2),
    WanderModel(1.0, 0.15, 0.98, handicap=3),
    WanderModel(1.0, 0.1, 0.6, seasonal=1, handicap=10),
    WanderModel(0.0, 1.0, 0.72, seasonal=1, handicap=10),
    WanderModel(0.0, 1.0, 0.96, seasonal=1, handicap=11),
)


@dataclass(frozen=True)
class OpenChange:
    """An open step or drift. A `live` one is still being measured by the slow filters."""

    episode: Episode
    column: int
    live: bool
    score: float  # From which its probability was last set.
    largest: float  # Of its sizes so far.
    anchor: float | None  # The fast trail before an abrupt step; None for a slow finding.
    companions: Sequence[str] = ()  # The channels that changed with it.


@dataclass
class DetectionState:
    """The public functions change only a copy. Times are in seconds."""

    columns: list[str]
    units: list[str]
    step: float
    false_alarms: float  # Steps and drifts asked for in a channel-year.
    # By column.
    roles: np.ndarray  # RESPONSE, TEMPERATURE or DRIVER.
    reported: np.ndarray  # Whether its episodes are wanted.
    screens: np.ndarray  # A FaultScreen.
    spells: np.ndarray  # A Spell for each kind of fault.
    gauges: np.ndarray  # A ChannelInputs.
    fast: np.ndarray  # A FilterBank that is fed every cell,
    fast_filters: np.ndarray  # with a ChannelFilter for each model.
    slow: np.ndarray  # The same, fed every day.
    slow_filters: np.ndarray
    excused: np.ndarray  # The time until which its cells are left out, after a reset.
    changes: dict[int, list[OpenChange]]
    # The last cells, as a ring.
    recent: np.ndarray  # Their means [cell, column].
    recent_cells: np.ndarray  # Their numbers, counted from the origin.
    time: float = np.nan  # Of the last row.
    origin: float = np.nan  # Of the first row.
    cell_number: int = 0  # Of the last row.
    cells_seen: int = 0

    @property
    def cell(self) -> float:
        """The seconds over which readings are averaged."""
        return period_of(self.step)

    @property
    def day(self) -> int:
        """How many cells make one reading of the slow filters."""
        return min(max(round(DAY / self.cell), 1), _MOST_CELLS_A_DAY)

    def unit_size(self, column: int) -> float:
        """The unit of a channel's filters, in the channel's own."""
        return float(self.gauges[column]["scale"][OWN])

    def copy(self) -> "DetectionState":
        arrays: dict[str, Any] = {name: array.copy() for name, array in _arrays(self).items()}
        changes = {column: list(changes) for column, changes in self.changes.items()}
        return replace(self, changes=changes, **arrays)

    def column(self, name: str) -> int:
        if name not in self.columns:
            raise InputError(f"There is no channel '{name}'", remedy=nearest(name, self.columns))
        return self.columns.index(name)


def start(
    columns: Sequence[str],
    step: float,
    *,
    channels: Sequence[str] | None = None,
    temperatures: Sequence[str] | None = None,
    drivers: Sequence[str] = (),
    units: Mapping[str, str] | None = None,
    limits: Mapping[str, tuple[float | None, float | None]] | None = None,
    false_alarms: float = 1.0,
    stale: float | None = None,
) -> DetectionState:
    """The state before any reading. `false_alarms` is steps and drifts for each channel-year."""
    count = len(columns)
    if count > MOST_COLUMNS:
        remedy = "Split the record by part of the structure"
        raise InputError(f"There are {count} channels; the most is {MOST_COLUMNS}", remedy=remedy)
    if not LEAST_RATE <= false_alarms <= MOST_RATE:
        remedy = f"Give from {LEAST_RATE} to {MOST_RATE} for each channel-year"
        raise InputError(f"The false-alarm rate is {false_alarms:g}", remedy=remedy)
    arrays: dict[str, Any] = _blank_arrays(count)
    state = DetectionState(
        columns=list(columns),
        units=[(units or {}).get(name) or "" for name in columns],
        step=float(step),
        false_alarms=float(false_alarms),
        changes={},
        **arrays,
    )
    state.reported[:] = channels is None
    _set_models(state.fast_filters, _FAST)
    _set_models(state.slow_filters, _SLOW)
    if temperatures is None:
        temperatures = guess_temperatures(columns, units)
    state.roles[[state.column(name) for name in temperatures]] = TEMPERATURE
    state.roles[[state.column(name) for name in drivers]] = DRIVER
    state.reported[[state.column(name) for name in channels or ()]] = True
    state.spells["raised"] = np.nan
    state.screens["patience"] = stale or 0.0
    _set_ranges(state, limits or {})
    return state


def _blank_arrays(count: int) -> dict[str, np.ndarray]:
    return {
        "roles": np.full(count, RESPONSE),
        "reported": np.zeros(count, bool),
        "screens": np.zeros(count, SCREEN),
        "spells": np.zeros((count, len(KINDS)), SPELL),
        "gauges": np.zeros(count, GAUGE),
        "fast": np.zeros(count, BANK),
        "fast_filters": np.zeros((count, len(_FAST)), FILTER),
        "slow": np.zeros(count, BANK),
        "slow_filters": np.zeros((count, len(_SLOW)), FILTER),
        "excused": np.full(count, -np.inf),
        "recent": np.full((RECENT, count), np.nan),
        "recent_cells": np.zeros(RECENT, np.int64),
    }


def _arrays(state: DetectionState) -> dict[str, np.ndarray]:
    return {name: value for name, value in vars(state).items() if isinstance(value, np.ndarray)}


def _set_models(filters: np.ndarray, models: Sequence[WanderModel]) -> None:
    for name in WanderModel._fields:
        filters[name] = [getattr(model, name) for model in models]


def _set_ranges(
    state: DetectionState, limits: Mapping[str, tuple[float | None, float | None]]
) -> None:
    screens = state.screens
    screens["lower"], screens["upper"] = -np.inf, np.inf
    screens["lowest_possible"] = np.where(state.roles == TEMPERATURE, _COLDEST, -np.inf)
    for name, (lower, upper) in limits.items():
        own = screens[state.column(name)]
        sides = np.array([lower, upper], float)
        own["lower"], own["upper"] = np.where(np.isnan(sides), [-np.inf, np.inf], sides)
        if not own["lower"] < own["upper"]:
            raise InputError(f"The limits of '{name}' leave no room", remedy="Give the lower first")


def to_arrays(state: DetectionState) -> dict[str, np.ndarray]:
    """The state as plain arrays, which `numpy.savez` stores without pickle."""
    arrays = _arrays(state)
    header = {name: value for name, value in vars(state).items() if name not in arrays}
    header["changes"] = [asdict(each) for _, own in sorted(state.changes.items()) for each in own]
    return _FORMAT.encode(header, arrays)


def from_arrays(arrays: Mapping[str, np.ndarray]) -> DetectionState:
    """The state that `to_arrays` was given, by this version of Kingpost or an earlier one."""
    with _FORMAT.decoding(arrays) as (header, stored):
        changes: dict[int, list[OpenChange]] = {}
        for saved in header.pop("changes"):
            change = OpenChange(**saved | {"episode": Episode(**saved["episode"])})
            changes.setdefault(change.column, []).append(change)
        blanks = _blank_arrays(len(header["columns"]))
        fields: dict[str, Any] = header | states.matching(stored, blanks)
        return DetectionState(changes=changes, **fields)


# What version 5 called the fields that have since been renamed.
_BANK_5 = {
    "innovation": "surprise",
    "volatility": "weather",
    "volatility_before": "weather_before",
    "volatility_rate": "recall",
    "warm_up": "childhood",
}
_NAMES_5 = {
    "fast": _BANK_5,
    "slow": _BANK_5,
    "screens": {
        "daily_range": "swing",
        "day_count": "block_count",
        "day_start": "block_start",
        "days": "blocks",
        "interval": "gap",
        "longest_run": "longest",
        "lowest_possible": "coldest",
        "ranges": "swings",
        "resolution": "quantum",
    },
    "gauges": {
        "cycle_error": "restlessness",
        "day_level_variance": "day_slip",
        "day_noise_variance": "day_blur",
        "front_days": "storm",
        "lagged": "soaked",
        "level_variance": "slip",
        "resolution": "quantum",
        "source_change": "pace",
        "usual_change": "habit",
        "usual_count": "usual",
        "usual_total": "habits",
        "warmth_change": "swerve",
    },
}


def _from_version_5(stored: states.Arrays) -> states.SavedState:
    header = json.loads(stored["rest"].tobytes())
    arrays = {}
    for name, blank in _blank_arrays(len(header["columns"])).items():
        if blank.dtype.names:
            arrays[name] = states.renamed(stored[name], blank.dtype, _NAMES_5.get(name, {}))
        else:
            arrays[name] = stored[name]
    return states.SavedState(header, arrays)


_FORMAT = states.StateFormat(
    name="detection state",
    version=VERSION,
    remedy="Run detection again from the readings",
    upgrades={5: _from_version_5},
)
