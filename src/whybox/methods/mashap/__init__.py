"""MASHAP."""
