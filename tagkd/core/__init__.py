"""Errors, notices, files, settings and metrics, which every package uses. Imports no JAX."""
