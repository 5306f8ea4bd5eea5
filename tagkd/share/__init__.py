"""Copies the photos that may be shared, without what their files say about their owner."""
