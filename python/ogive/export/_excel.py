"""A program as a workbook. The user's text enters only as text cells, never inside a formula."""

import io
from typing import Any

from ogive._common.extras import extra
from ogive._input.text import WHITE_SPACE
from ogive.errors import LimitError
from ogive.export._formulas import ARITHMETIC, Dialect, Formulas
from ogive.export._program import Among, Lookup, Number, Present, Program

MOST_WEIGHTS = 10_000
MOST_COLUMNS = 16_384
MOST_FORMULAS = 2_000_000
_FUNCTIONS = ARITHMETIC | {
    **{name: f"{name.upper()}({{}},{{}})" for name in ("min", "max")},
    **{name: f"{name.upper()}({{}})" for name in ("exp", "sqrt", "tanh", "atan")},
}
# In a formula, this stands for the number of its row.
_ROW = "#"


def _number(value: float) -> str:
    text = repr(float(value)).upper()
    return f"({text})" if text[0] == "-" else text


def _character(character: str) -> str:
    # Past ASCII, what CHAR gives depends on the system.
    return f"CHAR({ord(character)})" if character.isascii() else f'"{character}"'


def _trimming() -> list[str]:
    """Excel's TRIM knows only the space, and also shortens inner runs of it.

    So TRIM serves only to find where the text starts and ends, in a copy with plain spaces.
    """
    spaced = '{cell}&""'
    for character in WHITE_SPACE.replace(" ", ""):
        spaced = f"SUBSTITUTE({spaced},{_character(character)},{_character(' ')})"
    start = "FIND(LEFT(TRIM({last}),1),{last})"
    # The final character's last occurrence is marked with a tab, of which the copy has none.
    final, tab = "RIGHT(TRIM({last}),1)", _character("\t")
    occurrences = f'LEN({{last}})-LEN(SUBSTITUTE({{last}},{final},""))'
    end = f"FIND({tab},SUBSTITUTE({{last}},{final},{tab},{occurrences}))"
    return [spaced, f'IF(LEN(TRIM({{last}}))=0,"",MID({{cell}}&"",{start},{end}-{start}+1))']


def _numeric(cell: Number | Present, value: str) -> str:
    found = "1"
    if isinstance(cell, Number):
        # Excel reads 15 digits of a number, so the centre comes in two parts.
        rough = float(f"{cell.centre:.12g}")
        found = f"(({value}-{_number(rough)})-{_number(cell.centre - rough)})"
        found += f"*{_number(cell.factor)}"
    return f'IF({value}&""="",0,{found})'


def _write(sheet: Any, row: int, column: int, value: Any, *style: Any) -> None:
    if isinstance(value, str):
        if sheet.write_string(row, column, value, *style):
            raise LimitError(f"a text of {len(value):,} characters is past Excel's limit of 32,767")
    elif value is not None:
        sheet.write(row, column, value, *style)


def render(program: Program, rows: list[list[Any]]) -> bytes:
    letters, file = extra("xlsxwriter.utility").xl_col_to_name, io.BytesIO()
    inputs, labels, levels = (
        list(program.is_text),
        program.labels or [],
        list[Any](program.labels or []),
    )
    titles = [f"Predicted {title}" for title in program.titles] + [
        f"P({label})" for label in labels
    ]
    first_working = len(inputs) + len(titles) + 1

    def listed(cells: tuple[Any, ...]) -> str:
        levels.extend(cells)
        return f"Levels!$A${len(levels) - len(cells) + 1}:$A${len(levels)}"

    def among(cell: Among, value: str) -> str:
        matches = f'--EXACT({listed(cell.levels)},{value}&"")'
        worth = f",{listed(cell.values)}" if isinstance(cell, Lookup) else ""
        found = f"SUMPRODUCT({matches}{worth})" if cell.levels else "0"
        return f'IF({value}&""="",{int(cell.counts_missing)},{found})'

    dialect = Dialect(
        target="Excel",
        functions=_FUNCTIONS,
        number=_number,
        column=lambda name: f"${letters(inputs.index(name))}{_ROW}",
        numeric=_numeric,
        trimming=_trimming(),
        among=among,
        name=lambda at: f"${letters(first_working + at)}{_ROW}",
        most_weights=MOST_WEIGHTS,
    )
    formulas = Formulas(program, dialect)
    answers = [answer.text for answer in formulas.answers]
    if labels:
        span = ":".join(
            f"${letters(column)}{_ROW}" for column in (len(inputs) + 1, first_working - 2)
        )
        answers.insert(0, f"INDEX(Levels!$A$1:$A${len(labels)},MATCH(MAX({span}),{span},0))")
    texts = dict(enumerate(answers, len(inputs))) | dict(
        enumerate((each.text for each in formulas.named), first_working)
    )
    if (width := first_working + len(formulas.named)) > MOST_COLUMNS:
        dialect.refuse(width, MOST_COLUMNS, "columns")
    if len(rows) * len(texts) > MOST_FORMULAS or len(rows) >= 2**20:
        raise LimitError(
            f"{len(rows):,} rows of {len(texts):,} formulas is past the limit of "
            f"{MOST_FORMULAS:,}; pass fewer rows"
        )

    with extra("xlsxwriter").Workbook(file, {"in_memory": True}) as book:
        sheet, lookup = book.add_worksheet("Score"), book.add_worksheet("Levels")
        given, answered = (
            book.add_format({"bold": True, "bg_color": colour}) for colour in ("#FFF2CC", "#DDEBF7")
        )
        for column, title in enumerate(inputs + titles):
            _write(sheet, 0, column, title, given if column < len(inputs) else answered)
            sheet.set_column(column, column, min(max(len(title) + 2, 12), 40))
        sheet.write_string(0, first_working - 1, "Copy a whole row down to score more.")
        sheet.set_column(first_working - 1, first_working - 1, 36)
        sheet.set_column(
            first_working, max(width - 1, first_working), None, None, {"hidden": True, "level": 1}
        )
        sheet.freeze_panes(1, 0)
        for row, cells in enumerate(rows, 1):
            for column, value in enumerate(cells):
                _write(sheet, row, column, value)
            for column, text in texts.items():
                # With no stored value, every reader computes it.
                sheet.write_formula(
                    row, column, "=" + text.replace(" ", "").replace(_ROW, str(row + 1)), None, ""
                )
        for row, level in enumerate(levels):
            _write(lookup, row, 0, level)
    return file.getvalue()
