"""The bare network: the fused kernels against a plain reference and finite differences."""

import pickle
from dataclasses import dataclass

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from ogive import Network
from ogive.errors import DataError, LimitError, SettingError
from reference import ACTIVATIONS, Reference, finite_differences
from samples import base_data
from scipy.optimize import minimize


@dataclass
class Case:
    shape: dict
    X: np.ndarray
    y: np.ndarray
    sample_weight: np.ndarray
    seed: int

    def network(self, dtype="float64"):
        return Network(**self.shape, dtype=dtype, random_state=self.seed)


@st.composite
def cases(draw, most_nodes, most_inputs, most_rows):
    layer = st.dictionaries(
        st.sampled_from(list(ACTIVATIONS)), st.integers(1, most_nodes), min_size=1, max_size=3
    )
    shape = {
        "n_inputs": draw(st.integers(1, most_inputs)),
        "hidden": tuple(draw(st.lists(layer, max_size=3))),
        "n_outputs": draw(st.integers(1, 5)),
        "skip": draw(st.booleans()),
        "loss": draw(st.sampled_from(["squared_error", "log_loss"])),
    }
    rows, seed, outputs = (
        draw(st.integers(1, most_rows)),
        draw(st.integers(0, 999)),
        shape["n_outputs"],
    )
    rng = np.random.default_rng(seed)
    if shape["loss"] == "squared_error":
        y = rng.standard_normal((rows, outputs))
    else:
        y = np.eye(max(outputs, 2))[rng.integers(max(outputs, 2), size=rows)][:, :outputs]
    weights = rng.choice([0, 0.5, 1, 3], rows) if draw(st.booleans()) else np.ones(rows)
    return Case(shape, rng.standard_normal((rows, shape["n_inputs"])), y, weights, seed)


@pytest.mark.parametrize(("dtype", "tolerance"), [("float64", 1e-12), ("float32", 3e-4)])
@settings(max_examples=60)
@given(case=cases(most_nodes=24, most_inputs=40, most_rows=700))
def test_fused_passes_match_the_reference(instruction_set, dtype, tolerance, case):
    network = case.network(dtype)
    reference = Reference(network.weights, **case.shape)
    loss, gradient = network.loss_and_gradient(case.X, case.y, sample_weight=case.sample_weight)
    expected_loss, expected = reference.loss_and_gradient(case.X, case.y, case.sample_weight)
    assert_allclose(loss, expected_loss, rtol=tolerance)
    assert_allclose(gradient, expected, atol=tolerance * np.abs(expected).max())
    assert_allclose(
        network.predict(case.X).reshape(case.y.shape), reference.predict(case.X), atol=tolerance
    )


@settings(max_examples=40)
@given(case=cases(most_nodes=3, most_inputs=5, most_rows=140))
def test_gradient_and_jacobian_match_finite_differences(instruction_set, case):
    network = case.network()
    start = network.weights.copy()

    def loss(weights):
        return network.loss_and_gradient(case.X, case.y, weights, sample_weight=case.sample_weight)

    def predict(weights):
        network.weights = weights
        return network.predict(case.X)

    jacobian = network.jacobian(case.X)
    assert_allclose(
        loss(start)[1], finite_differences(lambda w: loss(w)[0], start, 1e-7), atol=2e-5, rtol=1e-6
    )
    assert_allclose(jacobian, finite_differences(predict, start, 1e-7), atol=1e-7)


@pytest.mark.parametrize("dtype", ["float64", "float32"])
@pytest.mark.parametrize("name", ACTIVATIONS)
def test_activation_error_over_the_whole_real_line(instruction_set, name, dtype):
    limits = np.finfo(dtype)
    sizes = np.concatenate(
        [[0], np.geomspace(1e3 * limits.tiny, limits.max / 2, 20_000), np.linspace(0, 45, 50_000)]
    )
    z = np.concatenate([sizes, -sizes]).astype(dtype)[:, None]
    network = Network(1, {name: 1}, dtype=dtype)
    network.weights = [1, 0, 1, 0]
    with np.errstate(over="ignore", under="ignore"):
        value, slope = (function(z[:, 0].astype(np.longdouble)) for function in ACTIVATIONS[name])
    # Odd functions keep their relative accuracy near zero; tails are cut off far below rounding.
    floor = 1 if name == "gaussian" else 1e-10 * (name == "logistic")
    assert np.all(np.abs(network.predict(z) - value) <= 4 * limits.eps * (np.abs(value) + floor))
    assert np.abs(network.jacobian(z)[:, 1] - slope).max() <= 8 * limits.eps
    assert np.isnan(network.predict([[np.nan]])).all()


@pytest.mark.parametrize("dtype", ["float64", "float32"])
@pytest.mark.parametrize("size", [100, 1e4, 1e30])
def test_log_loss_is_exact_at_extreme_logits(instruction_set, dtype, size):
    X = [[size], [-size]]
    logistic, softmax = (Network(1, (), k, loss="log_loss", dtype=dtype) for k in (1, 3))
    logistic.weights, softmax.weights = [1, 0], [1, 0, -1, 0, 0, 0]
    assert logistic.loss_and_gradient(X, [1, 0])[0] == pytest.approx(0, abs=1e-15)
    assert logistic.loss_and_gradient(X, [0, 1])[0] == pytest.approx(2 * size)
    assert logistic.loss_and_gradient(X, [0, 1])[1] == pytest.approx([2 * size, 0])
    assert softmax.loss_and_gradient(X, [0, 2])[0] == pytest.approx(0, abs=1e-15)
    assert softmax.loss_and_gradient(X, [2, 1])[0] == pytest.approx(3 * size)


@pytest.mark.parametrize("dtype", ["float64", "float32"])
def test_many_blocks_give_the_same_bits_on_any_number_of_threads(dtype):
    X, y = base_data(50_001)
    networks = [Network(5, (20, 7), dtype=dtype, random_state=0, n_jobs=n) for n in (1, 2, 7)]
    results = [np.append(*network.loss_and_gradient(X, y)) for network in networks]
    assert_array_equal(results[0], results[1])
    assert_array_equal(results[0], results[2])
    reference = Reference(networks[0].weights, 5, ({"tanh": 20}, {"tanh": 7}), 1)
    expected = np.append(*reference.loss_and_gradient(X, y[:, None], np.ones(len(y))))
    assert_allclose(results[0], expected, atol=1e-6 * expected[0])


def test_scipy_can_drive_it_without_changing_the_stored_weights():
    X, y = base_data(300)
    network = Network(5, 10, random_state=0)
    before = network.weights.copy()
    result = minimize(
        lambda w: network.loss_and_gradient(X, y, w),
        before,
        jac=True,
        method="L-BFGS-B",
        options={"maxiter": 500},
    )
    assert_array_equal(network.weights, before)
    network.weights = result.x
    assert np.mean((network.predict(X) - y) ** 2) < 0.02
    assert_array_equal(pickle.loads(pickle.dumps(network)).predict(X), network.predict(X))


def test_layout_of_the_input_does_not_matter():
    X, y = base_data(70)
    network = Network(5, 3, random_state=0)
    expected = np.append(*network.loss_and_gradient(X, y))
    for same in (
        np.asfortranarray(X),
        X.astype(">f8"),
        X.tolist(),
        np.repeat(X, 2, axis=1)[:, ::2],
    ):
        assert_array_equal(np.append(*network.loss_and_gradient(same, y)), expected)


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda n: n.predict(np.ones((4, 3))), DataError, "needs 2 columns"),
        (lambda n: n.loss_and_gradient(np.ones((4, 2)), [0, 1]), DataError, "4 rows"),
        (lambda n: n.loss_and_gradient(np.ones((2, 2)), [0, 3]), DataError, "row 1"),
        (lambda n: n.loss_and_gradient([[1, np.nan]], [0]), DataError, "X holds NaN"),
        (lambda n: n.loss_and_gradient([[1, 2]], [0], np.ones(3)), DataError, "21 weights"),
        (lambda n: n.loss_and_gradient([[1, 2]], [0], sample_weight=[-1]), DataError, "negative"),
        (lambda n: Network(2, {"swish": 3}), SettingError, "swish"),
        (lambda n: Network(2, 10**10), LimitError, "limit of 100000"),
        (lambda n: Network(10**6, 1000), LimitError, "limit of 20000000"),
    ],
)
def test_bad_arguments_are_explained(call, error, message):
    with pytest.raises(error, match=message):
        call(Network(2, 3, 3, loss="log_loss"))
