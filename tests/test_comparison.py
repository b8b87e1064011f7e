import numpy as np
import pandas as pd
import pytest

import keras_st as kst
from keras_st.data.demand.sample import sample_demand

DEMAND = sample_demand(days=21, shape=(2, 2))
SINCE = "2024-03-19"


def test_rows_equal_separate_fits():
    table = kst.compare(
        {"ha": {}, "daily": {"model": "ha", "period": "day"}, "naive": "last"}, DEMAND, SINCE, min_actual=5
    )
    alone = kst.fit("ha", DEMAND.until(SINCE), period="day").evaluate(DEMAND, SINCE, min_actual=5).metrics
    assert table.index.tolist() == ["ha", "daily", "naive"]
    assert table.loc["daily", list(alone)].to_dict() == pytest.approx(alone)
    np.testing.assert_allclose(table["skill"], 1 - table["rmse"] / table.loc["ha", "rmse"])


def test_folds_refit_and_score_each_target_once():
    origins = ["2024-03-19", "2024-03-21", "2024-03-23", "2024-03-25"]
    frames = [
        kst.fit("ha", DEMAND.until(origins[i])).evaluate(DEMAND.until(origins[i + 1])).frame for i in range(3)
    ]
    errors = pd.concat(frames).eval("actual - predicted")
    assert kst.compare(["ha"], DEMAND, SINCE, folds=3).loc["ha", "mae"] == pytest.approx(errors.abs().mean())


def test_one_failure_loses_no_other_row():
    with pytest.warns(kst.DataWarning, match="broken failed"):
        table = kst.compare({"broken": {"model": "ha", "period": "year"}, "last": {}}, DEMAND, SINCE, seeds=2)
    assert "Unknown period 'year'" in table.loc["broken", "error"]
    assert table.loc["last", "rmse"] > 0 == table.loc["last", "rmse_std"]


@pytest.mark.parametrize(
    ("models", "options", "message"),
    [
        (["ha", "dmvts"], {}, "Did you mean 'dmvst'"),
        (["ha"], {"horizn": 2}, "Unknown ha option"),
        (["ha", "deepmove"], {}, "one task"),
        ("ha", {}, "list of names"),
        (["ha"], {"folds": 1000}, "too short"),
    ],
)
def test_mistakes_are_refused_before_any_fit(models, options, message):
    with pytest.raises(kst.InputError, match=message):
        kst.compare(models, DEMAND, SINCE, **options)
