"""The arguments of `fit`, checked and put in the form that the core reads."""

from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from ogive._common.constants import TRAIN
from ogive._input.tables import Block


@dataclass
class Request:
    """The core reads these attributes by name. Rows run through all the tables."""

    names: list[str]
    # X, and then that of any validation pair.
    tables: list[list[Block]]
    response_names: list[str]
    y: NDArray[np.float64]
    n_classes: int | None
    offset: NDArray[np.float64] | None
    # The weights to train by, and the user's own, which leave out those of classes.
    weights: NDArray[np.float64] | None
    sample_weights: NDArray[np.float64] | None
    roles: NDArray[np.uint8] | None
    fraction: float | None
    groups: NDArray[np.uint32] | None
    time: NDArray[np.float64] | None
    # A splitter's (training rows, held-out rows), and whether it dealt them at random.
    folds: list[tuple[NDArray[np.uint32], ...]] = field(default_factory=list)
    is_shuffled: bool = False
    # The user's own centres for a radial network.
    centres: list[Block] | None = None

    def is_training(self) -> NDArray[np.bool_]:
        """For each row of every table."""
        has_role = np.full(len(self.y), True) if self.roles is None else self.roles == TRAIN
        return np.asarray(has_role if self.weights is None else has_role & (self.weights > 0))


@dataclass(frozen=True)
class ColumnSettings:
    """The parameters that name columns or hold rows, and so can be read only once X has been."""

    # The groups of columns that may interact, by position.
    mask: list[list[int]] | None = None
    centres: list[Block] | None = None
