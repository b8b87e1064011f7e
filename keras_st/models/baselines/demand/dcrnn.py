"""DCRNN: a GRU that diffuses over the graph of nearby regions."""

from typing import Any

import keras
from keras import layers, ops

from keras_st.errors import check_count
from keras_st.inputs.demand.profile import DemandProfile
from keras_st.layers.base import Join, serializable
from keras_st.layers.demand_features import TargetContext
from keras_st.models.baselines.demand.diffusion import NeighbourMean
from keras_st.models.baselines.demand.head import count_model
from keras_st.models.baselines.demand.scaled_lags import ScaledLags


def dcrnn(profile: DemandProfile, *, units: int = 16, depth: int = 1, hops: int = 2) -> keras.Model:
    """The diffusion convolutional recurrent network of Li et al. (ICLR 2018).

    The publication forecasts road speeds with `units=64, depth=2`. Here the graph joins each region
    to its eight nearest and is walked one way, as distance has no direction. One step needs no
    recurrent decoder: a dense layer reads the last state with the target's calendar and weather.
    It ends in a softplus and trains with `CountLoss`.

    Args:
        profile: The training data's sizes and statistics.
        units: The width of each recurrent layer.
        depth: How many recurrent layers there are.
        hops: The steps of diffusion in each gate.
    """
    check_count("depth", depth)
    inputs = profile.inputs()
    states = ScaledLags.of(profile)(inputs)
    for _ in range(depth):
        states = DiffusionGRU.of(profile.layout, units=units, hops=hops)(states)
    hidden = layers.Dense(4 * units, "relu")(Join()([states[:, :, -1], TargetContext.of(profile)(inputs)]))
    return count_model("dcrnn", profile, inputs, layers.Dense(len(profile.layout.channels))(hidden))


@serializable
class DiffusionGRU(NeighbourMean):
    """A GRU whose gates read each region and its neighbours up to `hops` away (Li et al., ICLR 2018).

    `[batch, run, lag, region, feature]` becomes the state after each lag, `[batch, run, lag, region, units]`.
    """

    def __init__(self, regions: int, neighbours: int, units: int, hops: int = 2, **kwargs: Any) -> None:
        super().__init__(regions, neighbours, **kwargs)
        check_count("units", units)
        check_count("hops", hops, least=0)
        self.units = units
        self.hops = hops
        # The gates start open, so that the state is kept until training says otherwise.
        self.gates = keras.layers.Dense(2 * units, "sigmoid", bias_initializer="ones")
        self.candidate = keras.layers.Dense(units, "tanh")
        self.built = False

    def build(self, shape: Any) -> None:
        for dense in (self.gates, self.candidate):
            dense.build((None, (self.hops + 1) * (shape[-1] + self.units)))

    def call(self, lags: Any) -> Any:
        frames = ops.unstack(ops.transpose(lags, (2, 3, 0, 1, 4)))
        states = [ops.zeros((*ops.shape(frames[0])[:-1], self.units), self.compute_dtype)]
        for frame in frames:
            spread, state = self._spread(frame), states[-1]
            reset, keep = ops.split(self.gates(ops.concatenate(spread + self._spread(state), -1)), 2, -1)
            candidate = self.candidate(ops.concatenate(spread + self._spread(reset * state), -1))
            states.append(candidate + keep * (state - candidate))
        return ops.transpose(ops.stack(states[1:]), (2, 3, 0, 1, 4))

    def _spread(self, by_region: Any) -> list[Any]:
        powers = [by_region]
        for _ in range(self.hops):
            powers.append(self.diffuse(powers[-1]))
        return powers

    def compute_output_shape(self, shape: Any) -> tuple[Any, ...]:
        return (*shape[:-1], self.units)
