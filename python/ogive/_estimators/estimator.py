"""What all estimators share: fitting, and reading the fitted value."""

from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from ogive import _core
from ogive._common import checks, choices
from ogive._common.display import Summary
from ogive._common.mappings import Record
from ogive._common.messages import warn
from ogive._common.progress import progress
from ogive._common.sklearn import TransformerMixin
from ogive._dask import fit as partitioned
from ogive._dask import lazy
from ogive._dask.source import is_lazy
from ogive._estimators import held_out as _held_out
from ogive._estimators import layers, parameters, results
from ogive._estimators.base import Base
from ogive._estimators.fitted import Fitted
from ogive._estimators.locks import fit_lock
from ogive._heads import measures
from ogive._heads.base import Head, ResponseReader
from ogive._input import leaks, suspects
from ogive._input.arguments import Arguments
from ogive._input.encoding import learnt_schema, warn_of_cells
from ogive._input.read import Dataset, read_table
from ogive._input.request import ColumnSettings
from ogive._input.tables import Schema, few_rows, plain_blocks
from ogive._inspect.observations import Observations
from ogive._inspect.summary import summarise
from ogive._io.streams import PathOrFile
from ogive._views.fit import FitSummary, TrainingReport
from ogive._views.settings import Criterion, EstimatorParameters

# A column carries the fit if shuffling it lowers R² by this much, and by this share of it.
_CARRIED_R2 = 0.1
_CARRIED_SHARE = 0.5


def _warn_of_counters(
    observed: Observations, is_training: NDArray[np.bool_], time_name: object
) -> None:
    """Of columns that number the rows and carry the fit. A lone input is taken for a curve's x."""
    names = observed.fitted.schema.names
    kinds = observed.fitted.schema.kinds
    rows = np.flatnonzero(is_training)
    counters = [
        index for index in leaks.counters(observed.blocks, rows) if names[index] != time_name
    ]
    if not counters or len(kinds) - kinds.count("ignored") < 2:
        return
    trained = observed.take(rows)
    carried = max(_CARRIED_R2, _CARRIED_SHARE * trained.goodness())
    for name, loss in trained.importance(counters).items():
        if loss > carried:
            warn(
                f"column {name!r} just counts the rows, and carries the fit. If it is a row "
                f"number, drop it: it tells only how the table was sorted. If it is the time, "
                f"pass time={name!r}"
            )


def _new_fitted(
    name: str,
    data: Dataset[Head],
    model: _core.Model,
    summary: FitSummary,
    held_out: _core.HeldOut,
    n_jobs: int | None,
) -> Fitted:
    """The value of a fit that went on from no earlier one."""
    schema = learnt_schema(data.schema, model, data.inspection, data.first_training_row())
    is_training = data.is_training()
    hashes = model.row_hashes(data.blocks, data.request.y[: data.rows], n_jobs)
    summary["digest"] = _held_out.digest(hashes[is_training])
    return Fitted(
        estimator=name,
        model=model,
        schema=schema,
        head=data.head,
        has_offset=data.request.offset is not None,
        summary=summary,
        held_out=_held_out.HeldOut(held_out, hashes, is_training),
    )


class Estimator(TransformerMixin, Base[Fitted]):
    """A model of a table. A subclass gives it its settings and its reader of y."""

    n_jobs: int | None
    verbose: bool | int | str
    on_extrapolation: str
    random_state: Any

    def _parameters(self) -> EstimatorParameters:
        """Its own, each checked alone."""
        raise NotImplementedError

    def _criterion(self) -> Criterion:
        raise NotImplementedError

    def _continues(self) -> bool:
        """Whether `fit` goes on from the fitted model."""
        return False

    def _takes_batches(self) -> bool:
        return True

    def _column_settings(self, schema: Schema) -> ColumnSettings:
        raise NotImplementedError

    def _review(self, fitted: Fitted) -> None:
        """Warns of any way in which a new model is not what the parameters asked for."""

    def _settings(self, given: Arguments, previous: Fitted | None, partial: bool) -> _core.Settings:
        """As far as they can be checked without the data."""
        return _core.Settings.check(
            {
                **self._criterion(),
                "estimator": self._parameters(),
                "partial": partial,
                "follows_fit": partial and previous is not None and not previous.model.is_stream(),
                "validates": given.validation is not False,
                "seed": checks.seed(self.random_state),
                "changed": parameters.changed(self),
            }
        )

    def _fit(self, reader: ResponseReader, given: Arguments, *, partial: bool = False) -> Self:
        time_name = given.time_name()
        given = given.with_columns_taken_out()
        with fit_lock(self):
            previous: Fitted | None = (
                vars(self).get("_fitted") if partial or self._continues() else None
            )
            settings = self._settings(given, previous, partial)
            self._on_extrapolation()
            if given.y is not None and partitioned.takes(given, settings):
                with progress(self.verbose) as show:
                    fitted = partitioned.fit(
                        self, settings, given, reader, self._column_settings, show
                    )
            else:
                fitted = self._fit_in_memory(reader, settings, previous, given, time_name)
            if not previous:
                self._review(fitted)
            self._fitted = fitted
        return self

    def _fit_in_memory(
        self,
        reader: ResponseReader,
        settings: _core.Settings,
        previous: Fitted | None,
        given: Arguments,
        time_name: object,
    ) -> Fitted:
        name = type(self).__name__
        n_jobs = checks.threads(self.n_jobs)
        if previous:
            previous.require_offset(given.offset)
            data = read_table(name, given, reader.for_head(previous.head).read, previous.schema)
            identifiers = []
        else:
            data = read_table(name, given, reader.read)
            identifiers = data.identifiers()
            data.blank(identifiers)
        by_column = self._column_settings(data.schema)
        settings = settings.for_columns(by_column.mask, identifiers)
        request = data.request
        request.centres = by_column.centres
        with progress(self.verbose) as show, data.naming_all_bad_columns():
            model, summary, held_out = _core.fit(
                request, settings, previous.model if previous else None, n_jobs, show
            )
        # The notes name cells, so they must not stay in the summary, which is saved.
        warn_of_cells(model, summary.pop("notes"))
        found = suspects.find(request, settings.loss, settings.link)
        suspects.warn_of(found, data.head.titles)
        if not previous:
            fitted = _new_fitted(name, data, model, summary, held_out, n_jobs)
            observed = Observations.of_request(fitted, request, n_jobs)
            _warn_of_counters(observed, data.is_training(), time_name)
            return fitted
        if not settings.is_partial and len(previous.summary["members"]) > 1:
            warn("training goes on from the committee's leading network, which now stands alone")
        # The core describes no members where they are still the earlier ones.
        summary["members"] = summary["members"] or previous.summary["members"]
        has_offset = given.offset is not None
        return Fitted(name, model, previous.schema, previous.head, has_offset, summary)

    def _on_extrapolation(self) -> str:
        return choices.on_extrapolation(self.on_extrapolation)

    def _needs_no_checks(self, fitted: Fitted, offset: Any) -> bool:
        return offset is None and not fitted.has_offset and self.on_extrapolation == "ignore"

    def _predictions(self, fitted: Fitted, X: Any, offset: Any) -> NDArray[np.float64]:
        """Rows × the head's predictions."""
        if self._needs_no_checks(fitted, offset):
            if blocks := plain_blocks(X, fitted.schema):
                return fitted.predict(blocks, None, checks.threads(self.n_jobs))
            answers = [fitted.model.predict_one(row, False) for row in few_rows(X, fitted.schema)]
            if answers and all(answer is not None for answer in answers):
                return np.array(answers)
        return fitted.predict(*fitted.inputs(X, offset, self.n_jobs, self._on_extrapolation()))

    def _predict_row(self, fitted: Fitted, row: Any, offset: Any, reduce: bool) -> Any:
        """An array, or with `reduce` the one prediction or the likeliest class's position."""
        if (
            self._needs_no_checks(fitted, offset)
            and (answer := fitted.model.predict_one(row, reduce)) is not None
        ):
            return answer
        values = fitted.predict_row(row, offset, self._on_extrapolation())
        return (float(values[0]) if len(values) == 1 else values.argmax()) if reduce else values

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags

    def extrapolation(self, X: Any) -> NDArray[np.float64]:
        """A score for each row. Above 1 is outside what the model has seen.

        It rests on the local density of the training rows, so holes in the data and unusual
        combinations of ordinary values score high too.
        """
        fitted = self._state()
        if is_lazy(X):
            return lazy.call(self, "extrapolation", X, lazy.Layout(name="extrapolation"))
        return fitted.extrapolation(X, self.n_jobs, by_column=False)[:, 0]

    def extrapolation_by_column(self, X: Any) -> dict[str, NDArray[np.float64]]:
        """Each row's `extrapolation`, shared among the columns that make it unusual."""
        fitted = self._state()
        shares = fitted.extrapolation(X, self.n_jobs, by_column=True)
        return dict(zip(fitted.schema.names, shares.T, strict=True))

    def summary(self, *, test: bool = True) -> Summary:
        """The model, its measures side by side and what was done to each column.

        It prints in a terminal and displays in a notebook. `test=False` hides the test rows'
        measures, as is right until a model has been chosen.
        """
        return summarise(self._state(), test=test)

    def evaluate(self, X: Any, y: Any, sample_weight: Any = None, *, offset: Any = None) -> Record:
        """The measures of `measures_`, on these rows."""
        return Observations.read(
            self._state(), X, y, self.n_jobs, sample_weight=sample_weight, offset=offset
        ).measures()

    def importance(
        self,
        X: Any,
        y: Any,
        validation: Any = None,
        *,
        sample_weight: Any = None,
        offset: Any = None,
    ) -> dict[str, float]:
        """By column, largest first: how much the loss rises when that column is shuffled.

        The unit is R², or entropy R² for classes. With roles, only the validation rows are used
        or, if there are none, the training rows. A training row is predicted by the fold that held
        it out, as long as the model has its `held_out_predictions_`.
        """
        observed = Observations.read(
            self._state(), X, y, self.n_jobs, validation, sample_weight, offset
        )
        return observed.with_held_out().importance()

    def gradient(self, X: Any, *, offset: Any = None) -> dict[str, NDArray[np.float64]]:
        """By numeric column: each prediction's exact derivative, in the user's units."""
        fitted = self._state()
        slopes, notes = fitted.model.gradient(
            *fitted.inputs(X, offset, self.n_jobs, self._on_extrapolation())
        )
        warn_of_cells(fitted.model, notes)
        slopes = fitted.head.shaped(slopes.reshape(len(slopes), -1, len(fitted.schema.names)))
        columns = enumerate(zip(fitted.schema.names, fitted.schema.kinds, strict=True))
        return {name: slopes[..., index] for index, (name, kind) in columns if kind != "levels"}

    def report(
        self,
        path: PathOrFile,
        X: Any,
        y: Any,
        validation: Any = None,
        *,
        response: Any = None,
        sample_weight: Any = None,
        offset: Any = None,
    ) -> None:
        """Write one HTML page that works offline: the summary, the plots and a live profiler.

        `response` is the class to show; of two, by default the rarer.
        Rows of weight 0 are left out.
        """
        from ogive._inspect.report import write

        observed = Observations.read(
            self._state(), X, y, self.n_jobs, validation, sample_weight, offset
        )
        write(observed.with_held_out(), path, response)

    def _report(self) -> TrainingReport:
        return self._state().summary["report"]

    @property
    def n_features_in_(self) -> int:
        return len(self._state().schema.names)

    @property
    def feature_names_in_(self) -> NDArray[np.object_]:
        return self._state().schema.feature_names()

    @property
    def encoding_(self) -> dict[str, Record]:
        """What was learnt about each column."""
        return results.encoding(self._state())

    @property
    def n_iter_(self) -> int:
        return len(self._report()["history"]["objective"])

    @property
    def stop_reason_(self) -> str:
        return self._report()["stop_reason"]

    @property
    def history_(self) -> dict[str, NDArray[np.float64]]:
        """Curves of the mean loss on standardised data, with an entry for each iteration."""
        return results.history(self._state())

    @property
    def measures_(self) -> dict[str, Record]:
        """Measures of fit, as `measures_[role][name]`."""
        return measures.by_role(self._state().summary["measures"])

    @property
    def held_out_predictions_(self) -> NDArray[np.float64]:
        """For each row of X, its prediction by a model that it neither trained nor steered.

        Shaped as `predict`, or for classes as `predict_proba`, with NaN for a row that was never
        held out. They are kept in memory, and are never saved or pickled.
        """
        fitted = self._state()
        if fitted.held_out is None:
            raise AttributeError(
                "held_out_predictions_ exist only after a fit in memory. They are not saved or "
                "pickled, and end when the model goes on learning"
            )
        return fitted.head.shaped(fitted.held_out.predictions(fitted.head.n_predictions))

    @property
    def members_(self) -> list[Record]:
        """What was fitted and how it is weighted, heaviest first."""
        members = self._state().summary["members"]
        return [{**member, "hidden": layers.describe(member["hidden"])} for member in members]

    @property
    def weights_(self) -> NDArray[np.float64]:
        """The flat weights, as in `Network`, of the network or a committee's heaviest one."""
        networks = self._state().model.leading_member()["networks"]
        return np.concatenate([network["weights"] for network in networks])

    @property
    def alpha_(self) -> float:
        """The weight decay that was used; under evidence, that on the links from the inputs."""
        return float(self._report()["alpha"])

    @property
    def effective_parameters_(self) -> float:
        posterior = results.required(self._report()["posterior"], "alpha='evidence'")
        return float(posterior["effective_parameters"])
