import numpy as np
import pytest

import keras_st as kst
from keras_st import zoo
from keras_st.auto import _member_config, blend_weights
from keras_st.data.demand.sample import sample_demand

DEMAND = sample_demand(days=12, shape=(3, 3))
TRAIN = DEMAND.until("2024-03-15")


def test_independent_errors_are_weighted_by_their_precision_and_halfway_to_equal():
    errors = np.array([[1.0, 0], [0, 2]])
    np.testing.assert_allclose(blend_weights(errors), [(0.8 + 0.5) / 2, (0.2 + 0.5) / 2])


@pytest.mark.parametrize("rows", [0, 5])
def test_without_errors_the_weights_are_equal(rows):
    np.testing.assert_array_equal(blend_weights(np.zeros((rows, 4))), 0.25)


def test_the_blend_is_the_weighted_mean_of_its_members_each_refitted():
    blend = kst.fit("auto", TRAIN, members=["ha", "last"], verbose=0)
    weights = blend.estimator.weights
    assert weights.sum() == pytest.approx(1)
    assert weights[0] != weights[1]
    alone = [kst.fit(name, TRAIN, validation=0).predict(DEMAND)["forecast"] for name in ("ha", "last")]
    np.testing.assert_allclose(blend.predict(DEMAND)["forecast"], weights @ alone, rtol=1e-5)


def test_epochs_and_rate_scale_each_members_own_and_other_options_pass_as_given():
    usual = zoo.find("auto").resolve().recipe
    options = {"epochs": 2 * usual.epochs, "learning_rate": usual.learning_rate / 4, "epoch_targets": 99}
    member = {"model": "lightgbm", "epochs": 50, "learning_rate": 0.2}
    recipe = _member_config(zoo.find("auto").resolve(given=options), member).recipe
    assert (recipe.epochs, recipe.learning_rate, recipe.epoch_targets) == (100, pytest.approx(0.05), 99)


def test_the_blend_reads_what_dmvst_reads():
    assert zoo.find("auto").resolve().task_options == zoo.find("dmvst").resolve().task_options


@pytest.mark.parametrize(
    ("members", "message"),
    [
        ("ha", "must be a list"),
        ([], "must be a list"),
        (["auto"], "Unknown member"),
        (["lightgmb"], "Did you mean 'lightgbm'"),
        ([{"model": "ridge", "history": 3}], "Give history= to 'auto'"),
        ([{"model": "ridge", "alpa": 3}], "Did you mean 'alpha'"),
    ],
)
def test_bad_members_are_refused(members, message):
    with pytest.raises(kst.InputError, match=message):
        kst.fit("auto", TRAIN, members=members)
