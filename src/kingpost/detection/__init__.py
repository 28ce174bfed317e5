"""Sensor faults and structural changes in slow records."""
