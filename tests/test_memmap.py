"""A large mapped file is fitted in partitions, with no Dask."""

import tracemalloc

import numpy as np
import ogive
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from ogive import NeuralClassifier, NeuralRegressor
from ogive._dask import source
from ogive.errors import DataError
from samples import base_data

X_new, y_new = base_data(2000, seed=1)


@pytest.fixture
def mapped(tmp_path, monkeypatch):
    """Rows sorted by y, in a file that counts as large."""
    monkeypatch.setattr(source, "LARGE_FILE", 1 << 20)
    monkeypatch.setattr(source, "_PARTITION_BYTES", 1 << 21)
    X, y = base_data(250_000)
    np.save(tmp_path / "X.npy", X[np.argsort(y)])
    return np.load(tmp_path / "X.npy", mmap_mode="r+"), np.sort(y)


def test_a_full_batch_fit_is_that_of_the_array(mapped):
    X, y = mapped
    here, there = (NeuralRegressor((), alpha=0).fit(each, y) for each in (np.array(X), X))
    assert_allclose(there.predict_interval(X_new), here.predict_interval(X_new), atol=1e-9)


def test_the_default_learns_and_threads_change_nothing(mapped):
    X, y = mapped
    one, two = (
        NeuralClassifier(effort="fast", n_jobs=count, random_state=0).fit(X, y > 0)
        for count in (1, 2)
    )
    assert one.measures_["train"]["n"] == len(y)
    assert one.score(X_new, y_new > 0) > 0.96
    assert_array_equal(one.predict_proba(X_new), two.predict_proba(X_new))


def test_kmeans_is_that_of_the_array_and_copies_no_more_than_a_partition(mapped):
    X = mapped[0][:, :4]
    tracemalloc.start()
    there = ogive.kmeans(X, 3, init=X_new[:3, :4], max_iter=5, n_jobs=1)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < X.nbytes * 0.6
    assert_array_equal(
        there.labels, ogive.kmeans(np.array(X), 3, init=X_new[:3, :4], max_iter=5).labels
    )


def test_a_bad_cell_is_named_and_what_partitions_lack_is_done_in_memory(mapped):
    X, y = mapped
    assert NeuralRegressor((), projection="pca", n_components=2).fit(X, y).n_components_ == 2
    X[50_003, 1] = np.inf
    with pytest.raises(DataError, match=r"counting rows from 50000: column 'x1' .* row 3"):
        NeuralRegressor(()).fit(X, y)
