import os
import subprocess
import sys

import pytest

import keras_st as kst
from keras_st import zoo
from keras_st.backend import keras
from keras_st.data.demand.sample import sample_demand

DEMAND = sample_demand(days=9, shape=(2, 2))


def run_python(code, **environment):
    done = subprocess.run(
        [sys.executable, "-c", code], capture_output=True, text=True, env=os.environ | environment
    )
    assert done.returncode == 0, done.stderr
    return done


@pytest.fixture
def own_zoo(monkeypatch):
    monkeypatch.setattr(zoo, "ZOO", dict(zoo.ZOO))


def small_network(profile, *, units=4):
    inputs = profile.inputs()
    features = kst.layers.SeasonalFeatures.of(profile)(inputs).targets
    hidden = keras.layers.Dense(units, "relu", name="hidden")(features)
    return keras.Model(inputs, keras.layers.Dense(1, "softplus")(hidden))


def test_a_registered_network_fits_exports_and_loads_without_its_builder(own_zoo, tmp_path):
    kst.register("mine", small_network, like="dmvst", epochs=1)
    assert "mine" in kst.list_models()["name"].tolist()
    predictor = kst.fit("mine", DEMAND, units=3, verbose=0)
    assert predictor.model.get_layer("hidden").units == 3
    assert (predictor.export(tmp_path) / "saved_model.pb").is_file()
    predictor.save(tmp_path / "mine.kst")
    del zoo.ZOO["mine"]
    assert kst.load(tmp_path / "mine.kst").predict(DEMAND).equals(predictor.predict(DEMAND))


def test_a_model_with_a_lambda_is_not_saved(own_zoo, tmp_path):
    def with_code(profile):
        model = small_network(profile)
        return keras.Model(model.input, keras.layers.Lambda(lambda x: x + 1)(model.output))

    kst.register("code", with_code, like="dmvst", epochs=1)
    with pytest.raises(kst.InputError, match="holds no code"):
        kst.fit("code", DEMAND, validation=0, verbose=0).save(tmp_path / "code.kst")


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: kst.build("DMVST"), "Did you mean 'dmvst'"),
        (lambda: kst.build("dmvst", lstm_unit=8), "Did you mean 'lstm_units'"),
        (lambda: kst.build("dmvst", preset="papr"), "Did you mean 'paper'"),
        (lambda: kst.build("dmvst", history=0), "history must be"),
        (lambda: kst.build("dmvst", patch_size=4), "must be odd"),
        (lambda: kst.fit("dmvst", DEMAND, epochs=0), "epochs must be"),
        (lambda: kst.fit("dmvst", "trips.csv"), "Use read_demand"),
        (lambda: kst.fit("ha", DEMAND, source=DEMAND), "cannot learn from source="),
        (lambda: kst.register("dmvst", small_network, like="dmvst"), "built-in"),
    ],
)
def test_mistakes_name_their_mend(call, message):
    with pytest.raises(kst.InputError, match=message):
        call()


def test_reading_and_baselines_do_not_import_tensorflow():
    run_python(
        """
import sys
from tempfile import TemporaryDirectory
import keras_st as kst
from keras_st.cli import make_parser
make_parser().format_help()
assert "pandas" not in sys.modules
from keras_st.data.demand.sample import sample_trips
demand = kst.read_demand(sample_trips(days=2))
for name in ("ha", "ridge", "lightgbm"):
    with TemporaryDirectory() as folder:
        kst.fit(name, demand, epochs=2, verbose=0).save(f"{folder}/city.kst")
        kst.load(f"{folder}/city.kst").predict(demand, horizon=2)
kst.list_models(), kst.read_visits, kst.read_routes, kst.Client
assert not {"tensorflow", "keras"} & set(sys.modules)
"""
    )


def test_building_a_model_prints_nothing():
    done = run_python("import keras_st; keras_st.build('dmvst')", TF_ENABLE_ONEDNN_OPTS="1")
    assert done.stdout + done.stderr == ""
