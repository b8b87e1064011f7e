import sys
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from matplotlib import pyplot

import keras_st as kst

SINCE = "2024-03-12"
FORMULA = r"$\nonsense_$"


@pytest.fixture(scope="module")
def city():
    return kst.datasets.sample_demand(days=10, shape=(3, 2))


@pytest.fixture(scope="module")
def result(city):
    return kst.fit("last", city.until(SINCE), verbose=0).evaluate(city, level=90)


@pytest.fixture(scope="module")
def errors(city):
    """The absolute errors of the last value, `[day, hour, half, region]`."""
    return np.abs(np.diff(city.counts[..., 0], axis=0))[-96:].reshape(2, 24, 2, -1)


def with_regions(demand, **columns):
    regions = demand.regions.assign(**columns)
    return replace(demand, layout=replace(demand.layout, regions=regions, grid=False, bounds=None))


def test_a_grid_is_drawn_in_its_bounds_without_its_unknown_steps():
    values = [[[1, 2], [3, 4]], [[3, 4], [5, 6]], [[9, 9], [9, 9]]]
    demand = kst.Demand.from_array(values, "2024-01-01", observed=[1, 1, 0], bounds=(10, 59, 12, 61))
    ax = demand.plot()
    (mesh,) = ax.collections
    assert mesh.get_array().tolist() == [[2, 3], [4, 5]]
    assert mesh.get_coordinates()[[0, -1], [0, -1]].tolist() == [[10, 59], [12, 61]]
    assert ax.get_aspect() == pytest.approx(2)


def test_a_grid_without_bounds_is_drawn_by_row_and_column():
    ax = kst.Demand.from_array(np.ones((2, 3, 4)), "2024-01-01").plot()
    assert (ax.get_xlabel(), ax.get_xlim(), ax.get_ylim()) == ("Column", (-0.5, 3.5), (-0.5, 2.5))


def test_stations_keep_their_values(city):
    (dots,) = with_regions(city).plot().collections
    busiest = city.counts.mean(0).argmax()
    assert dots.get_offsets()[-1].tolist() == city.regions.loc[busiest, ["lon", "lat"]].tolist()
    assert dots.get_array()[-1] == pytest.approx(city.counts.mean(0).max())


def test_zones_without_an_area_are_left_out(city):
    shapes = [None, "POINT (10 50)", *["POLYGON ((10 50, 10.1 50, 10 50.1, 10 50))"] * 4]
    (zones,) = with_regions(city, geometry=shapes).plot().collections
    np.testing.assert_allclose(zones.get_array(), city.counts.mean(0)[2:, 0], rtol=1e-5)


def test_ids_are_plain_text_and_regions_with_no_position_get_bars(city):
    named = with_regions(city, id=[f"{FORMULA}{n}" for n in range(6)], lat=np.nan, lon=np.nan)
    assert named.plot().patches[-1].get_width() == pytest.approx(city.counts.mean(0).max())
    scored = kst.fit("last", named.until(SINCE), verbose=0).evaluate(named)
    assert "nonsense" in scored.plot().get_title()
    for ax in (scored.plot("hours"), scored.plot("map"), scored.plot("by", key="region")):
        assert any("nonsense" in text.get_text() for text in ax.get_xticklabels() + ax.get_yticklabels())


def test_the_forecast_is_drawn_against_the_actual_on_the_given_axes(city, result):
    _, ax = pyplot.subplots()
    assert result.plot(region="3", ax=ax) is ax
    actual, forecast = (line.get_ydata().tolist() for line in ax.lines)
    assert (actual, forecast) == (city.counts[-96:, 3, 0].tolist(), city.counts[-97:-1, 3, 0].tolist())
    assert ax.collections[0].get_label().startswith("interval")


def test_overlapping_forecasts_show_the_furthest_ahead(city, result):
    ax = result.predictor.evaluate(city, horizon=4).plot(region=3)
    assert ax.lines[1].get_ydata()[3:].tolist() == city.counts[-97:-4, 3, 0].tolist()


def test_errors_by_region_and_by_hour(city, result, errors):
    by_region = result.plot("map", metric="mae").collections[0].get_array()
    np.testing.assert_allclose(by_region.ravel(), errors.mean((0, 1, 2)), rtol=1e-5)
    by_hour = [bar.get_height() for bar in result.plot("by", metric="mae").patches]
    np.testing.assert_allclose(by_hour, errors.mean((0, 2, 3)), rtol=1e-5)
    both = result.plot("hours", metric="mae", top=2).images[0].get_array()
    busiest = np.argsort(-city.counts[-96:, :, 0].sum(0))[:2]
    np.testing.assert_allclose(both, errors.mean((0, 2)).T[busiest], rtol=1e-5)


def test_a_regions_twin_is_the_most_similar_and_each_stage_is_drawn(city):
    values = city.values.copy()
    values[:, 0, 0] = values[:, 2, 1] = 9 * values[:, 2, 0]
    twins = kst.Demand.from_array(values, city.start)
    predictor = kst.fit("dmvst", twins, epochs=2, epoch_targets=100, refit=0.5, spatial=None, verbose=0)
    marks = {text.get_text(): tuple(text.xy) for text in predictor.plot("similar", region=0, top=1).texts}
    assert marks == {"★": (0, 0), "1": (1, 2)}

    ax, history = predictor.plot(), predictor.history
    assert [text.get_text() for text in ax.texts] == ["fit", "refit"]
    drawn = pd.concat(pd.Series(*line.get_data()[::-1]) for line in ax.lines if line.get_marker() == "o")
    assert drawn.to_dict() == history["loss"].to_dict()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"kind": "mpa"}, "Did you mean 'map'"),
        ({"regoin": 1}, "Did you mean 'region'"),
        ({"region": 99}, "no region 99"),
        ({"channel": "dropoffs"}, "Choose from: pickups"),
        ({"kind": "by", "metric": "mrr"}, "Unknown metric"),
    ],
)
def test_a_bad_option_is_named_and_leaves_no_empty_figure(result, options, message):
    with pytest.raises(kst.InputError, match=message):
        result.plot(**options)
    assert not pyplot.get_fignums()


def test_a_model_without_epochs_has_no_curve(result):
    with pytest.raises(kst.InputError, match="no training curve"):
        result.predictor.plot()


def test_without_matplotlib_the_extra_is_named(city, monkeypatch):
    with monkeypatch.context() as patch, pytest.raises(kst.InputError, match=r"\.\[plot\]"):
        patch.setitem(sys.modules, "matplotlib", None)
        city.plot()
