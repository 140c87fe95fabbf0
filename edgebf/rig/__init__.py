"""Real instruments: a rig as a `Hardware`, a plan carried out on it, and a pass steered in real time."""
