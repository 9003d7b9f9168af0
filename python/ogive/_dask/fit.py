"""A fit over partitions: the first pass finds the columns and classes; the core does the rest."""

from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import replace
from numbers import Real
from typing import Any

import numpy as np

from ogive import _core
from ogive._common import checks
from ogive._dask import source
from ogive._dask.reading import PartitionReader, Survey, count_groups
from ogive._dask.store import Store
from ogive._estimators.fitted import Fitted, learnt_schema
from ogive._input import labels, suspects, text, validation
from ogive._input.problems import Problem
from ogive._input.request import Known
from ogive._input.tables import Block, Schema
from ogive.errors import DataError, SettingError


def takes(X: Any, settings: dict[str, Any], by_row: dict[str, Any], *, continues: bool) -> bool:
    """Whether X is to be fitted in partitions. A file falls back on memory for what those lack."""
    is_lazy = source.is_lazy(X)
    if not is_lazy and not source.is_large_file(X):
        return False
    lacking = {
        "partial_fit": settings["partial"],
        "warm_start": continues,
        "boost": settings["boost"],
        "projection": settings["projection"],
        "a splitter as validation": hasattr(by_row["validation"], "get_n_splits"),
        "time": by_row["time"] is not None,
    }
    for name, is_asked in lacking.items():
        if is_asked and is_lazy:
            raise SettingError(
                f"{name} needs the rows in memory, not a Dask collection; pass X.compute(), or a "
                "sample"
            )
    return not any(lacking.values())


def _partitions(X: Any, arguments: dict[str, Any]) -> list[dict[str, Any]]:
    if not (pair := validation.as_pair(arguments["validation"])):
        return source.cut(X, arguments)
    if arguments["offset"] is not None:
        raise SettingError(validation.PAIR_HAS_NO_OFFSET)
    validation.check_pair(pair)
    weight = None if arguments["sample_weight"] is None else 1.0
    extra = dict.fromkeys(arguments) | {
        "y": pair[1],
        "sample_weight": weight,
        "is_validation": True,
    }
    return source.cut(X, arguments | {"validation": None}) + source.cut(pair[0], extra)


def _hold_out_groups(store: Store, fraction: float, seed: int) -> tuple[int, ...]:
    """Buckets of groups, taken in random order for as long as that comes nearer to the fraction."""
    rows = sum(map(np.array, store.scan(count_groups)), np.zeros(_core.GROUP_BUCKETS))
    order = np.random.default_rng(seed).permutation(np.flatnonzero(rows))
    if len(order) < 2:
        raise DataError(f"there are too few rows or groups to hold out {fraction} of them")
    count = 1 + np.abs(rows[order].cumsum()[:-1] - fraction * rows.sum()).argmin()
    return tuple(order[:count].tolist())


def _merged(surveys: Iterator[Survey | None]) -> Survey:
    """Also objects to columns whose type differs between partitions, or is in disguise."""
    total = None
    for survey in filter(None, surveys):
        if total is None:
            total = survey
            continue
        if survey.schema.names != total.schema.names:
            raise DataError("the partitions of X have different columns")
        pairs = zip(total.schema.kinds, survey.schema.kinds, strict=True)
        total.schema = replace(
            total.schema, kinds=["levels" if "levels" in pair else "numeric" for pair in pairs]
        )
        total.inspection.extend(survey.inspection, total.rows)
        if total.suspects and survey.suspects:
            total.suspects.extend(survey.suspects, total.rows)
        total.rows += survey.rows
        total.sketch = _core.merge_sketches(total.sketch, survey.sketch)
        total.numbers |= survey.numbers
        total.identifiers &= survey.identifiers
        total.first_row = total.first_row or survey.first_row
        total.classes = dict(Counter(total.classes) + Counter(survey.classes))
        total.dtype = total.dtype and np.result_type(total.dtype, survey.dtype)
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
    settings: dict[str, Any],
    X: Any,
    arguments: dict[str, Any],
    complete: Callable[[dict[str, Any], Schema], list[Block] | None],
    show: Callable[[float], None] | None,
) -> Fitted:
    name = type(estimator).__name__
    has_groups = arguments["groups"] is not None
    arguments = {key: values for key, values in arguments.items() if key != "time"}
    if arguments["validation"] is False:
        arguments["validation"] = None
    with Store(X, _partitions(X, arguments), checks.threads(estimator.n_jobs)) as store:
        reader = PartitionReader(name, dict(settings), len(store.partitions))
        if has_groups and isinstance(arguments["validation"], Real):
            fraction = validation.fraction(arguments["validation"])
            reader = replace(reader, held_out=_hold_out_groups(store, fraction, settings["seed"]))
        found = _merged(store.scan(reader.survey))
        outputs = found.outputs
        factors = None
        if reader.has_classes:
            classes = labels.sorted_classes(list(found.classes), found.dtype)
            # A Dask column's categories are those of its empty sample.
            order = labels.class_order(getattr(arguments["y"], "_meta", arguments["y"]), classes)
            outputs = replace(
                outputs,
                classes=classes,
                count=1 if len(classes) == 2 else len(classes),
                class_order=order,
            )
            if estimator.class_weight is not None:
                places = labels.positions(list(found.classes), classes.tolist())
                totals = np.bincount(places, list(found.classes.values()))
                factors = dict(
                    zip(
                        classes.tolist(),
                        labels.class_factors(estimator.class_weight, classes, totals),
                        strict=True,
                    )
                )
        centres = complete(settings, found.schema)
        settings["identifiers"] = sorted(found.identifiers)
        reader = replace(reader, known=Known(found.schema, outputs), class_weight=factors)
        store.sum_table = reader.sum_table
        store.pack_table = reader.pack_table
        table = (found.schema.names, centres, has_groups)
        model, summary = _core.fit_partitions(store, settings, table, found.sketch, show)
    if found.suspects:
        suspects.warn_of(found.suspects.conclude(), outputs.titles)
    del summary["notes"]
    schema = learnt_schema(found.schema, model, found.inspection, found.first_row)
    return Fitted(name, model, schema, outputs, arguments["offset"] is not None, summary)
