"""A model of a table as a program."""

from functools import partial, reduce
from operator import add
from typing import Any

import numpy as np

from ogive._estimators.fitted import Fitted
from ogive._input import tables
from ogive._inspect import profile
from ogive.export import _layers
from ogive.export._program import Number, Op, Program, constant, gather, unique


def lower_fitted(fitted: Fitted) -> Program:
    (members, response, precision), head = fitted.model.structure(), fitted.head
    columns, link = _layers.Columns(fitted.model.encoding()), response["criterion"]["link"]
    names = (
        ["offset"] if head.n_outputs == 1 else [f"offset{index}" for index in range(head.n_outputs)]
    )
    offsets = [unique(name, fitted.schema.names) for name in names] * fitted.has_offset
    offset = gather([columns.cell(Number(name, 0, 1)) for name in offsets]) if offsets else 0

    def answer_of(member: dict[str, Any]) -> Op:
        inputs = columns.inputs(member["inputs"])
        inputs = _layers.basis_functions(inputs, member["basis"]) if member["basis"] else inputs
        stages = (
            _layers.network(inputs, each["architecture"], np.array(each["weights"], precision))
            for each in member["networks"]
        )
        nets: Op = (
            reduce(add, stages) + (0 if link == "identity" else offset) - response["offset_centres"]
        )
        if nets.size < head.n_predictions:
            return _layers.LINKS["logit"](gather((nets * -1).entries() + nets.entries()))
        return _layers.LINKS[link](nets)

    answer = reduce(add, (answer_of(member) * member["weight"] for member in members))
    if scales := response["scales"]:
        answer = answer * [scale["spread"] for scale in scales] + [
            scale["centre"] for scale in scales
        ]
        answer += offset if link == "identity" else 0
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
