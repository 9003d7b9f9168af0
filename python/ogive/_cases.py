"""Rows with known responses, as a fitted model sees them: for measures, importance and plots."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from ogive import _checks, _results, _vectors
from ogive._fitted import Fitted
from ogive._request import Reader
from ogive._tables import Block, by_column, join, take
from ogive._validation import NO_ROLE, TRAIN, VALIDATION
from ogive.errors import DataError, SettingError

ROLE_NAMES = ("train", "validation", "test")
# Importance shuffles about this many cases, in as many rounds as that takes.
_SHUFFLED = 10_000


@dataclass(frozen=True)
class Cases:
    fitted: Fitted
    blocks: list[Block]
    # Rows × responses, or one column of class numbers.
    y: NDArray[np.float64]
    roles: NDArray[np.uint8]
    # Whether the user gave the roles.
    has_roles: bool
    weights: NDArray[np.float64] | None
    offset: NDArray[np.float64] | None
    n_jobs: int | None

    @classmethod
    def read(
        cls,
        fitted: Fitted,
        X: Any,
        y: Any,
        n_jobs: object,
        validation: Any = None,
        sample_weight: Any = None,
        offset: Any = None,
    ) -> Self:
        fitted.require_offset(offset)
        reader = Reader(fitted.estimator, X, y, sample_weight, validation, fitted)
        outputs = (
            reader.read_numbers()
            if fitted.outputs.classes is None
            else reader.read_classes(None, None)
        )
        request = reader.finish(outputs, None, offset)
        if request.fraction or request.folds:
            raise SettingError("here validation must be a column of roles or an (X, y) pair")
        if outputs.count != fitted.outputs.count:
            raise DataError(
                f"y has {outputs.count} columns, but the model has {fitted.outputs.count}"
            )
        roles = np.full(len(request.y), TRAIN, np.uint8) if request.roles is None else request.roles
        cases = cls(
            fitted,
            join(request.tables),
            request.y,
            roles,
            validation is not None,
            request.weights,
            request.offset,
            _checks.threads(n_jobs),
        )
        is_used = (roles != NO_ROLE) & (True if request.weights is None else request.weights > 0)
        is_bad = is_used & ~np.isfinite(request.y).all(axis=1)
        _vectors.reject_rows(is_bad, "y", "missing (NaN) or infinite value", "Drop those rows")
        return cases if is_used.all() else cases.take(np.flatnonzero(is_used))

    def take(self, rows: NDArray[np.intp]) -> Self:
        weights, offset = (
            None if each is None else each[rows] for each in (self.weights, self.offset)
        )
        return type(self)(
            self.fitted,
            take(self.blocks, rows),
            self.y[rows],
            self.roles[rows],
            self.has_roles,
            weights,
            offset,
            self.n_jobs,
        )

    def sample(self, most: int) -> Self:
        rows = len(self.y)
        return (
            self
            if rows <= most
            else self.take(np.sort(np.random.default_rng(0).choice(rows, most, replace=False)))
        )

    def by_role(self) -> dict[str, Self]:
        if not self.has_roles:
            return {"all rows": self}
        return {
            ROLE_NAMES[role]: self.take(np.flatnonzero(self.roles == role))
            for role in np.unique(self.roles)
        }

    def least_seen(self) -> tuple[str, Self]:
        """The validation rows if there are any. Test rows are for the final measures alone."""
        by_role = self.by_role()
        role = ROLE_NAMES[VALIDATION] if ROLE_NAMES[VALIDATION] in by_role else next(iter(by_role))
        return role, by_role[role]

    @cached_property
    def predictions(self) -> NDArray[np.float64]:
        return self.fitted.predict((self.blocks, self.offset, self.n_jobs))

    def measures(self, predictions: NDArray[np.float64] | None = None) -> dict[str, Any]:
        predictions = self.predictions if predictions is None else predictions
        return _results.describe_measures(
            self.fitted.model.measure(self.y, predictions, self.weights)
        )

    def importance(self) -> dict[str, float]:
        cases, fitted = self.least_seen()[1].sample(_SHUFFLED), self.fitted
        key, rows = "r2" if fitted.outputs.classes is None else "entropy_r2", len(cases.y)
        rng, rounds = np.random.default_rng(0), min(max(_SHUFFLED // rows, 1), 10)
        repeated = cases.take(np.tile(np.arange(rows), rounds))
        order = np.concatenate([rng.permutation(rows) for _ in range(rounds)])
        columns, intact = by_column(repeated.blocks), np.mean(cases.measures()[key])
        losses = {}
        for index, name in enumerate(fitted.schema.names):
            shuffled = [*columns[:index], *take([columns[index]], order), *columns[index + 1 :]]
            predictions = fitted.model.predict(shuffled, repeated.offset, self.n_jobs)[0]
            losses[name] = float(
                np.nan_to_num(intact - np.mean(repeated.measures(predictions)[key]))
            )
        return dict(sorted(losses.items(), key=lambda entry: -entry[1]))
