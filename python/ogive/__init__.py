"""Neural networks as a statistician's tool."""

from ogive import baselines, errors, export, plots, solvers
from ogive._compare import compare
from ogive._comparison import Comparison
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
    "Comparison",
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
    "baselines",
    "compare",
    "errors",
    "export",
    "kmeans",
    "load",
    "plots",
    "solvers",
]
