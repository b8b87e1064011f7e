from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import keras_st as kst
from keras_st import zoo
from keras_st.data.demand.sample import sample_demand
from keras_st.errors import DataWarning
from keras_st.inputs.demand.source import aligned_source, filled, thin, with_step
from keras_st.models.stdaan.tiles import cut_tiles, resembling
from keras_st.tasks.job import Job

OLD = sample_demand(days=14, shape=(4, 3), seed=1)
NEW = sample_demand(days=14, shape=(2, 2)).since("2024-03-15")


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def aligned(source, target=NEW):
    return aligned_source(Job.split(zoo.find("convlstm").resolve(), target, source=source).profile)


def test_finer_steps_are_summed_on_the_targets_clock(rng):
    source = OLD.since("2024-03-04 00:30")
    hours = with_step(
        replace(source, observed=np.arange(len(source)) != 4), pd.Timedelta("1h"), NEW.start, rng
    )
    assert (hours.start, hours.end) == (pd.Timestamp("2024-03-04 01:00"), OLD.end)
    assert np.flatnonzero(~hours.observed).tolist() == [1]
    np.testing.assert_array_equal(hours.counts[2:], (OLD.counts[0::2] + OLD.counts[1::2])[3:])


@pytest.mark.parametrize("minutes", [5, 15, 20, 45])
def test_split_steps_keep_every_trip_whole_and_in_its_hours(minutes, rng):
    split = with_step(OLD, pd.Timedelta(minutes=minutes), OLD.start, rng)
    np.testing.assert_array_equal(split.counts, split.counts.round())
    totals = [each.counts.reshape(14 * 8, -1, 12).sum(1) for each in (split, OLD)]
    np.testing.assert_array_equal(*totals)
    by_place = split.counts.reshape(14 * 8, -1, 12).sum((0, 2))
    assert np.ptp(by_place) < 0.25 * by_place.mean()


def test_thinning_keeps_poisson_noise(rng):
    thinned = thin(rng.poisson(40, 100_000), np.array(0.1), rng)
    assert (thinned.mean(), thinned.var()) == pytest.approx((4, 4), rel=0.03)
    assert thin(np.full(10_000, 2.5), np.array(2.4), rng).mean() == pytest.approx(6, rel=0.02)


def test_the_source_stops_where_the_target_does():
    with pytest.warns(DataWarning, match="only until the target ends"):
        assert aligned(OLD, NEW.until("2024-03-17")).end == pd.Timestamp("2024-03-17")


def test_a_source_from_later_dates_is_used_with_a_warning():
    with pytest.warns(DataWarning, match="begins after the target ends"):
        assert len(aligned(replace(OLD, start=pd.Timestamp("2025-03-03")))) == len(OLD)


def test_channels_are_matched_by_name():
    both = np.stack([0 * OLD.values[..., 0], OLD.values[..., 0]], -1)
    source = kst.Demand.from_array(both, OLD.start, channels=["dropoffs", "pickups"])
    np.testing.assert_array_equal(aligned(source).counts, OLD.counts)


def test_the_source_gets_the_targets_weather_columns(rng):
    def weather(demand, *names):
        table = pd.DataFrame({name: rng.random(len(demand)) for name in names}, demand.times)
        return replace(demand, weather=table)

    source = weather(OLD, "wind", "rain")
    found = aligned(source, weather(NEW, "rain", "snow")).weather
    assert list(found) == ["rain", "snow"]
    assert found.notna().all(axis=None)
    np.testing.assert_array_equal(found["rain"][1:], source.weather["rain"][:-1])
    assert aligned(source).weather is None


@pytest.mark.parametrize("name", ["stdaan", "convlstm"])
@pytest.mark.parametrize(
    ("target", "source", "message"),
    [
        (
            NEW,
            kst.Demand.from_array(OLD.values, OLD.start, channels=["calls"]),
            "counts calls and lacks.*pickups",
        ),
        (NEW.until("2024-03-15 20:00"), OLD, "target has 20 known hours"),
        (NEW, OLD.until("2024-03-04 12:00"), "source= has 12 known hours"),
        (NEW, replace(OLD, counts=0 * OLD.counts), "no trips"),
        (
            NEW,
            replace(OLD, start=OLD.start - OLD.step / 2, observed=np.arange(672) % 2 > 0),
            "In whole steps",
        ),
        (NEW, OLD.values, "source must be Demand"),
    ],
)
def test_bad_input_is_refused(name, target, source, message):
    with pytest.raises(kst.InputError, match=message):
        kst.fit(name, target, source=source, verbose=0)


def test_a_large_city_is_cut_into_windows_of_itself(rng):
    ids = np.arange(1, 801).reshape(1, 40, 20)
    tiles = cut_tiles(kst.Demand.from_array(ids, "2024-03-04"), rng)
    corners = {divmod(int(tile.demand.counts[0, 0, 0]) - 1, 20) for tile in tiles}
    assert len(corners) > 1
    for tile in tiles:
        row, col = divmod(int(tile.demand.counts[0, 0, 0]) - 1, 20)
        np.testing.assert_array_equal(tile.demand.values[..., 0], ids[:, row : row + 16, col : col + 16])


def test_copies_span_the_targets_volume(rng):
    means = [tile.demand.counts.mean() for tile in resembling(cut_tiles(OLD, rng), np.full((5, 1), 0.4), rng)]
    assert 0.15 < min(means) < 0.3
    assert 0.55 < max(means) < 1


def test_a_crowd_at_an_event_in_the_source_is_not_learnt_as_ordinary():
    match = {"start": ["2024-03-09 18:00"], "end": ["2024-03-09 20:00"], "kind": ["match"], "region": [5]}
    at = OLD.times.get_loc("2024-03-09 19:00")
    crowded = replace(OLD, counts=OLD.counts.copy())
    crowded.counts[at, 5] += 1_000
    source = filled(aligned(crowded.with_events(pd.DataFrame(match))))
    assert not source.known[at, 5] and source.counts[at, 5].max() < 200
