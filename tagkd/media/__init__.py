"""Files on disk: folders, metadata, decoding, and a photo's identity. Imports no JAX."""
