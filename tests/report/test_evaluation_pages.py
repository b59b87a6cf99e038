"""The pages of an audit and of a comparison, in a browser."""

from functools import cache

import pytest
from sklearn.datasets import load_diabetes
from sklearn.linear_model import LinearRegression

import whybox as wb

HOSTILE = "<script>window.hacked = 1</script>" + "a_long_name_" * 5
CUT = """[...document.querySelectorAll('main *')].filter(e => {
    const frame = e.closest('.scroll'), scrolls = frame && frame !== e && frame.tabIndex === 0
        && getComputedStyle(frame).overflowX === 'auto';
    return !scrolls && e.getBoundingClientRect().right > innerWidth + 1;
}).map(e => e.outerHTML.slice(0, 80))"""


@cache
def results():
    X, y = load_diabetes(return_X_y=True, as_frame=True)
    X = X.rename(columns={"bmi": HOSTILE})
    model = LinearRegression().fit(X, y)
    right = (X - X.mean()) * model.coef_
    files = {"right": right, HOSTILE: right.assign(**{HOSTILE: -right[HOSTILE]}), "lpi": "lpi"}
    return {
        "audit": wb.audit(X, explainers=files, models=model, background=X, n_rows=20),
        "comparison": wb.compare(model, X, files, background=X, n_rows=20, draws=3),
    }


@pytest.mark.parametrize("kind", ["audit", "comparison"])
def test_nothing_is_cut_on_a_phone_or_on_a4(show, kind):
    page = show(results()[kind])
    assert page.inner_text("h1") == results()[kind].headline
    for width, media in [(390, "screen"), (680, "print")]:  # A4 less margins of 15 mm
        page.set_viewport_size({"width": width, "height": 800})
        page.emulate_media(media=media, color_scheme="dark")
        assert page.evaluate(CUT) == []
        paper = page.evaluate("getComputedStyle(document.body).backgroundColor")
        assert (paper == "rgb(255, 255, 255)") == (media == "print")
        if kind == "audit":
            box = page.get_by_role("cell", name="fail", exact=True).bounding_box()
            assert box["x"] + box["width"] < width and box["height"] < 400


def test_the_keyboard_reaches_the_rows_at_fault(show):
    page = show(results()["audit"])
    assert not page.is_visible("details table")
    page.keyboard.press("Tab")
    page.keyboard.press("Enter")
    assert page.locator("details tbody tr").count() == 20 and page.is_visible("details table")
    page.keyboard.press("Tab")
    assert page.evaluate("document.activeElement.ariaLabel") == "Rows at fault"


def test_the_comparison_explains_each_measure(show):
    terms = " ".join(show(results()["comparison"]).locator("dt").all_inner_texts()).lower()
    columns = results()["comparison"].tables()["Explainers"].columns
    assert all(name in terms for name in [*columns, "deletion", "preservation", "keep", "remove"])
