"""Fits that need a process of their own: `python -m tests.training.scenarios NAME FOLDER [ARGUMENT...]`.

Each writes what it found into the folder, for a test to judge.
"""

import json
import os
import signal
import subprocess
import sys
from functools import partial
from pathlib import Path

import numpy as np

import keras_st as kst
from tests.serving.papers import ROOT, case_of, fit_paper


def command(scenario, folder, *arguments):
    return [sys.executable, "-m", "tests.training.scenarios", scenario, str(folder), *map(str, arguments)]


def launch(line, **environment):
    done = subprocess.run(
        line, cwd=ROOT, env=os.environ | environment, capture_output=True, text=True, timeout=900
    )
    assert done.returncode == 0, done.stderr[-3000:]


def toy_run(strategy, *callbacks, checkpoint=None):
    from keras_st.training.run import Run

    return Run(verbose=0, strategy=strategy, callbacks=callbacks, checkpoint=checkpoint)


def toy_weights(strategy, **run):
    """13 rows in batches of 5: the last is short, and none divides by two. Gradients are clipped."""
    from tests.training.toy import ToyBatches, fit_toy

    weights, history = fit_toy(toy_run(strategy, **run), validation=ToyBatches(7), clip_norm=0.5)
    return np.append(weights, [list(logs.values()) for logs in history])


def three_steps(name, strategy, gamma=0):
    """A model of the zoo after three steps of each stage, without dropout and by default without MMD."""
    from keras_st.backend import keras
    from tests.training.toy import FewSteps

    keras.src.backend.random.dropout = lambda inputs, *_, **__: inputs
    keras.random.uniform = lambda shape, **_: keras.ops.ones(shape)
    stop = FewSteps(3)
    mmd = {"gamma": gamma} if name == "stdaan" else {}
    predictor = fit_paper(name, strategy=strategy, callbacks=[stop], validation=0, epochs=3, **mmd)
    assert stop.steps == 3
    return predictor


def mirrored(folder, *names):
    from keras_st.backend import keras  # noqa: F401, I001
    import tensorflow as tf

    from tests.training.toy import flat

    [processor] = tf.config.list_physical_devices("CPU")
    tf.config.set_logical_device_configuration(processor, [tf.config.LogicalDeviceConfiguration()] * 2)
    found = {"toy single": toy_weights("single"), "toy mirrored": toy_weights("mirrored")}
    own = tf.distribute.MirroredStrategy(["CPU:0", "CPU:1"])
    found["toy own"] = toy_weights(own, checkpoint=folder / "state")
    found["toy resumed"] = toy_weights(own, checkpoint=folder / "state")
    for name in names:
        for strategy in ("single", "mirrored"):
            predictor = three_steps(name, strategy)
            found[f"{name} {strategy}"] = flat(predictor.model)
        found[f"{name} distributed"] = any(
            isinstance(weight.value, tf.distribute.DistributedValues) for weight in predictor.model.weights
        )
    found["stdaan with MMD"] = flat(three_steps("stdaan", "mirrored", gamma=100).model)
    case = case_of("dmvst")
    for strategy in ("single", "mirrored"):
        predictor = kst.fit("dmvst", case.data.until(case.since), strategy=strategy, verbose=0)
        found[f"rmse {strategy}"] = predictor.evaluate(case.data).metrics["rmse"]
    np.savez(folder / "found.npz", **found)


def cluster(folder, *names):
    """Run inside a new network namespace, since TensorFlow's workers listen on every interface."""
    subprocess.run(["ip", "link", "set", "lo", "up"], check=True)
    layout = {"worker": ["127.0.0.1:12345", "127.0.0.1:12346"]}
    workers = [
        subprocess.Popen(
            command("worker", folder, index, *names),
            env=os.environ
            | {"TF_CONFIG": json.dumps({"cluster": layout, "task": {"type": "worker", "index": index}})},
        )
        for index in range(2)
    ]
    try:
        assert [worker.wait(600) for worker in workers] == [0, 0]
    finally:
        for worker in workers:
            worker.kill()


def worker(folder, index, *names):
    from tests.training.toy import AtStep, fit_toy, flat

    signal.signal(signal.SIGINT, signal.default_int_handler)
    own = folder / f"worker-{index}"
    found = {"toy": toy_weights("multi_worker", checkpoint=own / "state")}
    counter = AtStep(4 if index == "1" else None, partial(signal.raise_signal, signal.SIGINT))
    fit_toy(toy_run("multi_worker", counter))
    found["steps to Ctrl-C"] = counter.steps
    for name in names:
        predictor = three_steps(name, "multi_worker")
        found[name] = flat(predictor.model)
    predictor.save(own / "model.kst")
    predictor.export(own / "export")
    np.savez(folder / f"found-{index}.npz", **found)


def killed(folder, step):
    """Dies without warning at `step`."""
    from tests.training.toy import AtStep, ToyBatches, fit_toy

    run = toy_run(None, AtStep(int(step), partial(os.kill, os.getpid(), signal.SIGKILL)), checkpoint=folder)
    fit_toy(run, validation=ToyBatches(slope=-1), dropout=0.3, epochs=20, patience=2)


def without_tensorflow(folder, *names):
    """On JAX: an unbroken toy fit, one that is broken and resumed, and a fit and reload of each model."""
    sys.modules["tensorflow"] = None
    from tests.training.toy import AtStep, FewSteps, ToyBatches, fit_toy

    fit = partial(fit_toy, validation=ToyBatches(slope=-1), dropout=0.3, epochs=20, patience=2)
    found = {"unbroken": fit()[0]}
    try:
        fit(toy_run(None, AtStep(11, lambda: 1 / 0), checkpoint=folder))
    except ZeroDivisionError:
        found["resumed"] = fit(toy_run(None, counter := AtStep(), checkpoint=folder))[0]
        found["repeated"] = counter.steps
    for name in names:
        # Each batch shape costs a compilation.
        predictor = fit_paper(name, validation=0, callbacks=[FewSteps(1)])
        predictor.save(folder / f"{name}.kst")
        case_of(name).predict(kst.load(folder / f"{name}.kst")).to_parquet(folder / f"{name}.parquet")
    np.savez(folder / "found.npz", **found)


if __name__ == "__main__":
    globals()[sys.argv[1]](Path(sys.argv[2]), *sys.argv[3:])
