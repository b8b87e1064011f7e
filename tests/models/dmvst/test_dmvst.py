import numpy as np
import pytest

import keras_st as kst
from keras_st.backend import keras
from keras_st.data.demand.sample import sample_demand
from tools.plain_dmvst import plain_dmvst, plain_inputs

DEMAND = sample_demand(days=9, shape=(4, 3))
SMALL_PAPER = {"preset": "paper", "patch_size": 5, "filters": 4, "lstm_units": 6, "dtw": "exact", "run": 5}


def test_the_patch_form_equals_the_plain_network():
    keras.utils.set_random_seed(0)
    ours = kst.build("dmvst", data=DEMAND, **SMALL_PAPER)
    plain = plain_dmvst(patch_size=5, filters=4, lstm_units=6)
    cnn = next(layer.network for layer in ours.layers if hasattr(layer, "network"))
    semantic, output = (layer for layer in ours.layers if isinstance(layer, keras.layers.Dense))
    sources = [
        *(layer for layer in cnn.layers if layer.weights),
        ours.get_layer("temporal"),
        semantic,
        output,
    ]
    names = ["conv0", "norm0", "conv1", "norm1", "conv2", "local", "lstm", "semantic", "output"]
    for source, name in zip(sources, names, strict=True):
        plain.get_layer(name).set_weights(source.get_weights())

    inputs, _, _ = kst.batches("dmvst", DEMAND.since("2024-03-05"), **SMALL_PAPER)[0]
    steps = (inputs["minute"] - DEMAND.start.timestamp() // 60).astype(int) // 30
    steps, regions = np.broadcast_arrays(steps[..., None], inputs["regions"][:, None])
    vectors, maximum = ours.get_layer("semantic").get_weights()[0], DEMAND.counts.max()
    reference = plain(plain_inputs(DEMAND, steps.ravel(), regions.ravel(), vectors, maximum, patch_size=5))
    np.testing.assert_allclose(np.ravel(ours(inputs)), maximum * np.ravel(reference), rtol=1e-4)


@pytest.mark.parametrize(
    ("options", "layers"),
    [
        ({"spatial": None, "semantic": False}, set()),
        ({"spatial": None}, {"semantic"}),
        ({"spatial": "neighbours", "semantic": False}, {"Patches"}),
        ({"semantic": False}, {"Conv2D"}),
        ({}, {"Conv2D", "semantic"}),
    ],
)
def test_each_ablation_has_only_its_views(options, layers):
    model = kst.build("dmvst", data=DEMAND, **options)
    found = {name for layer in model.layers for name in (layer.name, type(layer).__name__)}
    assert found & {"semantic", "Patches", "Conv2D"} == layers
    assert model(kst.batches("dmvst", DEMAND, **options)[0][0]).shape == (4, 4, 12, 1)


def test_it_beats_the_mean_and_the_last_value_and_can_exceed_the_training_maximum():
    demand, since = sample_demand(days=21, shape=(4, 3)), "2024-03-21"
    predictor = kst.fit("dmvst", demand.until(since), epochs=5, verbose=0)
    naive = kst.compare(["ha", "last"], demand, since)["rmse"].min()
    assert predictor.evaluate(demand, since).metrics["rmse"] < 0.95 * naive
    assert list(predictor.history["stage"]) == ["fit"] * 5 + ["refit"]

    boom = kst.Demand.from_array(8 * demand.values, demand.start, bounds=demand.layout.bounds)
    assert predictor.evaluate(boom, since).frame["predicted"].max() > demand.counts.max()


def test_a_researcher_can_train_the_built_model():
    model = kst.build("dmvst", data=DEMAND)
    losses = model.fit(kst.batches("dmvst", DEMAND), epochs=2, verbose=0).history["loss"]
    assert losses[1] < losses[0]
