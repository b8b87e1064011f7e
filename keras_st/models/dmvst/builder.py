"""DMVST-Net: a spatial, a temporal and a semantic view of demand."""

from collections.abc import Sequence

import keras
import numpy as np
from keras import layers
from scipy.special import logit

from keras_st.errors import check_choice, check_counts, check_widths
from keras_st.inputs.demand.features import output_scale
from keras_st.inputs.demand.profile import DemandProfile
from keras_st.layers.base import Join
from keras_st.layers.demand_features import PaperFeatures, SeasonalFeatures, TargetContext, ToCounts
from keras_st.layers.demand_losses import demand_loss
from keras_st.layers.raster import Patches, PickRegions
from keras_st.layers.region_embedding import RegionEmbedding
from keras_st.layers.window_lstm import WindowLSTM
from keras_st.models.dmvst.local_cnn import PerPatch, map_cnn, patch_cnn


def dmvst(
    profile: DemandProfile,
    *,
    spatial: str | None = "cnn",
    semantic: bool = True,
    patch_size: int | None = None,
    filters: int = 24,
    conv_layers: int = 3,
    cell: str = "lstm",
    lstm_units: int = 32,
    head_units: Sequence[int] = (128, 64),
    dtw: str = "exact",
    loss: str = "count",
) -> keras.Model:
    """The deep multi-view spatial-temporal network of Yao et al. (AAAI 2018).

    A CNN reads each step's neighbourhood, an LSTM reads those steps with their context, and an
    embedding of the graph of regions with similar weeks joins its last state.

    The default preset differs from `"paper"` in that it:

    - convolves the whole map once, not a 9x9 patch per region, with no batch normalisation;
    - is smaller (24 filters and 32 LSTM units, not 64 and 512), and has a two-layer head;
    - reads demand against its typical value, and the same time on the last seven days;
    - learns a region embedding beside the semantic one, whose DTW is exact within four hours;
    - ends in a softplus, not a sigmoid, so that it can exceed the training maximum;
    - trains on every label with `CountLoss`, not on labels from 10 up with the paper's loss;
    - trains on the busy regions alone where a large map is mostly empty (`skip_quiet`);
    - ends by training on the validation days too.

    Both differ from the publication in that all steps share the convolution weights; weather and
    holidays are the target's and join at the head; DTW is divided by its median before `exp`;
    a batch holds runs of consecutive targets; and the rate anneals over a few epochs, where the
    publication's stays fixed for up to 100. The LSTM's width and γ are the authors' code's.

    Args:
        profile: The training data's sizes and statistics.
        spatial: `"cnn"`; `"neighbours"` to give the LSTM the eight neighbours' demand; or None.
        semantic: Whether to use the semantic view. The paper's ablations are *temporal* (neither
            view), *+semantic* (`spatial=None`), *+neighbour* and *+LCNN* (both `semantic=False`).
        patch_size: Convolve a patch this wide around each region; None convolves the whole map.
        filters: The width of each convolution.
        conv_layers: How many convolutions there are.
        cell: The temporal view's: `"lstm"`, `"gru"` or `"rnn"`.
        lstm_units: Its width.
        head_units: The widths of the hidden layers before the output.
        dtw: `"exact"` or `"fastdtw"`.
        loss: `"count"`, or `"relative"` for the paper's squared plus squared relative error.
    """
    check_choice("spatial", spatial, ("cnn", "neighbours", None))
    check_counts(filters=filters, conv_layers=conv_layers, lstm_units=lstm_units)
    check_widths("head_units", head_units)
    inputs, layout, seasonal = profile.inputs(), profile.layout, profile.window.typical
    regions = inputs.get("regions")
    maps, steps, targets = (SeasonalFeatures if seasonal else PaperFeatures).of(profile)(inputs)
    step_features, target_features = [steps], [targets]

    if seasonal:
        identity = RegionEmbedding.of(layout, 16, name="identity")(maps)
        step_features.append(identity)
        target_features.append(identity)
    if semantic:
        graph = RegionEmbedding.frozen(layout, profile.semantic_embeddings(32, dtw), name="semantic")(maps)
        target_features.append(layers.Dense(6, "relu", name="semantic_dense")(graph))
    steps, targets = (PickRegions()(Join()(parts), regions) for parts in (step_features, target_features))

    if spatial == "neighbours":
        steps = Join()([steps, Patches.of(layout, size=3)(maps, regions)])
    elif spatial and patch_size:
        patches = Patches.of(layout, size=patch_size)(maps, regions)
        network = patch_cnn((patch_size, patch_size, maps.shape[-1]), filters, conv_layers)
        steps = Join()([steps, PerPatch(network, name="spatial")(patches)])
    elif spatial:
        steps = Join()([steps, PickRegions()(map_cnn(maps, layout, filters, conv_layers), regions)])

    state = WindowLSTM(lstm_units, profile.window.history, cell, name="temporal")(steps)
    hidden = Join(name="views")([state, targets, TargetContext.of(profile)(inputs)])
    for index, units in enumerate(head_units, 1):
        hidden = layers.Dense(units, "relu", name=f"head_{index}")(hidden)
    squash, start = ("softplus", 0.0) if seasonal else ("sigmoid", _usual_logit(profile))
    bias = keras.initializers.Constant(start)
    shares = layers.Dense(len(layout.channels), squash, bias_initializer=bias, name="shares")(hidden)

    model = keras.Model(inputs, ToCounts.of(output_scale(profile))(shares, regions), name="dmvst")
    model.compile(loss=demand_loss(loss, profile))
    return model


def _usual_logit(profile: DemandProfile) -> float:
    """Where a sigmoid forecasts the mean demand at a trip's region. Half the maximum is a long way off."""
    usual = np.average(profile.mean, weights=profile.mean + 1e-6)
    return float(logit(np.clip(usual / profile.maximum, 0.01, 0.5)))
