"""What a network will do in flight."""
