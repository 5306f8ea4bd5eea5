"""The experiments that train privacy models, `kd` and `semi`, and what they share."""
