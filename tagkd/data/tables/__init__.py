"""Tables of photos, in every format in which people keep them."""
