"""Adds a small saved model of each estimator, with its answers, for a new version of the format.

Run it as `python -m saved.add VERSION` in `tests/`. Files that exist are never written again:
every later release must open them as they are.
"""

import json
import sys
from pathlib import Path

import numpy as np
import plants
from model_zoo import NUMBER, TABLE, THREE
from ogive import NeuralClassifier, NeuralRegressor, RBFClassifier, RBFRegressor

rows = TABLE[:12].to_dict("list")
u, y0 = plants.FRESH_U[:20].to_dict("list"), plants.FRESH_Y[:12].tolist()
regressor = {"predict": [rows], "predict_interval": [rows], "extrapolation": [rows]}
classifier = {"predict_proba": [rows], "predict_set": [rows], "extrapolation": [rows]}
black_box = {"simulate": [u, y0], "forecast": [20, u, 0.8]}
series = plants.U[:120], plants.Y[:120]
seeded = {"random_state": 0}

for model, calls in (
    (NeuralRegressor(2, max_iter=9, **seeded).fit(TABLE, NUMBER), regressor),
    (NeuralClassifier(2, solver="adam", max_iter=9, **seeded).fit(TABLE, THREE), classifier),
    (RBFRegressor(4, shape="full", forgetting=0.99, **seeded).fit(TABLE, NUMBER), regressor),
    (RBFClassifier(4, **seeded).fit(TABLE, NUMBER > 0), classifier),
    (plants.make("narma", max_iter=5).fit(*series), black_box),
    (plants.make("continuous", max_iter=5).fit(*series), black_box),
    (plants.make("hybrid", max_iter=5).fit(*series), {"simulate": [u, y0]}),
):
    path = Path(__file__).with_name(f"{type(model).__name__}-{sys.argv[1]}.ogive")
    if not path.exists():
        model.save(path)
        expected = {}
        for method, arguments in calls.items():
            tables = [type(TABLE)(each) if isinstance(each, dict) else each for each in arguments]
            expected[method] = arguments, np.array(getattr(model, method)(*tables), float).tolist()
        path.with_suffix(".json").write_text(json.dumps(expected) + "\n")
