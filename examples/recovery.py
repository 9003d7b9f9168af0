"""Four tanh nodes and one linear node, on a continuous and a categorical response with three roles.

The table is simulated: a recovery process with 24 predictors, of which a few matter.
"""

import numpy as np
import ogive
import pandas as pd

rng, rows = np.random.default_rng(0), 1500
X = pd.DataFrame(
    {
        "Temperature (°C)": rng.normal(80, 6, rows),
        "pH": rng.normal(6.5, 0.5, rows),
        "Feed (kg/h)": rng.normal(200, 25, rows),
        "Day": np.arange(rows) // 10,
        "Supplier": rng.choice(["North", "South", "West"], rows),
    }
    | {f"Sensor {number}": rng.standard_normal(rows) for number in range(1, 20)}
)
heat = np.tanh((X["Temperature (°C)"] - 78) / 5)
recovered = 70 + 8 * heat - 9 * np.tanh(2 * (X["pH"] - 6.5) ** 2) - 0.03 * X["Day"]
recovered += (
    3 * (X["Supplier"] == "South") - 0.06 * (X["Feed (kg/h)"] - 200) + rng.normal(0, 2, rows)
)
recovered = recovered.rename("Percent Recovered")
quality = pd.cut(recovered, [0, 62, 70, 100], labels=["Low", "Fair", "High"]).rename(
    "Quality Level"
)
roles = rng.choice(["Training", "Validation", "Test"], rows, p=[0.6, 0.2, 0.2])

for kind, y, page in (
    (ogive.NeuralRegressor, recovered, "recovered.html"),
    (ogive.NeuralClassifier, quality, "quality.html"),
):
    model = kind(hidden={"tanh": 4, "linear": 1}, n_init=4, random_state=0).fit(
        X, y, validation=roles
    )
    print(model.summary(test=False))
    model.report(page, X, y, roles)
