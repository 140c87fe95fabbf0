"""Timing this board, beside peers that do the same work."""
