"""A moment-method solver for a grid of dipoles over a reflector."""
