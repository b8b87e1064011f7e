import json

import numpy as np
import pandas as pd
import pytest

import keras_st as kst

pytest.importorskip("trackintel")
HOME, WORK, GYM, CAFE = (39.90, 116.30), (39.95, 116.40), (39.92, 116.35), (39.88, 116.33)


def fixes(*legs):
    """A fix a minute for each `(start, minutes, from, to)`, on 23 October 2008."""
    rows = [
        (
            pd.Timestamp(f"2008-10-23 {start}") + pd.Timedelta(minutes=i),
            *(a + (b - a) * i / count for a, b in zip(*ends, strict=True)),
        )
        for start, count, *ends in legs
        for i in range(count)
    ]
    return pd.DataFrame(rows, columns=["time", "lat", "lon"])


DAY = fixes(
    ("00:00", 20, HOME, HOME), ("00:20", 10, HOME, WORK), ("00:30", 30, WORK, WORK), ("09:00", 10, WORK, WORK)
)


def assert_is_the_day(visits, hours=0):
    shift = pd.Timedelta(hours=hours)
    spans = [(visits.frame[name] - shift).dt.strftime("%H:%M").tolist() for name in ("time", "end")]
    assert spans == [["00:00", "00:30", "09:00"], ["00:20", "00:59", "09:09"]]
    assert visits.frame[["place", "lat", "lon"]].to_numpy().tolist() == [[0, *HOME], [1, *WORK], [1, *WORK]]
    assert visits.report.kept == 3


def test_fixes_become_stays_and_none_spans_a_silence():
    assert_is_the_day(kst.read_visits(DAY.assign(device="a").sample(frac=1, random_state=0)))


def test_geolife(tmp_path):
    (folder := tmp_path / "Data/007/Trajectory").mkdir(parents=True)
    lines = ["title"] * 6 + [
        f"{lat},{lon},0,492,39744.1,{time:%Y-%m-%d,%H:%M:%S}" for time, lat, lon in DAY.to_numpy()
    ]
    (folder / "20081023.plt").write_text("\r\n".join(lines))
    visits = kst.read_visits(tmp_path, timezone="Asia/Shanghai")
    assert_is_the_day(visits, hours=8)
    assert set(visits.frame["user"]) == {"007"}


def test_gpx(tmp_path):
    points = "".join(
        f'<trkpt lat="{lat}" lon="{lon}"><time>{time:%Y-%m-%dT%H:%M:%SZ}</time></trkpt>'
        for time, lat, lon in DAY.to_numpy()
    )
    (path := tmp_path / "day.gpx").write_text(
        f'<gpx version="1.1"><trk><trkseg>{points}</trkseg></trk></gpx>'
    )
    assert_is_the_day(kst.read_visits(path, timezone="Asia/Shanghai"), hours=8)


def test_a_track_with_no_stay_gives_its_ends_and_says_so():
    with pytest.warns(kst.DataWarning, match="Nobody stays"):
        visits = kst.read_visits(fixes(("08:00", 10, HOME, WORK)).assign(user=1))
    assert visits.frame["time"].dt.minute.tolist() == [0, 9]


def test_lone_fixes_of_a_moving_taxi_are_no_stays():
    times = pd.date_range("2008-03-04 09:00", periods=12, freq="10min")
    taxi = pd.DataFrame(
        {"taxi": 7, "time": times, "lat": 39.9, "lon": 116.3 + 0.03 * np.arange(12).clip(max=8)}
    )
    visits = kst.read_visits(taxi)
    assert (list(visits.frame["time"]), list(visits.frame["end"])) == ([times[8]], [times[11]])
    assert visits.report.dropped["on the move"] == 8
    with pytest.raises(kst.InputError, match="further than max_gap"):
        kst.read_visits(taxi[:8], max_gap="5min")
    assert len(kst.read_visits(taxi[:8], max_gap="5min", min_stay="0s")) == 8


def day_at(day, *places):
    """Ten minutes at each place, an hour apart."""
    rows = fixes(*((f"{8 + hour}:00", 10, place, place) for hour, place in enumerate(places)))
    return rows.assign(user="u", time=rows["time"] + pd.Timedelta(days=day))


@pytest.fixture(scope="module")
def commuter():
    """Home, work and the gym are places 0, 1 and 2."""
    return kst.fit("markov", kst.read_visits(day_at(0, *[HOME, WORK, GYM] * 3)), validation=0)


def test_todays_places_are_the_fitted_ones_at_their_positions(commuter):
    rows = day_at(1, CAFE, GYM, HOME, np.add(WORK, 0.0005))
    today = kst.read_visits(rows)
    assert today.frame["place"].tolist() == [0, 1, 2, 3]
    assert kst.read_visits(rows, like=commuter).frame["place"].tolist() == [3, 2, 0, 1]
    assert commuter.predict(today, 1)[["place", "lat", "lon"]].to_numpy().tolist() == [[2, *GYM]]
    assert commuter.evaluate(today).frame[["actual", "rank"]].to_numpy()[1:].tolist() == [[0, 1], [1, 1]]
    updated = commuter.update(today)
    np.testing.assert_allclose(updated.memory["places"][1:, :2], [HOME, WORK, GYM, CAFE])
    assert updated.estimator.popularity.tolist() == [4, 4, 4, 1]
    assert updated.predict(kst.read_visits(day_at(2, WORK, CAFE)), 1)["place"].tolist() == [2]


def test_a_long_place_is_known_by_any_of_its_stays():
    street = [np.add(HOME, (0.0008 * step, 0)) for step in range(7)]
    predictor = kst.fit("markov", kst.read_visits(day_at(0, WORK, *street)), validation=0)
    assert predictor.aligned(kst.read_visits(day_at(1, street[-1], WORK))).frame["place"].tolist() == [1, 0]


def test_stays_need_a_model_with_coordinates():
    named = kst.read_visits(pd.DataFrame({"user": 1, "time": DAY["time"][:3], "place": [0, 1, 0]}))
    with pytest.raises(kst.InputError, match="needs coordinates"):
        kst.fit("frequent", named, validation=0).predict(kst.read_visits(day_at(1, HOME)))


def stamp(minute):
    return pd.Timestamp("2024-03-14 08:00Z") + pd.Timedelta(minutes=minute)


@pytest.mark.parametrize(
    "clock",
    [lambda time: {"timestamp": time.isoformat()}, lambda time: {"timestampMs": str(time.value // 10**6)}],
)
def test_googles_records(tmp_path, clock):
    rows = [
        {"latitudeE7": 474000000 + i // 4 * 200000, "longitudeE7": 85000000, **clock(stamp(3 * i))}
        for i in range(8)
    ]
    (path := tmp_path / "Records.json").write_text(json.dumps({"locations": rows}))
    with pytest.warns(kst.DataWarning, match="one person's"):
        frame = kst.read_visits(path).frame
    assert (frame["time"].dt.strftime("%H:%M").tolist(), frame["lat"].tolist()) == (
        ["09:00", "09:12"],
        [47.4, 47.42],
    )


def takeout(time, place, lat):
    location = {"latitudeE7": round(lat * 1e7), "longitudeE7": 85000000, "placeId": place}
    return {"placeVisit": {"location": location, "duration": {"startTimestamp": time.isoformat()}}}


def android(time, place, lat):
    best = {"placeId": place, "placeLocation": {"latLng": f"{lat}°, 8.5°"}}
    return {"startTime": time.tz_convert("CET").isoformat(), "visit": {"topCandidate": best}}


def ios(time, place, lat):
    best = {"placeID": place, "placeLocation": f"geo:{lat},8.5"}
    return {"startTime": time.tz_convert("CET").isoformat(), "visit": {"topCandidate": best}}


@pytest.mark.parametrize(
    ("key", "visit"), [("timelineObjects", takeout), ("semanticSegments", android), (None, ios)]
)
def test_googles_timelines(tmp_path, key, visit):
    segments = [visit(stamp(0), "home", 47.4), {"activity": {}}, visit(stamp(90), "work", 47.42)]
    (tmp_path / "Timeline.json").write_text(json.dumps({key: segments} if key else segments))
    frame = kst.read_visits(tmp_path).frame
    assert frame["time"].dt.strftime("%H:%M").tolist() == ["09:00", "10:30"]
    assert frame[["place", "lat", "lon"]].to_numpy().tolist() == [["home", 47.4, 8.5], ["work", 47.42, 8.5]]
