"""Why a model's mean output differs between two tables."""
