"""AnyCity: attention over earlier days, corrected by what just happened."""

from typing import Any

import keras
from keras import layers

from keras_st.inputs.demand.days import INPUT_SPECS
from keras_st.inputs.demand.profile import DemandProfile
from keras_st.layers.quantile_loss import QuantileLoss
from keras_st.models.anycity import weights
from keras_st.models.anycity.head import Candidates, CountDistribution
from keras_st.models.anycity.history import History
from keras_st.models.anycity.recent import Recent
from keras_st.models.anycity.routines import OWN_HEADS, SHARED_HEADS, DayPairs, Routines

WIDTH = 96


def anycity(profile: DemandProfile | None = None, *, pretrained: bool = True) -> keras.Model:
    """A forecaster of whole days, for any number of regions and channels and any step.

    Each series is read against its usual values. Attention over earlier days, as DeepMove has over a
    person's history, gives each target its routines. A state for each series holds its latest
    departures in several views, as in DMVST-Net. A head mixes the routines, corrects them by those
    departures, and spreads quantiles around the result. No weight belongs to a region or a city, and
    nothing is fed back. `keras_st.inputs.demand.days` describes the inputs and outputs.

    Args:
        profile: Not read: the network is the same for all data.
        pretrained: Start from the shipped weights.
    """
    inputs = {
        name: keras.Input(shape, dtype=dtype, name=name) for name, (shape, dtype) in INPUT_SPECS.items()
    }
    history = History(name="history")({name: each for name, each in inputs.items() if name != "ahead"})
    recent = Recent(name="recent")(history, inputs["counts"])
    pairs = DayPairs(name="day_pairs")(history, inputs)
    scores = _dense(pairs["features"], "attention", 32, len(SHARED_HEADS + OWN_HEADS), quiet=True)
    own_scores = _dense(recent["days"], "own_attention", 16, len(OWN_HEADS), quiet=True)
    routines = Routines(name="routines")(history, recent["noise"], pairs, scores, own_scores)
    candidates = Candidates(name="candidates")(history, recent, routines, pairs["clock"], inputs)

    state = _dense(candidates["state"], "state", 192, 128, WIDTH)[:, None]
    gate, shift = (_dense(candidates["clock"], name, 48, WIDTH) for name in ("gate", "shift"))
    hidden = _dense(candidates["features"], "target", WIDTH) + state * (1 + gate) + shift
    hidden = layers.Activation("silu", name="joined")(hidden)
    controls = _dense(hidden, "head", WIDTH, 64, CountDistribution.controls(candidates, recent), quiet=True)
    outputs = CountDistribution(name="distribution")(
        controls, candidates, recent["terms"], history, inputs["counts"]
    )
    model = keras.Model(inputs, outputs, name="anycity")
    if pretrained:
        weights.load_weights(model, weights.SHIPPED)
    model.compile(loss=QuantileLoss())
    return model


def _dense(values: Any, name: str, *widths: int, quiet: bool = False) -> Any:
    """Dense layers, of which the last is linear. A `quiet` one starts near zero, and so at its prior."""
    for index, width in enumerate(widths[:-1], 1):
        values = layers.Dense(width, "silu", name=f"{name}_{index}")(values)
    initializer = keras.initializers.VarianceScaling(0.01 if quiet else 1.0, "fan_avg", "uniform")
    return layers.Dense(widths[-1], kernel_initializer=initializer, name=name)(values)
