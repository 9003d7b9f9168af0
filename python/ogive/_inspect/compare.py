"""The networks and their rivals, on the same folds."""

import time
import warnings
from collections.abc import Mapping
from numbers import Integral
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
from numpy.typing import NDArray
from sklearn.base import clone, is_classifier, is_regressor
from sklearn.utils import _safe_indexing
from sklearn.utils.parallel import Parallel, delayed
from sklearn.utils.validation import has_fit_parameter

from ogive import _core, baselines
from ogive._common import checks
from ogive._common.messages import counted
from ogive._common.progress import progress
from ogive._estimators.fitted import used_kinds
from ogive._estimators.neural import NeuralClassifier, NeuralRegressor
from ogive._estimators.radial import RBFClassifier, RBFRegressor
from ogive._input import tables, text, validation, vectors
from ogive._input.request import Reader
from ogive._inspect.comparison import Comparison
from ogive.errors import DataError, SettingError

# Whole numbers with at most this many values are taken for classes.
_FEW_VALUES = 10
# In a fold with fewer rows, RMSE is biased towards the mean absolute error.
_FEW_ROWS = 5


def _built_in(is_classes: bool, seed: int) -> dict[str, Any]:
    from sklearn.dummy import DummyClassifier, DummyRegressor

    regressors: dict[str, Any] = {
        "linear": baselines.LinearRegression(),
        "PCR": baselines.PCR(),
        "PLS": baselines.PLS(),
        "stepwise": baselines.Stepwise(),
        "CART": baselines.CART(),
        "GAM": baselines.GAM(),
        "MARS": baselines.MARS(),
        "projection pursuit": baselines.ProjectionPursuit(),
        "nonlinear PLS": baselines.NonlinearPLS(),
    }
    models: dict[str, Any] = {
        "network": NeuralRegressor(verbose=False),
        "RBF network": RBFRegressor(verbose=False),
    } | regressors
    if is_classes:
        own = {
            "linear": baselines.LogisticRegression(),
            "CART": baselines.CARTClassifier(),
            "GAM": baselines.GAMClassifier(),
        }
        models = {
            "network": NeuralClassifier(verbose=False),
            "RBF network": RBFClassifier(verbose=False),
        }
        models |= {
            name: own[name] if name in own else baselines.Discriminant(each)
            for name, each in regressors.items()
        }
    seeded = {name: model.set_params(random_state=seed) for name, model in models.items()}
    return {"mean": DummyClassifier() if is_classes else DummyRegressor()} | seeded


def _named(models: Any) -> dict[str, Any]:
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


def _is_classes(task: str, y: Any, rows: int, models: list[Any]) -> tuple[bool, str]:
    """With a remark if that is a guess."""
    if task != "auto":
        return task == "classification", ""
    tagged = [model for model in models if hasattr(model, "__sklearn_tags__")]
    if any(map(is_classifier, tagged)) != any(map(is_regressor, tagged)):
        return any(map(is_classifier, tagged)), ""
    if len(shape := getattr(y, "shape", None) or np.shape(y)) == 2 and shape[1] > 1:
        return False, ""
    values = vectors.labels(y, "y", rows)[0].values
    series = vectors.as_series(y)
    is_declared = series is not None and series.dtype in (nw.Categorical, nw.Enum)
    if not is_declared and len(values) > _FEW_VALUES and all(map(text.is_plain_number, values)):
        return False, ""
    if (series is not None and not series.dtype.is_numeric() and series.dtype != nw.Object) or any(
        isinstance(each, str | bool) for each in values
    ):
        return True, ""
    is_few = 1 < len(values) <= min(max(rows // 3, 2), _FEW_VALUES) and all(
        float(each).is_integer() for each in values
    )
    return (
        is_few,
        "\ny has few whole values, which are taken as classes; task='regression' takes them as "
        "numbers." * (is_few and len(values) > 2),
    )


def _rows(values: Any, rows: NDArray[Any]) -> Any:
    frame = tables.as_frame(values)
    return (
        _safe_indexing(values, rows.astype(np.intp))
        if frame is None
        else frame[rows.astype(np.intp)].to_native()
    )


def _trial(
    model: Any, X: Any, y: NDArray[Any], groups: Any, fold: Any, scales: Any
) -> NDArray[np.float64] | str:
    """The time to fit and the mean losses, or the reason for failure. Classes have no `scales`."""
    train, held_out = fold
    try:
        # A level that is new to one fold, say, is no news about the table.
        with warnings.catch_warnings(action="ignore"):
            model = clone(model)
            start = time.perf_counter()
            if scales is None and not hasattr(model, "predict_proba"):
                from sklearn.calibration import CalibratedClassifierCV

                model = CalibratedClassifierCV(model)
            extras = (
                {"groups": groups[train]}
                if groups is not None and has_fit_parameter(model, "groups")
                else {}
            )
            model.fit(_rows(X, train), y[train], **extras)
            seconds = time.perf_counter() - start
            fresh = _rows(X, held_out)
            actual = y[held_out]
            if scales is None:
                given = (model.predict_proba(fresh) * (actual[:, None] == model.classes_)).sum(
                    axis=1
                )
                losses = -np.log(np.maximum(given, 1e-15)).mean()
            else:
                misses = (np.reshape(model.predict(fresh), actual.shape) - actual) / scales
                losses = (misses**2).mean(axis=0)
    except Exception as failure:
        return f"{type(failure).__name__}: {str(failure).strip().partition(chr(10))[0]}"
    result = np.append(seconds, losses)
    return result if np.isfinite(result).all() else "its predictions are not all finite"


def _rmses(squares: NDArray[np.float64], folds: list[Any]) -> NDArray[np.float64]:
    """From mean squares, by fold and response. For tiny folds the root is replaced by its tangent
    at the pooled mean square, so that the values average to the pooled RMSE."""
    roots = np.sqrt(squares)
    if min(len(held_out) for _, held_out in folds) < _FEW_ROWS:
        pooled = np.sqrt(squares.mean(axis=0))
        roots = (pooled + squares / np.where(pooled > 0, pooled, 1)) / 2
    return np.asarray(roots.mean(axis=1))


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
    reader = Reader("compare", X, y, None, None, None)
    added = _named(models)
    seed = checks.seed(random_state)
    is_classes, remark = _is_classes(task, y, reader.table.rows, list(added.values()))
    outputs = reader.read_classes(None, None) if is_classes else reader.read_numbers()
    request = reader.finish(outputs, groups, None)
    vectors.reject_rows(
        ~np.isfinite(request.y.sum(axis=1)),
        "y",
        "missing (NaN) or infinite value",
        "Drop those rows",
    )
    with reader.naming_all_bad_columns():
        used_kinds(_core.Design.learn(request.tables[0], request.names, request.y, None))
    target = request.y[:, 0] if request.y.shape[1] == 1 else request.y
    target = target if outputs.classes is None else outputs.classes[target.astype(int)]
    if target.dtype == object:
        # scikit-learn takes no objects but text as labels.
        target = target.astype(str)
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

    contenders = _built_in(is_classes, seed)
    if include is not None:
        names = [
            checks.choice("a name in include", name, contenders)
            for name in ([include] if isinstance(include, str) else include)
        ]
        contenders = {name: contenders[name] for name in ("mean", *names)}
    contenders |= {
        f"{name} (added)" if name in contenders else name: model for name, model in added.items()
    }
    several = request.y.shape[1] > 1
    scales = (
        None
        if is_classes
        else np.where(target.std(axis=0) > 0, target.std(axis=0), 1)
        if several
        else 1
    )
    pairs = [(name, fold) for name in contenders for fold in folds]
    trials: dict[str, list[Any]] = {name: [] for name in contenders}
    with progress(verbose) as show:
        tasks = (
            delayed(_trial)(contenders[name], X, target, request.groups, fold, scales)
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
        "Log loss" if is_classes else "RMSE/sd" if several else "RMSE",
        {
            name: each[:, 1] if is_classes else _rmses(each[:, 1:], folds)
            for name, each in scored.items()
        },
        {name: float(each[:, 0].mean()) for name, each in scored.items()},
        failures,
        float(np.mean([len(held_out) / len(train) for train, held_out in folds])),
        f"{len(folds)} folds of {len(target):,} rows, for {', '.join(outputs.titles)}.{remark}",
    )
