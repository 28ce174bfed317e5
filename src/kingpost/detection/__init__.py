"""Sensor faults and structural changes, found row by row as episodes."""

from kingpost.detection.coverage import (
    jumped,
    jumped_early,
    learning,
    searched,
    smallest_found,
    sources,
    unjudged,
)
from kingpost.detection.departing import departures
from kingpost.detection.episodes import STRUCTURAL, Episode, describe, is_listed, table
from kingpost.detection.state import DetectionState, start
from kingpost.detection.storing import VERSION, from_arrays, to_arrays
from kingpost.detection.update import advance, overdue, reset

__all__ = [
    "STRUCTURAL",
    "VERSION",
    "DetectionState",
    "Episode",
    "advance",
    "departures",
    "describe",
    "from_arrays",
    "is_listed",
    "jumped",
    "jumped_early",
    "learning",
    "overdue",
    "reset",
    "searched",
    "smallest_found",
    "sources",
    "start",
    "table",
    "to_arrays",
    "unjudged",
]
