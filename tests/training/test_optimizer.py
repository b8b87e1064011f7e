import math

import numpy as np
import pytest

from keras_st.backend import keras
from keras_st.errors import InputError
from keras_st.training.optimizer import GroupedAdamW, WarmCosine, make_optimizer
from keras_st.training.recipe import Recipe
from keras_st.training.run import Run
from keras_st.training.tensorflow_loop import DistributedAdamW


def rates(schedule, steps):
    return np.asarray(schedule(np.asarray(steps)))


def test_the_rate_warms_up_then_follows_a_cosine():
    found = rates(WarmCosine(2.0, epochs=10, epoch_steps=100), [0, 24, 499, 999])
    cosine = [1 + math.cos(math.pi * progress) for progress in (0.4995, 0.9995)]
    np.testing.assert_allclose(found, [0.02, 0.98, *cosine], atol=1e-6)


def test_winding_down_falls_from_the_current_rate_to_zero_in_an_epoch():
    schedule, steps = WarmCosine(2.0, epochs=10, epoch_steps=100), np.arange(300, 400)
    np.testing.assert_allclose(
        rates(schedule, steps + 1000), rates(schedule, steps) * np.linspace(1, 0.01, 100), rtol=1e-5
    )


def test_without_annealing_the_rate_is_constant():
    optimizer = make_optimizer(Recipe(learning_rate=0.25, anneal=False), epoch_steps=10)
    assert float(optimizer.learning_rate) == 0.25


@pytest.mark.parametrize("kind", [GroupedAdamW, DistributedAdamW])
def test_the_update_is_adamw_with_a_decay_for_each_group(kind):
    rng = np.random.default_rng(0)
    shapes, decays = {"kernel": (3, 2), "embeddings": (4, 2), "bias": (2,)}, [0.5, 0.2, 0.0]
    expected = [rng.normal(size=shape) for shape in shapes.values()]
    variables = [
        keras.Variable(value.astype("float32"), name=name)
        for name, value in zip(shapes, expected, strict=True)
    ]
    optimizer = make_optimizer(Recipe(learning_rate=0.1, weight_decay=0.5, embedding_decay=0.2), kind=kind)
    means, squares = [0.0] * 3, [0.0] * 3
    for step in (1, 2, 3):
        gradients = [rng.normal(size=shape) * step for shape in shapes.values()]
        optimizer.apply([keras.ops.convert_to_tensor(each, "float32") for each in gradients], variables)
        norm = math.sqrt(sum((each**2).sum() for each in gradients))
        for i, gradient in enumerate(each / max(norm, 1) for each in gradients):
            means[i] = 0.9 * means[i] + 0.1 * gradient
            squares[i] = 0.999 * squares[i] + 0.001 * gradient**2
            move = means[i] / (1 - 0.9**step) / np.sqrt(squares[i] / (1 - 0.999**step))
            expected[i] = expected[i] * (1 - 0.1 * decays[i]) - 0.1 * move
    for variable, value in zip(variables, expected, strict=True):
        np.testing.assert_allclose(variable.numpy(), value, atol=2e-4)


@pytest.mark.parametrize(
    ("kind", "options", "message"),
    [
        (Recipe, {"epochs": -1}, "epochs must be a whole number"),
        (Recipe, {"learning_rate": math.nan}, "learning_rate must be a number"),
        (Recipe, {"clip_norm": "1"}, "clip_norm must be a number"),
        (Run, {"strategy": "mirored"}, "Did you mean 'mirrored'"),
        (Run, {"checkpoint": True}, "path of a folder"),
    ],
)
def test_bad_options_are_refused(kind, options, message):
    with pytest.raises(InputError, match=message):
        kind(**options)
