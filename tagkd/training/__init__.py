"""Losses, steps, the training loop, devices and checkpoints."""
