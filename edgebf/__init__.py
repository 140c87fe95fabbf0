"""Neural transmit beamforming that runs on the board."""
