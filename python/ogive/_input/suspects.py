"""Values of y that are probably not measurements. They are fitted, with a warning."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from ogive import _core
from ogive._common.constants import NO_ROLE
from ogive._common.messages import counted, warn
from ogive._input.request import Request
from ogive._input.tables import count_rows

# Fewer rows than this cannot show that a value is wild.
_LEAST_ROWS = 20
# One wild value hardly moves these.
_ROBUST_LOSSES = ("huber", "absolute_error", "quantile")
# A value that is wild in one partition must be this many widths outside the others' range.
_WIDTHS = 3


@dataclass(frozen=True)
class Suspect:
    """One such value, with the rows that hold it."""

    response: int
    value: float
    # Whether it is repeated, as a code for "missing" is, or else wild, as a typing slip is.
    is_code: bool
    count: int
    first_row: int


def codes_in(y: NDArray[np.float64]) -> list[Suspect]:
    return [Suspect(**each) for each in _core.doubts(y, None, None) if each["is_code"]]


def find(request: Request, loss: str = "squared_error", link: str = "identity") -> list[Suspect]:
    """In the first table's rows. A far value that its row's X or offset explains is left out."""
    # Class numbers are not measurements.
    if request.n_classes is not None:
        return []
    rows = count_rows(request.tables[0])
    y = request.y[:rows]
    weights = None if request.weights is None else request.weights[:rows]
    if request.roles is not None:
        weights = (request.roles[:rows] != NO_ROLE) * (1.0 if weights is None else weights)

    def suspects_in(values: NDArray[np.float64]) -> list[Suspect]:
        return [Suspect(**each) for each in _core.doubts(values, request.tables[0], weights)]

    suspects = suspects_in(y)
    if rows < _LEAST_ROWS or loss in _ROBUST_LOSSES:
        return [suspect for suspect in suspects if suspect.is_code]
    if request.offset is not None and suspects:
        with np.errstate(all="ignore"):
            net = y * np.exp(-request.offset) if link == "log" else y - request.offset
        wild_rows = {suspect.first_row for suspect in suspects_in(net)}
        return [
            suspect for suspect in suspects if suspect.is_code or suspect.first_row in wild_rows
        ]
    return suspects


@dataclass
class PartitionSuspects:
    """The suspects of some partitions, with the least and greatest of each response's others."""

    suspects: list[Suspect]
    ends: NDArray[np.float64]

    @classmethod
    def of(cls, request: Request, settings: _core.Settings) -> PartitionSuspects:
        suspects = find(request, settings.loss, settings.link)
        y = request.y
        is_plain = np.isfinite(y) & ~np.isin(y, [suspect.value for suspect in suspects])
        ends = [y.min(0, where=is_plain, initial=np.inf), y.max(0, where=is_plain, initial=-np.inf)]
        return cls(suspects, np.array(ends))

    def extend(self, other: PartitionSuspects, first_row: int) -> None:
        self.suspects += [
            replace(each, first_row=each.first_row + first_row) for each in other.suspects
        ]
        self.ends = np.array(
            [np.minimum(self.ends[0], other.ends[0]), np.maximum(self.ends[1], other.ends[1])]
        )

    def conclude(self) -> list[Suspect]:
        merged: dict[tuple[int, float], Suspect] = {}
        for suspect in self.suspects:
            low, high = self.ends[:, suspect.response]
            if suspect.is_code or max(low - suspect.value, suspect.value - high) > _WIDTHS * (
                high - low
            ):
                if earlier := merged.get(key := (suspect.response, suspect.value)):
                    is_code = earlier.is_code or suspect.is_code
                    suspect = replace(earlier, count=earlier.count + suspect.count, is_code=is_code)
                merged[key] = suspect
        return list(merged.values())


def warn_of(
    suspects: Sequence[Suspect], titles: Sequence[str], remedy: str = "drop those rows"
) -> None:
    for response, title in enumerate(titles):
        name = "y" if title == "y" else f"y (column {title!r})"
        own = [suspect for suspect in suspects if suspect.response == response]
        for code in (suspect for suspect in own if suspect.is_code):
            warn(
                f"{name} is {code.value:.12g} in {counted(code.count, 'row')}, first in row "
                f"{code.first_row}, and far from that in all others. It is fitted as a "
                f"measurement; if it is a code for 'missing', {remedy}"
            )
        if wild := [suspect for suspect in own if not suspect.is_code]:
            cells = " and ".join(f"{each.value:.12g} in row {each.first_row}" for each in wild)
            warn(
                f"{name} is {cells}, far from all its other values, which pulls the whole fit. "
                "If that is a slip, correct it or drop the row"
            )
