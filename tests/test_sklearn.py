"""scikit-learn's own checks, and its tools around our estimators."""

import numpy as np
import pytest
import sklearn
from numpy.testing import assert_allclose, assert_array_equal
from ogive import NeuralClassifier, NeuralRegressor, RBFClassifier, RBFRegressor
from samples import base_data, named
from sklearn.base import clone
from sklearn.compose import TransformedTargetRegressor
from sklearn.decomposition import PCA
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.model_selection import GridSearchCV, GroupKFold, cross_val_score, cross_validate
from sklearn.pipeline import make_pipeline
from sklearn.utils.estimator_checks import parametrize_with_checks


def expected_failures(estimator):
    if estimator.get_params().get("hidden") == ():
        return {}
    return {
        "check_sample_weight_equivalence_on_dense_data": (
            "a random split of weighted rows is not the same split as one of repeated rows; "
            "the equivalence is tested on fits that make no split"
        )
    }


@pytest.mark.filterwarnings("ignore::ogive.errors.DataWarning")
@parametrize_with_checks(
    [kind(hidden) for kind in (NeuralRegressor, NeuralClassifier) for hidden in ("auto", 5, ())]
    + [RBFRegressor(), RBFClassifier()],
    expected_failed_checks=expected_failures,
)
def test_conventions(estimator, check):
    # These start a stream or set one network's parameters, where there is no effort to set.
    needs_defaults = ("n_features", "regressors_train", "class_weight_classifiers")
    is_committee = estimator.get_params().get("hidden") == "auto"
    if is_committee and not any(name in repr(check) for name in needs_defaults):
        estimator = clone(estimator).set_params(effort="fast")
    check(estimator)


def test_pipelines_and_searches_in_worker_processes():
    X, y = base_data(300)
    pipeline = make_pipeline(PCA(), NeuralRegressor(random_state=0))
    search = GridSearchCV(pipeline, {"neuralregressor__hidden": [(), 8]}, cv=3, n_jobs=2).fit(X, y)
    assert search.best_params_ == {"neuralregressor__hidden": 8}
    assert cross_val_score(NeuralClassifier(4, random_state=0), named(X), y > 0, cv=3).mean() > 0.7


def test_hidden_nodes_feed_another_estimator():
    X, y = base_data(300)
    network = NeuralRegressor(6, alpha=0, early_stopping=False, solver="lm", random_state=0)
    pipeline = (
        make_pipeline(network, LinearRegression()).set_output(transform="pandas").fit(named(X), y)
    )
    assert pipeline[-1].feature_names_in_.tolist() == [f"node{j}" for j in range(6)]
    assert_allclose(pipeline.predict(named(X)), network.predict(named(X)), atol=1e-2)


def test_a_transformed_response():
    X, y = base_data(300)
    model = TransformedTargetRegressor(
        NeuralRegressor(8, random_state=0), func=np.log, inverse_func=np.exp
    )
    assert np.corrcoef(np.log(model.fit(X, np.exp(y)).predict(X)), y)[0, 1] > 0.98


def test_metadata_is_routed():
    X, y = base_data(200)
    given = {
        "sample_weight": 1.0 + np.arange(200) % 3,
        "groups": np.arange(200) // 4,
        "offset": X[:, 3],
    }
    with sklearn.config_context(enable_metadata_routing=True):
        model = NeuralRegressor(3, random_state=0).set_fit_request(**dict.fromkeys(given, True))
        result = cross_validate(
            model,
            X,
            y,
            cv=GroupKFold(2),
            params=given,
            scoring=lambda *_: 0,
            return_estimator=True,
            return_indices=True,
        )
    rows = result["indices"]["train"][0]
    direct = model.fit(X[rows], y[rows], **{name: values[rows] for name, values in given.items()})
    assert_array_equal(result["estimator"][0].weights_, direct.weights_)


@pytest.mark.parametrize("class_weight", ["balanced", {"rare": 4}])
def test_class_weight_is_as_in_scikit_learn(class_weight):
    X, y = base_data(400, noise=1)
    labels, weights = np.where(y > 1.5, "rare", "usual"), 1.0 + np.arange(400) % 2
    # As repeated rows, since before 1.7 scikit-learn balanced the classes without the weights.
    rows = np.repeat(np.arange(400), weights.astype(int))
    expected = LogisticRegression(alpha=0, class_weight=class_weight, tol=1e-10).fit(
        X[rows], labels[rows]
    )
    model = NeuralClassifier((), alpha=0, class_weight=class_weight).fit(X, labels, weights)
    assert_allclose(model.predict_proba(X), expected.predict_proba(X), atol=1e-5)
    assert model.measures_["train"]["n"] == weights.sum()


def test_a_balanced_warm_start_on_rows_that_lack_a_class():
    X, labels = base_data(90)[0], np.arange(90) % 3
    model = NeuralClassifier((), class_weight="balanced", warm_start=True).fit(X, labels)
    model.fit(X[labels < 2], labels[labels < 2])
    assert model.predict_proba(X)[:, 2].mean() < 0.1
