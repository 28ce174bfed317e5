"""Damage and model classes from time histories."""
