from pathlib import Path

import pytest

import keras_st as kst
from keras_st.data.inspect import inspect_file

FILES = {
    "demand": "Start Time,Lat,Lng\n2024-03-13 08:00,50.01,10.01\n2024-03-13 08:10,50.02,10.03\nsoon,50,10\n",
    "visits": "user,time,venue id\n1,2024-03-13 08:00,home\n1,2024-03-13 09:00,work\n",
    "routes": "trip,link,enter_time,seconds\n1,a,2024-03-13 08:00:00,30\n1,b,2024-03-13 08:00:30,20\n",
}


@pytest.fixture
def saved(tmp_path):
    def saved(kind):
        (tmp_path / "file.csv").write_text(FILES[kind])
        return tmp_path / "file.csv"

    return saved


@pytest.mark.filterwarnings("ignore::keras_st.DataWarning")
@pytest.mark.parametrize("kind", FILES)
def test_the_printed_call_reads_the_file(saved, kind):
    text = inspect_file(saved(kind), timezone="Europe/Berlin")
    data = eval(text.splitlines()[-1])
    assert isinstance(data, getattr(kst, kind.title()))
    assert repr(data) in text
    assert repr(data.report) in text


def test_it_shows_columns_extent_and_dropped_rows(saved):
    text = inspect_file(saved("demand"), bounds=[10, 50, 10.1, 50.2])
    for fact in (
        "time  Start Time",
        "10.0000 to 10.1000, latitude 50.0000 to 50.2000",
        "1 dropped: no readable time",
    ):
        assert fact in text


def test_a_misspelt_option_is_refused(saved):
    with pytest.raises(kst.InputError, match="Did you mean 'step'"):
        inspect_file(saved("demand"), stepp="1h")


FIXES = [f"2024-03-14 09:{minute:02}:00,47.4,{8.5 + minute // 30 / 50}" for minute in range(0, 60, 5)]


@pytest.mark.parametrize(
    ("text", "found"),
    [
        ("user_id,tracked_at,latitude,longitude\n" + "".join(f"1,{fix}\n" for fix in FIXES), "Visits: 2"),
        ("id,time,lat,long\n" + "".join(f"7,{fix}\n" for fix in FIXES), "columns={'user': 'id'}"),
        ("time,lat,lon\n" + "\n".join(FIXES), "Visits: 2"),
        (
            "started_at,finished_at,geom,user_id,location_id\n"
            "2024-03-14 09:07:00,2024-03-14 09:47:00,POINT (8.5 47.4),0.0,0.0\n",
            "Visits: 1",
        ),
        ("id,time,lat,lon\n" + "".join(f"{i},{fix}\n" for i, fix in enumerate(FIXES)), "12 pickups"),
    ],
)
def test_fixes_and_stays_are_not_taken_for_demand(tmp_path, text, found):
    (tmp_path / "file.csv").write_text(text)
    assert found in inspect_file(tmp_path / "file.csv")


@pytest.mark.parametrize(
    ("name", "rows", "visits"),
    [
        ("tdrive_headerless.txt", 8, "2 by 2 users"),
        ("tdrive_folder", 8, "2 by 2 users"),
        ("tdrive_sparse.csv", 12, "1 by 1 user"),
        ("rome_points.txt", 20, "2 by 2 users"),
        ("google_records.json", 8, "2 by 1 user"),
        ("trackintel_fixes.csv", 20, "2 by 1 user"),
        ("trackintel_stays.csv", 12, "12 by 2 users at 3 places"),
    ],
)
def test_invented_values_in_published_layouts(name, rows, visits):
    text = inspect_file(Path(__file__).with_name("files") / name)
    assert text.startswith(f"Visits: {visits}")
    assert f"\n{rows} rows read" in text


def test_a_saved_predictor_is_named_so(tmp_path):
    (tmp_path / "model.kst").write_bytes(b"PK\3\4\xff")
    with pytest.raises(kst.InputError, match="is a saved predictor"):
        inspect_file(tmp_path / "model.kst")
