"""The privacy models, a file for each."""
