"""Settings that mean the same for table models and dynamic ones."""

from ogive._common import checks
from ogive._common.messages import warn
from ogive.errors import ExtrapolationError, ExtrapolationWarning

_LARGEST_ALPHA = 1e30


def effort(value: object) -> str:
    return checks.choice("effort", value, ("fast", "normal", "thorough"))


def penalty(value: object) -> str:
    return checks.choice("penalty", value, ("l2", "l1", "elimination"))


def fixed_alpha(value: object) -> float:
    return checks.number("alpha", value, "[]", 0, _LARGEST_ALPHA)


def on_extrapolation(value: object) -> str:
    return checks.choice("on_extrapolation", value, ("ignore", "warn", "raise"))


def report_extrapolation(message: str, on_extrapolation: str) -> None:
    """For a model that does not ignore it."""
    if on_extrapolation == "raise":
        raise ExtrapolationError(message)
    warn(message, ExtrapolationWarning)
