"""The model file."""

import copy
import json
import os
import pickle
import signal
import subprocess
import sys
from decimal import Decimal
from functools import reduce
from operator import getitem

import msgpack
import numpy as np
import ogive
import pandas as pd
import plants
import pytest
from forging import SAVED, body_of, forge, sealed, use
from model_zoo import TABLE, answers, every_kind, fitted
from numpy.testing import assert_allclose, assert_array_equal, assert_equal
from ogive import NeuralClassifier, NeuralRegressor, RBFClassifier, RBFRegressor, solvers
from ogive.errors import FileError, OgiveError, SettingError
from samples import base_data, named

X, Y = base_data(300)
VERSION = 2


def reopened(model, folder, *code):
    model.save(folder / "model.ogive")
    return ogive.load(folder / "model.ogive", *code)


def packed(body, version=VERSION):
    return sealed(msgpack.packb(body), version)


@every_kind
def test_a_file_and_a_pickle_keep_everything(kind, tmp_path):
    model = fitted(kind)[0]
    method = "predict_set" if hasattr(model, "classes_") else "predict_interval"
    for same in (reopened(model, tmp_path), pickle.loads(pickle.dumps(model))):
        assert (type(same), same.get_params()) == (type(model), model.get_params())
        for name in ("predict", "extrapolation", "transform", method):
            assert_array_equal(getattr(same, name)(TABLE), getattr(model, name)(TABLE), strict=True)
        for name in ("measures_", "history_", "members_", "encoding_"):
            assert_equal(getattr(same, name), getattr(model, name))
        assert repr(same.summary()) == repr(model.summary())
    assert ogive._core.MAGIC in pickle.dumps(model)


@plants.every_kind
def test_a_dynamic_model_keeps_everything(kind, tmp_path):
    model, u = plants.fitted(kind), plants.FRESH_U
    same = reopened(model, tmp_path, *[plants.relaxation] * (kind == "hybrid"))
    assert (same.get_params(), repr(same.summary())) == (model.get_params(), repr(model.summary()))
    assert plants.free_run_error(same) == plants.free_run_error(model)
    assert same.stepper().step([0, 1]) == model.stepper().step([0, 1])
    if kind == "hybrid":
        with pytest.raises(SettingError, match=r"load\(path, equation\)"):
            ogive.load(tmp_path / "model.ogive")
        with pytest.raises(SettingError, match="other values"):
            ogive.load(tmp_path / "model.ogive", lambda v: v["drive"] - v["y"])
    else:
        assert_array_equal(same.forecast(9, u[:9], 0.9), model.forecast(9, u[:9], 0.9))


@pytest.mark.parametrize(
    "model",
    [
        NeuralRegressor(4, solver=solvers.Momentum(batch_size=8), dtype=np.float32, random_state=0),
        NeuralClassifier(4, class_weight={True: 2}, random_state=np.random.default_rng(0)),
        RBFRegressor(named(X[:9]), forgetting=0.99, random_state=np.random.RandomState(0)),
        RBFClassifier(X[:9], random_state=0),
    ],
    ids=lambda model: type(model).__name__,
)
def test_a_stream_goes_on_as_if_unbroken(model, tmp_path):
    table, y = named(X), Y > 0 if hasattr(model, "predict_proba") else Y
    model = copy.deepcopy(model).partial_fit(table[:60], y[:60])
    same = reopened(model, tmp_path)
    for each in (model, same):
        each.partial_fit(table[60:], y[60:])
    assert_array_equal(answers(same, table), answers(model, table))
    assert_array_equal(same.extrapolation(table), model.extrapolation(table))


@pytest.mark.parametrize(
    "labels",
    [
        ["a", "größe"],
        [False, True],
        np.uint8([1, 200]),
        [1.0, 2.0],
        [b"a", b"\xff"],
        pd.array(["x", "y"]),
    ],
    ids=repr,
)
def test_labels_keep_their_type(labels, tmp_path):
    model = NeuralClassifier(()).fit(X, np.asarray(labels)[(Y > 0) * 1])
    assert_array_equal(reopened(model, tmp_path).predict(X), model.predict(X), strict=True)


def test_labels_that_are_objects_pickle_but_are_not_saved(tmp_path):
    model = NeuralClassifier(()).fit(X, [Decimal(int(each)) for each in Y > 0])
    assert_array_equal(pickle.loads(pickle.dumps(model)).predict(X), model.predict(X))
    with pytest.raises(FileError, match="Decimal"):
        model.save(tmp_path / "model.ogive")


def test_a_bad_file_says_what_is_wrong(tmp_path):
    path = tmp_path / "model.ogive"
    NeuralRegressor(()).fit(X[:9, :1], Y[:9]).save(path)
    whole, body = path.read_bytes(), body_of(path)
    assert packed(body) == whole

    def flipped(at):
        return whole[:at] + bytes([whole[at] ^ 1]) + whole[at + 1 :]

    cases = {
        "cut short": [
            whole[:size] for size in [*range(20), *range(20, len(whole), 97), len(whole) - 1]
        ],
        "altered": [
            *map(flipped, [*range(12, len(whole), 53), len(whole) - 1]),
            whole + b"\0",
            packed([1]),
            packed(body | {"notes": "{}"}),
        ],
        "not an ogive model": [pickle.dumps(os.system), b"a,b\n1,2\n", flipped(3)],
        f"version {VERSION + 1}, which is newer": [
            packed(each, VERSION + 1) for each in (body, "something else")
        ],
    }
    for message, contents in cases.items():
        for content in contents:
            path.write_bytes(content)
            with pytest.raises(FileError, match=message):
                ogive.load(path)


def test_forgeries_that_fuzzing_found_are_refused(tmp_path):
    path = tmp_path / "model.ogive"
    for kind, keys, value in [
        ("committee", ["members", 0, "fold"], 65),
        ("linear", ["encoding", "columns", 0, "kind", "numeric", "centre"], np.nan),
        ("compact", ["resume", "recursion", "sites"], [0.0, 1.0, 3.0]),
    ]:
        fitted(kind)[0].save(path)
        body = body_of(path)
        reduce(getitem, keys[:-1], body["model"]["table"])[keys[-1]] = value
        path.write_bytes(packed(body))
        with pytest.raises(FileError, match="do not fit together"):
            ogive.load(path)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("source", sorted(SAVED.glob("*.ogive")), ids=lambda path: path.stem)
def test_a_forged_file_is_refused_or_harmless(source, tmp_path):
    """A panic in the core, or an abort, is neither."""
    outcomes = set()
    for seed in range(60):
        try:
            use(source, *forge(source, seed, tmp_path))
            outcomes.add(None)
        except OgiveError as error:
            outcomes.add(type(error))
    assert outcomes >= {None, FileError}


@pytest.mark.skipif(sys.platform != "linux", reason="needs a limit on file sizes")
@pytest.mark.parametrize("action", ["SIG_IGN", "SIG_DFL"], ids=["full-disk", "killed"])
def test_a_failed_write_leaves_the_old_file_whole(action, tmp_path):
    path = tmp_path / "model.ogive"
    fitted("linear")[0].save(path)
    before = path.read_bytes()
    script = f"""
import ogive, resource, signal, sys
model = ogive.load(sys.argv[1]).set_params(n_jobs=1)
signal.signal(signal.SIGXFSZ, signal.{action})
resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
resource.setrlimit(resource.RLIMIT_FSIZE, (1000, 1000))
model.save(sys.argv[1])
"""
    done = subprocess.run([sys.executable, "-c", script, path], capture_output=True, text=True)
    assert path.read_bytes() == before
    if action == "SIG_DFL":
        assert done.returncode == -signal.SIGXFSZ
    else:
        assert f"File too large: '{path}'" in done.stderr
        assert list(tmp_path.iterdir()) == [path]


def test_saving_keeps_a_files_mode_and_a_link_to_it(tmp_path):
    (path := tmp_path / "real").touch(0o640)
    (link := tmp_path / "link").symlink_to(path)
    fitted("linear")[0].save(link)
    assert (link.is_symlink(), path.stat().st_mode & 0o777, path.stat().st_size > 0) == (
        True,
        0o640,
        True,
    )


@pytest.mark.parametrize(
    "name", [name for name in ogive.__all__ if hasattr(getattr(ogive, name), "save")]
)
def test_the_files_of_earlier_releases_still_open(name):
    paths = sorted(SAVED.glob(f"{name}-*.ogive"))
    assert paths
    for path in paths:
        expected = json.loads(path.with_suffix(".json").read_text(encoding="utf-8"))
        model = ogive.load(path, *[plants.relaxation] * (name == "HybridRegressor"))
        assert repr(model.summary())
        for method, (arguments, results) in expected.items():
            arguments = [
                pd.DataFrame(each) if isinstance(each, dict) else each for each in arguments
            ]
            assert_allclose(getattr(model, method)(*arguments), results, rtol=1e-5, atol=1e-6)
