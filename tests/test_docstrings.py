"""The public names are documented, and the examples in their docstrings hold."""

import doctest
import inspect

import pytest

import whybox as wb

PUBLIC = [name for name in wb.__all__ if callable(getattr(wb, name))]
FUNCTIONS = [name for name in PUBLIC if inspect.isfunction(getattr(wb, name))]


@pytest.mark.parametrize("name", PUBLIC)
def test_examples_hold(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    runner = doctest.DocTestRunner(optionflags=doctest.NORMALIZE_WHITESPACE | doctest.ELLIPSIS)
    for examples in doctest.DocTestFinder().find(getattr(wb, name), globs={}):
        assert not runner.run(examples).failed


@pytest.mark.parametrize("name", FUNCTIONS)
def test_a_function_says_what_it_returns_and_shows_an_example(name):
    text = inspect.getdoc(getattr(wb, name))
    assert "Returns:" in text
    assert "Examples:" in text
