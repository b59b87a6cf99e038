"""LIME."""
