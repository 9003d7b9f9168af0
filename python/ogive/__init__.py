"""Neural networks as a statistician's tool."""

from ogive import errors, solvers
from ogive._classifier import NeuralClassifier
from ogive._core import __version__
from ogive._network import Network
from ogive._regressor import NeuralRegressor

__all__ = ["Network", "NeuralClassifier", "NeuralRegressor", "__version__", "errors", "solvers"]
