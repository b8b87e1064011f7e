"""MetaST: a network that is trained to be fine-tuned."""

from typing import TYPE_CHECKING

import keras
import numpy as np
from keras import layers

from keras_st.errors import check_counts
from keras_st.layers.base import Join
from keras_st.layers.pattern_memory import PatternMemory
from keras_st.layers.raster import FromRaster, ToRaster
from keras_st.layers.scaled_lags import ScaledLags
from keras_st.layers.window_lstm import WindowLSTM, shared_frames
from keras_st.models.baselines.head import count_model

if TYPE_CHECKING:
    from keras_st.tasks.demand.profile import DemandProfile


def metast(
    profile: "DemandProfile", *, filters: int = 16, lstm_units: int = 32, patterns: int = 4
) -> keras.Model:
    """A CNN and an LSTM, and a memory of daily patterns that cities share (Yao et al., WWW 2019).

    With `source=`, it is meta-trained there and then fine-tuned with its memory frozen.

    It differs from the publication in that it convolves the whole map, not a 7x7 patch per region; is
    sized for a CPU (the authors' has 64 filters and 128 LSTM units); and ends in a softplus. One source
    is given, so the tasks are blocks of its days, and Reptile, a first-order method, stands in for MAML.

    Args:
        profile: The training data's sizes and statistics.
        filters: The width of each of three convolutions.
        lstm_units: The width of the LSTM.
        patterns: The rows of the memory, one for each cluster of regions.
    """
    check_counts(filters=filters, lstm_units=lstm_units, patterns=patterns)
    inputs, layout = profile.inputs(), profile.layout
    frames = shared_frames(ScaledLags.of(profile)(inputs), profile.window.history)
    images = ToRaster.of(layout)(frames)
    for _ in range(3):
        images = layers.Conv2D(filters, 3, padding="same", activation="relu")(images)
    state = WindowLSTM(lstm_units, profile.window.history)(FromRaster.of(layout)([images, frames]))
    recalled = PatternMemory.of(_daily_clusters(profile, patterns), patterns, name="memory")(state)
    return count_model(
        "metast", profile, inputs, layers.Dense(len(layout.channels))(Join()([state, recalled]))
    )


def _daily_clusters(profile: "DemandProfile", count: int) -> np.ndarray:
    """Each region's k-means cluster, by the shape of its average day."""
    from sklearn.cluster import KMeans

    week = profile.average_week.sum(-1)
    days = week.reshape(7, -1, week.shape[1]).mean(0).T
    shapes = days / (days.mean(1, keepdims=True) + 1e-6)
    distinct = len(np.unique(shapes.round(3), axis=0))
    return KMeans(min(count, distinct), random_state=profile.seed).fit_predict(shapes)
