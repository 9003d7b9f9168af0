"""The methods whose numerics are in ogive's core."""

from dataclasses import KW_ONLY, dataclass

import numpy as np

from ogive import _core
from ogive._common import checks
from ogive._common.mappings import Record
from ogive._views.baselines import BaselineMethod, BaselineParameters, Mars
from ogive.baselines._base import BaselineRegressor, Floats, Sample


@dataclass(frozen=True)
class Native:
    """A model that the core fitted, as plain values that pickle can hold."""

    fitted: BaselineParameters

    def predict(self, x: Floats) -> Floats:
        return _core.predict_baseline(self.fitted, np.ascontiguousarray(x))


class _InCore(BaselineRegressor):
    n_jobs: int | None

    def _method(self, rows: int) -> BaselineMethod:
        raise NotImplementedError

    def _fit_matrix(self, sample: Sample) -> Native:
        return Native(
            _core.fit_baseline(self._method(len(sample.x)), sample, checks.threads(self.n_jobs))
        )

    def _parameters(self) -> BaselineParameters | None:
        """None if the model is only the mean."""
        model: Native | None = self._state().model
        return None if model is None else model.fitted


@dataclass(eq=False, repr=False)
class MARS(_InCore):
    """Multivariate adaptive regression splines: a sum of products of hinges, pruned by generalised
    cross-validation.

    Parameters
    ----------
    degree : "auto" or int
        The most hinges in a product; "auto" is the better of 1 and 2.
    max_terms : "auto" or int
        Before pruning; "auto" is a quarter of the rows, from 11 to 81.
    """

    degree: int | str = "auto"
    max_terms: int | str = "auto"
    _: KW_ONLY
    n_jobs: int | None = None

    def _chooses_by_folds(self) -> bool:
        return False

    def _fit_matrix(self, sample: Sample) -> Native:
        return super()._fit_matrix(_without_copies(sample))

    def _method(self, rows: int) -> BaselineMethod:
        degree = checks.count_or_auto("degree", self.degree, 10)
        most = checks.count_or_auto("max_terms", self.max_terms, 500)
        return {
            "mars": {
                "degrees": [degree] if degree else [1, 2],
                "most_terms": most or min(max(rows // 4, 11), 81),
            }
        }

    @property
    def terms_(self) -> Record:
        """Each term in the user's units, with its coefficient. h(z) is max(0, z)."""
        fitted = self._state()
        inputs = self._state().design.inputs()
        terms = {"intercept": fitted.centres}
        found = self._parameters()
        mars: Mars = found["mars"] if found else {"terms": [], "coefficients": [], "gcv": 0}
        for factors, coefficients in zip(mars["terms"], mars["coefficients"], strict=True):
            words = []
            values = fitted.spreads * coefficients
            for factor in factors:
                name, (slope, constant) = inputs[factor["input"]]
                words.append(
                    _factor(name, (factor["knot"] - constant) / slope, factor["sign"], 1 / slope)
                )
                values = values * slope
            name = " * ".join(words) or "intercept"
            terms[name] = terms.get(name, 0) + values
        return {
            name: float(each[0]) if fitted.head.is_flat else each for name, each in terms.items()
        }


def _without_copies(sample: Sample) -> Sample:
    """Copies of a row as one heavier row, or GCV would take them for evidence. Rows that repeat by
    nature have other responses too, or few distinct values."""
    rng = np.random.default_rng(0)
    of_x, of_y = (
        (each * rng.uniform(1, 2, each.shape[1])).sum(axis=1) for each in (sample.x, sample.y)
    )
    _, firsts, places = np.unique(of_x, return_index=True, return_inverse=True)
    if (
        not 20 < len(firsts) < len(places)
        or (of_y[firsts][places] != of_y).any()
        or (sample.x[firsts][places] != sample.x).any()
    ):
        return sample
    weights = np.bincount(places, sample.weights)
    return Sample(sample.x[firsts], sample.y[firsts], weights / weights.mean(), [], sample.seed)


def _factor(name: str, knot: float, sign: float, spread: float) -> str:
    # A knot is one of the column's values, so it is short once the rounding is off.
    knot = float(f"{round(knot, 9 - int(np.log10(spread))):.15g}") + 0.0
    shifted = name if knot == 0 else f"{name} {'-' if knot > 0 else '+'} {abs(knot):.15g}"
    if sign == 0:
        return name if knot == 0 else f"({shifted})"
    return f"h({shifted})" if sign > 0 else f"h({knot:.15g} - {name})"


@dataclass(eq=False, repr=False)
class ProjectionPursuit(_InCore):
    """A sum of cubic splines, each of a linear combination of the inputs.

    Past 50 inputs, the combinations are of the first 50 principal components.

    Parameters
    ----------
    n_terms : "auto" or int
        "auto" chooses up to 12 by cross-validation.
    """

    n_terms: int | str = "auto"
    _: KW_ONLY
    n_jobs: int | None = None

    def _method(self, rows: int) -> BaselineMethod:
        return {"pursuit": {"count": checks.count_or_auto("n_terms", self.n_terms, 100)}}

    @property
    def directions_(self) -> list[dict[str, float]]:
        """For each term, its weights on the standardised inputs, of unit length."""
        names = [name for name, _ in self._state().design.inputs()]
        found = self._parameters()
        terms = found["pursuit"]["terms"] if found else []
        directions = (np.array(term["direction"]) for term in terms)
        return [
            dict(zip(names, (each / np.linalg.norm(each)).tolist(), strict=True))
            for each in directions
        ]


@dataclass(eq=False, repr=False)
class NonlinearPLS(_InCore):
    """Qin and McAvoy's PLS, with a small network as each inner relation.

    Parameters
    ----------
    n_components : "auto" or int
        "auto" chooses up to 30 by cross-validation.
    hidden : int
        The tanh nodes in each network, which also has a skip link.
    """

    n_components: int | str = "auto"
    hidden: int = 3
    _: KW_ONLY
    n_jobs: int | None = None

    def _method(self, rows: int) -> BaselineMethod:
        count = checks.count_or_auto("n_components", self.n_components, 1_000)
        return {
            "nonlinear_pls": {
                "count": count,
                "nodes": checks.count("hidden", self.hidden, most=100),
            }
        }

    @property
    def n_components_(self) -> int:
        found = self._parameters()
        return len(found["nonlinear_pls"]["components"]) if found else 0
