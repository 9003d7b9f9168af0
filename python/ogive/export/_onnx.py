"""A program as an ONNX graph. Every vector is a float64 matrix with a row for each case."""

from itertools import count
from typing import Any

import numpy as np

from ogive._common.extras import extra
from ogive._core import __version__
from ogive._input.text import WHITE_SPACE
from ogive.export._program import (
    Among,
    Apply,
    Cell,
    Constant,
    Dense,
    Gather,
    Lookup,
    Number,
    Op,
    Program,
    Read,
    Reduce,
    unique,
)

_FLOAT, _INT64, _STRING, _BOOL, _DOUBLE = 1, 7, 8, 9, 11
_OPSET = 18
# The first that can join, split and match text. Only a graph that trims asks for it.
_TEXT_OPSET = 20
# Unicode reserves this for a program's own use, so no text has it.
_END_MARK = "\ufdd0"
_PADDED = f"(?s)[{WHITE_SPACE}].*|.*[{WHITE_SPACE}]"


class _Graph:
    def __init__(self, program: Program) -> None:
        self.onnx, self.program = extra("onnx"), program
        self.nodes: list[Any] = []
        self.tensors: list[Any] = []
        self._serials = count()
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
        self._trimmed = {name: self.trim(self.inputs[name]) for name in program.trimmed_columns()}

    def tensor(self, values: Any, dtype: Any = np.float64) -> str:
        name = f"{self._prefix}c{len(self.tensors)}"
        self.tensors.append(self.onnx.numpy_helper.from_array(np.asarray(values, dtype), name))
        return name

    def new_name(self) -> str:
        return f"{self._prefix}v{next(self._serials)}"

    def node(self, kind: str, *inputs: str, to_name: str = "", **attributes: Any) -> str:
        name = to_name or self.new_name()
        self.nodes.append(self.onnx.helper.make_node(kind, inputs, [name], **attributes))
        return name

    def column(self, name: str) -> str:
        if name in self.inputs:
            return self.inputs[name]
        assert self.program.array_columns is not None
        return self.node(
            "Gather", "X", self.tensor([self.program.array_columns.index(name)], np.int64), axis=1
        )

    def is_any_padded(self, texts: str) -> str:
        is_padded = self.node(
            "Cast", self.node("RegexFullMatch", texts, pattern=_PADDED), to=_INT64
        )
        return self.node("Cast", self.node("ReduceSum", is_padded, keepdims=0), to=_BOOL)

    def without(self, texts: str, character: str, *, at_start: bool) -> str:
        """Takes one such character off one end, by marking that end and splitting at the pair."""
        mark = self.tensor([_END_MARK], object)
        if at_start:
            marked = self.node("StringConcat", mark, texts)
            delimiter = _END_MARK + character
        else:
            marked = self.node("StringConcat", texts, mark)
            delimiter = character + _END_MARK
        parts, counts = self.new_name(), self.new_name()
        self.nodes.append(
            self.onnx.helper.make_node(
                "StringSplit", [marked], [parts, counts], delimiter=delimiter, maxsplit=1
            )
        )
        rest = self.node("Gather", parts, self.tensor(-1 if at_start else 0, np.int64), axis=2)
        was_split = self.node("Greater", counts, self.tensor(1, np.int64))
        return self.node("Where", was_split, rest, texts)

    def trim(self, column: str) -> str:
        """ONNX has no operator for this. The loop does not run at all on clean cells."""
        outer_nodes, self.nodes = self.nodes, []
        turn, goes_on, texts = self.new_name(), self.new_name(), self.new_name()
        shorter = texts
        for character in WHITE_SPACE:
            for at_start in (True, False):
                shorter = self.without(shorter, character, at_start=at_start)
        goes_again = self.is_any_padded(shorter)
        typed = self.onnx.helper.make_tensor_value_info
        body = self.onnx.helper.make_graph(
            self.nodes,
            "trim",
            [typed(turn, _INT64, []), typed(goes_on, _BOOL, []), typed(texts, _STRING, [None, 1])],
            [typed(goes_again, _BOOL, []), typed(shorter, _STRING, [None, 1])],
        )
        self.nodes = outer_nodes
        no_limit_on_turns = ""
        return self.node("Loop", no_limit_on_turns, self.is_any_padded(column), column, body=body)

    def cell(self, cell: Cell, missing: str) -> str:
        column = self.column(cell.column)
        if isinstance(cell, Among):
            keys = [*cell.levels, *[missing] * cell.counts_missing]
            is_lookup = isinstance(cell, Lookup)
            found = self.node(
                "LabelEncoder",
                self._trimmed[cell.column] if cell.trims else column,
                domain="ai.onnx.ml",
                keys_strings=keys,
                values_int64s=list(range(1, len(keys) + 1)) if is_lookup else [1] * len(keys),
                default_int64=0,
            )
            if isinstance(cell, Lookup):
                return self.node("Gather", self.tensor([0, *cell.values]), found)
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
    # A tensor of text has no null. The empty text stands for one, unless it is a level.
    missing = unique("", (level for cell in program.level_tests() for level in cell.levels))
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
    opsets = [
        helper.make_opsetid("", _TEXT_OPSET if program.trimmed_columns() else _OPSET),
        helper.make_opsetid("ai.onnx.ml", 3),
    ]
    model = helper.make_model(
        helper.make_graph(graph.nodes, "ogive", *described, graph.tensors),
        opset_imports=opsets,
        ir_version=helper.find_min_ir_version_for(opsets),
        producer_name="ogive",
        producer_version=__version__,
    )
    helper.set_model_props(model, {"missing_text": missing})
    return bytes(model.SerializeToString())
