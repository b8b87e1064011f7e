"""Keras layers and losses, that several models share. Those named here suit networks of your own."""

import keras_st.backend  # noqa: F401
from keras_st.layers.base import Join, Table
from keras_st.layers.calendar import Calendar
from keras_st.layers.conv_lstm import ConvLSTMStack
from keras_st.layers.demand_features import SeasonalFeatures, TargetContext, ToCounts, region_scale
from keras_st.layers.demand_losses import CountLoss, RelativeSquaredLoss
from keras_st.layers.graph_transformer import GraphTransformer
from keras_st.layers.historical_attention import HistoricalAttention
from keras_st.layers.mmd import AlignDomains, MMDLoss
from keras_st.layers.place_softmax import PlaceSoftmax
from keras_st.layers.raster import FromRaster, Patches, ToRaster
from keras_st.layers.region_embedding import RegionEmbedding
from keras_st.layers.route_losses import RouteLoss
from keras_st.layers.sequences import Pick
from keras_st.layers.temporal_encoding import TemporalEncoding
from keras_st.layers.window_lstm import WindowLSTM

__all__ = [
    "AlignDomains",
    "Calendar",
    "ConvLSTMStack",
    "CountLoss",
    "FromRaster",
    "GraphTransformer",
    "HistoricalAttention",
    "Join",
    "MMDLoss",
    "Patches",
    "Pick",
    "PlaceSoftmax",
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
    "region_scale",
]
