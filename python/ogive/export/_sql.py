"""A program as one SQL query. The user's text enters only as quoted names and string literals."""

import json
from collections import defaultdict
from functools import partial
from typing import Any

from ogive._common.constants import LIMITS
from ogive._input.text import WHITE_SPACE
from ogive.errors import SettingError
from ogive.export._formulas import ARITHMETIC, Dialect, Formulas
from ogive.export._program import Among, Lookup, Number, Present, Program, unique

MOST_WEIGHTS = 10_000
# SQLite allows 2,000 in a result, and PostgreSQL fewer.
MOST_COLUMNS = 1_500
_FUNCTIONS = ARITHMETIC | {
    "min": "CASE WHEN {0} > {1} THEN {1} ELSE {0} END",
    "max": "CASE WHEN {0} < {1} THEN {1} ELSE {0} END",
    **{name: f"{name.upper()}({{}})" for name in ("exp", "sqrt", "tanh", "atan")},
}
# JSON has the only escapes that engines share, and a raw CR would not survive reading as text.
_TRIMMING = [f"TRIM(CAST({{cell}} AS VARCHAR), JSON('{json.dumps([WHITE_SPACE])}') ->> 0)"]


def _quoted(text: str, mark: str) -> str:
    if "\0" in text or (mark == '"' and not text):
        raise SettingError(f"SQL cannot hold {text!r}; rename it")
    return mark + text.replace(mark, 2 * mark) + mark


_name, _text = partial(_quoted, mark='"'), partial(_quoted, mark="'")


def _number(value: float) -> str:
    # With an exponent it is a float everywhere, and never a decimal.
    text = repr(float(value)) if "e" in repr(float(value)) else f"{float(value)!r}e0"
    return f"({text})" if text[0] == "-" else text


def _column(name: str) -> str:
    # SQLite would take a bare quoted name that it does not find for a string.
    return f"source.{_name(name)}"


def _is_blank(column: str) -> str:
    """A blank cell of a CSV file may arrive as '', which is missing unless it is a level."""
    return f"CAST({column} AS VARCHAR) = ''"


def _numeric(cell: Number | Present, column: str) -> str:
    value = f"CAST({column} AS DOUBLE PRECISION)"
    found = (
        f"({value} - {_number(cell.centre)}) * {_number(cell.factor)}"
        if isinstance(cell, Number)
        else "1e0"
    )
    is_blank = _is_blank(column)
    is_usable = f"ABS({value}) <= {LIMITS['magnitude']}"
    return f"CASE WHEN {is_blank} THEN 0e0 WHEN {is_usable} THEN {found} ELSE 0e0 END"


def _among(blank_levels: set[str], cell: Among, column: str) -> str:
    if isinstance(cell, Lookup):
        pairs = zip(cell.levels, cell.values, strict=True)
        cases = " ".join(f"WHEN {_text(level)} THEN {_number(value)}" for level, value in pairs)
        return f"CASE CAST({column} AS VARCHAR) {cases} ELSE 0e0 END"
    tests = [f"CAST({column} AS VARCHAR) IN ({', '.join(map(_text, cell.levels))})"] * bool(
        cell.levels
    )
    tests += [
        f"{column} IS NULL",
        *[_is_blank(column)] * (cell.column not in blank_levels),
    ] * cell.counts_missing
    return f"CASE WHEN {' OR '.join(tests)} THEN 1e0 ELSE 0e0 END"


def _label(label: Any) -> str:
    return _text(label) if isinstance(label, str) else str(label).upper()


def _results(program: Program, answers: list[str], taken: list[str]) -> list[str]:
    if program.labels is None:
        titles = (
            ["prediction"]
            if len(answers) == 1
            else [f"prediction_{each}" for each in program.titles]
        )
    else:
        titles = [*(f"probability_{label}" for label in program.labels), "prediction"]
        # The first class that no later one beats.
        wins = (
            " AND ".join(f"{own} >= {other}" for other in answers[index + 1 :])
            for index, own in enumerate(answers[:-1])
        )
        cases = " ".join(
            f"WHEN {test} THEN {_label(label)}"
            for test, label in zip(wins, program.labels, strict=False)
        )
        answers = [*answers, f"CASE {cases} ELSE {_label(program.labels[-1])} END"]
    for title in titles:
        taken = [*taken, unique(title, taken)]
    return [
        f"{answer} AS {_name(title)}"
        for answer, title in zip(answers, taken[-len(titles) :], strict=True)
    ]


def render(program: Program, table: Any, keep: Any) -> str:
    keep, parts = (
        [each] if isinstance(each, str) else list(map(str, each)) for each in (keep, table)
    )
    if len({name.lower() for name in program.is_text}) < len(program.is_text):
        raise SettingError(
            "SQL does not tell apart column names that differ only in case; rename them"
        )
    blank_levels = {cell.column for cell in program.level_tests() if "" in cell.levels}
    dialect = Dialect(
        target="SQL",
        functions=_FUNCTIONS,
        number=_number,
        column=_column,
        numeric=_numeric,
        trimming=_TRIMMING,
        among=partial(_among, blank_levels),
        name="v{}".format,
        most_weights=MOST_WEIGHTS,
    )
    if len(program.labels or ()) > 100:
        dialect.refuse(len(program.labels or ()), 100, "classes")
    formulas, stages, last_stages = Formulas(program, dialect), list[int](), dict[int, int]()
    by_stage = defaultdict[int, list[str]](list)
    for position, formula in enumerate(formulas.named):
        stages.append(1 + max((stages[used] for used in formula.uses), default=-1))
        by_stage[stages[-1]].append(f"{formula.text} AS v{position}")
        last_stages.update(
            {used: max(last_stages.get(used, 0), stages[-1]) for used in formula.uses}
        )
    last_stages.update({used: len(by_stage) for answer in formulas.answers for used in answer.uses})

    # Without MATERIALIZED, an engine may copy each formula into every one that reads it.
    source, steps, prefix = f"{'.'.join(map(_name, parts))} AS source", [], unique("ogive_", parts)
    while any(part.lower().startswith(prefix) for part in parts):
        prefix += "_"
    kept = [f"source.{_name(name)} AS k{index}" for index, name in enumerate(keep)]
    for stage in range(max(len(by_stage), 1)):
        carried = [f"v{used}" for used, last in last_stages.items() if stages[used] < stage < last]
        columns = [*kept, *carried, *by_stage[stage]] or ["1 AS one"]
        if len(columns) > MOST_COLUMNS:
            dialect.refuse(len(columns), MOST_COLUMNS, "columns at once")
        listing = ",\n    ".join(columns)
        steps.append(
            f"{prefix}{stage} AS MATERIALIZED (\n  SELECT\n    {listing}\n  FROM {source}\n)"
        )
        source, kept = f"{prefix}{stage}", [f"k{index}" for index in range(len(keep))]
    results = [f"k{index} AS {_name(name)}" for index, name in enumerate(keep)]
    results += _results(program, [answer.text for answer in formulas.answers], keep)
    chain, listing = ", ".join(steps), ",\n  ".join(results)
    return f"-- A model exported by ogive.\nWITH {chain}\nSELECT\n  {listing}\nFROM {source}\n"
