from dataclasses import replace
from datetime import date

import numpy as np
import pandas as pd
import pytest

import whybox as wb
from tests.report.cases import MARKUP, awkward, explanation, three_classes
from whybox.report import digest as digests
from whybox.report import packing
from whybox.report.digest import Digest
from whybox.report.html import write_report


def settled(page):
    page.wait_for_selector("#table[aria-busy=false]")
    return page


def labels(page):
    return settled(page).locator("tr.row button").all_text_contents()


def waterfall(page):
    return settled(page).locator(".waterfall:visible .number").all_text_contents()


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


def test_every_row_is_found_by_its_id_and_by_any_value(show, monkeypatch):
    monkeypatch.setattr(packing, "BLOCK_CELLS", 5000)
    rng = np.random.default_rng(0)
    data = pd.DataFrame(rng.integers(0, 500, (3000, 45)), np.arange(3000)[::-1]).add_prefix("x")
    data["ratio"], data["note"] = rng.random(3000), "a\nb\x1e\x1f"
    data["pay"] = np.arange(3000) * 100
    e = explanation(rng.normal(size=data.shape) * np.arange(48, 0, -1), data)
    page = settled(show(e))
    page.fill("#search", "12")
    assert labels(page)[0] == "12" and page.locator("tr.detail").count() == 1
    page.click(".detail summary")
    page.wait_for_selector("details .waterfall")
    values = e.values[e.index.get_loc(12)]
    shown = [float(text) for text in waterfall(page)[-49:-1]]
    np.testing.assert_allclose(shown, values[np.argsort(-np.abs(values))], rtol=0.02)
    page.fill("#search", "X24=48.0")
    assert labels(page) == [str(label) for label in data.index[data["x24"] == 48]]
    page.fill("#search", repr(float(data["ratio"][5])))
    assert labels(page) == ["5"]
    page.fill("#search", "pay = 12,500")
    assert labels(page) == ["2874"]


def test_a_rows_waterfall(show):
    values = np.array([[0] * 42, [-50, *range(1, 42)]])
    page = settled(show(explanation(values, std_errors=np.ones((2, 42)))))
    for row in page.locator("tr.row").all():
        row.click()  # closes the first, and opens the second
    steps = [f"{value:+} ± 1.96" for value in (-50, *range(41, 2, -1))]
    assert waterfall(page) == ["1", *steps, "+3", "812"]
    last, score = (page.locator(f"i.{kind}").last.bounding_box() for kind in ("rest", "mark"))
    assert last["x"] + last["width"] == pytest.approx(score["x"], abs=1)


def test_scores_keep_the_digits_that_their_effects_have(show):
    e = explanation(
        [[0.25, -0.5]], base_values=np.array([650.125]), predictions=np.array([649.875])
    )
    page = show(e)
    assert waterfall(page) == ["650.125", "-0.5", "+0.25", "649.875"]
    assert "the baseline, is 650.125." in page.text_content("main")


def test_for_and_against_the_chance_the_file_and_the_date(show):
    e = explanation([[2, -1]], output="log_odds", targets=np.array(["good"]))
    e = replace(e, record=replace(e.record, classes=["bad", "good"], notes=["Mind this."]))
    page = show(e, adverse="bad", source="loans.csv")
    assert waterfall(page) == ["1 (73.1%)", "+2 for", "-1 against", "2 (88.1%)"]
    for words in ("towards class bad", "a chance of 73.1%", "loans.csv", str(date.today().year)):
        assert words in page.text_content("main")
    for text in (page.text_content("main"), e._repr_html_(), repr(e)):
        assert "background of 100 rows" in text and "Mind this." in text


def test_an_effect_within_its_error_is_neither_for_nor_against(show):
    page = show(explanation([[3, -1]], std_errors=np.ones((1, 2))), adverse="higher")
    assert waterfall(page) == ["1", "+3 ± 1.96 against", "-1 ± 1.96", "3"]


def test_a_flagged_row_shows_the_deciding_figure_and_the_remedy(show):
    e = explanation(
        [[1.0], [2]],
        doubts=np.array(["Too rough. Raise the budget.", "Outside the log"], object),
        row_diagnostics={"residual": np.zeros(2), "estimated_error": np.array([0.42, 0.1])},
        diagnostics={"tolerance": 0.3},
    )
    assert settled(show(e)).text_content(".detail .verdict") == (
        "Not reliable: Too rough. Raise the budget. The estimated error of this row's effects is "
        "42% of their size; the limit is 30%."
    )
    assert settled(show(e[1])).text_content(".detail .verdict") == "Not reliable: Outside the log."
    assert "flagged: Too rough. Raise the budget." in repr(e)


def test_back_reloading_and_the_keyboard(show):
    e = awkward()
    page = settled(show(e))
    page.focus("#search")
    page.keyboard.type("id2")
    found = labels(page)
    for key in ("Tab", "Tab", "Tab", "Tab", "Enter"):  # the order, the flag, two rows
        page.keyboard.press(key)
    assert page.locator("tr.open button").all_text_contents() == ["id2", "id20"]
    page.reload()
    assert labels(page) == found and page.locator("tr.open").count() == 2
    page.go_back()
    page.wait_for_function("() => document.querySelectorAll('tr.open').length == 1")
    page.go_back()
    page.wait_for_selector("text=1 to 15 of 40")
    assert page.input_value("#search") == ""


@pytest.mark.parametrize(("width", "media"), [(390, "screen"), (700, "print")])
def test_nothing_is_cut_on_a_phone_or_on_paper(show, width, media):
    page = settled(show(awkward(), adverse="lower"))
    page.set_viewport_size({"width": width, "height": 800})
    page.emulate_media(media=media, color_scheme="dark")
    edges = "[...document.querySelectorAll('main *')].map(e => e.getBoundingClientRect().right)"
    assert max(page.evaluate(edges)) < width + 1
    paper = page.evaluate("getComputedStyle(document.body).backgroundColor")
    assert (paper == "rgb(255, 255, 255)") == (media == "print")


def test_only_values_that_add_up_have_a_baseline(show):
    assert waterfall(show(explanation([[2, -1]], method="lpi"))) == ["+2", "-1"]
    surrogate = explanation([[2]], method="mashap", std_errors=None, predictions=np.array([7.0]))
    assert waterfall(show(surrogate)) == ["1", "+2", "+4", "7"]


def test_all_classes(show):
    e = three_classes()
    assert f"For class {e.targets[e.predictions[0].argmax()]}" in show(e).text_content(".detail")


def test_notebook_display_is_inert():
    fragment = awkward()._repr_html_()
    assert "&lt;script&gt;" in fragment
    assert "<script" not in fragment and "<style" not in fragment


def test_past_the_limit_it_says_what_is_left_out_and_takes_names(show, tmp_path, monkeypatch):
    monkeypatch.setattr(digests, "MOST_ROWS", 10_000)
    e = explanation(np.random.default_rng(0).normal(size=(30_000, 2)))
    digest = Digest.of(e)
    write_report(digest, tmp_path / "some.html")
    left = f"{30_000 - len(digest.shown()):,} of the 30,000 rows are left out"
    assert left in (tmp_path / "some.html").read_text("utf-8") and len(digest.shown()) < 5500
    assert labels(show(e, rows=["29999", 7])) == ["7", "29999"]
    assert show(e, rows=[]).locator("#search").is_hidden()
    with pytest.raises(wb.InputError, match="No row has the id 'seven'"):
        e.report(tmp_path / "some.html", rows=["seven"])


def test_no_rows_and_no_folder_are_refused(tmp_path):
    with pytest.raises(wb.InputError, match="no rows"):
        awkward()[:0].report(tmp_path / "report.html")
    with pytest.raises(wb.InputError, match="does not exist"):
        awkward().report(tmp_path / "absent" / "report.html")
    assert not list(tmp_path.iterdir())


def test_a_stream_gives_what_its_rows_give_in_memory(tmp_path):
    whole = three_classes()
    whole = replace(whole, record=replace(whole.record, classes=["x", "y", "z"], target="all"))
    chunks = wb.ExplanationStream(lambda: iter([whole[:7], whole[7:8], whole[8:]]))
    chunks.save(tmp_path / "why.parquet")
    for stream in (chunks, wb.scan(tmp_path / "why.parquet")):
        pd.testing.assert_series_equal(stream.importance(), whole.importance())
        reasons = pd.concat(stream.reasons(2, adverse="y", long=True))
        pd.testing.assert_frame_equal(reasons, whole.reasons(2, adverse="y", long=True))
        for options in ({}, {"adverse": "y", "rows": [3, 29], "source": "loans.csv"}):
            stream.report(tmp_path / "stream.html", **options)
            whole.report(tmp_path / "whole.html", **options)
            assert (tmp_path / "stream.html").read_bytes() == (tmp_path / "whole.html").read_bytes()


def test_classes_notes_groups_and_the_files_name_stay_text(show):
    e = explanation([[1]], pd.DataFrame({"a": [MARKUP], "b": [2]}), feature_names=[MARKUP])
    record = replace(
        e.record, classes=["good", MARKUP], groups={MARKUP: ["a", "b"]}, notes=[MARKUP]
    )
    e = replace(e, record=record, targets=np.array([MARKUP]))
    page = settled(show(e, adverse=MARKUP, source=MARKUP))
    assert MARKUP in page.title() and MARKUP in page.text_content(".key")
    assert f"a = {MARKUP}, b = 2" in page.text_content(".detail")
