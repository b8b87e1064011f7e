"""The `python` examples of each page, and those in docstrings, run in an empty folder."""

import doctest
import re
from importlib import import_module
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import keras_st as kst
from keras_st import zoo
from keras_st.backend import keras

ROOT = Path(__file__).parents[1]
EXAMPLE = re.compile(r"^```python\n(.*?)^```", re.DOTALL | re.MULTILINE)
PAGES = [
    page
    for page in [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md"))]
    if EXAMPLE.search(page.read_text())
]
WITH_EXAMPLES = [path for path in sorted(ROOT.glob("keras_st/**/*.py")) if ">>> " in path.read_text()]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_the_examples_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(zoo, "ZOO", dict(zoo.ZOO))
    namespace = {}
    for number, example in enumerate(EXAMPLE.findall(page.read_text()), 1):
        exec(compile(example, f"{page.name}, example {number}", "exec"), namespace)


@pytest.mark.parametrize("path", WITH_EXAMPLES, ids=lambda path: path.stem)
def test_the_examples_in_docstrings_run(path, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(zoo, "ZOO", dict(zoo.ZOO))
    module = import_module(".".join(path.relative_to(ROOT).with_suffix("").parts))
    failed, tried = doctest.testmod(module, extraglobs={"kst": kst, "keras": keras, "np": np, "pd": pd})
    assert tried and not failed
