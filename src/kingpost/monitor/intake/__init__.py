"""From files to stored readings, and what went wrong on the way."""
