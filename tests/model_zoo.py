"""One small fitted model of each kind, on a table with awkward names."""

from functools import cache

import numpy as np
import pandas as pd
import pytest
from ogive import NeuralClassifier, NeuralRegressor, RBFClassifier, RBFRegressor
from samples import base_data

MARKUP = "</script><b>"
_X, _Y = base_data(300)
TABLE = pd.DataFrame(
    {
        MARKUP: _X[:, 0],
        "$ per kg_$": 1000 + 50 * _X[:, 1],
        "_gappy": np.where(_X[:, 4] > 1.5, np.nan, _X[:, 3]),
        "kind": np.array(["<i>a", "b & c", "größe"])[np.digitize(_X[:, 2], [-0.5, 0.5])],
        "constant": 1,
    }
)
NUMBER = pd.Series(_Y, name="<u>yield")
THREE = np.array(["<low>", "mid", "$high$"])[np.digitize(_Y, [-0.6, 0.6])]
EVERY = dict.fromkeys(["tanh", "logistic", "arctan", "linear", "gaussian", "relu"], 1)

# name: (estimator, y)
ZOO = {
    "committee": (NeuralRegressor(effort="fast", dtype="float64"), NUMBER),
    "classes": (NeuralClassifier(effort="fast", dtype="float64"), THREE),
    "linear": (NeuralRegressor(()), NUMBER),
    "mixed": (
        NeuralRegressor((EVERY, 3), skip=True, link="log"),
        pd.DataFrame({"p": np.exp(_Y / 2), "q": _X[:, 0] ** 2}),
    ),
    "boosted": (NeuralClassifier(boost=5), _Y > 0),
    "radial": (RBFRegressor(12, shape="full", normalize=True, linear_tail=True), NUMBER),
    "compact": (RBFClassifier(12, shape="diagonal", basis="compact"), THREE),
}
every_kind = pytest.mark.parametrize("kind", ZOO)


@cache
def fitted(kind):
    model, y = ZOO[kind]
    return model.set_params(random_state=0).fit(TABLE, y), y


def answers(model, table):
    return getattr(model, "predict_proba", model.predict)(table)
