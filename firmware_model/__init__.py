"""The board: state layout, controller, hardware codes and the C library."""
