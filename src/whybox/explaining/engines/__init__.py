"""Tables that do not fit in memory: one module for each engine."""
