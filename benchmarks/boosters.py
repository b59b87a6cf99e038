"""CatBoost with its default settings, beside its own ShapValues."""

import numpy as np
from catboost import CatBoostClassifier, Pool
from threadpoolctl import threadpool_limits

import whybox as wb
from benchmarks.harness import Result, best_time, dataset

DATASETS = ["adult", "bank_marketing", "credit_g"]
TRAINING_ROWS, ROWS, BACKGROUND_ROWS, SAMPLED_ROWS = 10_000, 10_000, 1000, 20


def case(slug):
    """A function that fits a model, the rows to explain, and the columns of categories."""
    X, y = dataset(slug)
    categories = list(X.select_dtypes(exclude="number"))
    X[categories] = X[categories].astype(object).fillna("missing").astype(str)
    train = X.sample(min(len(X), TRAINING_ROWS), random_state=0)

    def fitted(**options):
        model = CatBoostClassifier(verbose=0, allow_writing_files=False, thread_count=1, **options)
        return model.fit(train, y[train.index], cat_features=categories)

    return fitted, X.sample(ROWS, replace=len(X) < ROWS, random_state=1), categories


def beside_its_own(model, X, categories):
    def own():
        rows = Pool(X, cat_features=categories, thread_count=1)
        return model.get_feature_importance(rows, type="ShapValues", thread_count=1)[:, :-1]

    gap = np.abs(wb.explain(model, X, n_jobs=1).values - own()).max()
    ours, theirs = best_time(lambda: wb.explain(model, X, n_jobs=1), 3), best_time(own, 3)
    return {"ShapValues, s": theirs, "whybox, s": ours, "×": theirs / ours, "largest gap": gap}


def with_background(model, X):
    background = X[:BACKGROUND_ROWS]
    first = wb.explain(model, X[-1:], background, n_jobs=1)
    rows = X if first.method == "tree" else X[-SAMPLED_ROWS:]
    seconds = best_time(lambda: wb.explain(model, rows, background, n_jobs=1))
    return {"method": first.method, "rows": len(rows), "ms a row": 1e3 * seconds / len(rows)}


def run():
    alone, compared = [], []
    for slug in DATASETS:
        fitted, X, categories = case(slug)
        models = {"defaults": fitted(), "`max_ctr_complexity=1`": fitted(max_ctr_complexity=1)}
        size = {"dataset": slug, "features": X.shape[1], "categories": len(categories)}
        with threadpool_limits(1):
            alone.append(size | beside_its_own(models["defaults"], X, categories))
            for name, model in models.items():
                compared.append({"dataset": slug, "model": name} | with_background(model, X))
    return [
        Result(
            "CatBoost without a background",
            f"`CatBoostClassifier` with its default settings (1,000 trees of depth 6), and "
            f"{ROWS:,} rows; credit_g's are drawn with replacement. Each time is the best of whole "
            "calls from the data frame on one thread, so whybox's includes reading the model.",
            alone,
        ),
        Result(
            "CatBoost with a background",
            f"Whole calls with {BACKGROUND_ROWS:,} background rows and the default method. Where "
            "whybox calls the model, CatBoost uses all of its threads.",
            compared,
        ),
    ]


def headline(results):
    ratios = [row["×"] for row in results[0].rows]
    found = f"{min(ratios):.1f}× to {max(ratios):.1f}× faster, with the same values"
    return [("CatBoost's defaults, 10,000 rows", "CatBoost's ShapValues", found)]
