"""Applies a saved tag model or image classifier. Imports JAX only where a model needs it."""
