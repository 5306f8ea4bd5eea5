"""Readers, cleaning, splits, packing and named data sets. Imports no JAX."""
