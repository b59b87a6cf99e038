"""Which models are fitted and explained on which data. Each function lists an experiment's jobs."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial

from whybox.studies.datasets import Dataset
from whybox.studies.jobs import Job
from whybox.studies.mias import examples, synthetic
from whybox.studies.mias.explainers import OURS
from whybox.studies.mias.models import VARIANTS, Case
from whybox.studies.mias.protocol import BOTH, PROTOCOLS
from whybox.studies.mias.scoring import score
from whybox.studies.peers import installed

Datasets = Sequence[Dataset]

SAMPLES = (500, 1000, 2000, 5000, 7000)
FOR_SAMPLES = ("delta_ailerons", "treasury", "kin8nm", "breast_cancer", "donor", "loan")
FOR_PEERS = (
    ("istanbul", "linear"),
    ("iris", "logistic"),
    ("banknote", "naive_bayes"),
    # These two have quartiles of a single value, where the lime package departs from ours.
    ("pima_indians", "logistic"),
    ("titanic", "naive_bayes"),
)
PEERS = ("lime", "lime_package", "lime_package_again", "shap", "shap_package")


def _cases(datasets: Datasets, quick: bool) -> Iterator[Case]:
    for dataset in datasets:
        for model in ("linear",) if dataset.entry.regression else ("logistic", "naive_bayes"):
            yield Case(dataset, model, rows=10, samples=500) if quick else Case(dataset, model)


def _job(
    case: Case,
    detail: object,
    protocols: Sequence[str] = tuple(BOTH),
    explainers: Sequence[str] = OURS,
    removal: bool = False,
) -> Job:
    label = f"{case.dataset.name}, {case.model}, {detail}"
    return Job(label, score, (case, protocols, explainers, removal), case.dataset.frame.size)


def _main(datasets: Datasets, quick: bool, regression: bool) -> list[Job]:
    own = [dataset for dataset in datasets if dataset.entry.regression == regression]
    return [_job(case, "ladder", tuple(PROTOCOLS), removal=True) for case in _cases(own, quick)]


def _scalers(datasets: Datasets, quick: bool) -> list[Job]:
    return [
        _job(replace(case, scaler=scaler), scaler)
        for case in _cases(datasets, quick)
        if case.model != "linear"
        for scaler in ("minmax", "robust")
    ]


def _sample_size(datasets: Datasets, quick: bool) -> list[Job]:
    own = datasets[:1] if quick else [each for each in datasets if each.name in FOR_SAMPLES]
    return [
        _job(replace(case, samples=samples), f"{samples} samples", explainers=("lime", "shap"))
        for case in _cases(own, quick)
        for samples in SAMPLES[: 2 if quick else None]
    ]


def _peers(datasets: Datasets, quick: bool) -> list[Job]:
    if not (installed("lime") and installed("shap")):
        return []
    cases = list(_cases(datasets, quick))
    own = cases[:1] if quick else [c for c in cases if (c.dataset.name, c.model) in FOR_PEERS]
    return [replace(_job(case, "lime and shap", explainers=PEERS), size=1e9) for case in own]


def _generated(features: int, categorical: int, quick: bool) -> Iterator[Case]:
    datasets = [
        synthetic.generated(features, categorical, regression) for regression in (True, False)
    ]
    return (replace(case, scaler=None, split=synthetic.SPLIT) for case in _cases(datasets, quick))


def _numerical(datasets: Datasets, quick: bool) -> list[Job]:
    counts = (5, 6) if quick else range(5, 50, 5)
    return [_job(case, "numerical") for count in counts for case in _generated(count, 0, quick)]


def _categorical(datasets: Datasets, quick: bool) -> list[Job]:
    features, counts = (5, (0, 2)) if quick else (40, range(0, 35, 5))
    return [_job(case, "categorical") for n in counts for case in _generated(features, n, quick)]


def _generalisation(datasets: Datasets, quick: bool) -> list[Job]:
    return [
        _job(replace(case, variant=variant), f"variant {variant}")
        for case in _generated(5 if quick else 40, 2 if quick else 4, quick)
        for variant in ((0, VARIANTS - 1) if quick else range(VARIANTS))
    ]


def _example(datasets: Datasets, quick: bool, function: Callable, name: str) -> list[Job]:
    own = datasets[:1] if quick else [each for each in datasets if each.name == name]
    return [Job(f"example, {case.model}", function, (case,)) for case in _cases(own, quick)]


EXPERIMENTS: dict[str, Callable[[Datasets, bool], list[Job]]] = {
    "regression": partial(_main, regression=True),
    "classification": partial(_main, regression=False),
    "scalers": _scalers,
    "sample_size": _sample_size,
    "peers": _peers,
    "numerical": _numerical,
    "categorical": _categorical,
    "generalisation": _generalisation,
    "motivating": lambda datasets, quick: [Job("motivating example", examples.motivating)],
    "one_row": partial(_example, function=examples.one_row, name="pima_indians"),
    "curves": partial(_example, function=examples.curves, name="breast_cancer"),
}
