"""A fit over partitions: a first pass finds the schema and the head; the core does the rest."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from numbers import Real
from typing import Any

import numpy as np

from ogive import _core
from ogive._common import checks
from ogive._dask import source
from ogive._dask.reading import PartitionReader, Survey, count_groups
from ogive._dask.source import Partition
from ogive._dask.store import Store
from ogive._estimators.fitted import Fitted
from ogive._heads.base import ResponseReader
from ogive._input import suspects, text, validation
from ogive._input.arguments import Arguments
from ogive._input.encoding import learnt_schema
from ogive._input.problems import Problem
from ogive._input.request import ColumnSettings
from ogive._input.tables import Schema
from ogive.errors import DataError, SettingError


def takes(given: Arguments, settings: _core.Settings) -> bool:
    """Whether X is to be fitted in partitions. A file falls back on memory for what those lack."""
    is_lazy = source.is_lazy(given.X)
    if not is_lazy and not source.is_large_file(given.X):
        return False
    lacking = settings.needs_memory
    if not lacking and hasattr(given.validation, "get_n_splits"):
        lacking = "a splitter as validation"
    if not lacking and given.time is not None:
        lacking = "time"
    if lacking and is_lazy:
        raise SettingError(
            f"{lacking} needs the rows in memory, not a Dask collection; pass X.compute(), or a "
            "sample"
        )
    return not lacking


def _partitions(given: Arguments) -> list[Partition]:
    """Those of X, and then those of any validation pair."""
    arguments = {
        "y": given.y,
        "sample_weight": given.sample_weight,
        "validation": None if given.validation is False else given.validation,
        "groups": given.groups,
        "offset": given.offset,
    }
    if not (pair := validation.as_pair(given.validation)):
        return source.cut(given.X, arguments)
    if given.offset is not None:
        raise SettingError(validation.PAIR_HAS_NO_OFFSET)
    validation.check_pair(pair)
    weight = None if given.sample_weight is None else 1.0
    extra = dict.fromkeys(arguments) | {"y": pair.y, "sample_weight": weight, "is_validation": True}
    return source.cut(given.X, arguments | {"validation": None}) + source.cut(pair.X, extra)


def _hold_out_groups(store: Store, fraction: float, seed: int) -> tuple[int, ...]:
    """Buckets of groups, taken in random order for as long as that comes nearer to the fraction."""
    rows = sum(map(np.array, store.scan(count_groups)), np.zeros(_core.GROUP_BUCKETS))
    order = np.random.default_rng(seed).permutation(np.flatnonzero(rows))
    if len(order) < 2:
        raise DataError(f"there are too few rows or groups to hold out {fraction} of them")
    count = 1 + np.abs(rows[order].cumsum()[:-1] - fraction * rows.sum()).argmin()
    return tuple(order[:count].tolist())


def _merged(surveys: Iterator[Survey | None]) -> Survey:
    """Also refuses columns whose type differs between partitions, and numbers held as text."""
    total = None
    for survey in filter(None, surveys):
        if total is None:
            total = survey
        else:
            total.extend(survey)
    if total is None or not total.sketch:
        raise DataError("there is no training row with a weight above zero")
    for name, kind in zip(total.schema.names, total.schema.kinds, strict=True):
        if kind == "levels" and name in total.numbers:
            total.inspection.problems[name] = Problem(
                f"column {name!r} holds numbers in some partitions and text in others",
                "Give such a column one type",
                text.markers(total.inspection.tallies[name].counts),
            )
    total.inspection.conclude()
    return total


def fit(
    estimator: Any,
    settings: _core.Settings,
    given: Arguments,
    responses: ResponseReader,
    column_settings: Callable[[Schema], ColumnSettings],
    show: Callable[[float], None] | None,
) -> Fitted:
    name = type(estimator).__name__
    has_groups = given.groups is not None
    with Store(given.X, _partitions(given), checks.threads(estimator.n_jobs)) as store:
        reader = PartitionReader(name, settings, len(store.partitions), responses)
        if has_groups and given.validation is not False and isinstance(given.validation, Real):
            fraction = validation.fraction(given.validation)
            reader = replace(reader, held_out=_hold_out_groups(store, fraction, settings.seed))
        found = _merged(store.scan(reader.survey))
        # A Dask column's categories are those of its empty sample.
        head, responses = found.responses.conclude(getattr(given.y, "_meta", given.y))
        by_column = column_settings(found.schema)
        settings = settings.for_columns(by_column.mask, sorted(found.identifiers))
        reader = replace(reader, schema=found.schema, responses=responses)
        store.sum_table = reader.sum_table
        store.pack_table = reader.pack_table
        model, summary = _core.fit_partitions(
            store, settings, found.schema.names, by_column.centres, has_groups, found.sketch, show
        )
    suspects.warn_of(found.suspects.conclude(), head.titles)
    del summary["notes"]
    schema = learnt_schema(found.schema, model, found.inspection, found.first_row)
    return Fitted(name, model, schema, head, given.offset is not None, summary)
