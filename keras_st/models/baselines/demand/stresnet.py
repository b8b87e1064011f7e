"""ST-ResNet: a residual network each for the latest maps, yesterday's and last week's."""

import keras
from keras import ops

from keras_st.errors import check_count
from keras_st.inputs.demand.profile import DemandProfile
from keras_st.layers.raster import FromRaster
from keras_st.layers.region_embedding import RegionEmbedding
from keras_st.models.baselines.demand.deepst import closeness_period_trend, convolve, externals
from keras_st.models.baselines.demand.head import count_model


def stresnet(profile: DemandProfile, *, filters: int = 24, blocks: int = 2) -> keras.Model:
    """The deep spatio-temporal residual network of Zhang, Zheng and Qi (AAAI 2017).

    Each region weighs the three branches in its own way, and the calendar and weather are added.
    The publication has `filters=64` and 2 to 12 blocks, and scales and ends as DeepST does.

    Args:
        profile: The training data's sizes and statistics.
        filters: The width of each convolution.
        blocks: The residual units in each branch.
    """
    check_count("blocks", blocks)
    inputs, layout, channels = profile.inputs(), profile.layout, len(profile.layout.channels)
    scores = externals(profile, inputs)
    for images in closeness_period_trend(profile, inputs):
        images = convolve(images, filters)
        for _ in range(blocks):
            images += convolve(convolve(ops.relu(images), filters, "relu"), filters)
        branch = FromRaster.of(layout)([convolve(ops.relu(images), channels), inputs["minute"]])
        scores += branch * (1 + RegionEmbedding.of(layout, channels)(branch))
    return count_model("stresnet", profile, inputs, scores)
