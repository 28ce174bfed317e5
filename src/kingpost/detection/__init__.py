"""Sensor faults and structural changes, found row by row as episodes."""

from kingpost.detection.episodes import STRUCTURAL, Episode, table
from kingpost.detection.state import VERSION, DetectionState, from_arrays, start, to_arrays
from kingpost.detection.update import advance, learning, overdue, reset, searched, sources

__all__ = [
    "STRUCTURAL",
    "VERSION",
    "Episode",
    "DetectionState",
    "advance",
    "from_arrays",
    "learning",
    "overdue",
    "reset",
    "searched",
    "sources",
    "start",
    "table",
    "to_arrays",
]
