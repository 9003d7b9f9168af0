"""Scoring, from one row to a million, beside onnxruntime and scikit-learn."""

import sys
import tempfile
import warnings
from pathlib import Path

import numpy as np
import ogive
import onnxruntime
import pandas as pd
import polars as pl
from onnx import helper, numpy_helper
from sklearn.compose import make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.neural_network import MLPRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from timing import row, run_sections, seconds, smooth_data, table

INPUTS, NODES = 20, 32


def microseconds(call, repeats=200):
    return 1e6 * seconds(lambda: [call() for _ in range(repeats)]) / repeats


def same_network(dtype, threads):
    """ogive's model, and the peers with its weights. Theirs are spared the scaling and clipping."""
    X, y = smooth_data(2_000, INPUTS, dtype)
    model = ogive.NeuralRegressor(NODES, dtype=dtype, max_iter=20, random_state=0).fit(X, y)
    first, last = np.split(model.weights_.astype(dtype), [(INPUTS + 1) * NODES])
    first, last = first.reshape(-1, NODES), last[:, None]
    arrays = {"w1": first[:-1], "b1": first[-1], "w2": last[:-1], "b2": last[-1]}
    nodes = [
        ("Gemm", ["X", "w1", "b1"], ["z"]),
        ("Tanh", ["z"], ["h"]),
        ("Gemm", ["h", "w2", "b2"], ["y"]),
    ]
    kind = helper.np_dtype_to_tensor_dtype(np.dtype(dtype))
    ends = (
        [helper.make_tensor_value_info(name, kind, [None, width])]
        for name, width in (("X", INPUTS), ("y", 1))
    )
    tensors = [numpy_helper.from_array(array, name) for name, array in arrays.items()]
    graph = helper.make_graph([helper.make_node(*node) for node in nodes], "net", *ends, tensors)
    content = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 18)], ir_version=8)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    mlp = MLPRegressor(hidden_layer_sizes=NODES, activation="tanh").partial_fit(X, y)
    mlp.coefs_, mlp.intercepts_ = [arrays["w1"], arrays["w2"]], [arrays["b1"], arrays["b2"]]
    return model, onnxruntime.InferenceSession(content.SerializeToString(), options), mlp


def one_row():
    table(
        "One row through 20 inputs × 32 nodes, µs",
        "Precision",
        "predict_one",
        "onnxruntime",
        "Ratio",
    )
    for dtype in (np.float32, np.float64):
        (model, session, _), X = same_network(dtype, 1), smooth_data(9, INPUTS, dtype)[0]
        own = microseconds(lambda model=model, x=X[0]: model.predict_one(x))
        peer = microseconds(lambda session=session, feed={"X": X[:1]}: session.run(["y"], feed))
        row(dtype.__name__, own, peer, peer / own)


def raw_rows():
    X, y = smooth_data(2_000, 12)
    frame = pd.DataFrame(np.where(X > 2, np.nan, X)[:, :9]).add_prefix("number")
    numbers, texts = list(frame), ["plant", "shift", "grade"]
    for name, values in zip(texts, X[:, 9:].T, strict=True):
        frame[name] = np.array(list("abcde"))[np.digitize(values, [-1, -0.3, 0.3, 1])]
    y = y + (frame["plant"] == "b") + np.sign(X[:, 5])
    model = ogive.NeuralRegressor(random_state=0).fit(frame, y)
    columns = make_column_transformer(
        (make_pipeline(SimpleImputer(add_indicator=True), StandardScaler()), numbers),
        (OneHotEncoder(sparse_output=False), texts),
    )
    with warnings.catch_warnings(action="ignore"):
        pipeline = make_pipeline(columns, MLPRegressor(max_iter=5)).fit(frame, y)
    members = sum(member["weight"] > 0 for member in model.members_)
    table(
        f"Raw rows of 9 numbers and 3 texts, with a committee of {members}, µs",
        "Call",
        "ogive",
        "scikit-learn",
        "Ratio",
    )
    cells = frame.iloc[0].to_dict()
    calls = {"predict_one, dict": (model.predict_one, cells, frame[:1])}
    for rows in (1, 100):
        calls[f"predict, pandas, {rows}"] = (model.predict, frame[:rows], frame[:rows])
        calls[f"predict, polars, {rows}"] = (model.predict, *[pl.from_pandas(frame[:rows])] * 2)
    for title, (call, own_input, peer_input) in calls.items():
        own = microseconds(lambda call=call, given=own_input: call(given), 20)
        peer = microseconds(lambda given=peer_input: pipeline.predict(given), 20)
        row(title, own, peer, peer / own)
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "model"
        table("That committee's files", "File", "Write, ms", "Size, MB")
        export = ogive.export
        for write in (type(model).save, export.to_onnx, export.to_python, export.to_c):
            row(
                write.__name__,
                1e3 * seconds(lambda write=write: write(model, path)),
                path.stat().st_size / 1e6,
            )


def many_rows():
    table("1,000,000 × 20 × 32, ms", "Precision", "predict", "onnxruntime", "scikit-learn", "Ratio")
    for dtype in (np.float32, np.float64):
        (model, session, mlp), X = same_network(dtype, 0), smooth_data(1_000_000, INPUTS, dtype)[0]
        calls = (
            model.predict,
            lambda X, session=session: session.run(["y"], {"X": X}),
            mlp.predict,
        )
        own, *peers = (1e3 * seconds(lambda call=call, X=X: call(X)) for call in calls)
        row(dtype.__name__, own, *peers, min(peers) / own)


if __name__ == "__main__":
    run_sections([one_row, raw_rows, many_rows], sys.argv[1:])
