"""Judging explanations: against a known truth, and by what hiding features does to the model."""
