"""The polymer plant of De Veaux and Ungar's introduction to neural networks, with Figures 4 to 7.

python examples/polymer.py polymer.csv

The data (61 rows of x1 to x10 and y1, from Psichogios, De Veaux and Ungar) is not included.
"""

import sys

import matplotlib.pyplot as plt
import ogive
import pandas as pd
from ogive import plots

table = pd.read_csv(sys.argv[1])
everything, y = table.filter(like="x"), table["y1"]
X = everything.drop(columns="x5")

linear = ogive.NeuralRegressor(hidden=(), alpha=0).fit(X, y)
print(pd.Series([*linear.coef_, linear.intercept_], [*linear.coef_names_, "intercept"]).round(4))

collinear = ogive.NeuralRegressor(hidden=(), alpha=0, solver="cg", tol=0).fit(everything, y)
gap = abs(collinear.predict(everything) - linear.predict(X)).max()
print(f"With the collinear x5, predictions differ by at most {gap:.0e}")

network = {"hidden": 5, "activation": "logistic", "solver": "cg", "alpha": 0, "random_state": 0}
complete = ogive.NeuralRegressor(**network, early_stopping=False, max_iter=5000).fit(X, y)
stopped = ogive.NeuralRegressor(**network, early_stopping="cv").fit(X, y)
print(stopped.summary())

figure, ((fourth, fifth), (sixth, seventh)) = plt.subplots(
    2, 2, figsize=(10, 8), layout="constrained"
)
plots.actual_vs_predicted(linear, X, y, ax=fourth).set_title("4. Linear regression")
plots.actual_vs_predicted(complete, X, y, ax=fifth).set_title("5. Five nodes, trained to the end")
plots.history(stopped, ax=sixth).set_title("6. Ten 90/10 splits")
plots.actual_vs_predicted(stopped, X, y, ax=seventh).set_title(
    f"7. Stopped after {stopped.n_iter_} iterations"
)
figure.savefig("polymer.png")
