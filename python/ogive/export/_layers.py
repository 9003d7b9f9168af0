"""The parts of a model as operations: inputs, networks, basis functions and links."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from itertools import accumulate
from typing import Any

import numpy as np

from ogive import _core
from ogive._views.network import Architecture
from ogive.export._program import (
    FAR,
    Among,
    Cell,
    Entry,
    Number,
    Op,
    Present,
    Read,
    constant,
    dense,
    gather,
)

# As in the core, exponents are limited to ± this.
_EXPONENT = 300
_COMPACT_REACH = 20
# As in the core: a code reaches this share of its gap from the other values, or of its own size.
_CODE_REACH, _CODE_TOLERANCE = 0.05, 1e-6
_TINY = 1e-30
# A ramp this steep stands for a step.
_STEEP = 1e7


def _exp(z: Op) -> Op:
    return z.clamp(-_EXPONENT, _EXPONENT).apply("exp")


def _logistic(z: Op) -> Op:
    return constant(1) / (_exp(z * -1) + 1)


def _softmax(z: Op) -> Op:
    odds = (z - z.reduce("max")).clamp(-_EXPONENT).apply("exp")
    return odds / odds.reduce("sum")


_ACTIVATIONS: dict[str, Callable[[Op], Op]] = {
    "tanh": lambda z: z.apply("tanh"),
    "logistic": _logistic,
    "arctan": lambda z: z.apply("atan"),
    "linear": lambda z: z,
    "gaussian": lambda z: (z * z * -1).clamp(-_EXPONENT).apply("exp"),
    "relu": lambda z: z.clamp(0),
}
LINKS: dict[str, Callable[[Op], Op]] = {
    "identity": lambda z: z,
    "log": _exp,
    "logit": _logistic,
    "softmax": _softmax,
}


def _spellings(levels: Sequence[str], named: Sequence[str]) -> tuple[str, ...]:
    """A level that is a number or a boolean may reach a target as other text."""
    known = set(named)

    def meaning(text: str) -> str:
        return next(each for each in (text, *_core.spellings(text)) if each in known)

    others = (
        other for level in levels for other in _core.spellings(level) if meaning(other) == level
    )
    return tuple(dict.fromkeys((*levels, *others)))


@dataclass(frozen=True)
class _Term:
    """An input: gate·clamp(slope·bent(value) + intercept, low, high) + lift."""

    value: Entry
    gate: Entry
    slope: float = 1
    intercept: float = 0
    low: float = -FAR
    high: float = FAR
    bend: float = 0
    lift: float = 0


class Columns:
    """Reads each cell of a row once, however many members use it."""

    def __init__(self, encoding: Sequence[Mapping[str, Any]]) -> None:
        self._encoding, self._positions = encoding, dict[Cell, int]()
        self._read, self._inputs = Read(0, (), []), dict[str, Op]()
        self._shared: dict[tuple[str, str], Entry] = {}
        kinds = {column["name"]: next(iter(column["kind"])) for column in encoding}
        self.is_text = {name: kind == "levels" for name, kind in kinds.items() if kind != "ignored"}

    def cell(self, cell: Cell) -> Entry:
        self.is_text.setdefault(cell.column, False)
        if self._positions.setdefault(cell, self._read.size) == self._read.size:
            self._read.cells.append(cell)
            self._read.size += 1
        return self._read, self._positions[cell]

    def _level_term(self, name: str, levels: dict[str, Any], form: dict[str, Any]) -> _Term:
        kept, has_pool = levels["kept"], levels["rare"]["has_pool"]
        named, code, scale = [*kept, *levels["pooled"]], form["code"], form["scale"]

        def among(group: Sequence[str], counts_missing: bool) -> Entry:
            return self.cell(Among(name, _spellings(group, named), counts_missing, levels["trims"]))

        if not has_pool:
            gate = self._once((name, "known"), lambda: among(named, levels["has_missing"]))
        else:
            # Any text at all is a level or in the pool.
            is_unknown = 0 if levels["has_missing"] else gather([among([], True)])
            gate = self._once((name, "known"), lambda: (constant(1) - is_unknown, 0))
        off = -scale * form["share"]
        if code == len(kept) and has_pool:
            return _Term(among(named, True), gate, -scale, scale + off)
        group = kept[code : code + 1] or (levels["pooled"] if code == len(kept) else [])
        return _Term(among(group, not group), gate, scale, off)

    def _coded(self, name: str, numeric: dict[str, Any]) -> Op:
        """1 where the cell is within the reach of a code for "missing"."""
        lowest, highest = numeric["quantiles"][0], numeric["quantiles"][-1]

        def distance(code: float) -> Entry:
            gap = max(lowest - code, code - highest)
            reach = max(_CODE_REACH * gap, _CODE_TOLERANCE * abs(code), _TINY)
            return self.cell(Number(name, code, 1 / reach))

        distances = gather(list(map(distance, numeric["codes"]))).clamp(-2, 2)
        matches = ((constant(1) - distances * distances) * _STEEP + 1).clamp(0, 1).reduce("max")
        return matches * gather([self.cell(Present(name))])

    def _number_term(self, name: str, numeric: dict[str, Any], kind: str, form: Any) -> _Term:
        gate = present = self.cell(Present(name))
        if kind == "missing":
            return _Term(present, present, slope=-1, lift=1 - form["share"])
        if numeric["codes"]:
            coded = self._once((name, "coded"), lambda: (self._coded(name, numeric), 0))
            if kind == "coded":
                return _Term(coded, present, lift=-form["share"])
            gate = self._once((name, "known"), lambda: (gather([present]) - gather([coded]), 0))
        factor = numeric["spread"] and 1 / numeric["spread"]
        value = self.cell(Number(name, numeric["centre"], factor))
        return _Term(value, gate, **({"bend": form["limit"] ** -2} if kind == "soft" else form))

    def _term(self, position: int, form: Any) -> _Term:
        column = self._encoding[position]
        (details,) = column["kind"].values()
        ((kind, given),) = [(form, {})] if isinstance(form, str) else form.items()
        if kind == "level":
            return self._level_term(column["name"], details, given)
        return self._number_term(column["name"], details, kind, given)

    def _once(self, key: tuple[str, str], make: Callable[[], Entry]) -> Entry:
        if key not in self._shared:
            self._shared[key] = make()
        return self._shared[key]

    def inputs(self, inputs: Sequence[Mapping[str, Any]]) -> Op:
        if (key := repr(inputs)) not in self._inputs:
            terms = [self._term(each["column"], each["form"]) for each in inputs]

            def numbers(name: str) -> list[float]:
                return [getattr(term, name) for term in terms]

            values = gather([term.value for term in terms])
            gates = gather([term.gate for term in terms])
            if any(bends := numbers("bend")):
                values = values / (values * bends * values + 1).apply("sqrt")
            values = values * numbers("slope") + numbers("intercept")
            values = values.clamp(numbers("low"), numbers("high"))
            self._inputs[key] = values * gates + numbers("lift") if terms else gather([])
        return self._inputs[key]


def network(inputs: Op, architecture: Architecture, weights: Any) -> Op:
    layers = [inputs]
    for links in architecture["links"]:
        size = links["sources"] * links["nodes"]
        matrix = weights[links["start"] :][:size].reshape(links["sources"], links["nodes"])
        if not links["has_bias"]:
            return layers[-1] + dense(inputs, matrix, np.zeros(links["nodes"], matrix.dtype))
        nets = dense(layers[-1], matrix[:-1], matrix[-1])
        if links["to"] <= len(architecture["hidden"]):
            runs = architecture["hidden"][links["to"] - 1]
            ends = accumulate(nodes for _, nodes in runs)
            parts = [
                _ACTIVATIONS[name](nets.take(range(end - nodes, end)))
                for (name, nodes), end in zip(runs, ends, strict=True)
            ]
            nets = gather([entry for part in parts for entry in part.entries()])
        layers.append(nets)
    return layers[-1]


def basis_functions(x: Op, basis: dict[str, Any]) -> Op:
    count, dims = basis["count"], basis["dims"]
    if not count:
        return x if basis["tail"] else gather([])
    centres, scales = (
        np.reshape(basis["centres"], (count, dims)),
        np.reshape(basis["scales"], (count, -1)),
    )
    if basis["shape"] == "full":
        scales = scales.reshape(count, dims, dims)
        whitened = dense(x, scales.reshape(-1, dims).T, -(scales @ centres[..., None]).ravel())
        squares = (whitened * whitened).reduce("sum", count)
    else:
        # Σ s²(x − c)² is linear in x and x².
        sharpness = scales**2
        powers = gather(x.entries() + (x * x).reduce("sum", scales.shape[1]).entries())
        squares = dense(
            powers,
            np.hstack([-2 * sharpness * centres, sharpness]).T,
            (sharpness * centres**2).sum(axis=1),
        )
    if basis["kernel"] == "gaussian":
        values = (_softmax if basis["normalised"] else _exp)(squares * -0.5)
    else:
        r = (squares * (1 / _COMPACT_REACH)).clamp(0, 1).apply("sqrt")
        gap = constant(1) - r
        square = gap * gap
        values = square * square * (r * 4 + 1)
        values = values / values.reduce("sum").clamp(1e-200) if basis["normalised"] else values
    return gather(values.entries() + x.entries() * basis["tail"])
