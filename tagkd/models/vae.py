"""The VAE whose latent variable, θ, is the semantic space of images and tags."""

import flax.linen as nn
import jax
import jax.numpy as jnp

from tagkd.models.dropout import RowDropout


class SemanticVae(nn.Module):
    """Encodes image features to a Gaussian over θ, and decodes a draw of it to a tag vector."""

    hidden: int
    dimensions: int
    outputs: int
    dropout: float = 0.0  # Of the features.

    @nn.compact
    def __call__(self, features: jax.Array, keys: jax.Array) -> tuple[jax.Array, ...]:
        """From `features` [n, width] and `keys` [n]: the decoding, θ's mean and log-variance."""
        x = RowDropout(self.dropout)(features, keys)
        x = nn.relu(nn.Dense(self.hidden, name="hidden")(x))
        mean = nn.Dense(self.dimensions, name="mean")(x)
        log_variance = nn.Dense(self.dimensions, kernel_init=nn.initializers.zeros, name="spread")(
            x
        )
        noise = jax.vmap(lambda key: jax.random.normal(key, (self.dimensions,)))(keys)
        theta = mean + jnp.exp(log_variance / 2) * noise
        return nn.Dense(self.outputs, name="decoder")(theta), mean, log_variance
