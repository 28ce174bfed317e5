"""The model's whole memory: how it starts, and how it is stored."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from kingpost.errors import InputError, nearest
from kingpost.units import guess_temperatures

from . import columns as first_stage
from . import correction, kalman, neighbours, week
from . import drivers as driving
from . import horizons as second_stage
from .numerics import layout
from .processes import DAY, MEMBERS

VERSION = 3
MOST_HORIZONS, LONGEST_HORIZON = 400, 100_000
QUEUED = 24  # forecasts further ahead than this overlap so much that only some are learned from
SHARES = layout(trend=(), together=correction.NEIGHBOURS, power=correction.NEIGHBOURS)
_NAMES = ("columns", "targets", "temperatures", "drivers", "horizons")
_NUMBERS = ("step", "time", "first_time", "rows")


@dataclass(frozen=True, eq=False)
class ForecastState:
    """All that is kept of the past. Its size depends on columns and horizons, not on history."""

    columns: tuple[str, ...]
    targets: tuple[str, ...]
    temperatures: tuple[str, ...]
    drivers: tuple[str, ...]
    horizons: tuple[int, ...]
    step: float
    time: float
    first_time: float
    rows: int
    arrays: Mapping[str, np.ndarray]

    def places(self, names: Sequence[str]) -> list[int]:
        place = {name: index for index, name in enumerate(self.columns)}
        return [place[name] for name in names]

    @property
    def warm(self) -> np.ndarray:
        """Which columns are temperatures."""
        return np.isin(np.arange(len(self.columns)), self.places(self.temperatures))


def ladder(steps: int, also: Sequence[int] = ()) -> tuple[int, ...]:
    """A few horizons from which every step up to `steps` can be interpolated."""
    rungs = [1, 3, 6, 12, *(24 * 3**power for power in range(8))]
    return tuple(sorted({*(rung for rung in rungs if rung < steps), steps, *also}))


def spacing(horizon: int, step: float) -> int:
    """Steps between the origins learned from, such that they visit every time of day."""
    steps = math.ceil(horizon / QUEUED)
    while math.gcd(steps, max(1, round(DAY / step))) > 1:
        steps += 1
    return steps


def queue_starts(horizons: Sequence[int], step: float) -> np.ndarray:
    # Uneven rows may come more often than the step says.
    return np.cumsum([0, *(h // spacing(h, step) + 3 for h in horizons)])


def start(
    columns: Sequence[str],
    step: float,
    horizons: Sequence[int],
    *,
    targets: Sequence[str] | None = None,
    temperatures: Sequence[str] | None = None,
    drivers: Sequence[str] = (),
) -> ForecastState:
    """A state that has seen nothing. `step` is in seconds and `horizons` are in steps.

    Every column may serve as a neighbour. `targets` are those to forecast (all but the drivers
    by default), and `drivers` those whose future is known. Temperatures are guessed from names.
    """
    if targets is None:
        targets = [name for name in columns if name not in drivers]
    if temperatures is None:
        temperatures = guess_temperatures(columns)
    _check(columns, [*targets, *temperatures, *drivers], step, horizons)
    names = tuple(columns), tuple(targets), tuple(temperatures), tuple(drivers)
    arrays = _empty(len(columns), len(targets), len(drivers), horizons, step)
    state = ForecastState(
        *names, tuple(map(int, horizons)), float(step), math.nan, math.nan, 0, arrays
    )
    arrays["learners"]["overlap"] = 1
    warm, nobody = state.warm, np.empty(0, int)
    for index, target in enumerate(state.places(targets)):
        arrays["neighbours"][index] = neighbours.choose(
            target, arrays["links"][index], warm, nobody
        )
    return state


def _check(columns: Sequence[str], named: list[str], step: float, horizons: Sequence[int]) -> None:
    for name in set(named) - set(columns):
        raise InputError(f"There is no channel '{name}'", remedy=nearest(name, columns))
    if not 0 < step < math.inf:
        raise InputError("The record has no step", remedy="Give at least two rows")
    if not 0 < len(horizons) <= MOST_HORIZONS:
        raise InputError(f"There are {len(horizons)} horizons", remedy=f"Give 1 to {MOST_HORIZONS}")
    if not 1 <= min(horizons) <= max(horizons) <= LONGEST_HORIZON:
        raise InputError("A horizon is out of range", remedy=f"Give 1 to {LONGEST_HORIZON:,} steps")


def _empty(
    columns: int, targets: int, drivers: int, horizons: Sequence[int], step: float
) -> dict[str, np.ndarray]:
    terms = driving.TERMS * drivers
    return {
        "column": np.zeros((columns, 1), first_stage.COLUMN),
        "table": np.zeros((columns, 1), week.TABLE),
        "members": np.zeros((columns, MEMBERS), kalman.MEMBER),
        "means": np.zeros((columns, MEMBERS, terms + 1, kalman.STATES)),
        "products": np.zeros((columns, MEMBERS, (terms + 1) * (terms + 2) // 2)),
        "effects": np.zeros((columns, MEMBERS, terms)),
        "driving": np.zeros((drivers, 1), driving.DRIVER),
        "learners": np.zeros((targets, len(horizons)), second_stage.LEARNER),
        "queue": np.zeros((targets, queue_starts(horizons, step)[-1]), second_stage.CASE),
        "links": np.zeros((targets, 2 * columns)),
        "neighbours": np.zeros((targets, min(correction.NEIGHBOURS, columns - 1)), np.int64),
        "shares": np.zeros((targets, 1), SHARES),
    }


def to_arrays(state: ForecastState) -> dict[str, np.ndarray]:
    """The state as plain arrays of numbers and text, which `numpy.savez` stores without pickle."""
    header = {name: np.array(getattr(state, name)) for name in _NAMES + _NUMBERS}
    body = {name: a.view(float) if a.dtype.names else a for name, a in state.arrays.items()}
    return {"version": np.array(VERSION)} | header | body


def from_arrays(arrays: Mapping[str, np.ndarray]) -> ForecastState:
    remedy = "Delete it, and the model will learn the record again"
    if "version" not in arrays or arrays["version"] != VERSION:
        raise InputError("The saved forecast state is of another version", remedy=remedy)
    try:
        header: dict[str, Any] = {name: tuple(arrays[name].tolist()) for name in _NAMES}
        numbers = {name: arrays[name].item() for name in _NUMBERS}
        counts = (len(header[name]) for name in ("columns", "targets", "drivers"))
        body = {
            name: np.ascontiguousarray(arrays[name]).view(empty.dtype).reshape(empty.shape)
            for name, empty in _empty(*counts, header["horizons"], numbers["step"]).items()  # type: ignore[call-arg, arg-type]
        }
    except (KeyError, ValueError) as error:
        raise InputError("The saved forecast state is damaged", remedy=remedy) from error
    return ForecastState(**header, **numbers, arrays=body)
