"""Tables, models and results: what every method shares."""
