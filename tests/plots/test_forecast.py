import json

import numpy as np
import pandas as pd
import pytest
import shapely

import keras_st as kst
from keras_st.plots.forecast import plot_forecast, write_forecast

pytestmark = pytest.mark.xdist_group("browser")

HOSTILE = "</script><img src=x onerror=hacked=1>$$x$$"
HOURS = np.arange(8 * 24)[:, None] % 24
# At hour h, the four cells count h, 2h, 3h and 4h.
GRID = kst.Demand.from_array(
    (HOURS * [1, 2, 3, 4]).reshape(-1, 2, 2), "2024-03-04", "1h", bounds=(10, 50, 12, 51)
)
DOCKS = pd.DataFrame({"id": ["a", HOSTILE, "lost"], "lat": [50, 50.01, None], "lon": [10, 10.01, None]})
STATIONS = kst.Demand.from_array((HOURS * [1, 5, 2])[..., None], "2024-03-04", "1h", regions=DOCKS)
MODEL = "Bokeh.documents[0].get_model_by_name"


def forecast_of(demand):
    return kst.fit("ha", demand, period="day").predict(demand, 4, level=90)


def test_the_picture_shows_the_total_or_one_step():
    def drawn(**options):
        return plot_forecast(forecast_of(GRID), GRID, **options).collections[0].get_array().ravel()

    np.testing.assert_allclose(drawn(), [6, 12, 18, 24])
    np.testing.assert_allclose(drawn(time="2024-03-12 02:30"), [2, 4, 6, 8])


def test_geojson_has_each_cell_with_its_series(tmp_path):
    write_forecast(forecast_of(GRID), GRID, path := tmp_path / "map.geojson")
    collection = json.loads(path.read_text())
    north_east = collection["features"][3]
    assert shapely.geometry.shape(north_east["geometry"]).equals(shapely.box(11, 50.5, 12, 51))
    assert north_east["properties"]["pickups_forecast"] == pytest.approx([0, 4, 8, 12])
    assert collection["times"][1] == "2024-03-12T01:00:00"


def test_a_station_with_no_position_has_no_geometry(tmp_path):
    write_forecast(forecast_of(STATIONS), STATIONS, path := tmp_path / "map.geojson")
    features = json.loads(path.read_text())["features"]
    assert [each["geometry"] and each["geometry"]["coordinates"] for each in features[::2]] == [
        [10, 50],
        None,
    ]


def opened(browse, demand, tmp_path):
    write_forecast(forecast_of(demand), demand, path := tmp_path / "map.html")
    page = browse(path)
    page.wait_for_function(f"Bokeh.documents[0] && {MODEL}('series').data.time.length > 0")
    return page


def test_offline_a_click_shows_a_cells_series_and_the_slider_its_step(browse, tmp_path):
    page = opened(browse, GRID, tmp_path)
    assert page.evaluate(f"{MODEL}('chart').title.text") == "Region 3: pickups"
    page.mouse.click(330, 380)
    page.wait_for_function(f"{MODEL}('region').value == '0'")
    series = page.evaluate(f"{MODEL}('series').data")
    assert (series["history"][-6:-4], series["forecast"][-4:]) == ([22, 23], pytest.approx([0, 1, 2, 3]))
    page.get_by_role("slider").press("End")
    page.wait_for_function(f"{MODEL}('time').title.endsWith('03:00')")
    assert page.evaluate(f"{MODEL}('redraw').args.places[0].data.value") == pytest.approx([3, 6, 9, 12])


def test_an_id_stays_text(browse, tmp_path):
    page = opened(browse, STATIONS, tmp_path)
    assert page.evaluate(f"{MODEL}('chart').title.text") == f"Region {HOSTILE}: pickups"
    assert page.evaluate("typeof hacked") == "undefined"
    assert not page.locator("img").count()


def test_mistakes_are_named(tmp_path):
    with pytest.raises(kst.InputError, match="none of the forecast's regions"):
        write_forecast(forecast_of(GRID), STATIONS, tmp_path / "map.html")
    with pytest.raises(kst.InputError, match="the Demand that they follow"):
        plot_forecast(forecast_of(GRID))
    with pytest.raises(kst.InputError, match="not in the forecast"):
        plot_forecast(forecast_of(GRID), GRID, time="2024-03-01")


def test_the_report_shows_skill_and_bias_and_keeps_ids_as_text(browse, tmp_path):
    # Counts double on the last day. Repeating the last hour then misses by less than the mean does.
    counts = STATIONS.counts * np.where(np.arange(len(STATIONS)) < 7 * 24, 1, 2)[:, None, None]
    demand = kst.Demand.from_array(counts, "2024-03-04", "1h", regions=DOCKS)
    results = [
        kst.fit(name, demand.until("2024-03-11")).evaluate(demand, level=90) for name in ("last", "ha")
    ]
    results[0].report(path := tmp_path / "report.html")
    page = browse(path)
    page.wait_for_function("Bokeh.documents[0]?.is_idle")
    skill = 100 * (1 - results[0].metrics["rmse"] / results[1].metrics["rmse"])
    assert page.inner_text("#skill") == f"{skill:.1f}%"
    assert page.inner_text("#bias") == f"{results[0].metrics['bias']:+.1f}%"
    assert page.locator("#regions td").first.inner_text() == HOSTILE
    assert page.locator("canvas").count() >= 3
    assert not page.locator("img").count()
