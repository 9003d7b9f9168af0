"""The result of `compare`: errors on shared folds, and what can be said of their differences."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.special import stdtrit

from ogive._common.display import Grid, Summary, number
from ogive._common.messages import counted
from ogive.plots import _common

_COLUMNS = (
    "model",
    "error",
    "standard_error",
    "difference",
    "lower",
    "upper",
    "ties_with_best",
    "fit_seconds",
    "failure",
)


@dataclass(frozen=True, repr=False)
class Comparison:
    """Print it, or use `to_dict`, `to_pandas` or `plot`.

    Attributes
    ----------
    metric : str
    errors : dict
        Each model's error on each fold.
    seconds : dict
        Each model's mean time to fit.
    failures : dict
        The reason for each model that failed.
    """

    metric: str
    errors: dict[str, NDArray[np.float64]]
    seconds: dict[str, float]
    failures: dict[str, str]
    # Held-out rows for each training row.
    ratio: float
    heading: str

    def _standard_error(self, values: NDArray[np.float64]) -> float:
        """Nadeau and Bengio's correction, since the folds' training rows overlap."""
        return float(values.std(ddof=1) * np.sqrt(1 / len(values) + self.ratio))

    @property
    def best(self) -> str:
        return min(self.errors, key=lambda name: self.errors[name].mean())

    @property
    def ties(self) -> list[str]:
        """The models that cannot be told apart from the best, which comes first."""
        table = self.to_dict()
        return [
            name for name, ties in zip(table["model"], table["ties_with_best"], strict=True) if ties
        ]

    def to_dict(self) -> dict[str, list[Any]]:
        """Columns for any table library, best first. `lower` and `upper` are a 95% interval for
        `difference`, the paired excess over the best."""
        rows: list[tuple[Any, ...]] = []
        for name, errors in sorted(self.errors.items(), key=lambda item: item[1].mean()):
            excess = errors - self.errors[self.best]
            mean = float(excess.mean())
            reach = float(stdtrit(len(excess) - 1, 0.975)) * self._standard_error(excess)
            # A difference that is only rounding tells nothing apart, however steady it is.
            ties = bool(mean - reach <= 1e-9 * max(each.mean() for each in self.errors.values()))
            rows.append(
                (
                    name,
                    float(errors.mean()),
                    self._standard_error(errors),
                    mean,
                    mean - reach,
                    mean + reach,
                    ties,
                    self.seconds[name],
                    None,
                )
            )
        rows += [
            (name, *[np.nan] * 5, False, np.nan, reason) for name, reason in self.failures.items()
        ]
        return dict(zip(_COLUMNS, map(list, zip(*rows, strict=True)), strict=True))

    def to_pandas(self) -> Any:
        import pandas

        return pandas.DataFrame(self.to_dict()).set_index("model")

    def _summary(self) -> Summary:
        rows = [
            ["Model", self.metric, "Std. error", "Above the best", "95% interval", "Fit, s", ""]
        ]
        for name, error, spread, excess, lower, upper, ties, seconds, failure in zip(
            *self.to_dict().values(), strict=True
        ):
            if failure:
                rows.append([name, *[""] * 5, "failed"])
            elif name == self.best:
                rows.append(
                    [name, number(error), f"{spread:.2g}", "", "", f"{seconds:.2g}", "best"]
                )
            else:
                rows.append(
                    [
                        name,
                        number(error),
                        f"{spread:.2g}",
                        f"{excess:.3g}",
                        f"{lower:.2g} to {upper:.2g}",
                        f"{seconds:.2g}",
                        "ties" * ties,
                    ]
                )
        others = self.ties[1:]
        verdict = (
            f"{counted(len(others), 'other')} cannot be told apart from it: {', '.join(others)}."
            if others
            else f"It beats every other{' that ran' * bool(self.failures)}."
        )
        reasons = [f"{name} failed: {reason}" for name, reason in self.failures.items()]
        return Summary([self.heading, Grid(rows), f"The best is {self.best}. {verdict}", *reasons])

    def __repr__(self) -> str:
        return repr(self._summary())

    def _repr_html_(self) -> str:
        return self._summary()._repr_html_()

    def plot(self, *, ax: Any = None) -> Any:
        """Each model's error, with the interval of its difference from the best."""
        table = self.to_dict()
        count = len(self.errors)
        ax = _common.axes(ax, (6.5, 0.3 * count + 1.3))
        places = np.arange(count)
        errors = np.array(table["error"][:count])
        ties = np.array(table["ties_with_best"][:count])
        reaches = np.subtract(table["upper"], table["difference"])[:count]
        for shown, colour, label in (
            (ties, _common.BLUE, "not told apart from the best"),
            (~ties, _common.GREY, "worse"),
        ):
            if shown.any():
                ax.errorbar(
                    errors[shown],
                    places[shown],
                    xerr=reaches[shown],
                    fmt="o",
                    color=colour,
                    label=label,
                )
        ax.axvline(errors[0], color=_common.BLUE, linewidth=1, linestyle=":")
        ax.set_yticks(places, list(map(_common.text, table["model"][:count])))
        ax.set(
            xlabel=f"{self.metric}, with a 95% interval for the excess over the best",
            ylim=(count - 0.5, -0.5),
        )
        _common.legend(ax)
        return ax
