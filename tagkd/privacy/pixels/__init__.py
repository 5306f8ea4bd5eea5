"""Privacy from pixels: a head and named concepts, in the space of photos and words."""
