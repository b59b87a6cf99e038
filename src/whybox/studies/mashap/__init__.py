"""Messalas, Aridas and Kanellopoulos (2020): MASHAP against LIME."""
