"""Rows with known responses, as a fitted model sees them: for measures, importance and plots."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from ogive._common import checks
from ogive._common.constants import NO_ROLE, ROLE_NAMES, TRAIN, VALIDATION
from ogive._common.mappings import Record
from ogive._estimators import held_out as _held_out
from ogive._estimators.fitted import Fitted
from ogive._estimators.held_out import NEW, ONLY_TRAINED
from ogive._heads import measures as _measures
from ogive._input import vectors
from ogive._input.arguments import Arguments, named_column
from ogive._input.read import read_table
from ogive._input.request import Request
from ogive._input.tables import Block, by_column, join, take
from ogive.errors import DataError, SettingError

# What rows are called where they have no roles.
HELD_OUT, TRAINING, OTHER, ALL = "held-out rows", "training rows", "other rows", "all rows"
# Importance shuffles about this many rows, in as many rounds as that takes.
_SHUFFLED = 10_000


@dataclass(frozen=True)
class Observations:
    """Rows of X and y that have been read for one model, with their roles and weights."""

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
    # After `with_held_out`: the part of the fit that held each row out, `ONLY_TRAINED` or `NEW`.
    parts: NDArray[np.int_] | None = None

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
        y = named_column(X, y, "y")
        sample_weight = named_column(X, sample_weight, "sample_weight")
        given = Arguments(X, y, sample_weight, validation, offset=offset)
        head = fitted.head
        request = read_table(fitted.estimator, given, head.reader().read, fitted.schema).request
        if request.fraction or request.folds:
            raise SettingError("here validation must be a column of roles or an (X, y) pair")
        if (count := request.y.shape[1]) != head.n_responses:
            raise DataError(f"y has {count} columns, but the model has {head.n_responses}")
        observed = cls.of_request(fitted, request, checks.threads(n_jobs))
        observed = replace(observed, blocks=join(request.tables), has_roles=validation is not None)
        is_used = (observed.roles != NO_ROLE) & (
            True if request.weights is None else request.weights > 0
        )
        is_bad = is_used & ~np.isfinite(request.y).all(axis=1)
        vectors.reject_rows(is_bad, "y", "missing (NaN) or infinite value", "Drop those rows")
        return observed if is_used.all() else observed.take(np.flatnonzero(is_used))

    @classmethod
    def of_request(cls, fitted: Fitted, request: Request, n_jobs: int | None) -> Self:
        """With the columns of its first table."""
        roles = np.full(len(request.y), TRAIN, np.uint8) if request.roles is None else request.roles
        blocks = request.tables[0]
        weights = request.sample_weights
        return cls(fitted, blocks, request.y, roles, False, weights, request.offset, n_jobs)

    def with_held_out(self) -> Self:
        """With each training row predicted by the fold that held it out, as far as one did."""
        fitted = self.fitted
        hashes = fitted.model.row_hashes(self.blocks, self.y, self.n_jobs)
        parts = np.full(len(hashes), NEW)
        is_train = self.roles == TRAIN
        if fitted.held_out is not None:
            parts[is_train] = fitted.held_out.parts_of(hashes[is_train])
        elif fitted.summary.get("digest") == _held_out.digest(hashes[is_train]):
            parts[is_train] = ONLY_TRAINED
        return replace(self, parts=parts)

    def take(self, rows: NDArray[np.intp]) -> Self:
        def taken(values: NDArray[Any] | None) -> NDArray[Any] | None:
            return None if values is None else values[rows]

        return replace(
            self,
            blocks=take(self.blocks, rows),
            y=self.y[rows],
            roles=self.roles[rows],
            weights=taken(self.weights),
            offset=taken(self.offset),
            parts=taken(self.parts),
        )

    def sample(self, most: int) -> Self:
        rows = len(self.y)
        return (
            self
            if rows <= most
            else self.take(np.sort(np.random.default_rng(0).choice(rows, most, replace=False)))
        )

    def by_role(self) -> dict[str, Self]:
        """If some training rows were held out, the rest are left out: they fit too well."""
        parts = np.full(len(self.y), NEW) if self.parts is None else self.parts
        if self.has_roles:
            kinds = {name: self.roles == role for role, name in enumerate(ROLE_NAMES)}
            if (parts >= 0).any():
                del kinds[ROLE_NAMES[TRAIN]]
                kinds = {HELD_OUT: parts >= 0} | kinds
        elif (parts == NEW).all():
            return {ALL: self}
        else:
            seen = {HELD_OUT: parts >= 0} if (parts >= 0).any() else {TRAINING: parts != NEW}
            kinds = seen | {OTHER: parts == NEW}
        return {name: self.take(np.flatnonzero(own)) for name, own in kinds.items() if own.any()}

    def least_seen(self) -> tuple[str, Self]:
        """The validation rows if there are any. Test rows are for the final measures alone."""
        by_role = self.by_role()
        role = ROLE_NAMES[VALIDATION] if ROLE_NAMES[VALIDATION] in by_role else next(iter(by_role))
        return role, by_role[role]

    @cached_property
    def predictions(self) -> NDArray[np.float64]:
        if self.parts is None or (self.parts < 0).all():
            return self.fitted.predict(self.blocks, self.offset, self.n_jobs)
        return self._predict(self.blocks)

    def _predict(self, blocks: list[Block]) -> NDArray[np.float64]:
        """For these rows with other cells, each by its own part's members, and with no warnings."""
        model = self.fitted.model
        held_out = self.fitted.held_out
        if self.parts is None or held_out is None or (self.parts < 0).all():
            return model.predict(blocks, self.offset, self.n_jobs)[0]
        order = np.argsort(self.parts, kind="stable")
        found = []
        for rows in np.split(order, np.flatnonzero(np.diff(self.parts[order])) + 1):
            part = int(self.parts[rows[0]])
            offset = None if self.offset is None else self.offset[rows]
            inputs = take(blocks, rows), offset, self.n_jobs
            predictions, _ = (
                model.predict(*inputs) if part < 0 else held_out.core.predict(model, part, *inputs)
            )
            found.append(predictions)
        return np.vstack(found)[np.argsort(order)]

    def measures(self, predictions: NDArray[np.float64] | None = None) -> Record:
        predictions = self.predictions if predictions is None else predictions
        return _measures.describe(self.fitted.model.measure(self.y, predictions, self.weights))

    def goodness(self, predictions: NDArray[np.float64] | None = None) -> float:
        """The head's R², averaged over the responses."""
        return float(np.mean(self.measures(predictions)[self.fitted.head.goodness.key]))

    def importance(self, columns: Iterable[int] | None = None) -> dict[str, float]:
        observed = self.least_seen()[1].sample(_SHUFFLED)
        names = self.fitted.schema.names
        rows = len(observed.y)
        rng = np.random.default_rng(0)
        rounds = min(max(_SHUFFLED // rows, 1), 10)
        repeated = observed.take(np.tile(np.arange(rows), rounds))
        order = np.concatenate([rng.permutation(rows) for _ in range(rounds)])
        cells = by_column(repeated.blocks)
        intact = observed.goodness()
        losses = {}
        for index in range(len(names)) if columns is None else columns:
            shuffled = [*cells[:index], *take([cells[index]], order), *cells[index + 1 :]]
            loss = intact - repeated.goodness(repeated._predict(shuffled))
            losses[names[index]] = float(np.nan_to_num(loss))
        return dict(sorted(losses.items(), key=lambda entry: -entry[1]))
