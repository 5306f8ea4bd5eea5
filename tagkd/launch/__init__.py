"""Command-line entry points: flags, then one library call."""
