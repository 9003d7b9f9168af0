"""The mappings whose keys are not fixed. Those with fixed keys have a view in `_views/`."""

from typing import Any

# The user's arguments or an estimator's parameters, by name.
type ByName = dict[str, Any]
# A result for the user, whose keys depend on the kind of model, member or column.
type Record = dict[str, Any]
