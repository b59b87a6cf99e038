"""The ways in which the authors' public scripts depart from the paper's text.

A protocol is a set of these. `aligned` has none and `published` has all.
"""

from enum import Flag, auto
from itertools import accumulate
from operator import or_


class Quirk(Flag):
    TABLES = auto()
    DEFAULT_LOGISTIC = auto()
    BACKGROUND = auto()
    LPI_DRAWS = auto()
    FUNCTION = auto()
    BAYES_TRUTH = auto()
    RAW_X = auto()
    TIMES_X = auto()
    BY_POSITION = auto()
    # These two leave the ranking of sizes, and so Tables 3 and 4, as they are.
    LPI_SIGN = auto()  # for regression, Eq. 2 as printed: the negative of ours
    EUCLIDEAN = auto()  # 1 / (1 + d) in place of 1 / (ε + d)


LADDER = {
    Quirk.TABLES: "The authors' tables: the target leaks into four, and four differ in details",
    Quirk.DEFAULT_LOGISTIC: "Logistic regression with default settings, not tuned",
    Quirk.BACKGROUND: "Background: 1,000 rows for regression; else one row of medians for SHAP",
    Quirk.LPI_DRAWS: "LPI draws each distinct value once, unweighted",
    Quirk.FUNCTION: "LIME explains the probability; SHAP and LPI a squashed log-odds",
    Quirk.BAYES_TRUTH: "The naive Bayes truth adds .001 to a density and to the ratio",
    Quirk.RAW_X: "The regression truth is the scaled model's weight times raw x",
    Quirk.TIMES_X: "LIME's and SHAP's attributions are multiplied by x",
    Quirk.BY_POSITION: "The truth is read by position from the one-hot vector; 0 for categories",
}
BOTH = {"aligned": Quirk(0), "published": ~Quirk(0)}
# Each rung is named after the quirk that it adds to the one before.
RUNGS = {
    str(quirk.name).lower(): quirks
    for quirk, quirks in zip(LADDER, accumulate(LADDER, or_), strict=True)
}
PROTOCOLS = BOTH | RUNGS
