"""Opens any saved model and scores photos. Imports JAX only for the models that need it."""
