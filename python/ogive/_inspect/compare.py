"""The networks and their rivals, on the same folds."""

import time
import warnings
from collections.abc import Mapping
from numbers import Integral
from typing import Any, NamedTuple

import narwhals.stable.v2 as nw
import numpy as np
from numpy.typing import NDArray
from sklearn.base import clone, is_classifier, is_regressor
from sklearn.utils import _safe_indexing
from sklearn.utils.parallel import Parallel, delayed
from sklearn.utils.validation import has_fit_parameter

from ogive import _core
from ogive._common import checks
from ogive._common.mappings import ByName
from ogive._common.messages import counted
from ogive._common.progress import progress
from ogive._heads.base import Head
from ogive._input import tables, text, validation, vectors
from ogive._input.arguments import Arguments
from ogive._input.encoding import used_kinds
from ogive._input.read import read_table
from ogive._input.responses import GivenResponses, Responses
from ogive._inspect.comparison import Comparison
from ogive._inspect.tasks import Classification, Regression, Task
from ogive.errors import DataError, SettingError

# Whole numbers with at most this many values are taken for classes.
_FEW_VALUES = 10


def _named(models: Any) -> ByName:
    if isinstance(models, Mapping):
        named = {str(name): model for name, model in models.items()}
    else:
        named = {}
        for each in (
            models if isinstance(models, list | tuple) else [] if models is None else [models]
        ):
            name, model = each if isinstance(each, tuple) else (type(each).__name__, each)
            named[f"{name} {len(named) + 1}" if name in named else str(name)] = model
    if strays := [
        name
        for name, model in named.items()
        if isinstance(model, type) or not hasattr(model, "fit")
    ]:
        raise SettingError(f"models must be scikit-learn estimators, and {strays[0]!r} is not one")
    return named


class _Choice(NamedTuple):
    task: Task
    # For the heading, if the task is a guess that may be wrong.
    remark: str = ""


def _choose_task(task: str, y: Any, rows: int, models: list[Any]) -> _Choice:
    if task != "auto":
        return _Choice(Classification() if task == "classification" else Regression())
    tagged = [model for model in models if hasattr(model, "__sklearn_tags__")]
    if any(map(is_classifier, tagged)) != any(map(is_regressor, tagged)):
        return _Choice(Classification() if any(map(is_classifier, tagged)) else Regression())
    if len(shape := getattr(y, "shape", None) or np.shape(y)) == 2 and shape[1] > 1:
        return _Choice(Regression())
    values = vectors.labels(y, "y", rows).coded.values
    series = vectors.as_series(y)
    is_declared = series is not None and series.dtype in (nw.Categorical, nw.Enum)
    if not is_declared and len(values) > _FEW_VALUES and all(map(text.is_plain_number, values)):
        return _Choice(Regression())
    if (series is not None and not series.dtype.is_numeric() and series.dtype != nw.Object) or any(
        isinstance(each, str | bool) for each in values
    ):
        return _Choice(Classification())
    is_few = 1 < len(values) <= min(max(rows // 3, 2), _FEW_VALUES) and all(
        float(each).is_integer() for each in values
    )
    if not is_few:
        return _Choice(Regression())
    remark = (
        "\ny has few whole values, which are taken as classes; task='regression' takes them as "
        "numbers."
    )
    return _Choice(Classification(), remark if len(values) > 2 else "")


def _rows(values: Any, rows: NDArray[Any]) -> Any:
    frame = tables.as_frame(values)
    return (
        _safe_indexing(values, rows.astype(np.intp))
        if frame is None
        else frame[rows.astype(np.intp)].to_native()
    )


def _trial(
    task: Task, model: Any, X: Any, y: NDArray[Any], groups: Any, fold: Any
) -> NDArray[np.float64] | str:
    """The time to fit and then the mean losses, or the reason for failure."""
    train, held_out = fold
    try:
        # A level that is new to one fold, say, is not worth a warning.
        with warnings.catch_warnings(action="ignore"):
            model = clone(model)
            start = time.perf_counter()
            model = task.scorable(model)
            extras = (
                {"groups": groups[train]}
                if groups is not None and has_fit_parameter(model, "groups")
                else {}
            )
            model.fit(_rows(X, train), y[train], **extras)
            seconds = time.perf_counter() - start
            losses = task.losses(model, _rows(X, held_out), y, held_out)
    except Exception as failure:
        return f"{type(failure).__name__}: {str(failure).strip().partition(chr(10))[0]}"
    result = np.append(seconds, losses)
    return result if np.isfinite(result).all() else "its predictions are not all finite"


def compare(
    X: Any,
    y: Any,
    models: Any = None,
    *,
    cv: Any = 5,
    groups: Any = None,
    task: str = "auto",
    include: Any = None,
    n_jobs: int | None = None,
    random_state: Any = None,
    verbose: bool | int | str = "auto",
) -> Comparison:
    """Cross-validate the mean, the default network, an RBF network and the baselines side by side.

    Parameters
    ----------
    models : dict or list of scikit-learn estimators
        To add. They get X as it is.
    cv : int or splitter
        With a count, repeated rows and `groups` stay together, and classes are spread evenly. A
        splitter's folds are used as they are.
    task : {"auto", "regression", "classification"}
        "auto" takes text, booleans and up to ten whole values that repeat as classes.
    include : list of names
        The built-in models to fit, beside the mean. None is all.
    n_jobs : int or None
        For joblib, which runs fits side by side. Each network uses the cores that it is given.
    """
    checks.choice("task", task, ("auto", "regression", "classification"))
    added = _named(models)
    seed = checks.seed(random_state)
    # The task can be chosen only once y is known to be there, and X's rows are counted.
    chosen: list[_Choice] = []

    def read_y(given: GivenResponses) -> Responses[Head]:
        chosen.append(_choose_task(task, y, given.parts[0].rows, list(added.values())))
        return chosen[0].task.reader.read(given)

    data = read_table("compare", Arguments(X, y, groups=groups), read_y)
    kind, remark = chosen[0]
    request = data.request
    vectors.reject_rows(
        ~np.isfinite(request.y.sum(axis=1)),
        "y",
        "missing (NaN) or infinite value",
        "Drop those rows",
    )
    with data.naming_all_bad_columns():
        used_kinds(_core.Design.learn(request.tables[0], request.names, request.y, None))
    target = kind.target(data.head, request.y)
    folds: list[Any]
    if isinstance(cv, Integral):
        folds = _core.folds(
            request.tables[0],
            request.y,
            request.n_classes,
            request.groups,
            request.time,
            checks.count("cv", cv, 2, 1_000),
            seed,
        )
        if unscored := len(target) - sum(len(held_out) for _, held_out in folds):
            remark += (
                f"\nNot scored: {counted(unscored, 'row')}, to keep a class of one row or group "
                "in training, or a group whole."
            )
    elif hasattr(cv, "split"):
        folds = validation.folds(cv, X, target, groups)
    else:
        raise SettingError(f"cv must be a number of folds or a splitter, not {cv!r}")
    if len(folds) < 2:
        raise DataError(
            "a comparison needs two folds or more, and there are too few rows or groups"
        )

    contenders = kind.built_in(seed)
    if include is not None:
        names = [
            checks.choice("a name in include", name, contenders)
            for name in ([include] if isinstance(include, str) else include)
        ]
        contenders = {name: contenders[name] for name in ("mean", *names)}
    contenders |= {
        f"{name} (added)" if name in contenders else name: model for name, model in added.items()
    }
    pairs = [(name, fold) for name in contenders for fold in folds]
    trials: dict[str, list[Any]] = {name: [] for name in contenders}
    with progress(verbose) as show:
        tasks = (
            delayed(_trial)(kind, contenders[name], X, target, request.groups, fold)
            for name, fold in pairs
        )
        for done, result in enumerate(
            Parallel(checks.threads(n_jobs), return_as="generator")(tasks)
        ):
            trials[pairs[done][0]].append(result)
            if show:
                show((done + 1) / len(pairs))
    failures = {
        name: reason
        for name, own in trials.items()
        for reason in reversed(own)
        if isinstance(reason, str)
    }
    scored = {name: np.array(own) for name, own in trials.items() if name not in failures}
    return Comparison(
        kind.metric(target),
        {name: kind.errors(each[:, 1:], folds) for name, each in scored.items()},
        {name: float(each[:, 0].mean()) for name, each in scored.items()},
        failures,
        float(np.mean([len(held_out) / len(train) for train, held_out in folds])),
        f"{len(folds)} folds of {len(target):,} rows, for {', '.join(data.head.titles)}.{remark}",
    )
