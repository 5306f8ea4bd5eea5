"""A run's folder: its stages, curves and predictions, on one host or several. Imports no JAX."""
