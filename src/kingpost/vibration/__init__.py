"""Vibration records to modes, with their uncertainty."""

from kingpost.vibration.identify import identify_modes
from kingpost.vibration.modes import Dropped, IdentifiedModes
from kingpost.vibration.signals import check_record

__all__ = ["Dropped", "IdentifiedModes", "check_record", "identify_modes"]
