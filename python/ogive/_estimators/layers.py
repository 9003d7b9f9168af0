"""The `hidden` argument, to and from the core's runs of (activation, nodes)."""

from collections.abc import Mapping, Sequence

from ogive import _core
from ogive._common import checks
from ogive._common.constants import LIMITS
from ogive._views.network import Runs

ACTIVATIONS = tuple(_core.ACTIVATIONS)
MOST_NODES = LIMITS["nodes"]

type Layer = int | Mapping[str, int]
type Hidden = Layer | Sequence[Layer]


def as_sequence(hidden: object) -> Sequence[object]:
    return hidden if isinstance(hidden, tuple | list) else [hidden]


def parse(hidden: object, activation: str) -> Runs:
    def runs(layer: object) -> list[tuple[str, int]]:
        if not isinstance(layer, Mapping):
            return [(activation, checks.count("hidden", layer, most=MOST_NODES))]
        return [
            (
                checks.choice("an activation in hidden", name, ACTIVATIONS),
                checks.count(f"hidden[{name!r}]", nodes, least=0, most=MOST_NODES),
            )
            for name, nodes in layer.items()
        ]

    return [[run for run in runs(layer) if run[1]] for layer in as_sequence(hidden)]


def describe(layers: Sequence[Sequence[tuple[str, int]]]) -> tuple[dict[str, int], ...]:
    return tuple(dict(layer) for layer in layers)
