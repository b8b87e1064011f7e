"""Map matching on sf_gps_osm: time per trace, and agreement with the routes of sf_taxi.

leuvenmapmatching is timed on a few of the same traces if it is installed (with rtree).
"""

import argparse
import logging
import time
from importlib.util import find_spec

import numpy as np
import pandas as pd
from common import data_folder, seconds

import keras_st as kst
from keras_st.data.earth import to_metres


def junctions_by_trip(traversals, links):
    ends = traversals.merge(links, on="link").melt("trip", ["from_node", "to_node"], value_name="node")
    return ends[["trip", "node"]].drop_duplicates()


def visited_share(routes, trips, folder):
    """Of the reference's junctions that the map has as junctions, the share on each trip's matched route."""
    reference = pd.read_parquet(folder / "traversals.parquet", filters=[("trip", "in", list(trips))])
    expected = junctions_by_trip(reference, pd.read_parquet(folder / "links.parquet"))
    expected = expected[expected["node"].isin(routes.links[["from_node", "to_node"]].to_numpy().ravel())]
    return len(expected.merge(junctions_by_trip(routes.traversals, routes.links))) / len(expected)


def leuven_seconds(links, fixes):
    """Its time per trace, on the same junctions and links. Building its map is not counted."""
    from leuvenmapmatching.map.inmem import InMemMap
    from leuvenmapmatching.matcher.distance import DistanceMatcher

    logging.disable(logging.WARNING)
    latitude = fixes["lat"].mean()
    roads = InMemMap("roads", use_latlon=False, use_rtree=True, index_edges=True)
    for link in links.itertuples():
        ends = to_metres(np.c_[link.lon, link.lat][[0, -1]], latitude)
        for node, (east, north) in zip((link.from_node, link.to_node), ends, strict=True):
            roads.add_node(node, (north, east))
    for link in links.itertuples():
        roads.add_edge(link.from_node, link.to_node)
    start, finished = time.perf_counter(), 0
    for _, trace in fixes.groupby("trip"):
        path = [(north, east) for east, north in to_metres(trace[["lon", "lat"]].to_numpy(), latitude)]
        matcher = DistanceMatcher(
            roads,
            max_dist=300,
            max_dist_init=50,
            obs_noise=12,
            obs_noise_ne=100,
            dist_noise=40,
            max_lattice_width=16,
        )
        finished += matcher.match(path)[1] == len(path) - 1
    return (time.perf_counter() - start) / fixes["trip"].nunique(), finished


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--peer-traces", type=int, default=25)
    count = parser.parse_args().peer_traces
    folder = data_folder() / "roads"
    gps, osm = folder / "sf_gps_osm/gps.parquet", folder / "sf_gps_osm/san_francisco_north.osm.pbf"
    fixes, routes = pd.read_parquet(gps), kst.read_routes(gps, network=osm)
    trips = fixes["trip"].unique()
    ours = seconds(lambda: kst.read_routes(gps, network=osm), repeats=1) / len(trips)
    print(routes.report)
    print(f"reference junctions visited, all traces: {visited_share(routes, trips, folder / 'sf_taxi'):.1%}")
    print(f"keras_st, both files to Routes: {1000 * ours:.2f} ms a trace")
    if find_spec("leuvenmapmatching") and count:
        some = np.random.default_rng(0).choice(trips, count, replace=False)
        peer, finished = leuven_seconds(routes.links, fixes[fixes["trip"].isin(some)])
        print(f"leuvenmapmatching: {1000 * peer:.0f} ms a trace ({finished} of {count} matched to the end)")
        print(f"ratio: {peer / ours:,.0f}x")


if __name__ == "__main__":
    main()
