"""Real worker processes, and tables cut into given partitions."""

import multiprocessing
import os
from contextlib import contextmanager
from unittest.mock import patch

import dask
import dask.array as da
import dask.dataframe as dd
import numpy as np
from distributed import Client, LocalCluster

# Forks of one server share its imports, which take each spawned worker seconds.
START_METHOD = "forkserver" if "forkserver" in multiprocessing.get_all_start_methods() else "spawn"


@contextmanager
def cluster(workers=2, **options):
    options = {
        "threads_per_worker": 1,
        "dashboard_address": "127.0.0.1:0",
        "silence_logs": 50,
    } | options
    # A LocalCluster sets OMP_NUM_THREADS in this process too.
    with (
        patch.dict(os.environ),
        dask.config.set({"distributed.worker.multiprocessing-method": START_METHOD}),
        LocalCluster(n_workers=workers, **options) as made,
        Client(made) as client,
    ):
        yield client


def arrays(*values, partitions=4):
    return [da.from_array(each, (-(-len(each) // partitions), *each.shape[1:])) for each in values]


def frame(table, edges):
    """A data frame of unknown partition sizes, cut at these rows."""
    pieces = [table.iloc[start:end] for start, end in zip([0, *edges], [*edges, None], strict=True)]
    return dd.from_delayed(
        [dask.delayed(piece) for piece in pieces], table.iloc[:0], verify_meta=False
    )


def by_response(X, y):
    order = np.argsort(y, kind="stable")
    return X[order], y[order]
