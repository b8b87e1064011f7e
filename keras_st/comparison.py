"""Several models on the same targets."""

import inspect
import time
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Any

import pandas as pd

from keras_st import api, zoo
from keras_st.data.clock import Moment, local_time
from keras_st.errors import InputError, check_count, warn
from keras_st.tasks.evaluation import Evaluation
from keras_st.tasks.task import Task, check_data, find_task

FIT_ARGUMENTS = frozenset(inspect.signature(api.fit).parameters)


def compare(
    models: Sequence[str] | Mapping[str, Mapping[str, Any]],
    data: Any,
    since: Moment,
    *,
    seeds: int | Sequence[int] = 1,
    folds: int = 1,
    **options: Any,
) -> pd.DataFrame:
    """Fit each model on the data before `since`, and score all of them on the same targets from then on.

    Args:
        models: Names; or, by label, the arguments of `fit` with the name as `"model"`, and `"seeds"`
            where they differ.
        data: A `Demand`, `Visits` or `Routes`.
        since: The first target.
        seeds: How many seeds to average over, or which.
        folds: Cut the test period into this many parts, and fit anew on all the data before each.
        options: Arguments of `evaluate`, such as `horizon`, and of `fit`, for every row.

    Returns:
        A row per model: the task's metrics; `skill`, the share of the naive baseline's error that
        it removes; `fit_seconds` for one fit; and, with several seeds, the primary metric's
        standard deviation. A model that fails has its message in `error` and loses no other row.
    """
    rows = _rows(models)
    task = find_task(zoo.find(next(iter(rows.values()))["model"]).task)
    check_data(data, task.data_type)
    scoring = {name: options.pop(name) for name in _scoring_options(task) & options.keys()}
    rows = {label: {"seeds": seeds, **options, **row} for label, row in rows.items()}
    for row in rows.values():
        _check(row, task)
    protocol = Protocol(data, _origins(data, since, folds), scoring)
    # Fitted first, so that a fault in the protocol shows before any long fit.
    naive = protocol.score({"model": task.baseline, "seeds": 1, "verbose": 0})[task.primary_metric].item()

    table = {}
    for label, row in rows.items():
        try:
            runs = protocol.score(row)
        except Exception as error:
            warn(f"{label} failed: {error}")
            table[label] = {"error": f"{type(error).__name__}: {error}"}
            continue
        table[label] = runs.mean().to_dict() | {
            "skill": _skill(runs[task.primary_metric].mean(), naive, task)
        }
        if len(runs) > 1:
            table[label][f"{task.primary_metric}_std"] = runs[task.primary_metric].std()
    frame = pd.DataFrame(list(table.values()), pd.Index(list(table), name="model"))
    return frame[sorted(frame, key=lambda column: (column == "error", column == "fit_seconds"))]


@dataclass(frozen=True)
class Protocol:
    """The data, the start of each fold, and the arguments of `evaluate`."""

    data: Any
    origins: list[pd.Timestamp]
    scoring: dict[str, Any]

    def score(self, row: Mapping[str, Any]) -> pd.DataFrame:
        """For each of the row's seeds, the metrics of all folds' targets together."""
        options = dict(row)
        name, seeds = options.pop("model"), options.pop("seeds")
        first = options.pop("seed", 0)
        chosen = seeds if isinstance(seeds, Iterable) else range(first, first + seeds)
        return pd.DataFrame([self._run(name, seed=seed, **options) for seed in chosen])

    def _run(self, name: str, **options: Any) -> dict[str, float]:
        results: list[Evaluation] = []
        seconds = 0.0
        for start, end in pairwise([*self.origins, None]):
            started = time.perf_counter()
            predictor = api.fit(name, self.data.until(start), **options)
            if predictor.card.interrupted:
                raise KeyboardInterrupt
            seconds += time.perf_counter() - started
            results.append(
                predictor.evaluate(self.data.until(end) if end else self.data, start, **self.scoring)
            )
        pooled = replace(results[0], frame=pd.concat([result.frame for result in results]))
        return pooled.metrics | {"fit_seconds": seconds / len(results)}


def _rows(models: Any) -> dict[str, dict[str, Any]]:
    if isinstance(models, str) or not len(models):
        raise InputError(f"models must be a list of names, such as ['ha', 'dmvst'], not {models!r}.")
    if not isinstance(models, Mapping):
        return {name: {"model": name} for name in models}
    return {
        label: {"model": row} if isinstance(row, str) else {"model": label, **row}
        for label, row in models.items()
    }


def _scoring_options(task: Task) -> set[str]:
    return set(inspect.signature(task.predictor_type.evaluate).parameters)


def _check(row: dict[str, Any], task: Task) -> None:
    """Refuse a misspelt name or option now, not after the rows above it have been fitted."""
    if not isinstance(row["seeds"], Iterable):
        check_count("seeds", row["seeds"])
    options = {name: value for name, value in row.items() if name not in {*FIT_ARGUMENTS, "model", "seeds"}}
    # This also imports the model's libraries, which keeps that time out of its `fit_seconds`.
    config = zoo.find(row["model"]).resolve(row.get("preset", "default"), options)
    if type(config.task) is not type(task):
        raise InputError(f"{row['model']!r} is a {config.spec.task} model. Compare models of one task.")


def _origins(data: Any, since: Moment, folds: int) -> list[pd.Timestamp]:
    """Where each fold starts: whole days apart if the test period allows, and otherwise whole hours."""
    check_count("folds", folds)
    start = local_time(since, data.timezone, "since")
    length = (data.period[1] - start) / folds
    length = length.floor("D") or length.floor("h")
    if folds > 1 and length <= pd.Timedelta(0):
        raise InputError(f"The data from {start} to {data.period[1]} is too short for folds={folds}.")
    return [start + fold * length for fold in range(folds)]


def _skill(score: float, naive: float, task: Task) -> float:
    error, naive_error = (1 - score, 1 - naive) if task.higher_is_better else (score, naive)
    return 1 - error / naive_error if naive_error else float("nan")
