"""What the embedded server does beyond the protocol."""

import http.client
import shutil
import socket
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

import keras_st as kst
from keras_st.serving.app import MAX_BODY_BYTES
from keras_st.serving.repository import ModelRepository
from keras_st.serving.server import serve
from tests.serving.plain_models import half_plus

pytestmark = pytest.mark.xdist_group("serving")

ZERO = {"inputs": [0]}


@pytest.fixture(scope="module")
def plus(tmp_path_factory):
    """Version folders that answer 0 with 2 and with 3."""
    return {offset: half_plus(tmp_path_factory.mktemp("plus"), float(offset)) for offset in (2, 3)}


@pytest.fixture(scope="module")
def steady(embedded, plus):
    shutil.copytree(plus[2], embedded.folder / "steady/1")
    embedded.wait_for("steady", 1)


def test_versions_swap_under_load_without_a_failed_request(embedded, plus):
    shutil.copytree(plus[2], embedded.folder / "swap/9")
    embedded.wait_for("swap", 9)

    def ask_until_swapped():
        answers = []
        while len(answers) < 2_000 and (200, {"outputs": [3.0]}) not in answers[-1:]:
            answers.append(embedded.call("swap:predict", ZERO))
            time.sleep(0.03)
        return answers

    with ThreadPoolExecutor(8) as clients:
        asking = [clients.submit(ask_until_swapped) for _ in range(8)]
        time.sleep(0.2)
        shutil.copytree(plus[3], embedded.folder / "swap/10")
    for *before, last in (client.result() for client in asking):
        assert before == [(200, {"outputs": [2.0]})] * len(before)
        assert last == (200, {"outputs": [3.0]})
    assert embedded.call("swap/versions/9:predict", ZERO)[0] == 404


def answer(repository, name="model"):
    repository.poll()
    return repository.models[name].servable.predict(b'{"inputs": 0}')


@pytest.mark.parametrize(
    "file", ["saved_model.pb", "variables/variables.data-00000-of-00001", "variables/variables.index"]
)
@pytest.mark.parametrize("kept", [0.5, None])
def test_a_half_copied_version_waits_until_it_is_whole(tmp_path, plus, file, kept):
    shutil.copytree(plus[2], tmp_path / "model/1")
    repository = ModelRepository(tmp_path)
    assert answer(repository) == b'{"outputs":2.0}'
    part = shutil.copytree(plus[3], tmp_path / "model/2") / file
    content = part.read_bytes()
    part.unlink()
    if kept:
        part.write_bytes(content[: int(len(content) * kept)])
    assert answer(repository) == answer(ModelRepository(tmp_path)) == b'{"outputs":2.0}'
    broken = repository.models["model"].statuses()[2]
    assert broken["state"] == "END"
    assert broken["status"]["error_message"]
    part.write_bytes(content)
    assert answer(repository) == b'{"outputs":3.0}'


def test_deleting_rolls_back_and_then_unloads(tmp_path, plus):
    for version, offset in ((1, 2), (2, 3)):
        shutil.copytree(plus[offset], tmp_path / f"model/{version}")
    repository = ModelRepository(tmp_path)
    assert answer(repository) == answer(ModelRepository(tmp_path / "model")) == b'{"outputs":3.0}'
    shutil.rmtree(tmp_path / "model/2")
    assert answer(repository) == b'{"outputs":2.0}'
    shutil.rmtree(tmp_path / "model")
    repository.poll()
    assert not repository.models


@pytest.mark.parametrize("name", ["../outside", "..%2Foutside", "%2E%2E", "steady/../../outside"])
def test_a_name_cannot_reach_outside_the_folder(embedded, plus, steady, name):
    for version in ("outside/1", "1"):
        shutil.copytree(plus[2], embedded.folder.parent / version, dirs_exist_ok=True)
    connection = http.client.HTTPConnection(embedded.url.removeprefix("http://"), timeout=60)
    connection.request("POST", f"/v1/models/{name}:predict", b'{"inputs": [0]}')
    assert connection.getresponse().status in (400, 404)


def test_a_long_body_is_refused_before_it_is_sent(embedded, steady):
    connection = http.client.HTTPConnection(embedded.url.removeprefix("http://"), timeout=60)
    connection.request(
        "POST", "/v1/models/steady:predict", headers={"Content-Length": str(MAX_BODY_BYTES + 1)}
    )
    response = connection.getresponse()
    assert response.status == 413
    assert b"limit of 64 MiB" in response.read()


def test_a_chunked_body_has_the_same_limit(embedded, steady):
    assert embedded.call("steady:predict", iter([b'{"inputs"', b": [0]}"])) == (200, {"outputs": [2.0]})
    assert embedded.call("steady:predict", iter([b" " * 2**20] * 65))[0] == 413


@pytest.mark.parametrize(
    ("body", "message"),
    [
        (b'{"inputs": [1,', "JSON Parse error"),
        (b'{"inputs": ' + b"[" * 5000, "JSON Parse error"),
        (b'{"inputs": ' + b"[" * 99 + b"]" * 99 + b"}", "x cannot be read"),
        ({"inputs": [[1], [1, 2]]}, "x is ragged"),
        ({"inputs": [1, None]}, "x holds null, but takes numbers"),
        ({"inputs": [1], "signature_name": "nope"}, "Choose from: mixed, serving_default, total"),
    ],
    ids=range(6),
)
def test_a_refusal_names_its_cause(embedded, steady, body, message):
    status, reply = embedded.call("steady:predict", body)
    assert status == 400
    assert message in reply["error"]


def test_a_wrong_folder_or_a_busy_port_is_refused(tmp_path, plus):
    with pytest.raises(kst.InputError, match="not a folder"):
        serve(tmp_path / "nope")
    with pytest.raises(kst.InputError, match="one version of a model"):
        serve(plus[2])
    with (
        socket.create_server(("127.0.0.1", 0)) as taken,
        pytest.raises(kst.InputError, match="Cannot listen"),
    ):
        serve(tmp_path, port=taken.getsockname()[1])


def test_the_client_refuses_a_foreign_model(embedded, steady):
    with pytest.raises(kst.InputError, match="not a model that keras_st exported"):
        kst.Client(embedded.url, "steady").predict(None)
