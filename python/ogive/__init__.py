"""Neural networks as a statistician's tool."""

from importlib import import_module
from multiprocessing import current_process
from typing import TYPE_CHECKING

from ogive._core import __version__

if TYPE_CHECKING:
    from ogive import baselines, errors, export, plots, solvers
    from ogive._compare import compare
    from ogive._comparison import Comparison
    from ogive._dynamic.backtest import Backtest, backtest
    from ogive._dynamic.black_box import NARX, RecurrentRegressor
    from ogive._dynamic.forecast import Forecast
    from ogive._dynamic.hybrid import HybridRegressor
    from ogive._dynamic.stepper import Stepper
    from ogive._kmeans import Clustering, kmeans
    from ogive._load import load
    from ogive._network import Network
    from ogive._neural import NeuralClassifier, NeuralRegressor
    from ogive._radial import RBFClassifier, RBFRegressor
else:
    _HOMES = {
        "_compare": ["compare"],
        "_comparison": ["Comparison"],
        "_dynamic.black_box": ["NARX", "RecurrentRegressor"],
        "_dynamic.hybrid": ["HybridRegressor"],
        "_dynamic.backtest": ["Backtest", "backtest"],
        "_dynamic.forecast": ["Forecast"],
        "_dynamic.stepper": ["Stepper"],
        "_kmeans": ["Clustering", "kmeans"],
        "_load": ["load"],
        "_network": ["Network"],
        "_neural": ["NeuralClassifier", "NeuralRegressor"],
        "_radial": ["RBFClassifier", "RBFRegressor"],
    }

    def __getattr__(name: str) -> object:
        if name not in __all__:
            raise AttributeError(f"module 'ogive' has no attribute {name!r}")
        home = next((module for module, names in _HOMES.items() if name in names), None)
        module = import_module(f"ogive.{home or name}")
        return globals().setdefault(name, getattr(module, name) if home else module)

    def __dir__() -> list[str]:
        return __all__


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

# A Dask worker imports names on first use, since a fit there needs none of scikit-learn's memory.
if not TYPE_CHECKING and not current_process().name.startswith("Dask Worker"):
    for _name in __all__:
        getattr(import_module(__name__), _name)
