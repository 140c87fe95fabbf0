"""One unit of a design, from a minute before one horn; and the same unit once channels have failed."""
