import numpy as np
import pytest

from keras_st import zoo
from keras_st.backend import keras
from keras_st.layers.graph_transformer import GraphTransformer
from keras_st.layers.route_losses import RouteLoss
from keras_st.layers.sequences import Pick
from keras_st.models.baselines.travel_time.constgat import EverySlot
from keras_st.models.baselines.travel_time.deeptravel import Reversed
from keras_st.models.dueta import link_features, route_features, route_graph
from keras_st.tasks.job import Job
from tests.layers.checks import assert_round_trips

SETTINGS = zoo.find("dueta").resolve()
JOB = Job.split(SETTINGS, SETTINGS.task.sample(), validation=0)
PROFILE, BATCH = JOB.profile, JOB.batches(training=True).get(0, 0)[0]
LINKS, NODES, MINUTE = BATCH["links"], BATCH["traffic_links"], BATCH["minute"]


def noise(*shape):
    return np.random.default_rng(len(shape)).random(shape, np.float32) + 0.5


def test_the_graph_transformer_is_the_papers_equation():
    rng, relations, heads = np.random.default_rng(0), (1, 3), 2
    links, nodes, neighbours = noise(2, 3, 4), noise(2, 6, 5), rng.integers(-1, 6, (2, 3, 4), np.int32)
    neighbours[0, 0], neighbours[1, 1, 0] = -1, -1
    layer = GraphTransformer(relations, heads, key_dim=3)
    layer(links, nodes, neighbours)
    layer.set_weights([rng.normal(size=weight.shape) for weight in layer.weights])
    query, key, value, query_bias, value_bias = layer.get_weights()
    expected = links.copy()
    for route, link, head in np.ndindex(2, 3, 4):
        places = np.split(neighbours[route, link], [1])[head // heads]
        if len(around := nodes[route, places[places >= 0]]):
            q = links[route, link] @ query[head] + query_bias.reshape(4, -1)[head]
            weights = np.exp(around @ key[head] @ q / np.sqrt(3))
            expected[route, link] += (
                weights / weights.sum() @ (around @ value[head] + value_bias.reshape(4, -1)[head]) / 4
            )
    np.testing.assert_allclose(layer(links, nodes, neighbours), expected, rtol=1e-4, atol=1e-5)


def test_neighbourhood_finds_places_and_the_route_codes():
    layer = route_graph.Neighbourhood(6, 1)
    layer.graph.values.assign([[0, 0], [1, 4], [2, 0], [3, 5], [4, 0], [5, 1]])
    found = layer(np.int32([[3, 5, 1], [2, 0, 0]]), np.int32([[1, 3, 4, 5], [0, 0, 0, 2]]))
    places, neighbours, codes = map(np.asarray, found)
    assert places.tolist() == [[1, 3, 0], [3, -1, -1]]
    assert neighbours[..., 0].tolist() == [[3, 0, 2], [-1, -1, -1]]
    assert codes[..., 0].tolist() == [[1, 1, 0, 1], [0, 0, 0, 1]]
    np.testing.assert_allclose(np.expm1(3 * codes[0, :, 2]), [2, 0, 3, 1], atol=1e-5)


def test_usual_times_equal_the_numpy_ones():
    usual = link_features.UsualTimes.of(PROFILE)(NODES, MINUTE, BATCH["own"])[0]
    np.testing.assert_allclose(usual, PROFILE.usual.at(NODES, MINUTE, BATCH["own"])[0], rtol=1e-5)


def test_pooled_traffic_is_shrunk_and_an_empty_slot_is_not_a_jam():
    traffic = np.zeros((1, 2, 12, 5), np.float32)
    traffic[0, 0, -1], traffic[0, 0, 0] = [5, 5, 5, 5, 2], [20, 20, 20, 20, 1]
    pooled = link_features.PooledTraffic()(traffic, np.float32([[10, 10]]))
    expected = [3 * np.log(6 / 4), 3 * np.log(6.5 / 5), np.log(3) / 2, np.log(4) / 2]
    np.testing.assert_allclose(pooled[0], [expected, [0] * 4], atol=1e-6)


def test_the_loss_is_huber_on_links_plus_the_routes_relative_error():
    loss = RouteLoss(unit=10, delta=1, link_weight=2, error_weight=0.01)
    expected = 2 * (0.5**2 / 2 + (3 - 0.5)) / 2 + 25 / 100 + 0.25
    for each in (loss, keras.losses.deserialize(keras.losses.serialize(loss))):
        assert float(each(np.float32([[40, 60, 0]]), np.float32([[35, 90, 7]]))) == pytest.approx(expected)


@pytest.mark.parametrize(("error_weight", "expected"), [(0.03, 2 * 0.03 * 25), (0, 25 / 100)])
def test_a_route_with_no_link_times_costs_its_total_error_alone(error_weight, expected):
    loss = RouteLoss(unit=10, error_weight=error_weight)
    assert float(loss(np.float32([[-40, -60, 0]]), np.float32([[35, 90, 7]]))) == pytest.approx(expected)


PLACES = np.int32([[0, 2, -1], [1, 0, 2]])


@pytest.mark.parametrize(
    ("layer", "arguments"),
    [
        (GraphTransformer((1, 2), 2, 3), [noise(2, 1, 4), noise(2, 3, 5), PLACES[:, None]]),
        (route_graph.Neighbourhood.of(PROFILE), [LINKS, NODES]),
        (Pick(), [noise(2, 3, 4), PLACES]),
        (EverySlot(), [noise(2, 3, 12, 4), PLACES, PLACES[..., None]]),
        (link_features.UsualTimes.of(PROFILE), [NODES, MINUTE, BATCH["own"]]),
        (link_features.PooledTraffic(), [noise(2, 3, 12, 5), noise(2, 3)]),
        (link_features.SlotTraffic(0.1), [noise(2, 3, 12, 5)]),
        (route_features.Unpadded(), [noise(2, 3, 4), PLACES]),
        (Reversed(), [noise(2, 3, 4), PLACES]),
        (route_features.Turns.of(PROFILE), [LINKS]),
        (route_features.RouteShape(17, 400, 0.1), [noise(2, 3), noise(2, 3), noise(2, 3, 6), noise(2, 3, 4)]),
        (route_features.DriverPace(60), [PLACES, noise(2, 3), noise(2, 3), PLACES, np.int32([61, 9])]),
        (route_features.ToSeconds(17), [noise(2, 3, 1)]),
    ],
    ids=lambda value: type(value).__name__,
)
def test_round_trips(layer, arguments):
    assert_round_trips(layer, *arguments)
