"""The RBF Bayesian equalizer's arithmetic."""
