"""Parameters and class labels, to and from the JSON of a model file's notes."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from ogive._common.extras import extra
from ogive._input import columns as _columns
from ogive._input import tables
from ogive.errors import FileError

_GENERATORS = ("PCG64", "PCG64DXSM", "MT19937", "Philox", "SFC64")


def pack(value: Any, columns: list[str]) -> Any:
    """As JSON's types. Any other becomes `{its kind: its parts}`. A table keeps these columns."""

    def each(values: Any) -> list[Any]:
        return [pack(part, columns) for part in values]

    if isinstance(value, np.generic) and value.dtype.kind in "biufUS":
        value = value.item()
    if value is None or type(value) in (bool, int, float, str):
        return value
    if isinstance(value, list):
        return each(value)
    if isinstance(value, tuple | set | range):
        return {"set" if isinstance(value, set) else "tuple": each(value)}
    if isinstance(value, Mapping):
        return {"dict": [each(item) for item in value.items()]}
    if isinstance(value, bytes):
        return {"bytes": value.hex()}
    if _columns.is_from("pandas", "Interval", value):
        return {"interval": each([value.left, value.right, value.closed])}
    if (frame := tables.as_frame(value)) is not None:
        if frame.implementation.is_pyarrow():
            frame = frame.with_columns(_columns.decoded(frame[name]) for name in frame.columns)
        known = [label for name in columns for label in frame.columns if str(label) == name]
        value = frame.select(known or frame.columns).to_numpy()
    if isinstance(value, np.ndarray) and value.dtype.kind in "biufUSOmM":
        kind = value.dtype.kind
        cells = (value.astype(np.int64) if kind in "mM" else value).tolist()
        return {"array": [kind if kind in "USO" else value.dtype.name, each(cells)]}
    if isinstance(value, np.dtype) or value is np.float32 or value is np.float64:
        return np.dtype(value).name
    if type(value).__module__ == "ogive.solvers":
        return {"solver": [type(value).__name__, pack(value.get_params(), columns)]}
    if isinstance(value, np.random.Generator):
        return {"generator": pack(value.bit_generator.state, columns)}
    if isinstance(value, np.random.RandomState):
        return {"random_state": pack(value.get_state(legacy=False), columns)}
    raise FileError(
        f"a model file holds only plain values, and {value!r} is a {type(value).__name__}. Use "
        "text or numbers for it, or use pickle"
    )


def unpack(value: Any) -> Any:
    from ogive import solvers

    if isinstance(value, list):
        return list(map(unpack, value))
    if not isinstance(value, dict):
        return value
    ((kind, packed),) = value.items()
    parts = unpack(packed)
    match kind:
        case "tuple" | "set" | "dict":
            return {"tuple": tuple, "set": set, "dict": dict}[kind](parts)
        case "bytes":
            return bytes.fromhex(parts)
        case "interval":
            return extra("pandas").Interval(*parts)
        case "array" if parts[0] in ("U", "S", "O") or np.dtype(parts[0]).kind in "biufmM":
            return np.array(parts[1], parts[0])
        case "solver" if parts[0] in solvers.__all__:
            return getattr(solvers, parts[0])(**parts[1])
        case "generator" | "random_state" if parts["bit_generator"] in _GENERATORS:
            bits = getattr(np.random, parts["bit_generator"])(0)
            bits.state = parts
            return np.random.Generator(bits) if kind == "generator" else np.random.RandomState(bits)
    raise ValueError(f"unknown kind of value {kind!r}")
