"""What forecasting, filling, detection and the monitor share about channels over time."""
