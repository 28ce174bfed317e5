"""All that detection remembers, whose size does not grow with the record."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, fields, replace
from typing import Any, NamedTuple

import numpy as np

from kingpost.detection.episodes import Episode
from kingpost.detection.filters import BANK, FILTER
from kingpost.detection.inputs import DAY, GAUGE
from kingpost.detection.screening import KINDS, SCREEN, SPELL
from kingpost.errors import InputError, nearest
from kingpost.units import guess_temperatures

VERSION = 5
MOST_COLUMNS = 5000
RESPONSE, TEMPERATURE, DRIVER = range(3)
RECENT = 360  # Cells kept, from which a channel's sources and neighbours are chosen.


class Model(NamedTuple):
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
    Model(0.02, walk=1.0, adapting=1e-3),
    Model(1.0, walk=0.15, adapting=1e-4),
    Model(0.3, 1.0, 0.8, walk=0.01, adapting=1e-5),
    Model(1.0, walk=0.005),
    Model(0.3, walk=1.0, adapting=1e-4, bending=0.02),
)
# The frozen baseline: no level walks and no regression adapts. Long memory and a season of the
# channel's own can both pass a drift off as normal, so they need more evidence.
_SLOW = (
    Model(1.0, 0.1, 0.6),
    Model(0.0, 1.0, 0.5),
    Model(0.0, 1.0, 0.72),
    Model(0.0, 1.0, 0.87, handicap=1),
    Model(0.0, 1.0, 0.99, handicap=2),
    Model(1.0, 0.15, 0.98, handicap=3),
    Model(1.0, 0.1, 0.6, seasonal=1, handicap=10),
    Model(0.0, 1.0, 0.72, seasonal=1, handicap=10),
    Model(0.0, 1.0, 0.96, seasonal=1, handicap=11),
)


@dataclass(frozen=True)
class Change:
    """An open step or drift. A `live` one is still being measured by the slow filters."""

    episode: Episode
    column: int
    live: bool
    score: float
    largest: float
    anchor: float | None  # The fast trail before an abrupt step; None for a slow finding.
    companions: Sequence[str] = ()


@dataclass
class DetectionState:
    """The public functions change only a copy. Times are in seconds."""

    columns: list[str]
    units: list[str]
    step: float
    false_alarms: float
    roles: np.ndarray
    reported: np.ndarray
    screens: np.ndarray
    spells: np.ndarray
    gauges: np.ndarray
    fast: np.ndarray
    fast_filters: np.ndarray
    slow: np.ndarray
    slow_filters: np.ndarray
    recent: np.ndarray
    recent_cells: np.ndarray
    excused: np.ndarray
    changes: dict[int, list[Change]]
    time: float = np.nan
    origin: float = np.nan
    cell_number: int = 0
    cells_seen: int = 0

    @property
    def cell(self) -> float:
        """An hour, unless the rows are further apart or less than a minute apart."""
        return min(max(3600.0, self.step), 60 * self.step)

    @property
    def day(self) -> int:
        """How many cells make one reading of the slow filters."""
        return min(max(round(DAY / self.cell), 1), 24)

    def copy(self) -> "DetectionState":
        arrays = {key: value.copy() for key, value in vars(self).items() if hasattr(value, "dtype")}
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
    if not 0.001 <= false_alarms <= 12:
        remedy = "Give from 0.001 to 12 for each channel-year"
        raise InputError(f"The false-alarm rate is {false_alarms:g}", remedy=remedy)
    state = DetectionState(
        columns=list(columns),
        units=[(units or {}).get(name) or "" for name in columns],
        step=float(step),
        false_alarms=float(false_alarms),
        roles=np.full(count, RESPONSE),
        reported=np.full(count, channels is None),
        screens=np.zeros(count, SCREEN),
        spells=np.zeros((count, len(KINDS)), SPELL),
        gauges=np.zeros(count, GAUGE),
        fast=np.zeros(count, BANK),
        fast_filters=_filters(count, _FAST),
        slow=np.zeros(count, BANK),
        slow_filters=_filters(count, _SLOW),
        recent=np.full((RECENT, count), np.nan),
        recent_cells=np.zeros(RECENT, np.int64),
        excused=np.full(count, -np.inf),
        changes={},
    )
    if temperatures is None:
        temperatures = guess_temperatures(columns, units)
    state.roles[[state.column(name) for name in temperatures]] = TEMPERATURE
    state.roles[[state.column(name) for name in drivers]] = DRIVER
    state.reported[[state.column(name) for name in channels or ()]] = True
    state.spells["raised"] = np.nan
    state.screens["patience"] = stale or 0.0
    _set_ranges(state, limits or {})
    return state


def _filters(count: int, models: Sequence[Model]) -> np.ndarray:
    filters = np.zeros((count, len(models)), FILTER)
    for key, values in zip(Model._fields, zip(*models, strict=True), strict=True):
        filters[key] = values
    return filters


def _set_ranges(
    state: DetectionState, limits: Mapping[str, tuple[float | None, float | None]]
) -> None:
    screens = state.screens
    screens["lower"] = screens["coldest"] = -np.inf
    screens["upper"] = screens["hottest"] = np.inf
    for name, (lower, upper) in limits.items():
        own = screens[state.column(name)]
        sides = np.array([lower, upper], float)
        own["lower"], own["upper"] = np.where(np.isnan(sides), [-np.inf, np.inf], sides)
        if not own["lower"] < own["upper"]:
            raise InputError(f"The limits of '{name}' leave no room", remedy="Give the lower first")
    # No structure is this cold on any scale. Heat has no such bound, as the scale may be unstated.
    screens["coldest"][state.roles == TEMPERATURE] = -70.0


def to_arrays(state: DetectionState) -> dict[str, np.ndarray]:
    """Arrays that `numpy.savez` keeps without pickling."""
    arrays = {key: value for key, value in vars(state).items() if isinstance(value, np.ndarray)}
    rest = {key: value for key, value in vars(state).items() if key not in arrays}
    rest["changes"] = [asdict(each) for _, own in sorted(state.changes.items()) for each in own]
    text = np.frombuffer(json.dumps(rest).encode(), np.uint8)
    return arrays | {"version": np.array(VERSION), "rest": text}


def from_arrays(arrays: Mapping[str, np.ndarray]) -> DetectionState:
    if int(arrays["version"]) != VERSION:
        problem = f"The saved detection state has format {int(arrays['version'])}, not {VERSION}"
        raise InputError(problem, remedy="Run detection again from the readings")
    values: dict[str, Any] = json.loads(arrays["rest"].tobytes())
    changes: dict[int, list[Change]] = {}
    for saved in values.pop("changes"):
        change = Change(**saved | {"episode": Episode(**saved["episode"])})
        changes.setdefault(change.column, []).append(change)
    values |= {
        field.name: arrays[field.name] for field in fields(DetectionState) if field.name in arrays
    }
    return DetectionState(changes=changes, **values)
