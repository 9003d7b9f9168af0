"""One column of any table library, as an array of numbers or as codes for its distinct values."""

import datetime
import sys
from collections.abc import Iterable
from decimal import Decimal
from numbers import Real
from typing import Any, NamedTuple

import narwhals.stable.v2 as nw
import numpy as np
from numpy.typing import NDArray

from ogive._common.extras import extra
from ogive._input import problems
from ogive._input import text as _text
from ogive._input.problems import Problem
from ogive.errors import DataError, DataTypeError

_FLOATS = (np.dtype(np.float64), np.dtype(np.float32))
_NUMBERS: tuple[type[Any], ...] = (Real, Decimal, np.bool_)
_TIMES = (datetime.date, datetime.time, datetime.timedelta, np.datetime64, np.timedelta64)


def is_from(library: str, kind: str, value: object) -> bool:
    """Whether a value is of that class of a library, which is not imported to find out."""
    return isinstance(value, getattr(sys.modules.get(library), kind, ()))


class Coded(NamedTuple):
    """A column as codes: positions in `values`, and −1 for a missing cell."""

    codes: NDArray[np.int32]
    values: list[Any]
    # Whether the user made it categorical, so that values which look like numbers are levels.
    declared: bool = False
    # The categories of an ordered categorical, used or not.
    order: list[Any] | None = None

    def first_row(self, code: int) -> int:
        return int(np.argmax(self.codes == code))


type Column = NDArray[np.floating[Any]] | Coded


def joined(parts: list[Coded]) -> Coded:
    codes = []
    values = list[Any]()
    for part in parts:
        codes.append(np.where(part.codes < 0, -1, part.codes + len(values)))
        values += part.values
    return Coded(np.concatenate(codes), values)


def as_floats(array: NDArray[Any]) -> NDArray[np.floating[Any]]:
    """The array itself if the core can read it in place."""
    is_readable = array.dtype in _FLOATS and array.flags.aligned
    return array if is_readable else array.astype(np.float64)


def _arrow_dictionary(column: Any) -> Any:
    """The column as chunks, if it is of pyarrow's dictionary type, which pandas can hold too."""
    if is_from("pandas", "ArrowDtype", getattr(column, "dtype", None)):
        column = getattr(column, "array", column).__arrow_array__()
    if not is_from("pyarrow", "DictionaryType", getattr(column, "type", None)):
        return None
    return column if hasattr(column, "chunks") else sys.modules["pyarrow"].chunked_array([column])


def _categories(chunk: Any) -> list[Any]:
    # The bins of `pandas.cut` are of an extension type, which only pandas reads.
    is_extension = is_from("pyarrow", "ExtensionType", chunk.type.value_type)
    return list(chunk.dictionary.to_pandas() if is_extension else chunk.dictionary.to_pylist())


def decoded(series: nw.Series[Any]) -> nw.Series[Any]:
    """A pyarrow dictionary's values, since its own `to_numpy` turns nulls into the last value."""
    if (column := _arrow_dictionary(series.to_native())) is None:
        return series
    if is_from("pyarrow", "ExtensionType", column.type.value_type):
        pandas = extra("pandas")
        plain = pandas.concat(
            pandas.Series(
                pandas.Categorical.from_codes(chunk.indices.fill_null(-1), _categories(chunk))
            )
            for chunk in column.chunks
        )
    else:
        plain = column.cast(column.type.value_type)
    result: nw.Series[Any] = nw.from_native(plain, series_only=True)
    return result.alias(series.name)


def category_order(column: Any) -> list[Any] | None:
    """The categories of any library's ordered categorical, and None for another column."""
    dtype = getattr(column, "dtype", None)
    if is_from("pandas", "CategoricalDtype", dtype):
        return list(column.dtype.categories) if column.dtype.ordered else None
    if is_from("polars", "Enum", dtype):
        return list(column.dtype.categories)
    if (column := _arrow_dictionary(column)) is None or not column.type.ordered:
        return None
    values = (value for chunk in column.chunks for value in _categories(chunk))
    return [value for value in dict.fromkeys(values) if value is not None]


def read_series(series: nw.Series[Any], name: str) -> Column:
    dtype = series.dtype
    if dtype in (nw.Categorical, nw.Enum):
        coded = _factorise_series(decoded(series))
        return coded._replace(declared=True, order=category_order(series.to_native()))
    if dtype.is_numeric() or dtype == nw.Boolean:
        if series.implementation.is_pyarrow() and not dtype.is_float():
            # Arrow's own cast refuses to round integers past 2⁵³.
            return as_floats(series.to_native().cast("float64", safe=False).to_numpy())
        return as_floats((series if dtype.is_float() else series.cast(nw.Float64)).to_numpy())
    if dtype.is_temporal():
        raise _time_error(name)
    if dtype == nw.String:
        # pandas calls a column of objects text on the evidence of its first cells.
        return _of_values(_factorise_series(series), name)
    return read_array(np.fromiter(series.to_list(), object, len(series)), name)


def read_array(array: NDArray[Any], name: str) -> Column:
    if array.dtype.kind in "mM":
        raise _time_error(name)
    if array.dtype.kind in "biuf":
        return as_floats(array)
    cells = array.tolist()
    types = set(map(type, cells)) - {type(None)}
    if all(issubclass(kind, _NUMBERS) and kind is not np.timedelta64 for kind in types):
        return _to_floats(cells, name)
    return _of_values(factorise(cells, name), name)


def factorise(cells: list[Any], name: str) -> Coded:
    try:
        positions = dict.fromkeys(cells, -1)
    except TypeError as error:
        raise _cell_error(name, str(error)) from error
    values = [value for value in positions if not _is_missing(value)]
    positions.update(zip(values, range(len(values)), strict=True))
    return Coded(np.fromiter(map(positions.__getitem__, cells), np.int32, len(cells)), values)


def factorise_numbers(array: NDArray[Any]) -> Coded:
    values, codes = np.unique(array, return_inverse=True)
    is_present = values == values
    return Coded(
        np.where(is_present[codes], codes, -1).astype(np.int32), values[is_present].tolist()
    )


def _factorise_series(series: nw.Series[Any]) -> Coded:
    if series.implementation.is_pandas_like():
        try:
            codes, distinct = series.to_native().factorize()
        except TypeError as error:
            raise _cell_error(f"column {series.name!r}", str(error)) from error
        return Coded(codes.astype(np.int32), distinct.tolist())
    if series.dtype.is_numeric() or series.dtype == nw.Boolean:
        # Each library spells numbers in its own way, so they stay numbers until they are named.
        return factorise(series.to_list(), f"column {series.name!r}")
    text = series.cast(nw.String)
    if series.implementation.is_pyarrow():
        encoded = text.to_native().dictionary_encode().combine_chunks()
        return Coded(encoded.indices.fill_null(-1).to_numpy(), encoded.dictionary.to_pylist())
    values = text.unique().drop_nulls().to_list()
    codes = nw.from_native(text.cast(nw.Enum(values)).to_native().to_physical(), series_only=True)
    return Coded(codes.cast(nw.Int32).fill_null(-1).to_numpy(), values)


def _is_missing(value: object) -> bool:
    is_nan = isinstance(value, float | np.floating) and value != value
    return value is None or is_nan or type(value).__name__ in ("NAType", "NaTType")


def _of_values(coded: Coded, name: str) -> Column:
    types = set(map(type, coded.values))
    if types and all(is_from("pandas", "Interval", value) for value in coded.values):
        # Bins are levels, even in a column that is no longer categorical.
        return coded._replace(declared=True)
    for kind in types:
        if issubclass(kind, _TIMES) or kind.__name__ == "Period":
            raise _time_error(name)
        if not issubclass(kind, (str, *_NUMBERS)):
            raise _cell_error(name, f"found {kind.__name__}")
    return coded if any(issubclass(kind, str) for kind in types) else as_numbers(coded, name)


def _to_floats(values: list[Any], name: str) -> NDArray[np.float64]:
    try:
        return np.array(values, dtype=np.float64)
    except (OverflowError, ValueError) as error:
        raise DataError(f"{name} has a number that does not fit a float: {error}") from error


def _cell_error(name: str, detail: str) -> DataTypeError:
    return DataTypeError(
        f"every cell of the {name} argument must be a string, a number or a boolean ({detail}). "
        "Convert the column, or drop it"
    )


def _time_error(name: str) -> DataTypeError:
    return DataTypeError(
        f"{name} holds dates or times, which can enter a model in many ways. Convert it to "
        f"{_text.DATES_ADVICE}. If it is the clock of a table, give it to fit as time="
    )


def with_booleans_read(column: Column) -> Column:
    """With "True" and "false" as 1 and 0, as a boolean column has them."""
    if not isinstance(column, Coded):
        return column
    words = _text.BOOLEAN_WORDS
    return column._replace(
        values=[words.get(_text.trimmed(str(value)).lower(), value) for value in column.values]
    )


def with_bins_named(column: Column, known: list[str]) -> Column:
    """pandas turns the bin (0, 1] into (0.0, 1.0] in a column with gaps. It is the same bin."""
    if not isinstance(column, Coded):
        return column

    def named(value: Any) -> Any:
        if not is_from("pandas", "Interval", value) or not isinstance(value.left, Real):
            return value
        ends = [float(value.left), float(value.right)]
        whole_ends = [int(end) if end.is_integer() else end for end in ends]
        spellings = (str(type(value)(*each, value.closed)) for each in (ends, whole_ends))
        return next((spelling for spelling in spellings if spelling in known), value)

    return column._replace(values=list(map(named, column.values)))


def text_among_numbers(column: Column, name: str) -> Problem | None:
    """Of a column that must hold numbers."""
    if not isinstance(column, Coded):
        return None
    texts = {
        code: str(value)
        for code, value in enumerate(column.values)
        if not isinstance(value, _NUMBERS)
    }
    if not texts:
        return None
    odd = next((code for code in texts if not _text.is_number(texts[code])), next(iter(texts)))
    return Problem(
        f"{name} must hold numbers, but has the text {texts[odd]!r} in row {column.first_row(odd)}",
        "Convert such a column to numbers, with missing cells as NaN",
        _text.markers(texts.values()),
    )


def as_numbers(column: Column, name: str) -> NDArray[np.floating[Any]]:
    if not isinstance(column, Coded):
        return column
    if problem := text_among_numbers(column, name):
        raise problems.error([problem])
    return _to_floats([*column.values, np.nan], name)[column.codes]


def as_levels(
    column: Column, *, shortens_floats: bool = True
) -> tuple[NDArray[np.int32], list[str]]:
    coded = column if isinstance(column, Coded) else factorise_numbers(column)
    return coded.codes, level_names(coded.values, shortens_floats=shortens_floats)


def level_names(values: Iterable[Any], *, shortens_floats: bool = True) -> list[str]:
    """`shortens_floats` names a float32 0.1 "0.1", and not "0.10000000149011612"."""

    def name(value: Any) -> str:
        if not isinstance(value, _NUMBERS):
            return str(value)
        # A missing cell turns a library's integers into floats, and 3.0 is still the level 3.
        if float(value).is_integer():
            return str(int(value))
        if shortens_floats and isinstance(value, float) and float(np.float32(value)) == value:
            return str(float(str(np.float32(value))))
        return str(value)

    return [value if type(value) is str else name(value) for value in values]
