from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from keras_st import zoo
from keras_st.backend import keras
from keras_st.data.clock import to_minutes
from keras_st.data.demand.layout import Layout
from keras_st.layers.base import Join, Table
from keras_st.layers.calendar import Calendar
from keras_st.layers.demand_features import PaperFeatures, SeasonalFeatures, TargetContext, ToCounts
from keras_st.layers.demand_losses import CountLoss, RelativeSquaredLoss
from keras_st.layers.raster import FromRaster, Patches, PickRegions, ToRaster
from keras_st.layers.region_embedding import RegionEmbedding
from keras_st.layers.window_lstm import WindowLSTM
from keras_st.models.dmvst.local_cnn import PerPatch
from keras_st.tasks.job import Job
from tests.conformance.cases.demand import CASE
from tests.layers.checks import assert_round_trips

FRAMES = np.random.default_rng(0).normal(size=(2, 5, 3, 2)).astype(np.float32)
PICKS = np.array([[2, 0], [1, 1]], np.int32)
# Three stations on a 2x2 raster, whose north-west cell is empty.
STATIONS = Layout(
    pd.DataFrame({"id": list("abc"), "row": [1, 0, 0], "col": [1, 0, 1]}), pd.Timedelta("1h"), ("n",), False
)


def test_window_lstm_equals_keras_lstm_on_every_window():
    ours, stock = WindowLSTM(4, history=3), keras.layers.LSTM(4)
    states = ours(FRAMES).numpy()
    stock.build((None, 3, 2))
    stock.set_weights(ours.get_weights())
    for run, region in np.ndindex(3, 3):
        np.testing.assert_allclose(states[:, run, region], stock(FRAMES[:, run : run + 3, region]), atol=1e-6)


def test_stations_go_to_their_cells_and_back():
    counts = np.array([1.0, 2, 3]).reshape(1, 1, 3, 1)
    images = ToRaster.of(STATIONS)(counts)
    assert images.numpy()[0, ..., 0].tolist() == [[2, 3], [0, 1]]
    np.testing.assert_array_equal(FromRaster.of(STATIONS)([images, counts]), counts)


def test_a_patch_is_centred_and_zero_past_the_border():
    counts = np.array([1.0, 2, 3]).reshape(1, 1, 3, 1)
    patches = Patches.of(STATIONS, size=3)
    assert patches(counts).numpy()[0, 0, 0].tolist() == [2, 3, 0, 0, 1, 0, 0, 0, 0]
    picked = np.take_along_axis(patches(FRAMES).numpy(), PICKS[:, None, :, None], axis=2)
    np.testing.assert_array_equal(patches(FRAMES, PICKS), picked)


def test_calendar_by_hand():
    minutes = to_minutes(["2024-03-08T06:00", "2024-03-09T12:00", "2024-03-11T00:00"])
    features = Calendar(1, [int(minutes[2]) // 1440])(minutes)
    np.testing.assert_allclose(features, [[1, 0, 0, 0], [0, -1, 1, 0], [0, 1, 1, 1]], atol=1e-6)


def test_losses_by_hand():
    actual, forecast = np.array([[20.0], [4.0]]), np.array([[15.0], [0.0]])
    assert float(RelativeSquaredLoss(mean=10)(actual, forecast)) == pytest.approx(
        (25 / 100 + 25 / 400 + 0) / 2
    )
    assert float(CountLoss(unit=2)(actual, forecast)) == pytest.approx((25 / 8 + 16 / 1) / 2 / 2)


def test_an_update_finds_each_regions_vector_by_id():
    old, new = RegionEmbedding(["a", "b"], 1), RegionEmbedding(["b", "new", "a"], 1)
    old.set_weights([np.array([[1.0], [3.0]])])
    new.warm_start_from(old, same_city=True)
    assert new.get_weights()[0].ravel().tolist() == [3, 2, 1]


@pytest.mark.parametrize(
    ("make", "arguments"),
    [
        (lambda: WindowLSTM(4, 3), [FRAMES]),
        (lambda: ToRaster.of(STATIONS), [FRAMES]),
        (lambda: FromRaster.of(STATIONS), [[np.ones((2, 2, 2, 1), np.float32), FRAMES]]),
        (lambda: Patches.of(STATIONS, size=3), [FRAMES, PICKS]),
        (lambda: PerPatch(keras.Sequential([keras.Input((2,)), keras.layers.Dense(3)])), [FRAMES]),
        (PickRegions, [FRAMES, PICKS]),
        (Join, [[FRAMES, FRAMES[:, :1]]]),
        (lambda: Table.of(FRAMES[0]), [PICKS]),
        (lambda: Calendar(2, [3]), [PICKS * 3000]),
        (lambda: RegionEmbedding.of(STATIONS, 2), [FRAMES]),
        (lambda: ToCounts.of(FRAMES[0, 0]), [FRAMES]),
    ],
)
def test_layers_round_trip(make, arguments):
    assert_round_trips(make(), *arguments)


@pytest.mark.parametrize("layer", [SeasonalFeatures, PaperFeatures, TargetContext])
def test_feature_layers_round_trip(layer):
    data = replace(CASE.data, layout=replace(CASE.data.layout, holidays="US"))
    job = Job.split(zoo.find("dmvst").resolve(), data)
    assert_round_trips(layer.of(job.profile), job.batches(training=True).get(0, 0)[0])
