"""The one step that backtests, forecasts and the monitor all take."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from kingpost.errors import InputError
from kingpost.parallel import Map

from . import correction, neighbours, stages
from .stages import ForecastRequest, Known
from .state import ForecastState


@dataclass(frozen=True)
class ForecastArrays:
    """Forecasts `[row, target, horizon]` from `advance`, or `[target, step]` from `forecast`."""

    mean: np.ndarray  # the centre of each forecast, which is its median
    sd: np.ndarray
    quantiles: np.ndarray  # with a last axis of the probabilities asked for
    parts: np.ndarray  # each target's reading, with a last axis of PARTS


def advance(
    state: ForecastState,
    seconds: np.ndarray,
    values: np.ndarray,
    *,
    probabilities: Sequence[float] = (0.025, 0.975),
    known: Known | None = None,
    map_: Map = map,
) -> tuple[ForecastState, ForecastArrays]:
    """Take in `values[row, column]`, and forecast `[row, target, horizon]` from each row.

    How the rows are split between calls, or the work by `map_`, makes no difference. `known`
    holds times and the drivers' values at them; nothing else later than a row is used for it.
    """
    seconds, values = np.array(seconds, float), np.asarray(values, float)
    _check(state, seconds, values)
    state, done, steps = _copy(state), 0, np.array(state.horizons)
    request = stages.ask(state, steps, np.arange(len(steps)), probabilities, known)
    out, parts = stages.blank(state, request, len(seconds))
    while done < len(seconds):
        if not state.rows:
            state = replace(state, time=float(seconds[0]), first_time=float(seconds[0]))
        elif state.rows == neighbours.next_review(state.rows - 1):
            _review(state)
        until_review = neighbours.next_review(state.rows) - state.rows
        rows = slice(done, min(len(seconds), done + until_review))
        stages.run(state, request, seconds[rows], values[rows], map_, out[rows], parts[rows])
        count, done = state.rows + rows.stop - done, rows.stop
        state = replace(state, time=float(seconds[done - 1]), rows=count)
    return state, _forecasts(out, parts, request, probabilities)


def forecast(
    state: ForecastState,
    steps: int,
    *,
    probabilities: Sequence[float] = (0.025, 0.975),
    known: Known | None = None,
) -> ForecastArrays:
    """Forecast `[target, step]` for every step up to `steps`, between the learned horizons."""
    if not 1 <= steps <= max(state.horizons):
        remedy = "Start it with a horizon as long"
        raise InputError(f"The model has not learned to forecast {steps} steps", remedy=remedy)
    order, every = np.argsort(state.horizons), np.arange(1, steps + 1)
    place = np.interp(every, np.array(state.horizons)[order], np.arange(len(order)))
    served_by = order[np.stack([np.floor(place), np.ceil(place)], 1).astype(int).ravel()]
    request = stages.ask(state, every.repeat(2), served_by, probabilities, known)
    out, parts = stages.blank(state, request, 1)
    if state.rows:
        # An empty row at the time of the last one teaches nothing, and looks ahead from there.
        row = np.array([state.time]), np.full((1, len(state.columns)), np.nan)
        stages.run(_copy(state), request, *row, map, out, parts)
    below, above = out[0, :, ::2], out[0, :, 1::2]
    between = below + (place % 1)[:, None] * (above - below)
    return _forecasts(between, parts[0], request, probabilities)


def _check(state: ForecastState, seconds: np.ndarray, values: np.ndarray) -> None:
    if values.shape != (len(seconds), len(state.columns)):
        remedy = "Give a row for each time and a column for each channel"
        raise InputError(f"The readings have shape {values.shape}", remedy=remedy)
    if not np.isfinite(seconds).all() or (np.diff(seconds, prepend=state.time) <= 0).any():
        raise InputError("The times do not rise", remedy="Give rows in order, each only once")


def _copy(state: ForecastState) -> ForecastState:
    return replace(state, arrays={name: array.copy() for name, array in state.arrays.items()})


def _forecasts(
    out: np.ndarray, parts: np.ndarray, request: ForecastRequest, probabilities: Sequence[float]
) -> ForecastArrays:
    places = 1 + np.searchsorted(request.plan.probabilities, probabilities)
    return ForecastArrays(out[..., 1 + request.plan.middle], out[..., 0], out[..., places], parts)


def _review(state: ForecastState) -> None:
    """Choose each target's neighbours afresh, and forget those that lose their slots."""
    arrays, is_temperature = state.arrays, state.is_temperature
    for index, target in enumerate(state.places(state.targets)):
        present = arrays["neighbours"][index]
        chosen = neighbours.choose(target, arrays["cross_products"][index], is_temperature, present)
        for slot in np.flatnonzero(chosen != present).tolist():
            correction.forget(arrays["learners"][index], arrays["queue"][index], slot)
            for name in ("together", "power"):
                arrays["shares"][name][index, 0, slot] = 0
        present[:] = chosen
