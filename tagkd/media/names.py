"""Compares the names of files."""

import unicodedata


def folded(name: str) -> str:
    """Equal for two names that some file system takes for one: without case, and in one form."""
    return unicodedata.normalize("NFC", name).casefold()
