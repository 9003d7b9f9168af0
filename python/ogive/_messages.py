"""Warnings, and the wording that messages share."""

import sys
import warnings
from collections.abc import Sequence
from types import FrameType

from ogive.errors import DataWarning


def warn(message: str, category: type[Warning] = DataWarning) -> None:
    """Warn from the line that called into ogive."""
    frame: FrameType | None = sys._getframe()
    level = 1
    while frame is not None and frame.f_globals.get("__name__", "").startswith("ogive."):
        frame, level = frame.f_back, level + 1
    warnings.warn(message, category, stacklevel=level)


def listed(values: Sequence[object], most: int = 8) -> str:
    shown = ", ".join(map(repr, values[:most]))
    return shown if len(values) <= most else f"{shown} and {len(values) - most} more"


def counted(count: int, noun: str) -> str:
    return f"{count} {noun}{'' if count == 1 else 's'}"
