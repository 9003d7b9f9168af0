"""What `read_table` hands to the reader of y, and what it gets back. Readers are in `_heads/`."""

from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray


class GivenY(NamedTuple):
    """One table's y, as the user gave it."""

    values: Any
    # What messages call it.
    argument: str
    rows: int


@dataclass(frozen=True)
class GivenResponses:
    """The y of the table and of any validation pair. Roles and weights run through both."""

    parts: list[GivenY]
    roles: NDArray[np.uint8] | None
    weights: NDArray[np.float64] | None
    is_partition: bool

    @property
    def y(self) -> Any:
        return self.parts[0].values


@dataclass(frozen=True)
class Responses[Head]:
    """y as the core takes it, with the rows' roles and weights as the reader has left them."""

    head: Head
    y: NDArray[np.float64]
    # Of the network. None while that is not known, as in a first pass over partitions.
    n_outputs: int | None
    roles: NDArray[np.uint8] | None
    weights: NDArray[np.float64] | None
    n_classes: int | None = None
    # What the core's errors call each response.
    names: list[str] = field(default_factory=lambda: ["y"])
