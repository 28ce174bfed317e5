"""Vibration records to modes, with their uncertainty."""
