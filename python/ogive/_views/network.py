"""The shape of a network."""

from typing import TypedDict

# Each hidden layer, as runs of (activation, nodes).
type Runs = list[list[tuple[str, int]]]

# A matrix of sources × nodes that begins at `start` in the flat weights. "from" is a keyword.
Links = TypedDict(
    "Links",
    {"from": int, "to": int, "sources": int, "nodes": int, "has_bias": bool, "start": int},
)


class Architecture(TypedDict):
    n_inputs: int
    hidden: Runs
    n_outputs: int
    links: list[Links]
