import numpy as np
import pytest
from fastdtw import dtw

from keras_st.inputs.demand import semantic


def two_kinds_of_week(each):
    hours = np.arange(168) * np.pi / 12
    kinds = np.repeat([5 + 5 * np.sin(hours), 40 + 30 * np.cos(hours)], each, axis=0)
    return kinds + np.random.default_rng(0).random(kinds.shape)


def test_a_small_shift_costs_nothing_and_distances_equal_plain_dtw():
    weeks = np.zeros((3, 168))
    weeks[0, 50], weeks[1, 53], weeks[2, 50] = 16, 16, 4
    pairs, distances = semantic.week_distances(weeks)
    assert pairs.tolist() == [[0, 1], [0, 2], [1, 2]]
    assert distances.tolist() == [0, 2, 2] == [dtw(*np.sqrt(weeks[pair]))[0] for pair in pairs]


@pytest.mark.parametrize("method", ["exact", "fastdtw"])
def test_regions_with_like_weeks_get_near_vectors(method):
    vectors = semantic.semantic_embeddings(two_kinds_of_week(6), 8, method)
    similarity = vectors @ vectors.T
    assert min(similarity[:6, :6].min(), similarity[6:, 6:].min()) > similarity[:6, 6:].max()


def test_many_regions_are_compared_with_near_candidates_only():
    pairs, distances = semantic.week_distances(two_kinds_of_week(520))
    assert len(distances) <= 1040 * semantic.CANDIDATES
    assert np.array_equal(np.unique(pairs), np.arange(1040))
    assert ((pairs < 520).sum(1) != 1).all()


@pytest.mark.parametrize("regions", [1, 3])
def test_an_empty_city_has_finite_vectors(regions):
    assert np.isfinite(semantic.semantic_embeddings(np.zeros((regions, 168)), 4)).all()
