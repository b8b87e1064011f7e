import shutil
import subprocess

import numpy as np
import pytest

import keras_st as kst
from keras_st.training import strategies
from keras_st.training.run import Run
from tests.serving.papers import PAPERS
from tests.training.scenarios import command, launch
from tests.training.toy import fit_toy

ONE_A_TASK = PAPERS[::2]

pytestmark = pytest.mark.xdist_group("strategies")


@pytest.fixture(scope="module")
def two_devices(tmp_path_factory):
    launch(command("mirrored", folder := tmp_path_factory.mktemp("mirrored"), *PAPERS))
    return dict(np.load(folder / "found.npz"))


@pytest.fixture(scope="module")
def two_workers(tmp_path_factory):
    isolated = ["unshare", "--net", "--map-root-user"]
    if not (shutil.which("unshare") and shutil.which("ip")) or subprocess.run([*isolated, "true"]).returncode:
        pytest.skip(
            "Workers listen on every interface, and no network namespace can be made here to hold them."
        )
    launch(isolated + command("cluster", folder := tmp_path_factory.mktemp("cluster"), *ONE_A_TASK))
    return folder, [dict(np.load(folder / f"found-{index}.npz")) for index in range(2)]


@pytest.mark.parametrize("strategy", ["mirrored", "own", "resumed"])
def test_two_devices_give_one_devices_weights_and_logs_on_uneven_batches(two_devices, strategy):
    np.testing.assert_allclose(two_devices[f"toy {strategy}"], two_devices["toy single"], atol=1e-5)


@pytest.mark.parametrize("name", PAPERS)
def test_a_paper_on_two_devices_is_one_devices_model(two_devices, name):
    np.testing.assert_allclose(two_devices[f"{name} mirrored"], two_devices[f"{name} single"], atol=1e-5)
    assert not two_devices[f"{name} distributed"]


def test_mmd_moves_the_weights_on_two_devices(two_devices):
    moved = np.abs(two_devices["stdaan with MMD"] - two_devices["stdaan mirrored"])
    assert 1e-4 < moved.max() < 0.1


@pytest.mark.parametrize("name", ["toy", *ONE_A_TASK])
def test_two_workers_give_one_devices_weights(two_devices, two_workers, name):
    for found in two_workers[1]:
        np.testing.assert_allclose(found[name], two_devices[f"{name} single"], atol=1e-5)


def test_a_whole_default_fit_on_two_devices_scores_within_two_percent(two_devices):
    assert two_devices["rmse mirrored"] == pytest.approx(two_devices["rmse single"], rel=0.02)


def test_only_the_chief_writes_files(two_workers):
    folder, _ = two_workers
    assert {path.name for path in (folder / "worker-0").iterdir()} == {"state", "model.kst", "export"}
    assert not (folder / "worker-1").exists()


def test_ctrl_c_on_one_worker_stops_both_at_the_same_step(two_workers):
    assert [found["steps to Ctrl-C"] for found in two_workers[1]] == [5, 5]


@pytest.mark.parametrize(
    ("gpus", "choice", "expected"), [(2, None, "both"), (2, "single", None), (1, None, None)]
)
def test_several_gpus_are_used_unless_refused(monkeypatch, gpus, choice, expected):
    monkeypatch.setattr("tensorflow.config.get_visible_devices", lambda kind: [kind] * gpus)
    monkeypatch.setattr(strategies, "_mirrored", lambda: "both")
    assert strategies.find_strategy(choice) == expected


def test_several_workers_need_tf_config(monkeypatch):
    monkeypatch.delenv("TF_CONFIG", raising=False)
    with pytest.raises(kst.InputError, match="needs TF_CONFIG"):
        strategies.find_strategy("multi_worker")


def test_a_fit_names_its_devices_and_makes_a_gpu_deterministic(monkeypatch, capsys):
    fit_toy(Run(), epochs=50)
    lines = capsys.readouterr().err.split("\r")[1:]
    assert len(lines) == 2
    assert lines[-1].startswith("toy on CPU: 100%")
    asked = []
    monkeypatch.setattr("tensorflow.config.get_visible_devices", lambda kind: [kind])
    monkeypatch.setattr("tensorflow.config.experimental.enable_op_determinism", lambda: asked.append(True))
    assert strategies.ready_devices(None) == "GPU"
    assert asked
