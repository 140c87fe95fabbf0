"""What to measure, and the readings: plans, recordings, the chamber and the baseline."""
