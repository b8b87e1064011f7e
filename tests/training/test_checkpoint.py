import signal
import subprocess

import numpy as np
import pytest

import keras_st as kst
from keras_st.training.run import Run
from tests.conformance.cases.demand import CASE
from tests.training.scenarios import ROOT, command
from tests.training.toy import AtStep, ToyBatches, fit_toy, flat


class Killed(Exception):
    pass


def kill():
    raise Killed


def fit(folder, *callbacks, seed=0, **options):
    """With dropout and early stopping: best after 3 steps, out of patience after 9, annealed after 12."""
    options = {"validation": ToyBatches(slope=-1), "dropout": 0.3, "epochs": 20, "patience": 2} | options
    return fit_toy(Run(0, checkpoint=folder, callbacks=callbacks), seed=seed, **options)


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    folder = tmp_path_factory.mktemp("checkpoint")
    return folder, *fit(folder)


def test_a_killed_process_resumes_in_another(finished, tmp_path):
    assert subprocess.run(command("killed", tmp_path, 8), cwd=ROOT).returncode == -signal.SIGKILL
    weights, _ = fit(tmp_path, counter := AtStep())
    assert counter.steps == 6
    np.testing.assert_array_equal(weights, finished[1])


@pytest.mark.parametrize(("step", "repeated"), [(5, 9), (11, 3)])
def test_a_broken_fit_ends_as_an_unbroken_one(finished, tmp_path, step, repeated):
    with pytest.raises(Killed):
        fit(tmp_path, AtStep(step, kill))
    weights, history = fit(tmp_path, counter := AtStep())
    assert counter.steps == repeated
    assert history == finished[2]
    np.testing.assert_array_equal(weights, finished[1])


def test_a_checkpoint_changes_no_result_and_a_finished_fit_is_not_repeated(finished):
    folder, expected, _ = finished
    np.testing.assert_array_equal(fit(None)[0], expected)
    np.testing.assert_array_equal(fit(folder, AtStep(1, kill))[0], expected)
    assert [path.name for path in folder.iterdir()] == ["stage-1.npz"]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"epochs": 21}, "with epochs=20, not 21"),
        ({"seed": 1}, "with seed=0, not 1"),
        ({"dropout": 0.2}, "other options"),
        ({"training": ToyBatches(slope=1.001)}, "other data"),
        ({"validation": ToyBatches(12, slope=-1)}, "other data"),
    ],
)
def test_another_fits_checkpoint_is_refused(finished, change, message):
    with pytest.raises(kst.InputError, match=message):
        fit(finished[0], **change)


def test_a_damaged_checkpoint_is_refused(finished, tmp_path):
    (tmp_path / "stage-1.npz").write_bytes((finished[0] / "stage-1.npz").read_bytes()[:500])
    with pytest.raises(kst.InputError, match="damaged"):
        fit(tmp_path)


def test_a_fit_killed_in_its_refit_skips_the_finished_stage(tmp_path):
    def fit_city(*callbacks, **run):
        options = {"epochs": 2, "epoch_targets": 400, "refit": 1, "spatial": None, "verbose": 0}
        return kst.fit("dmvst", CASE.data, callbacks=callbacks, **options, **run)

    unbroken = fit_city(whole := AtStep())
    with pytest.raises(Killed):
        fit_city(AtStep(whole.steps, kill), checkpoint=tmp_path)
    resumed = fit_city(rest := AtStep(), checkpoint=tmp_path)
    assert rest.steps == whole.steps // 4
    assert resumed.describe() == unbroken.describe()
    np.testing.assert_array_equal(flat(resumed.model), flat(unbroken.model))
