from collections.abc import Callable, Sequence
from typing import Any, Self, final

import numpy as np
from numpy.typing import NDArray

from ogive._dynamic.equation import Equation
from ogive._dynamic.series import Series
from ogive._layers import Runs
from ogive._request import Request
from ogive._tables import Block
from ogive.baselines._base import Sample

__all__ = [
    "ACTIVATIONS",
    "GROUP_BUCKETS",
    "MAGIC",
    "Design",
    "DynamicModel",
    "HeldOut",
    "Model",
    "Network",
    "Stepper",
    "__version__",
    "answer",
    "cut_piece",
    "doubts",
    "draw_rows",
    "fit",
    "fit_baseline",
    "fit_dynamic",
    "fit_partitions",
    "fma_peak",
    "folds",
    "from_bytes",
    "instruction_sets",
    "join_parts",
    "kmeans",
    "kmeans_partitions",
    "merge_sketches",
    "nearest",
    "pack_points",
    "pack_table",
    "predict_baseline",
    "sketch_table",
    "spellings",
    "sum_table",
    "threads",
    "to_bounds",
    "to_bytes",
    "use_instruction_set",
]
__version__: str
ACTIVATIONS: list[str]
MAGIC: bytes
GROUP_BUCKETS: int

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
class HeldOut:
    def parts(self) -> list[NDArray[np.uint32]]: ...
    def predictions(self) -> NDArray[np.float64]: ...
    def predict(
        self,
        model: Model,
        part: int,
        blocks: Sequence[Block],
        offset: NDArray[np.float64] | None,
        n_jobs: int | None,
    ) -> tuple[NDArray[np.float64], list[dict[str, Any]]]: ...

@final
class Model:
    def predict_one(self, row: Any, reduce: bool) -> Any: ...
    def distill(
        self,
        hidden: Runs,
        blocks: Sequence[Block] | None,
        seed: int,
        n_jobs: int | None,
        progress: Callable[[float], None] | None,
    ) -> tuple[Model, tuple[dict[str, Any], dict[str, Any]]]: ...
    def predict(
        self, blocks: Sequence[Block], offset: NDArray[np.float64] | None, n_jobs: int | None
    ) -> tuple[NDArray[np.float64], list[dict[str, Any]]]: ...
    def transform(
        self, blocks: Sequence[Block], layer: int, n_jobs: int | None
    ) -> tuple[NDArray[np.float64], list[dict[str, Any]]]: ...
    def gradient(
        self, blocks: Sequence[Block], offset: NDArray[np.float64] | None, n_jobs: int | None
    ) -> tuple[NDArray[np.float64], list[dict[str, Any]]]: ...
    def spread(
        self,
        blocks: Sequence[Block],
        offset: NDArray[np.float64] | None,
        n_jobs: int | None,
        level: float,
        of_mean: bool,
    ) -> tuple[NDArray[np.float64], list[dict[str, Any]], list[dict[str, Any]]]: ...
    def set_thresholds(self, level: float) -> list[float] | None: ...
    def row_hashes(
        self, blocks: Sequence[Block], y: NDArray[np.float64], n_jobs: int | None
    ) -> NDArray[np.uint64]: ...
    def structure(self) -> tuple[list[dict[str, Any]], dict[str, Any], str]: ...
    def is_stream(self) -> bool: ...
    def link(self) -> str: ...
    def measure(
        self,
        y: NDArray[np.float64],
        predictions: NDArray[np.float64],
        weights: NDArray[np.float64] | None,
    ) -> dict[str, Any]: ...
    def extrapolation(
        self, blocks: Sequence[Block], by_column: bool, n_jobs: int | None
    ) -> NDArray[np.float64]: ...
    def centres(self) -> tuple[list[str], list[float], list[float]]: ...
    def leading_member(self) -> tuple[list[str], list[dict[str, Any]]]: ...
    def encoding(self) -> list[dict[str, Any]]: ...
    def kinds(self) -> list[str]: ...
    def coefficients(self) -> dict[str, Any] | None: ...

@final
class Stepper:
    def step(self, u: Any, y: list[float] | None, interval: float | None) -> Any: ...
    def step_table(
        self, series: Series, y: list[float] | None, interval: float | None
    ) -> tuple[Any, list[dict[str, Any]]]: ...
    def forecast(
        self, series: Series, first_interval: float | None, level: float | None
    ) -> tuple[NDArray[np.float64], list[float], list[dict[str, Any]]]: ...
    def copy(self) -> Stepper: ...
    def state(self) -> dict[str, Any]: ...

@final
class DynamicModel:
    def simulate(
        self, series: Series, equation: Equation | None
    ) -> tuple[NDArray[np.float64], list[dict[str, Any]]]: ...
    def follow(
        self, series: Series, free: bool, equation: Equation | None
    ) -> tuple[NDArray[np.float64], list[dict[str, Any]]]: ...
    def unknowns(self, series: Series) -> tuple[NDArray[np.float64], list[dict[str, Any]]]: ...
    def stepper(self, series: Series | None, equation: Equation | None) -> Stepper | None: ...
    @staticmethod
    def measure(
        y: NDArray[np.float64], predictions: NDArray[np.float64]
    ) -> dict[str, Any] | None: ...
    def loss_and_gradient(
        self, series: Series, weights: Sequence[float], horizon: int, repeats: int
    ) -> tuple[float, NDArray[np.float64]]: ...
    def members(self) -> list[dict[str, Any]]: ...
    def weights(self) -> list[float]: ...
    @property
    def least_history(self) -> int: ...
    def scales(self) -> dict[str, Any]: ...
    def encoding(self) -> list[dict[str, Any]]: ...
    def kinds(self) -> list[str]: ...

@final
class Design:
    def __new__(cls, columns: list[dict[str, Any]]) -> Self: ...
    def __getnewargs__(self) -> tuple[list[dict[str, Any]]]: ...
    @staticmethod
    def learn(
        blocks: Sequence[Block],
        names: list[str],
        y: NDArray[np.float64],
        weights: NDArray[np.float64] | None,
    ) -> Design: ...
    def apply(
        self, blocks: Sequence[Block]
    ) -> tuple[NDArray[np.float64], list[dict[str, Any]]]: ...
    def inputs(self) -> list[tuple[str, tuple[float, float]]]: ...
    def encoding(self) -> list[dict[str, Any]]: ...
    def kinds(self) -> list[str]: ...

def doubts(
    y: NDArray[np.float64], blocks: Sequence[Block] | None, weights: NDArray[np.float64] | None
) -> list[dict[str, Any]]: ...
def spellings(level: str) -> list[str]: ...
def folds(
    blocks: Sequence[Block],
    y: NDArray[np.float64],
    n_classes: int | None,
    groups: NDArray[np.uint32] | None,
    time: NDArray[np.float64] | None,
    count: int,
    seed: int,
) -> list[tuple[NDArray[np.uint32], NDArray[np.uint32]]]: ...
def fit_baseline(method: dict[str, Any], sample: Sample, n_jobs: int | None) -> dict[str, Any]: ...
def predict_baseline(fitted: dict[str, Any], x: NDArray[np.float64]) -> NDArray[np.float64]: ...
def fit_dynamic(
    series: Series,
    names: list[str],
    edges: tuple[int, int],
    settings: dict[str, Any],
    equation: Equation | None,
    n_jobs: int | None,
    progress: Callable[[float], None] | None,
) -> tuple[DynamicModel, dict[str, Any]]: ...
def fit(
    arguments: Request,
    settings: dict[str, Any],
    previous: Model | None,
    n_jobs: int | None,
    progress: Callable[[float], None] | None,
) -> tuple[Model, dict[str, Any], HeldOut]: ...
def instruction_sets() -> list[str]: ...
def use_instruction_set(name: str) -> None: ...
def fma_peak(dtype: str, n_jobs: int) -> float: ...
def kmeans(
    x: NDArray[Any], options: dict[str, Any]
) -> tuple[NDArray[Any], NDArray[np.int32], float, int]: ...
def to_bytes(model: Model | DynamicModel, notes: str) -> bytes: ...
def from_bytes(bytes: bytes) -> tuple[Model | DynamicModel, str, int]: ...
def threads(n_jobs: int | None) -> int: ...
def fit_partitions(
    store: object,
    settings: dict[str, Any],
    table: tuple[list[str], list[Block] | None, bool],
    sketch: bytes,
    progress: Callable[[float], None] | None,
) -> tuple[Model, dict[str, Any]]: ...
def merge_sketches(first: bytes, second: bytes) -> bytes: ...
def sketch_table(arguments: Request, settings: dict[str, Any], index: int, count: int) -> bytes: ...
def sum_table(
    arguments: Request, settings: dict[str, Any], index: int, question: bytes
) -> bytes: ...
def pack_table(
    arguments: Request, settings: dict[str, Any], index: int, question: bytes
) -> NDArray[np.uint64]: ...
def answer(part: NDArray[np.uint64], question: bytes, check: Callable[[float], None]) -> bytes: ...
def draw_rows(part: NDArray[np.uint64], shares: list[float], index: int) -> NDArray[np.uint64]: ...
def cut_piece(part: NDArray[np.uint64], index: int, count: int) -> NDArray[np.uint64]: ...
def join_parts(parts: list[NDArray[np.uint64]]) -> NDArray[np.uint64]: ...
def kmeans_partitions(
    store: object, like: NDArray[Any], options: dict[str, Any]
) -> tuple[NDArray[np.floating[Any]], float, int]: ...
def pack_points(x: NDArray[Any], weights: NDArray[np.float64] | None) -> NDArray[np.uint64]: ...
def nearest(x: NDArray[Any], centres: NDArray[Any]) -> NDArray[np.int32]: ...
def to_bounds(pairs: NDArray[np.float64], multiples: list[float]) -> None: ...
