"""What the core knows about the width of an interval."""

from typing import TypedDict


class Multiplier(TypedDict):
    """For one response: how many spreads wide the half of an interval at some level is."""

    # From held-out rows, if there are enough of them for the level.
    observed: float | None
    # For dependent rows, `observed` is to be raised by t/z on these degrees of freedom.
    widening: float | None
    # With none observed: Student's t on these degrees of freedom, and at least `least`.
    freedom: float
    least: float | None
