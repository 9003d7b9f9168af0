"""A pickle names the module of each class in it. Those that version 0.1.0 named have moved."""

import sys
from functools import partial
from importlib import import_module
from types import ModuleType

# For each former module: the names that a pickle may hold, and where each is now.
_MOVED = {
    "_comparison": {"Comparison": "_inspect.comparison"},
    "_fitted": {"_unpickle": "_estimators.fitted", "Outputs": "_heads.notes"},
    "_kmeans": {"Clustering": "_estimators.kmeans"},
    "_network": {"Network": "_estimators.network"},
    "_neural": dict.fromkeys(["NeuralClassifier", "NeuralRegressor"], "_estimators.neural"),
    "_radial": dict.fromkeys(["RBFClassifier", "RBFRegressor"], "_estimators.radial"),
    "_summary": dict.fromkeys(["Grid", "Summary"], "_common.display"),
    "_tables": {"Schema": "_input.tables"},
    "baselines._ours": dict.fromkeys(
        ["MARS", "Native", "NonlinearPLS", "ProjectionPursuit"], "baselines._native"
    ),
}
_RENAMED = {"Outputs": "ReleasedOutputs"}


def _find(homes: dict[str, str], name: str) -> object:
    if name not in homes:
        raise AttributeError(name)
    return getattr(import_module(f"ogive.{homes[name]}"), _RENAMED.get(name, name))


def register() -> None:
    for former, homes in _MOVED.items():
        module = sys.modules[f"ogive.{former}"] = ModuleType(f"ogive.{former}")
        vars(module)["__getattr__"] = partial(_find, homes)
