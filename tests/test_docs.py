"""The `python` examples of each page run from top to bottom, in an empty folder."""

import re
from pathlib import Path

import pytest

from keras_st import zoo

ROOT = Path(__file__).parents[1]
EXAMPLE = re.compile(r"^```python\n(.*?)^```", re.DOTALL | re.MULTILINE)
PAGES = [
    page
    for page in [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md"))]
    if EXAMPLE.search(page.read_text())
]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_the_examples_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(zoo, "ZOO", dict(zoo.ZOO))
    namespace = {}
    for number, example in enumerate(EXAMPLE.findall(page.read_text()), 1):
        exec(compile(example, f"{page.name}, example {number}", "exec"), namespace)
