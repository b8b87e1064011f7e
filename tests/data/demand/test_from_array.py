import numpy as np
import pandas as pd
import pytest

from keras_st import Demand, InputError

TABLE = pd.DataFrame({"id": ["c", "a", "b"], "lat": [60.2, 60.0, 60.1], "lon": [10.0, 10.1, 10.2]})


@pytest.mark.parametrize("table", [TABLE, TABLE[["id"]], pd.DataFrame({"id": [7, 0, 3]})])
def test_regions_keep_the_order_of_their_table(table):
    values = np.arange(12).reshape(2, 3, 2)
    demand = Demand.from_array(values, "2024-03-04", "1h", regions=table)
    assert not demand.layout.grid
    assert demand.regions[table.columns].to_dict("list") == table.to_dict("list")
    np.testing.assert_array_equal(demand.counts, values)
    assert Demand.from_array(values[..., 0], "2024-03-04", regions=table).channels == ("pickups",)


def test_nan_is_an_unknown_count():
    values = np.array([[1, np.nan, 3], [np.nan] * 3, [4, 5, 6]])
    demand = Demand.from_array(values, "2024-03-04", regions=TABLE)
    assert demand.observed.tolist() == [True, False, True]
    np.testing.assert_array_equal(demand.known, ~np.isnan(values))
    np.testing.assert_array_equal(demand.counts[..., 0], np.nan_to_num(values))


@pytest.mark.parametrize(
    ("values", "options", "message"),
    [
        ([[[1e39]]], {}, r"is 1e\+39"),
        ([[[10**400]]], {}, "array of numbers"),
        ([[[np.inf]]], {}, "is inf"),
        ([[[-1]]], {}, "is -1"),
        ([[["many"]]], {}, "array of numbers"),
        (np.ones((2, 3)), {}, "with regions="),
        (np.ones((2, 4)), {"regions": TABLE}, "3 distinct ids, but values has 4"),
        (np.ones((2, 3)), {"regions": TABLE.assign(id=["a", "a", "b"])}, "2 distinct ids"),
        (np.ones((2, 3)), {"regions": TABLE, "bounds": (10, 59, 12, 61)}, "bounds="),
    ],
)
def test_bad_arrays_are_refused(values, options, message):
    with pytest.raises(InputError, match=message):
        Demand.from_array(values, "2024-03-04", **options)
