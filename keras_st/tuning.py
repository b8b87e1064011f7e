"""Searching a model's options with Optuna, on validation data alone."""

import hashlib
import json
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from tqdm import tqdm

from keras_st import api, zoo
from keras_st.comparison import FIT_ARGUMENTS
from keras_st.data.clock import Moment
from keras_st.errors import InputError, check_count, require, warn
from keras_st.files import FilePath, check_writable
from keras_st.tasks.config import Config
from keras_st.tasks.job import Job
from keras_st.tasks.predictor import Predictor

Space = Mapping[str, list[Any] | tuple[float, float]]

RANDOM_TRIALS = 6
# An annealed fit ranks only roughly before its end, so only the worst quarter stops, and not before a third.
KEPT_PERCENT, FIRST_CHECK, CHECKS = 75.0, 4, 10


def tune(
    name: str,
    data: Any,
    *,
    trials: int = 20,
    space: Space | None = None,
    scoring: Mapping[str, Any] | None = None,
    validation: float | Moment | None = None,
    checkpoint: FilePath | None = None,
    seed: int = 0,
    verbose: int = 1,
    **options: Any,
) -> Predictor:
    """Try `trials` sets of options, the first being the defaults, and fit the best on all of `data`.

    Args:
        name: A model in `list_models()`.
        data: The training data. Each trial is scored on its validation part, by the task's first metric.
        trials: How many to have run in all, those in `checkpoint` included.
        space: By option, a list of values or a `(low, high)` range. By default, the model's own.
        scoring: Arguments of `evaluate`, such as `{"horizon": 24}`.
        validation, seed, verbose: As in `fit`.
        checkpoint: A folder that keeps the trials, so that the search can go on later.
        options: Further arguments of `fit`, which every trial has.

    Returns:
        The predictor. Its `trials` has each trial's options, `state` and score.

    Example:
        >>> demand = kst.datasets.sample_demand(days=16, shape=(2, 2))
        >>> best = kst.tune("ha", demand, trials=3, space={"period": ["day", "week"]}, verbose=0)
        >>> len(best.trials)
        3
    """
    optuna = require("optuna", "tune")
    check_count("trials", trials)
    given = {option: value for option, value in options.items() if option not in FIT_ARGUMENTS}
    config = zoo.find(name).resolve(options.get("preset", "default"), given)
    space = _default_space(config) if space is None else _checked(space, config)
    job = Job.split(config, data, validation, seed=seed)
    if not job.validation_mask.any():
        raise InputError("Trials are scored on validation data, so validation cannot be 0.")
    start, task = pd.Timestamp(np.asarray(data.times)[job.validation_mask].min()), config.task
    options |= {"validation": validation, "seed": seed}

    def score(trial: Any, chosen: dict[str, Any]) -> float:
        fixed = {
            "refit": 0,
            "verbose": 0,
            "callbacks": [*options.get("callbacks", ()), *_pruning(trial, config)],
        }
        predictor = api.fit(name, data, **options | chosen | fixed)
        if predictor.card.interrupted:
            raise KeyboardInterrupt
        # With no refit, it has learnt from nothing after the start of validation.
        predictor.card = replace(predictor.card, period=(data.period[0], start))
        return predictor.evaluate(data, start, **scoring or {}).metrics[task.primary_metric]

    optuna.logging.set_verbosity(optuna.logging.ERROR)
    question = [name, config.options, space, scoring, start, seed, job.profile.fingerprint, repr(data)]
    study, sign = _study(optuna, checkpoint, question, seed), -1 if task.higher_is_better else 1
    for number in tqdm(range(len(_finished(study)), trials), f"{name} trials", disable=not verbose):
        trial = study.ask()
        chosen = {option: _suggest(trial, option, values) for option, values in space.items() if number}
        trial.set_user_attr("options", chosen)
        try:
            study.tell(trial, sign * score(trial, chosen))
        except optuna.TrialPruned:
            study.tell(trial, state=optuna.trial.TrialState.PRUNED)
        except InputError as error:
            if not number:
                raise
            warn(f"The trial of {chosen} failed: {error}")
            study.tell(trial, state=optuna.trial.TrialState.FAIL)

    best = api.fit(name, data, verbose=verbose, **options | study.best_trial.user_attrs["options"])
    rows = [
        {option: config.options.get(option) for option in space}
        | each.user_attrs["options"]
        | {"state": each.state.name.lower()}
        | {task.primary_metric: sign * each.value if each.state.name == "COMPLETE" else None}
        for each in _finished(study)
    ]
    best.card = replace(best.card, trials=rows)
    return best


def _default_space(config: Config) -> Space:
    """The model's own, or for any other network its rate and decay. What the user has fixed stays so."""
    space, rate = dict(config.spec.space if config.preset == "default" else {}), config.recipe.learning_rate
    if not space and config.spec.is_network:
        space = {"learning_rate": (rate / 4, rate * 4), "weight_decay": (0.003, 1.0)}
    if not (space := {option: values for option, values in space.items() if option not in config.given}):
        raise InputError(f"{config.spec.name!r} has no options of its own left to search. Give space=.")
    return space


def _checked(space: Any, config: Config) -> Space:
    if not isinstance(space, Mapping) or not space:
        raise InputError(f"space must give values by option, such as {{'epochs': [10, 30]}}, not {space!r}.")
    for option, values in space.items():
        is_range = (
            isinstance(values, tuple) and [isinstance(each, int | float) for each in values] == [True] * 2
        )
        if not (values[0] < values[1] if is_range else isinstance(values, list) and values):
            raise InputError(f"space[{option!r}] must be a list of values or (low, high), not {values!r}.")
        if option == "refit" or option in config.given:
            raise InputError(f"{option} cannot be searched: it is given, or acts only after validation.")
        config.spec.resolve(config.preset, {option: values[0]})
    return space


def _suggest(trial: Any, option: str, values: Any) -> Any:
    """A range is of whole numbers if both ends are, and logarithmic if it is above zero."""
    if isinstance(values, list):
        return values[trial.suggest_categorical(option, range(len(values)))]
    suggest = trial.suggest_int if all(isinstance(end, int) for end in values) else trial.suggest_float
    return suggest(option, *values, log=values[0] > 0)


def _study(optuna: Any, checkpoint: FilePath | None, question: list[Any], seed: int) -> Any:
    storage = None
    if checkpoint is not None:
        check_writable(path := Path(checkpoint, "trials.jsonl").expanduser())
        storage = optuna.storages.JournalStorage(optuna.storages.journal.JournalFileBackend(str(path)))
    pruner = optuna.pruners.PercentilePruner(KEPT_PERCENT, n_startup_trials=4, n_warmup_steps=FIRST_CHECK)
    study = optuna.create_study(storage=storage, pruner=pruner, study_name="keras_st", load_if_exists=True)
    digest = hashlib.sha256(json.dumps(question, default=str).encode()).hexdigest()
    if study.user_attrs.get("question", digest) != digest:
        raise InputError(f"{checkpoint} holds trials of other data or options. Give another checkpoint=.")
    study.set_user_attr("question", digest)
    # A resumed search must not draw its first trials again.
    study.sampler = optuna.samplers.TPESampler(n_startup_trials=RANDOM_TRIALS, seed=seed + len(study.trials))
    return study


def _finished(study: Any) -> list[Any]:
    return [trial for trial in study.trials if trial.state.is_finished()]


def _pruning(trial: Any, config: Config) -> list[Any]:
    """A callback that reports the validation loss at each tenth of each stage, and ends a hopeless trial."""
    if not config.spec.is_network or "loss" in trial.params:
        return []
    import optuna

    from keras_st.backend import keras

    class Pruning(keras.callbacks.Callback):
        stages = 0

        def on_epoch_end(self, epoch: int, logs: Any = None) -> None:
            before, after = (CHECKS * each // self.params["epochs"] for each in (epoch, epoch + 1))
            for check in range(before + 1, min(after, CHECKS - 1) + 1) if "val_loss" in logs else ():
                trial.report(float(logs["val_loss"]), self.stages * CHECKS + check)
                if check >= FIRST_CHECK and trial.should_prune():
                    raise optuna.TrialPruned

        def on_train_end(self, logs: Any = None) -> None:
            self.stages += 1

    return [Pruning()]
