import numpy as np
import pytest
from scipy.spatial.distance import cdist, pdist

from keras_st.layers.mmd import AlignDomains, MMDLoss, pooling
from tests.layers.checks import assert_round_trips


def plain_mmd(source, target):
    source, target = (part.reshape(len(part), -1) for part in (source, target))
    bandwidth = pdist(np.vstack([source, target]), "sqeuclidean").mean()

    def kernel(distances):
        return sum(np.exp(-(distances**2) / (c * bandwidth)) for c in (0.25, 0.5, 1, 2, 4)).mean()

    return kernel(pdist(source)) + kernel(pdist(target)) - 2 * kernel(cdist(source, target))


@pytest.mark.parametrize("seed", range(4))
def test_equals_the_sum_over_pairs(seed):
    rng = np.random.default_rng(seed)
    source, target = (rng.normal(100 + seed * side, size=(rng.integers(2, 9), 3, 4)) for side in (0, 1))
    assert float(MMDLoss()(source, target)) == pytest.approx(plain_mmd(source, target), abs=1e-4)


def test_identical_features_give_zero_and_a_finite_gradient():
    import tensorflow as tf

    dead = tf.Variable(tf.zeros((4, 6)))
    with tf.GradientTape() as tape:
        loss = MMDLoss()(dead, dead)
    assert float(loss) == 0
    assert np.isfinite(tape.gradient(loss, dead)).all()


def test_one_sample_gives_zero():
    assert float(MMDLoss()(np.zeros((1, 3)), np.eye(3))) == 0


def test_pooling_shares_a_cell_between_the_spans_it_lies_in():
    np.testing.assert_allclose(pooling(3, 2), [[2 / 3, 1 / 3, 0], [0, 1 / 3, 2 / 3]], atol=1e-6)
    np.testing.assert_array_equal(pooling(1, 2), [[1], [1]])


def test_grids_of_other_sizes_are_aligned_in_training_only():
    rng = np.random.default_rng(0)
    source, target = (rng.normal(size=(3, 1, *grid, 2)).astype(np.float32) for grid in ((4, 2), (2, 6)))
    layer, forecast = AlignDomains(0.3, size=2), np.ones((3, 1), np.float32)
    layer(forecast, [source], [target], training=True)
    pooled = source.reshape(3, 2, 2, 2, 2).mean(2), target.reshape(3, 2, 2, 3, 2).mean(3)
    assert float(layer.losses[0]) == pytest.approx(0.3 * plain_mmd(*pooled), abs=1e-5)
    layer(forecast, [source], [target])
    assert not layer.losses
    assert_round_trips(layer, forecast, [source], [target])


def test_features_near_zero_are_pulled_more_gently_not_harder():
    import tensorflow as tf

    source = np.random.default_rng(0).normal(size=(4, 1, 2, 2, 2)).astype(np.float32)

    def pull(scale):
        features, layer = tf.Variable(scale * source), AlignDomains(1.0, size=2)
        with tf.GradientTape() as tape:
            layer(np.ones((4, 1), np.float32), [features], [scale * (source + 1)], training=True)
        return np.abs(tape.gradient(layer.losses[0], features)).max()

    assert 0 < pull(1e-4) < pull(1.0) / 10
