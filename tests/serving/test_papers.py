"""Each paper's export, in the C runtime and over REST, with and without the client."""

import json
import shutil
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from tensorflow.core.framework.types_pb2 import DataType
from tensorflow.core.protobuf.saved_model_pb2 import SavedModel

import keras_st as kst
from tests.serving import c_runtime
from tests.serving.papers import PAPERS, ROOT, fit_paper
from tests.training.toy import AtStep, flat

pytestmark = pytest.mark.xdist_group("serving")

# By input: a value for its first element that must be refused, and the words that name the cause.
FAULTS = [
    ("counts", float("nan"), "counts holds nan, but must be finite"),
    ("counts", -1, "counts holds -1, but must be at least 0"),
    ("observed", 2, "observed holds 2, but must be from 0 to 1"),
    ("weather", float("inf"), "weather holds inf"),
    ("minute", 1_700_000_000, "minute holds 1700000000, but must be minutes"),
    ("minutes", 1_700_000_000, "minutes holds 1700000000, but must be minutes"),
    ("length", 10_000, "length holds 10000"),
    ("length", -1, "length holds -1"),
    ("links", "nowhere", "links holds the id nowhere"),
    ("traffic", float("nan"), "traffic holds nan"),
]


@pytest.fixture(scope="module", params=PAPERS)
def paper(request, exported):
    return exported(request.param)


@pytest.fixture(scope="module")
def name(paper, publish):
    return publish(paper.name, paper.folder)


def meta_graph(paper):
    return SavedModel.FromString((paper.folder / "saved_model.pb").read_bytes()).meta_graphs[0]


def bad_requests(inputs):
    """`(inputs, words in the error)` for each way to spoil the example."""
    for name, value, words in FAULTS:
        if name in inputs:
            spoilt = np.array(inputs[name], object)
            spoilt.flat[0] = value
            yield inputs | {name: spoilt.tolist()}, words
    for name, values in inputs.items():
        yield inputs | {name: [values]}, f"{name} has shape"
        yield inputs | {name: values * 2}, "rows, but"
    for name in {"counts", "traffic"} & inputs.keys():
        yield inputs | {name: np.array(inputs[name])[..., :1].repeat(7, -1).tolist()}, f"{name} has shape"


def assert_same(found, expected):
    assert found.keys() == expected.keys()
    for key, values in expected.items():
        if np.asarray(values).dtype.kind == "f":
            np.testing.assert_allclose(np.array(found[key]), values, rtol=1e-4, atol=1e-6, strict=False)
            assert np.shape(found[key]) == np.shape(values)
        else:
            assert found[key] == np.asarray(values).tolist()


def test_the_c_runtime_answers_as_the_predictor_and_refuses_bad_requests(paper, tmp_path):
    if not c_runtime.LIBRARY.exists():
        pytest.skip("This platform's TensorFlow wheel has no libtensorflow_cc.so.2.")
    signatures = meta_graph(paper).signature_def

    def job(signature, inputs):
        feeds = signatures[signature].inputs.items()
        return {
            "folder": str(paper.folder),
            "feeds": [
                (info.name, DataType.Name(info.dtype), np.array(inputs[key], object).tolist())
                for key, info in feeds
            ],
            "fetches": {key: info.name for key, info in signatures[signature].outputs.items()},
        }

    good = [
        *paper.exchanges,
        ("describe", {"known": [""]}, {"json": [paper.predictor.describe(public=True)]}),
    ]
    bad = list(bad_requests(paper.example["inputs"]))
    jobs = [job(signature, request) for signature, request, _ in good] + [
        job("serving_default", inputs) for inputs, _ in bad
    ]
    (path := tmp_path / "jobs.json").write_text(json.dumps(jobs))
    replies = json.loads(
        subprocess.run([sys.executable, c_runtime.__file__, path], capture_output=True, check=True).stdout
    )
    for reply, (_, _, expected) in zip(replies, good, strict=False):
        assert_same(reply, expected)
    for reply, (_, words) in zip(replies[len(good) :], bad, strict=True):
        assert reply.get("error", "").startswith("3: "), f"Not refused as an invalid argument: {words}"
        assert words in reply["error"]


def test_the_graph_needs_no_gpu_xla_or_python_and_keeps_its_batch_axis(paper):
    graph = meta_graph(paper)
    functions = graph.graph_def.library.function
    nodes = [node for function in functions for node in function.node_def]
    assert not [node.op for node in nodes if node.op.startswith(("Cudnn", "Xla")) or "PyFunc" in node.op]
    assert not [node.device for node in nodes if "GPU" in node.device]
    assert not [
        part
        for part in (*functions, *nodes)
        if "_XlaMustCompile" in part.attr and part.attr["_XlaMustCompile"].b
    ]
    for key, signature in graph.signature_def.items():
        if key != "__saved_model_init_op":
            tensors = [*signature.inputs.values(), *signature.outputs.values()]
            assert {info.tensor_shape.dim[0].size for info in tensors} == {-1}


def test_the_fits_checkpoint_gives_the_model_again_without_a_step(paper):
    again = fit_paper(
        paper.name, checkpoint=paper.folder.with_name("checkpoint"), callbacks=[counter := AtStep()]
    )
    assert counter.steps == 0
    np.testing.assert_array_equal(flat(again.model), flat(paper.predictor.model))


def test_curl_sends_the_example_request(paper, server, name):
    if not shutil.which("curl"):
        pytest.skip("curl is not installed.")
    body = f"@{paper.folder}/assets.extra/example_request.json"
    command = ["curl", "-sSf", "--noproxy", "*", "-d", body, f"{server.url}/v1/models/{name}:predict"]
    reply = json.loads(subprocess.run(command, capture_output=True, check=True).stdout)
    request = {key: np.array(values) for key, values in paper.example["inputs"].items()}
    expected = paper.predictor.run_local(request)
    assert_same(
        reply["outputs"] if len(expected) > 1 else dict.fromkeys(expected, reply["outputs"]), expected
    )


def test_rows_batched_and_padded_as_tf_serving_does_get_the_same_answers(paper, server, name):
    """TF Serving joins requests on axis 0, and pads the others with each tensor's first value."""
    specs, inputs = meta_graph(paper).signature_def["serving_default"].inputs, {}
    for key, values in paper.example["inputs"].items():
        array = np.array(values[0])
        widths = [(0, 3 * (axis.size < 0)) for axis in specs[key].tensor_shape.dim[1:]]
        inputs[key] = (np.pad(array, widths, constant_values=array.flat[0]) if widths else array).tolist()
    alone = {key: values[0] for key, values in paper.example["inputs"].items()}
    [expected], rows = (
        server.call(f"{name}:predict", {"instances": each})[1]["predictions"]
        for each in ([alone], [inputs] * 3)
    )
    assert len(rows) == 3
    for row in rows:
        found, wanted = ({"only": each} if isinstance(each, list) else dict(each) for each in (row, expected))
        if "link_seconds" in found:
            found["link_seconds"] = found["link_seconds"][:-3]
        assert_same(found, wanted)


def test_bad_requests_are_400s_that_name_the_cause(paper, server, name):
    for inputs, words in bad_requests(paper.example["inputs"]):
        status, reply = server.call(f"{name}:predict", {"inputs": inputs})
        assert status == 400, words
        assert words in reply["error"]


def test_the_client_gives_the_predictors_frame(paper, server, name):
    found = paper.case.predict(kst.Client(server.url, name))
    pd.testing.assert_frame_equal(found, paper.prediction, rtol=1e-4, atol=1e-6)


def test_the_client_imports_no_tensorflow(paper, server, name):
    program = f"""
import sys, keras_st as kst
from tests.serving.papers import case_of
assert len(case_of({paper.name!r}).predict(kst.Client({server.url!r}, {name!r})))
assert not {{"tensorflow", "keras", "uvicorn", "jiter"}} & sys.modules.keys()
"""
    subprocess.run([sys.executable, "-c", program], cwd=ROOT, check=True)
