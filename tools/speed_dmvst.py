"""Training speed of DMVST-Net's two forms beside the plain Keras version, on the Uber grid."""

import numpy as np
from common import demand_set, epoch_seconds
from plain_dmvst import plain_dmvst, plain_inputs

import keras_st as kst
from keras_st.training.strategies import ready_devices

# A GPU needs far larger batches to be busy.
ON_GPU = ready_devices(None) == "GPU"
PLAIN_TARGETS = 32_768 if ON_GPU else 1_024
PLAIN_SIZES = (256, 1_024, 4_096) if ON_GPU else (16, 32, 64, 256)


def plain_rate(demand):
    rng = np.random.default_rng(0)
    steps, regions = rng.integers(11, len(demand), PLAIN_TARGETS), rng.integers(0, 140, PLAIN_TARGETS)
    inputs = plain_inputs(demand, steps, regions, rng.normal(size=(140, 32)), demand.counts.max())
    targets = demand.counts[steps, regions] / demand.counts.max()

    def rate(batch_size):
        model = plain_dmvst()
        model.compile("adam", "mse")
        options = {"batch_size": batch_size, "verbose": 0}
        return PLAIN_TARGETS / epoch_seconds(lambda **timing: model.fit(inputs, targets, **options, **timing))

    return max(rate(size) for size in PLAIN_SIZES)


def our_rate(demand, **options):
    """Targets a second, counting only those that carry weight, with batches cut as the fit goes."""
    batches = kst.batches("dmvst", demand, **options)
    targets = sum(np.count_nonzero(batches[index][2]) for index in range(len(batches)))
    fit = {"validation": 0, "verbose": 0, **options}
    return targets / epoch_seconds(lambda **timing: kst.fit("dmvst", demand, **fit, **timing))


if __name__ == "__main__":
    demand, since = demand_set("uber")
    train = demand.until(since)
    plain = plain_rate(train)
    print(f"plain Keras, 9x9 patches, 64 filters, LSTM 64: {plain:,.0f} targets/s")
    # The plain version trains on every label, so the patch form does too, and longer runs then waste nothing.
    every_label = {"min_label": 0, "run": 32, "regions_per_example": 2, "batch_size": 4}
    patches = our_rate(train, preset="paper", lstm_units=64, dtw="exact", epoch_targets=16_000, **every_label)
    print(f"paper preset at those sizes: {patches:,.0f} targets/s, {patches / plain:.1f}x")
    default = our_rate(train)
    print(f"default preset: {default:,.0f} targets/s, {default / plain:.0f}x")
