"""Fit the default model to scikit-learn's diabetes table, and score it on rows it has not seen."""

import time

import ogive
from sklearn.datasets import load_diabetes
from sklearn.model_selection import train_test_split

X, y = load_diabetes(return_X_y=True, scaled=False)
X, test_X, y, test_y = train_test_split(X, y, random_state=1)

start = time.perf_counter()
model = ogive.NeuralRegressor(random_state=0).fit(X, y)
seconds = time.perf_counter() - start
print(f"Fitted {len(model.members_)} members to {len(y)} patients in {seconds:.2f} s")
print(f"Cross-validated R²: {model.measures_['validation']['r2']:.3f}")
print(f"R² on {len(test_y)} other patients: {model.score(test_X, test_y):.3f}")
