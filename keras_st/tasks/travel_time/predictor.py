"""A fitted travel-time model."""

from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from keras_st.data.clock import Moment
from keras_st.data.routes.ragged import spans, spread
from keras_st.data.routes.routes import Paths, Routes, link_keys
from keras_st.data.routes.usual import on_route
from keras_st.errors import InputError, check_choice, warn
from keras_st.inputs.batches import Arrays
from keras_st.inputs.travel_time.batches import by_length, with_nothing_left_out
from keras_st.inputs.travel_time.feed import Feed, recoded
from keras_st.inputs.travel_time.graph import nearby
from keras_st.inputs.travel_time.memory import usual_of
from keras_st.inputs.travel_time.schema import RouteSchema
from keras_st.tasks.conformal import at_level, error_quantiles
from keras_st.tasks.evaluation import Evaluation, error_metrics
from keras_st.tasks.predictor import DEFAULT_SIGNATURE, Predictor
from keras_st.tasks.task import check_data
from keras_st.tasks.travel_time.fastest import routed
from keras_st.tasks.travel_time.requests import read_requests

if TYPE_CHECKING:
    from keras_st.tasks.job import Job

CONGESTED_KMH = 10
CALIBRATION_TRIPS = 20_000
# Errors on a route's links partly cancel, so the relative error falls as the route gets longer.
SPREAD_POWER = -0.2


class TravelTimePredictor(Predictor):
    """Times routes from the traffic that was known at their departure."""

    schema_type = RouteSchema
    schema: RouteSchema

    def predict(
        self,
        data: Routes,
        requests: Any = None,
        *,
        level: float | None = None,
        per_link: bool = False,
        **options: Any,
    ) -> pd.DataFrame:
        """How long each request will take.

        Args:
            data: Traversals for live traffic. Only those known by a request's departure count for it.
            requests: A DataFrame, a list of dicts or a file, with `departure` and either `links` or
                `origin_lat`, `origin_lon`, `destination_lat` and `destination_lon`; optionally
                `driver`, and a `request` id.
            level: Add `lower` and `upper`, which hold this percentage of trips.
            per_link: Give a row for each link: `request`, `seq`, `link`, `seconds`, `speed_kmh`, `live`.
            options: `columns`, `dayfirst` and `encoding`, for a file.

        Returns:
            `request`, `departure`, `seconds` and `live_share`, the share of the route's length with
            traffic known from the last hour. If any request gave coordinates, also the `links` taken.
        """
        if not isinstance(data, Routes):
            check_data(data, Routes)
        if requests is None or (per_link and level is not None):
            raise InputError("Give requests, each with a departure and links; level= is for whole routes.")
        for option in options:
            check_choice("predict option", option, ("level", "per_link", "columns", "dayfirst", "encoding"))
        given = read_requests(requests, data.timezone, **options)
        asked = routed(given, data.roads, lambda minute: self._usual_seconds(data, minute))
        paths, drivers = asked.paths(self.schema.links, data.roads)
        groups = [(rows, links, self._neighbours(links)) for rows, links in by_length(paths)]
        wanted = np.unique(np.concatenate([near.ravel() for *_, near in groups]))
        feed, timed = Feed(self.schema, data, paths, drivers, wanted), _Timed(paths)
        for rows, links, near in groups:
            inputs = feed.inputs(rows, links, near)
            timed.add(rows, inputs, self.call_signature(self.schema.request(inputs, asked.drivers[rows])))
        if per_link:
            return self._by_link(timed, asked.labels, data)
        columns = {"request": asked.labels, "departure": paths.departure, "seconds": timed.seconds}
        columns |= {"live_share": timed.live_share, **self._interval(timed.seconds, level)}
        if asked is not given:
            ids = self._own_ids(paths.links, data)
            columns["links"] = [route.tolist() for route in np.split(ids, paths.start[1:])]
        return pd.DataFrame(columns, asked.index)

    def evaluate(
        self, data: Routes, since: Moment | None = None, *, level: float | None = None
    ) -> Evaluation:
        """Score every whole trip that departs from `since`, each from what was known at its departure.

        The frame has `trip`, `departure`, `actual`, `predicted`, `live_share`, `links`, `length_m`,
        `speed_kmh` and `congested` (10 km/h or less); with `level`, also `lower` and `upper`.
        """
        check_data(data, Routes)
        start, trips = self.first_target(data, since), data.trips
        self._interval(np.ones(1), level)
        frame = self._backtest(data, np.flatnonzero(trips["whole"] & (trips["departure"] >= start)))
        return Evaluation(frame.assign(**self._interval(frame["predicted"], level)), error_metrics, self)

    def calibrate(self, job: "Job") -> Any:
        rows = np.flatnonzero(job.validation_mask & job.data.trips["whole"])
        if not len(rows):
            return None
        frame = self._backtest(job.data, rows[:: 1 + len(rows) // CALIBRATION_TRIPS])
        errors = np.abs(np.log(frame["actual"] / frame["predicted"]))
        return error_quantiles((errors / frame["predicted"] ** SPREAD_POWER).to_numpy())

    def run_local(self, request: Arrays, signature: str = DEFAULT_SIGNATURE) -> Arrays:
        schema = self.schema
        if signature == "usual":
            links = np.tile(np.arange(1, len(schema.links) + 1), (len(request["minute"]), 1))
            return {"link_seconds": usual_of(self.memory).at(links, request["minute"])[0]}
        links = schema.coded(request, "links", "length")
        near = nearby(self.memory["graph"], links)
        if signature == "neighbours":
            return schema.named("traffic_links", "traffic_length", near[:, ::-1])
        traffic = _aligned(request["traffic"], schema.coded(request, "traffic_links", "traffic_length"), near)
        inputs = {"links": links, "minute": request["minute"], "traffic_links": near, "traffic": traffic}
        if schema.drivers is not None:
            inputs |= {name: request[name] for name in ("driver_seconds", "driver_minutes")}
            inputs["driver"] = schema.drivers.codes(request["driver"])
            inputs["driver_links"] = schema.coded(request, "driver_links", "driver_length")
        return self._reply(inputs)

    def _reply(self, inputs: Arrays) -> Arrays:
        seconds = np.asarray(self.estimator(with_nothing_left_out(inputs)), np.float32)
        metres = self.memory["metres"][inputs["links"]] * (inputs["links"] > 0)
        live_share = (metres * _is_live(inputs)).sum(1) / metres.sum(1)
        return {"seconds": seconds.sum(1), "link_seconds": seconds, "live_share": live_share}

    def _neighbours(self, links: np.ndarray) -> np.ndarray:
        reply = self.call_signature(self.schema.named("links", "length", links), "neighbours")
        return self.schema.coded(reply, "traffic_links", "traffic_length")[:, ::-1]

    def _usual_seconds(self, routes: Routes, minute: int) -> np.ndarray:
        seconds = self.call_signature({"minute": np.array([minute], np.int32)}, "usual")["link_seconds"][0]
        return np.r_[np.inf, seconds][self.schema.links.codes(routes.roads.ids.names)]

    def _backtest(self, routes: Routes, rows: np.ndarray) -> pd.DataFrame:
        paths = routes.paths.take(rows)
        paths = replace(paths, links=recoded(paths.links, routes.roads.ids, self.schema.links))
        known = paths.totals(paths.links == 0) == 0 if len(rows) else np.zeros(0, bool)
        if not known.any():
            raise InputError("Nothing to score: no whole trip departs then on links that the model knows.")
        if not known.all():
            warn(
                f"{(~known).sum():,} trips are not scored, since they use links that the model does not know."
            )
            rows, paths = rows[known], paths.take(np.flatnonzero(known))
        feed, timed = Feed(self.schema, routes, paths, routes.drivers), _Timed(paths)
        for group, links in by_length(paths):
            inputs = feed.inputs(group, links, nearby(self.memory["graph"], links))
            timed.add(group, inputs, self._reply(inputs))
        trips, metres = (
            routes.trips.iloc[rows].reset_index(),
            paths.totals(self.memory["metres"][paths.links]),
        )
        speed = 3.6 * metres / trips["seconds"]
        return trips[["trip", "departure"]].assign(
            actual=trips["seconds"],
            predicted=timed.seconds,
            live_share=timed.live_share,
            links=paths.size,
            length_m=metres,
            speed_kmh=speed,
            congested=speed <= CONGESTED_KMH,
        )

    def _interval(self, seconds: Any, level: float | None) -> dict[str, Any]:
        if level is None:
            return {}
        factor = np.exp(at_level(self.card.calibration, level) * seconds**SPREAD_POWER)
        return {"lower": seconds / factor, "upper": seconds * factor}

    def _own_ids(self, links: np.ndarray, routes: Routes) -> np.ndarray:
        """The ids as the user's table has them, which may be numbers."""
        codes = recoded(links, self.schema.links, routes.roads.ids)
        return (
            routes.roads.ids.values[codes - 1].to_numpy() if codes.all() else self.schema.links.names[links]
        )

    def _by_link(self, timed: "_Timed", labels: pd.Index, routes: Routes) -> pd.DataFrame:
        links, (request, seq) = timed.paths.links, spread(timed.paths.size)
        codes = recoded(links, self.schema.links, routes.roads.ids)
        speed = np.where(codes > 0, 3.6 * routes.roads.metres[codes] / timed.link_seconds, np.nan)
        keys = {"request": labels[request], "seq": seq, "link": self._own_ids(links, routes)}
        return pd.DataFrame(keys | {"seconds": timed.link_seconds, "speed_kmh": speed, "live": timed.live})


class _Timed:
    """The replies for groups of `paths`, put back in order."""

    def __init__(self, paths: Paths) -> None:
        self.paths = paths
        self.seconds, self.live_share = np.zeros((2, len(paths)))
        self.link_seconds, self.live = np.zeros(len(paths.links)), np.zeros(len(paths.links), bool)

    def add(self, rows: np.ndarray, inputs: Arrays, reply: Arrays) -> None:
        items, used = spans(self.paths.start[rows], self.paths.size[rows]), inputs["links"] > 0
        self.seconds[rows], self.live_share[rows] = reply["seconds"], reply["live_share"]
        self.link_seconds[items], self.live[items] = reply["link_seconds"][used], _is_live(inputs)[used]


def _is_live(inputs: Arrays) -> np.ndarray:
    return on_route(inputs, "traffic")[..., -1].sum(-1) > 0


def _aligned(traffic: np.ndarray, given: np.ndarray, near: np.ndarray) -> np.ndarray:
    """The `traffic` of the `given` links in the order of `near`; zero for links that are not given."""
    routes = np.arange(len(near))[:, None]
    keys = link_keys(routes, near).ravel()
    places = np.minimum(np.searchsorted(keys, link_keys(routes, given)), len(keys) - 1)
    wanted = (keys[places] == link_keys(routes, given)) & (given > 0)
    aligned = np.zeros((near.size, *traffic.shape[2:]), np.float32)
    aligned[places[wanted]] = traffic[wanted]
    return aligned.reshape(*near.shape, *traffic.shape[2:])
