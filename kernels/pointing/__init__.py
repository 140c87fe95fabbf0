"""Pointing on the board: following a table of passes, and placing nulls."""
