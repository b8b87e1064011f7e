"""Keras layers and losses, one idea a file. Those named here suit networks of your own."""

import pkgutil
from importlib import import_module

import keras_st.backend  # noqa: F401
from keras_st.layers.base import Join, Table
from keras_st.layers.calendar import Calendar
from keras_st.layers.conv_lstm import ConvLSTMStack
from keras_st.layers.demand_features import SeasonalFeatures, TargetContext, ToCounts
from keras_st.layers.demand_losses import CountLoss, RelativeSquaredLoss
from keras_st.layers.graph_transformer import GraphTransformer
from keras_st.layers.historical_attention import HistoricalAttention
from keras_st.layers.mmd import MMDLoss
from keras_st.layers.raster import FromRaster, Patches, ToRaster
from keras_st.layers.region_embedding import RegionEmbedding
from keras_st.layers.route_losses import RouteLoss
from keras_st.layers.temporal_encoding import TemporalEncoding
from keras_st.layers.window_lstm import WindowLSTM

__all__ = [
    "Calendar",
    "ConvLSTMStack",
    "CountLoss",
    "FromRaster",
    "GraphTransformer",
    "HistoricalAttention",
    "Join",
    "MMDLoss",
    "Patches",
    "RegionEmbedding",
    "RelativeSquaredLoss",
    "RouteLoss",
    "SeasonalFeatures",
    "Table",
    "TargetContext",
    "TemporalEncoding",
    "ToCounts",
    "ToRaster",
    "WindowLSTM",
]

# Importing a module registers its layers, and a saved model may name any of them.
for _module in pkgutil.iter_modules(__path__):
    import_module(f"{__name__}.{_module.name}")
