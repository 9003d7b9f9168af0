"""Opening a saved model."""

from typing import Any

import numpy as np

from ogive import _core
from ogive._dynamic.black_box import NARX, RecurrentRegressor
from ogive._dynamic.equation import Function
from ogive._dynamic.fitted import FittedDynamic
from ogive._dynamic.hybrid import HybridRegressor
from ogive._estimators.fitted import Fitted
from ogive._estimators.neural import NeuralClassifier, NeuralRegressor
from ogive._estimators.radial import RBFClassifier, RBFRegressor
from ogive._io import notes as _notes
from ogive._io import streams, values
from ogive._io.streams import PathOrFile
from ogive.errors import FileError, SettingError

_TABLE_KINDS = (NeuralRegressor, NeuralClassifier, RBFRegressor, RBFClassifier)
_DYNAMIC_KINDS = (NARX, RecurrentRegressor, HybridRegressor)


def load(
    path: PathOrFile,
    equation: Function | None = None,
    *,
    derivative: Function | None = None,
) -> Any:
    """The estimator that `save` wrote, from a path or an open binary file. Nothing in it is run.

    A hybrid model's `equation`, and any `derivative`, are code: pass them again.
    """
    with streams.reading(path) as file:
        content = streams.read_up_to(file, len(_core.MAGIC))
        content += file.read() if content == _core.MAGIC else b""
    model, text, version = _core.from_bytes(content)
    try:
        notes = _notes.read(text, version)
        fitted: Fitted | FittedDynamic
        if isinstance(model, _core.Model):
            kinds: tuple[type[Any], ...] = _TABLE_KINDS
            fitted = Fitted.of_notes(model, notes)
        else:
            kinds = _DYNAMIC_KINDS
            fitted = FittedDynamic.of_notes(model, notes, equation, derivative)
        kind = {kind.__name__: kind for kind in kinds}[notes["class"]]
        parameters = values.unpack(notes["parameters"])
        if kind is HybridRegressor:
            parameters |= {"equation": equation, "derivative": derivative}
        estimator = kind(**parameters)
        saved = np.array(notes.get("fingerprint") or [], float)
    except (
        ArithmeticError,
        AttributeError,
        LookupError,
        RecursionError,
        TypeError,
        ValueError,
    ) as error:
        raise FileError(
            f"the model file has been altered or damaged: its notes cannot be read ({error!r})"
        ) from error
    if kind is HybridRegressor and not callable(equation):
        raise SettingError(
            "a file holds no code, so pass this hybrid model's: load(path, equation)"
        )
    if isinstance(fitted, FittedDynamic) and fitted.equation and saved.size:
        given = fitted.equation.fingerprint() or []
        if np.shape(given) != saved.shape or not np.allclose(given, saved, 1e-6, 0, True):
            raise SettingError(
                "this equation gives other values than the one that the model was fitted with"
            )
    if kind is not HybridRegressor and (equation or derivative):
        raise SettingError(f"an equation cannot take effect: the file holds a {kind.__name__}")
    estimator._fitted = fitted
    return estimator
