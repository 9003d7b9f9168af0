"""The settings of k-means, as the core takes them."""

from typing import Any, TypedDict

import numpy as np
from numpy.typing import NDArray


class KmeansOptions(TypedDict):
    k: int
    # The first centres, or None for k-means++.
    init: NDArray[np.floating[Any]] | None
    n_init: int
    max_iter: int
    tol: float
    weights: NDArray[np.float64] | None
    seed: int
    n_jobs: int | None
