"""Carrying out a plan: its rows, the journal that survives a kill, the drift and the checks."""
