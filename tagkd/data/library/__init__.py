"""Folders of photo files: their pixels, their metadata, and what lies beside them."""
