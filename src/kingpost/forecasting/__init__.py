"""Gaussian process forecasts of slow records."""
