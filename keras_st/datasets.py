"""Data to start with: a synthetic city for each task, and months of New York's published trips."""

import re
from pathlib import Path
from typing import Any

import pandas as pd

from keras_st.data.demand.demand import Demand
from keras_st.data.demand.reader import read_demand
from keras_st.data.demand.sample import sample_demand, sample_trips
from keras_st.data.routes.sample import sample_routes
from keras_st.data.visits.sample import sample_visits
from keras_st.errors import InputError, check_choice, require
from keras_st.files import FilePath

__all__ = ["citi_bike", "nyc_taxi", "sample_demand", "sample_routes", "sample_trips", "sample_visits"]

TLC_URL = "https://d37ci6vzurychx.cloudfront.net"
CITI_BIKE_URL = "https://s3.amazonaws.com/tripdata"
# The first month of each file that has a usable position: a taxi zone, or a dock's coordinates.
FIRST_TLC_MONTH = {"yellow": "2011-01", "green": "2014-01", "fhvhv": "2019-02"}
FIRST_CITI_BIKE_MONTH = "2024-01"


def nyc_taxi(month: str, service: str = "yellow", *, cache: FilePath | None = None, **options: Any) -> Demand:
    """A month of the NYC Taxi and Limousine Commission's trips, by taxi zone. Needs the `geo` extra too.

    Args:
        month: Such as `"2024-01"`.
        service: `"yellow"`, `"green"`, or `"fhvhv"` for Uber and Lyft.
        cache: The folder that keeps the downloads; by default, the user's cache folder.
        options: Arguments of `read_demand`.
    """
    check_choice("service", service, FIRST_TLC_MONTH)
    period = _period(month, FIRST_TLC_MONTH[service])
    if not options.keys() & {"regions", "like"}:
        require("pyogrio", "geo")
        options["regions"] = _download(f"{TLC_URL}/misc/taxi_zones.zip", cache)
    trips = _download(f"{TLC_URL}/trip-data/{service}_tripdata_{month}.parquet", cache)
    return read_demand(trips, **period | options)


def citi_bike(month: str, *, cache: FilePath | None = None, **options: Any) -> Demand:
    """A month of Citi Bike trips in New York, on a grid. Years before 2024 are published only whole.

    Args:
        month: Such as `"2024-06"`.
        cache: The folder that keeps the download; by default, the user's cache folder.
        options: Arguments of `read_demand`, such as `regions="stations"`.
    """
    period = _period(month, FIRST_CITI_BIKE_MONTH)
    trips = _download(f"{CITI_BIKE_URL}/{month.replace('-', '')}-citibike-tripdata.zip", cache)
    return read_demand(trips, **period | options)


def _period(month: str, first: str) -> dict[str, Any]:
    """The reader's arguments for that month in New York. Each file has some trips dated outside it."""
    if not re.fullmatch(r"2\d{3}-(0[1-9]|1[0-2])", str(month)) or month < first:
        raise InputError(f"month={month!r} must be written as '2024-06', and be {first} or later.")
    start = pd.Timestamp(month)
    return {"start": start, "end": start + pd.offsets.MonthBegin(), "timezone": "America/New_York"}


def _download(url: str, cache: FilePath | None) -> Path:
    pooch = require("pooch", "datasets")
    folder, name = Path(cache or pooch.os_cache("keras_st")).expanduser(), url.rpartition("/")[2]
    try:
        # The publishers give no checksums, and sometimes revise a month.
        return Path(pooch.retrieve(url, known_hash=None, fname=name, path=folder))
    except OSError as error:
        raise InputError(
            f"Cannot download {url}: {error}. Check the month, or save the file as {folder / name}."
        ) from error
