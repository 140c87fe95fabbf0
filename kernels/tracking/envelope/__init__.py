"""One network over a band, a range of drives and a range of temperatures."""
