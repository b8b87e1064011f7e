"""JSON, positions in one column, files without a header, and what positions say about place and clock."""

import gzip
import io
import json

import geopandas
import pandas as pd
import pytest

from keras_st import DataWarning, InputError
from keras_st.data.tables import LAT, LON, TIME, Role, read_table

ROLES = {
    "user": Role("id", "user|device"),
    "time": Role("time", TIME, required=True),
    "lat": Role("lat", LAT),
    "lon": Role("lon", LON),
}
TIMES = ["2024-03-13 08:05:00", "2024-03-14 19:30:00"]
FIXES = pd.DataFrame({"user": [7, 8], "time": TIMES, "lat": [39.9, 39.95], "lon": [116.5, 116.25]})
EXPECTED = FIXES.assign(time=pd.to_datetime(TIMES)).to_dict("list")
NESTED = [
    {"user": user, "time": {"$date": time}, "place": {"latitudeE7": round(lat * 1e7), "lngE7": lon * 1e7}}
    for user, time, lat, lon in FIXES.to_numpy()
]
SHAPES = geopandas.GeoDataFrame(
    FIXES[["user", "time"]], geometry=geopandas.points_from_xy(FIXES["lon"], FIXES["lat"]), crs=4326
)


@pytest.fixture
def read(tmp_path):
    def read(content, name="table.txt", roles=ROLES, **options):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return read_table(tmp_path / name, roles, others=False, **options).frame.to_dict("list")

    return read


@pytest.mark.parametrize(
    "text",
    [
        *(FIXES.to_json(orient=orient) for orient in ("records", "columns", "split", "table")),
        FIXES.to_json(orient="records", lines=True).replace("\n", "\r\n\r\n"),
        json.dumps({"hourly": FIXES.to_dict("list")}),
        "\ufeff" + json.dumps({"ttl": 5, "data": {"links": [{"a": 1}], "fixes": NESTED}}, indent=2),
        SHAPES.to_json(),
    ],
)
def test_json_in_its_usual_shapes(read, text):
    assert read(text, "t.json") == EXPECTED


def test_json_fields_may_first_appear_late(read):
    lines = [{"time": TIMES[0]}, {"time": TIMES[1], "user": 9007199254740993}]
    packed = gzip.compress("\n".join(map(json.dumps, lines)).encode())
    assert read(packed, "t.jsonl.gz")["user"] == [None, 9007199254740993]


@pytest.mark.parametrize(
    ("text", "message"), [(json.dumps(NESTED)[:-9], "JSON, but cut short"), ("[\n]", "no list of records")]
)
def test_broken_json_is_named(read, text, message):
    with pytest.raises(InputError, match=message):
        read(text)


@pytest.mark.parametrize(
    "form",
    [
        "POINT ({lon} {lat})",
        "SRID=4326;POINT({lon} {lat})",
        "POINT({lat} {lon})",
        "({lat}, {lon})",
        "geo:{lat},{lon}",
        "{lat}°, {lon}°",
        "[{lon}, {lat}]",
        '{{"type": "Point", "coordinates": [{lon}, {lat}]}}',
        "{{'longitude': '{lon}', 'latitude': '{lat}'}}",
    ],
)
def test_a_position_in_one_column(read, form):
    table = FIXES[["user", "time"]].assign(where=[form.format(**row) for row in FIXES.to_dict("records")])
    assert read(table.to_csv(index=False)) == EXPECTED
    assert read_table(table, ROLES).frame.to_dict("list") == EXPECTED


def test_shapes_in_a_geodataframe_and_in_geoparquet(read):
    assert read_table(SHAPES, ROLES).frame.to_dict("list") == EXPECTED
    SHAPES.to_parquet(packed := io.BytesIO())
    assert read(packed.getvalue(), "t.parquet") == EXPECTED


@pytest.mark.parametrize(
    "path", ["[[-8.6,41.1],[-8.5,41.2],[-8.4,41.3]]", "LINESTRING (-8.6 41.1, -8.4 41.3)"]
)
def test_a_path_gives_both_its_ends(read, path):
    roles = ROLES | {"end_lat": Role("lat", "endlat"), "end_lon": Role("lon", "endlon")}
    found = read(f'time,route\n{TIMES[0]},"{path}"\n', roles=roles)
    assert [found[role][0] for role in ("lat", "lon", "end_lat", "end_lon")] == [41.1, -8.6, 41.3, -8.4]


def test_a_stamps_offset_settles_the_order_of_a_pair(read):
    assert read("5;2014-03-18 09:00:00+01;POINT(41.9 12.5)\n")["lat"] == [41.9]
    assert read("5;2014-03-18 09:00:00+03;POINT(41.9 12.5)\n")["lat"] == [12.5]


@pytest.mark.parametrize("order", [["user", "time", "lat", "lon"], ["user", "time", "lon", "lat"]])
def test_a_file_without_a_header_keeps_its_first_row(read, order):
    assert read(FIXES[order].to_csv(index=False, header=False)) == EXPECTED
    text = FIXES.assign(speed=[0.5, 1.5])[["speed", *order]].to_csv(index=False, header=False)
    assert read(text, columns={role: 1 + order.index(role) for role in order}) == EXPECTED


def test_a_file_without_a_header_is_named_so(read):
    with pytest.raises(InputError, match=r"no header line.*0: '2024-03-13', 1: '2024-03-14'"):
        read("2024-03-13,2024-03-14\n2024-03-15,2024-03-16\n")


def test_a_folder_of_text_files_with_odd_names(tmp_path):
    (tmp_path / ".ipynb_checkpoints").mkdir()
    (tmp_path / "README.txt").write_text("Two taxis.")
    for name, row in (("7?.txt", 0), ("8.txt", 1), (".ipynb_checkpoints/8-checkpoint.txt", 1)):
        FIXES[row : row + 1].to_csv(tmp_path / name, index=False)
    assert read_table(tmp_path, ROLES).frame.to_dict("list") == EXPECTED


@pytest.mark.parametrize(
    ("lat", "lon", "options"),
    [
        (41.9, 12.5, {"timezone": "Europe/Rome"}),
        (48.14, 11.58, {"timezone": "Europe/Paris"}),
        (48.14, 11.58, {"holidays": "DE-BY"}),
        (51.5, -0.12, {}),
        (-1.29, 36.82, {"holidays": "KE"}),
    ],
)
def test_swapped_coordinates_are_refused(lat, lon, options):
    right = pd.DataFrame({"time": TIMES, "lat": lat, "lon": lon})
    assert read_table(right, ROLES, **options).frame["lat"][0] == lat
    with pytest.raises(InputError, match="look swapped"):
        read_table(right.assign(lat=lon, lon=lat), ROLES, **options)


def test_utc_moves_to_the_zone_of_the_positions():
    stamped = FIXES.assign(time="2024-03-13T00:05Z")
    for rows in (read_table(stamped, ROLES), read_table(stamped[["time"]], ROLES, near=FIXES)):
        assert (rows.timezone, rows.frame["time"][0]) == ("Asia/Shanghai", pd.Timestamp(TIMES[0]))
    assert read_table(stamped, ROLES, timezone="UTC").frame["time"][0].hour == 0
    with pytest.warns(DataWarning, match="UTC clock"):
        assert read_table(stamped.assign(lon=[116.5, -80]), ROLES).timezone == "UTC"
