"""Learning from the tags that people put on photos."""

__version__ = "0.1.0"
