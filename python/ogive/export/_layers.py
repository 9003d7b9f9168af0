"""The parts of a model as operations: inputs, networks, basis functions and links."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import reduce
from itertools import accumulate
from operator import add
from typing import Any

import numpy as np

from ogive import _core
from ogive._views.encoding import (
    Column,
    Features,
    Input,
    InputForm,
    LevelIndicator,
    Levels,
    LookupTable,
    Numeric,
)
from ogive._views.model import Basis, Network
from ogive._views.network import Architecture
from ogive.export._program import (
    FAR,
    Among,
    Cell,
    Entry,
    Lookup,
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


def _meanings(named: Sequence[str]) -> dict[str, str]:
    """The level for each text. A number or a boolean may reach a target spelt in other ways."""
    known = set(named)
    meanings = {level: level for level in named}
    for level in named:
        for text in _core.spellings(level):
            meanings[text] = next(each for each in (text, *_core.spellings(text)) if each in known)
    return meanings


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

    def __init__(self, encoding: Sequence[Column]) -> None:
        self._encoding = encoding
        self._positions: dict[Cell, int] = {}
        self._read = Read(0, (), [])
        self._inputs: dict[str, Op] = {}
        self._spellings: dict[str, dict[str, list[str]]] = {}
        self._shared: dict[tuple[str, str], Entry] = {}
        kinds = {column["name"]: next(iter(column["kind"])) for column in encoding}
        self.is_text = {name: kind == "levels" for name, kind in kinds.items() if kind != "ignored"}

    def cell(self, cell: Cell) -> Entry:
        self.is_text.setdefault(cell.column, False)
        if self._positions.setdefault(cell, self._read.size) == self._read.size:
            self._read.cells.append(cell)
            self._read.size += 1
        return self._read, self._positions[cell]

    def _texts(self, name: str, group: Sequence[str], named: Sequence[str]) -> tuple[str, ...]:
        """All that mean one of this group of a column's levels."""
        if name not in self._spellings:
            by_level = self._spellings[name] = {}
            for text, level in _meanings(named).items():
                by_level.setdefault(level, []).append(text)
        return tuple(text for level in group for text in self._spellings[name][level])

    def _level_term(self, name: str, levels: Levels, form: LevelIndicator) -> _Term:
        kept = levels["kept"]
        has_pool = levels["rare"]["has_pool"]
        named = [*kept, *levels["pooled"]]
        code = form["code"]
        scale = form["scale"]

        def among(group: Sequence[str], counts_missing: bool) -> Entry:
            texts = self._texts(name, group, named)
            return self.cell(Among(name, texts, counts_missing, levels["trims"]))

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

    def _lookup_term(self, name: str, levels: Levels, values: list[float]) -> _Term:
        """By code, `values` has the kept levels, then any pool, then any missing cells."""
        kept = levels["kept"]
        named = [*kept, *levels["pooled"]]
        if_other = values[len(kept)] if levels["rare"]["has_pool"] else 0.0
        if_missing = values[-1] if levels["has_missing"] else 0.0
        meanings = _meanings(named)
        codes = {level: min(position, len(kept)) for position, level in enumerate(named)}
        differences = tuple(values[codes[level]] - if_other for level in meanings.values())
        lookup = Lookup(name, tuple(meanings), False, levels["trims"], differences)
        listed = gather([self.cell(lookup)]) if named else constant(0)
        is_missing = self.cell(Among(name, (), True, levels["trims"]))
        value = listed + gather([is_missing]) * (if_missing - if_other) + if_other
        return _Term((value, 0), (constant(1), 0))

    def _coded(self, name: str, numeric: Numeric) -> Op:
        """1 where the cell is within the reach of a code for "missing"."""
        lowest, highest = numeric["quantiles"][0], numeric["quantiles"][-1]

        def distance(code: float) -> Entry:
            gap = max(lowest - code, code - highest)
            reach = max(_CODE_REACH * gap, _CODE_TOLERANCE * abs(code), _TINY)
            return self.cell(Number(name, code, 1 / reach))

        distances = gather(list(map(distance, numeric["codes"]))).clamp(-2, 2)
        matches = ((constant(1) - distances * distances) * _STEEP + 1).clamp(0, 1).reduce("max")
        return matches * gather([self.cell(Present(name))])

    def _number_term(self, name: str, numeric: Numeric, form: InputForm) -> _Term:
        gate = present = self.cell(Present(name))
        if "missing" in form:
            return _Term(present, present, slope=-1, lift=1 - form["missing"]["share"])
        if numeric["codes"]:
            coded = self._once((name, "coded"), lambda: (self._coded(name, numeric), 0))
            if "coded" in form:
                return _Term(coded, present, lift=-form["coded"]["share"])
            gate = self._once((name, "known"), lambda: (gather([present]) - gather([coded]), 0))
        factor = numeric["spread"] and 1 / numeric["spread"]
        value = self.cell(Number(name, numeric["centre"], factor))
        if "soft" in form:
            return _Term(value, gate, bend=form["soft"]["limit"] ** -2)
        return _Term(value, gate, **form["limited"]) if "limited" in form else _Term(value, gate)

    def _term(self, given: Input, tables: list[LookupTable]) -> _Term:
        column = self._encoding[given["column"]]
        name = column["name"]
        form: InputForm = {} if given["form"] == "value" else given["form"]
        if "level" in form:
            return self._level_term(name, column["kind"]["levels"], form["level"])
        if "lookup" in form:
            values = tables[form["lookup"]["table"]]["values"]
            return self._lookup_term(name, column["kind"]["levels"], values)
        return self._number_term(name, column["kind"]["numeric"], form)

    def _once(self, key: tuple[str, str], make: Callable[[], Entry]) -> Entry:
        if key not in self._shared:
            self._shared[key] = make()
        return self._shared[key]

    def inputs(self, features: Features) -> Op:
        if (key := repr(features)) not in self._inputs:
            terms = [self._term(each, features["tables"]) for each in features["inputs"]]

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


def sum_of_networks(inputs: Op, networks: list[Network], precision: str) -> Op:
    outputs = (
        network(inputs, each["architecture"], np.array(each["weights"], precision))
        for each in networks
    )
    return reduce(add, outputs)


def basis_functions(x: Op, basis: Basis) -> Op:
    count, dims = basis["count"], basis["dims"]
    if not count:
        return x if basis["tail"] else gather([])
    centres, scales = (
        np.reshape(basis["centres"], (count, dims)),
        np.reshape(basis["scales"], (count, -1)),
    )
    if basis["shape"] == "full":
        matrices = scales.reshape(count, dims, dims)
        whitened = dense(x, matrices.reshape(-1, dims).T, -(matrices @ centres[..., None]).ravel())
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
