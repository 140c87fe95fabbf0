"""The tracking controller's arithmetic: steering, the network, its learning rule and chip codes."""
