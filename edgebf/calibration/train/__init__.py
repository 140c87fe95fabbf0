"""From a fitted model and limits to a network."""
