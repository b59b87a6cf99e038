"""The command line: parsing, files and printing."""

from whybox.cli.launch import main

__all__ = ["main"]
