"""Gauge files, and the strains and stresses that they make of readings."""

from kingpost.gauges.file import read_gauges
from kingpost.gauges.gauge import Gauge, Gauges
from kingpost.gauges.stress import add_principal_stresses, convert, find_ends

__all__ = ["Gauge", "Gauges", "add_principal_stresses", "convert", "find_ends", "read_gauges"]
