import numpy as np
import pytest

import keras_st as kst
from keras_st import zoo
from keras_st.data.visits.sample import sample_visits
from keras_st.inputs.next_place.schema import History
from keras_st.inputs.next_place.windows import Windows
from keras_st.tasks.job import Job

VISITS = sample_visits(users=30, days=10)


def job(name="deepmove", **options):
    return Job.split(zoo.find(name).resolve(given=options), VISITS, validation="2024-03-12")


@pytest.mark.parametrize("seed", range(5))
def test_exact_windows_give_each_target_its_own_latest_visits(seed):
    rng, sequences = np.random.default_rng(seed), job().profile.sequences
    history = History(max_history=int(rng.integers(1, 60)), run=int(rng.integers(1, 20)))
    targets = np.flatnonzero(~VISITS.opens & (rng.random(len(VISITS)) < 0.6))
    windows = Windows.of(sequences, targets, history, exact=True)
    owner = np.searchsorted(windows.last, targets - 1)
    assert (windows.first[owner] < targets).all()
    np.testing.assert_array_equal(
        windows.start[owner], np.maximum(sequences.first[targets], targets - history.max_history)
    )


def test_sampled_choices_hold_the_targets_and_stand_for_all_places():
    small = job(batch_size=2, run=4, sampled_places=20)
    sequences = small.profile.sequences
    truth = set(zip(sequences.user[1:], sequences.minute[:-1], sequences.place[1:], strict=True))
    for inputs, targets, weights in list(small.batches(training=True))[:20]:
        choices = inputs["choices"][0]
        assert len(choices) == 20 and (np.diff(choices) > 0).all()
        assert np.exp(inputs["offsets"][0]).sum() == pytest.approx(len(small.profile.schema.places), rel=1e-5)
        for row, step in np.argwhere(weights):
            minute = inputs["minutes"][row, inputs["at"][row, step]]
            assert (inputs["user"][row], minute, choices[targets[row, step]]) in truth


def test_an_epoch_trains_on_each_target_once_and_on_nothing_held_out():
    started = job(batch_size=2)
    counted = sum(np.count_nonzero(weights) for _, _, weights in started.batches(training=True))
    assert counted == (~VISITS.opens & ~started.validation_mask).sum()
    masked = job("ctle")
    latest = max(inputs["minutes"].max() for inputs, _, _ in masked.batches(training=True))
    assert latest < masked.profile.sequences.minute[masked.validation_mask].min()


def test_the_model_takes_its_session_rule_from_the_data():
    def gap(**options):
        return kst.fit(
            "frequent", kst.read_visits(VISITS.frame.drop(columns="session"), **options)
        ).schema.session_gap

    assert gap(sessions="day") == 0
    assert 700 < gap(sessions="12h") <= 720
