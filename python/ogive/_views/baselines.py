"""The baselines that the core fits: their settings, and their fitted parameters."""

from typing import TypedDict

from ogive._views.network import Architecture


class MarsOptions(TypedDict):
    degrees: list[int]
    most_terms: int


class PursuitOptions(TypedDict):
    count: int | None


class NonlinearPlsOptions(TypedDict):
    count: int | None
    nodes: int


class BaselineMethod(TypedDict, total=False):
    mars: MarsOptions
    pursuit: PursuitOptions
    nonlinear_pls: NonlinearPlsOptions


class Hinge(TypedDict):
    """max(0, sign·(x − knot)), or x − knot if the sign is zero."""

    input: int
    knot: float
    sign: float


class Mars(TypedDict):
    # Each is a product.
    terms: list[list[Hinge]]
    # Terms × responses.
    coefficients: list[list[float]]
    gcv: float


class RidgeFunction(TypedDict):
    direction: list[float]
    splines: list[float]


class Pursuit(TypedDict):
    n_outputs: int
    terms: list[RidgeFunction]
    means: list[float]


class Component(TypedDict):
    direction: list[float]
    weights: list[float]
    loadings: list[float]


class NonlinearPls(TypedDict):
    means: list[float]
    intercepts: list[float]
    inner: Architecture
    components: list[Component]


class BaselineParameters(TypedDict, total=False):
    mars: Mars
    pursuit: Pursuit
    nonlinear_pls: NonlinearPls
