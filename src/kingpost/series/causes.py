"""How a cause such as temperature or water level acts on a channel: late, and along a curve.

Heat and water take time to soak in. A delayed copy of a cause follows it as a first-order lag,
`d(copy)/dt = (cause - copy) / time_constant`, and a regression on a few such copies stands for
any smooth delay. Each method chooses time constants that suit the spans it works over.
"""

import numpy as np

from kingpost.series.compiling import compiled


@compiled
def lag(copy: float, cause: float, elapsed: float, time_constant: float) -> float:
    """The delayed copy after `elapsed`, over which the cause had this value. Exact for any span."""
    return copy - np.expm1(-elapsed / time_constant) * (cause - copy)


def lag_rows(causes: np.ndarray, time_constant: float) -> np.ndarray:
    """`lag` down evenly spaced `causes[row, ...]`, from rest at the first row.

    The time constant is in rows.
    """
    from scipy.signal import lfilter  # Slow to import, and forecasts and detection do without.

    share = lag(0.0, 1.0, 1.0, time_constant)
    return causes[0] + lfilter([share], [1, share - 1], causes - causes[0], axis=0)


@compiled
def square_and_cube(cause: float, low: float, high: float) -> tuple[float, float]:
    """The powers of a cause, which go on along their tangents outside `low` to `high`.

    That is the range seen so far, beyond which a fitted polynomial would run away.
    """
    inside = max(low, min(high, cause))
    beyond = cause - inside
    return inside**2 + 2 * inside * beyond, inside**3 + 3 * inside**2 * beyond
