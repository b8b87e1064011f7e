"""The best demand forecast that needs no choices: a blend of networks and trees."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self

import numpy as np
from scipy.optimize import nnls

from keras_st import zoo
from keras_st.errors import InputError, check_choice
from keras_st.tasks.estimator import Estimator, State
from keras_st.tasks.job import Job
from keras_st.tasks.settings import Settings
from keras_st.training.batches import Arrays
from keras_st.training.recipe import Recipe

Member = str | Mapping[str, Any]

# The short recipe is the steady one and the long one is better on most cities. Their errors differ.
MEMBERS: tuple[Member, ...] = (
    "dmvst",
    {"model": "dmvst", "epochs": 28, "learning_rate": 0.008, "weight_decay": 0.1},
    "lightgbm",
)
# A few days of validation rank the members only roughly, so this much of the weight is shared equally.
EQUAL_SHARE = 0.5
SCALED_OPTIONS = ("epochs", "learning_rate")


@dataclass
class Blend(Estimator):
    """A weighted mean of other rows of the zoo, all reading the same inputs.

    `epochs` and `learning_rate` scale each member's own in proportion; the other training options
    reach the members as they are given.

    Attributes:
        names: Each member's row.
        members: Their estimators.
        weights: Their shares, which sum to one.
    """

    names: list[str]
    members: list[Estimator]
    weights: np.ndarray

    @classmethod
    def fit(cls, job: Job, *, members: Sequence[Member] = MEMBERS) -> Self:
        """`members` are names in the zoo, or options with a `"model"`, as `compare` takes them."""
        if not isinstance(members, list | tuple) or not members:
            raise InputError(
                f"members must be a list of models, such as ['dmvst', 'lightgbm'], not {members!r}."
            )
        every_settings = [_settings(job.settings, member) for member in members]
        previous: Any = job.previous
        fitted: list[Estimator] = []
        # Ctrl-C leaves a blend of the members that had begun.
        for index, settings in enumerate(every_settings[: previous and len(previous.estimator.members)]):
            if fitted and not previous and job.run.interrupted:
                break
            folder = job.run.checkpoint and Path(job.run.checkpoint, f"member-{index}")
            run = replace(job.run, seed=(job.run.seed * len(members) + index) % 2**31, checkpoint=folder)
            before = previous and replace(previous, estimator=previous.estimator.members[index])
            part = replace(job, settings=settings, run=run, previous=before, history=[])
            fitted.append(part.fit().estimator)
            job.history.extend({"member": index, **logs} for logs in part.history)
        weights = previous.estimator.weights if previous else _weigh(fitted, job)
        return cls([settings.name for settings in every_settings[: len(fitted)]], fitted, weights)

    def __call__(self, inputs: Arrays) -> np.ndarray:
        return _forecasts(self.members, inputs) @ self.weights.astype(np.float32)

    def state(self) -> State:
        state: State = {"names": np.array(self.names), "weights": self.weights}
        for index, member in enumerate(self.members):
            state |= {f"{index}/{name}": value for name, value in member.state().items()}
        return state

    @classmethod
    def restore(cls, state: State) -> Self:
        names, members = np.asarray(state["names"]).tolist(), []
        for index, name in enumerate(names):
            prefix = f"{index}/"
            own = {key.removeprefix(prefix): value for key, value in state.items() if key.startswith(prefix)}
            members.append(zoo.find(name).estimator.restore(own))
        return cls(names, members, np.asarray(state["weights"]))


def blend_weights(errors: np.ndarray) -> np.ndarray:
    """Shares for the members of `errors[target, member]`: part equal, part those of least squared error."""
    count = errors.shape[1]
    if not errors.any():
        return np.full(count, 1 / count)
    # Fitting zero to the errors and one to the shares' sum gives a multiple of the best shares.
    best, _ = nnls(
        np.vstack([errors / np.linalg.norm(errors), np.ones(count)]), np.r_[np.zeros(len(errors)), 1]
    )
    return EQUAL_SHARE / count + (1 - EQUAL_SHARE) * best / best.sum()


def _weigh(members: list[Estimator], job: Job) -> np.ndarray:
    errors = [np.zeros((0, len(members)))]
    for inputs, actual, weights in job.validation() or ():
        errors.append(
            (_forecasts(members, inputs) - actual[..., None])[weights > 0].reshape(-1, len(members))
        )
    return blend_weights(np.concatenate(errors))


def _forecasts(members: list[Estimator], inputs: Arrays) -> np.ndarray:
    return np.maximum(np.stack([member(inputs) for member in members], axis=-1), 0)


def _settings(blend: Settings, member: Member) -> Settings:
    options = dict(member) if isinstance(member, Mapping) else {"model": member}
    name = str(options.pop("model", None))
    rows = [other for other, row in zoo.ZOO.items() if row.task == "demand" and row is not blend.row]
    check_choice("member", name, rows)
    window = vars(blend.task_options)
    if clash := sorted(options.keys() & window.keys()):
        raise InputError(
            f"All members read the same inputs. Give {clash[0]}= to {blend.name!r}, not to a member."
        )
    given = {option: value for option, value in blend.options.items() if hasattr(Recipe, option)}
    settings = Settings(
        name, options={k: v for k, v in given.items() if k not in SCALED_OPTIONS} | options | window
    )
    epochs, rate = (
        getattr(settings.recipe, option) * getattr(blend.recipe, option) / blend.row.default[option]
        for option in SCALED_OPTIONS
    )
    return settings.changed(epochs=max(round(epochs), 1), learning_rate=rate)
