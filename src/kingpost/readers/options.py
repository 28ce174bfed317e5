"""Moved to `kingpost.read_options`."""

from kingpost.read_options import Order, ReadOptions, zone

__all__ = ["Order", "ReadOptions", "zone"]
