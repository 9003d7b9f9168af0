"""Fits of a fixed number of iterations, and the peers that do the same arithmetic.

Each case takes a number of rows, and gives ogive's call and its peers' calls by name.
"""

from functools import partial

import numpy as np
import ogive
import pandas as pd
import polars as pl
import scipy.linalg
import scipy.optimize
from sklearn.cluster import KMeans
from sklearn.linear_model import LinearRegression, LogisticRegression, PoissonRegressor, Ridge
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.neural_network import MLPClassifier, MLPRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from timing import bare_fit

INPUTS, NODES, CLASSES, RESPONSES, CENTRES = 13, 23, 7, 3, 37
INTERFACES = {
    "array": lambda X, names: X,
    "pandas": lambda X, names: pd.DataFrame(X, columns=names),
    "polars": pl.DataFrame,
}


def data(rows, dtype="float64", task="regression", interface="array"):
    rng = np.random.default_rng(rows)
    X = rng.gamma(4, size=(rows, INPUTS)).astype(dtype)
    signals = np.cos(X @ rng.normal(0, 0.2, (INPUTS, CLASSES))) + rng.normal(
        0, 0.2, (rows, CLASSES)
    )
    y = {
        "regression": signals[:, 0].astype(dtype),
        "responses": signals[:, :RESPONSES].astype(dtype),
        "counts": rng.poisson(np.exp(signals[:, 0])).astype(dtype),
        "classes": signals.argmax(axis=1),
    }[task]
    return INTERFACES[interface](X, [f"x{column}" for column in range(INPUTS)]), y


def iterations(rows):
    return 100 if rows < 1000 else 30 if rows < 500_000 else 5


def ours(task, hidden, **settings):
    kind = ogive.NeuralClassifier if task == "classes" else ogive.NeuralRegressor
    return kind(hidden, alpha=0.1, early_stopping=False, random_state=0, **settings)


def scaled(model):
    return make_pipeline(StandardScaler(), model)


def by_lbfgs(
    rows, dtype="float64", task="regression", interface="array", hidden=NODES, activation="tanh"
):
    X, y = data(rows, dtype, task, interface)
    same = {"solver": "lbfgs", "max_iter": iterations(rows), "tol": 0}
    loss = {"loss": "poisson"} if task == "counts" else {}
    model = ours(task, hidden, activation=activation, dtype=dtype, **same, **loss)
    kind, name = (
        MLPClassifier if task == "classes" else MLPRegressor,
        activation.replace("linear", "identity"),
    )
    peer = kind(
        hidden_layer_sizes=hidden, activation=name, alpha=0.1, random_state=0, **same, **loss
    )
    return bare_fit(model, X, y), {"scikit-learn": partial(scaled(peer).fit, X, y)}


def by_torch(rows, activation="tanh", loss="squared_error", solver="lbfgs"):
    """For what scikit-learn lacks: SciPy's solver, on PyTorch's gradient."""
    import torch

    X, y = data(rows)
    shape = {"tanh": torch.tanh, "arctan": torch.atan, "gaussian": lambda z: torch.exp(-z * z)}[
        activation
    ]
    cost = {
        "squared_error": lambda r: r * r,
        "huber": lambda r: torch.nn.functional.huber_loss(
            r, torch.zeros_like(r), reduction="none", delta=0.5
        ),
        "absolute_error": torch.abs,
        "quantile": lambda r: torch.maximum(0.2 * r, -0.8 * r),
        "expectile": lambda r: torch.where(r > 0, 0.2, 0.8) * r * r,
    }[loss]
    level = {"quantile": 0.8} if loss in ("quantile", "expectile") else {}
    model = ours(
        "regression",
        NODES,
        activation=activation,
        loss=loss,
        solver=solver,
        max_iter=iterations(rows),
        tol=0,
        dtype="float64",
        **level,
    )

    def peer():
        inputs, target = torch.from_numpy(StandardScaler().fit_transform(X)), torch.from_numpy(y)

        def objective(flat):
            weights = torch.from_numpy(flat).requires_grad_()
            first, biases, second, last = weights.split([INPUTS * NODES, NODES, NODES, 1])
            hidden = shape(torch.addmm(biases, inputs, first.view(INPUTS, NODES)))
            total = (cost(hidden @ second + last - target).sum() + 0.1 * weights @ weights) / rows
            total.backward()
            return total.item(), weights.grad.numpy()

        options = {"maxiter": iterations(rows), "gtol": 0} | (
            {"ftol": 0} if solver == "lbfgs" else {}
        )
        start = ogive.Network(INPUTS, NODES, random_state=0).weights
        scipy.optimize.minimize(
            objective,
            start,
            jac=True,
            method="CG" if solver == "cg" else "L-BFGS-B",
            options=options,
        )

    return bare_fit(model, X, y), {"SciPy and PyTorch": peer}


def by_lm(rows, nodes=5):
    """The peer is spared the trial of each step."""
    (X, y), count = data(rows), max(iterations(rows) // 3, 2)
    model = ours("regression", nodes, solver="lm", max_iter=count, tol=0)

    def peer():
        inputs = np.column_stack([StandardScaler().fit_transform(X), np.ones(rows)])
        weights = ogive.Network(INPUTS, nodes, random_state=0).weights
        for _ in range(count):
            first, second = np.split(weights, [(INPUTS + 1) * nodes])
            hessian, gradient = np.eye(len(weights)) * rows / 100, 0.1 * weights
            for start in range(0, rows, 2048):
                x = inputs[start : start + 2048]
                hidden = np.tanh(x @ first.reshape(-1, nodes))
                slopes = x[:, :, None] * ((1 - hidden**2) * second[:-1])[:, None, :]
                jacobian = np.column_stack([slopes.reshape(len(x), -1), hidden, x[:, -1]])
                hessian += jacobian.T @ jacobian
                gradient += (hidden @ second[:-1] + second[-1] - y[start : start + 2048]) @ jacobian
            weights = weights - scipy.linalg.solve(hessian, gradient, assume_a="pos")

    return bare_fit(model, X, y), {"NumPy": peer}


def by_batches(rows, solver, dtype="float64", method="fit"):
    (X, y), epochs = data(rows, dtype), {"max_iter": max(iterations(rows) // 5, 1), "tol": 0}
    own = ogive.solvers.Adam if solver == "adam" else ogive.solvers.Momentum
    model = ours(
        "regression", NODES, solver=own(learning_rate=0.001, batch_size=200), dtype=dtype, **epochs
    )
    peer = MLPRegressor(
        hidden_layer_sizes=NODES,
        activation="tanh",
        solver=solver,
        nesterovs_momentum=False,
        n_iter_no_change=99,
        **epochs,
    )
    if method == "partial_fit":
        return partial(model.partial_fit, X, y), {"scikit-learn": partial(peer.partial_fit, X, y)}
    return bare_fit(model, X, y), {"scikit-learn": partial(scaled(peer).fit, X, y)}


def linear(rows, task="regression", interface="array", alpha=0.1):
    """All run until they converge."""
    X, y = data(rows, task=task, interface=interface)
    model, solvers = (
        ours(task, (), **({"loss": "poisson"} if task == "counts" else {})),
        ("lbfgs", "newton-cholesky"),
    )
    peers = {
        "regression": [Ridge(alpha) if alpha else LinearRegression()],
        "classes": [LogisticRegression(alpha=0.2, solver=each, tol=1e-8) for each in solvers],
        "counts": [PoissonRegressor(alpha=alpha / rows, solver=each, tol=1e-8) for each in solvers],
    }[task]
    calls = {
        f"scikit-learn #{index}": partial(scaled(peer).fit, X, y)
        for index, peer in enumerate(peers)
    }
    return bare_fit(model.set_params(alpha=alpha), X, y), calls


def radial(rows):
    X, y = data(rows)
    model = ogive.RBFRegressor(X[:CENTRES], width=3, alpha=0.01)

    def peer():
        inputs = StandardScaler().fit_transform(X)
        Ridge(0.01).fit(rbf_kernel(inputs, inputs[:CENTRES], gamma=1 / 18), y)

    return bare_fit(model, X, y), {"scikit-learn": peer}


def kmeans(rows, dtype="float64", interface="array"):
    X, start = data(rows, dtype, interface=interface)[0], data(rows, dtype)[0][:CENTRES]
    same = {"init": start, "max_iter": 10, "tol": 0}
    return partial(ogive.kmeans, X, CENTRES, **same), {
        "scikit-learn": partial(KMeans(CENTRES, **same).fit, X)
    }


CASES = {
    "`fit`, L-BFGS": by_lbfgs,
    "`fit`, float32": partial(by_lbfgs, dtype="float32"),
    **{f"`fit`, {name}": partial(by_lbfgs, interface=name) for name in ("pandas", "polars")},
    "`fit`, 7 classes": partial(by_lbfgs, task="classes"),
    "`fit`, 7 classes, float32": partial(by_lbfgs, task="classes", dtype="float32"),
    "`fit`, 3 responses": partial(by_lbfgs, task="responses"),
    "`fit`, two layers": partial(by_lbfgs, hidden=(NODES, 11)),
    **{
        f"`fit`, {name} nodes": partial(by_lbfgs, activation=name)
        for name in ("logistic", "relu", "linear")
    },
    **{
        f"`fit`, {name} nodes": partial(by_torch, activation=name)
        for name in ("arctan", "gaussian")
    },
    "`fit`, poisson": partial(by_lbfgs, task="counts"),
    **{
        f"`fit`, {name}": partial(by_torch, loss=name)
        for name in ("huber", "absolute_error", "quantile", "expectile")
    },
    "`fit`, CG": partial(by_torch, solver="cg"),
    "`fit`, Levenberg-Marquardt": by_lm,
    "`fit`, Adam": partial(by_batches, solver="adam"),
    "`fit`, momentum, float32": partial(by_batches, solver="sgd", dtype="float32"),
    "`partial_fit`": partial(by_batches, solver="adam", method="partial_fit"),
    "`fit`, least squares": partial(linear, alpha=0),
    "`fit`, ridge": linear,
    "`fit`, ridge, pandas": partial(linear, interface="pandas"),
    "`fit`, logistic regression": partial(linear, task="classes"),
    "`fit`, Poisson regression": partial(linear, task="counts"),
    "`fit`, RBF": radial,
    "`kmeans`": kmeans,
    "`kmeans`, float32, polars": partial(kmeans, dtype="float32", interface="polars"),
}
