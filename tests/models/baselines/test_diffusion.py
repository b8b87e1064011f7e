from dataclasses import replace

import numpy as np
import pandas as pd
from scipy.special import expit

from keras_st.data.demand.sample import sample_demand
from keras_st.models.baselines.demand.dcrnn import DiffusionGRU
from keras_st.models.baselines.demand.diffusion import NeighbourMean
from keras_st.models.baselines.demand.nearest import nearest_regions
from tests.layers.checks import assert_round_trips

GRID = sample_demand(days=1, shape=(4, 5)).layout


def transition_matrix(layout):
    members, shares = nearest_regions(layout)
    matrix = np.zeros((len(members), len(members)))
    np.put_along_axis(matrix, members, shares, axis=1)
    return matrix


def test_an_inner_cell_hears_the_eight_around_it_and_the_nearest_most():
    heard = transition_matrix(GRID)[6].reshape(4, 5)
    assert (heard[:3, :3] > 0).sum() == 8
    assert heard[1, 1] == 0
    assert heard[0, 1] > heard[0, 0]


def test_stations_are_near_by_their_coordinates_even_if_remote_or_on_one_spot():
    regions = pd.DataFrame({"id": list("abcd"), "lat": [50, 50, 50.01, 10], "lon": 8.0, "row": 0})
    matrix = transition_matrix(replace(GRID, regions=regions.assign(col=[0, 3, 1, 2]), grid=False))
    np.testing.assert_allclose(matrix.sum(1), 1)
    assert not matrix.diagonal().any()
    assert matrix.argmax(1)[:2].tolist() == [1, 0]


def test_the_neighbour_mean_is_the_matrix_product():
    frames = np.random.default_rng(0).random((2, 3, 20, 2), np.float32)
    layer = NeighbourMean.of(GRID)
    np.testing.assert_allclose(layer(frames), transition_matrix(GRID) @ frames, rtol=1e-5)
    assert_round_trips(layer, frames)


def test_the_diffusion_gru_follows_its_equations():
    lags = np.random.default_rng(0).random((2, 3, 4, 20, 2), np.float32)
    layer, walk = DiffusionGRU.of(GRID, units=5, hops=2), transition_matrix(GRID)
    states = layer(lags)

    def convolve(dense, frame, state):
        powers = [np.linalg.matrix_power(walk, k) @ part for part in (frame, state) for k in range(3)]
        return np.concatenate(powers, -1) @ dense.kernel.numpy() + dense.bias.numpy()

    state = np.zeros((2, 3, 20, 5))
    for lag in range(4):
        reset, keep = np.split(expit(convolve(layer.gates, lags[:, :, lag], state)), 2, -1)
        state = keep * state + (1 - keep) * np.tanh(convolve(layer.candidate, lags[:, :, lag], reset * state))
        np.testing.assert_allclose(states[:, :, lag], state, atol=1e-5)
    assert_round_trips(layer, lags)
