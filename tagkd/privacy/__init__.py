"""Privacy from tags: Zhao and Caragea's models and experiments."""
