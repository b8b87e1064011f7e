"""DeepMove's training speed beside the plain Keras version on Foursquare NYC, and a prediction's time."""

import warnings
from functools import partial

import numpy as np
from common import epoch_seconds, seconds
from plain_deepmove import plain_deepmove, plain_inputs
from visit_sets import pass_seconds, visit_set

import keras_st as kst
from keras_st.backend import keras

PLAIN_TARGETS = 96


def plain_rate(visits):
    """Random targets, sorted by the length of their history so that batches have little padding."""
    schema = kst.fit("frequent", visits, validation=0).schema
    sequences = schema.encode(visits)
    targets = np.random.default_rng(0).choice(np.flatnonzero(~visits.opens), 20 * PLAIN_TARGETS)
    targets = targets[np.argsort(targets - sequences.first[targets])][10::20]
    model = plain_deepmove(len(schema.places), len(schema.users))
    model.compile("adam", keras.losses.SparseCategoricalCrossentropy(from_logits=True))

    def rate(batch_size):
        groups = targets.reshape(-1, batch_size)
        batches = [
            (plain_inputs(sequences, visits.opens, rows), sequences.place[rows] - 1) for rows in groups
        ]
        return PLAIN_TARGETS / pass_seconds(model, batches)

    return max(rate(size) for size in (8, 16))


def our_rate(visits, **options):
    """Targets a second, counting only those that carry weight, and the predictor."""
    batches, fitted = kst.batches("deepmove", visits, **options), []
    targets = sum(np.count_nonzero(batches[index][2]) for index in range(len(batches)))
    fit = {"validation": 0, "verbose": 0, **options}
    took = epoch_seconds(
        lambda **timing: fitted.append(kst.fit("deepmove", visits, **fit, **timing)), epochs=2
    )
    return targets / took, fitted[0]


if __name__ == "__main__":
    warnings.filterwarnings("ignore", "Layer .* was passed an input with a mask")
    visits, validation, _, _ = visit_set("nyc")
    train = visits.until(validation)
    plain = plain_rate(train)
    print(f"plain Keras, GRU 256, one full history a target: {plain:,.0f} targets/s")
    # Every user's whole history is read once, and all places are scored, as in the plain version.
    whole = {"max_history": 10_000, "run": 5_000, "sampled_places": 10_000}
    paper, _ = our_rate(train, preset="paper", **whole)
    print(f"paper preset at those sizes: {paper:,.0f} targets/s, {paper / plain:.0f}x")
    default, predictor = our_rate(train)
    print(f"default preset: {default:,.0f} targets/s, {default / plain:.0f}x")
    sizes = visits.frame["user"].value_counts()
    for user in sizes.index[[-1, len(sizes) // 2, 0]]:
        took = seconds(partial(predictor.predict, visits.of(user)), 21)
        print(f"predict, one user with {sizes[user]:,} visits: {1000 * took:.1f} ms")
    print(f"predict, all {len(sizes):,} users: {seconds(lambda: predictor.predict(visits), 1):.2f} s")
