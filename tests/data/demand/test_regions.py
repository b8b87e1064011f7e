import numpy as np
import pandas as pd
import pytest

from keras_st import DataWarning, InputError, read_demand
from keras_st.data.demand.layout import Layout
from keras_st.data.demand.raster import with_raster

TRIPS = pd.DataFrame(
    {
        "time": "2024-03-13 08:00",
        "station_id": ["007", "007", "007", "7", "5.10"],
        "lat": [40.7, 40.7002, 41.5, 40.7003, 40.75],
        "lon": [-74.0, -74.0, -74.0, -74.0, -73.95],
    }
)
ZONES = {"A": (-74.01, 40.69, -73.99, 40.71), "B": (-73.96, 40.74, -73.94, 40.76)}


def totals(demand):
    return dict(zip(demand.regions["id"], demand.counts[..., 0].sum(0), strict=True))


def test_own_stations_sit_at_their_median_and_keep_their_ids():
    demand = read_demand(TRIPS, regions="stations")
    assert totals(demand) == {"5.10": 1, "007": 3, "7": 1}
    assert demand.regions["lat"].tolist() == [40.75, 40.7002, 40.7003]
    assert (demand.values > 0).sum() == 3


def test_ids_need_no_geometry():
    demand = read_demand(TRIPS[["time"]].assign(PULocationID=[10, 2, 2, 132, 2]))
    assert totals(demand) == {2: 3, 10: 1, 132: 1}
    assert Layout.from_json(demand.layout.to_json()).regions.equals(demand.regions)


def test_a_station_table_matches_by_id_or_else_by_distance():
    stations = pd.DataFrame({"id": ["7", "007", "new"], "lat": [40.7003, 40.7, None], "lon": -74.0})
    demand = read_demand(TRIPS, regions=stations)
    assert totals(demand) == {"7": 1, "007": 3, "new": 0}
    assert "not among the regions: 5.10" in repr(demand.report)
    with pytest.warns(DataWarning, match="2 dropped: no station within 100 m"):
        assert totals(read_demand(TRIPS.drop(columns="station_id"), regions=stations)) == {
            "7": 2,
            "007": 1,
            "new": 0,
        }


def test_like_appends_new_stations_and_keeps_absent_ones():
    before = read_demand(TRIPS[:4], regions="stations")
    after = read_demand(TRIPS[3:], like=before)
    assert list(totals(after).items()) == [("007", 0), ("7", 1), ("5.10", 1)]
    assert after.regions[:2].equals(before.regions)
    assert after.regions.loc[2, ["lat", "lon"]].tolist() == [40.75, -73.95]
    assert not after.regions.duplicated(["row", "col"]).any()


@pytest.mark.filterwarnings("ignore:Many rows")
def test_like_leaves_out_the_ids_that_its_station_table_did():
    before = read_demand(TRIPS[:4], regions=pd.DataFrame({"id": ["007"]}))
    assert totals(read_demand(TRIPS, like=before)) == {"007": 3, "5.10": 1}


def test_like_refuses_a_file_that_knows_none_of_its_stations():
    before = read_demand(TRIPS[["time"]].assign(station=["007", "007", "008", "008", "009"]))
    with pytest.raises(InputError, match="Its ids are like Quay"):
        read_demand(TRIPS[["time"]][:3].assign(station=["Quay", "Quay", "Park"]), like=before)
    resaved = read_demand(TRIPS[["time"]][:3].assign(station=[7, 7, 9]), like=before)
    assert totals(resaved) == {"007": 2, "008": 0, "009": 1}


def test_an_id_that_lost_its_zero_is_the_same_station():
    trips = pd.concat([TRIPS, TRIPS[4:].assign(station_id="5.1")])
    demand = read_demand(trips, regions="stations")
    assert totals(demand)["5.10"] == 2
    assert totals(read_demand(trips[5:], like=demand)) == {"5.10": 1, "007": 0, "7": 0}
    apart = pd.concat([TRIPS, TRIPS[4:].assign(station_id="5.1", lat=40.76)])
    for options in ({"regions": "stations"}, {"like": demand}):
        assert totals(read_demand(apart, **options)) == {"5.1": 1, "5.10": 1, "007": 3, "7": 1}


def test_ends_of_two_kinds_that_nothing_links_are_refused():
    trips = {"start_time": "2024-03-13 08:00", "end_time": "2024-03-13 08:09", "start_station_id": [1, 2]}
    with pytest.raises(InputError, match="nothing links"):
        read_demand(pd.DataFrame(trips | {"end_station_name": ["Quay", "Park"]}))


def test_positions_under_a_metre_apart_are_one_dock():
    places = [(40.7003, -74.0)] * 30 + [(40.700304, -74.0)] * 25 + [(40.7213, -74.0)] * 20
    trips = pd.DataFrame(places, columns=["lat", "lon"]).assign(time="2024-03-13")
    before = read_demand(trips[:55], regions="stations")
    assert totals(before) == {"40.7003 -74.0": 55}
    assert totals(read_demand(trips, like=before)) == {"40.7003 -74.0": 55, "40.7213 -74.0": 20}


def test_a_station_table_with_swapped_coordinates_is_refused():
    with pytest.raises(InputError, match="only the other order lies in IT"):
        read_demand(TRIPS, regions=pd.DataFrame({"id": ["007"], "lat": 12.5, "lon": 41.9}), holidays="IT")


def test_ids_that_match_nothing_are_shown():
    with pytest.raises(InputError, match=r"ids are like 007.*like 1, 2"):
        read_demand(TRIPS, regions=pd.DataFrame({"id": [1, 2]}))


def test_stations_without_ids_match_no_id_by_accident():
    with pytest.raises(InputError, match="'region': None"):
        read_demand(TRIPS.assign(station_id=1), regions=TRIPS[["lat", "lon"]])


def test_docks_are_found_where_many_trips_start():
    places = (
        [(40.7003, -74.0)] * 20 + [(40.71, -74.01)] * 20 + [(40.7213, -74.0)] * 19 + [(40.7004, -74.0)] * 200
    )
    trips = pd.DataFrame(places, columns=["lat", "lon"]).assign(time="2024-03-13")
    assert list(totals(read_demand(trips, regions="stations")).values()) == [20, 200]


@pytest.mark.parametrize("name", ["zones.shp", "zones.gpkg", "zones.shp.zip"])
def test_polygons_in_their_declared_coordinate_system(tmp_path, name):
    shapely, pyproj, raw = map(pytest.importorskip, ("shapely", "pyproj", "pyogrio.raw"))
    to_feet = pyproj.Transformer.from_crs(4326, 2263, always_xy=True).transform
    shapes = shapely.transform([shapely.box(*box) for box in ZONES.values()], to_feet, interleaved=False)
    driver = "GPKG" if name.endswith("gpkg") else "ESRI Shapefile"
    fields = [np.array(list(ZONES), object)], ["zone_id"]
    raw.write(
        tmp_path / name,
        shapely.to_wkb(shapes),
        *fields,
        driver=driver,
        geometry_type="Polygon",
        crs="EPSG:2263",
    )
    demand = read_demand(TRIPS, regions=tmp_path / name)
    assert totals(demand) == totals(read_demand(TRIPS, like=demand)) == {"A": 3, "B": 1}
    np.testing.assert_allclose(demand.regions[["lat", "lon"]], [[40.7, -74], [40.75, -73.95]], atol=1e-5)
    with pytest.raises(InputError, match="not in degrees"):
        read_demand(TRIPS, regions=pd.DataFrame({"geometry": shapes}))


def test_polygons_that_share_an_id_are_one_zone():
    shapely = pytest.importorskip("shapely")
    zones = pd.DataFrame({"zone": 56, "the_geom": [shapely.box(*box).wkt for box in ZONES.values()]})
    assert totals(read_demand(TRIPS, regions=zones)) == {56: 4}


@pytest.mark.parametrize("count", [1, 2, 50, 1500])
def test_each_region_has_its_own_cell_near_its_neighbours(count):
    points = np.random.default_rng(0).normal(size=(count, 2))
    points[2:4] = np.nan
    cells = with_raster(pd.DataFrame({"id": range(count), "lat": points[:, 0], "lon": points[:, 1]}))[
        ["row", "col"]
    ]
    assert not cells.duplicated().any()
    assert (cells.max() + 1).prod() < count + np.sqrt(count) + 1
    if count >= 50:
        distance = np.linalg.norm(points[4:, None] - points[4:], axis=2)
        placed = cells.to_numpy()[4:]
        assert np.abs(placed - placed[distance.argsort(1)[:, 1]]).max(1).mean() < 1.7


def test_tlc_zones(real_data):
    pytest.importorskip("pyogrio")
    path = real_data / "trips/tlc_green_2025-11.parquet"
    demand = read_demand(path, regions=real_data / "trips/tlc_zones.geojson.gz")
    assert demand.report.dropped == {"outside the period": 21, "id not among the regions": 116}
    trips = pd.read_parquet(path).query("'2025-11-01' <= lpep_pickup_datetime < '2025-12-01'")
    assert totals(demand)[74] == (trips["PULocationID"] == 74).sum()


def test_seoul_stations(real_data):
    trips, stations = (real_data / f"trips/seoul_bike_{name}.csv" for name in ("2017-09", "stations_cp949"))
    demand = read_demand(trips, regions=stations, encoding={"regions": "cp949"}, missing="zero")
    assert (len(demand.regions), demand.report.kept) == (3385, 999)
    assert demand.regions["lat"].min() > 37
