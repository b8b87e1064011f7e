"""The options and ids that turn routes into a model's inputs."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from keras_st.data.ids import Ids
from keras_st.errors import check_count, check_number
from keras_st.inputs.batches import Arrays

SLOTS = 12


@dataclass(frozen=True)
class RouteOptions:
    """What a travel-time model reads. Each can be given to `fit`.

    Attributes:
        graph: Whether it reads traffic on the links around the route, and not only on the route.
        high_order: How many correlated links, 2 to 5 hops along past routes, join each link's neighbours.
        lags: Also correlate each link with the others up to this many five-minute slots earlier.
        driver: Whether it reads the driver and their latest traversals, where the data names drivers.
        hide: The share of training trips shown without live traffic, and again without their driver,
            so that the model also answers well when either is missing.
    """

    graph: bool = True
    high_order: int = 5
    lags: int = 0
    driver: bool = True
    hide: float = 0.03

    def __post_init__(self) -> None:
        check_count("high_order", self.high_order, least=0, most=20)
        check_count("lags", self.lags, least=0, most=SLOTS)
        check_number("hide", self.hide, most=1)


@dataclass(frozen=True, eq=False)
class RouteSchema:
    """What a model's inputs are cut with.

    Attributes:
        links: Its link ids.
        drivers: The ids of the drivers that it has seen enough of, if it reads drivers.
        live: Whether it reads traffic. It cannot have learnt to, if its first trips had only totals.
        free_flow: Whether most of those were trip records, laid on the paths that are fastest in free flow.
        detour: How many times as long drivers' own paths take as the fastest between the same ends.
        detour_trees: LightGBM's text of trees that tell the detour by the ends, if there were trips enough.
    """

    links: Ids
    drivers: Ids | None
    live: bool = True
    free_flow: bool = False
    detour: float = 1.0
    detour_trees: str = ""

    def to_json(self) -> dict[str, Any]:
        drivers = None if self.drivers is None else self.drivers.names[1:].tolist()
        return vars(self) | {"links": self.links.names[1:].tolist(), "drivers": drivers}

    def public_json(self) -> dict[str, Any]:
        """`to_json` without the drivers' ids. A client sends a driver's id as it is, so it needs none."""
        return self.to_json() | {"drivers": None if self.drivers is None else []}

    @classmethod
    def from_json(cls, fields: dict[str, Any]) -> Self:
        drivers = None if fields["drivers"] is None else Ids(fields["drivers"])
        ids: dict[str, Any] = {"links": Ids(fields["links"]), "drivers": drivers}
        return cls(**fields | ids)

    def request(self, inputs: Arrays, drivers: np.ndarray) -> Arrays:
        """A model's inputs in the form of the exported signature: ids as text, and lengths for masks."""
        request = {"minute": inputs["minute"], "traffic": inputs["traffic"][:, ::-1]}
        request |= self.named("links", "length", inputs["links"])
        request |= self.named("traffic_links", "traffic_length", inputs["traffic_links"][:, ::-1])
        if self.drivers is not None:
            request |= {name: inputs[name] for name in ("driver_seconds", "driver_minutes")}
            request |= self.named("driver_links", "driver_length", inputs["driver_links"])
            request["driver"] = drivers
        return request

    def named(self, name: str, length: str, codes: np.ndarray) -> Arrays:
        return {name: self.links.names[codes], length: (codes > 0).sum(1, dtype=np.int32)}

    def coded(self, request: Arrays, name: str, length: str) -> np.ndarray:
        """What `named` was given."""
        used = np.arange(request[name].shape[1]) < request[length][:, None]
        codes = np.zeros(used.shape, np.int32)
        codes[used] = self.links.codes(request[name][used])
        return codes
