"""Reads a folder of photos, with its sidecars and tables, into `Photo` records."""
