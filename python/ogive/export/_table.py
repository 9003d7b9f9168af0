"""A model of a table as a program."""

from functools import partial, reduce
from operator import add
from typing import Any

import numpy as np

from ogive._estimators.fitted import Fitted
from ogive._input import tables
from ogive._inspect import profile
from ogive._views.model import LoweredHeads, LoweredMember, Step
from ogive.export import _layers
from ogive.export._program import Number, Op, Program, constant, gather, unique


def _outputs(member: LoweredMember, columns: _layers.Columns) -> Op:
    values = columns.inputs(member["features"])
    for operation in member["operations"]:
        match operation["kind"]:
            case "basis_functions":
                values = _layers.basis_functions(values, operation["basis"])
            case "sum_of_networks":
                values = _layers.sum_of_networks(values, operation["networks"], member["precision"])
    return values


def _after(steps: list[Step], values: Op, offset: Op | float) -> Op:
    for step in steps:
        match step["kind"]:
            case "add_offset":
                values += offset
            case "add":
                values += step["values"]
            case "subtract":
                values -= step["values"]
            case "multiply":
                values *= step["values"]
            case "mirror":
                values = gather((values * -1).entries() + values.entries())
            case "invert_link":
                values = _layers.LINKS[step["link"]](values)
    return values


def _offsets(fitted: Fitted, columns: _layers.Columns) -> Op:
    """A column for each output, under a name that X does not have."""
    count = fitted.head.n_outputs
    names = ["offset"] if count == 1 else [f"offset{index}" for index in range(count)]
    return gather([columns.cell(Number(unique(name, fitted.schema.names), 0, 1)) for name in names])


def lower_fitted(fitted: Fitted) -> Program:
    model = fitted.model.lower()
    head = fitted.head
    columns = _layers.Columns(fitted.model.encoding())
    offsets = _offsets(fitted, columns) if fitted.has_offset else None
    outputs = [_outputs(member, columns) for member in model["members"]]

    def predictions(heads: LoweredHeads) -> Op:
        own = range(heads["outputs"]["start"], heads["outputs"]["end"])
        offset = offsets.take(own) if offsets else 0
        weighted = (
            _after(heads["before_average"], values.take(own), offset) * member["weight"]
            for member, values in zip(model["members"], outputs, strict=True)
        )
        return _after(heads["after_average"], reduce(add, weighted), offset)

    answer = gather([entry for heads in model["heads"] for entry in predictions(heads).entries()])
    is_array = not fitted.schema.is_labelled and not any(columns.is_text.values())
    return Program(
        columns.is_text,
        answer + constant(0),
        head.titles,
        head.export_labels(),
        head.is_flat,
        fitted.schema.names if is_array else None,
        partial(_cells, fitted, list(columns.is_text)),
    )


def _cells(fitted: Fitted, names: list[str], table: Any) -> list[list[Any]]:
    """None for a missing cell, and zero for an offset."""
    factors = profile.factors(fitted)
    blocks = (
        profile.blocks(fitted, factors, {"": np.zeros(1)})
        if table is None
        else fitted.blocks(table)
    )
    fitted.predict(blocks, None, 1)
    columns = {
        name: [None if code < 0 else block[1][code] for code in block[0]]
        if isinstance(block, tuple)
        else [None if cell != cell else cell for cell in block[:, 0].tolist()]
        for name, block in zip(fitted.schema.names, tables.by_column(blocks), strict=True)
    }
    rows = range(len(columns[fitted.schema.names[0]]))
    return [[columns[name][row] if name in columns else 0 for name in names] for row in rows]
