"""One hidden tanh layer's sum of squares and its gradient, as fast as each peer can do it."""

import jax
import jax.numpy as jnp
import numpy as np
import torch

jax.config.update("jax_enable_x64", True)

# The hand-written passes are tried on all rows at once and in blocks that stay in cache.
BLOCKS = (None, 2048)


def by_hand(library, X, y, weights, block):
    first, first_bias, second, second_bias = weights
    step = block or len(X)

    def call():
        total = None
        for start in range(0, len(X), step):
            x = X[start : start + step]
            hidden = x @ first
            hidden += first_bias
            library.tanh(hidden, out=hidden)
            residual = hidden @ second + second_bias - y[start : start + step]
            twice = 2 * residual
            second_gradient = twice @ hidden
            hidden *= hidden
            hidden -= 1
            hidden *= twice[:, None]
            parts = [residual @ residual, (x.T @ hidden) * -second, hidden.sum(0) * -second]
            parts += [second_gradient, twice.sum()]
            total = parts if total is None else [a + b for a, b in zip(total, parts, strict=True)]
        return total

    return call


def contenders(X, y, flat, nodes):
    """(library, call) pairs. Each call gives the loss, then the gradients."""
    inputs = X.shape[1]
    first, first_bias, second, second_bias = np.split(
        flat.astype(X.dtype), np.cumsum([inputs * nodes, nodes, nodes])
    )
    weights = first.reshape(inputs, nodes), first_bias, second, second_bias
    tensors = torch.from_numpy(X), torch.from_numpy(y), [torch.from_numpy(w) for w in weights]
    for block in BLOCKS:
        if block is None or block < len(X):
            yield "NumPy", by_hand(np, X, y, weights, block)
            yield "PyTorch", by_hand(torch, *tensors, block)

    def loss(weights, X, y):
        hidden = jnp.tanh(X @ weights[0] + weights[1])
        return jnp.sum((hidden @ weights[2] + weights[3] - y) ** 2)

    compiled, arrays = jax.jit(jax.value_and_grad(loss)), jax.device_put((weights, X, y))

    def by_jax():
        value, gradients = compiled(*arrays)
        return [value.block_until_ready(), *gradients]

    yield "JAX", by_jax
