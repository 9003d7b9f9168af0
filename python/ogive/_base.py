"""What every estimator is: parameters, and one fitted value."""

from typing import Generic, TypeVar

from sklearn.exceptions import NotFittedError

from ogive._sklearn import BaseEstimator

State = TypeVar("State")


class Base(BaseEstimator, Generic[State]):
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
