"""The generated datasets of Sect. 5.2.2 and 5.2.3, and the small ones of a quick run."""

import pandas as pd
from sklearn.datasets import load_diabetes, make_classification, make_regression

from whybox.studies.datasets import Dataset, load, manifest

ROWS = 100
SPLIT = (0.4, 42)
BINS = 4
UNINFORMATIVE = 0.2


def generated(features: int, categorical: int, regression: bool) -> Dataset:
    """The last `categorical` features are cut into bins of equal width."""
    idle = round(UNINFORMATIVE * (features - categorical))
    if regression:
        X, y = make_regression(
            ROWS, features, n_informative=features - idle, noise=0.1, random_state=0
        )
    else:
        X, y = make_classification(ROWS, features, n_redundant=idle, random_state=0)
    frame = pd.DataFrame(X).add_prefix("x")
    for name in frame.columns[features - categorical :]:
        frame[name] = pd.cut(frame[name], BINS, labels=range(BINS))
    kind = "amounts" if regression else "classes"
    return Dataset.made(f"{kind}_{features}_{categorical}", frame.assign(y=y), regression)


def quick_datasets() -> list[Dataset]:
    return [
        load(manifest("mias")["iris"], None, download=False),
        generated(6, 2, regression=False),
        Dataset.made("diabetes", load_diabetes(as_frame=True).frame, regression=True),
        generated(5, 0, regression=True),
    ]
