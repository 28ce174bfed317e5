"""What sensors can see, and where more would help."""
