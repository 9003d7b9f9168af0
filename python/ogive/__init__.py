"""Neural networks as a statistician's tool."""

from importlib import import_module
from typing import TYPE_CHECKING

from ogive._core import __version__
from ogive._io import released_pickles as _released_pickles

if TYPE_CHECKING:
    from ogive import baselines, errors, export, plots, solvers
    from ogive._dynamic.backtest import Backtest, backtest
    from ogive._dynamic.black_box import NARX, RecurrentRegressor
    from ogive._dynamic.forecast import Forecast
    from ogive._dynamic.hybrid import HybridRegressor
    from ogive._dynamic.stepper import Stepper
    from ogive._estimators.kmeans import Clustering, kmeans
    from ogive._estimators.network import Network
    from ogive._estimators.neural import NeuralClassifier, NeuralRegressor
    from ogive._estimators.radial import RBFClassifier, RBFRegressor
    from ogive._inspect.compare import compare
    from ogive._inspect.comparison import Comparison
    from ogive._io.load import load
else:
    # Names are imported on first use, so that a process pays only for what it calls. A Dask worker
    # then never loads scikit-learn.
    _HOMES = {
        "_inspect.compare": ["compare"],
        "_inspect.comparison": ["Comparison"],
        "_dynamic.black_box": ["NARX", "RecurrentRegressor"],
        "_dynamic.hybrid": ["HybridRegressor"],
        "_dynamic.backtest": ["Backtest", "backtest"],
        "_dynamic.forecast": ["Forecast"],
        "_dynamic.stepper": ["Stepper"],
        "_estimators.kmeans": ["Clustering", "kmeans"],
        "_io.load": ["load"],
        "_estimators.network": ["Network"],
        "_estimators.neural": ["NeuralClassifier", "NeuralRegressor"],
        "_estimators.radial": ["RBFClassifier", "RBFRegressor"],
    }

    def __getattr__(name: str) -> object:
        if name not in __all__:
            raise AttributeError(f"module 'ogive' has no attribute {name!r}")
        home = next((module for module, names in _HOMES.items() if name in names), None)
        module = import_module(f"ogive.{home or name}")
        return globals().setdefault(name, getattr(module, name) if home else module)

    def __dir__() -> list[str]:
        return __all__


_released_pickles.register()

__all__ = [
    "NARX",
    "Backtest",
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
    "backtest",
    "baselines",
    "compare",
    "errors",
    "export",
    "kmeans",
    "load",
    "plots",
    "solvers",
]
