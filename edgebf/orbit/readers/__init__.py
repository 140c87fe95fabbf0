"""The formats in which orbits and pointing tables come."""
