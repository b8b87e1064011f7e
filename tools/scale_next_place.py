"""Memory and speed on 10 million generated visits to 100,000 places: a few hundred steps, then scoring."""

import resource
import time

import numpy as np
import pandas as pd

import keras_st as kst

USERS, VISITS_EACH, PLACES = 50_000, 200, 100_000
STEPS, TARGETS_A_STEP = 200, 500


def generated():
    """Synthetic users, who each go to about 30 places with neighbouring numbers."""
    rng = np.random.default_rng(0)
    users = np.repeat(np.arange(USERS), VISITS_EACH)
    places = (users * (PLACES // USERS) + rng.geometric(0.1, len(users))) % PLACES
    minutes = rng.integers(30, 600, (USERS, VISITS_EACH)).cumsum(1).ravel()
    times = np.datetime64("2024-01-01", "s") + minutes.astype("timedelta64[m]")
    points = rng.normal((40.7, -74.0), 0.1, (PLACES, 2))[places]
    return pd.DataFrame(
        {"user": users, "time": times, "place": places, "lat": points[:, 0], "lon": points[:, 1]}
    )


def timed(label, work):
    start = time.process_time()
    result = work()
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20
    print(f"{label}: {time.process_time() - start:.0f} CPU s; peak memory so far {peak:.1f} GB", flush=True)
    return result


if __name__ == "__main__":
    visits = timed("generate and read", lambda: kst.read_visits(generated()))
    print(visits)
    options = {"epochs": 1, "epoch_targets": STEPS * TARGETS_A_STEP, "validation": 0, "verbose": 0}
    train = visits.until(pd.Timestamp("2024-02-14"))
    predictor = timed(f"fit on {len(train):,} visits", lambda: kst.fit("deepmove", train, **options))
    some = visits.of(*range(300))
    print(timed("evaluate 300 users", lambda: predictor.evaluate(some)))
