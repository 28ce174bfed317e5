"""The terms through which a driver known in advance acts: a cubic, and two delayed copies."""

from typing import NamedTuple

import numpy as np

from kingpost.series.causes import lag, square_and_cube
from kingpost.series.compiling import compiled, kernel

from .records import DriverTrack

TERMS = 5
_QUICK, _SLOW = 4.0, 30.0  # time constants of the copies, in periods; by judgement


class DriverFuture(NamedTuple):
    """A driver's values as known in advance, without the missing ones."""

    seconds: np.ndarray
    values: np.ndarray


@kernel
def expand(
    memory: np.ndarray,
    seconds: np.ndarray,
    spans: np.ndarray,
    values: np.ndarray,
    known: DriverFuture,
    steps: np.ndarray,
    step: float,
    period: float,
    now: np.ndarray,
    ahead: np.ndarray,
) -> None:
    """Fill `now[row]`, and `ahead[row, lead]` as far as the driver is known. `steps` must rise."""
    driver: DriverTrack = memory[0]
    last_known = len(known.values) - 1
    for t in range(len(seconds)):
        if np.isfinite(values[t]):
            if not driver.seen:
                driver.seen, driver.first = 1, values[t]
            driver.last = values[t] - driver.first
            driver.low, driver.high = min(driver.low, driver.last), max(driver.high, driver.last)
        time, value = seconds[t], driver.last
        quick = driver.delayed[0] = lag(driver.delayed[0], value, spans[t] / period, _QUICK)
        slow = driver.delayed[1] = lag(driver.delayed[1], value, spans[t] / period, _SLOW)
        _write(driver, value, quick, slow, now[t])
        # Walk on from known value to known value, stopping on the straight line at each lead.
        lead, index = 0, np.searchsorted(known.seconds, time + step / 2)
        while driver.seen and lead < len(steps) and index <= last_known:
            due, next_time = seconds[t] + steps[lead] * step, known.seconds[index]
            reach = min(due, next_time)
            if reach > time:
                change = known.values[index] - driver.first - value
                value += change * (reach - time) / (next_time - time)
                quick = lag(quick, value, (reach - time) / period, _QUICK)
                slow = lag(slow, value, (reach - time) / period, _SLOW)
                time = reach
            if due <= next_time + (step / 2 if index == last_known else 0):
                _write(driver, value, quick, slow, ahead[t, lead])
                lead += 1
            else:
                index += 1


@compiled
def _write(driver: DriverTrack, value: float, quick: float, slow: float, out: np.ndarray) -> None:
    out[0], out[3], out[4] = value, quick, slow
    out[1], out[2] = square_and_cube(value, driver.low, driver.high)
