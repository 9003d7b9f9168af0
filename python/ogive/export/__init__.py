"""A fitted model as a file that runs without ogive, from raw columns to the user's units.

A model is lowered once to a small list of operations, and each target prints that list. ONNX and
Excel need the `export` extra. Each `path` may be an open binary file.
"""

from typing import Any

from ogive._io import streams
from ogive._io.streams import PathOrFile
from ogive.export import _c, _excel, _onnx, _python, _sql
from ogive.export._lowering import lower

__all__ = ["to_c", "to_excel", "to_onnx", "to_python", "to_sql"]


def to_onnx(model: Any, path: PathOrFile) -> None:
    """A graph with an input of shape [rows, 1] for each column, or one "X" for a bare array."""
    streams.write(path, _onnx.render(lower(model, "ONNX")))


def to_python(model: Any, path: PathOrFile) -> None:
    """A module with `predict(row: dict)`, or for a dynamic model a `Stepper`.

    It needs the standard library only. A dynamic model starts from the end of its training data;
    pass one of its steppers as `model` to start from that one's state.
    """
    streams.write(path, _python.render(lower(model)).encode())


def to_c(model: Any, path: PathOrFile, *, name: str = "model") -> None:
    """A C99 file with `name_predict`, or `name_reset` and `name_step`. It never allocates."""
    streams.write(path, _c.render(lower(model), name).encode())


def to_sql(model: Any, path: PathOrFile, *, table: Any = "data", keep: Any = ()) -> None:
    """One query that scores a table.

    Parameters
    ----------
    table : str, or a tuple such as (schema, table)
    keep : list of str
        Columns to carry through to the result, such as a key.
    """
    streams.write(path, _sql.render(lower(model, "SQL"), table, keep).encode())


def to_excel(model: Any, path: PathOrFile, *, rows: Any = None) -> None:
    """A workbook of live formulas, with the rows of the table `rows` or one typical row."""
    program = lower(model, "Excel")
    streams.write(path, _excel.render(program, program.cells_of(rows)))
