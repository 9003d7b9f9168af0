"""A program as C99. The user's text enters only as string literals, with octal escapes."""

import re
from collections import defaultdict
from collections.abc import Iterable
from textwrap import fill

import numpy as np

from ogive._input.text import WHITE_SPACE
from ogive.errors import SettingError
from ogive.export._program import (
    Among,
    Apply,
    Constant,
    Dense,
    Gather,
    Given,
    Lookup,
    Memory,
    Number,
    Op,
    Program,
    Read,
    Reduce,
    in_order,
    numerals,
)

_FUNCTIONS = {
    "add": "{} + {}", "sub": "{} - {}", "mul": "{} * {}", "div": "{} / {}",
    "min": "{0} > {1} ? {1} : {0}", "max": "{0} < {1} ? {1} : {0}",
    "exp": "exp({})", "log": "log({})", "sqrt": "sqrt({})", "tanh": "tanh({})", "atan": "atan({})",
}  # fmt: skip

_ROW = ["const double *numbers", "const char *const *texts"]

# In the templates, $ stands for the model's name.
_HEAD = """/* A model exported by ogive. It is C99, allocates nothing and links with -lm.
 * Do not compile it with -ffast-math, which loses missing cells.
 *
 * A row is two arrays, in the orders of $_number_names and $_text_names. NAN is a missing number
 * and NULL a missing text. Text is UTF-8, and a whole-number level is its digits.
 *
 * To call it from another file, define $_HEADER_ONLY there and include this one.
 */
extern const char *const $_number_names[], *const $_text_names[], *const $_output_names[];
"""
_DEFINITIONS = """
#ifndef $_HEADER_ONLY
#include <math.h>
#include <string.h>
"""
_TEXT = """
/* A part of a string, which need not end at a NUL. */
typedef struct { const char *start; size_t length; } $_text;

static $_text $_read(const char *cell, int trims)
{
    $_text text = {cell, cell ? strlen(cell) : 0};
    const char *const *space = $_white_space;
    while (trims && *space) {
        size_t size = strlen(*space);
        int fits = size <= text.length;
        int leads = fits && !memcmp(text.start, *space, size);
        int trails = fits && !memcmp(text.start + text.length - size, *space, size);
        if (leads) text.start += size;
        if (leads || trails) text.length -= size;
        space = leads || trails ? $_white_space : space + 1;
    }
    return text;
}

static int $_equals($_text text, const char *level)
{
    return text.start && !strncmp(text.start, level, text.length) && !level[text.length];
}
"""
_DECLARE_PREDICT = """
/* Writes $_OUTPUTS predictions or probabilities. Returns the position of the largest,
 * which for a classifier is that of the likeliest class in $_output_names. */
int $_predict(const double *numbers, const char *const *texts, double *outputs);
"""
_PREDICT = """
int $_predict(const double *numbers, const char *const *texts, double *outputs)
{
    int best = 0;
    $_run(numbers, texts, outputs);
    for (int i = 1; i < $_OUTPUTS; i++) if (outputs[i] > outputs[best]) best = i;
    return best;
}
"""

_DECLARE_STEP = """
typedef struct {
    /* Of the last step: how many inputs were missing or absurd, and kept their last value; and a
     * score that is above 1 outside what the model has seen. */
    double held, extrapolation;
    /* The rest is the model's own. */
    double steps, values[$_STATES], filter[3 * $_OUTPUTS], recent[$_OLDEST + 1][$_OUTPUTS];
} $_state;

/* Sets the state to that in which the model was exported. Call it before the first step. */
void $_reset($_state *state);

/* Writes the predictions of y(t), given u(t). `y` is NULL, or the measured y(t) with NAN for any
 * that is missing, and then corrects the state.
 * @TIME
 * Returns 0, or 1 with the state unchanged if the run diverged. */
int $_step($_state *state, const double *numbers, const char *const *texts, const double *y,
    double dt, double *outputs);

/* Takes a late result into the bias of the predictions. `y` is as above, of the sample `age` steps
 * before the last. Returns whether it was used: a lone wild result is not. */
int $_correct($_state *state, const double *y, int age);
"""
_STEP = """
void $_reset($_state *state)
{
    memset(state, 0, sizeof *state);
    memcpy(state->values, $_start, sizeof $_start);
    memcpy(state->filter, $_start_filter, sizeof $_start_filter);
    memcpy(state->recent, $_start_recent, sizeof $_start_recent);
    state->steps = $_START_STEPS;
}

static void $_measure(const double *y, double *measured, double *gates)
{
    for (int i = 0; i < $_OUTPUTS; i++) {
        gates[i] = y && fabs(y[i]) <= 1e140;
        measured[i] = gates[i] ? y[i] : 0;
    }
}

int $_step($_state *state, const double *numbers, const char *const *texts, const double *y,
    double dt, double *outputs)
{
    double next[$_STATES], measured[$_OUTPUTS], gates[$_OUTPUTS], predicted[$_OUTPUTS];
    double flags[2], trouble, count, interval;
    $_measure(y, measured, gates);
    if (dt == 0) dt = $_INTERVAL;
    count = fmax(ceil(dt / $_MAX_STEP - 1e-9), 1);
    if (!(dt > 0 && count <= 1e5)) return 1;
    interval = dt / count;
    memcpy(next, state->values, sizeof next);
    do {
        double between = count > 1;
        $_run(numbers, texts, next, state->filter, measured, gates, &interval, &between,
            outputs, next, predicted, flags, &trouble);
        if (!(trouble <= 1)) return 1;
    } while (--count > 0);
    memcpy(state->values, next, sizeof next);
    memcpy(state->recent[(int)fmod(state->steps++, $_OLDEST + 1)], predicted, sizeof predicted);
    state->held = flags[0];
    state->extrapolation = flags[1];
    return 0;
}

int $_correct($_state *state, const double *y, int age)
{
    double measured[$_OUTPUTS], gates[$_OUTPUTS], is_used;
    if (age < 0 || age > $_OLDEST || age >= state->steps) return 0;
    $_measure(y, measured, gates);
    $_update(state->filter, measured, gates,
        state->recent[(int)fmod(state->steps - 1 - age, $_OLDEST + 1)], state->filter, &is_used);
    return is_used > 0;
}
"""


def _string(text: str) -> str:
    safe = (
        chr(byte) if re.match(rb"[\w .-]", bytes([byte])) else f"\\{byte:03o}"
        for byte in text.encode()
    )
    if "\0" in text:
        raise SettingError(f"C's strings cannot hold the NUL character in {text!r}")
    return f'"{"".join(safe)}"'


def _array(declaration: str, entries: Iterable[str]) -> str:
    # A space inside a string must not become a line break.
    words = ", ".join(entry.replace(" ", "\0") for entry in entries)
    body = fill(
        words,
        100,
        initial_indent="    ",
        subsequent_indent="    ",
        break_long_words=False,
        break_on_hyphens=False,
    )
    return f"{declaration}[] = {{\n{body}\n}};\n".replace("\0", " ")


class _Printer:
    def __init__(self, program: Program) -> None:
        self.tables: list[str] = []
        self.lines: list[str] = []
        self.places: dict[Op, str] = {}
        by_type = [
            [name for name, is_text in program.is_text.items() if is_text == wanted]
            for wanted in (False, True)
        ]
        self.numbers, self.texts = by_type
        self._columns = {name: index for names in by_type for index, name in enumerate(names)}
        # Each text that is compared with levels is measured and trimmed once.
        self.compared = {cell.column: cell.trims for cell in program.level_tests() if cell.levels}
        for name, trims in self.compared.items():
            at = self._columns[name]
            self.lines.append(f"const $_text text{at} = $_read(texts[{at}], {int(trims)});")

    def table(self, kind: str, entries: Iterable[str]) -> str:
        name = f"$_c{len(self.tables)}"
        self.tables.append(_array(f"static const {kind} {name}", entries))
        return name

    def loop(self, count: int, statement: str) -> None:
        self.lines.append(f"for (int i = 0; i < {count}; i++) {statement}")

    def read(self, op: Read, to: str) -> None:
        for index, cell in enumerate(op.cells):
            value = (
                f"{'texts' if isinstance(cell, Among) else 'numbers'}[{self._columns[cell.column]}]"
            )
            if isinstance(cell, Among):
                self.lines.append(f"{to}[{index}] = {value} ? 0 : {int(cell.counts_missing)};")
                if cell.levels:
                    levels = self.table("char *const", map(_string, cell.levels))
                    text = f"text{self._columns[cell.column]}"
                    worth = "1"
                    if isinstance(cell, Lookup):
                        worth = f"{self.table('double', map(repr, cell.values))}[i]"
                    self.loop(
                        len(cell.levels),
                        f"if ($_equals({text}, {levels}[i])) {to}[{index}] = {worth};",
                    )
            else:
                found = (
                    f"({value} - {cell.centre!r}) * {cell.factor!r}"
                    if isinstance(cell, Number)
                    else "1"
                )
                self.lines.append(f"{to}[{index}] = isnan({value}) ? 0 : {found};")

    def compute(self, op: Op, to: str) -> None:
        sources = [self.places[source] for source in op.sources]
        match op:
            case Read():
                self.read(op, to)
            case Gather():
                done = 0
                for source, positions in zip(sources, op.positions, strict=True):
                    is_run = positions == list(range(positions[0], positions[0] + len(positions)))
                    at = (
                        f"{positions[0]} + i"
                        if is_run
                        else f"{self.table('int', map(str, positions))}[i]"
                    )
                    self.loop(len(positions), f"{to}[{done} + i] = {source}[{at}];")
                    done += len(positions)
            case Dense():
                kind = "float" if op.weights.dtype == np.float32 else "double"
                biases, weights = (
                    self.table(kind, numerals(each)) for each in (op.biases, op.weights)
                )
                self.loop(op.size, f"{to}[i] = {biases}[i];")
                self.loop(
                    len(op.weights),
                    f"for (int j = 0; j < {op.size}; j++) {to}[j] += {sources[0]}[i] * {weights}[i "
                    f"* {op.size} + j];",
                )
            case Apply():
                entries = (
                    f"{name}[{'i' if source.size == op.size else 0}]"
                    for name, source in zip(sources, op.sources, strict=True)
                )
                self.loop(op.size, f"{to}[i] = {_FUNCTIONS[op.function].format(*entries)};")
            case Reduce():
                run, function = (
                    op.sources[0].size // op.size,
                    _FUNCTIONS["add" if op.function == "sum" else "max"],
                )
                self.loop(op.size, f"{to}[i] = {sources[0]}[i * {run}];")
                self.loop(
                    op.size,
                    f"for (int j = 1; j < {run}; j++) {to}[i] = "
                    f"{function.format(f'{to}[i]', f'{sources[0]}[i * {run} + j]')};",
                )

    def run(self, operations: list[Op], results: list[Op]) -> int:
        """Prints all the operations, and gives the size of the stack array that they share."""
        last_use = {
            source: op for op in operations for source in op.sources if source not in results
        }
        spare, size = defaultdict[int, list[str]](list), 0
        for op in operations:
            if isinstance(op, Constant | Given):
                self.places[op] = (
                    self.table("double", numerals(op.values))
                    if isinstance(op, Constant)
                    else op.name
                )
                continue
            if not spare[op.size]:
                spare[op.size].append(f"(v + {size})")
                size += op.size
            self.places[op] = spare[op.size].pop()
            self.compute(op, self.places[op])
            for source in dict.fromkeys(op.sources):
                if last_use.get(source) is op and not isinstance(source, Constant | Given):
                    spare[source.size].append(self.places[source])
        return size

    def function(self, name: str, arguments: list[str], results: dict[str, Op]) -> str:
        """One that writes each result to the argument of that name, after the lines so far."""
        size = self.run(in_order(results.values()), list(results.values()))
        for place, op in results.items():
            self.loop(op.size, f"{place}[i] = {self.places[op]}[i];")
        unused = " ".join(f"(void){argument.rpartition('*')[2]};" for argument in arguments)
        lines = [f"double v[{max(size, 1)}] = {{0}};", f"{unused} (void)v;", *self.lines]
        self.lines = []
        body = "".join(f"    {line}\n" for line in lines)
        arguments = [*arguments, *(f"double *{place}" for place in results)]
        return f"\nstatic void {name}({', '.join(arguments)})\n{{\n{body}}}\n"


def _declare_step(memory: Memory) -> str:
    every = f"every {memory.seconds:g} s" if memory.seconds else "for each sample"
    time = (
        "`dt` is the time since the last sample, and 0 the usual one, $_INTERVAL."
        if memory.max_step < 1e300
        else f"Call it once {every}, with a `dt` of 0: this model is in discrete time."
    )
    return (
        f"#define $_STATES {len(memory.start)}\n#define $_INTERVAL {memory.interval!r}\n"
        f"#define $_OLDEST {memory.correction.oldest}\n{_DECLARE_STEP.replace('@TIME', time)}"
    )


def _define_step(printer: _Printer, program: Program, memory: Memory) -> str:
    def numbers(*names: str) -> list[str]:
        return [f"const double *{name}" for name in names]

    correction = memory.correction
    given = numbers("state", "filter", "measured", "gates", "interval", "between")
    places = ["outputs", "next_state", "predicted", "flags", "trouble"]
    parts = [
        f"#define $_MAX_STEP {memory.max_step!r}\n#define $_START_STEPS {correction.steps}\n",
        _array("static const double $_start", map(repr, memory.start)),
        _array("static const double $_start_filter", map(repr, correction.start)),
        _array("static const double $_start_recent", map(repr, correction.recent or [0.0])),
        printer.function(
            "$_run", [*_ROW, *given], dict(zip(places, program.results(), strict=True))
        ),
        printer.function(
            "$_update",
            numbers("filter", "measured", "gates", "predicted"),
            {"next_filter": correction.next_filter, "is_used": correction.is_used},
        ),
        _STEP,
    ]
    return "".join(parts)


def render(program: Program, name: str) -> str:
    if not isinstance(name, str) or not re.fullmatch(r"[A-Za-z][A-Za-z0-9_]*", name):
        raise SettingError(f"name must be a C identifier, not {name!r}")
    printer = _Printer(program)
    outputs = [str(each) for each in program.labels or program.titles]
    lists = {"number": printer.numbers, "text": printer.texts, "output": outputs}
    head = [f"#define $_{kind.upper()}S {len(names)}\n" for kind, names in lists.items()]
    arrays = [
        _array(f"const char *const $_{kind}_names", [*map(_string, names), "NULL"])
        for kind, names in lists.items()
    ]
    if printer.compared:
        spaces = [*map(_string, WHITE_SPACE), "NULL"]
        arrays += [_array("static const char *const $_white_space", spaces), _TEXT]
    if memory := program.memory:
        head.append(_declare_step(memory))
        functions = _define_step(printer, program, memory)
    else:
        head.append(_DECLARE_PREDICT)
        functions = printer.function("$_run", _ROW, {"outputs": program.answer}) + _PREDICT
    definitions = [_DEFINITIONS, *arrays, "\n", *printer.tables, functions, "#endif\n"]
    return "".join([_HEAD, *head, *definitions]).replace("$", name)
