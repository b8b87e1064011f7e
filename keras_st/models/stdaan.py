"""ST-DAAN: forecasts for a city with days of data, learnt from one with months."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import keras
from keras import layers, ops

from keras_st.errors import check_choice, check_count, check_counts, check_number, check_widths
from keras_st.layers.conv_lstm import ConvLSTMStack
from keras_st.layers.demand_features import TargetContext
from keras_st.layers.demand_losses import CountLoss
from keras_st.layers.domain_conv import DomainConv3D
from keras_st.layers.raster import FromRaster, ToRaster
from keras_st.layers.routine import DaysOff, MinMaxFrames, RoutineFeatures
from keras_st.layers.source_attention import GlobalAttention, SourceWeek

if TYPE_CHECKING:
    from keras_st.tasks.demand.profile import DemandProfile

LARGEST_KEY_SIDE = 16
LARGEST_LOG_RATIO = 8.0


def stdaan(
    profile: "DemandProfile",
    *,
    features: str = "routine",
    lstm_filters: Sequence[int] = (8, 8),
    conv_layers: int = 2,
    conv_filters: int = 16,
    tied: bool = True,
    attention: bool = True,
    key_side: int = 4,
    external: bool = True,
    head_units: Sequence[int] = (96, 64),
    gamma: float = 0.01,
    target_weight: float | None = None,
    resemble: bool = True,
) -> keras.Model:
    """The deep attentive adaptation network of Wang et al. (IEEE TITS 2022), reconstructed.

    The paper's text was not available. This follows its abstract, its architecture figure, and the
    MMD of the authors' code, whose model is otherwise not the paper's. The sizes are ours.

    ConvLSTMs that both cities share read the recent maps. A Conv3D stack for each city follows, and
    MMD draws the two stacks' features together after each layer. Each cell's features, its attention
    over the source's cells and the external features are added, and a shared head gives the next map.
    This is the target's half; `fit(..., source=)` trains it beside the source's.

    The default preset differs from `"paper"` in that it:

    - reads demand against the routine of up to seven earlier days, not over its maximum;
    - is narrower, and its Conv3Ds use the frames up, where the paper preset's pad them;
    - ties the target's Conv3D kernels to the source's;
    - has a dense head that scales a first guess, not a last Conv3D, and trains with `CountLoss`;
    - trains on copies of the source that resemble the target, and gives the target's loss less weight;
    - anneals for a fixed number of epochs, and has 16 attention keys, not 256.

    Both differ from the publication in that the cities may differ in grid, step and dates; and both
    cities attend to the source's typical week, not to live maps, so that forecasts need no source.

    Args:
        profile: The training data's sizes and statistics.
        features: `"routine"`, or `"minmax"` for the paper's input, Conv3D padding, head and loss.
            The routine is known for as many frames as `spread`, so raise that with `history`.
        lstm_filters: The width of each ConvLSTM.
        conv_layers: How many Conv3D layers each city has.
        conv_filters: Their width.
        tied: Whether the target's Conv3D kernels stay near the source's.
        attention: False is the paper's *nonAtt*.
        key_side: The source's map is pooled to this many cells a side for attention, at most 16.
        external: Whether to read the calendar and weather. False is the paper's *nonExt*.
        head_units: The widths of the dense head, with `features="routine"`.
        gamma: The weight of MMD in training; 0 turns it off.
        target_weight: The weight of the target's loss beside the source's. By default, 0.01 for
            each day of the target, up to 1.
        resemble: Train on flipped copies of the source, thinned to about the target's volume, given
            daily habits of their own and cut to a young city's history. Otherwise the source is
            scaled to the target's maximum.
    """
    check_choice("features", features, ("routine", "minmax"))
    window, layout, routine = profile.window, profile.layout, features == "routine"
    check_counts(conv_layers=conv_layers, conv_filters=conv_filters, history=window.history)
    check_count("days", window.days, least=int(routine))
    check_count("key_side", key_side, most=LARGEST_KEY_SIDE)
    check_widths("head_units", head_units)
    check_number("gamma", gamma)
    check_number("target_weight", target_weight or 0)

    maps, lags, channels = _map_inputs(profile), profile.schema.lags.tolist(), len(layout.channels)
    context = [maps["observed"], maps["days_off"]] if routine else [maps["observed"]]
    if routine:
        layer = RoutineFeatures(lags, layout.steps_per_day, window.history, window.days)
    else:
        layer = MinMaxFrames.of(window.history, profile.maximum)
    frames, *extras, guess = layer(maps["counts"], *context)

    shared = ConvLSTMStack(lstm_filters, name="shared")
    stack = [DomainConv3D(conv_filters, tied, pad_time=not routine) for _ in range(conv_layers)]
    hidden, adapted = shared(frames), []
    for conv in stack:
        adapted.append(hidden := conv(hidden, maps["in_target"]))

    if attention:
        week = SourceWeek(layout.step_minutes, lags, key_side, channels, name="source_week")
        keys = shared(layer(week(maps["minute"]), *context)[0])
        for conv in stack:
            keys = conv(keys)
        hidden += GlobalAttention()([hidden, keys])
    if external:
        outside = layers.Dense(conv_filters)(layers.Dense(10, "relu")(maps["external"]))
        hidden += layers.Reshape((1, 1, 1, -1))(outside)

    if routine:
        cells, city = extras
        if external:
            city = layers.Concatenate()([city, maps["external"], maps["days_off"][:, :1]])
        shares = _dense_head(layers.Concatenate()([hidden[:, -1], cells]), city, head_units, channels)
    else:
        padded = layers.ZeroPadding3D((0, 1, 1))(hidden)
        shares = layers.Conv3D(channels, (window.history, 3, 3))(padded)[:, 0]
    network = keras.Model(maps, [guess * shares, *adapted], name="network")

    inputs = profile.inputs()
    model = keras.Model(inputs, forecast_city(network, profile, inputs, in_target=True)[0], name="stdaan")
    model.compile(loss=CountLoss.of(profile) if routine else CountLoss(profile.maximum**2 / 100, power=0))
    return model


def forecast_city(
    network: keras.Model, profile: "DemandProfile", inputs: dict[str, Any], *, in_target: bool
) -> tuple[Any, list[Any]]:
    """One city's forecasts from its `inputs`, and its features after each Conv3D. `network` fits any grid."""
    forecast, *adapted = network(_as_maps(profile, inputs, in_target))
    return FromRaster.of(profile.layout)([forecast, inputs["minute"]]), adapted


def _map_inputs(profile: "DemandProfile") -> dict[str, Any]:
    """New inputs like those of `_as_maps`, for a grid of any size."""
    likes = _as_maps(profile, profile.inputs(), in_target=True)
    lags, _, _, channels = likes["counts"].shape[1:]
    shapes = {name: like.shape[1:] for name, like in likes.items()} | {"counts": (lags, None, None, channels)}
    return {name: keras.Input(shape, dtype=likes[name].dtype, name=name) for name, shape in shapes.items()}


def _as_maps(profile: "DemandProfile", inputs: dict[str, Any], in_target: bool) -> dict[str, Any]:
    """The inputs with one target a row, and the counts on the raster."""
    lags, regions, channels = inputs["counts"].shape[2:]
    images = ToRaster.of(profile.layout)(ops.reshape(inputs["counts"], (-1, lags, regions, channels)))
    minute, external = ops.reshape(inputs["minute"], (-1,)), TargetContext.of(profile)(inputs)
    return {
        "counts": ops.reshape(images, (-1, lags, *images.shape[1:])),
        "observed": ops.reshape(inputs["observed"], (-1, lags)),
        "minute": minute,
        "days_off": DaysOff(profile.window.days, profile.holidays)(minute),
        "external": ops.reshape(external, (-1, external.shape[-1])),
        "in_target": (ops.ones_like if in_target else ops.zeros_like)(minute, "float32"),
    }


def _dense_head(cells: Any, city: Any, widths: Sequence[int], channels: int) -> Any:
    """A positive factor for each cell. What all cells share goes through its kernel once."""
    first, *rest = (*widths, channels)
    hidden = layers.Dense(first)(cells) + layers.Reshape((1, 1, -1))(
        layers.Dense(first, use_bias=False)(city)
    )
    for index, units in enumerate(rest, 1):
        start = "zeros" if index == len(rest) else "glorot_uniform"
        hidden = layers.Dense(units, kernel_initializer=start)(ops.relu(hidden))
    return ops.exp(ops.minimum(hidden, LARGEST_LOG_RATIO))
