"""Labelled photos to train on, their splits, and the published data sets."""
