import numpy as np

from keras_st.backend import keras
from keras_st.layers.base import Table
from keras_st.training.warm_start import warm_start


def network(words, table):
    ids = keras.Input((), dtype="int32")
    head = keras.Sequential([keras.Input((2,)), keras.layers.Dense(2, name="inner")], name="head")
    embedded = keras.layers.Embedding(words, 2, name="words")(ids)
    return keras.Model(ids, head(embedded) + Table.of(np.full((words, 2), table), name="table")(ids))


def test_weights_carry_over_while_new_rows_and_fitted_tables_stay():
    old, new = network(3, 1.0), network(5, 2.0)
    fresh = new.get_layer("words").get_weights()[0]
    warm_start(old, new)
    words = new.get_layer("words").get_weights()[0]
    np.testing.assert_array_equal(words, np.vstack([old.get_layer("words").get_weights()[0], fresh[3:]]))
    np.testing.assert_array_equal(
        new.get_layer("head").get_weights()[0], old.get_layer("head").get_weights()[0]
    )
    assert (new.get_layer("table").get_weights()[0] == 2).all()
