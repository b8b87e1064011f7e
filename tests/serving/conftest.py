import json
import os
import shutil
import time
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path

import pytest

from tests.serving.papers import ROOT, case_of, fit_paper
from tests.serving.running import Server, serving

ENTRY = 'config { name: "NAME" base_path: "/models/NAME" model_platform: "tensorflow" }'


@pytest.fixture(scope="session")
def embedded(tmp_path_factory):
    folder = tmp_path_factory.mktemp("served") / "models"
    folder.mkdir()
    with serving(folder, folder) as server:
        yield server


@pytest.fixture(scope="session")
def server(request):
    """TF Serving at KERAS_ST_SERVING_URL, if set (see saved_models/README.md), or else the embedded one."""
    if url := os.environ.get("KERAS_ST_SERVING_URL"):
        return Server(url, ROOT / "saved_models")
    return request.getfixturevalue("embedded")


@dataclass
class Exported:
    """A paper's predictor, its version folder, and the `(signature, request, reply)` of one `predict`."""

    name: str
    predictor: object
    folder: Path

    def __post_init__(self):
        self.case, self.exchanges = case_of(self.name), []
        self.prediction = self.case.predict(replace(self.predictor, server=self._record))
        self.example = json.loads((self.folder / "assets.extra/example_request.json").read_text())

    def _record(self, request, signature):
        self.exchanges.append((signature, request, reply := self.predictor.run_local(request, signature)))
        return reply


@pytest.fixture(scope="session")
def exported(tmp_path_factory):
    """Fits and exports a paper, once."""

    @cache
    def export(name):
        folder = tmp_path_factory.mktemp(name)
        predictor = fit_paper(name, checkpoint=folder / "checkpoint")
        return Exported(name, predictor, predictor.export(folder))

    return export


@pytest.fixture(scope="session")
def publish(server):
    """Puts a version folder on the server, once, under a name that starts with `test_`; returns that name."""
    placed, config = [], server.folder / "models.config"
    listed = config.read_text() if config.exists() else ""

    @cache
    def place(name, version):
        base = server.folder / f"test_{name}"
        draft = shutil.copytree(version, base / "draft")
        # A server that outlives the tests must not mistake this for the last run's version.
        placed.append(draft.rename(base / str(number := int(time.time()))))
        if listed:
            entry = ENTRY.replace("NAME", base.name)
            config.write_text(
                config.read_text().replace("model_config_list {", f"model_config_list {{ {entry}", 1)
            )
        server.wait_for(base.name, number)
        return base.name

    yield place
    if listed:
        config.write_text(listed)
    for version in placed:
        shutil.rmtree(version.parent)
