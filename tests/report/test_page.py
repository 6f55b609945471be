import re
import shutil
import warnings
from itertools import product

import numpy as np
import pytest
from matplotlib import pyplot
from matplotlib.figure import Figure
from sklearn.metrics import roc_auc_score

from hedgerow import (
    ConformalForestClassifier,
    ConformalForestRegressor,
    HedgerowError,
    HedgerowWarning,
    backtest,
    write_backtest_report,
)
from hedgerow.analysis.proximity import proximity_map
from hedgerow.estimators.prediction import Prediction
from hedgerow.report import plots
from hedgerow.report.page import write_report
from hedgerow.report.proximity_map import save_proximity_map
from hedgerow.report.workload import Workload
from hedgerow.tables.labels import label_codes
from tests.analysis.worlds import CENTRES, draw, fitted
from tests.estimators.examples import blobs
from tests.regression.examples import missed, uneven

AWKWARD = ["<b>&", "$x$", "_x", "мошенничество", "詐欺"]
LABELS = {2: AWKWARD[:2], 13: [*AWKWARD, "a_very_long_name_without_any_spaces" * 2, *"abcdefg"]}


def labelled(labels, seed):
    """The awkward labels are the largest classes, so that the legends name them."""
    codes = np.repeat(np.arange(len(labels)), [120 if label in AWKWARD else 40 for label in labels])
    return np.random.default_rng(seed).normal(size=(len(codes), 2)) + codes[:, None], np.array(labels)[codes]


def page_of(model, X, y, path, **options):
    write_report(model, model.assess(X), label_codes(model.classes_, y), path, **options)
    return path.read_text(encoding="utf-8")


def headline(page):
    return re.search("<h1>(.*)</h1>", page)[1]


@pytest.fixture(scope="module")
def browser():
    program = shutil.which("chromium") or pytest.skip("chromium is not on PATH")
    with pytest.importorskip("playwright.sync_api").sync_playwright() as playwright:
        yield (running := playwright.chromium.launch(executable_path=program))
        running.close()


@pytest.mark.parametrize("classes", LABELS)
def test_the_page_reads_in_a_browser_at_both_widths(browser, classes, tmp_path):
    labels, path = LABELS[classes], tmp_path / "report.html"
    model = ConformalForestClassifier(random_state=0).fit(*labelled(labels, 0))
    X, y = labelled(labels, 1)
    page_of(model, X, y, path, title="<i>Q3</i>")
    for width in (1280, 360):
        page, requests = browser.new_page(viewport={"width": width, "height": 740}), []
        page.on("request", lambda request, requests=requests: requests.append(request.url))
        page.goto(path.as_uri())
        page.evaluate("document.querySelectorAll('details').forEach(fold => fold.open = true)")
        assert requests == [path.as_uri()] and page.title() == "<i>Q3</i>"
        assert "The promise was" in page.inner_text("h1") and page.locator("#review").bounding_box()["y"] < 740
        assert page.inner_text("#review strong") == f"{np.mean(model.predict_set(X).sum(axis=1) != 1):.1%}"
        assert page.locator("#classes tbody th").all_inner_texts() == sorted(labels) and not page.locator("b").count()
        drawn = {text.strip("\u200b") for text in page.locator("svg text").all_text_contents()}
        assert len(drawn & set(AWKWARD)) >= min(classes, 4)
        assert page.evaluate("document.documentElement.scrollWidth") <= width
        assert page.locator("#classes").bounding_box()["width"] <= width
        boxes = [plot.bounding_box() for plot in page.locator("figure > svg").all()]
        assert len(boxes) == 4 and all(box["width"] > 300 for box in boxes)
        page.close()


def test_the_headline_follows_the_verdicts(tmp_path):
    (X, y), path = draw(0, 2000), tmp_path / "report.html"
    assert headline(page_of(fitted(), X, y, path)).startswith("The promise was kept for both classes, with 2")
    assert headline(page_of(fitted(), X - CENTRES[y], y, path)) == "The promise was broken for “1”"
    assert "all rows together" in headline(page_of(fitted(conditional="marginal"), X, y, path))
    assert "There were no rows of “1” to check" in page_of(fitted(), X[y == 0][:1], [0], path)


def test_a_promise_kept_by_saying_nothing_is_not_good_news(tmp_path):
    with pytest.warns(HedgerowWarning):
        model = fitted.__wrapped__((100, 5, 5))
    page = page_of(model, *draw(0, 200, (0.8, 0.1, 0.1)), tmp_path / "report.html")
    assert "no row got a clear answer" in headline(page) and "too few examples of “1” and “2”" in page


def test_the_page_is_the_same_each_time_and_spares_inputs_and_pyplot(tmp_path):
    path, open_before = tmp_path / "report.html", pyplot.get_fignums()
    assert page_of(fitted(), *draw(0, 100), path) == page_of(fitted(), *draw(0, 100), path)
    assert pyplot.get_fignums() == open_before
    with pytest.raises(HedgerowError, match="would change the input"):
        page_of(fitted(), *draw(0, 100), path, inputs=[path])


def test_the_plots_show_the_counted_shares():
    X, y = draw(0, 1000)
    prediction, axes = fitted().assess(X), Figure().subplots(4)
    missed = ~prediction.sets[np.arange(len(y)), y]
    for label, line in enumerate(plots.plot_calibration(prediction, y, axes[0]).lines[:2]):
        assert np.interp(0.05, *line.get_data()) == pytest.approx(missed[y == label].mean())
    band = plots.plot_set_composition(prediction, axes[1]).collections[0].get_paths()[0].vertices
    assert band[band[:, 0] == 0.05, 1].max() == pytest.approx(np.mean(prediction.sets.sum(axis=1) == 1))
    now = plots.plot_review_load(prediction, y, axes[2]).lines[-1].get_xydata()[0]
    assert now == pytest.approx([prediction.sets[:, 1].mean(), missed[y == 1].mean()])
    assert len(plots.plot_confidence(prediction, y, axes[3]).lines[1].get_xdata()) == missed.sum()


def test_a_budget_takes_tied_rows_together():
    suspicion = np.array([0.9, 0.5, 0.5, 0.1, 0.1])
    p = np.column_stack([1 - suspicion, suspicion])
    workload = Workload.of(Prediction(np.arange(2), p, 1 - p, np.full(2, 0.05)), np.array([1, 1, 0, 0, 0]))
    assert [workload.missed_within(budget) for budget in (0.1, 0.2, 0.5, 0.6)] == [1, 0.5, 0.5, 0]


def test_a_map_keeps_its_labels_or_says_that_it_cannot(tmp_path):
    X, y = labelled(AWKWARD, 0)
    layout = proximity_map(ConformalForestClassifier(random_state=0).fit(X, y), X, y, most_rows=50)
    with warnings.catch_warnings(action="error"):
        save_proximity_map(layout, tmp_path / "map.svg")
    assert all(text in (tmp_path / "map.svg").read_text("utf-8") for text in ("&lt;b&gt;&amp;", *AWKWARD[1:]))
    with pytest.warns(HedgerowWarning, match=r"\.svg"):
        save_proximity_map(layout, tmp_path / "map.png")


def test_a_regressors_pages_read_in_a_browser_at_both_widths(browser, tmp_path):
    model, (X, y) = ConformalForestRegressor(random_state=0).fit(*uneven(400)), uneven(600, 1)
    write_report(model, model.assess(X), y, tmp_path / "report.html", title="<i>Q3</i>")
    write_backtest_report(backtest(model, X, y, batch=30), tmp_path / "backtest.html")
    for name, width in product(("report", "backtest"), (1280, 360)):
        page = browser.new_page(viewport={"width": width, "height": 740})
        page.goto((tmp_path / f"{name}.html").as_uri())
        page.evaluate("document.querySelectorAll('details').forEach(fold => fold.open = true)")
        assert name == "backtest" or f"{missed(model.predict_interval(X), y):.1%}" in page.inner_text(".cards")
        assert page.evaluate("document.documentElement.scrollWidth") <= width and not page.locator("p i").count()
        assert min(plot.bounding_box()["width"] for plot in page.locator("figure > svg").all()) > 300
        page.close()


def test_the_headline_says_what_the_promise_costs(tmp_path):
    for gap, tone, words in ((0.1, "doubtful", "but 9"), (3, "good", "with 0.")):
        model = ConformalForestClassifier(random_state=0).fit(*blobs((600, 200), 0, gap))
        page = page_of(model, *blobs((900, 300), 1, gap), tmp_path / "report.html")
        assert f"kept for both classes, {words}" in headline(page) and f'"answer {tone}"' in page


def test_a_reviewer_finds_the_data_the_columns_the_periods_and_the_checks(browser, tmp_path):
    def table(seed):
        X, y = blobs((500, 200), seed)
        days = np.datetime64(f"202{seed}-01-01") + np.random.default_rng(seed).integers(300, size=700)
        return {"<b>size</b>": X[:, 0] + y, "noise": X[:, 1] - y, "filed": days}, y

    model, (X, y) = ConformalForestClassifier(random_state=0).fit(*table(3)), table(4)
    page_of(model, X, y, tmp_path / "report.html", facts=[("Owner", "<b>Risk</b>")], seen_rows=0)
    page = browser.new_page()
    page.goto((tmp_path / "report.html").as_uri())
    assert page.inner_text("#auc strong") == f"{roc_auc_score(y, -model.assess(X).scores[:, 1]):.3f}"
    assert page.locator("#columns tbody th").first.inner_text() == "<b>size</b>" and not page.locator("b").count()
    facts, periods = page.inner_text("#facts"), page.locator("#periods tbody tr").all_inner_texts()
    assert all(text in facts for text in ("700 rows", "2023-01-0", "2024-01-0", "<b>Risk</b>"))
    assert periods[0].startswith("2024-01-0") and sum(int(line.split("\t")[1]) for line in periods) == 700
    assert "no dependence on their order" in page.inner_text("#checks") and "None were named" in page.inner_text(
        "#checks"
    )
    assert [plot.is_visible() for plot in page.locator("figure > svg").all()] == [True, True, False, False]
    page.close()
