"""Time `ConvLSTMStack` against stacked `keras.layers.ConvLSTM2D` with the same weights."""

from functools import partial

import numpy as np
from common import seconds

from keras_st.backend import keras
from keras_st.layers.conv_lstm import ConvLSTMStack

# The filters, and the shape of a batch.
CASES = {
    "default preset, 16x8": ((8, 8), (16, 4, 16, 8, 6)),
    "paper preset, 16x8": ((8, 16, 32), (16, 3, 16, 8, 2)),
    "paper preset, 32x32": ((8, 16, 32), (8, 3, 32, 32, 2)),
}


def twins(filters, shape):
    stock = [keras.layers.ConvLSTM2D(units, 3, padding="same", return_sequences=True) for units in filters]
    plain = keras.Sequential([keras.Input(shape[1:]), *stock])
    fast = keras.Sequential([keras.Input(shape[1:]), ConvLSTMStack(filters)])
    fast.set_weights(plain.get_weights())
    for model in (plain, fast):
        model.compile("adam", "mse")
    return plain, fast


def main():
    print("| Stack | Largest difference | Work | Keras, ms | Ours, ms | Ratio |\n|---|---|---|---|---|---|")
    for name, (filters, shape) in CASES.items():
        frames = np.random.default_rng(0).normal(size=shape).astype(np.float32)
        models = twins(filters, shape)
        expected, found = (model.predict_on_batch(frames) for model in models)
        np.testing.assert_allclose(found, expected, atol=1e-5)
        for work, arguments in {"predict": (frames,), "train": (frames, expected / 2)}.items():
            plain, fast = (seconds(partial(getattr(m, f"{work}_on_batch"), *arguments), 9) for m in models)
            cells = f"{plain * 1e3:.1f} | {fast * 1e3:.1f} | {plain / fast:.1f}x"
            print(f"| {name} | {abs(found - expected).max():.0e} | {work} | {cells} |", flush=True)


if __name__ == "__main__":
    main()
