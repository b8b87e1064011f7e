"""DMVST-Net as one would first write it: stock layers, and a stack of patches for every target."""

import numpy as np

from keras_st.backend import keras

layers = keras.layers


def plain_dmvst(history=8, patch_size=9, filters=64, lstm_units=64, context=3, extra=9):
    shapes = {
        "patches": (history, patch_size, patch_size, 1),
        "context": (history, context),
        "embedding": (32,),
        "extra": (extra,),
    }
    inputs = {name: keras.Input(shape, name=name) for name, shape in shapes.items()}
    images = keras.ops.reshape(inputs["patches"], (-1, patch_size, patch_size, 1))
    for index in range(3):
        images = layers.Conv2D(filters, 3, padding="same", activation="relu", name=f"conv{index}")(images)
        if index < 2:
            images = layers.BatchNormalization(name=f"norm{index}")(images)
    local = layers.Dense(64, "relu", name="local")(layers.Flatten()(images))
    steps = layers.Concatenate()([inputs["context"], keras.ops.reshape(local, (-1, history, 64))])
    state = layers.LSTM(lstm_units, name="lstm")(steps)
    semantic = layers.Dense(6, "relu", name="semantic")(inputs["embedding"])
    hidden = layers.Concatenate()(
        [state, inputs["extra"][:, :context], semantic, inputs["extra"][:, context:]]
    )
    return keras.Model(inputs, layers.Dense(1, "sigmoid", name="output")(hidden))


def plain_inputs(demand, steps, regions, semantic, maximum, history=8, patch_size=9):
    """One example for each pair of step and region, on a one-channel grid without holidays."""
    maps = demand.values[..., 0] / maximum
    padded = np.pad(maps, [(0, 0), *[(patch_size // 2,) * 2] * 2])
    examples = []
    for step, region in zip(steps, regions, strict=True):
        row, col = divmod(region, maps.shape[2])
        context = [
            [maps[frame - 3 : frame + 1, row, col].mean(), row / maps.shape[1], col / maps.shape[2]]
            for frame in range(step - history, step)
        ]
        time = demand.start + step * demand.step
        turn = 2 * np.pi * (time.hour + time.minute / 60) / 24
        calendar = [np.sin(turn), np.cos(turn), np.sin(2 * turn), np.cos(2 * turn), time.day_of_week >= 5, 0]
        patches = padded[step - history : step, row : row + patch_size, col : col + patch_size, None]
        examples.append((patches, context, semantic[region], context[-1] + calendar))
    columns = zip(("patches", "context", "embedding", "extra"), zip(*examples, strict=True), strict=True)
    return {name: np.array(column, np.float32) for name, column in columns}
