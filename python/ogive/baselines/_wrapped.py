"""Regressors from scikit-learn, with their complexity chosen by cross-validation."""

import warnings
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from ogive.baselines._base import BaselineRegressor, Floats, Sample

# scikit-learn's modules are imported on use, since loading them all takes a second.

_MOST_COMPONENTS = 30
_MOST_STEPS = 100
# Penalties for each row, from one that leaves only the mean to one that does nothing.
ALPHAS = np.logspace(3, -10, 27)


@dataclass(frozen=True)
class Linear:
    """Of some features of the matrix, or with None of the matrix itself."""

    features: Any
    slopes: Floats
    intercepts: Floats

    def predict(self, x: Floats) -> Floats:
        features: Floats = x if self.features is None else self.features.transform(x)
        predictions: Floats = self.intercepts + features @ self.slopes
        return predictions


def _centred(sample: Sample) -> tuple[Floats, Floats, Floats, Floats]:
    """x and y less their means and times √weight; and the means."""
    x_means, y_means = (
        np.average(each, axis=0, weights=sample.weights) for each in (sample.x, sample.y)
    )
    roots = np.sqrt(sample.weights)[:, None]
    return roots * (sample.x - x_means), roots * (sample.y - y_means), x_means, y_means


def _ridges(sample: Sample, features: Any, alphas: Any) -> list[Linear]:
    from sklearn.linear_model import ridge_regression

    if features is not None:
        sample = Sample(features.transform(sample.x), sample.y, sample.weights, [], 0)
    x, y, x_means, y_means = _centred(sample)
    # One SVD serves every penalty, as so many copies of the responses.
    penalties = np.repeat(alphas, y.shape[1]) * len(x)
    slopes = ridge_regression(x, np.tile(y, len(alphas)), penalties, solver="svd").reshape(
        len(alphas), y.shape[1], -1
    )
    return [Linear(features, each.T, y_means - each @ x_means) for each in slopes]


def _best_ridge(sample: Sample, features: Any) -> Linear:
    def losses(train: Sample, held_out: Sample) -> Iterator[Floats]:
        x = held_out.x if features is None else features.transform(held_out.x)
        return (
            held_out.squared_errors(each.intercepts + x @ each.slopes)
            for each in _ridges(train, features, ALPHAS)
        )

    return _ridges(sample, features, [ALPHAS[sample.best(losses)]])[0]


class LinearRegression(BaselineRegressor):
    """Least squares with a ridge penalty, which may be next to none."""

    def _fit_matrix(self, sample: Sample) -> Linear:
        return _best_ridge(sample, None)


class Splines:
    """Each input, and for one with many values cubic B-splines summed twice over. A ridge penalty
    on those is one on second differences, so it shrinks towards a straight line."""

    def __init__(self, x: Floats) -> None:
        from sklearn.preprocessing import SplineTransformer

        distinct = [np.unique(column) for column in x.T]
        self._curved = [index for index, values in enumerate(distinct) if len(values) > 4]
        count = int(np.clip(min(len(x) // 15, 1_500 // x.shape[1]), 3, 20))
        knots = np.transpose(
            [np.quantile(distinct[index], np.linspace(0, 1, count)) for index in self._curved]
        )
        self._splines = (
            SplineTransformer(knots=knots, extrapolation="linear").fit(x[:, self._curved])
            if self._curved
            else None
        )
        # Each column bends at one knot, and has its straight part taken out.
        bends = np.tril(np.ones((count + 2, count + 2)))
        line = np.vander(np.arange(count + 2), 2)
        bends = (bends @ bends)[:, 2:]
        self._bends = (bends - line @ np.linalg.lstsq(line, bends, rcond=None)[0]) * count**-1.5

    def transform(self, x: Floats) -> Floats:
        if self._splines is None:
            return x
        basis = self._splines.transform(x[:, self._curved]).reshape(len(x), len(self._curved), -1)
        return np.hstack([x, (basis @ self._bends).reshape(len(x), -1)])


class GAM(BaselineRegressor):
    """A generalised additive model: a penalised cubic spline of each numeric column."""

    def _fit_matrix(self, sample: Sample) -> Linear:
        return _best_ridge(sample, Splines(sample.x))


class _Nested(BaselineRegressor):
    def _nested(self, sample: Sample) -> list[Linear]:
        """From the mean alone upwards."""
        raise NotImplementedError

    def _fit_matrix(self, sample: Sample) -> Linear:
        def losses(train: Sample, held_out: Sample) -> Iterator[Floats]:
            return (
                held_out.squared_errors(each.predict(held_out.x)) for each in self._nested(train)
            )

        models = self._nested(sample)
        return models[min(sample.best(losses), len(models) - 1)]


class _OnComponents(_Nested):
    def _directions(self, x: Floats, y: Floats, count: int) -> Floats:
        raise NotImplementedError

    def _nested(self, sample: Sample) -> list[Linear]:
        x, y, x_means, y_means = _centred(sample)
        count = min(
            _MOST_COMPONENTS, int(np.linalg.matrix_rank(x, 1e-9 * np.abs(x).max() * len(x) ** 0.5))
        )
        # With each row's negative beside it, scikit-learn's unweighted centring changes nothing.
        directions = (
            self._directions(np.vstack([x, -x]), np.vstack([y, -y]), count) if count else x[:0].T
        )
        scores = x @ directions
        along = scores.T @ y / np.maximum((scores**2).sum(axis=0), 1e-300)[:, None]
        slopes = (directions[:, :size] @ along[:size] for size in range(count + 1))
        return [Linear(None, each, y_means - x_means @ each) for each in slopes]


class PCR(_OnComponents):
    """Principal components regression, on up to 30 components."""

    def _directions(self, x: Floats, y: Floats, count: int) -> Floats:
        from sklearn.decomposition import PCA

        return np.asarray(PCA(count, svd_solver="full").fit(x).components_.T)


class PLS(_OnComponents):
    """Partial least squares, on up to 30 components."""

    def _directions(self, x: Floats, y: Floats, count: int) -> Floats:
        from sklearn.cross_decomposition import PLSRegression

        # It warns when fewer components already leave nothing of y.
        with warnings.catch_warnings(action="ignore"), np.errstate(all="ignore"):
            rotations: Floats = PLSRegression(count, scale=False).fit(x, y).x_rotations_
        return np.nan_to_num(rotations)


class Stepwise(_Nested):
    """Forward selection of up to 100 inputs, by orthogonal matching pursuit: each step adds the
    input most correlated with the residuals, and refits them all."""

    def _nested(self, sample: Sample) -> list[Linear]:
        from sklearn.linear_model import orthogonal_mp

        x, y, x_means, y_means = _centred(sample)
        norms = np.maximum(np.linalg.norm(x, axis=0), 1e-6)
        count = min(_MOST_STEPS, x.shape[1], len(x) // 2)
        slopes = np.zeros((count + 1, x.shape[1], y.shape[1]))
        for output, column in enumerate(y.T):
            # It warns, and ends its path, when the other inputs add nothing.
            with warnings.catch_warnings(action="ignore"):
                path = orthogonal_mp(x / norms, column, n_nonzero_coefs=count, return_path=True)
            for step, found in enumerate(path.reshape(x.shape[1], -1).T, 1):
                slopes[step:, :, output] = found / norms
        return [Linear(None, each, y_means - x_means @ each) for each in slopes]


def best_tree(sample: Sample, losses: Any) -> Any:
    """Pruned by cost and complexity. `losses(tree, held_out)` gives each row's."""
    from sklearn.tree import DecisionTreeRegressor

    def grown(part: Sample, alpha: float) -> Any:
        tree = DecisionTreeRegressor(
            min_samples_leaf=min(3, len(part.x)), ccp_alpha=alpha, random_state=sample.seed % 2**32
        )
        return tree.fit(part.x, part.y, part.weights)

    alphas = sample.y.var(axis=0).mean() * np.geomspace(1, 0.02 / len(sample.x), 14)
    return grown(
        sample,
        alphas[
            sample.best(
                lambda train, held_out: (losses(grown(train, alpha), held_out) for alpha in alphas)
            )
        ],
    )


class CART(BaselineRegressor):
    """A regression tree, pruned by cost and complexity."""

    def _fit_matrix(self, sample: Sample) -> Any:
        return best_tree(
            sample, lambda tree, held_out: held_out.squared_errors(tree.predict(held_out.x))
        )
