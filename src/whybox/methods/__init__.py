"""The explanation methods, and the `Explainer` that runs them."""
