"""Warnings, and the wording that messages share."""

import re
import sys
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from types import FrameType

from ogive.errors import DataWarning

# A message up to its first number. Digits inside a quoted name do not count.
_UP_TO_FIRST_COUNT = re.compile(r"""(?:'[^']*'|"[^"]*"|\D)*""")


@dataclass(frozen=True)
class HeldWarning:
    """A warning that `held_warnings` kept back."""

    message: str
    category: type[Warning]
    # The line of ogive that warned.
    source: str

    @property
    def subject(self) -> str:
        """What is left without the counts and examples, which differ from one batch to another."""
        return f"{self.source} {_UP_TO_FIRST_COUNT.findall(self.message)[0]}"


_held: ContextVar[list[HeldWarning] | None] = ContextVar("held warnings", default=None)


@contextmanager
def held_warnings() -> Iterator[list[HeldWarning]]:
    """Collects this thread's warnings. `warnings.catch_warnings` would take every thread's."""
    held: list[HeldWarning] = []
    token = _held.set(held)
    try:
        yield held
    finally:
        _held.reset(token)


def warn(message: str, category: type[Warning] = DataWarning) -> None:
    """Warn from the line that called into ogive."""
    if (held := _held.get()) is not None:
        caller = sys._getframe(1)
        held.append(HeldWarning(message, category, f"{caller.f_code.co_name}:{caller.f_lineno}"))
        return
    frame: FrameType | None = sys._getframe()
    level = 1
    while frame is not None and frame.f_globals.get("__name__", "").startswith("ogive."):
        frame = frame.f_back
        level = level + 1
    warnings.warn(message, category, stacklevel=level)


def listed(values: Sequence[object], most: int = 8) -> str:
    shown = ", ".join(map(repr, values[:most]))
    return shown if len(values) <= most else f"{shown} and {len(values) - most} more"


def counted(count: int, noun: str) -> str:
    return f"{count} {noun}{'' if count == 1 else 's'}"
