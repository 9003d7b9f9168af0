"""The reference data with published answers, found through OGIVE_DATA."""

import os
import sys
from pathlib import Path

import numpy as np
import pandas as pd


def folder():
    if "OGIVE_DATA" not in os.environ:
        sys.exit("skipped: set OGIVE_DATA to the folder of reference data")
    return Path(os.environ["OGIVE_DATA"])


def read(name):
    """The inputs, and the last column as the response."""
    table = pd.read_csv(next(folder().glob(f"{name}.csv*")))
    return table.iloc[:, :-1], table.iloc[:, -1].to_numpy()


def uci_splits(name):
    """(X, y, test X, test y) for each of the 20 standard splits."""
    X, y = read(f"uci/{name}")
    for line in (folder() / f"uci/{name}_test_rows.txt").read_text().split():
        is_test = np.isin(np.arange(len(y)), np.array(line.split(","), int))
        yield X[~is_test], y[~is_test], X[is_test], y[is_test]
