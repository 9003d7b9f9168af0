"""Fits on a local Dask cluster of two one-thread workers. Linux only.

python benches/cluster.py [iteration] [incremental] [rounds] [spilling] [mapped]
"""

import multiprocessing
import re
import resource
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

import dask.array as da
import dask.dataframe as dd
import numpy as np
import ogive
from distributed import Client, LocalCluster, wait
from timing import added_memory, bare_fit, row, run_sections, seconds, shape, smooth_data, table

ROWS, INPUTS, NODES, NOISE = 20_000_000, 20, 32, 0.1


def cluster(**options):
    return LocalCluster(
        n_workers=2, threads_per_worker=1, dashboard_address=None, silence_logs=50, **options
    )


def lazy_data(rows, partitions, dtype="float32", seed=0):
    rng, chunk = da.random.default_rng(seed), rows // partitions
    X = rng.standard_normal((rows, INPUTS), chunks=(chunk, -1), dtype=dtype)
    noise = NOISE * rng.standard_normal(rows, chunks=chunk, dtype=dtype)
    return X, da.sin(2 * X[:, 0]) + X[:, 1] * X[:, 2] / 2 + X[:, 3] + noise


def persisted(client, *collections):
    held = client.persist(collections)
    wait(held)
    return held


def timed(call):
    start = time.perf_counter()
    call()
    return time.perf_counter() - start


def per_iteration(X, y, dtype, iterations):
    """The difference of a long and a short fit, so that packing the rows is left out."""
    # A LocalCluster sets OMP_NUM_THREADS=1 in this process too.
    model = ogive.NeuralRegressor(
        NODES, solver="lbfgs", early_stopping=False, tol=0, dtype=dtype, n_jobs=2, random_state=0
    )
    fit = bare_fit(model, X, y)
    model.set_params(max_iter=1)
    short = min(timed(fit) for _ in range(2))
    model.set_params(max_iter=1 + iterations)
    long = timed(fit)
    return (long - short) / iterations


def iteration():
    title = f"An L-BFGS iteration on {shape(ROWS, INPUTS, NODES)}, in 20 partitions"
    table(title, "dtype", "Two threads, ms", "Two workers, ms", "Share of the local speed")
    for dtype in ("float32", "float64"):
        X, y = lazy_data(ROWS, 20)
        local = per_iteration(X.compute(), y.compute(), dtype, 30)
        with cluster() as workers, Client(workers) as client:
            spread = per_iteration(*persisted(client, X, y), dtype, 30)
        row(dtype, 1e3 * local, 1e3 * spread, f"{local / spread:.0%}")


def incremental():
    """Each peer setting runs for up to 12 passes. Its data needs no scaling, and gets none."""
    from dask_ml.wrappers import Incremental
    from sklearn.neural_network import MLPRegressor

    X_test, y_test = (each.compute() for each in lazy_data(500_000, 1, seed=1))

    def excess(model):
        return np.sqrt(np.mean((model.predict(X_test) - y_test) ** 2)) / NOISE - 1

    ours, theirs = [], []
    with cluster() as workers, Client(workers) as client:
        X, y = persisted(client, *lazy_data(ROWS, 40))
        for epochs in (1, 1, 2, 4):
            model = ogive.NeuralRegressor(
                NODES, max_iter=epochs, early_stopping=False, random_state=0
            )
            ours.append((timed(bare_fit(model, X, y)), excess(model)))
        for batch, rate, passes in (
            (200, 1e-3, 3),
            (1000, 3e-3, 12),
            (1000, 1e-3, 12),
            (1000, 3e-4, 12),
        ):
            mlp = MLPRegressor(
                hidden_layer_sizes=NODES,
                activation="tanh",
                batch_size=batch,
                learning_rate_init=rate,
                shuffle=False,
                random_state=0,
            )
            model, taken = Incremental(mlp, random_state=0), 0.0
            for _ in range(passes):
                taken += timed(partial(model.partial_fit, X, y))
                theirs.append((taken, excess(model.estimator_)))
    title = f"Seconds to a test error, {shape(ROWS, INPUTS, NODES)} in float32"
    table(title, "Test RMSE above the noise", "ogive", "`Incremental` with the MLP", "Ratio")
    for target in (0.1, 0.05, 0.03, 0.02, min(error for _, error in theirs)):
        own, peer = (
            min((t for t, error in run if error <= target), default=np.inf)
            for run in (ours, theirs)
        )
        row(f"{target:.1%}", own, peer, peer / own)


def rounds():
    title = "A round with next to no work in it"
    table(title, "Partitions", "ms")
    costs = {}
    with cluster() as workers, Client(workers) as client:
        for partitions in (2, 20, 200):
            X, y = persisted(client, *lazy_data(100 * partitions, partitions, "float64"))
            model = ogive.NeuralRegressor(
                NODES, solver="lbfgs", early_stopping=False, tol=0, random_state=0
            )
            taken = []
            for count in (60, 60, 0, 0, 0):  # the least of each, since a worker's first fit is slow
                before = answers(client)
                elapsed = timed(bare_fit(model.set_params(max_iter=count), X, y))
                taken.append((elapsed, (answers(client) - before) / partitions))
            elapsed, count = np.subtract(min(taken[:2]), min(taken[2:]))
            costs[partitions] = elapsed / count
            row(partitions, 1e3 * costs[partitions])
    each, fixed = np.polyfit(list(costs), list(costs.values()), 1)
    network, (X, y) = (
        ogive.Network(INPUTS, NODES, dtype="float32", n_jobs=1),
        smooth_data(1_000_000, INPUTS, "float32"),
    )
    per_row = seconds(partial(network.loss_and_gradient, X, y)) / len(X)
    title = (
        f"An estimate, not a measurement: machines of 16 cores, a partition to a core, "
        f"{1e9 * per_row:.0f} ns a row"
    )
    table(
        title, "Machines", "A round's overhead, ms", "Rows below which that is over half the time"
    )
    for machines in (10, 100):
        overhead = fixed + each * 16 * machines
        row(
            machines,
            round(1e3 * overhead),
            f"{overhead * 16 * machines / per_row / 1e9:.2g} billion",
        )


def answers(client):
    def count(dask_scheduler):
        prefix = dask_scheduler.task_prefixes.get("answer")
        return prefix.state_counts["memory"] if prefix else 0

    return client.run_on_scheduler(count)


def fit_elsewhere(address, folder, results):
    """In a process of its own, since the scheduler would otherwise count as the client."""
    with Client(address):
        lazy = dd.read_parquet(folder)
        model = ogive.NeuralRegressor(NODES, max_iter=1, dtype="float64", random_state=0)
        start = time.perf_counter()
        added = added_memory(partial(model.fit, lazy.drop(columns="y"), lazy["y"]))
        results.put(
            (time.perf_counter() - start, added / 1e6, model.measures_["validation"]["rmse"])
        )


def spilling():
    title = "One epoch from Parquet, on two workers of 700 MB each"
    table(
        title,
        "Rows",
        "Partitions",
        "Data over the workers' memory",
        "Seconds",
        "MB added to the client",
        "Validation RMSE",
    )
    spawn = multiprocessing.get_context("spawn")
    for rows, partitions in ((2_600_000, 20), (5_200_000, 200), (26_000_000, 200)):
        with tempfile.TemporaryDirectory() as folder:
            X, y = lazy_data(rows, partitions, "float64")
            names = [*(f"x{column}" for column in range(INPUTS)), "y"]
            dd.from_dask_array(da.hstack([X, y[:, None]]), names).to_parquet(
                folder, compression=None, use_dictionary=False
            )
            with cluster(memory_limit="700MB") as workers:
                results = spawn.SimpleQueue()
                process = spawn.Process(
                    target=fit_elsewhere, args=(workers.scheduler_address, folder, results)
                )
                process.start()
                process.join()
                assert process.exitcode == 0
        row(shape(rows), partitions, (X.nbytes + y.nbytes) / 1.4e9, *results.get())


def fit_mapped(folder):
    """The default, in a process that may allocate only 500 MB more."""
    X, y = (np.load(Path(folder, name), mmap_mode="r") for name in ("X.npy", "y.npy"))
    held = int(re.search(r"VmData:\s+(\d+)", Path("/proc/self/status").read_text())[1])
    resource.setrlimit(resource.RLIMIT_DATA, (1024 * held + 500_000_000,) * 2)
    model = ogive.NeuralRegressor(effort="fast", n_jobs=2, random_state=0)
    return X.nbytes / 500e6, timed(partial(model.fit, X, y)), model.measures_["validation"]["rmse"]


def mapped():
    title = 'The committee at `effort="fast"` from a `numpy.memmap`, within 500 MB'
    table(title, "Rows", "Data over that limit", "Seconds", "Validation RMSE")
    with tempfile.TemporaryDirectory() as folder:
        data = da.compute(*lazy_data(10_000_000, 20, "float64"))
        for name, values in zip(("X.npy", "y.npy"), data, strict=True):
            np.save(Path(folder, name), values)
        with multiprocessing.get_context("spawn").Pool(1) as pool:
            row(shape(len(data[1])), *pool.apply(fit_mapped, (folder,)))


if __name__ == "__main__":
    run_sections([iteration, incremental, rounds, spilling, mapped], sys.argv[1:])
