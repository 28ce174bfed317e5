"""The default forecast. This first version is a random walk behind the final interface."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields, replace
from typing import Any

import numpy as np
from scipy.special import ndtri

from kingpost.errors import InputError

PARTS = ("trend", "cycles", "temperature and drivers", "remainder")
VERSION = 0


@dataclass(frozen=True)
class State:
    columns: tuple[str, ...]
    targets: tuple[str, ...]
    temperatures: tuple[str, ...]
    drivers: tuple[str, ...]
    horizons: tuple[int, ...]
    step: float
    time: float
    memory: np.ndarray


@dataclass(frozen=True)
class Forecasts:
    mean: np.ndarray
    sd: np.ndarray
    quantiles: np.ndarray
    parts: np.ndarray


def usual_step(seconds: np.ndarray) -> float:
    return float(np.median(np.diff(seconds[:25])))


def ladder(steps: int, also: Sequence[int] = ()) -> tuple[int, ...]:
    return tuple(sorted({*(h for h in (1, 2, 3, 6, 12, 24, 72) if h < steps), steps, *also}))


def start(
    columns: Sequence[str],
    step: float,
    horizons: Sequence[int],
    *,
    targets: Sequence[str] | None = None,
    temperatures: Sequence[str] | None = None,
    drivers: Sequence[str] = (),
) -> State:
    targets = tuple(targets or (name for name in columns if name not in drivers))
    memory = np.tile([np.nan, np.nan, 0, 0], (len(targets), 1))
    return State(
        tuple(columns),
        targets,
        tuple(temperatures or ()),
        tuple(drivers),
        tuple(horizons),
        step,
        np.nan,
        memory,
    )


def _ahead(state: State, steps: np.ndarray, probabilities: Sequence[float]) -> tuple:
    last, when, total, count = state.memory.T[:, :, None]
    sd = np.sqrt(
        total / np.where(count, count, np.nan) * (steps + (state.time - when) / state.step)
    )
    return last + 0 * sd, sd, last[..., None] + sd[..., None] * ndtri(probabilities)


def advance(
    state: State,
    seconds: np.ndarray,
    values: np.ndarray,
    *,
    probabilities: Sequence[float] = (0.025, 0.975),
    known: Any = None,
    map_: Any = map,
) -> tuple[State, Forecasts]:
    values, rows = values[:, [state.columns.index(name) for name in state.targets]], []
    for time, row in zip(seconds, values, strict=True):
        last, when, total, count = state.memory.T
        square, seen = (row - last) ** 2 / (time - when) * state.step, np.isfinite(row)
        memory = [
            np.where(seen, row, last),
            np.where(seen, time, when),
            total + np.nan_to_num(square),
            count + np.isfinite(square),
        ]
        state = replace(state, time=float(time), memory=np.stack(memory, 1))
        rows.append(_ahead(state, np.array(state.horizons), probabilities))
    parts = np.stack([values, 0 * values, 0 * values, 0 * values], -1)
    mean, sd, quantiles = map(np.stack, zip(*rows, strict=True))
    return state, Forecasts(mean, sd, quantiles, parts)


def forecast(
    state: State, steps: int, *, probabilities: Sequence[float] = (0.025, 0.975), known: Any = None
) -> Forecasts:
    mean, sd, quantiles = _ahead(state, np.arange(1, steps + 1), probabilities)
    return Forecasts(mean, sd, quantiles, np.empty(0))


def passing(
    state: State,
    steps: int,
    lower: Any = None,
    upper: Any = None,
    *,
    known: Any = None,
    seed: int = 0,
) -> np.ndarray:
    ahead = forecast(state, steps)
    walk = np.random.default_rng(seed).normal(size=(500, 1, steps)).cumsum(-1)
    paths = ahead.mean + ahead.sd[:, :1] * walk
    low, high = (np.array(limit, float).reshape(-1, 1) for limit in (lower, upper))
    return np.maximum.accumulate((paths < low) | (paths > high), -1).mean(0)


def describe(state: State) -> dict[str, str]:
    return dict.fromkeys(state.targets, "A random walk.")


def to_arrays(state: State) -> dict[str, np.ndarray]:
    return {"version": np.array(VERSION)} | {
        f.name: np.array(getattr(state, f.name)) for f in fields(state)
    }


def from_arrays(arrays: Mapping[str, np.ndarray]) -> State:
    if arrays["version"] != VERSION:
        raise InputError("The saved forecast state is of another version")
    names: list[Any] = [tuple(arrays[f.name].tolist()) for f in fields(State)[:5]]
    return State(*names, float(arrays["step"]), float(arrays["time"]), arrays["memory"])  # type: ignore
