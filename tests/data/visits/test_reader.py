import pandas as pd
import pytest

import keras_st as kst
from keras_st.data.visits.sample import sample_visits

SAMPLE = sample_visits(users=5, days=4).frame


def visits_at(*stops, **options):
    """One user's visits, from "place@time" on 4 March 2024 or "place@day time"."""
    places, clocks = zip(*(stop.split("@") for stop in stops), strict=True)
    times = [f"2024-03-{clock if ' ' in clock else '04 ' + clock}" for clock in clocks]
    return kst.read_visits(pd.DataFrame({"user": "u", "time": times, "place": places}), **options)


@pytest.mark.parametrize("seed", range(3))
def test_order_duplicates_and_the_split_into_files_change_nothing(seed, tmp_path):
    messy = pd.concat([SAMPLE, SAMPLE.sample(9, random_state=seed)]).sample(frac=1, random_state=seed)
    messy[:30].to_csv(tmp_path / "a.csv", index=False)
    messy[30:].to_parquet(tmp_path / "b.parquet", index=False)
    visits = kst.read_visits(tmp_path)
    pd.testing.assert_frame_equal(visits.frame, SAMPLE, check_dtype=False)
    assert (visits.report.dropped, visits.report.kept) == ({"duplicate": 9}, len(SAMPLE))


def test_row_order_decides_neither_ties_nor_which_duplicate_stays():
    rows = pd.DataFrame({"user": 1, "time": "2024-03-04 08:00", "place": list("bab"), "note": list("xyz")})
    pd.testing.assert_frame_equal(kst.read_visits(rows).frame, kst.read_visits(rows[::-1]).frame)


def test_missing_values_are_counted_and_ids_stay_as_written(tmp_path):
    (path := tmp_path / "visits.csv").write_text(
        "User ID,Timestamp,Venue ID,mood\n7,2024-03-04 08:00,007,good\n,2024-03-04 09:00,1,\n"
        "7,never,1,\n7,2024-03-04 10:00,,\n7,2024-03-04 11:00,7,bad\nTotal,,,\n"
    )
    visits = kst.read_visits(path)
    assert visits.report.dropped == {"no user": 1, "no time": 2, "no place": 1}
    assert visits.frame[["user", "place", "mood"]].to_numpy().tolist() == [
        [7, "007", "good"],
        [7, "7", "bad"],
    ]


@pytest.mark.parametrize(
    ("sessions", "opens"),
    [(None, [1, 0, 0, 0]), ("day", [1, 1, 0, 1]), ("12h", [1, 0, 0, 1]), ("2h", [1, 0, 1, 1])],
)
def test_sessions(sessions, opens):
    visits = visits_at("a@23:00", "b@05 01:00", "c@05 09:00", "d@06 09:00", sessions=sessions)
    assert visits.opens.tolist() == opens


@pytest.mark.parametrize(
    ("options", "kept"),
    [
        ({}, "aabccca"),
        ({"collapse": True}, "abca"),
        ({"collapse": True, "sessions": "day"}, "abcca"),
        ({"min_stay": "5min"}, "aaccca"),
        ({"min_gap": "10min"}, "abcca"),
        ({"min_place_visits": 2}, "aaccca"),
        ({"sessions": "day", "min_session_visits": 3}, "aabcc"),
    ],
)
def test_filters(options, kept):
    stops = ("a@08:00", "a@08:04", "b@08:30", "c@08:32", "c@23:00", "c@05 07:00", "a@05 09:00")
    visits = visits_at(*stops, **options)
    assert "".join(visits.frame["place"]) == kept
    assert visits.report.kept == len(kept)


@pytest.mark.parametrize(
    "option", ["min_user_visits", "min_place_visits", "min_session_visits", "min_sessions"]
)
def test_the_filter_that_empties_the_data_is_named(option):
    with pytest.raises(kst.InputError, match=f"{option}=3"):
        visits_at("a@08:00", "b@09:00", **{option: 3})


def test_a_missing_column_is_named():
    with pytest.raises(kst.InputError, match=r"columns=\{'place'"):
        kst.read_visits(SAMPLE[["user", "time", "category"]])


def test_an_unknown_header_is_listed_and_not_taken_for_a_public_layout(tmp_path):
    (path := tmp_path / "visits.csv").write_text("wer,wann,a,b,wo\n1,2024-03-04 08:00,40.7,-74.0,9\n")
    with pytest.raises(kst.InputError, match="wann, wer"):
        kst.read_visits(path)
    assert len(kst.read_visits(path, columns={"user": "wer", "time": "wann", "place": "wo"})) == 1


def test_until_and_since_split_at_the_moment():
    visits = visits_at("a@08:00", "b@09:00", "c@10:00")
    assert [len(visits.until("2024-03-04 09:00")), len(visits.since("2024-03-04 09:00"))] == [1, 2]


@pytest.mark.parametrize(("timezone", "hour"), [(None, 14), ("Europe/Paris", 20)])
def test_foursquare_times_follow_each_rows_offset_or_the_named_zone(tmp_path, timezone, hour):
    (path := tmp_path / "checkins.txt").write_text(
        "4\tv1\tc1\tCafe\t40.7\t-74.0\t-240\tTue Apr 03 18:00:09 +0000 2012\n"
    )
    row = kst.read_visits(path, timezone=timezone).frame.iloc[0]
    assert (row["time"], row["place"], row["category"]) == (
        pd.Timestamp(2012, 4, 3, hour, 0, 9),
        "v1",
        "Cafe",
    )


@pytest.mark.parametrize("name", ["", "city.dyna"])
def test_libcity(tmp_path, name):
    (tmp_path / "city.dyna").write_text(
        "dyna_id,type,time,entity_id,location\n,trajectory,2012-04-03T15:00:00Z,3,20\n,trajectory,2012-04-03T14:00:00Z,3,10\n"
    )
    (tmp_path / "city.geo").write_text(
        'geo_id,type,coordinates,venue_category_name\n20,Point,"[-74.0,40.7]",Bar\n10,Point,"[-73.9,40.8]",Gym\n'
    )
    frame = kst.read_visits(tmp_path / name).frame
    assert frame["time"].dt.hour.tolist() == [14, 15]
    expected = [[10, 40.8, -73.9, "Gym"], [20, 40.7, -74.0, "Bar"]]
    assert frame[["place", "lat", "lon", "category"]].to_numpy().tolist() == expected


@pytest.mark.filterwarnings("ignore::keras_st.DataWarning")
@pytest.mark.parametrize(
    ("name", "kept", "first"),
    [
        ("getnext_NYC_test_head.csv", 300, "2012-12-21 08:29:31"),
        ("tsmc2014_NYC_first7.txt", 7, "2012-04-03 14:00:09"),
        ("snap_brightkite_head.tsv", 300, None),
        ("around-visnjan-with-car.gpx", 2, "2020-12-18 07:15:50"),
        ("cerknicko-jezero.gpx", None, None),
    ],
)
def test_real_files(real_data, name, kept, first):
    if name.endswith(".gpx"):
        pytest.importorskip("trackintel")
    visits = kst.read_visits(real_data / "visits/raw" / name)
    assert len(visits) == visits.report.kept == (kept or len(visits))
    assert visits.period[0] == pd.Timestamp(first or visits.period[0])
    assert visits.frame[["lat", "lon"]].notna().mean(axis=None) > 0.9


def test_a_predictor_remembers_how_to_read_one_days_file(tmp_path):
    def rows(*stamps):
        return pd.DataFrame({"wer": "u", "time": stamps, "place": 0, "spot": list("aab")[: len(stamps)]})

    options = {"columns": {"user": "wer", "place": "spot"}, "timezone": "Asia/Tokyo", "collapse": True}
    month = rows("13/03/2024 08:00", "14/03/2024 08:00", "15/03/2024 08:00")
    kst.fit("frequent", kst.read_visits(month, min_user_visits=3, **options), validation=0).save(
        tmp_path / "m.kst"
    )
    predictor = kst.load(tmp_path / "m.kst")
    for stamps in (["2024-04-02T23:00Z", "2024-04-02T23:30Z"], ["03/04/2024 08:00"]):
        frame = kst.read_visits(rows(*stamps), like=predictor).frame
        assert frame[["user", "time", "place"]].to_numpy().tolist() == [
            ["u", pd.Timestamp("2024-04-03 08:00"), "a"]
        ]
    assert len(kst.read_visits(month, like=predictor, collapse=False)) == 3
    with pytest.raises(kst.InputError, match="like= takes a predictor"):
        kst.read_visits(month, like="m.kst")


def test_an_offset_is_never_taken_as_local():
    stops = ("a@08:00", "b@09:00", "c@10:00")
    assert len(visits_at(*stops, timezone="Europe/Paris").until("2024-03-04T08:30Z")) == 2
    assert kst.Visits(SAMPLE).local_time("2024-03-04T13:00Z") == pd.Timestamp("2024-03-04 08:00")
    with pytest.raises(kst.InputError, match="zone is unknown"):
        visits_at(*stops).until("2024-03-04T08:30Z")
