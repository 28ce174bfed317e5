"""Simulated examples, written out as files to copy and edit."""
