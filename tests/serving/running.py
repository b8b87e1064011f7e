"""A server in a process of its own, and calls to it."""

import json
import signal
import subprocess
import sys
import time
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import pytest
import urllib3


@dataclass
class Server:
    url: str
    folder: Path

    def __post_init__(self):
        self.pool = urllib3.PoolManager(maxsize=32, timeout=120, retries=False)

    def call(self, path, body=None):
        """The status and JSON reply. A `body` of bytes is sent as it is."""
        content = json.dumps(body) if isinstance(body, dict) else body
        response = self.pool.request(
            "GET" if body is None else "POST", f"{self.url}/v1/models/{path}", body=content
        )
        return response.status, response.json()

    def wait_for(self, name, version, state="AVAILABLE"):
        for _ in range(1200):
            status, reply = self.call(f"{name}/versions/{version}")
            if status == 200 and reply["model_version_status"][0]["state"] == state:
                return reply["model_version_status"][0]
            time.sleep(0.1)
        pytest.fail(f"{name} version {version} never became {state}: {reply}")


@contextmanager
def serving(folder, *arguments):
    """`keras-st serve`, run in `folder` on a free port."""
    command, log = [sys.executable, "-m", "keras_st", "serve", *arguments, "--port", "0"], folder / ".log"
    with log.open("w") as errors, subprocess.Popen(command, cwd=folder, stderr=errors) as process:
        try:
            while "Listening on " not in log.read_text():
                assert process.poll() is None, log.read_text()
                time.sleep(0.1)
            yield Server(log.read_text().partition("Listening on ")[2].split()[0], folder)
        finally:
            process.send_signal(signal.SIGTERM)
