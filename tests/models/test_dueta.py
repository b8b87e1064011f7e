import numpy as np
import pytest

import keras_st as kst
from keras_st.data.routes.sample import sample_routes
from tools.plain_dueta import layer_of, plain_dueta, plain_inputs

ROUTES = sample_routes(days=3, trips_per_day=400, size=5)


def shaken(model):
    """With weights away from their start, where the output layer is zero."""
    rng = np.random.default_rng(0)
    for weight in model.trainable_weights:
        weight.assign_add(rng.normal(0, 0.05, weight.shape).astype("float32"))
    return model


def test_it_equals_the_plain_network():
    ours, inputs = shaken(kst.build("dueta", data=ROUTES, heads=2)), kst.batches("dueta", ROUTES)[0][0]
    converted = plain_inputs(ours)(inputs)
    np.testing.assert_allclose(ours(inputs), plain_dueta(ours, converted)(converted), rtol=1e-4)


@pytest.mark.parametrize(
    ("options", "relations"),
    [({"route_aware": False, "lags": 2}, 6), ({"high_order": 0}, 5), ({"graph": False}, 0)],
)
def test_traffic_off_the_route_counts_only_with_the_graph(options, relations):
    model, inputs = (
        shaken(kst.build("dueta", data=ROUTES, **options)),
        kst.batches("dueta", ROUTES, **options)[0][0],
    )
    off_route = (inputs["traffic_links"][:, :, None] != inputs["links"][:, None]).all(-1)
    jammed = inputs | {"traffic": np.where(off_route[..., None, None], np.float32(2), inputs["traffic"])}
    assert np.array_equal(model(inputs), model(jammed)) == (relations == 0)
    if relations:
        assert len(layer_of(model, "GraphTransformer").relations) == relations


def test_a_researcher_can_train_it_with_model_fit():
    options = {"preset": "paper", "learning_rate": 0.003, "epoch_targets": 1_000}
    model = kst.build("dueta", data=ROUTES, **options)
    losses = model.fit(kst.batches("dueta", ROUTES, **options), epochs=3, verbose=0).history["loss"]
    assert losses[-1] < 0.9 * losses[0]
