"""The HTML report, in a real browser."""

import shutil

import numpy as np
import pandas as pd
import pytest
from model_zoo import MARKUP, TABLE, answers, every_kind, fitted
from ogive import NeuralClassifier, NeuralRegressor
from playwright.sync_api import expect, sync_playwright
from samples import base_data


@pytest.fixture(scope="module")
def browser():
    if not (chromium := shutil.which("chromium")):
        pytest.skip("install chromium to test the report in a browser")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium)


def open_report(browser, path):
    """The page, and a list that gathers its errors and requests."""
    page, complaints = browser.new_page(offline=True), []
    page.on("console", lambda message: complaints.append(message.text))
    page.on("pageerror", complaints.append)
    page.goto(path.as_uri())
    page.on("request", lambda request: complaints.append(request.url))
    page.reload()
    return page, complaints


def shown_row(page):
    cells = {}
    for panel in page.locator(".panel").all():
        name = panel.locator("span").inner_text()
        cells[name] = (
            panel.locator("output").inner_text()
            if name == "kind"
            else float(panel.locator("input").input_value())
        )
    return pd.DataFrame([cells])


@every_kind
def test_the_profiler_equals_predict_and_names_stay_text(browser, tmp_path, kind):
    (model, y), path = fitted(kind), tmp_path / "report.html"
    model.report(path, TABLE, y, np.arange(len(TABLE)) % 3)
    page, complaints = open_report(browser, path)
    prediction = page.locator("#prediction")
    for name, other in ((MARKUP, "_gappy"), ("_gappy", MARKUP)):
        chart, curve = (
            page.locator(".panel", has_text=each).locator(part)
            for each, part in ((name, "svg"), (other, "polyline"))
        )
        before, points = prediction.get_attribute("title"), curve.get_attribute("points")
        chart.drag_to(
            chart, source_position={"x": 110, "y": 50}, target_position={"x": 160, "y": 50}
        )
        expect(prediction).not_to_have_attribute("title", before)
        page.evaluate("new Promise(requestAnimationFrame)")
        assert curve.get_attribute("points") != points
        expected = np.ravel(answers(model, shown_row(page)))[
            page.locator("#output").evaluate("menu => menu.selectedIndex")
        ]
        assert float(prediction.get_attribute("title")) == pytest.approx(expected, abs=1e-8)
    assert page.locator("b, i, u, low").count() == 0
    assert page.get_by_role("cell", name=MARKUP, exact=True).count() == 1
    assert page.evaluate("[...document.images].filter(image => image.naturalWidth > 0).length") >= 8
    assert complaints == [path.as_uri()]


def test_ordered_classes_are_offered_in_their_order(browser, tmp_path):
    X, y = base_data(200)
    grades = pd.qcut(y, 3, labels=["low", "medium", "high"])
    model = NeuralClassifier(()).fit(X, grades)
    model.report(tmp_path / "report.html", X, grades, response="medium")
    page = open_report(browser, tmp_path / "report.html")[0]
    assert page.locator("#output option").all_inner_texts() == [
        f"P(y = {grade})" for grade in grades.categories
    ]
    medians = [column["quantiles"] for column in model.encoding_.values()]
    expected = model.predict_proba_one([each[len(each) // 2] for each in medians])
    assert float(page.locator("#prediction").get_attribute("title")) == pytest.approx(
        expected[list(model.classes_).index("medium")]
    )


def test_the_page_stays_small_and_holds_no_rows(tmp_path):
    X, y = base_data(1_000_000)
    model = NeuralRegressor(effort="fast", random_state=0).fit(X[:3000], y[:3000])
    model.report(tmp_path / "report.html", X, y)
    page = (tmp_path / "report.html").read_text(encoding="utf-8")
    assert len(page) < 3_000_000
    # A column's median and ends are single values; no row has two of its cells there.
    assert max(sum(repr(cell)[:12] in page for cell in row) for row in X[:100].tolist()) <= 1
