"""Inside a larger program. How quickly these things happen is measured in `benches/`."""

import copy
import multiprocessing
import os
import pickle
import signal
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from ogive.errors import DataError, LimitError
from samples import base_data, named
from sklearn.base import clone
from subjects import FRESH_X, SUBJECTS, X, Y, clean_model, every_estimator, every_neural

on_linux = pytest.mark.skipif(sys.platform != "linux", reason="needs fork and /proc")
ENDLESS = {
    "hidden": 30,
    "solver": "adam",
    "early_stopping": False,
    "max_iter": 10**9,
    "tol": 0,
    "n_init": 3,
}
SLOW = {"n_centers": 900, "shape": "full", "refine": True}


FOR_EACH_SUBJECT = """
import os, pickle, sys
script, cases = pickle.load(sys.stdin.buffer)
threads = lambda: len(os.listdir("/proc/self/task"))
for model, X, y in cases:
    if os.fork() == 0:
        exec(script)
        os._exit(0)
    assert os.wait()[1] == 0, model
"""


def run_script(script, **environment):
    """For each subject, in a process that has fitted nothing and has `model`, `X`, `y` and
    `threads()`. They are forks of one interpreter, which takes seconds to start."""
    cases = [(subject.make(), X, subject.target(Y)) for subject in SUBJECTS]
    command = [sys.executable, "-c", FOR_EACH_SUBJECT]
    given = pickle.dumps((script, cases))
    subprocess.run(command, input=given, check=True, timeout=600, env=os.environ | environment)


@every_estimator
def test_the_same_bits_on_any_number_of_threads(subject):
    expected = subject.answers(clean_model(subject), FRESH_X)
    for n_jobs in (1, 2, 7):
        model = subject.make(n_jobs=n_jobs).fit(X, subject.target(Y))
        assert_array_equal(subject.answers(model, FRESH_X), expected)


@every_estimator
@pytest.mark.parametrize("solver", ["lbfgs", "lm", "adam"])
def test_the_same_bits_when_the_rows_are_shared_out(subject, solver):
    many, y = base_data(30_000)
    neural = {"hidden": 12, "solver": solver, "max_iter": 6, "n_init": 2}
    radial = {"n_centers": 12} | (
        {} if solver == "lm" else {"refine": True, "solver": solver, "refine_iter": 2}
    )
    models = [subject.varied(neural, radial).set_params(n_jobs=n) for n in (1, 2, 7)]
    weights = [model.fit(many, subject.target(y)).weights_ for model in models]
    assert_array_equal(weights[0], weights[1])
    assert_array_equal(weights[0], weights[2])


def interrupt_soon():
    threading.Timer(0.2, signal.raise_signal, [signal.SIGINT]).start()


def assert_host_is_unchanged(random_state):
    assert np.float64(5e-324) * 2 > 0
    assert np.float64(1) + 1.5 * 2.0**-53 > 1
    assert str(np.random.get_state()) == random_state  # noqa: NPY002


@every_estimator
@pytest.mark.parametrize("n_jobs", [1, 2])
def test_an_interrupted_or_failed_refit_leaves_the_model_and_the_host_alone(subject, n_jobs):
    random_state = str(np.random.get_state())  # noqa: NPY002
    model = subject.fit(named(X[:60]), Y[:60])
    model.set_params(**subject.varied(ENDLESS, SLOW).get_params() | {"n_jobs": n_jobs})
    before = pickle.dumps(vars(model))
    other_y = np.digitize(Y, [-1, 1]) if subject.classifies else Y
    # The timer's thread can fire only if the GIL is released.
    interrupt_soon()
    with pytest.raises(KeyboardInterrupt):
        model.fit(X[:, :3], other_y)
    with pytest.raises(DataError):
        model.fit(X[:, :3] * np.inf, other_y)
    assert pickle.dumps(vars(model)) == before
    assert_host_is_unchanged(random_state)


@every_estimator
def test_a_prediction_can_be_interrupted(subject):
    model = subject.varied({"hidden": (900, 900), "max_iter": 0}, {"n_centers": 100}).fit(
        X[:200], subject.target(Y[:200])
    )
    interrupt_soon()
    with pytest.raises(KeyboardInterrupt):
        model.predict(np.broadcast_to(X[0], (10**8, 5)))


@on_linux
def test_a_parallel_fit_after_fork():
    script = """
X, y = X[:300], y[:300]
expected = model.set_params(n_jobs=2).fit(X, y).predict(X)
if os.fork() == 0:
    os._exit(0 if (model.fit(X, y).predict(X) == expected).all() and threads() == 2 else 1)
assert os.wait()[1] == 0
"""
    run_script(script)


@on_linux
def test_threads_stay_within_the_limits_and_do_not_pile_up():
    script = """
start, cores = threads(), os.sched_getaffinity(0)
model.fit(X[:100], y[:100])
assert threads() == start, "OMP_NUM_THREADS=1"
del os.environ["OMP_NUM_THREADS"]
os.sched_setaffinity(0, [min(cores)])
import time; time.sleep(0.05)
model.fit(X[:100], y[:100])
assert threads() == start, "pinned"
os.sched_setaffinity(0, cores)
small = {"hidden": 3, "max_iter": 3} if "hidden" in model.get_params() else {"n_centers": 3}
for _ in range(500):
    model.set_params(**small).fit(X[:100], y[:100])
assert threads() < start + len(cores)
"""
    run_script(script, OMP_NUM_THREADS="1")


@on_linux
def test_import_starts_no_thread_and_loads_no_extra():
    script = """
import os, sys
import narwhals, numpy, scipy.sparse, sklearn.base
threads, modules = os.listdir("/proc/self/task"), set(sys.modules)
import ogive
assert os.listdir("/proc/self/task") == threads
extras = {"tqdm", "matplotlib", "polars", "pandas", "pyarrow", "jinja2"}
assert not extras & (set(sys.modules) - modules)
"""
    subprocess.run([sys.executable, "-c", script], check=True)


@every_estimator
def test_eight_threads_predict_while_another_refits(subject):
    table = named(X[:60])
    versions = [(table[["a", "b"]], Y[:60]), (table[["d", "c", "b"]], -Y[:60])]
    expected = [subject.answers(subject.fit(*version), table) for version in versions]
    model, done = subject.fit(*versions[0]), threading.Event()

    def predict():
        seen = set()
        while not done.wait(0.002):
            answers = subject.answers(model, table)
            seen.add(tuple(np.array_equal(answers, each) for each in expected))
        return seen

    with ThreadPoolExecutor(8) as pool:
        readers = [pool.submit(predict) for _ in range(8)]
        try:
            for columns, y in versions[::-1] * 2:
                model.fit(columns, subject.target(y))
                done.wait(0.03)
        finally:
            done.set()
    assert set().union(*(reader.result() for reader in readers)) == {(True, False), (False, True)}


@pytest.fixture(scope="module")
def spawned():
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        yield pool


@every_estimator
def test_round_trips(subject, spawned):
    model = clean_model(subject)
    expected = subject.answers(model, FRESH_X)
    for same in (
        pickle.loads(pickle.dumps(model)),
        copy.deepcopy(model),
        clone(model).fit(X, subject.target(Y)),
    ):
        assert_array_equal(subject.answers(same, FRESH_X), expected)
    assert_array_equal(spawned.apply(model.predict, [FRESH_X]), model.predict(FRESH_X))


@every_neural
@pytest.mark.parametrize(
    ("settings", "limit"),
    [
        ({"hidden": 10**10}, 100_000),
        ({"hidden": 10**30}, 100_000),
        ({"hidden": (9000, 9000)}, 20_000_000),
        ({"hidden": (220, 220), "solver": "lm"}, 3_000),
        ({"hidden": (220, 220), "alpha": "evidence"}, 3_000),
        ({"n_init": 10**9}, 10_000),
        ({"n_jobs": 10**6}, 1_024),
    ],
    ids=repr,
)
def test_sizes_past_a_limit_are_refused(subject, settings, limit):
    with pytest.raises(LimitError, match=f"limit of {limit}"):
        subject.make(**settings).fit(X, subject.target(Y))
