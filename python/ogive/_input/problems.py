"""What is wrong with a table's columns, told in one error so that one correction mends them all."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

from ogive.errors import DataError, DataTypeError


@dataclass(frozen=True)
class Problem:
    """What is wrong with one column, and how to mend it."""

    # Names the column, as in "column 'a' holds numbers as text".
    finding: str
    advice: str = ""
    # Text that seems to stand for a missing cell, such as "?".
    markers: Sequence[str] = ()
    # If not, the column can be used as it is, and a warning will do.
    is_certain: bool = True
    is_of_type: bool = False

    @classmethod
    def of_error(cls, error: DataError) -> Self:
        return cls(str(error), is_of_type=isinstance(error, DataTypeError))


def describe(problems: Sequence[Problem]) -> str:
    advice = [advice for advice in dict.fromkeys(each.advice for each in problems) if advice]
    if markers := sorted({marker for each in problems for marker in each.markers}):
        argument = json.dumps(markers[0] if len(markers) == 1 else markers, ensure_ascii=False)
        advice.append(
            f"To take such text as missing, read the file with na_values={argument} "
            "(null_values in polars and pyarrow)"
        )
    if len(problems) == 1:
        return ". ".join([problems[0].finding, *advice])
    findings = [f"- {each.finding}" for each in problems]
    return "\n".join(["several columns need attention:", *findings, *advice])


def error(problems: Sequence[Problem]) -> DataError:
    kind = DataTypeError if any(each.is_of_type for each in problems) else DataError
    return kind(describe(problems))
