import numpy as np
import pytest

import keras_st as kst


@pytest.fixture(scope="module")
def routes():
    return kst.datasets.sample_routes(days=2, trips_per_day=100, size=4)


@pytest.fixture(scope="module")
def average(routes):
    return kst.fit("avg", routes.until("2024-03-05"), verbose=0)


def ends(routes, link):
    row = routes.links.set_index("link").loc[link]
    return np.column_stack([row["lon"], row["lat"]]).tolist()


def test_each_link_is_coloured_by_its_mean_speed(routes):
    streets, driven = routes.plot().collections
    assert len(streets.get_segments()) == len(routes.links)
    drawn = dict(zip((str(line.tolist()) for line in driven.get_segments()), driven.get_array(), strict=True))
    for link, seconds in routes.traversals.groupby("link")["seconds"].mean().items():
        assert drawn[str(ends(routes, link))] == pytest.approx(3.6 * routes.links["length_m"][link] / seconds)


def test_a_route_is_coloured_by_its_predicted_speeds(routes, average):
    links = routes.traversals.query("trip == 0")["link"].tolist()
    request = {"departure": "2024-03-05 08:30", "links": links}
    route = average.plot("route", data=routes, request=request).collections[-1]
    assert [line.tolist() for line in route.get_segments()] == [ends(routes, link) for link in links]
    seconds = (3.6 * routes.links["length_m"][links] / route.get_array()).sum()
    assert seconds == pytest.approx(average.predict(routes, [request])["seconds"].item(), rel=1e-4)


def test_nearly_every_trip_is_in_a_bin(routes, average):
    result = average.evaluate(routes)
    assert len(result.frame) - 1 <= result.plot().collections[0].get_array().sum() <= len(result.frame)


def test_links_without_shapes_are_refused(routes):
    with pytest.raises(kst.InputError, match="no shapes"):
        kst.read_routes(routes.traversals).plot()
