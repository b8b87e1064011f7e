"""The best demand forecast that needs no choices: a blend of networks and trees."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Self

import numpy as np
from scipy.optimize import nnls

from keras_st import zoo
from keras_st.errors import InputError, check_choice
from keras_st.inputs.batches import Arrays
from keras_st.inputs.demand.schema import WholeDays
from keras_st.tasks.config import Config
from keras_st.tasks.estimator import Estimator, State
from keras_st.tasks.fitting import restore, train
from keras_st.tasks.job import Job
from keras_st.training.recipe import Recipe

Member = str | Mapping[str, Any]

# The short recipe is the steady one and the long one is better on most cities. Their errors differ.
MEMBERS: tuple[Member, ...] = (
    "dmvst",
    {"model": "dmvst", "epochs": 28, "learning_rate": 0.008, "weight_decay": 0.1},
    "lightgbm",
    "anycity",
)
# A few days of validation rank the members only roughly, so this much of the weight is shared equally.
EQUAL_SHARE = 0.5
SCALED_OPTIONS = ("epochs", "learning_rate")


@dataclass
class Blend(Estimator):
    """A weighted mean of one-step rows of the zoo, all reading the same inputs, and of one direct model.

    The predictor mixes the two by the step ahead. A refit or an update leaves the direct model as it is.

    `epochs` and `learning_rate` scale each member's own in proportion; the other training options
    reach the members as they are given.

    Attributes:
        names: Each one-step member's row.
        options: Their resolved options.
        members: Their estimators.
        weights: Their shares, which sum to one.
        direct: The direct member, if there is one.
        direct_window: What it reads.
    """

    names: list[str]
    options: list[dict[str, Any]]
    members: list[Estimator]
    weights: np.ndarray
    direct: Estimator | None = None
    direct_window: WholeDays | None = None

    @classmethod
    def fit(cls, job: Job, *, members: Sequence[Member] = MEMBERS) -> Self:
        """`members` are names in the zoo, or options with a `"model"`, as `compare` takes them."""
        if not isinstance(members, list | tuple) or not members:
            raise InputError(
                f"members must be a list of models, such as ['dmvst', 'lightgbm'], not {members!r}."
            )
        if job.previous:
            return cls._update(job, job.previous)
        configs = [_member_config(job.config, member) for member in members]
        stepwise, direct = (
            [each for each in configs if each.task_options.direct == kind] for kind in (False, True)
        )
        if not stepwise or len(direct) > 1:
            raise InputError(
                "members must hold a model of one step, such as 'dmvst', and at most one like 'anycity', "
                f"not {members!r}."
            )
        fitted = list[Estimator]()
        for index, config in enumerate(stepwise):
            # Ctrl-C leaves a blend of the members that had begun.
            if not (fitted and job.run.interrupted()):
                fitted.append(_fit_member(job, config, index, len(stepwise)))
        names, options = [each.spec.name for each in stepwise], [dict(each.options) for each in stepwise]
        blend = cls(names[: len(fitted)], options[: len(fitted)], fitted, _weigh(fitted, job))
        if direct and not job.run.interrupted():
            blend.direct = _fit_member(job, direct[0], len(stepwise), len(configs))
            blend.direct_window = direct[0].task_options
        return blend

    @classmethod
    def _update(cls, job: Job, previous: Any) -> Self:
        blend, fitted = previous.estimator, []
        for index, (name, options, member) in enumerate(
            zip(blend.names, blend.options, blend.members, strict=False)
        ):
            config = _scaled(zoo.find(name).resolve().changed(**options), job.config, previous.card.resolved)
            part = replace(job, previous=replace(previous, estimator=member))
            fitted.append(_fit_member(part, config, index, len(blend.members)))
        return replace(blend, members=fitted)

    def __call__(self, inputs: Arrays) -> np.ndarray:
        return _forecasts(self.members, inputs) @ self.weights.astype(np.float32)

    def state(self) -> State:
        state: State = {"names": np.array(self.names), "weights": self.weights}
        state["options.json"] = json.dumps(self.options, default=lambda value: value.tolist()).encode()
        for index, member in enumerate(self.members):
            state |= {f"{index}/{name}": value for name, value in member.state().items()}
        if self.direct:
            state |= {f"direct/{name}": value for name, value in self.direct.state().items()}
            state["direct.json"] = json.dumps(vars(self.direct_window)).encode()
        return state

    @classmethod
    def restore(cls, state: State) -> Self:
        def member(folder: str, name: str) -> Estimator:
            own = {key.removeprefix(folder): value for key, value in state.items() if key.startswith(folder)}
            return restore(own, partial(zoo.find, name))

        names = np.asarray(state["names"]).tolist()
        members = [member(f"{index}/", name) for index, name in enumerate(names)]
        blend = cls(names, json.loads(bytes(state["options.json"])), members, np.asarray(state["weights"]))
        if "direct.json" in state:
            blend.direct = member("direct/", "anycity")
            blend.direct_window = WholeDays(**json.loads(bytes(state["direct.json"])))
        return blend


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
    for inputs, actual, weights in job.batches(training=False) if job.validation_mask.any() else ():
        errors.append(
            (_forecasts(members, inputs) - actual[..., None])[weights > 0].reshape(-1, len(members))
        )
    return blend_weights(np.concatenate(errors))


def _forecasts(members: list[Estimator], inputs: Arrays) -> np.ndarray:
    return np.maximum(np.stack([member(inputs) for member in members], axis=-1), 0)


def _fit_member(job: Job, config: Config, index: int, count: int) -> Estimator:
    part = replace(job, config=config, seed=(job.seed * count + index) % 2**31, history=[])
    estimator = train(part).estimator
    job.history.extend({"member": index, **logs} for logs in part.history)
    return estimator


def _member_config(blend: Config, member: Member) -> Config:
    options = dict(member) if isinstance(member, Mapping) else {"model": member}
    name = str(options.pop("model", None))
    check_choice(
        "member",
        name,
        [each for each, spec in zoo.ZOO.items() if spec.task == "demand" and spec is not blend.spec],
    )
    window = {} if zoo.find(name).input_options.direct else vars(blend.task_options)
    if clash := sorted(options.keys() & window.keys()):
        raise InputError(
            f"One-step members share their inputs. Give {clash[0]}= to {blend.spec.name!r}, not to one."
        )
    given = {
        key: value for key, value in blend.given.items() if hasattr(Recipe, key) and key not in SCALED_OPTIONS
    }
    return _scaled(
        zoo.find(name).resolve(given=given | options | window), blend, blend.spec.presets["default"]
    )


def _scaled(member: Config, blend: Config, usual: Mapping[str, Any]) -> Config:
    """`member`, with its epochs and rate changed as the blend's are from the `usual` ones."""
    epochs, rate = (
        getattr(member.recipe, name) * getattr(blend.recipe, name) / (usual[name] or 1)
        for name in SCALED_OPTIONS
    )
    return member.changed(epochs=max(round(epochs), min(member.recipe.epochs, 1)), learning_rate=rate)
