"""The statistical methods that a network should be compared with.

Each is a scikit-learn estimator that takes the same raw tables as the networks, and chooses its own
complexity by cross-validation. `Discriminant` makes a classifier of any of the regressors.
"""

from ogive.baselines._classes import CARTClassifier, Discriminant, GAMClassifier, LogisticRegression
from ogive.baselines._native import MARS, NonlinearPLS, ProjectionPursuit
from ogive.baselines._wrapped import CART, GAM, PCR, PLS, LinearRegression, Stepwise

__all__ = [
    "CART",
    "GAM",
    "MARS",
    "PCR",
    "PLS",
    "CARTClassifier",
    "Discriminant",
    "GAMClassifier",
    "LinearRegression",
    "LogisticRegression",
    "NonlinearPLS",
    "ProjectionPursuit",
    "Stepwise",
]
