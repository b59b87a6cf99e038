"""What every benchmark shares: timing, the papers' datasets, and the results page."""

import os
import time
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

ROOT = Path(__file__).resolve().parent.parent
DATA = Path(os.environ.get("WHYBOX_DATA", ROOT.parent / "shared" / "datasets"))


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
    entry = pd.read_csv(DATA / "catalog.csv", keep_default_na=False).set_index("slug").loc[slug]
    frame = pd.read_parquet(DATA / f"{slug}.parquet").dropna(subset=entry["target"])
    X = frame.drop(columns=[entry["target"], *filter(None, entry["drop"].split(";"))])
    categories = [name for name in entry["categorical"].split(";") if name in X]
    return X.astype(dict.fromkeys(categories, "category")), frame[entry["target"]]
