"""What the neural estimators share: fitting, and reading the fitted value."""

from collections.abc import Callable
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.exceptions import NotFittedError

from ogive import _checks, _core, _layers, _results, _settings, solvers
from ogive._fitted import Fitted, Outputs, schema_of
from ogive._messages import warn
from ogive._progress import progress
from ogive._request import Reader
from ogive._sklearn import BaseEstimator, TransformerMixin
from ogive.errors import SettingError


def takes_batches(estimator: "NeuralEstimator") -> bool:
    solver = estimator.solver
    if isinstance(solver, solvers.Momentum | solvers.Adam) or _checks.is_word(
        solver, "auto", "momentum", "adam"
    ):
        return True
    raise AttributeError(f"partial_fit needs solver='momentum' or 'adam', not {solver!r}")


class NeuralEstimator(_settings.Parameters, TransformerMixin, BaseEstimator):
    """Each method reads `_fitted` once, so a refit on another thread cannot mix two models."""

    _fitted: Fitted

    def _fit(
        self,
        criterion: dict[str, Any],
        read_y: Callable[[Reader], Outputs],
        X: Any,
        y: Any,
        sample_weight: Any,
        *,
        validation: Any = None,
        groups: Any = None,
        offset: Any = None,
        partial: bool = False,
    ) -> Self:
        settings = _settings.resolve(self, criterion, partial=partial)
        name, n_jobs = type(self).__name__, _checks.threads(self.n_jobs)
        previous: Fitted | None = vars(self).get("_fitted") if partial or self.warm_start else None
        reader = Reader(name, X, y, sample_weight, validation, previous)
        outputs = read_y(reader)
        request = reader.finish(outputs, groups, offset)
        settings["mask"] = _settings.mask_columns(self.mask, request.names)
        with progress(self.verbose) as show:
            model, summary = _core.fit(
                request, settings, previous.model if previous else None, n_jobs, show
            )
        if previous and len(previous.summary["members"]) > 1:
            warn("training goes on from the committee's leading network, which now stands alone")
        schema = previous.schema if previous else schema_of(model, reader.table)
        fitted = Fitted(
            name,
            model,
            schema,
            previous.outputs if previous else outputs,
            offset is not None,
            summary,
        )
        fitted.warn_of(summary["notes"])
        self._fitted = fitted
        return self

    def _state(self) -> Fitted:
        try:
            return self._fitted
        except AttributeError:
            raise NotFittedError(
                f"This {type(self).__name__} is not fitted yet; call fit first"
            ) from None

    def __sklearn_is_fitted__(self) -> bool:
        return "_fitted" in vars(self)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags

    def transform(self, X: Any, layer: int = -1) -> NDArray[np.float64]:
        """The outputs of a hidden layer's nodes, counted from 0; by default the last layer's.

        For a committee they are those of its heaviest network, and for a boosted model those of
        every stage. With no hidden layer they are the encoded inputs.
        """
        fitted = self._state()
        depth = len(_results.leading_member(fitted)["hidden"])
        if not -max(depth, 1) <= _checks.count("layer", layer, least=-(10**6)) < max(depth, 1):
            raise SettingError(f"layer={layer}, but the network has {depth} hidden layers")
        return fitted.transform(X, layer % depth + 1 if depth else 0, self.n_jobs)

    def get_feature_names_out(self, input_features: Any = None) -> NDArray[np.object_]:
        """The names of the columns that `transform` gives by default."""
        fitted = self._state()
        member = _results.leading_member(fitted)
        if not member["hidden"]:
            return np.array(fitted.model.leading_member()[0], dtype=object)
        nodes = member["stages"] * sum(count for _, count in member["hidden"][-1])
        return np.array([f"node{index}" for index in range(nodes)], dtype=object)

    def _report(self, key: str, needs: str) -> Any:
        if not (value := self._state().summary["report"][key]):
            raise AttributeError(f"this attribute exists only after a fit with {needs}")
        return value

    @property
    def n_features_in_(self) -> int:
        return len(self._state().schema.names)

    @property
    def feature_names_in_(self) -> NDArray[np.object_]:
        if not (schema := self._state().schema).is_named:
            raise AttributeError("the model was fitted without column names")
        return np.array(schema.names, dtype=object)

    @property
    def encoding_(self) -> dict[str, dict[str, Any]]:
        """What was learnt about each column."""
        return _results.encoding(self._state())

    @property
    def n_iter_(self) -> int:
        return len(self._state().summary["report"]["history"]["objective"])

    @property
    def best_iter_(self) -> int:
        """The iteration whose weights were kept; 0 is the start."""
        return int(self._state().summary["report"]["best_iter"])

    @property
    def stop_reason_(self) -> str:
        return str(self._state().summary["report"]["stop_reason"])

    @property
    def history_(self) -> dict[str, NDArray[np.float64]]:
        """Curves of the mean loss on standardised data, with an entry for each iteration."""
        return _results.history(self._state())

    @property
    def measures_(self) -> dict[str, dict[str, Any]]:
        """Measures of fit, as `measures_[role][name]`."""
        return _results.measures(self._state())

    @property
    def members_(self) -> list[dict[str, Any]]:
        """What was fitted and how it is weighted, heaviest first."""
        members = self._state().summary["members"]
        return [{**member, "hidden": _layers.describe(member["hidden"])} for member in members]

    @property
    def hidden_(self) -> tuple[dict[str, int], ...]:
        """The layers of the network, or of a committee's heaviest network."""
        return _layers.describe(_results.leading_member(self._state())["hidden"])

    @property
    def weights_(self) -> NDArray[np.float64]:
        """That network's flat weights on standardised data, laid out as in `Network`."""
        networks = self._state().model.leading_member()[1]
        return np.concatenate([network["weights"] for network in networks])

    @property
    def alpha_(self) -> float:
        """The weight decay that was used; under evidence, that on the links from the inputs."""
        return float(self._state().summary["report"]["alpha"])

    @property
    def effective_parameters_(self) -> float:
        return float(self._report("posterior", "alpha='evidence'")["effective_parameters"])

    @property
    def relevance_(self) -> dict[str, float]:
        """Each column's share of the prior variance of the weights from the inputs."""
        return _results.relevance(self._state())

    @property
    def candidate_losses_(self) -> NDArray[np.float64]:
        """The cross-validated loss of each of `candidates`."""
        return np.array(self._report("candidate_losses", "candidates"))

    @property
    def n_stages_(self) -> int:
        self._report("stage_losses", "boost")
        return int(self._state().summary["members"][0]["stages"])

    @property
    def coef_(self) -> NDArray[np.float64]:
        """A linear model's coefficients in the user's units, one for each of `coef_names_`."""
        return _results.coefficients(self._state()).slopes

    @property
    def coef_names_(self) -> NDArray[np.object_]:
        return _results.coefficients(self._state()).names

    @property
    def intercept_(self) -> float | NDArray[np.float64]:
        return _results.coefficients(self._state()).intercept
