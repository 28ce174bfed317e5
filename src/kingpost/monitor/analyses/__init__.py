"""From stored readings to findings."""
