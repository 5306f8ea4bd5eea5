"""Measures a saved model on labelled photos."""
