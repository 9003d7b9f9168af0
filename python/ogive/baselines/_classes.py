"""The baselines for a categorical response."""

import warnings
from dataclasses import dataclass
from typing import Any

import numpy as np

from ogive.baselines._base import BaselineClassifier, BaselineRegressor, Floats, Sample
from ogive.baselines._wrapped import Splines, best_tree
from ogive.errors import SettingError

# From a penalty that leaves only the classes' shares to a very light one.
_INVERSE_PENALTIES = np.logspace(-4, 3, 8)


def _log_losses(probabilities: Floats, held_out: Sample) -> Floats:
    losses: Floats = -np.log((probabilities * held_out.y).sum(axis=1))
    return losses


@dataclass(frozen=True)
class Logistic:
    """A logistic regression on some function of the matrix, or with None on the matrix itself."""

    features: Any
    model: Any
    n_classes: int

    def predict(self, x: Floats) -> Floats:
        """A class that a fold lacks keeps a tiny probability."""
        probabilities: Floats = np.full((len(x), self.n_classes), 1e-12)
        found = self.model.predict_proba(x if self.features is None else self.features(x))
        probabilities[:, self.model.classes_] += found
        probabilities /= 1 + 1e-12 * self.n_classes
        return probabilities


def _best_logistic(sample: Sample) -> Any:
    from sklearn import dummy, linear_model
    from sklearn.exceptions import ConvergenceWarning

    def fitted(part: Sample, inverse_penalty: float) -> Any:
        classes = part.y.argmax(axis=1)
        model = (
            linear_model.LogisticRegression(alpha=1 / inverse_penalty, max_iter=200)
            if np.ptp(classes)
            else dummy.DummyClassifier()
        )
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            return model.fit(part.x, classes, part.weights)

    def losses(train: Sample, held_out: Sample) -> list[Floats]:
        models = (
            Logistic(None, fitted(train, each), sample.y.shape[1]) for each in _INVERSE_PENALTIES
        )
        return [_log_losses(model.predict(held_out.x), held_out) for model in models]

    return fitted(sample, _INVERSE_PENALTIES[sample.best(losses)] if sample.folds else 1)


def _logistic_on(sample: Sample, features: Any, values: Floats) -> Logistic:
    return Logistic(
        features,
        _best_logistic(Sample(values, sample.y, sample.weights, sample.folds, sample.seed)),
        sample.y.shape[1],
    )


class LogisticRegression(BaselineClassifier):
    """Logistic regression with a ridge penalty."""

    def _fit_matrix(self, sample: Sample) -> Logistic:
        return _logistic_on(sample, None, sample.x)


class GAMClassifier(BaselineClassifier):
    """Logistic regression on a penalised cubic spline of each numeric column."""

    def _fit_matrix(self, sample: Sample) -> Logistic:
        splines = Splines(sample.x)
        return _logistic_on(sample, splines.transform, splines.transform(sample.x))


@dataclass(frozen=True)
class Leaves:
    """Each leaf gets one more row, shared as the classes are, so that no probability is zero."""

    tree: Any
    shares: Floats

    def predict(self, x: Floats) -> Floats:
        sizes = self.tree.tree_.weighted_n_node_samples[self.tree.apply(x), None]
        probabilities: Floats = (sizes * self.tree.predict(x) + self.shares) / (sizes + 1)
        return probabilities


class CARTClassifier(BaselineClassifier):
    """A tree that splits by Gini impurity, pruned by cost and complexity."""

    def _fit_matrix(self, sample: Sample) -> Leaves:
        # Gini impurity is the variance of the classes' indicators.
        shares = np.average(sample.y, axis=0, weights=sample.weights)
        return Leaves(
            best_tree(
                sample,
                lambda tree, held_out: _log_losses(
                    Leaves(tree, shares).predict(held_out.x), held_out
                ),
            ),
            shares,
        )


@dataclass(eq=False, repr=False)
class Discriminant(BaselineClassifier):
    """Flexible discriminant analysis: a regressor of the classes' indicators, whose out-of-fold
    predictions a logistic regression turns into probabilities.

    Parameters
    ----------
    regressor : one of this module's regressors
    """

    regressor: BaselineRegressor

    def _fit_matrix(self, sample: Sample) -> Logistic | None:
        if not isinstance(self.regressor, BaselineRegressor):
            raise SettingError(
                f"regressor must come from ogive.baselines, not be {self.regressor!r}"
            )
        # Of two indicators, one determines the other.
        indicators = sample.y[:, 1:] if sample.y.shape[1] == 2 else sample.y
        indicators = (indicators - indicators.mean(axis=0)) / np.sqrt(indicators.var(axis=0).mean())
        numbers = Sample(sample.x, indicators, sample.weights, sample.folds, sample.seed)
        if not sample.folds or (whole := self.regressor._fit_matrix(numbers)) is None:
            return None
        scores = Scores(whole)(sample.x)
        for train, held_out in sample.folds:
            model = self.regressor._fit_matrix(numbers.take(train))
            scores[held_out] = 0 if model is None else Scores(model)(sample.x[held_out])
        return _logistic_on(sample, Scores(whole), scores)


@dataclass(frozen=True)
class Scores:
    """A regressor's predictions, as features."""

    model: Any

    def __call__(self, x: Floats) -> Floats:
        return np.array(self.model.predict(x)).reshape(len(x), -1)
