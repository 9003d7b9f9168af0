"""ogive beside its peers on the same work, in one run.

python benches/speed.py [kernel] [lbfgs] [momentum] [threads] [progress]
"""

import shutil
import statistics
import subprocess
import sys
import tempfile
import warnings
from functools import partial
from pathlib import Path

import numpy as np
import ogive
from ogive import _core
from sklearn.neural_network import MLPRegressor
from threadpoolctl import threadpool_limits
from timing import bare_fit, row, run_sections, seconds, shape, smooth_data, table

NARROW = [(128, 12, 4), (1000, 8, 20), (10_000, 24, 8), (100_000, 20, 32), (1_000_000, 12, 16)]
WIDE = (7000, 256, 64)
FITS = [(100, 10, 5), (2000, 10, 20), (50_000, 20, 32)]
ALPHA = 1e-4


def kernel():
    from kernel_peers import contenders

    table(
        "Loss and gradient",
        "Rows×inputs×nodes",
        "dtype",
        "ogive, µs",
        "Best peer, µs",
        "Ratio",
        "Of FMA peak",
    )
    ratios = []
    for dtype in ("float64", "float32"):
        for rows, inputs, nodes in [*NARROW, WIDE]:
            X, y = smooth_data(rows, inputs, dtype)
            network = ogive.Network(inputs, nodes, dtype=dtype, random_state=0)
            loss, gradient = network.loss_and_gradient(X, y)
            peers = []
            for library, call in contenders(X, y, network.weights, nodes):
                theirs = np.concatenate([np.ravel(np.asarray(part)) for part in call()])
                np.testing.assert_allclose(theirs, [loss, *gradient], atol=2e-3 * loss)
                peers.append((seconds(call), library))
            ours, (best, library) = seconds(partial(network.loss_and_gradient, X, y)), min(peers)
            flops = rows * nodes * (4 * inputs + 6) / ours / 1e9
            peak = f"{flops / _core.fma_peak(dtype, -1):.0%}"
            row(
                shape(rows, inputs, nodes),
                dtype,
                1e6 * ours,
                f"{1e6 * best:,.0f} ({library})",
                best / ours,
                peak,
            )
            ratios += [best / ours] * ((rows, inputs, nodes) != WIDE)
    print(f"\nGeometric mean of the narrow shapes: {statistics.geometric_mean(ratios):.1f}×")


def best_sklearn(model, X, y):
    """Its faster time on one BLAS thread or all."""
    times = []
    for limit in (1, None):
        with threadpool_limits(limit):
            times.append(seconds(partial(model.fit, X, y)))
    return min(times)


def plain(nodes, **settings):
    return ogive.NeuralRegressor(
        nodes, alpha=ALPHA, early_stopping=False, random_state=0, **settings
    )


def sklearn_mlp(nodes, **settings):
    return MLPRegressor(
        hidden_layer_sizes=nodes, activation="tanh", alpha=ALPHA, random_state=0, **settings
    )


def lbfgs():
    table(
        "A whole L-BFGS fit in float64, per iteration",
        "Rows×inputs×nodes",
        "ogive, µs",
        "scikit-learn, µs",
        "Ratio",
    )
    for rows, inputs, nodes in FITS:
        X, y = smooth_data(rows, inputs)
        ours = plain(nodes, solver="lbfgs", max_iter=200, tol=0, dtype="float64")
        theirs = sklearn_mlp(nodes, solver="lbfgs", max_iter=200, tol=0)
        each = seconds(bare_fit(ours, X, y)) / ours.n_iter_
        peer = best_sklearn(theirs, X, y) / theirs.n_iter_
        row(shape(rows, inputs, nodes), 1e6 * each, 1e6 * peer, peer / each)


def momentum():
    table(
        "Momentum, batches of 32, 20 inputs × 32 nodes",
        "dtype",
        "ogive, rows/s",
        "scikit-learn, rows/s",
        "Ratio",
    )
    for dtype in ("float64", "float32"):
        X, y = smooth_data(20_000, 20, dtype)
        solver = ogive.solvers.Momentum(learning_rate=0.005, batch_size=32)
        ours = plain(32, solver=solver, max_iter=10, tol=0, dtype=dtype)
        theirs = sklearn_mlp(
            32, solver="sgd", batch_size=32, nesterovs_momentum=False, max_iter=10, tol=0
        )
        time_taken, peer = seconds(bare_fit(ours, X, y)), best_sklearn(theirs, X, y)
        rate, peer_rate = len(X) * ours.n_iter_ / time_taken, len(X) * theirs.n_iter_ / peer
        row(dtype, rate, peer_rate, rate / peer_rate)


def threads():
    table("Two threads against one, 100,000×20×32", "dtype", "Loss and gradient", "A pure FMA loop")
    for dtype in ("float64", "float32"):
        X, y = smooth_data(100_000, 20, dtype)
        networks = [ogive.Network(20, 32, dtype=dtype, n_jobs=n_jobs) for n_jobs in (1, 2)]
        one, two = (seconds(partial(n.loss_and_gradient, X, y), budget=1) for n in networks)
        row(dtype, one / two, _core.fma_peak(dtype, 2) / _core.fma_peak(dtype, 1))


def by_nnet(X, y, nodes):
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "data.csv")
        np.savetxt(path, np.column_stack([X, y]), delimiter=",")
        command = ["Rscript", Path(__file__).with_name("nnet.R"), path, str(nodes), str(ALPHA)]
        return tuple(map(float, subprocess.check_output(command, text=True).split()))


def by_sklearn(X, y, nodes):
    models = [sklearn_mlp(nodes, solver="lbfgs").set_params(random_state=seed) for seed in range(3)]
    times = [best_sklearn(model, X, y) for model in models[:1]]
    errors = [np.mean((model.fit(X, y).predict(X) - y) ** 2) for model in models]
    per_iteration = times[0] / models[0].n_iter_
    return per_iteration * statistics.median(m.n_iter_ for m in models), statistics.median(errors)


def time_to_reach(X, y, target, model):
    """The median over five starts; one that never gets there counts as infinite."""
    times = []
    for seed in range(5):
        losses = model.set_params(max_iter=1500, random_state=seed).fit(X, y).history_["train_loss"]
        if losses.min() > target:
            times.append(np.inf)
            continue
        model.set_params(max_iter=int(np.argmax(losses <= target)) + 1)
        times.append(seconds(bare_fit(model, X, y), budget=0.1))
    return statistics.median(times)


def progress():
    table(
        "Time to the training loss at which a peer stops",
        "Rows×inputs×nodes",
        "Peer",
        "Its mean squared error",
        "Its time, ms",
        "ogive's L-BFGS, ms",
        "Ratio",
    )
    peers = [("scikit-learn", by_sklearn, "tanh")]
    if shutil.which("Rscript"):
        peers.append(("R nnet", by_nnet, "logistic"))
    for rows, inputs, nodes in FITS:
        X, y = smooth_data(rows, inputs)
        for name, peer, activation in peers:
            taken, error = peer(X, y, nodes)
            model = plain(nodes, activation=activation, solver="lbfgs", tol=0, dtype="float64")
            ours = time_to_reach(X, y, error, model)
            row(shape(rows, inputs, nodes), name, error, 1e3 * taken, 1e3 * ours, taken / ours)


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    run_sections([kernel, lbfgs, momentum, threads, progress], sys.argv[1:])
