"""The terms of additive models, which serve both the ground truth and the closed form."""
