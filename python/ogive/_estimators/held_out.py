"""A fit's held-out predictions, and how its training rows are known when they are given again.

None of this is saved but `digest`, one number for all the training rows together.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from ogive import _core

# In place of a part's number: a row that was trained on and never held out, and any other row.
ONLY_TRAINED, NEW = -1, -2
# If a smaller share of the training rows is distinct, a new row may equal one of them by chance.
_MOSTLY_DISTINCT = 0.9


def digest(hashes: NDArray[np.uint64]) -> str:
    """The same for the same rows in any order."""
    return f"{int(hashes.sum()):016x}"


@dataclass(frozen=True)
class HeldOut:
    """The core's members for each part of the rows, with a hash by which to know each row."""

    core: _core.HeldOut
    # These are by row of X.
    hashes: NDArray[np.uint64]
    is_training: NDArray[np.bool_]

    def predictions(self, width: int) -> NDArray[np.float64]:
        """Rows × `width`. A row that was held out several times gets the mean."""
        rows = np.concatenate([np.empty(0, np.uint32), *self.core.parts()])
        is_in_x = rows < len(self.hashes)
        sums = np.zeros((len(self.hashes), width))
        np.add.at(sums, rows[is_in_x], self.core.predictions().reshape(-1, width)[is_in_x])
        times = np.bincount(rows[is_in_x], minlength=len(sums))[:, None]
        return np.asarray(np.divide(sums, times, out=np.full_like(sums, np.nan), where=times > 0))

    @cached_property
    def _parts(self) -> NDArray[np.int_]:
        parts = np.where(self.is_training, ONLY_TRAINED, NEW)
        for part, rows in enumerate(self.core.parts()):
            own = rows[rows < len(parts)]
            parts[own[self.is_training[own]]] = part
        return parts

    def parts_of(self, hashes: NDArray[np.uint64]) -> NDArray[np.int_]:
        """For each of some rows, the part that held it out, or `ONLY_TRAINED` or `NEW`.

        Among equal rows, the first is taken for training's first, and so on.
        """
        known = np.flatnonzero(self.is_training)
        known = known[np.argsort(self.hashes[known], kind="stable")]
        order = np.argsort(hashes, kind="stable")
        own = self.hashes[known]
        given = hashes[order]
        places = np.searchsorted(own, given) + np.arange(len(given)) - np.searchsorted(given, given)
        is_found = places < np.searchsorted(own, given, side="right")
        parts = np.full(len(hashes), NEW)
        are_distinct = np.count_nonzero(own[1:] != own[:-1]) + 1 >= _MOSTLY_DISTINCT * len(own)
        if are_distinct or is_found.sum() == len(own):
            parts[order[is_found]] = self._parts[known[places[is_found]]]
        return parts
