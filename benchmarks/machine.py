"""The hardware and versions behind the figures."""

import os
import platform
import re
from importlib.metadata import distributions
from pathlib import Path

PACKAGES = re.compile(
    "whybox|numpy|numba|pandas|scikit-learn|lightgbm|xgboost.*|catboost"
    "|shap|lime|shapiq|woodelf.explainer|lightshap"
)


def describe():
    info = Path("/proc/cpuinfo")
    named = re.search(r"model name\s*: (.*)", info.read_text() if info.exists() else "")
    processor = named[1] if named else platform.processor()
    found = {
        f"{each.name} {each.version}" for each in distributions() if PACKAGES.fullmatch(each.name)
    }
    return (
        f"{processor}, {os.cpu_count()} cores, {platform.system()}, "
        f"Python {platform.python_version()}.\n{', '.join(sorted(found))}.\n"
    )
