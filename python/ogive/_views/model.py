"""A fitted table model: as operations for the exports, and the parts that attributes show."""

from typing import Literal, TypedDict

from ogive._views.encoding import Features
from ogive._views.network import Architecture


class Network(TypedDict):
    architecture: Architecture
    weights: list[float]


class Basis(TypedDict):
    """Radial functions of ‖S·(x − centre)‖²."""

    dims: int
    count: int
    # Count × dims.
    centres: list[float]
    shape: Literal["spherical", "diagonal", "full"]
    # Each centre's S.
    scales: list[float]
    kernel: Literal["gaussian", "compact"]
    normalised: bool
    # Whether the inputs are passed on after the functions.
    tail: bool


class BasisFunctions(TypedDict):
    kind: Literal["basis_functions"]
    basis: Basis


class SumOfNetworks(TypedDict):
    kind: Literal["sum_of_networks"]
    networks: list[Network]


type Operation = BasisFunctions | SumOfNetworks


class LoweredMember(TypedDict):
    weight: float
    precision: Literal["float32", "float64"]
    features: Features
    # From the features to the outputs, each on the result of the one before.
    operations: list[Operation]


class PlainStep(TypedDict):
    """A mirror turns z into (−z, z)."""

    kind: Literal["add_offset", "mirror"]


class Arithmetic(TypedDict):
    kind: Literal["add", "subtract", "multiply"]
    values: list[float]


class InverseLink(TypedDict):
    kind: Literal["invert_link"]
    link: str


type Step = PlainStep | Arithmetic | InverseLink


class Range(TypedDict):
    start: int
    end: int


class LoweredHeads(TypedDict):
    """The way from some of the members' outputs to the user's predictions."""

    outputs: Range
    before_average: list[Step]
    after_average: list[Step]


class LoweredModel(TypedDict):
    members: list[LoweredMember]
    heads: list[LoweredHeads]


class LeadingMember(TypedDict):
    """The heaviest member with a hidden layer, or else the heaviest."""

    input_names: list[str]
    input_columns: list[int]
    basis: Basis | None
    networks: list[Network]


class Centres(TypedDict):
    """A radial basis network's functions, in the user's units."""

    names: list[str]
    count: int
    # Both are count × names.
    places: list[float]
    widths: list[float]
