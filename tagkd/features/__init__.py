"""Tag vectors and image features."""
