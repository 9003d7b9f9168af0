"""Neural networks as a statistician's tool."""

from ogive import errors, plots, solvers
from ogive._core import __version__
from ogive._kmeans import Clustering, kmeans
from ogive._network import Network
from ogive._neural import NeuralClassifier, NeuralRegressor
from ogive._radial import RBFClassifier, RBFRegressor

__all__ = [
    "Clustering",
    "Network",
    "NeuralClassifier",
    "NeuralRegressor",
    "RBFClassifier",
    "RBFRegressor",
    "__version__",
    "errors",
    "kmeans",
    "plots",
    "solvers",
]
