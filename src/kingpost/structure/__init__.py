"""Linear truss and frame models. Knows no probability."""
