"""Small networks that stand in for the full-wave solver on a row of dipoles."""
