"""Keras layers and losses, one idea a file. All are registered, so saved models load without code."""

import pkgutil
from importlib import import_module

import keras_st.backend  # noqa: F401
from keras_st.layers.demand_features import SeasonalFeatures  # noqa: F401

for _module in pkgutil.iter_modules(__path__):
    import_module(f"{__name__}.{_module.name}")
