"""The loaders download from a server of these tests' own. The publishers are never called."""

import json
import threading
import zipfile
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler

import pandas as pd
import pytest

import keras_st as kst
from keras_st import datasets

# Hourly through June, with a day too many at each end.
TIMES = pd.date_range("2024-05-31 00:10", "2024-07-02", freq="1h")
JUNE_HOURS = 30 * 24


@pytest.fixture(autouse=True)
def published(tmp_path, monkeypatch):
    """The folder that stands for both publishers' sites."""
    site = tmp_path / "site"
    for folder in ("misc", "trip-data"):
        (site / folder).mkdir(parents=True)
    with HTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=site)) as server:
        for name in ("TLC_URL", "CITI_BIKE_URL"):
            monkeypatch.setattr(datasets, name, f"http://127.0.0.1:{server.server_port}")
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield site
        server.shutdown()


def zone(number, west):
    ring = [[west, 40.7], [west + 0.1, 40.7], [west + 0.1, 40.8], [west, 40.8], [west, 40.7]]
    geometry = {"type": "Polygon", "coordinates": [ring]}
    return {
        "type": "Feature",
        "properties": {"OBJECTID": 10 - number, "LocationID": number},
        "geometry": geometry,
    }


@pytest.mark.parametrize(("service", "prefix"), [("yellow", "tpep_"), ("green", "lpep_"), ("fhvhv", "")])
def test_a_taxi_month_is_counted_by_zone_and_then_cached(published, tmp_path, service, prefix):
    times = {f"{prefix}pickup_datetime": TIMES, f"{prefix}dropoff_datetime": TIMES + pd.Timedelta("5min")}
    file = published / f"trip-data/{service}_tripdata_2024-06.parquet"
    pd.DataFrame(times | {"PULocationID": 4, "DOLocationID": 7}).to_parquet(file)
    with zipfile.ZipFile(published / "misc/taxi_zones.zip", "w") as archive:
        zones = {"type": "FeatureCollection", "features": [zone(4, -74.0), zone(7, -73.9)]}
        archive.writestr("taxi_zones/taxi_zones.geojson", json.dumps(zones))

    demand = datasets.nyc_taxi("2024-06", service, cache=tmp_path / "cache")
    assert demand.period == (pd.Timestamp("2024-06-01"), pd.Timestamp("2024-07-01"))
    assert demand.regions["id"].tolist() == [4, 7]
    assert demand.counts.sum(0).tolist() == [[JUNE_HOURS, 0], [0, JUNE_HOURS]]

    file.unlink()
    assert len(datasets.nyc_taxi("2024-06", service, cache=tmp_path / "cache", step="1h")) == JUNE_HOURS


def test_a_bike_month_joins_the_files_in_its_archive(published, tmp_path):
    trips = pd.DataFrame({"started_at": TIMES, "start_lat": 40.75, "start_lng": -73.98})
    with zipfile.ZipFile(published / "202406-citibike-tripdata.zip", "w") as archive:
        archive.writestr("202406-citibike-tripdata_1.csv", trips[:300].to_csv(index=False))
        archive.writestr("202406-citibike-tripdata_2.csv", trips[300:].to_csv(index=False))
        archive.writestr("__MACOSX/._202406-citibike-tripdata_1.csv", b"\0\5\26\7")
    demand = datasets.citi_bike("2024-06", cache=tmp_path / "cache")
    assert demand.counts.sum() == JUNE_HOURS
    assert demand.timezone == "America/New_York"


def test_a_month_that_is_not_published_leaves_no_file(tmp_path):
    with pytest.raises(kst.InputError, match=r"Cannot download .*209901-citibike.*404"):
        datasets.citi_bike("2099-01", cache=tmp_path / "cache")
    assert not list(tmp_path.glob("cache/*"))


@pytest.mark.parametrize("month", ["2023-12", "2024-13", "2024-6", "June", "../2024-06", 202406])
def test_a_bad_month_is_refused(month, tmp_path):
    with pytest.raises(kst.InputError, match="2024-01 or later"):
        datasets.citi_bike(month, cache=tmp_path)


def test_the_sample_trips_add_up_to_the_sample_demand():
    demand = kst.datasets.sample_demand(days=2)
    read = kst.read_demand(kst.datasets.sample_trips(days=2), like=demand, missing="zero")
    assert (read.counts == demand.counts).all()
