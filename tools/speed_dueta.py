"""DuETA on sf_taxi: training speed beside the plain Keras version, and the time of a warm prediction."""

import numpy as np
from common import epoch_seconds, seconds
from plain_dueta import plain_dueta, plain_inputs
from road_sets import road_set

import keras_st as kst
from keras_st import zoo
from keras_st.backend import keras
from keras_st.tasks.fitting import find_trainer
from keras_st.tasks.job import Job

PLAIN_TRIPS = 2_048


class Prepared(keras.utils.PyDataset):
    def __init__(self, batches):
        super().__init__()
        self.batches = batches

    def __len__(self):
        return len(self.batches)

    def __getitem__(self, index):
        return self.batches[index]


def plain_rates(train):
    """Trips a second at the best batch size: on shuffled batches, and on batches of like length."""
    job = Job.split(zoo.find("dueta").resolve(), train, validation=0)
    ours, cutter, rng = (
        find_trainer(job.config).build(job),
        job.batches(training=True),
        np.random.default_rng(0),
    )
    convert, shuffled = plain_inputs(ours), rng.choice(cutter.trips, PLAIN_TRIPS, replace=False)
    model = plain_dueta(ours, convert(cutter.get(0, 0)[0]))
    model.compile(keras.optimizers.AdamW(0.005, global_clipnorm=1.0), ours.loss)

    def rate(trips, size):
        cutter.batch_size = size
        cut = (cutter.make_batch(group[::-1], rng) for group in enumerate(trips.reshape(-1, size)))
        batches = Prepared([(convert(inputs), targets) for inputs, targets, _ in cut])
        options = {"shuffle": False, "verbose": 0}
        return PLAIN_TRIPS / epoch_seconds(lambda **timing: model.fit(batches, **options, **timing), epochs=2)

    by_length = shuffled[np.argsort(job.profile.paths.size[shuffled])]
    return [max(rate(trips, size) for size in (32, 64, 128, 256)) for trips in (shuffled, by_length)]


if __name__ == "__main__":
    routes, validation, since = road_set("sf_taxi")
    train, fitted = routes.until(validation), []
    plain, sorted_plain = plain_rates(train)
    print(f"plain Keras, features worked out beforehand: {plain:,.0f} trips/s")
    print(f"the same on batches of like length: {sorted_plain:,.0f} trips/s")
    options = {"validation": 0, "verbose": 0}
    epoch = epoch_seconds(lambda **timing: fitted.append(kst.fit("dueta", train, **options, **timing)))
    ours = train.trips["whole"].sum() / epoch
    print(f"default preset, with batches cut as it goes: {ours:,.0f} trips/s, {ours / plain:.1f}x plain")

    test = routes.since(since)
    links = test.traversals.groupby("trip")["link"].agg(list)
    requests = test.trips.assign(links=test.trips["trip"].map(links))[["departure", "links", "driver"]]
    one, many = requests.iloc[[10_000]], requests[:5_000]
    print(f"predict, one route: {1000 * seconds(lambda: fitted[0].predict(routes, one), 20):.1f} ms")
    print(f"predict, many: {len(many) / seconds(lambda: fitted[0].predict(routes, many), 1):,.0f} routes/s")
