import pandas as pd
import pytest

import keras_st as kst

pytest.importorskip("trackintel")
HOME, WORK = (39.90, 116.30), (39.95, 116.40)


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
