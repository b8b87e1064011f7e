import numpy as np
import pytest

from keras_st.data.clock import to_minutes
from keras_st.models.stdaan.routine import DaysOff, MinMaxFrames, RoutineFeatures
from tests.layers.checks import assert_round_trips

# Ten steps a day: two earlier days, a step either side of each, and the last step.
LAGS = [21, 20, 19, 11, 10, 9, 1]
COUNTS = np.array([30, 40, 50, 3, 4, 5, 8], np.float32).reshape(1, 7, 1, 1, 1)
MONDAY_OFF = np.array([[0, 0, 1, 1]], np.float32)
TUESDAY = np.array([[0, 0, 0, 1]], np.float32)


def test_days_off_run_from_tomorrow_backwards():
    tuesday = to_minutes(["2024-03-05T23:30"])
    np.testing.assert_array_equal(DaysOff(4)(tuesday), [[0, 0, 0, 1, 1, 0]])
    layer = DaysOff(1, holidays=[int(tuesday[0]) // 1440 + 1])
    np.testing.assert_array_equal(layer(tuesday), [[1, 0, 0]])
    assert_round_trips(layer, tuesday)


@pytest.mark.parametrize(
    ("observed", "days_off", "last", "routine"),
    [
        ([1, 1, 1, 1, 1, 1, 1], TUESDAY, 8, (4 + 0.05 * 40) / 1.05),
        ([1, 1, 1, 1, 1, 1, 1], MONDAY_OFF, 8, 22),
        ([1, 1, 1, 1, 0, 1, 1], TUESDAY, 8, 40),
        ([0, 0, 0, 1, 1, 1, 0], TUESDAY, 3, 4),
        ([0, 0, 0, 1, 1, 1, 0.9], TUESDAY, 3, 4),
        ([0, 0, 0, 0, 0, 0, 1], TUESDAY, 8, 8),
        ([0, 0, 0, 0, 0, 0, 0], TUESDAY, 0, 0),
    ],
)
def test_the_routine_is_the_mean_of_the_known_days_alike(observed, days_off, last, routine):
    layer, known = RoutineFeatures(LAGS, 10, 1, 2), np.array([observed], np.float32)
    features = layer(COUNTS, known, days_off)
    assert float(features.guess[0, 0, 0, 0]) == pytest.approx((last + routine) / 2 + 0.1)
    specs = layer.compute_output_spec(COUNTS, known, days_off)
    assert [tuple(part.shape) for part in features] == [spec.shape for spec in specs]
    assert all(np.isfinite(part).all() for part in features)


def test_routine_features_round_trip():
    assert_round_trips(RoutineFeatures(LAGS, 10, 1, 2), COUNTS, np.ones((1, 7), np.float32), TUESDAY)


def test_minmax_fills_a_gap_with_the_known_frames_mean():
    layer, known = MinMaxFrames.of(3, 10), np.array([[1, 1, 1, 1, 1, 0, 1]], np.float32)
    np.testing.assert_allclose(np.ravel(layer(COUNTS, known)[0]), [0.4, 0.6, 0.8], rtol=1e-6)
    assert_round_trips(layer, COUNTS, known)
