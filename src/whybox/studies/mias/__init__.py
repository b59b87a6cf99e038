"""Rahnama, Bütepage, Geurts and Boström (2023): local explanations of additive models."""
