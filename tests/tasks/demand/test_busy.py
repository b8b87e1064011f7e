from dataclasses import replace

import numpy as np
import pytest

import keras_st as kst
from keras_st.data.demand.sample import sample_demand
from keras_st.layers.quiet_regions import QuietRegions
from keras_st.tasks.demand import busy
from tests.layers.checks import assert_round_trips

CORE = [14, 15, 20, 21]
SMALL = {"epochs": 1, "refit": 1, "filters": 2, "lstm_units": 2, "head_units": (), "verbose": 0}


def town(days):
    """Four busy cells in the middle of 36, and a trip every 100 steps in each of the others."""
    core = sample_demand(days=days, shape=(2, 2))
    values = np.zeros((len(core), 6, 6, len(core.channels)))
    values[::100] = 1
    values[:, 2:4, 2:4] = core.values
    return kst.Demand.from_array(values, core.start)


@pytest.fixture(scope="module", autouse=True)
def small_maps_count_as_large():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(busy, "MIN_BUSY", 2)
        yield


@pytest.fixture(scope="module")
def predictor():
    return kst.fit("dmvst", town(9), **SMALL)


def test_quiet_regions_get_their_share_and_what_their_latest_counts_add():
    layer = QuietRegions.of(np.array([[0.1], [4.0], [0.05], [6.0]]), np.array([1, 3]), history=2)
    forecast, counts = np.float32([[[[5], [15]]]]), np.zeros((1, 1, 3, 4, 1), np.float32)
    counts[0, 0, :, 2, 0] = 99, 2, 6
    assert np.ravel(layer(forecast, counts)) == pytest.approx([0.2, 5, 0.1 + 3.5, 15])
    assert_round_trips(layer, forecast, counts)


def test_the_network_learns_the_busy_regions_and_the_predictor_forecasts_all(predictor):
    assert busy.learnt_ids(predictor).tolist() == CORE
    data = town(9)
    forecast = predictor.predict(data).query("channel == 'pickups'").set_index("region")["forecast"]
    share = data.counts[:, 0, 0].sum() / data.counts[:, CORE, 0].sum()
    assert forecast.drop(CORE).to_numpy() == pytest.approx(share * forecast[CORE].sum(), rel=1e-4)


def test_it_is_saved_exported_and_drawn_like_any_other(predictor, tmp_path):
    predictor.save(tmp_path / "town.kst")
    loaded = kst.load(tmp_path / "town.kst")
    assert loaded.predict(town(9), 2).equals(predictor.predict(town(9), 2))
    assert (loaded.export(tmp_path / "town") / "saved_model.pb").exists()
    marks = [text.get_text() for text in loaded.plot("similar").texts]
    assert sorted(marks) == ["1", "2", "3", "★"]


def test_an_update_learns_a_region_that_has_become_busy_and_keeps_the_others(predictor):
    later = town(11).since(town(9).end)
    counts = later.counts.copy()
    counts[:, 0], counts[:, 14] = 3, 0
    updated = predictor.update(replace(later, counts=counts), verbose=0)
    assert busy.learnt_ids(updated).tolist() == [0, *CORE]
    layers = (busy.busy_network(each.model).get_layer("semantic") for each in (predictor, updated))
    old, new = (layer.embeddings.numpy() for layer in layers)
    np.testing.assert_array_equal(new[1:], old)


def test_a_map_that_fills_up_goes_on_as_a_whole(predictor):
    later = town(11)
    updated = predictor.update(replace(later, counts=later.counts + 1), verbose=0)
    assert len(busy.learnt_ids(updated)) == 36
