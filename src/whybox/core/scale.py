"""The scales on which scores are explained."""

from enum import StrEnum

import numpy as np

from whybox.core.arrays import Floats

CLIP = 1e-6  # probabilities are kept this far from 0 and 1 when they become log-odds


class Scale(StrEnum):
    """What a score measures. `Scale(e.output)` is that of an explanation."""

    LOG_ODDS = "log_odds"
    PROBABILITY = "probability"
    PREDICTION = "prediction"
    MARGIN = "margin"
    LOG = "log"
    PATH_LENGTH = "path_length"

    @property
    def words(self) -> str:
        """Its name in a sentence."""
        return self.replace("_", "-" if self is Scale.LOG_ODDS else " ")

    @property
    def meaning(self) -> str:
        """A sentence on how to read it, or "" if it needs none."""
        return MEANINGS.get(self, "")

    def link(self, responses: Floats) -> Floats:
        """Probabilities or predictions as scores on this scale."""
        if self is Scale.LOG_ODDS:
            responses = responses.clip(CLIP, 1 - CLIP)
            return np.log(responses / (1 - responses))
        return np.log(responses) if self is Scale.LOG else responses

    def inverse(self, scores: Floats) -> Floats:
        """Log-odds as probabilities, and logarithms as predictions. Other scores stay."""
        if self is Scale.LOG_ODDS:
            with np.errstate(over="ignore"):
                return 1 / (1 + np.exp(-scores))
        return np.exp(scores) if self is Scale.LOG else scores

    def opposite(self, scores: Floats) -> Floats:
        """A binary model's scores for its other class."""
        return 1 - scores if self in (Scale.PROBABILITY, Scale.PREDICTION) else -scores


MEANINGS = {
    Scale.LOG_ODDS: "Log-odds of 0 are an even chance, and each 0.7 more doubles the odds.",
    Scale.PROBABILITY: (
        "A probability runs from 0 to 1, so an effect of 0.05 is 5 percentage points."
    ),
    Scale.MARGIN: "The margin is the model's raw score for a class: higher favours that class.",
    Scale.LOG: (
        "This is the logarithm of the prediction, so each 0.7 more doubles the prediction."
    ),
    Scale.PATH_LENGTH: (
        "The path length is the mean number of splits that isolate a row: lower is more unusual."
    ),
}
