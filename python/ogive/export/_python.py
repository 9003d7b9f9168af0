"""A program as a Python module. The user's text enters only through `ascii`, as a literal."""

from ogive._input.text import WHITE_SPACE
from ogive.export._program import (
    Among,
    Apply,
    Cell,
    Constant,
    Dense,
    Gather,
    Given,
    Lookup,
    Number,
    Op,
    Program,
    Read,
    Reduce,
    in_order,
    numerals,
)

_HEAD = '''"""A model exported by ogive. It needs only the standard library."""

from itertools import cycle
from math import atan, ceil, exp, log, sqrt, tanh
from numbers import Integral
from operator import add, mul, sub
from operator import truediv as div

COLUMNS = {columns}
RESPONSES = {titles}


def _is_missing(cell):
    return cell is None or type(cell).__name__ in ("NAType", "NaTType") or cell != cell


def _number(cell, centre, factor):
    if _is_missing(cell):
        return 0.0
    if isinstance(cell, (str, bytes)) or abs(float(cell)) > 1e140:
        raise ValueError(f"{{cell!r}} is not a finite number")
    return (float(cell) - centre) * factor


def _trimmed(cell):
    return cell.strip({white_space}) if isinstance(cell, str) else cell


def _level(cell):
    is_whole = not isinstance(cell, str) and float(cell).is_integer()
    return str(int(cell) if is_whole else cell)


def _among(cell, levels, counts_missing):
    return float(counts_missing if _is_missing(cell) else _level(cell) in levels)


def _lookup(cell, values):
    return 0.0 if _is_missing(cell) else values.get(_level(cell), 0.0)


def _reduce(function, values, groups):
    run = len(values) // groups
    return [function(values[start : start + run]) for start in range(0, len(values), run)]

'''

_BY_NAME = "    row = {str(name): cell for name, cell in row.items()}\n"

_REGRESSOR = '''

def predict(row):
    """From a dict with every one of COLUMNS. None or NaN is a missing cell."""
    return _run(row){first}
'''

_CLASSIFIER = '''

CLASSES = {labels}


def predict_proba(row):
    """From a dict with every one of COLUMNS: the probability of each of CLASSES."""
    return _run(row)


def predict(row):
    """The likeliest class."""
    probabilities = _run(row)
    return CLASSES[probabilities.index(max(probabilities))]
'''

_STEPPER = '''

def _usable(cell):
    is_huge = not (_is_missing(cell) or isinstance(cell, (str, bytes))) and abs(cell) > 1e140
    return None if is_huge else cell


def _outputs(y):
    """Each output's value, and whether it has one."""
    if hasattr(y, "keys"):
        y = [y.get(name) for name in RESPONSES]
    y = list(map(_usable, y if hasattr(y, "__len__") else [y] * len(RESPONSES)))
    measured = [_number(cell, 0, 1) for cell, _ in zip(y, RESPONSES, strict=True)]
    return measured, [1.0 - _is_missing(cell) for cell in y]


class Stepper:
    """After a step, `held` counts the inputs that were missing or absurd and kept their last
    value, and an `extrapolation` above 1 is outside what the model has seen."""

    def __init__(self):
        self.reset()

    def reset(self):
        self.state, self.filter, self.steps = {start}, {filter}, {steps}
        self.recent = list({recent})
        self.held, self.extrapolation = 0, 0.0

    def _place(self, step):
        start = step % {ring} * len(RESPONSES)
        return slice(start, start + len(RESPONSES))

    def step(self, u=None, y=None, dt={interval!r}):
        """The prediction of y(t), given u(t) as a dict or in the order of COLUMNS.

        A measured y(t) then corrects the state. `dt` is the time since the last sample.
        """
        if not hasattr(u, "keys"):
            cells = u if hasattr(u, "__len__") and not isinstance(u, str) else [u][: len(COLUMNS)]
            u = dict(zip(COLUMNS, cells, strict=True))
        u = {{name: _usable(cell) if str(name) in COLUMNS else cell for name, cell in u.items()}}
        measured, gates = _outputs(y)
        if not 0 < dt <= 1e5 * {max_step!r}:
            raise ValueError(f"dt={{dt}} is out of range")
        state, count = self.state, max(ceil(dt / {max_step!r} - 1e-9), 1)
        for left in reversed(range(count)):
            answer, state, predicted, flags, trouble = _run(
                u, state, self.filter, measured, gates, [dt / count], [left > 0]
            )
            if not trouble[0] <= 1:
                raise ArithmeticError(f"step {{self.steps}} diverged")
        self.recent[self._place(self.steps)] = predicted
        self.state, self.steps = state, self.steps + 1
        self.held, self.extrapolation = int(flags[0]), flags[1]
        return answer{first}

    def correct(self, value, age=0):
        """Take a late result, of the sample `age` steps before the last, into the bias.

        Returns whether it was used. A lone wild result is not.
        """
        if not isinstance(age, Integral) or not 0 <= age < {ring}:
            raise ValueError(f"age={{age}} is out of range")
        if age >= self.steps:
            return False
        predicted = self.recent[self._place(self.steps - 1 - age)]
        self.filter, is_used = _correct(self.filter, *_outputs(value), predicted)
        return is_used[0] > 0
'''


def _cell(cell: Cell, declare: Constants) -> str:
    value = f"row[{cell.column!a}]"
    if isinstance(cell, Number):
        return f"_number({value}, {cell.centre!r}, {cell.factor!r})"
    if isinstance(cell, Lookup):
        values = dict(zip(cell.levels, cell.values, strict=True))
        return f"_lookup({value}, {declare(ascii(values))})"
    if isinstance(cell, Among):
        return f"_among({value}, {declare(f'frozenset({cell.levels!a})')}, {cell.counts_missing})"
    return f"1.0 - _is_missing({value})"


class Constants(list[str]):
    def __call__(self, literal: str) -> str:
        self.append(f"_C{len(self)} = {literal}\n")
        return f"_C{len(self) - 1}"


def _expression(op: Op, names: dict[Op, str], declare: Constants) -> str:
    sources = [names[source] for source in op.sources]
    match op:
        case Read():
            return (
                "[\n" + "".join(f"        {_cell(cell, declare)},\n" for cell in op.cells) + "    ]"
            )
        case Given():
            return op.name
        case Constant():
            return declare(f"[{', '.join(numerals(op.values))}]")
        case Gather():
            pairs = ", ".join(
                f"({source}, {declare(str(own))})"
                for source, own in zip(sources, op.positions, strict=True)
            )
            return f"[source[at] for source, positions in [{pairs}] for at in positions]"
        case Dense():
            nodes = zip(numerals(op.biases), op.weights.T, strict=True)
            rows = "".join(f"    ({bias}, ({', '.join(numerals(own))},)),\n" for bias, own in nodes)
            name = declare(f"(\n{rows})")
            return f"[sum(map(mul, weights, {sources[0]}), bias) for bias, weights in {name}]"
        case Apply():
            spread = (
                name if source.size == op.size else f"cycle({name})"
                for name, source in zip(sources, op.sources, strict=True)
            )
            return f"list(map({op.function}, {', '.join(spread)}))"
    assert isinstance(op, Reduce)
    return f"_reduce({op.function}, {sources[0]}, {op.size})"


def _body(results: list[Op], declare: Constants) -> str:
    """The statements of a function that returns these."""
    names = {op: f"v{index}" for index, op in enumerate(in_order(results))}
    lines = [f"{name} = {_expression(op, names, declare)}" for op, name in names.items()]
    lines.append(f"return {', '.join(names[op] for op in results)}")
    return "\n".join(f"    {line}" for line in lines)


def render(program: Program) -> str:
    declare, first = Constants(), "[0]" * program.is_flat
    arguments, body = "row", _body(program.results(), declare)
    if memory := program.memory:
        correction = memory.correction
        arguments += ", state, filter, measured, gates, interval, between"
        tail = "\n\ndef _correct(filter, measured, gates, predicted):\n"
        tail += f"{_body(correction.results(), declare)}\n"
        tail += _STEPPER.format(
            start=declare(repr(memory.start)),
            filter=declare(repr(correction.start)),
            recent=declare(repr(correction.recent)),
            steps=correction.steps,
            ring=correction.oldest + 1,
            interval=memory.interval,
            max_step=memory.max_step,
            first=first,
        )
    elif program.labels is not None:
        tail = _CLASSIFIER.format(labels=ascii(program.labels))
    else:
        tail = _REGRESSOR.format(first=first)
    head = _HEAD.format(
        columns=ascii(list(program.is_text)),
        titles=ascii(program.titles),
        white_space=ascii(WHITE_SPACE),
    )
    trimming = "".join(
        f"    row[{name!a}] = _trimmed(row[{name!a}])\n" for name in program.trimmed_columns()
    )
    run = f"def _run({arguments}):\n{_BY_NAME}{trimming}{body}"
    return f"{head}\n{run}\n{tail}\n\n{''.join(declare)}"
