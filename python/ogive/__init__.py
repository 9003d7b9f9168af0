"""Neural networks as a statistician's tool."""

from ogive import errors, export, plots, solvers
from ogive._core import __version__
from ogive._dynamic.black_box import NARX, RecurrentRegressor
from ogive._dynamic.hybrid import HybridRegressor
from ogive._dynamic.stepper import Forecast, Stepper
from ogive._kmeans import Clustering, kmeans
from ogive._load import load
from ogive._network import Network
from ogive._neural import NeuralClassifier, NeuralRegressor
from ogive._radial import RBFClassifier, RBFRegressor

__all__ = [
    "NARX",
    "Clustering",
    "Forecast",
    "HybridRegressor",
    "Network",
    "NeuralClassifier",
    "NeuralRegressor",
    "RBFClassifier",
    "RBFRegressor",
    "RecurrentRegressor",
    "Stepper",
    "__version__",
    "errors",
    "export",
    "kmeans",
    "load",
    "plots",
    "solvers",
]
