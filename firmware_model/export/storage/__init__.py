"""Keeping a state: starting, checking and saving it, and loading its network."""
