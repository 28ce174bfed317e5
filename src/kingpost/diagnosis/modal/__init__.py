"""The search for damage by frequencies and mode shapes."""
