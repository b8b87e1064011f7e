import shutil
import socket

import pandas as pd
import pytest

import keras_st as kst
from keras_st.data.demand.sample import sample_demand

pytestmark = pytest.mark.xdist_group("serving")


@pytest.fixture(scope="module")
def old(exported):
    return exported("dmvst")


@pytest.fixture(scope="module")
def new(old, tmp_path_factory):
    """A model of the same city that reads other lags and no weather, and its version folder."""
    city = sample_demand(days=16, shape=(3, 4))
    predictor = kst.fit("dmvst", city, epochs=1, epoch_targets=200, history=3, spatial=None, verbose=0)
    return predictor, predictor.export(tmp_path_factory.mktemp("new"))


def test_a_version_swap_in_mid_forecast_starts_it_over(embedded, old, new):
    shutil.copytree(old.folder, embedded.folder / "city/1")
    embedded.wait_for("city", 1)
    asked = []

    class Swapping(kst.Client):
        def _ask(self, path, *arguments):
            asked.append(path[-1])
            if len(asked) == 2:
                shutil.copytree(new[1], embedded.folder / "city/2")
                embedded.wait_for("city", 2)
            return super()._ask(path, *arguments)

    with pytest.warns(kst.DataWarning, match="No weather forecast"):
        found = Swapping(embedded.url, "city").predict(old.case.data, horizon=3, level=80)
    assert asked == list("11222")
    pd.testing.assert_frame_equal(found, new[0].predict(old.case.data, horizon=3, level=80), rtol=1e-4)
    with pytest.raises(kst.InputError, match="Servable not found"):
        kst.Client(embedded.url, "city", version=1).predict(old.case.data)


def test_another_model_under_the_same_version_is_noticed(embedded, old, new):
    for name, folder in {"first": old.folder, "second": new[1]}.items():
        shutil.copytree(folder, embedded.folder / name / "1")
        embedded.wait_for(name, 1)
    client = kst.Client(embedded.url.removeprefix("http://") + "/", "first")
    assert client.layout.to_json() == old.predictor.layout.to_json()
    client.name = "second"
    pd.testing.assert_frame_equal(client.predict(old.case.data), new[0].predict(old.case.data), rtol=1e-4)


def test_an_unknown_model_and_a_broken_one_are_named(embedded):
    with pytest.raises(kst.InputError, match="Could not find any versions of model nope"):
        kst.Client(embedded.url, "nope").predict(None)
    (embedded.folder / "empty/1").mkdir(parents=True)
    embedded.wait_for("empty", 1, "END")
    with pytest.raises(ConnectionError, match=r"No version of 'empty' is available .* 1 is END"):
        kst.Client(embedded.url, "empty").predict(None)


def test_a_server_that_is_down_is_a_connection_error():
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        with pytest.raises(ConnectionError, match="No answer from"):
            kst.Client(f"127.0.0.1:{unused.getsockname()[1]}", "any").predict(None)
