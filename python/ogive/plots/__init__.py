"""Pictures of a fitted model. They need the `plots` extra, which is imported on first use.

Each function takes `ax=` and returns the axes that it drew on. Those that take `X, y` also take
`validation`, a column of roles or an `(X, y)` pair, and then show the roles apart. `response`
picks one of several responses, or a class, by name or position.
"""

from ogive.plots._classes import calibration, confusion, lift, roc
from ogive.plots._diagram import network
from ogive.plots._dynamics import forecast, residual_correlation, simulation
from ogive.plots._effects import importance, profiler, surface
from ogive.plots._fit import actual_vs_predicted, hidden_outputs, history, residuals

__all__ = [
    "actual_vs_predicted",
    "calibration",
    "confusion",
    "forecast",
    "hidden_outputs",
    "history",
    "importance",
    "lift",
    "network",
    "profiler",
    "residual_correlation",
    "residuals",
    "roc",
    "simulation",
    "surface",
]
