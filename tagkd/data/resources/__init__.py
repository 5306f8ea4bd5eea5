"""Lexicons, word vectors and features that users bring."""
