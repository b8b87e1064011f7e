import json

import numpy as np
import pandas as pd
import pytest

from keras_st import DataWarning, InputError, read_demand

TIMES = pd.date_range("2024-03-13", periods=72, freq="1h")
COUNTS = np.random.default_rng(0).poisson(3, (72, 3))
LONG = pd.DataFrame({"hour": TIMES.repeat(3), "zone": [4, 8, 15] * 72, "trips": COUNTS.ravel()})


def test_a_long_table_keeps_its_step_and_omitted_rows_are_zero():
    demand = read_demand(LONG[LONG["trips"] > 0].sample(frac=1, random_state=0))
    np.testing.assert_array_equal(demand.counts[..., 0], COUNTS)
    assert (demand.step, demand.observed.all()) == (pd.Timedelta("1h"), True)
    np.testing.assert_array_equal(read_demand(LONG, "1D").counts[..., 0], COUNTS.reshape(3, 24, 3).sum(1))
    with pytest.raises(InputError, match="step='60min'"):
        read_demand(LONG, "30min")


def test_a_day_of_zeros_is_known_and_a_day_of_blanks_is_not():
    second_day = LONG["hour"].dt.day == 14
    assert read_demand(LONG.assign(trips=LONG["trips"].mask(second_day, 0))).observed.all()
    with pytest.warns(DataWarning, match="72 dropped: count missing"):
        demand = read_demand(LONG.assign(trips=LONG["trips"].mask(second_day)))
    np.testing.assert_array_equal(demand.observed, TIMES.day != 14)


def test_several_columns_of_counts_are_channels():
    demand = read_demand(LONG.assign(bikes=2 * LONG["trips"]), columns={"count": ["bikes", "trips"]})
    assert demand.channels == ("bikes", "trips")
    np.testing.assert_array_equal(demand.counts, np.stack([2 * COUNTS, COUNTS], 2))


def test_counts_under_an_unknown_name_are_not_read_as_single_trips():
    table = LONG.rename(columns={"trips": "fahrten"})
    with pytest.raises(InputError, match="'count': 'fahrten'"):
        read_demand(table)
    assert read_demand(table, columns={"count": "fahrten"}).counts.sum() == COUNTS.sum()
    assert read_demand(table, columns={"count": None}).counts.sum() == len(table)


def test_repeated_keys_are_added_with_a_warning():
    with pytest.warns(DataWarning, match="added up"):
        assert read_demand(pd.concat([LONG, LONG])).counts.sum() == 2 * COUNTS.sum()


@pytest.mark.parametrize("layout", ["from the south", "from the north", "rows run east", "no geo"])
def test_a_libcity_grid_is_turned_by_its_polygons(tmp_path, layout):
    values = np.random.default_rng(0).poisson(5, (72, 2, 3, 2))
    cells, states = [], []
    for y, x in np.ndindex(2, 3):
        row, col = {"from the north": (1 - y, x), "rows run east": (x, y)}.get(layout, (y, x))
        ring = [
            [10 + (x + dx) / 100, 50 + (y + dy) / 100] for dx, dy in ((0, 0), (1, 0), (1, 1), (0, 1), (0, 0))
        ]
        cells.append(
            {
                "geo_id": len(cells),
                "type": "Polygon",
                "coordinates": json.dumps([ring]),
                "row_id": row,
                "column_id": col,
            }
        )
        fixed = {
            "dyna_id": None,
            "type": "state",
            "time": TIMES.strftime("%FT%TZ"),
            "row_id": row,
            "column_id": col,
        }
        states.append(
            pd.DataFrame(fixed | {"inflow": values[:, y, x, 0], "outflow": values[:, y, x, 1], "other": 1})
        )
    pd.concat(states).sample(frac=1, random_state=0).to_csv(tmp_path / "CITY.grid", index=False)
    (tmp_path / "config.json").write_text(json.dumps({"info": {"data_col": ["inflow", "outflow"]}}))
    if layout != "no geo":
        pd.DataFrame(cells).to_csv(tmp_path / "CITY.geo", index=False)
    for source in (tmp_path, tmp_path / "CITY.grid"):
        demand = read_demand(source, timezone="Asia/Shanghai")
        np.testing.assert_array_equal(demand.values, values)
        assert (demand.start, demand.channels) == (TIMES[0], ("inflow", "outflow"))
        assert demand.layout.bounds == (None if layout == "no geo" else pytest.approx((10, 50, 10.03, 50.02)))


def test_libcity_states_of_places(tmp_path):
    states = {
        "dyna_id": 0,
        "type": "state",
        "time": LONG["hour"].dt.strftime("%FT%TZ"),
        "entity_id": LONG["zone"],
    }
    pd.DataFrame(states | {"flow": LONG["trips"]}).to_csv(tmp_path / "CITY.dyna", index=False)
    places = {"geo_id": [15, 8, 4], "type": "Point", "coordinates": ["[10.1,50.1]", "[10.2,50.2]", "[]"]}
    pd.DataFrame(places).to_csv(tmp_path / "CITY.geo", index=False)
    demand = read_demand(tmp_path)
    np.testing.assert_array_equal(demand.counts[..., 0], COUNTS[:, ::-1])
    np.testing.assert_array_equal(demand.regions["lat"], [50.1, 50.2, np.nan])
