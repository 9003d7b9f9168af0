"""Numbers and names that the core states, and Python reads from it."""

from ogive import _core

_STATED = _core.constants()

LIMITS = _STATED["limits"]
LOSSES = tuple(_STATED["losses"])
# A role's code is its position here.
ROLE_NAMES: tuple[str, ...] = tuple(_STATED["roles"])
TRAIN = ROLE_NAMES.index("train")
VALIDATION = ROLE_NAMES.index("validation")
TEST = ROLE_NAMES.index("test")
NO_ROLE = len(ROLE_NAMES)
