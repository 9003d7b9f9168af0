"""The estimators that every hard case runs on. A new one joins by a line in `SUBJECTS`."""

from dataclasses import dataclass, field
from functools import cache

import numpy as np
import pytest
from ogive import NeuralClassifier, NeuralRegressor, RBFClassifier, RBFRegressor
from samples import base_data
from sklearn.base import is_classifier

X, Y = base_data()
FRESH_X, FRESH_Y = base_data(3000, seed=1)
for array in (X, Y, FRESH_X, FRESH_Y):
    array.setflags(write=False)


@dataclass(frozen=True)
class Subject:
    name: str
    kind: type
    # The least test score on the base data: R², or accuracy.
    healthy: float
    settings: dict = field(default_factory=dict, hash=False)
    # The most log loss with 5% positives, where the class shares alone give 0.2.
    rare_log_loss: float = 0.08

    def make(self, **settings):
        return self.kind(**{"random_state": 0} | self.settings | settings)

    @property
    def classifies(self):
        return is_classifier(self.make())

    def varied(self, neural, radial):
        """With whichever of these settings the estimator has."""
        return self.make(**(neural if "hidden" in self.make().get_params() else radial))

    def quick(self):
        """For what does not depend on how well it fits."""
        return self.varied({} if self.settings else {"effort": "fast"}, {})

    def target(self, y):
        return np.asarray(y) > 0 if self.classifies else y

    def fit(self, X, y=Y, *arguments, **options):
        return self.make().fit(X, self.target(y), *arguments, **options)

    def answers(self, model, X):
        return model.predict_proba(X) if self.classifies else model.predict(X)

    def score(self, model, X=FRESH_X, y=FRESH_Y):
        return model.score(X, self.target(y))

    def assert_healthy(self, model, X=FRESH_X, y=FRESH_Y):
        assert self.score(model, X, y) >= max(self.healthy, self.score(clean_model(self)) - 0.02)


@cache
def clean_model(subject):
    return subject.fit(X)


SUBJECTS = [
    Subject("regressor", NeuralRegressor, 0.97),
    Subject("classifier", NeuralClassifier, 0.9),
    Subject("one-network-regressor", NeuralRegressor, 0.97, {"hidden": 10}),
    Subject("rbf-regressor", RBFRegressor, 0.9),
    Subject("rbf-classifier", RBFClassifier, 0.85, rare_log_loss=0.12),
]


def over(subjects):
    return pytest.mark.parametrize("subject", subjects, ids=lambda subject: subject.name)


every_estimator = over(SUBJECTS)
every_regressor = over([subject for subject in SUBJECTS if not subject.classifies])
every_classifier = over([subject for subject in SUBJECTS if subject.classifies])
every_neural = over([subject for subject in SUBJECTS if "hidden" in subject.make().get_params()])
