"""TF Serving's REST protocol, against either server."""

import json
import math

import pytest

from tests.serving.plain_models import half_plus

pytestmark = pytest.mark.xdist_group("serving")

MIXED = {"n": [2**53 + 1, 0], "on": [True, False], "text": ["é", {"b64": "YWI="}]}


@pytest.fixture(scope="module")
def name(publish, tmp_path_factory):
    return publish("half_plus_two", half_plus(tmp_path_factory.mktemp("half") / "1"))


@pytest.mark.parametrize(
    ("body", "reply"),
    [
        ({"instances": [2.0, 3.0, 4.0]}, {"predictions": [3.0, 3.5, 4.0]}),
        ({"inputs": [2.0, 3.0, 4.0]}, {"outputs": [3.0, 3.5, 4.0]}),
        ({"instances": [{"x": [2]}, {"x": [0.2]}], "signature_name": ""}, {"predictions": [[3.0], [2.1]]}),
        ({"inputs": {"x": [[2]], "extra": "ignored"}}, {"outputs": [[3.0]]}),
        ({"inputs": [math.inf, -math.inf, 0]}, {"outputs": [math.inf, -math.inf, 2.0]}),
        ({"signature_name": "total", "inputs": [1, 2]}, {"outputs": 3.0}),
    ],
)
def test_one_output_drops_its_name(server, name, body, reply):
    assert server.call(f"{name}:predict", body) == (200, reply)


def test_nan_is_a_bare_token_both_ways(server, name):
    assert math.isnan(server.call(f"{name}:predict", b'{"inputs": [NaN]}')[1]["outputs"][0])


def test_several_outputs_keep_their_names_and_types(server, name):
    raw = [{"b64": "w6k="}, {"b64": "YWI="}]
    columns = {"next": [2**53 + 2, 1], "off": [False, True], "text": ["é", "ab"], "raw_bytes": raw}
    assert server.call(f"{name}:predict", {"signature_name": "mixed", "inputs": MIXED}) == (
        200,
        {"outputs": columns},
    )
    instances, rows = (
        [{key: values[i] for key, values in table.items()} for i in (0, 1)] for table in (MIXED, columns)
    )
    assert server.call(f"{name}:predict", {"signature_name": "mixed", "instances": instances}) == (
        200,
        {"predictions": rows},
    )


@pytest.mark.parametrize(
    "body",
    [
        b"",
        b'{"inputs": [1,',
        b"[1]",
        b'{"inputs": ["\xff"]}',
        {},
        {"inputs": [1], "instances": [1]},
        {"instances": []},
        {"instances": 1},
        {"instances": [{"x": 1, "z": 1}]},
        {"inputs": {"z": [1]}},
        {"inputs": [[1], [1, 2]]},
        {"inputs": [[1], 1]},
        {"inputs": [1, None]},
        {"inputs": [1, True]},
        {"inputs": ["1"]},
        {"inputs": [1], "signature_name": "nope"},
        {"inputs": [1], "signature_name": 1},
        {"instances": [1], "signature_name": "total"},
        {"inputs": [1], "signature_name": "mixed"},
        {"inputs": MIXED | {"n": [1.0, 2]}, "signature_name": "mixed"},
        {"inputs": MIXED | {"n": [2**70, 2]}, "signature_name": "mixed"},
        {"inputs": MIXED | {"on": [1, 0]}, "signature_name": "mixed"},
        {"inputs": MIXED | {"text": [1, 2]}, "signature_name": "mixed"},
        {"inputs": MIXED | {"text": [{"b64": "*"}, "a"]}, "signature_name": "mixed"},
    ],
    ids=str,
)
def test_a_bad_body_is_a_400(server, name, body):
    status, reply = server.call(f"{name}:predict", body)
    assert (status, list(reply)) == (400, ["error"])


@pytest.mark.parametrize(
    ("path", "body", "status", "message"),
    [
        ("nope:predict", {"inputs": [1]}, 404, "Servable not found for request: Latest(nope)"),
        ("nope", None, 404, "Could not find any versions of model nope"),
        ("{}/versions/7", None, 404, "Could not find version 7 of model {}"),
        ("{}/versions/7:predict", {"inputs": [1]}, 404, "Servable not found for request"),
        ("{}/labels/new:predict", {"inputs": [1]}, 400, "Unrecognized servable version label: new"),
        ("{}:predict", None, 400, "Malformed request: GET"),
        ("{}/metadata", {}, 400, "Malformed request: POST"),
    ],
)
def test_errors_have_tf_servings_codes_and_words(server, name, path, body, status, message):
    found, reply = server.call(path.format(name), body)
    assert found == status
    assert message.format(name) in reply["error"]


def test_status_and_metadata_name_the_version_that_answers(server, name):
    metadata = server.call(f"{name}/metadata")[1]
    version = metadata["model_spec"]["version"]
    assert metadata["model_spec"] == {"name": name, "signature_name": "", "version": version}
    status = {"version": version, "state": "AVAILABLE", "status": {"error_code": "OK", "error_message": ""}}
    assert server.call(f"{name}/versions/{version}") == (200, {"model_version_status": [status]})
    assert server.call(f"{name}/versions/{version}:predict", {"inputs": [2]}) == (200, {"outputs": [3.0]})


def test_metadata_is_as_tf_serving_wrote_it(server, name, real_data):
    sample = json.loads(
        (real_data / "formats/tf-serving-samples/half_plus_two_model_metadata.json").read_text()
    )
    found, expected = (
        reply["metadata"]["signature_def"]["signature_def"]["serving_default"]
        for reply in (server.call(f"{name}/metadata")[1], sample)
    )
    for signature in (found, expected):
        signature["inputs"]["x"]["name"] = signature["outputs"]["y"]["name"] = ""
    assert found == expected
