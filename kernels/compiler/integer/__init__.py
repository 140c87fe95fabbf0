"""Fixed-point operations that map on to a processor's own integer instructions."""
