"""The terms through which a driver known in advance acts: a cubic, and two delayed copies."""

import numpy as np

from .numerics import compiled, kernel, layout

TERMS = 5
DELAYS = (4.0, 30.0)  # in units of time
DRIVER = layout(seen=(), first=(), last=(), low=(), high=(), delayed=len(DELAYS))


@kernel
def expand(
    memory: np.ndarray, seconds: np.ndarray, spans: np.ndarray, values: np.ndarray,
    known_seconds: np.ndarray, known: np.ndarray, steps: np.ndarray, step: float, unit: float,
    now: np.ndarray, ahead: np.ndarray,
) -> None:  # fmt: skip
    """Fill `now[row]`, and `ahead[row, lead]` as far as the driver is known. `steps` must rise."""
    driver = memory[0]
    for t in range(len(seconds)):
        if np.isfinite(values[t]):
            if not driver.seen:
                driver.seen, driver.first = 1, values[t]
            driver.last = values[t] - driver.first
            driver.low, driver.high = min(driver.low, driver.last), max(driver.high, driver.last)
        quick, slow = _delay(driver.delayed[0], driver.delayed[1], driver.last, spans[t] / unit)
        driver.delayed[0], driver.delayed[1] = quick, slow
        _write(driver.last, driver.low, driver.high, quick, slow, now[t])
        time, value, lead = seconds[t], driver.last, 0
        index = np.searchsorted(known_seconds, time + step / 2)
        while driver.seen and lead < len(steps) and index < len(known):
            due, next_time = seconds[t] + steps[lead] * step, known_seconds[index]
            reach = min(due, next_time)
            if reach > time:
                value += (known[index] - driver.first - value) * (reach - time) / (next_time - time)
                quick, slow = _delay(quick, slow, value, (reach - time) / unit)
                time = reach
            if due <= next_time + (step / 2 if index == len(known) - 1 else 0):
                _write(value, driver.low, driver.high, quick, slow, ahead[t, lead])
                lead += 1
            else:
                index += 1


@compiled
def _delay(quick: float, slow: float, value: float, time: float) -> tuple[float, float]:
    return (
        quick - np.expm1(-time / DELAYS[0]) * (value - quick),
        slow - np.expm1(-time / DELAYS[1]) * (value - slow),
    )


@compiled
def _write(
    value: float, low: float, high: float, quick: float, slow: float, out: np.ndarray
) -> None:
    """Beyond the range seen so far, the powers carry on along their tangents."""
    inside = max(low, min(high, value))
    out[0], out[3], out[4] = value, quick, slow
    out[1] = inside**2 + 2 * inside * (value - inside)
    out[2] = inside**3 + 3 * inside**2 * (value - inside)
