"""Vibration records to modes, with their uncertainty."""

from kingpost.vibration.expected import expected_modes
from kingpost.vibration.identify import identify_modes
from kingpost.vibration.modes import Dropped, IdentifiedModes
from kingpost.vibration.pooling import pooled
from kingpost.vibration.roving import merged
from kingpost.vibration.signals import check_record
from kingpost.vibration.table import from_table, to_table

__all__ = [
    "Dropped",
    "IdentifiedModes",
    "check_record",
    "expected_modes",
    "from_table",
    "identify_modes",
    "merged",
    "pooled",
    "to_table",
]
