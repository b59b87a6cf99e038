import shutil

import numpy as np
import pandas as pd
import pytest

import whybox as wb
from tests.report.cases import MARKUP, awkward, explanation, judged, three_classes
from whybox.report.digest import Digest
from whybox.report.html import write_report

OFFLINE = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]


@pytest.fixture(scope="module")
def browser():
    chromium = shutil.which("chromium")
    if chromium is None:
        pytest.skip("chromium is not on PATH")
    with pytest.importorskip("playwright.sync_api").sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=OFFLINE)


@pytest.fixture
def show(browser, tmp_path):
    """Opens a result's page, which must raise no error, fetch nothing and run no user's text."""
    page, path, faults = browser.new_page(), tmp_path / "report.html", []
    page.on("pageerror", lambda error: faults.append(error))
    page.on("console", lambda message: faults.append(message.text))
    page.on("request", lambda request: request.url == path.as_uri() or faults.append(request.url))

    def show(result):
        result.report(path)
        page.goto(path.as_uri())
        return page

    yield show
    assert page.evaluate("window.hacked") is None and not faults
    page.close()


def labels(page):
    return page.locator("tr.row button").all_text_contents()


def waterfall(page):
    return page.locator(".waterfall:visible .number").all_text_contents()


def test_search_sort_filter_and_page(show):
    e = awkward()
    page = show(e)
    assert MARKUP in page.text_content("h1")
    assert labels(page) == list(e.index[:15])
    page.click("#next")
    assert labels(page) == list(e.index[15:30])
    page.fill("#search", "ID3")
    assert labels(page) == ["id3", *e.index[30:]]
    page.fill("#search", "возраст = 17")
    assert labels(page) == ["id17"]
    page.click("#show-flagged")
    assert labels(page) == list(e.index[~e.reliable])
    page.select_option("#order", "-1")
    flagged = e[~e.reliable]
    assert labels(page) == list(flagged.index[np.argsort(-flagged.predictions)])


def test_a_rows_waterfall(show):
    values = np.array([[0] * 12, [-20, *range(1, 12)]])
    page = show(explanation(values, std_errors=np.ones((2, 12))))
    for row in page.locator("tr.row").all():
        row.click()  # closes the first, and opens the second
    steps = [f"{value:+} ± 2" for value in (-20, *range(11, 2, -1))]
    assert waterfall(page) == ["1", *steps, "+3", "47"]
    last, score = (page.locator(f"i.{kind}").last.bounding_box() for kind in ("rest", "mark"))
    assert last["x"] + last["width"] == pytest.approx(score["x"], abs=1)


def test_only_values_that_add_up_have_a_baseline(show):
    assert waterfall(show(explanation([[2, -1]], method="lpi"))) == ["+2", "-1"]
    surrogate = explanation([[2]], method="mashap", std_errors=None, predictions=np.array([7.0]))
    assert waterfall(show(surrogate)) == ["1", "+2", "+4", "7"]


def test_all_classes(show):
    e = three_classes()
    assert f"For class {e.targets[e.predictions[0].argmax()]}" in show(e).text_content(".detail")


@pytest.mark.parametrize("judge", [wb.audit, wb.compare])
def test_audits_and_comparisons(judge, show):
    page = show(judged(judge))
    assert page.text_content("h1").startswith("2 of 3 explainers do not pass")
    assert "_right passes" in page.text_content(".verdict.pass")
    assert MARKUP in page.text_content("main")
    widths = page.evaluate("[...document.images].map(image => image.naturalWidth)")
    assert len(widths) >= 2 and all(widths)


@pytest.mark.parametrize("result", [awkward, lambda: judged(wb.audit), lambda: judged(wb.compare)])
def test_notebook_display_is_inert(result):
    fragment = result()._repr_html_()
    assert "&lt;script&gt;" in fragment
    assert "<script" not in fragment and "<style" not in fragment


def test_a_million_rows_fit_in_two_megabytes(tmp_path):
    rng = np.random.default_rng(0)
    texts = pd.Categorical(["<" * 500] * 50_000)  # each takes six bytes in the page
    data = pd.DataFrame({f"{j}{'<' * 500}": texts for j in range(12)})
    digest = Digest()
    doubts = np.full(50_000, "why", object)
    for _ in range(20):
        digest.add(explanation(rng.random((50_000, 12)), data, doubts=doubts))
    write_report(digest, tmp_path / "report.html")
    assert (tmp_path / "report.html").stat().st_size < 2e6
    assert "of the 1,000,000 rows are shown" in (tmp_path / "report.html").read_text("utf-8")


def test_no_rows_and_no_folder_are_refused(tmp_path):
    with pytest.raises(wb.InputError, match="no rows"):
        awkward()[:0].report(tmp_path / "report.html")
    with pytest.raises(wb.InputError, match="does not exist"):
        awkward().report(tmp_path / "absent" / "report.html")
    assert not list(tmp_path.iterdir())
