"""From readings to a `HardwareModel`, with an account of how far it can be trusted."""
