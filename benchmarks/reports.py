"""Reasons and the report, beside the time that it takes to explain the same rows."""

import shutil
import time
from pathlib import Path
from tempfile import TemporaryDirectory
from timeit import repeat, timeit

import numpy as np
import pandas as pd
from lightgbm import LGBMClassifier
from playwright.sync_api import sync_playwright
from threadpoolctl import threadpool_limits

import whybox as wb
from benchmarks.harness import Result

SIZES = [(1000, 30), (100_000, 10), (100_000, 30), (100_000, 100)]
TRAINING_ROWS = 5000


def case(rows, columns):
    """Columns in which no value repeats, which are the dearest to spell and to store."""
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.normal(size=(rows + TRAINING_ROWS, columns))).add_prefix("x")
    train, X = X[:TRAINING_ROWS], X[TRAINING_ROWS:]
    y = train @ rng.normal(size=columns) + train.x0 * train.x1 > rng.logistic(size=len(train))
    model = LGBMClassifier(n_estimators=100, max_depth=6, n_jobs=1, verbose=-1).fit(train, y)
    return model, X.rename("id{}".format)


def cpu_time(work, calls=1):
    return min(repeat(work, timer=time.process_time, number=calls, repeat=3)) / calls


def in_browser(browser, path, last_id):
    """Seconds from the start of loading to the first rows, and to the last; and of a search."""
    tab, start = browser.new_page(), time.perf_counter()
    tab.goto(path.as_uri(), wait_until="commit")
    tab.wait_for_selector("tr.row")
    opened = time.perf_counter()
    tab.fill("#search", last_id)
    tab.wait_for_selector(f"tr.open:has-text('{last_id}')")
    found = time.perf_counter()
    tab.wait_for_selector("#table[aria-busy=false]")
    searched = time.perf_counter()
    tab.close()
    return {
        "first rows shown": opened - start,
        "last row found": found - start,
        "all values searched": searched - start,
    }


def measure(rows, columns, browser, path):
    model, X = case(rows, columns)
    wording = {name: (j // 2, "Your {feature} of {value} counts") for j, name in enumerate(X)}
    formatted = {
        name: (code, "Your {feature} of {value:,.2f}") for name, (code, _) in wording.items()
    }
    options, size = {"adverse": True, "wording": wording}, {"rows": rows, "features": columns}
    explainer = wb.Explainer(model, n_jobs=1)
    e, one = explainer(X), explainer(X.iloc[0].to_dict())
    reasons = {
        "explaining, s": cpu_time(lambda: wb.explain(model, X, n_jobs=1)),
        "reasons, s": cpu_time(lambda: e.reasons(4, **options)),
        "with a format, s": cpu_time(lambda: e.reasons(4, adverse=True, wording=formatted)),
        "one row as JSON, µs": 1e6 * cpu_time(lambda: one.to_records(4, **options), 1000),
    }
    page = {"writing": timeit(lambda: e.report(path), number=1), "MB": path.stat().st_size / 1e6}
    return size | reasons, size | page | in_browser(browser, path, X.index[-1])


def run():
    with threadpool_limits(1), TemporaryDirectory() as folder, sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        found = [measure(*size, browser, Path(folder) / "report.html") for size in SIZES]
    reasons, pages = map(list, zip(*found, strict=True))
    return [
        Result(
            "Reasons",
            "Four reasons a row, from a wording table whose sentences quote the row's value, with "
            "features in families of two; then with the format `,.2f` for that value. The model "
            "is LightGBM with 100 trees of depth 6, on normal columns, and is explained exactly. "
            "Each figure is the least CPU time of three runs on one thread.",
            reasons,
        ),
        Result(
            "The report",
            "The same explanations, with every row in the page. Times are in seconds. The last "
            "three are from one visit in headless Chromium, and count from the start of loading: "
            "the id of the last row is typed as soon as the first rows show.",
            pages,
        ),
    ]
