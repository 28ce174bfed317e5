"""Gauge readings to stress."""
