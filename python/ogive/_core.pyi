from collections.abc import Callable, Sequence
from typing import Any, Self, final

import numpy as np
from numpy.typing import NDArray

from ogive._layers import Runs
from ogive._request import Request
from ogive._tables import Block

__version__: str

@final
class Network:
    def __new__(
        cls, n_inputs: int, hidden: Runs, n_outputs: int, skip: bool, log_loss: bool, dtype: str
    ) -> Self: ...
    def random_weights(self, seed: int) -> NDArray[np.float64]: ...
    def apply(
        self, weights: NDArray[np.float64], x: NDArray[Any], jacobian: bool, n_jobs: int | None
    ) -> NDArray[np.floating[Any]]: ...
    def loss_and_gradient(
        self,
        weights: NDArray[np.float64],
        x: NDArray[Any],
        y: NDArray[Any],
        sample_weight: NDArray[np.float64] | None,
        n_jobs: int | None,
    ) -> tuple[float, NDArray[np.float64]]: ...

@final
class Model:
    def __new__(cls, bytes: bytes) -> Self: ...
    def predict(
        self, blocks: Sequence[Block], offset: NDArray[np.float64] | None, n_jobs: int | None
    ) -> tuple[NDArray[np.float64], list[dict[str, Any]]]: ...
    def transform(
        self, blocks: Sequence[Block], layer: int, n_jobs: int | None
    ) -> tuple[NDArray[np.float64], list[dict[str, Any]]]: ...
    def leading_member(self) -> tuple[list[str], list[dict[str, Any]]]: ...
    def encoding(self) -> list[dict[str, Any]]: ...
    def kinds(self) -> list[str]: ...
    def coefficients(self) -> dict[str, Any] | None: ...

def fit(
    arguments: Request,
    settings: dict[str, Any],
    previous: Model | None,
    n_jobs: int | None,
    progress: Callable[[float], None] | None,
) -> tuple[Model, dict[str, Any]]: ...
def instruction_sets() -> list[str]: ...
def use_instruction_set(name: str) -> None: ...
def fma_peak(dtype: str, n_jobs: int) -> float: ...
