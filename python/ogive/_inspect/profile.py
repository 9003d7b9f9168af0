"""Made-up rows that vary one or two columns and hold the others still."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ogive._common.messages import listed
from ogive._estimators import results
from ogive._estimators.fitted import Fitted
from ogive._input import columns, labels
from ogive._input.tables import Block
from ogive.errors import SettingError

# A profile shows at most this many of a column's levels, the commonest.
_MOST_LEVELS = 12


@dataclass(frozen=True)
class Factor:
    """A column to vary. A level is given by its position in `levels`."""

    name: str
    levels: list[str] | None
    low: float
    high: float
    at: float

    def grid(self, points: int) -> NDArray[np.float64]:
        return np.linspace(self.low, self.high, len(self.levels) if self.levels else points)


def factors(fitted: Fitted, at: Mapping[str, Any] | None = None) -> dict[str, Factor]:
    """Numbers span their training range and rest at their median; levels rest at the commonest."""
    found = {}
    at = {str(name): value for name, value in (at or {}).items()}
    for column in results.columns(fitted):
        name = column["name"]
        kind = column["kind"]
        if "numeric" in kind:
            quantiles = kind["numeric"]["quantiles"]
            rest = float(at.get(name, quantiles[len(quantiles) // 2]))
            found[name] = Factor(name, None, quantiles[0], quantiles[-1], rest)
        elif "levels" in kind and (kept := kind["levels"]["kept"]):
            shares = kind["levels"]["shares"][: len(kept)]
            commonest = [kept[code] for code in np.argsort(np.negative(shares), kind="stable")]
            known = kept + kind["levels"]["pooled"]
            wanted = at.get(name, commonest[0])
            (place,) = labels.positions(columns.level_names([wanted]), known)
            if place == labels.UNKNOWN:
                raise SettingError(
                    f"column {name!r} has no level {wanted!r}; it has {listed(commonest)}"
                )
            level = known[place]
            levels = sorted({*commonest[:_MOST_LEVELS], level}, key=known.index)
            found[name] = Factor(name, levels, 0, len(levels) - 1, levels.index(level))
    if unknown := [name for name in at if name not in fitted.schema.names]:
        raise SettingError(f"the model has no column {listed(unknown)}")
    return found


def choose(all_factors: Mapping[str, Factor], names: Any) -> list[Factor]:
    if unknown := [name for name in names if str(name) not in all_factors]:
        raise SettingError(
            f"the model does not use {listed(unknown)}; it uses {listed(list(all_factors))}"
        )
    return [all_factors[str(name)] for name in names]


def blocks(
    fitted: Fitted, all_factors: Mapping[str, Factor], varied: Mapping[str, NDArray[np.float64]]
) -> list[Block]:
    rows = len(next(iter(varied.values())))

    def block(name: str) -> Block:
        factor = all_factors.get(name)
        if not factor and fitted.schema.kinds[fitted.schema.names.index(name)] == "levels":
            # A young stream's column, in which no level has rows enough yet.
            return np.full(rows, -1, np.int32), []
        values = varied.get(name, np.full(rows, factor.at if factor else np.nan))
        return (
            (values.round().astype(np.int32), factor.levels)
            if factor and factor.levels
            else values.astype(np.float64)[:, None]
        )

    return [block(name) for name in fitted.schema.names]
