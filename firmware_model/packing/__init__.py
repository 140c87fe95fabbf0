"""A network as bytes: the format that desk and board share, and its checksums."""
