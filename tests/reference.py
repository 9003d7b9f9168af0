"""A network in plain NumPy, written for clarity, to test the fused kernels against."""

from itertools import pairwise

import numpy as np
from scipy.special import expit, log_softmax, softmax

# name: (function, derivative)
ACTIVATIONS = {
    "tanh": (np.tanh, lambda z: 1 - np.tanh(z) ** 2),
    "logistic": (expit, lambda z: expit(z) * expit(-z)),
    "arctan": (np.arctan, lambda z: 1 / (1 + z * z)),
    "linear": (lambda z: z, np.ones_like),
    "gaussian": (lambda z: np.exp(-z * z), lambda z: -2 * z * np.exp(-z * z)),
    "relu": (lambda z: np.maximum(z, 0), lambda z: (z > 0) * 1.0),
}


def activate(layer, z, derivative=False):
    names = [name for name, count in layer.items() for _ in range(count)]
    return np.column_stack([ACTIVATIONS[name][derivative](z[:, j]) for j, name in enumerate(names)])


def with_ones(values):
    return np.column_stack([values, np.ones(len(values))])


class Reference:
    def __init__(self, weights, n_inputs, hidden, n_outputs, skip=False, loss="squared_error"):
        self.hidden, self.loss = hidden, loss
        widths = [n_inputs, *(sum(layer.values()) for layer in hidden), n_outputs]
        shapes = [(a + 1, b) for a, b in pairwise(widths)]
        *parts, rest = np.split(weights, np.cumsum([a * b for a, b in shapes]))
        self.matrices = [part.reshape(shape) for part, shape in zip(parts, shapes, strict=True)]
        self.skip = rest.reshape(n_inputs, n_outputs) if skip and hidden else None
        assert self.skip is not None or rest.size == 0

    def forward(self, X):
        """Each layer's values and net inputs, and the outputs."""
        values, nets = [X], []
        for layer, matrix in zip(self.hidden, self.matrices, strict=False):
            nets.append(with_ones(values[-1]) @ matrix)
            values.append(activate(layer, nets[-1]))
        outputs = with_ones(values[-1]) @ self.matrices[-1]
        return values, nets, outputs if self.skip is None else outputs + X @ self.skip

    def predict(self, X):
        z = self.forward(X)[2]
        if self.loss == "squared_error":
            return z
        return expit(z) if z.shape[1] == 1 else softmax(z, axis=1)

    def loss_and_gradient(self, X, y, sample_weight):
        values, nets, z = self.forward(X)
        if self.loss == "squared_error":
            losses, delta = (z - y) ** 2, 2 * (z - y)
        elif z.shape[1] == 1:
            losses, delta = np.logaddexp(0, z) - y * z, expit(z) - y
        else:
            losses, delta = -y * log_softmax(z, axis=1), softmax(z, axis=1) - y
        delta = delta * sample_weight[:, None]
        parts = [] if self.skip is None else [X.T @ delta]
        for depth in reversed(range(len(self.matrices))):
            parts.insert(0, with_ones(values[depth]).T @ delta)
            if depth:
                slopes = activate(self.hidden[depth - 1], nets[depth - 1], derivative=True)
                delta = delta @ self.matrices[depth][:-1].T * slopes
        return sample_weight @ losses.sum(axis=1), np.concatenate([part.ravel() for part in parts])


def finite_differences(function, point, step=1e-6):
    """Central differences, along a new last axis."""
    slopes = [
        (function(point + e) - function(point - e)) / (2 * step) for e in step * np.eye(len(point))
    ]
    return np.stack(slopes, axis=-1)
