"""Run folders, metrics and user-facing errors. Imports no JAX."""
