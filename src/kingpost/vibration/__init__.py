"""Vibration records to modes, with their uncertainty."""

from kingpost.vibration.modes import Dropped, IdentifiedModes

__all__ = ["Dropped", "IdentifiedModes"]
