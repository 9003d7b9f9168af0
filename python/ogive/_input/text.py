"""Text as people type it: numbers, quantities and dates held as text, and variant spellings.

A *quantity* is a number with a unit or a bound, such as "71.3 kg" or "<0.8". A *marker* is text
that stands for a missing cell among numbers or dates, such as "?".
"""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from ogive._common.messages import listed, warn
from ogive._input.problems import Problem

# The same characters as the core trims from a level.
WHITE_SPACE = " \t\n\r\x0b\x0c\xa0"
BOOLEAN_WORDS = {"true": 1, "false": 0}
DATES_ADVICE = (
    "numbers, such as `(column - column.min()).dt.total_seconds()` for a trend or "
    "`column.dt.month` for a season, or drop it"
)

# A column is judged by this many of its commonest values, which include any marker.
_MOST_TALLIED = 2_000
# Shares of a column's distinct values, or of its cells, that look like numbers or dates.
_SUSPECT_SHARE = 0.5
_CERTAIN_SHARE_OF_VALUES = 0.8
_CERTAIN_SHARE_OF_CELLS = 0.95
# So few quantities or times may well be levels, as doses and shifts are.
_FEW_LEVELS = 20
# Two quantities, such as "36 months" and "60 months", give the same model as levels or as numbers.
_LEAST_QUANTITIES = 3
# A measurement comes in few units. Many different words after numbers are addresses or names.
_MOST_UNITS = 3
_MOST_MARKERS = 5
# Longer text is not searched, which bounds the patterns' backtracking.
_LONGEST = 48

_NUMBER = re.compile(r"\s*[-+−(]?[$€£¥]?\s?[.,]?\d[\d.,' \xa0]*([eE][-+]?\d+)?\s?[%$€£)]?\s*")
_WORD = r"""(?:[^\W\d_]|[°%‰'"/$€£¥])[\w°%/^.·*-]*"""
_QUANTITY = re.compile(
    rf"""(?:[<>≤≥~≈]=?\s*)?
    (?P<currency>(?:USD|EUR|GBP|CHF|JPY|CNY|INR|CAD|AUD|Rs\.?|R\$|[$€£¥₹])\s*)?
    [-+−]?[.,]?\d[\d.,]*(?:[eE][-+]?\d+)?\+?
    (?!(?i:st|nd|rd|th)\b)  # "1st" is a rank
    \s*(?P<unit>{_WORD}(?:\s{_WORD})?)?
    (?:\s\d+\s*{_WORD})?  # as in "5 ft 11 in"
    """,
    re.VERBOSE,
)
_NUMBER_AND_LETTER = re.compile(r"\d+([A-Za-z])")
_MULTIPLIERS = set("kKmMB")

_DAY = r"(?:0?[1-9]|[12]\d|3[01])"
_MONTH = r"(?:0?[1-9]|1[0-2])"
_YEAR = r"(?:1[89]|2[01])\d\d"
_MONTH_NAME = (
    r"(?:jan(?:uary)?|feb(?:ruary)?|mar(?:ch)?|apr(?:il)?|may|june?|july?|aug(?:ust)?"
    r"|sep(?:t|tember)?|oct(?:ober)?|nov(?:ember)?|dec(?:ember)?)"
)
_WEEKDAY = r"(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*"
_NUMBERED_DAY = rf"{_DAY}(?:st|nd|rd|th)?"
_GAP = r"[-/.,' ]*"
_TIME = r"(?:\d\d?:[0-5]\d(?::[0-5]\d)?(?:[.,]\d+)?(?:\s?[ap]\.?m\.?)?|\d\d?\s?[ap]m)"
_FULL_DATE = re.compile(r"(\d{4}[-/]\d\d?[-/]\d\d?|\d\d?[-/.]\d\d?[-/.]\d{4})([ T]\d.*)?")
# These forms are also those of some codes, scores and seasons.
_OTHER_DATE = re.compile(
    rf"""(?:{_WEEKDAY}{_GAP})?
    (?: {_DAY}[-/.]{_DAY}[-/.]\d\d | \d\d[-/]{_MONTH}[-/]{_DAY} | {_YEAR}\.{_MONTH}\.{_DAY}
      | {_NUMBERED_DAY}{_GAP}(?:of\s)?{_MONTH_NAME}(?:{_GAP}(?:{_YEAR}|\d\d))?
      | {_MONTH_NAME}{_GAP}(?:{_NUMBERED_DAY}{_GAP})?(?:{_YEAR}|\d\d|{_NUMBERED_DAY})
      | (?:{_YEAR}|\d\d){_GAP}{_MONTH_NAME}(?:{_GAP}{_DAY})?
      | {_YEAR}[-/M]{_MONTH} | {_MONTH}[-/]{_YEAR}
      | {_YEAR}{_GAP}(?:Q[1-4]|W\d\d) | Q[1-4]{_GAP}{_YEAR}
      | {_YEAR}\d{{4}}T\d{{4,6}}Z?
    )(?:(?:,?\s(?:at\s)?|[T:]){_TIME}.*)?
    | {_TIME}(?:\s?(?:Z|UTC|GMT|\+\d\d:?\d\d))?
    """,
    re.VERBOSE | re.IGNORECASE,
)


def trimmed(value: Any) -> Any:
    return value.strip(WHITE_SPACE) if isinstance(value, str) else value


def is_number(text: str) -> bool:
    """In any country's way of writing, and with any sign of currency or percent."""
    return _NUMBER.fullmatch(text) is not None


def is_plain_number(value: Any) -> bool:
    try:
        float(value)
    except TypeError, ValueError, OverflowError:
        return False
    return True


def _match(pattern: re.Pattern[str], text: str) -> re.Match[str] | None:
    return pattern.fullmatch(text.strip()) if len(text) <= _LONGEST else None


def is_date(text: str) -> bool:
    return bool(_match(_FULL_DATE, text) or _match(_OTHER_DATE, text))


def markers(texts: Iterable[str]) -> list[str]:
    """Of the values of a column that should be numbers or dates. Many such words are just text."""
    words = [
        text
        for text in texts
        if not (is_number(text) or is_plain_number(text) or is_date(text))
        and not re.match(r"\W*\d", text)
        and not _match(_QUANTITY, text)
    ]
    return words if len(words) <= _MOST_MARKERS else []


def _quantities(texts: Iterable[str]) -> list[str]:
    """Those that are bare numbers, or in one of the column's few units."""
    by_unit = defaultdict[str, list[str]](list)
    letters = set[str]()
    for text in texts:
        if found := _match(_QUANTITY, text):
            unit = (found["currency"] or "") + (found["unit"] or "")
            by_unit[re.sub(r"\d", "", unit).lower()].append(text)
        if found := _match(_NUMBER_AND_LETTER, text):
            letters.add(found[1])
    # Seats and flats such as "12A" and "12B".
    if len(letters) > 1 and not letters <= _MULTIPLIERS:
        return []
    bare = by_unit.pop("", [])
    shared = sorted((own for own in by_unit.values() if len(own) > 1), key=len, reverse=True)
    return bare + [text for own in shared[:_MOST_UNITS] for text in own]


@dataclass(frozen=True)
class Tally:
    """A column's commonest values, as text."""

    counts: Counter[str]
    first_rows: dict[str, int]
    # Whether the user made the column categorical, so that its values are certainly levels.
    is_declared: bool

    @classmethod
    def of(cls, codes: NDArray[np.int32], values: Sequence[Any], *, is_declared: bool) -> Self:
        cells = np.bincount(codes + 1, minlength=len(values) + 1)[1:]
        # A missing cell's code of −1 falls in the spare last place.
        firsts = np.full(len(values) + 1, len(codes))
        np.minimum.at(firsts, codes, np.arange(len(codes)))
        tally = cls(Counter(), {}, is_declared)
        for code in np.lexsort((firsts[:-1], -cells))[:_MOST_TALLIED].tolist():
            text = str(values[code])
            tally.counts[text] += int(cells[code])
            tally.first_rows.setdefault(text, int(firsts[code]))
        return tally

    def after(self, rows: int) -> Self:
        """As if so many rows came before."""
        first_rows = {text: row + rows for text, row in self.first_rows.items()}
        return type(self)(self.counts, first_rows, self.is_declared)

    def followed_by(self, later: Self) -> Self:
        counts = Counter(dict((self.counts + later.counts).most_common(_MOST_TALLIED)))
        first_rows = later.first_rows | self.first_rows
        return type(self)(counts, {text: first_rows[text] for text in counts}, self.is_declared)

    def type_problem(self, title: str) -> Problem | None:
        """Numbers or dates that are held as text must not pass for levels."""
        with_digits = [text for text in self.counts if re.search(r"\d", text)]
        if self.is_declared or not self._are_many(with_digits):
            return None
        readings = (self._as_dates, self._as_numbers, self._as_quantities)
        found = [problem for read in readings if (problem := read(title, with_digits))]
        return max(found, key=lambda problem: problem.is_certain, default=None)

    def _share_of_cells(self, texts: list[str]) -> float:
        return sum(self.counts[text] for text in texts) / self.counts.total()

    def _are_many(self, texts: list[str]) -> bool:
        return bool(texts) and (
            max(len(texts) / len(self.counts), self._share_of_cells(texts)) > _SUSPECT_SHARE
        )

    def _are_nearly_all(self, texts: list[str]) -> bool:
        return (
            len(texts) / len(self.counts) > _CERTAIN_SHARE_OF_VALUES
            or self._share_of_cells(texts) > _CERTAIN_SHARE_OF_CELLS
        )

    def _example(self, texts: Iterable[str]) -> str:
        """The first that is not a plain number, since that is the one to correct."""
        text = min(texts, key=lambda text: (is_plain_number(text), self.first_rows[text]))
        return f"such as {text!r} in row {self.first_rows[text]}"

    def _as_dates(self, title: str, texts: list[str]) -> Problem | None:
        dates = list(filter(is_date, texts))
        if not self._are_many(dates):
            return None
        is_plain = len(dates) > _FEW_LEVELS or all(_match(_FULL_DATE, text) for text in dates)
        return Problem(
            f"{title} holds dates or times as text, {self._example(dates)}",
            "Make a column of dates categorical if its values are levels. Otherwise parse it, "
            f"then convert it to {DATES_ADVICE}",
            markers(self.counts),
            is_certain=is_plain and self._are_nearly_all(dates),
        )

    def _as_numbers(self, title: str, texts: list[str]) -> Problem | None:
        numbers = list(filter(is_number, texts))
        if not self._are_many(numbers):
            return None
        return Problem(
            f"{title} holds numbers as text, {self._example(self.counts)}",
            "Convert such a column to numbers, with missing cells as NaN, or to a categorical "
            "type if its values are levels",
            markers(self.counts),
            is_certain=self._are_nearly_all(numbers),
        )

    def _as_quantities(self, title: str, texts: list[str]) -> Problem | None:
        quantities = _quantities(texts)
        if len(quantities) < _LEAST_QUANTITIES or not self._are_many(quantities):
            return None
        return Problem(
            f"{title} holds numbers with a unit or a bound, {self._example(quantities)}",
            r'Take the numbers out, as with `column.str.extract(r"(-?[\d.]+)")[0].astype(float)`, '
            "or make the column categorical if its values are levels",
            markers(self.counts),
            is_certain=len(quantities) > _FEW_LEVELS and self._are_nearly_all(quantities),
        )


def warn_of_case_variants(title: str, noun: str, values: Iterable[Any]) -> None:
    """Such as "Male" and "male". They are not merged, since "mW" and "MW" differ."""
    spellings = defaultdict[str, set[str]](set)
    for value in values:
        if isinstance(value, str):
            spellings[trimmed(value).casefold()].add(str(trimmed(value)))
    if variants := [text for own in spellings.values() if len(own) > 1 for text in sorted(own)]:
        warn(
            f"{title} has {noun} that differ only in case, and are kept apart: "
            f"{listed(variants)}. If they mean the same, spell them alike, as with `.str.lower()`"
        )
