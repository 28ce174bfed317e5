"""The default forecast: a bank of Gaussian processes, weighed, corrected and calibrated online.

`start` makes a state, `advance` is the one step, and the rest read a state.
"""

from .explanation import PARTS, cycles, describe, helpers
from .horizons import FEWEST_READINGS
from .limits import passing
from .state import VERSION, ForecastState, from_arrays, ladder, start, to_arrays
from .update import ForecastArrays, advance, forecast

__all__ = [
    "FEWEST_READINGS",
    "PARTS",
    "VERSION",
    "ForecastArrays",
    "ForecastState",
    "advance",
    "cycles",
    "describe",
    "forecast",
    "from_arrays",
    "helpers",
    "ladder",
    "passing",
    "start",
    "to_arrays",
]
