"""The parts of a model as operations: inputs, networks, basis functions and links."""

import re
from collections.abc import Callable, Sequence
from itertools import accumulate
from typing import Any

import numpy as np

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


def _spellings(levels: Sequence[str], known: Sequence[str]) -> tuple[str, ...]:
    """A level that is a number or a boolean may reach a target as other text."""
    if not all(re.fullmatch(r"-?[0-9]+(\.[0-9]+)?", level) for level in known):
        return tuple(levels)
    words = {"0": "false", "1": "true"}
    others = [f"{level}.0" for level in levels if "." not in level]
    others += [
        case(words[level])
        for level in levels
        if level in words
        for case in (str, str.title, str.upper)
    ]
    return (*levels, *(other for other in others if other not in known))


class Columns:
    """Reads each cell of a row once, however many members use it."""

    def __init__(self, encoding: list[dict[str, Any]]) -> None:
        self._encoding, self._positions = encoding, dict[Cell, int]()
        self._read, self._inputs = Read(0, (), []), dict[str, Op]()
        kinds = {column["name"]: next(iter(column["kind"])) for column in encoding}
        self.is_text = {name: kind == "levels" for name, kind in kinds.items() if kind != "ignored"}

    def cell(self, cell: Cell) -> Entry:
        self.is_text.setdefault(cell.column, False)
        if self._positions.setdefault(cell, self._read.size) == self._read.size:
            self._read.cells.append(cell)
            self._read.size += 1
        return self._read, self._positions[cell]

    def _terms(self, position: int, form: Any) -> tuple[Cell, Cell, dict[str, float]]:
        """The cell, gate and numbers in gate·clamp(slope·bent(cell) + intercept) + lift."""
        name, (details,) = (
            self._encoding[position]["name"],
            self._encoding[position]["kind"].values(),
        )
        ((kind, given),) = [(form, {})] if isinstance(form, str) else form.items()
        if kind == "level":
            groups = [
                *([level] for level in details["kept"]),
                *filter(None, [details["pooled"]]),
                [],
            ]
            every, scale = [*details["kept"], *details["pooled"]], given["scale"]
            levels = _spellings(groups[given["code"]], every)
            known = Among(
                name, _spellings(every, every), details["has_missing"], details.get("trims", True)
            )
            return (
                Among(name, levels, not levels, known.trims),
                known,
                {"slope": scale, "intercept": -scale * given["share"]},
            )
        if kind == "missing":
            return Present(name), Present(name), {"slope": -1, "lift": 1 - given["share"]}
        number = Number(name, details["centre"], details["spread"] and 1 / details["spread"])
        return number, Present(name), {"bend": given["limit"] ** -2} if kind == "soft" else given

    def inputs(self, inputs: list[dict[str, Any]]) -> Op:
        if (key := repr(inputs)) not in self._inputs:
            terms = [self._terms(each["column"], each["form"]) for each in inputs]

            def numbers(name: str, default: float) -> list[float]:
                return [term[2].get(name, default) for term in terms]

            values = gather([self.cell(term[0]) for term in terms])
            gates = gather([self.cell(term[1]) for term in terms])
            if any(bends := numbers("bend", 0)):
                values = values / (values * bends * values + 1).apply("sqrt")
            values = values * numbers("slope", 1) + numbers("intercept", 0)
            values = values.clamp(numbers("low", -FAR), numbers("high", FAR))
            self._inputs[key] = values * gates + numbers("lift", 0) if terms else gather([])
        return self._inputs[key]


def network(inputs: Op, architecture: dict[str, Any], weights: Any) -> Op:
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
