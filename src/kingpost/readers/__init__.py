"""Logger files to records."""
