"""What every benchmark shares: timing, the papers' datasets, and the results page."""

import os
import time
from dataclasses import dataclass
from importlib import import_module
from pathlib import Path

import pandas as pd

from benchmarks.machine import describe
from whybox.studies import datasets

ROOT = Path(__file__).resolve().parent.parent
DATA = Path(os.environ.get("WHYBOX_DATA", ROOT.parent / "shared" / "datasets"))
COLUMNS = ROOT / "benchmarks" / "columns.csv"  # which to leave out, and which are categories


@dataclass(frozen=True)
class Result:
    """One table of the results page. `text` gives its method and its summary figures."""

    title: str
    text: str
    rows: list[dict]


def best_time(work, seconds=1.0, most=20):
    """The shortest wall time of `work()`, repeated while `seconds` last."""
    times = []
    while len(times) < most and sum(times) < seconds:
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return min(times)


def dataset(slug):
    """Features and target of one of the papers' datasets, with categories as `category`."""
    known = datasets.manifest("mias") | datasets.manifest("mashap")
    entry = pd.read_csv(COLUMNS, keep_default_na=False, index_col="slug").loc[slug]
    frame = datasets.load(known[slug], DATA, download=True).frame.dropna(subset=entry["target"])
    X = frame.drop(columns=[entry["target"], *filter(None, entry["drop"].split(";"))])
    categories = [name for name in entry["categorical"].split(";") if name in X]
    return X.astype(dict.fromkeys(categories, "category")), frame[entry["target"]]


def cell(value):
    if isinstance(value, float):
        return "" if value != value else f"{value:,.0f}" if abs(value) >= 1000 else f"{value:.3g}"
    if isinstance(value, int) and not isinstance(value, bool):
        return f"{value:,}"
    return "" if value is None else str(value)


def markdown(result):
    columns = list(dict.fromkeys(name for row in result.rows for name in row))
    body = [[cell(row.get(name)) for name in columns] for row in result.rows]
    lines = [columns, ["---"] * len(columns), *body] if body else []
    table = "".join(f"| {' | '.join(line)} |\n" for line in lines)
    return f"## {result.title}\n\n{result.text}\n\n{table}"


def measure(name):
    """A benchmark's part of its page, and its rows for the README: job, peer and result."""
    if name == "machine":
        return describe(), []
    module = import_module(f"benchmarks.{name}")
    results = list(module.run())
    headlines = getattr(module, "headline", lambda _: [])(results)
    return "\n".join(map(markdown, results)), headlines
