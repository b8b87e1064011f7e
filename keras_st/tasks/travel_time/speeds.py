"""Live traffic from a table of link speeds, as a traffic service gives it."""

import os
from collections.abc import Callable
from typing import Any

import numpy as np

from keras_st.data.clock import to_minutes
from keras_st.data.routes.links import LINK
from keras_st.data.routes.roads import Roads
from keras_st.data.routes.routes import SLOT_MINUTES, link_keys
from keras_st.data.tables import TIME, Role, read_table
from keras_st.errors import InputError, some
from keras_st.inputs.batches import Arrays
from keras_st.inputs.travel_time.feed import recoding
from keras_st.inputs.travel_time.schema import SLOTS, RouteSchema
from keras_st.tasks.travel_time.fields import Fields, Zone, city_times

METRES_PER_SECOND = {"speed_kmh": 1 / 3.6, "speed_mph": 0.44704, "speed_ms": 1.0}
ROLES = {
    "link": Role("id", LINK, "id", required=True),
    "time": Role("time", TIME),
    "speed_kmh": Role("number", "(speed)?(kmh|kph|kmph)"),
    "speed_mph": Role("number", "(speed)?mph"),
    "speed_ms": Role("number", "speed(ms|mps)"),
}
SPEEDS = (0.1, 70.0)  # Metres a second.


class Speeds:
    """A table of `link`, a speed in a named unit, and perhaps the `time` at which each was known."""

    def __init__(self, source: Any, schema: RouteSchema, roads: Roads, zone: Zone) -> None:
        if not schema.live:
            raise InputError("This model was fitted on trips' totals, so it has not learnt to read speeds=.")
        if isinstance(source, str | os.PathLike):
            source = read_table(source, ROLES, timezone=zone()).frame
        found = Fields.of(source, ROLES, "speeds")
        unit = next((name for name in METRES_PER_SECOND if name in found), None)
        if unit is None or "link" not in found:
            raise InputError(
                f"speeds needs link, and one of {', '.join(METRES_PER_SECOND)}, whose name gives the unit. "
                f"{found.listing}"
            )
        names, speeds = found.texts("link"), found.numbers(unit) * METRES_PER_SECOND[unit]
        if (impossible := (speeds < 0) | (speeds > SPEEDS[1])).any():
            raise InputError(f"speeds has an impossible {unit} for links {some(names[impossible])}.")
        codes = schema.links.codes(names)
        if not codes.any():
            raise InputError(f"speeds has none of the model's links. It has {some(names, 3)}.")
        self.is_timed, minutes = "time" in found, np.zeros(len(names), np.int32)
        if self.is_timed:
            minutes = to_minutes(city_times(found.columns["time"], lambda _: "speeds: time", zone))
        self.metres = np.r_[np.nan, roads.metres[1:]][recoding(schema.links, roads.ids)]
        usable = (codes > 0) & ~np.isnan(speeds) & (minutes >= 0)
        keys = np.r_[0, link_keys(codes, minutes)[usable]]
        order = np.argsort(keys, kind="stable")
        self.keys, self.speeds = keys[order], np.r_[0, speeds[usable].clip(SPEEDS[0])][order]

    def timed(self, inputs: Arrays, time: Callable[[Arrays], Arrays]) -> Arrays:
        """What `time` replies once these speeds fill all slots of their links, in `inputs` itself.

        A network has seen few jams of whole routes, and may overshoot. So a link's time moves from
        what it was without its speed, as far as that speed and no further.
        """
        before, near = time(inputs)["link_seconds"], self._at(inputs["traffic_links"], inputs["minute"])
        given = ~np.isnan(near)
        inputs["traffic"][given, :, :-1], inputs["traffic"][given, :, -1] = near[given, None, None], 1
        reply, stated = (
            time(inputs),
            self.metres[inputs["links"]] / self._at(inputs["links"], inputs["minute"]),
        )
        bounded = reply["link_seconds"].clip(np.minimum(before, stated), np.maximum(before, stated))
        return reply | {"link_seconds": np.where(np.isnan(stated), reply["link_seconds"], bounded)}

    def _at(self, links: np.ndarray, minutes: np.ndarray) -> np.ndarray:
        """Each link's latest speed, if it is under an hour old at its route's departure; else NaN."""
        keys = link_keys(links, minutes[:, None] * self.is_timed)
        latest = np.searchsorted(self.keys, keys, "right") - 1
        is_fresh = (keys - self.keys[latest] <= SLOTS * SLOT_MINUTES) & (links > 0)
        return np.where(is_fresh, self.speeds[latest], np.nan)
