"""The parts of the study, in the order of its page."""

from functools import partial

from whybox.studies.design import Part, Study
from whybox.studies.mias import examples, factors, tables
from whybox.studies.mias.experiments import EXPERIMENTS
from whybox.studies.mias.models import CORRELATED, SEARCH_ROWS, STRENGTHS
from whybox.studies.mias.synthetic import quick_datasets
from whybox.studies.mias.tables import areas, similarities

LINEAR, CLASSIFIERS = ("regression",), ("classification",)
REAL = LINEAR + CLASSIFIERS
SCALED = (*CLASSIFIERS, "scalers")

NOTES = (
    "The aligned protocol follows the paper's text. The published one follows the authors' public "
    "scripts. The ladder goes from one to the other.",
    "Both hold out 25% of a dataset, explain its first 100 test rows, and give LIME and SHAP 5,000 "
    "samples. Iris has two classes, as in the scripts. Class 1 is explained: with two classes, "
    "explaining the predicted one changes no score.",
    "LIME, SHAP and LPI are whybox's own. SHAP's samples are model rows for each explained row, "
    "where the shap package would score each of its samples on every background row.",
    f"Economy: logistic regression is tuned over L1 and L2 with C in {STRENGTHS}, on one split of "
    f"at most {SEARCH_ROWS:,} training rows, not in 100 trials. The best is fitted on all of them.",
    "Economy: explainers call a tabulated copy of each fitted model, which is checked against it.",
)


def _factor(title: str, name: str, text: str) -> Part:
    experiments = (name, *REAL) if name in EXPERIMENTS else REAL
    return Part(title, experiments, partial(factors.factor, name, text))


PARTS = {
    "table1": Part("Table 1: the classifiers", CLASSIFIERS, tables.table1),
    "table2": Part("Table 2: the linear regressions", LINEAR, tables.table2),
    "table3": Part("Table 3: accuracy on linear regression", LINEAR, tables.table3),
    "table4": Part("Table 4: accuracy on the classifiers", CLASSIFIERS, tables.table4),
    "ladder": Part("From the aligned protocol to the published one", REAL, tables.ladder),
    "truths": Part("Two truths and two baselines", REAL, tables.truths),
    "peers": Part("The lime and shap packages", ("peers",), tables.peers),
    "table5": Part("Table 5: similarities, regression", LINEAR, partial(similarities, 5)),
    "table6": Part("Table 6: similarities, classifiers", CLASSIFIERS, partial(similarities, 6)),
    "table7": Part("Table 7: the classifiers by scaler", SCALED, tables.table7),
    "table8": Part("Table 8: similarities by scaler", SCALED, partial(similarities, 8)),
    "table9": Part("Table 9: robustness, regression", LINEAR, tables.table9),
    "table10": Part("Table 10: deletion", CLASSIFIERS, partial(areas, 10)),
    "table11": Part("Table 11: preservation", CLASSIFIERS, partial(areas, 11)),
    "table12": Part("Table 12: the synthetic models", ("numerical", "categorical"), tables.table12),
    "table13": Part("Table 13 and Figure 15: do the explainers differ?", REAL, tables.table13),
    "motivating": Part("Figure 1: four truths", ("motivating",), examples.show_motivating),
    "one_row": Part("Figures 2, 3 and 14: one row", ("one_row",), examples.show_one_row),
    "numerical": _factor(
        "Figures 4 and 5: numerical features",
        "numerical",
        "The number of numerical features. The paper finds little effect on linear regression, "
        "and falling accuracy on naive Bayes.",
    ),
    "categorical": _factor(
        "Figures 6 and 7: categorical features",
        "categorical",
        "The number of categorical features. On real data the paper finds that every explainer's "
        "accuracy falls steadily with it.",
    ),
    "correlated": _factor(
        "Figure 8: correlated features",
        "correlated",
        f"The number of pairs of numerical features that correlate beyond ±{CORRELATED}. The paper "
        "finds that LIME and SHAP gain with it on the classifiers.",
    ),
    "generalisation": _factor(
        "Figures 9 and 10: the model's performance",
        "generalisation",
        "Test accuracy, or the linear model's mean squared error. On real data the paper finds "
        "that better logistic models are explained worse, and better naive Bayes models better.",
    ),
    "sample_size": Part("Figure 11: sample size", ("sample_size",), factors.sample_size),
    "variance": Part("Figure 12: variance within a dataset", REAL, factors.variance),
    "curves": Part("Figure 13: deletion and preservation", ("curves",), examples.show_curves),
}

STUDY = Study(
    "Can local explanation techniques explain linear additive models? (Rahnama et al., 2023)",
    NOTES,
    EXPERIMENTS,
    PARTS,
    quick_datasets,
)
