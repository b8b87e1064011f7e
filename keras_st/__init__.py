"""Demand, next-place and travel-time models for cities, from a raw file to a served forecast."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from keras_st.errors import DataWarning, InputError

__version__ = "0.1.0"

# Each name loads on first use, so that importing the package costs neither pandas nor TensorFlow.
_HOMES = {
    "Client": "serving.client",
    "Demand": "data.demand.demand",
    "Routes": "data.routes.routes",
    "Visits": "data.visits.visits",
    "batches": "api",
    "build": "api",
    "compare": "comparison",
    "fit": "api",
    "forecast": "forecasting",
    "list_models": "zoo",
    "load": "api",
    "load_model": "api",
    "plot_forecast": "plots.forecast",
    "pretrained": "forecasting",
    "read_demand": "data.demand.reader",
    "read_routes": "data.routes.reader",
    "read_visits": "data.visits.reader",
    "register": "zoo",
    "tune": "tuning",
    "write_forecast": "plots.forecast",
}
_SUBPACKAGES = ("datasets", "layers")

__all__ = [
    "Client",
    "DataWarning",
    "Demand",
    "InputError",
    "Routes",
    "Visits",
    "batches",
    "build",
    "compare",
    "fit",
    "forecast",
    "list_models",
    "load",
    "load_model",
    "plot_forecast",
    "pretrained",
    "read_demand",
    "read_routes",
    "read_visits",
    "register",
    "tune",
    "write_forecast",
]

if TYPE_CHECKING:
    from keras_st.api import batches, build, fit, load, load_model
    from keras_st.comparison import compare
    from keras_st.data.demand.demand import Demand
    from keras_st.data.demand.reader import read_demand
    from keras_st.data.routes.reader import read_routes
    from keras_st.data.routes.routes import Routes
    from keras_st.data.visits.reader import read_visits
    from keras_st.data.visits.visits import Visits
    from keras_st.forecasting import forecast, pretrained
    from keras_st.plots.forecast import plot_forecast, write_forecast
    from keras_st.serving.client import Client
    from keras_st.tuning import tune
    from keras_st.zoo import list_models, register


def __getattr__(name: str) -> Any:
    if name in _SUBPACKAGES:
        return import_module(f"{__name__}.{name}")
    if name in _HOMES:
        return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return [*__all__, *_SUBPACKAGES]
