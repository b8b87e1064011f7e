from dataclasses import replace

import numpy as np
import pytest
from scipy.spatial.distance import pdist

import keras_st as kst

SINCE = "2024-03-11"


@pytest.fixture(scope="module")
def visits():
    """Their ids are broken formulas."""
    sample = kst.datasets.sample_visits(users=6, days=9)
    ids = {name: r"$\nonsense_$" + sample.frame[name] for name in ("user", "place")}
    return replace(sample, frame=sample.frame.assign(**ids))


@pytest.fixture(scope="module")
def ctle(visits):
    return kst.fit("ctle", visits, epochs=1, pretrain=1, depth=1, validation=0, verbose=0)


def test_the_busiest_place_is_drawn_last_at_its_position(visits):
    (dots,), counts = visits.plot().collections, visits.frame["place"].value_counts()
    assert dots.get_array().tolist() == sorted(counts)
    busiest = visits.frame[visits.frame["place"].map(counts) == counts.max()]
    assert dots.get_offsets()[-1].tolist() in busiest[["lon", "lat"]].to_numpy().tolist()


def test_visits_without_coordinates_are_refused(visits):
    with pytest.raises(kst.InputError, match="no coordinates"):
        replace(visits, frame=visits.frame.drop(columns=["lat", "lon"])).plot()


def test_the_rank_curve_passes_through_the_metrics(visits):
    result = kst.fit("frequent", visits.until(SINCE), verbose=0).evaluate(visits)
    ax = result.plot(ax=result.plot())
    assert ax.lines[0].get_ydata()[[0, 4, 9]].tolist() == [result.metrics[f"acc@{k}"] for k in (1, 5, 10)]
    assert ax.lines[0].get_marker() != ax.lines[1].get_marker()


def test_attention_falls_on_the_hours_of_the_attended_visits(ctle, visits):
    user, week = visits.frame["user"].iloc[-1], np.zeros((7, 24))
    for visit in ctle.attention(visits.of(user)).itertuples():
        week[visit.time.weekday(), visit.time.hour] += visit.weight
    drawn = ctle.plot("attention", data=visits, user=user).images[0].get_array()
    np.testing.assert_allclose(drawn.filled(0), week, atol=1e-6)
    assert drawn.sum() == pytest.approx(1, abs=1e-4)


def test_each_visit_to_a_place_is_a_point_of_its_own(ctle, visits):
    counts = visits.frame["place"].value_counts()
    # Three points lie in a plane, so the projection keeps their distances.
    place = counts.index[counts == 3][0]
    points = np.vstack(
        [dots.get_offsets() for dots in ctle.plot("contexts", data=visits, place=place).collections]
    )
    vectors = ctle.embed(visits).xs(place, level="place")
    np.testing.assert_allclose(sorted(pdist(points)), sorted(pdist(vectors)), atol=1e-3)


def test_long_ids_leave_the_legend_and_the_title_inside_the_picture(ctle, visits):
    long = replace(visits, frame=visits.frame.assign(place="W4" * 30 + visits.frame["place"]))
    ax = ctle.plot("contexts", data=long)
    ax.figure.draw_without_rendering()
    for part in (ax.get_legend(), ax.title):
        assert all(ax.figure.bbox.contains(*corner) for corner in part.get_window_extent().corners())


def test_a_missing_argument_is_named(ctle):
    with pytest.raises(kst.InputError, match="needs data="):
        ctle.plot("attention")
