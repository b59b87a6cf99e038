"""The parts of the study, in the order of its page. All show the results of one experiment."""

from collections.abc import Sequence

from sklearn.datasets import load_breast_cancer

from whybox.studies.datasets import Dataset
from whybox.studies.design import Part, Study
from whybox.studies.jobs import Job
from whybox.studies.mashap import tables
from whybox.studies.mashap.setting import MODELS
from whybox.studies.mashap.trial import Sizes, run

FULL = Sizes()
FOR_KNN = Sizes(budget=5000)  # each of its predictions searches all training rows
QUICK = Sizes(20, (1, 10, 100), lime_samples=500, mashap_samples=1000, checked_rows=4, budget=500)

NOTES = (
    "As in the authors' scripts: categories are integer codes, nothing is scaled, 30% of a dataset "
    "is held out, and 100 test rows are explained, half of them predicted positive if possible.",
    "mashap_paper is the published recipe: an XGBoost forest fitted to the model's hard labels. It "
    "needs XGBoost. mashap_default is whybox's own, fitted to probabilities on mixed rows; its "
    "spot checks are off.",
    "lime is whybox's, with 5,000 samples. lime_package is the one that the paper used. It is only "
    "timed, and only where it is installed.",
    "The 18 metrics follow the paper's definitions. The authors' script departs from them, so "
    "Table II's p-values need not recur.",
    f"Economy: the lime package, which takes a row at a time, is timed on {FULL.package_rows} "
    "rows, and its time is scaled to the others. Each method is set up once for all numbers of "
    "rows.",
    f"Economy: hiding by resampling averages over {FULL.draws} training rows, the same for every "
    "method.",
    f"Economy: the error is measured on {FULL.checked_rows} rows for each dataset and model. Where "
    f"the reference is not exact, KernelShap spends {FULL.budget:,} model rows on each "
    f"({FOR_KNN.budget:,} for kNN).",
)


def _jobs(datasets: Sequence[Dataset], quick: bool) -> list[Job]:
    sizes = {model: QUICK if quick else FOR_KNN if model == "knn" else FULL for model in MODELS}
    return [
        Job(f"{each.name}, {model}", run, (each, model, sizes[model]), each.frame.size)
        for each in datasets
        for model in MODELS
    ]


def _quick_datasets() -> list[Dataset]:
    frame = load_breast_cancer(as_frame=True).frame
    return [Dataset.made("breast_cancer", frame.iloc[:, -9:], regression=False)]


PARTS = {
    "table1": ("Table I: datasets and models", tables.table1),
    "runtime": ("Runtime", tables.runtime),
    "consistency": ("Consistency", tables.consistency),
    "table2": ("Table II: who wins each metric", tables.table2),
    "error": ("Error against the model's own Shapley values", tables.error),
    "properties": ("Identity and the declared properties", tables.properties),
}

STUDY = Study(
    "Evaluating MASHAP as a faster alternative to LIME (Messalas et al., 2020)",
    NOTES,
    {"trials": _jobs},
    {name: Part(title, ("trials",), build) for name, (title, build) in PARTS.items()},
    _quick_datasets,
)
