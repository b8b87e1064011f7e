from dataclasses import replace

import numpy as np
import pytest

import keras_st as kst
from keras_st import zoo
from keras_st.backend import keras
from keras_st.data.demand.sample import sample_demand
from keras_st.models.baselines.demand.metast import Reptile, TaskBatches
from keras_st.models.baselines.demand.regiontrans import best_matches
from keras_st.tasks.demand.trainer import DemandTrainer, source_job
from keras_st.tasks.job import Job

OLD = sample_demand(days=14, shape=(2, 3), seed=1)
NEW = sample_demand(days=14, shape=(2, 3)).since("2024-03-15")


def test_only_what_holds_in_any_city_is_carried_between_equal_grids():
    job = Job.split(
        zoo.find("dmvst").resolve(given={"semantic": False}), NEW, source=replace(OLD, counts=9 * OLD.counts)
    )
    trainer = DemandTrainer()
    pretrained = trainer.build(source_job(job))
    model = trainer.transferred(job, pretrained)
    old, new = (each.get_layer("temporal").cell.kernel.numpy() for each in (pretrained, model))
    np.testing.assert_array_equal(new, old)
    old, new = (each.get_layer("identity").embeddings.numpy() for each in (pretrained, model))
    np.testing.assert_allclose(new, np.tile(old.mean(0), (6, 1)))
    own, new = (each.get_layer("forecast").scale.values.numpy() for each in (trainer.build(job), model))
    np.testing.assert_array_equal(new, own)


def test_any_network_pretrains_tunes_and_refits_without_pretraining_again():
    options = {"epochs": 1, "refit": 1, "history": 2, "lstm_filters": [2], "verbose": 0}
    predictor = kst.fit("convlstm", NEW, source=OLD, **options)
    assert predictor.history["stage"].tolist() == ["pretrain", "tune", "refit"]
    assert predictor.card.period == NEW.period


def test_regions_match_by_pearsons_correlation():
    rng = np.random.default_rng(0)
    source = rng.poisson(5, (50, 4, 1)).astype(float)
    target = np.stack([3 * source[:, 2] + rng.random((50, 1)), np.full((50, 1), 7)], axis=1)
    match, correlation = best_matches(target, source)
    assert match[0] == 2
    expected = np.corrcoef(target[:, 0, 0], source[:, 2, 0])[0, 1]
    assert correlation == pytest.approx([expected, 0], abs=1e-3)


def test_a_meta_task_stays_within_three_days():
    job = Job.split(zoo.find("metast").resolve(), OLD)
    plan = job.batches(True, TaskBatches).sample_epoch(np.random.default_rng(0))
    tasks = np.reshape(plan, (-1, 5 * job.config.recipe.batch_size))
    assert np.ptp(tasks, axis=1).max() <= 3 * 48 < np.ptp(tasks) / 2


def test_reptile_keeps_half_of_each_tasks_steps():
    model = keras.Sequential(
        [keras.Input((1,)), keras.layers.Dense(1, use_bias=False, kernel_initializer="zeros")]
    )
    model.compile(keras.optimizers.SGD(1.0), "mae")
    model.fit(np.ones((10, 1)), np.full((10, 1), 99), batch_size=1, verbose=0, callbacks=[Reptile()])
    assert model.get_weights()[0].item() == 5
