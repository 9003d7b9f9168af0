"""The user's u, y and t, of one experiment or several, in the form that the core reads."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from typing import Any, NamedTuple, Self, cast

import narwhals.stable.v2 as nw
import numpy as np
from numpy.typing import NDArray

from ogive._common.constants import LIMITS
from ogive._common.messages import counted, listed
from ogive._dynamic import index
from ogive._dynamic.calendar import Calendar
from ogive._heads.numeric import NumericHead
from ogive._input import columns, vectors
from ogive._input import tables as _tables
from ogive._input.alignment import check_row_order, index_of
from ogive._input.columns import is_from
from ogive._input.inspection import Inspection
from ogive._input.tables import Block, Schema, Table
from ogive._views.notes import CalendarNotes, FormNotes
from ogive.errors import DataError


class Series(NamedTuple):
    """The core reads these attributes by name. Rows run through all the experiments."""

    rows: int
    blocks: list[Block]
    y: NDArray[np.float64]
    times: NDArray[np.float64] | None
    # The rows at which no lag may look back.
    starts: list[int]
    # The caller's row for each of these, where the index has put them in another order.
    places: index.Rows | None = None
    # What the index of one experiment says about its times, if the rows are ordered by it.
    timeline: index.Timeline | None = None

    def as_given[Array: NDArray[Any]](self, values: Array) -> Array:
        """A value for each of these rows, in the caller's order."""
        if self.places is None:
            return values
        in_order = np.argsort(self.places)[np.count_nonzero(self.places == index.SKIPPED) :]
        return cast("Array", values[in_order])

    def given_rows(self, rows: Sequence[int]) -> list[int]:
        return list(rows) if self.places is None else sorted(self.places[list(rows)].tolist())


class Training(NamedTuple):
    """The samples of a fit. The core reads these attributes by name."""

    series: Series
    names: list[str]
    weights: NDArray[np.float64] | None
    # The first row that is not trained on, and the row before which a forecast starts.
    validation_from: int
    end: int


@dataclass(frozen=True)
class Form:
    """The columns and the clock of a model's series, by which later ones are read."""

    estimator: str
    schema: Schema
    head: NumericHead
    # Whether the order of the rows matters.
    is_ordered: bool
    # The column of u that holds the sample times, or whether any were given.
    time: str | bool
    # Between the training samples, if they had an index of dates.
    seconds: float | None = None
    # The date of the last of them, in seconds.
    last_moment: float | None = None
    # The end of their pandas index, and the library of their tables.
    calendar: Calendar | None = None
    library: str | None = None

    def to_notes(self) -> FormNotes:
        return {
            "estimator": self.estimator,
            "schema": self.schema.to_notes(),
            "outputs": self.head.to_notes(),
            "is_ordered": self.is_ordered,
            "time": self.time,
            "seconds": self.seconds,
            "last_moment": self.last_moment,
            "calendar": cast(CalendarNotes, asdict(self.calendar)) if self.calendar else None,
            "library": self.library,
        }

    @classmethod
    def of_notes(cls, notes: FormNotes) -> Self:
        return cls(
            estimator=notes["estimator"],
            schema=Schema(**notes["schema"]),
            head=NumericHead.of_notes(notes["outputs"]),
            is_ordered=notes["is_ordered"],
            time=notes["time"],
            seconds=notes["seconds"],
            last_moment=notes.get("last_moment"),
            calendar=Calendar(**notes["calendar"]) if notes["calendar"] else None,
            library=notes.get("library"),
        )

    def read(self, u: Any, y: Any, t: Any, *, y_name: str = "y", trains: bool = False) -> Series:
        """One experiment, in time order. Under another name than "y", the outputs may end early."""
        if t is None and self.time is True:
            raise DataError("the model was fitted with sample times, so pass t=")
        check_row_order(u=u, **{y_name: y}, t=t)
        table = _as_table(u)
        times = self.time if t is None and self.time else t
        outputs = self.read_outputs(y, y_name)
        if table is None and self.schema.names:
            raise DataError(f"the model needs u, with the columns {listed(self.schema.names)}")
        times = _times(table.take_out(times) if table and isinstance(times, str) else times)
        if table and not table.names:
            table = None
        rows = table.rows if table else len(outputs if times is None else times)
        lengths = {"u": rows, y_name: len(outputs), "t": rows if times is None else len(times)}
        if lengths["t"] != rows or len(outputs) > rows or (y_name == "y" and len(outputs) < rows):
            raise DataError(f"the lengths differ: {lengths}")
        read = Series(rows, self._blocks(table, u), outputs, times, [0])
        if not self.is_ordered or times is not None:
            of_u, of_y = (index.Timeline(labels=index_of(each)) for each in (u, y))
            index.warn_if_shifted(of_u, of_y, y_name)
            return read
        has_inputs = table is not None
        is_whole = len(outputs) == rows
        leading = index.with_times(u, y) if is_whole else u
        # With no inputs to lack, a skipped sample is only a missing output.
        line = index.timeline(leading, resamples=trains, fills_gaps=not self.schema.names)
        if line.is_dates and self.seconds and not index.is_same_rate(line.step / self.seconds):
            raise DataError(
                f"the samples are {line.step:g} s apart, but the model was fitted to samples "
                f"{self.seconds:g} s apart. Resample them"
            )
        has_own_index = has_inputs and not index.is_shared(leading, y)
        of_y = index.timeline(y, quiet=True, resamples=trains) if has_own_index else line
        index.warn_if_shifted(line, of_y, y_name)
        read = read._replace(starts=[0, *line.jumps], timeline=line)
        if len(outputs) < rows:
            if line.places is not None and len(outputs) > 1 and of_y.labels is None:
                raise DataError(
                    f"the index of u is not in time order, so {y_name} needs an index too. Or "
                    "sort both, with the oldest sample first"
                )
            read = read._replace(y=outputs if of_y.places is None else outputs[of_y.places])
        if (places := line.places) is None:
            return read
        if is_whole:
            read = read._replace(
                y=np.where(places[:, None] == index.SKIPPED, np.nan, outputs[places])
            )
        return read._replace(
            rows=len(places), blocks=_tables.take(read.blocks, places), places=places
        )

    def _blocks(self, table: Table | None, u: Any) -> list[Block]:
        if table is None:
            return []
        if not self.schema.names:
            raise DataError("the model was fitted with no inputs, so u must be None")
        schema = self.schema
        if len(schema.names) == len(table.names) == 1 and _is_vector(u):
            schema = replace(schema, names=table.names, is_labelled=False, is_named=False)
        return table.blocks_like(schema, self.estimator)

    def read_outputs(self, y: Any, name: str) -> NDArray[np.float64]:
        titles = self.head.titles
        is_row = is_from("pandas", "Series", y) and len(y) == len(titles) > 1
        if isinstance(y, Mapping) or (is_row and set(map(str, y.index)) == set(titles)):
            y = {str(key): value for key, value in y.items()}
            if unknown := [key for key in y if key not in titles]:
                raise DataError(f"{name} names {listed(unknown)}; the outputs are {listed(titles)}")
            y = np.column_stack(np.broadcast_arrays(*(y.get(title, np.nan) for title in titles)))
        elif y is None or np.isscalar(y):
            y = [] if y is None else [y]
        if not len(y):
            return np.empty((0, len(titles)))
        numbers = vectors.numbers(y, name, len(y))
        matrix = numbers.in_order(self.head.names)
        if numbers.is_flat and name != "y" and len(titles) > 1:
            matrix = matrix.T
        if matrix.shape[1] != len(titles):
            raise DataError(
                f"{name} has {counted(matrix.shape[1], 'column')}, but the outputs are "
                f"{listed(titles)}"
            )
        for title, column in zip(titles, matrix.T, strict=True):
            vectors.reject_rows(
                np.abs(column) > LIMITS["magnitude"],
                name if title == name else f"{name} (column {title!r})",
                "infinite value",
                "Set such cells to NaN to mark them as not measured",
            )
        return matrix


def learn_form(estimator: str, u: Any, y: Any, t: Any, *, is_ordered: bool) -> Form:
    """From the first experiment."""
    if y is None or np.isscalar(y):
        raise DataError(
            f"{estimator} requires y to be passed: fit(u, y), with u=None for no inputs"
        )
    numbers = vectors.numbers(y, "y", len(y))
    count = numbers.matrix.shape[1]
    titles = numbers.names or vectors.series_names(y) or vectors.numbered("y", count)
    head = NumericHead(titles=titles, is_flat=numbers.is_flat, names=numbers.names)
    schema = Schema([], [], False, False)
    table = _as_table(u)
    if table and isinstance(t, str):
        table.take_out(t)
    if table and table.names:
        is_labelled = table.is_labelled and table.names not in (["None"], [""])
        inspection = Inspection()
        blocks = table.inspect(inspection)
        inspection.conclude(_tables.named_columns(table.names, blocks))
        schema = Schema(
            table.names if is_labelled else vectors.numbered("u", len(table.names)),
            _tables.kinds(blocks),
            is_labelled,
            is_labelled and table.is_named,
            shortens_floats=True,
        )
    time = t if isinstance(t, str) else t is not None
    return Form(estimator, schema, head, is_ordered, time, library=library_of(y, u))


def library_of(*tables: Any) -> str | None:
    """That of the first that is a data frame or a column of one."""
    names = (type(table).__module__.partition(".")[0] for table in tables)
    return next((name for name in names if name in ("pandas", "polars", "pyarrow")), None)


def _is_vector(values: Any) -> bool:
    if _tables.as_frame(values) is not None:
        return False
    return vectors.as_series(values) is not None or np.ndim(np.asanyarray(values[:1], object)) == 1


def _as_table(u: Any) -> Table | None:
    if u is None:
        return None
    if (series := vectors.as_series(u)) is not None:
        u = series.alias(str(series.name)).to_frame().to_native()
    elif isinstance(u, np.ndarray | list | tuple) and np.iterable(u) and _is_vector(u):
        u = u[:, None] if isinstance(u, np.ndarray) else [[cell] for cell in u]
    return Table(u, "u")


def _times(t: Any) -> NDArray[np.float64] | None:
    """Dates and durations become seconds."""
    if t is None:
        return None
    if isinstance(t, str):
        raise DataError(f"t={t!r} names a column, but there is no u")
    t = t.to_series() if is_from("pandas", "Index", t) else t
    series = t if isinstance(t, nw.Series) else vectors.as_series(t)
    if series is not None:
        series = columns.decoded(series)
        is_date = isinstance(series.dtype, nw.Datetime)
        t = series.dt.timestamp("us").to_numpy() / 1e6 if is_date else series.to_numpy()
    array = np.asarray(t)
    if array.dtype.kind in "mM":
        array = (array - np.zeros((), array.dtype)) / np.timedelta64(1, "s")
    times = columns.as_numbers(columns.read_array(array.ravel(), "t"), "t").astype(np.float64)
    vectors.reject_rows(~np.isfinite(times), "t", "missing or infinite value", "Drop those rows")
    vectors.reject_rows(
        np.diff(times, prepend=-np.inf) <= 0,
        "t",
        "repeated or falling value",
        "Sort the rows by time, and pass separate experiments as a list",
    )
    return times


def is_several(values: Any) -> bool:
    """Whether this is a list of experiments. Nested plain lists are rows unless they are long."""
    if not isinstance(values, list | tuple) or not values:
        return False
    first = values[0]
    if isinstance(first, list | tuple):
        return len(first) > len(values) or (bool(first) and isinstance(first[0], list | tuple))
    return hasattr(first, "__len__") and not isinstance(first, str)


def by_experiment(leading: Any, **arguments: Any) -> list[tuple[Any, ...]]:
    """The arguments' parts, for each experiment that `leading` has."""
    if not is_several(leading):
        return [tuple(arguments.values())]
    parts: list[Sequence[Any]] = []
    for name, value in arguments.items():
        if value is None or isinstance(value, str | Mapping):
            value = [value] * len(leading)
        if not isinstance(value, list | tuple) or len(value) != len(leading):
            raise DataError(f"{name} must be a list too, of {counted(len(leading), 'experiment')}")
        parts.append(value)
    return list(zip(*parts, strict=True))


def join(parts: list[Series]) -> Series:
    if len({part.times is None for part in parts}) > 1:
        raise DataError("t must be given for every experiment, or for none")
    firsts = np.cumsum([0] + [part.rows for part in parts]).tolist()
    times = [part.times for part in parts if part.times is not None]
    places = []
    given = 0
    for part in parts:
        own = np.arange(part.rows) if part.places is None else part.places
        places.append(np.where(own == index.SKIPPED, own, own + given))
        given += int(own.max(initial=-1)) + 1
    return Series(
        firsts[-1],
        _tables.join([part.blocks for part in parts]),
        np.concatenate([part.y for part in parts]),
        np.concatenate(times) if times else None,
        [
            first + start
            for first, part in zip(firsts, parts, strict=False)
            for start in part.starts
        ],
        None if all(part.places is None for part in parts) else np.concatenate(places),
    )
