"""The VAE whose latent variable, θ, is the semantic space of images and tags."""

import flax.linen as nn
import jax
import jax.numpy as jnp

from tagkd.models.dropout import RowDropout, row_keys


class SemanticVae(nn.Module):
    """Encodes image features to a Gaussian over θ, and decodes a draw of it to a tag vector."""

    hidden: int
    dimensions: int
    outputs: int
    dropout: float = 0.0  # Of the features.

    @nn.compact
    def __call__(self, features: jax.Array, keys: jax.Array | None = None) -> tuple[jax.Array, ...]:
        """From `features` [..., width]: the decoding, θ's mean and θ's log-variance.

        `keys` turn dropout and the draw on. Without them, θ's mean is decoded.
        """
        rows = features.reshape(-1, features.shape[-1])
        x = RowDropout(self.dropout)(rows, keys).reshape(features.shape)
        x = nn.relu(nn.Dense(self.hidden, name="hidden")(x))
        mean = nn.Dense(self.dimensions, name="mean")(x)
        spread = nn.Dense(self.dimensions, kernel_init=nn.initializers.zeros, name="spread")
        log_variance = spread(x)
        theta = mean
        if keys is not None:
            draw = jax.vmap(lambda key: jax.random.normal(key, (self.dimensions,)))
            theta += jnp.exp(log_variance / 2) * draw(row_keys(keys, len(rows))).reshape(mean.shape)
        return nn.Dense(self.outputs, name="decoder")(theta), mean, log_variance
