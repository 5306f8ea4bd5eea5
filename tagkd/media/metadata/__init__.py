"""A file's keywords, and what it exposes. Damage in one place costs only that place."""
