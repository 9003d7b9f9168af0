"""Derivatives, summaries and plots."""

import io
import sys

import matplotlib
import numpy as np
import pytest
from matplotlib import pyplot as plt
from model_zoo import MARKUP, NUMBER, TABLE, THREE, answers, every_kind, fitted
from numpy.testing import assert_allclose
from ogive import NARX, NeuralClassifier, NeuralRegressor, RBFClassifier, RBFRegressor, plots
from ogive.errors import SettingError
from samples import base_data
from sklearn.metrics import auc, roc_auc_score

matplotlib.use("agg")
ROLES = np.arange(len(TABLE)) % 3


@pytest.fixture(autouse=True)
def _drawn():
    """Renders whatever a test drew, since bad text fails only then."""
    yield
    for number in plt.get_fignums():
        plt.figure(number).savefig(io.BytesIO(), dpi=30)
    plt.close("all")


@every_kind
def test_the_gradient_matches_finite_differences(kind):
    model, _ = fitted(kind)
    # Off the training values, where ramps have their corners.
    table = TABLE[:80].assign(**{name: TABLE[name][:80] * 1.0001 for name in TABLE.columns[:3]})
    gradient = model.gradient(table)
    assert list(gradient) == [MARKUP, "$ per kg_$", "_gappy", "constant"]
    for name, slopes in gradient.items():
        up, down = (
            answers(model, table.assign(**{name: table[name] + step})) for step in (1e-7, -1e-7)
        )
        assert_allclose(slopes, (up - down) / 2e-7, atol=2e-5, rtol=1e-5)


@every_kind
def test_the_summary_names_the_columns_as_text(kind):
    summary = fitted(kind)[0].summary()
    assert all(name in str(summary) for name in TABLE)
    assert "ignored: constant" in str(summary)
    assert "missing, filled and flagged" in str(summary)
    assert "&lt;/script&gt;&lt;b&gt;" in summary._repr_html_()
    assert not any(tag in summary._repr_html_() for tag in ("<b>", "<u>", "<low>"))


def test_the_summary_speaks_up_only_when_there_is_cause():
    X, y = base_data(600)
    healthy = str(NeuralRegressor(10, random_state=0).fit(X, y).summary())
    assert "10 tanh" in healthy
    assert "stopped after" in healthy
    assert "Overfitting" not in healthy
    assert "Outliers" not in healthy
    loose = NeuralRegressor(30, alpha=0, early_stopping=False, random_state=0)
    assert "Overfitting" in str(loose.fit(X[:100], y[:100], validation=0.5).summary())
    y[123] += 15
    assert "the largest in row 123" in str(
        NeuralRegressor(effort="fast", random_state=0).fit(X, y).summary()
    )


@every_kind
def test_every_plot_draws_on_the_axes_given(kind):
    model, y = fitted(kind)
    by_task = (
        [plots.roc, plots.lift, plots.calibration, plots.confusion]
        if hasattr(model, "classes_")
        else [plots.actual_vs_predicted, plots.residuals]
    )
    axes = iter(plt.figure(figsize=(12, 12)).subplots(3, 3).ravel())
    for plot in [*by_task, plots.hidden_outputs, plots.importance]:
        assert plot(model, TABLE, y, ROLES, ax=(ax := next(axes))) is ax
        assert ax.get_xlabel()
    for plot in (
        plots.network,
        plots.history,
        lambda model, ax: plots.surface(model, MARKUP, "kind", ax=ax),
    ):
        assert plot(model, ax=(ax := next(axes))) is ax
        assert ax.lines or ax.collections


def test_actual_against_predicted_shows_each_role():
    model, _ = fitted("linear")
    ax = plots.actual_vs_predicted(model, TABLE[:200], NUMBER[:200], (TABLE[200:], NUMBER[200:]))
    assert [dots.get_label() for dots in ax.collections] == ["held-out rows", "validation"]
    assert_allclose(
        ax.collections[1].get_offsets(), np.column_stack([model.predict(TABLE[200:]), NUMBER[200:]])
    )
    assert ax.get_ylabel() == "Actual <u>yield"


def test_the_profiler_draws_predictions_and_their_band():
    model, _ = fitted("committee")
    at = {MARKUP: 0.3, "$ per kg_$": 990, "_gappy": -1, "kind": "größe"}
    panels = plots.profiler(model, at=at)
    assert [panel.get_xlabel() for panel in panels] == [MARKUP, r"\$ per kg_\$", " _gappy", "kind"]
    grid, curve = panels[0].lines[0].get_data()
    rows = TABLE[: len(grid)].assign(**at | {MARKUP: grid})
    assert_allclose(curve, model.predict(rows))
    assert (
        panels[0].collections[0].get_paths()[0].vertices[:, 1].max()
        == model.predict_interval(rows).max()
    )
    with pytest.raises(SettingError, match="no level 'z'"):
        plots.profiler(model, at={"kind": "z"})


def test_the_roc_curve_has_the_right_area():
    model, _ = fitted("classes")
    false, true = plots.roc(model, TABLE, THREE, response="mid").lines[0].get_data()
    scores = model.held_out_predictions_[:, 2]
    is_held = ~np.isnan(scores)
    assert auc(false, true) == pytest.approx(
        roc_auc_score(THREE[is_held] == "mid", scores[is_held])
    )
    with pytest.raises(SettingError, match="regressor"):
        plots.residuals(model, TABLE, THREE)


def test_a_plot_for_tables_refuses_a_dynamic_model():
    model = NARX(hidden=()).fit(np.sin(np.arange(60.0)), np.cos(np.arange(60.0) / 3))
    for plot in (plots.network, plots.profiler):
        with pytest.raises(SettingError, match="of a table, not a NARX"):
            plot(model)


def test_a_missing_extra_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "matplotlib.pyplot", None)
    with pytest.raises(ImportError, match=r"ogive\[plots\]"):
        plots.history(fitted("linear")[0])


@pytest.mark.parametrize(
    "model",
    [
        NeuralClassifier(3, skip=True),
        RBFClassifier(shape="full"),
        RBFRegressor(shape="diagonal", refine=True),
        NeuralRegressor(),
    ],
    ids=repr,
)
def test_a_table_of_constants_gives_a_model_of_the_mean(model, tmp_path):
    X, y = np.ones((42, 2)), np.arange(42) % 3
    model.set_params(random_state=0).fit(X, y).report(tmp_path / "report.html", X, y)
    assert_allclose(answers(model, X), 1 / 3 if hasattr(model, "classes_") else 1, atol=0.1)
