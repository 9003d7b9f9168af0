"""What every estimator is: parameters, and one fitted value."""

from typing import Any

from sklearn.exceptions import NotFittedError

from ogive._common.sklearn import BaseEstimator
from ogive._io import streams, values
from ogive._io.savable import Savable
from ogive._io.streams import PathOrFile


class HasState[State](BaseEstimator):
    """Each method reads `_fitted` once, so a refit on another thread cannot mix two models."""

    _fitted: State

    def _state(self) -> State:
        try:
            return self._fitted
        except AttributeError:
            raise NotFittedError(
                f"This {type(self).__name__} is not fitted yet; call fit first"
            ) from None

    def __sklearn_is_fitted__(self) -> bool:
        return "_fitted" in vars(self)


class Base[Saved: Savable](HasState[Saved]):
    """An estimator that can be saved to a file."""

    def save(self, path: PathOrFile) -> None:
        """Write the whole model to one file, which `ogive.load` opens. It holds no code.

        `path` may be an open binary file. An ordinary file is replaced atomically: after any
        failure, it is still whole.
        """
        fitted = self._state()
        kind: Any = next(
            each for each in type(self).__mro__ if each.__module__.startswith("ogive.")
        )
        names = [name for name in kind._get_param_names() if name not in ("equation", "derivative")]
        parameters = values.pack({name: getattr(self, name) for name in names}, fitted.columns())
        streams.write(path, fitted.to_file({"class": kind.__name__, "parameters": parameters}))
