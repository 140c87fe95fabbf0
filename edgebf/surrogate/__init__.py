"""A full-wave model of a dipole array over a reflector, and the networks that stand in for it."""
