"""A program as an ONNX graph. Every vector is a float64 matrix with a row for each case."""

from typing import Any

import numpy as np

from ogive._core import __version__
from ogive._extras import extra
from ogive.export._program import (
    Among,
    Apply,
    Cell,
    Constant,
    Dense,
    Gather,
    Number,
    Op,
    Program,
    Read,
    Reduce,
    unique,
)

_FLOAT, _INT64, _STRING, _DOUBLE = 1, 7, 8, 11


class _Graph:
    def __init__(self, program: Program) -> None:
        self.onnx, self.program = extra("onnx"), program
        self.nodes: list[Any] = []
        self.tensors: list[Any] = []
        # No column's name starts with this.
        self._prefix = (
            "_" * (1 + max(map(len, program.is_text), default=0))
            if any(name.startswith("_") for name in program.is_text)
            else "_"
        )
        is_array = program.array_columns is not None
        self.inputs = {
            name: name or unique("column", program.is_text)
            for name in program.is_text
            if name not in (program.array_columns or ())
        }
        if not self.inputs and not is_array:
            self.inputs = {"": "rows"}
        first = "X" if is_array else next(iter(self.inputs.values()))
        self._rows = self.node("Shape", first, end=1)

    def tensor(self, values: Any, dtype: Any = np.float64) -> str:
        name = f"{self._prefix}c{len(self.tensors)}"
        self.tensors.append(self.onnx.numpy_helper.from_array(np.asarray(values, dtype), name))
        return name

    def node(self, kind: str, *inputs: str, to_name: str = "", **attributes: Any) -> str:
        name = to_name or f"{self._prefix}v{len(self.nodes)}"
        self.nodes.append(self.onnx.helper.make_node(kind, inputs, [name], **attributes))
        return name

    def column(self, name: str) -> str:
        if name in self.inputs:
            return self.inputs[name]
        assert self.program.array_columns is not None
        return self.node(
            "Gather", "X", self.tensor([self.program.array_columns.index(name)], np.int64), axis=1
        )

    def cell(self, cell: Cell, missing: str) -> str:
        column = self.column(cell.column)
        if isinstance(cell, Among):
            keys = [*cell.levels, *[missing] * cell.counts_missing]
            found = self.node(
                "LabelEncoder",
                column,
                domain="ai.onnx.ml",
                keys_strings=keys,
                values_int64s=[1] * len(keys),
                default_int64=0,
            )
            return self.node("Cast", found, to=_DOUBLE)
        is_present = self.node("Equal", column, column)
        if not isinstance(cell, Number):
            return self.node("Cast", is_present, to=_DOUBLE)
        scaled = self.node(
            "Mul", self.node("Sub", column, self.tensor(cell.centre)), self.tensor(cell.factor)
        )
        return self.node("Where", is_present, scaled, self.tensor(0))

    def compute(self, op: Op, sources: list[str], missing: str) -> str:
        match op:
            case Read():
                return self.node("Concat", *(self.cell(cell, missing) for cell in op.cells), axis=1)
            case Constant():
                return self.tensor(op.values[None])
            case Gather():
                pairs = zip(sources, op.positions, strict=True)
                return self.node(
                    "Concat",
                    *(
                        self.node(
                            "Gather", self.for_each_row(name), self.tensor(own, np.int64), axis=1
                        )
                        for name, own in pairs
                    ),
                    axis=1,
                )
            case Dense():
                return self.node(
                    "Gemm", sources[0], self.tensor(op.weights), self.tensor(op.biases)
                )
            case Apply(function="atan"):
                # onnxruntime has no float64 arctangent.
                return self.node(
                    "Cast", self.node("Atan", self.node("Cast", *sources, to=_FLOAT)), to=_DOUBLE
                )
            case Apply():
                return self.node(op.function.capitalize(), *sources)
        assert isinstance(op, Reduce)
        runs = self.node(
            "Reshape", *sources, self.tensor([0, op.size, op.sources[0].size // op.size], np.int64)
        )
        return self.node(
            f"Reduce{op.function.capitalize()}", runs, self.tensor([2], np.int64), keepdims=0
        )

    def for_each_row(self, name: str, to_name: str = "") -> str:
        """A constant has one row until it is needed for all."""
        return self.node(
            "Expand",
            name,
            self.node("Concat", self._rows, self.tensor([1], np.int64), axis=0),
            to_name=to_name,
        )


def render(program: Program) -> bytes:
    graph, operations, names = _Graph(program), program.operations(), dict[Op, str]()
    helper, taken = graph.onnx.helper, [*graph.inputs.values(), "X"]
    cells = [cell for op in operations if isinstance(op, Read) for cell in op.cells]
    # A tensor of text has no null. The empty text stands for one, unless it is a level.
    missing = unique(
        "", (level for cell in cells if isinstance(cell, Among) for level in cell.levels)
    )
    for op in operations:
        names[op] = graph.compute(op, [names[source] for source in op.sources], missing)
    answer = graph.for_each_row(
        names[program.answer],
        unique("prediction" if program.labels is None else "probabilities", taken),
    )
    inputs = [("X", _DOUBLE, ["rows", len(program.array_columns)])] if program.array_columns else []
    inputs += [
        (title, _STRING if program.is_text.get(name) else _DOUBLE, ["rows", 1])
        for name, title in graph.inputs.items()
    ]
    outputs = [(answer, _DOUBLE, ["rows", program.answer.size])]
    if labels := program.labels:
        is_whole = all(
            isinstance(label, int) or (isinstance(label, float) and label.is_integer())
            for label in labels
        )
        table = (
            graph.tensor(labels, np.int64)
            if is_whole
            else graph.tensor(list(map(str, labels)), object)
        )
        best = graph.node("ArgMax", answer, axis=1, keepdims=0)
        outputs.append(
            (
                graph.node("Gather", table, best, to_name=unique("label", taken)),
                _INT64 if is_whole else _STRING,
                ["rows"],
            )
        )
    described = (
        [helper.make_tensor_value_info(*each) for each in side] for side in (inputs, outputs)
    )
    model = helper.make_model(
        helper.make_graph(graph.nodes, "ogive", *described, graph.tensors),
        opset_imports=[helper.make_opsetid("", 18), helper.make_opsetid("ai.onnx.ml", 3)],
        ir_version=8,
        producer_name="ogive",
        producer_version=__version__,
    )
    helper.set_model_props(model, {"missing_text": missing})
    return bytes(model.SerializeToString())
