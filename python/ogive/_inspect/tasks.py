"""What differs between comparing regressors and comparing classifiers."""

from abc import ABC, abstractmethod
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.dummy import DummyClassifier, DummyRegressor

from ogive import baselines
from ogive._common.mappings import ByName
from ogive._estimators.neural import NeuralClassifier, NeuralRegressor
from ogive._estimators.radial import RBFClassifier, RBFRegressor
from ogive._heads.base import Head, ResponseReader
from ogive._heads.classes import ClassHead, ClassReader
from ogive._heads.numeric import NumericReader

# In a fold with fewer rows, RMSE is biased towards the mean absolute error.
_FEW_ROWS = 5


def _regressors() -> ByName:
    return {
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


def _seeded(models: ByName, seed: int) -> ByName:
    return {name: model.set_params(random_state=seed) for name, model in models.items()}


class Task(ABC):
    """The models to compare, and how they are scored."""

    reader: ResponseReader

    @abstractmethod
    def built_in(self, seed: int) -> ByName:
        """The mean, and then ogive's own models."""

    @abstractmethod
    def target(self, head: Head, y: NDArray[np.float64]) -> NDArray[Any]:
        """From y as the core takes it, to y as any scikit-learn estimator does."""

    def scorable(self, model: Any) -> Any:
        """The model, wrapped if it lacks what `losses` asks of it."""
        return model

    @abstractmethod
    def losses(self, model: Any, X: Any, target: NDArray[Any], held_out: NDArray[Any]) -> Any:
        """Each response's mean loss. X has just the held-out rows, and `target` has all."""

    @abstractmethod
    def errors(self, losses: NDArray[np.float64], folds: list[Any]) -> NDArray[np.float64]:
        """From folds × responses, to an error for each fold."""

    @abstractmethod
    def metric(self, target: NDArray[Any]) -> str:
        """The name of that error."""


class Regression(Task):
    """By RMSE. With several responses, each is in its own standard deviations."""

    reader = NumericReader()

    def built_in(self, seed: int) -> ByName:
        networks = {
            "network": NeuralRegressor(verbose=False),
            "RBF network": RBFRegressor(verbose=False),
        }
        return {"mean": DummyRegressor()} | _seeded(networks | _regressors(), seed)

    def target(self, head: Head, y: NDArray[np.float64]) -> NDArray[Any]:
        return y[:, 0] if y.shape[1] == 1 else y

    def losses(self, model: Any, X: Any, target: NDArray[Any], held_out: NDArray[Any]) -> Any:
        actual = target[held_out]
        misses = np.reshape(model.predict(X), actual.shape) - actual
        if target.ndim > 1:
            spreads = target.std(axis=0)
            misses = misses / np.where(spreads > 0, spreads, 1)
        return (misses**2).mean(axis=0)

    def errors(self, losses: NDArray[np.float64], folds: list[Any]) -> NDArray[np.float64]:
        """For tiny folds the root is replaced by its tangent at the pooled mean square, so that
        the values average to the pooled RMSE."""
        roots = np.sqrt(losses)
        if min(len(held_out) for _, held_out in folds) < _FEW_ROWS:
            pooled = np.sqrt(losses.mean(axis=0))
            roots = (pooled + losses / np.where(pooled > 0, pooled, 1)) / 2
        return np.asarray(roots.mean(axis=1))

    def metric(self, target: NDArray[Any]) -> str:
        return "RMSE/sd" if target.ndim > 1 else "RMSE"


class Classification(Task):
    """By log loss."""

    reader = ClassReader()

    def built_in(self, seed: int) -> ByName:
        networks = {
            "network": NeuralClassifier(verbose=False),
            "RBF network": RBFClassifier(verbose=False),
        }
        rivals: ByName = {
            name: baselines.Discriminant(regressor) for name, regressor in _regressors().items()
        }
        rivals["linear"] = baselines.LogisticRegression()
        rivals["CART"] = baselines.CARTClassifier()
        rivals["GAM"] = baselines.GAMClassifier()
        return {"mean": DummyClassifier()} | _seeded(networks | rivals, seed)

    def target(self, head: Head, y: NDArray[np.float64]) -> NDArray[Any]:
        assert isinstance(head, ClassHead)
        labels: NDArray[Any] = head.classes[y[:, 0].astype(int)]
        # scikit-learn takes no objects but text as labels.
        return labels.astype(str) if labels.dtype == object else labels

    def scorable(self, model: Any) -> Any:
        if hasattr(model, "predict_proba"):
            return model
        from sklearn.calibration import CalibratedClassifierCV

        return CalibratedClassifierCV(model)

    def losses(self, model: Any, X: Any, target: NDArray[Any], held_out: NDArray[Any]) -> Any:
        is_actual = target[held_out][:, None] == model.classes_
        probabilities = (model.predict_proba(X) * is_actual).sum(axis=1)
        return -np.log(np.maximum(probabilities, 1e-15)).mean()

    def errors(self, losses: NDArray[np.float64], folds: list[Any]) -> NDArray[np.float64]:
        return losses[:, 0]

    def metric(self, target: NDArray[Any]) -> str:
        return "Log loss"
