"""Measuring and comparing: evaluations of a saved model, sweeps, and runs side by side."""
