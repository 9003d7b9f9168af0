"""The bare network."""

import copy
import math
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ogive import _core
from ogive._common import checks
from ogive._common.extras import extra
from ogive._common.mappings import ByName
from ogive._dask import source
from ogive._estimators import layers as _layers
from ogive._input.alignment import check_row_order
from ogive.errors import DataError

_FLOAT32, _FLOAT64 = np.dtype(np.float32), np.dtype(np.float64)


def _contiguous(values: ArrayLike, name: str, *, keep_float32: bool = False) -> NDArray[Any]:
    if type(values) is np.ndarray and values.flags.c_contiguous and values.flags.aligned:
        dtype = values.dtype
        if dtype is _FLOAT64 or (keep_float32 and dtype is _FLOAT32):
            return values
    try:
        array = np.asarray(values)
        return array.astype(np.float64, order="C", casting="same_kind")
    except (TypeError, ValueError) as error:
        raise DataError(f"{name} must be an array of real numbers: {error}") from error


def _explain_non_finite(**arrays: NDArray[Any] | None) -> None:
    for name, array in arrays.items():
        if array is not None and not np.isfinite(array).all():
            first = np.argwhere(~np.isfinite(array))[0].tolist()
            raise DataError(f"{name} holds NaN or an infinite value, first at {first}")


class Network:
    """A feed-forward network as a plain function of its weights, with no scaling and no training.

    Parameters
    ----------
    n_inputs, n_outputs : int
    hidden : layer or tuple of layers
        A layer is a count of nodes, or a dict such as ``{"tanh": 4, "linear": 1}``.
    activation : {"tanh", "logistic", "arctan", "linear", "gaussian", "relu"}
        For layers given as counts.
    skip : bool
        Add direct links from the inputs to the outputs.
    loss : {"squared_error", "log_loss"}
        Under "log_loss" one output is logistic and several are a softmax.
    dtype : {"float64", "float32"}
        The precision of the arithmetic. Weights and gradients are always held in float64.
    random_state : int, generator or None
        Draws the first weights.
    n_jobs : int or None
        None is every usable core.

    Attributes
    ----------
    weights : ndarray
        For each layer a row-major matrix of (sources + 1) × nodes, whose last row is the biases;
        then inputs × outputs for the skip links.
    """

    def __init__(
        self,
        n_inputs: int,
        hidden: _layers.Hidden,
        n_outputs: int = 1,
        *,
        activation: str = "tanh",
        skip: bool = False,
        loss: str = "squared_error",
        dtype: Any = "float64",
        random_state: Any = None,
        n_jobs: int | None = None,
    ) -> None:
        self._shape = (
            checks.count("n_inputs", n_inputs),
            _layers.parse(hidden, checks.choice("activation", activation, _layers.ACTIVATIONS)),
            checks.count("n_outputs", n_outputs),
            checks.flag("skip", skip),
            checks.choice("loss", loss, ("squared_error", "log_loss")) == "log_loss",
            checks.precision(dtype),
        )
        self._n_jobs = checks.threads(n_jobs)
        self._core = _core.Network(*self._shape)
        self._weights = self._core.random_weights(checks.seed(random_state))

    def __getstate__(self) -> ByName:
        return {name: value for name, value in vars(self).items() if name != "_core"}

    def __setstate__(self, state: ByName) -> None:
        vars(self).update(state)
        self._core = _core.Network(*self._shape)
        # Pickle's out-of-band buffers may start at any byte.
        self.weights = self._weights

    def __repr__(self) -> str:
        n_inputs, layers, n_outputs = self._shape[:3]
        return f"Network({n_inputs}, {_layers.describe(layers)}, {n_outputs})"

    @property
    def weights(self) -> NDArray[np.float64]:
        return self._weights

    @weights.setter
    def weights(self, values: ArrayLike) -> None:
        weights = _contiguous(values, "weights").copy()
        if weights.shape != self._weights.shape:
            raise DataError(f"weights must have shape {self._weights.shape}, not {weights.shape}")
        self._weights = weights

    def _apply(self, X: ArrayLike, *, jacobian: bool) -> NDArray[np.floating[Any]]:
        X = _contiguous(X, "X", keep_float32=True)
        flat = self._core.apply(self._weights, X, jacobian, self._n_jobs)
        n_outputs = self._shape[2]
        outputs = (n_outputs,) if n_outputs > 1 else ()
        return flat.reshape(len(flat), *outputs, *(self._weights.shape if jacobian else ()))

    def predict(self, X: ArrayLike) -> NDArray[np.floating[Any]]:
        """The outputs, or probabilities under log loss: (rows,) or (rows, n_outputs)."""
        return self._apply(X, jacobian=False)

    def jacobian(self, X: ArrayLike) -> NDArray[np.floating[Any]]:
        """The derivatives of `predict`, with one more axis for the weights."""
        return self._apply(X, jacobian=True)

    def loss_and_gradient(
        self,
        X: ArrayLike,
        y: ArrayLike,
        weights: ArrayLike | None = None,
        *,
        sample_weight: ArrayLike | None = None,
    ) -> tuple[float, NDArray[np.float64]]:
        """Σ sample_weight·loss over rows and outputs, and its gradient in the flat weights.

        The loss is the squared error, with no factor of ½, or −ln of the true class's probability.
        For a softmax, `y` is class numbers or a row of probabilities. `weights` is used in place
        of the stored vector, which stays as it is. Dask arrays are summed partition by partition.
        """
        if type(X) is not np.ndarray and source.is_lazy(X):
            return self._sum_partitions(
                source.cut(X, {"y": y, "sample_weight": sample_weight}), weights
            )
        if type(y) is not np.ndarray or type(X) is not np.ndarray:
            check_row_order(X=X, y=y, sample_weight=sample_weight)
        X = _contiguous(X, "X", keep_float32=True)
        y = _contiguous(y, "y", keep_float32=True)
        weights = self._weights if weights is None else _contiguous(weights, "weights")
        if sample_weight is not None:
            sample_weight = _contiguous(sample_weight, "sample_weight")
            if sample_weight.ndim != 1 or sample_weight.min(initial=0) < 0:
                raise DataError("sample_weight must be a vector with no negative entry")
        if weights.ndim != 1:
            raise DataError(f"weights must be a flat vector, not of shape {weights.shape}")
        result = self._core.loss_and_gradient(weights, X, y, sample_weight, self._n_jobs)
        if not math.isfinite(result[0]):
            _explain_non_finite(X=X, y=y, sample_weight=sample_weight)
        return result

    def _sum_partitions(
        self, partitions: list[source.Partition], weights: ArrayLike | None
    ) -> tuple[float, NDArray[np.float64]]:
        dask = extra("dask")
        alone = copy.copy(self)
        alone.weights = self._weights if weights is None else weights
        alone._n_jobs = 1
        shared = dask.delayed(alone, traverse=False)
        sums = dask.compute(*(dask.delayed(_sums)(shared, **partition) for partition in partitions))
        return sum(loss for loss, _ in sums), np.sum([gradient for _, gradient in sums], axis=0)


def _sums(
    network: Network, X: Any, y: Any, sample_weight: Any
) -> tuple[float, NDArray[np.float64]]:
    if not len(X):
        return 0.0, np.zeros_like(network.weights)
    return network.loss_and_gradient(X, y, sample_weight=sample_weight)
