"""What a model is, and every option of one fit of it."""

import inspect
import pkgutil
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, fields, replace
from functools import cached_property
from importlib import import_module
from typing import Any, Self

from keras_st.errors import check_choice, check_count
from keras_st.tasks.task import Task, find_task
from keras_st.training.recipe import Recipe

Options = Mapping[str, Any]


@dataclass(frozen=True)
class ModelSpec:
    """A row of the zoo. Text such as `"models.dmvst.builder:dmvst"` is imported on first use.

    Attributes:
        name: What `fit` calls it.
        task: `"demand"`, `"next_place"` or `"travel_time"`.
        builder: For a network, a function from the task's profile to a `keras.Model`. Otherwise, an
            `Estimator` class.
        presets: Options by preset: the builder's, the task's and the `Recipe`'s.
        paper: Where the model comes from.
        is_network: Which kind `builder` is.
        trainer: The `Trainer` of a network that trains in its own way.
        space: What `tune` searches with the default preset.
        options_type: The dataclass of the options that shape its inputs, if that is not its task's usual one.
        pretrained: Whether it comes with weights, so that a fit may have no epochs.
    """

    name: str
    task: str
    builder: str | Callable[..., Any]
    presets: Mapping[str, Options]
    paper: str = ""
    is_network: bool = True
    trainer: str | None = None
    space: Options = field(default_factory=dict)
    options_type: str | None = None
    pretrained: bool = False

    @property
    def input_options(self) -> Any:
        return imported(self.options_type or find_task(self.task).options_type)

    def resolve(self, preset: str = "default", given: Options | None = None) -> "Config":
        """Check the options `given`, and fill in all the others."""
        check_choice(f"{self.name} preset", preset, self.presets)
        if self.is_network:
            # Before the builder's own `import keras`, so that TensorFlow starts quietly.
            import_module("keras_st.backend")
        builder, given = imported(self.builder), dict(given or {})
        _, *own = inspect.signature(builder if self.is_network else builder.fit).parameters.values()
        groups = (Recipe, self.input_options)
        parameters = [
            *own,
            *(each for group in groups for each in inspect.signature(group).parameters.values()),
        ]
        known = {each.name: each for each in parameters}
        for name, value in given.items():
            if not any(each.kind is each.VAR_KEYWORD for each in own):
                check_choice(f"{self.name} option", name, known)
            # Text such as "no" would count as true.
            if name in known and _is_flag(known[name]):
                check_choice(name, value, (True, False))
        defaults = {name: each.default for name, each in known.items() if _is_plain(each.default)}
        return Config(self, preset, given, {**defaults, **self.presets[preset], **given})


@dataclass(frozen=True)
class Config:
    """Options come flat. Each goes to the `Recipe`, the task or the builder: whichever names it.

    Attributes:
        spec, preset, given: What was asked for.
        options: Those, with the preset and every default filled in. A saved predictor keeps them all,
            so that an update builds the same network whatever the defaults have become.
        edited: Whether the network is a user's edit of the one that `spec` names.
    """

    spec: ModelSpec
    preset: str
    given: Options
    options: Options
    edited: bool = False

    @cached_property
    def task(self) -> Task:
        return find_task(self.spec.task)

    @cached_property
    def recipe(self) -> Recipe:
        check_count("epochs", self.options["epochs"], least=0 if self.spec.pretrained else 1)
        return Recipe(**self._of(Recipe))

    @cached_property
    def task_options(self) -> Any:
        return self.spec.input_options(**self._of(self.spec.input_options))

    @cached_property
    def model_options(self) -> dict[str, Any]:
        taken = self._of(Recipe) | self._of(self.spec.input_options)
        return {name: value for name, value in self.options.items() if name not in taken}

    def changed(self, **options: Any) -> Self:
        return replace(self, options={**self.options, **options})

    def _of(self, group: Any) -> dict[str, Any]:
        return {each.name: self.options[each.name] for each in fields(group) if each.name in self.options}


def imported(reference: str | Callable[..., Any]) -> Any:
    return pkgutil.resolve_name(f"keras_st.{reference}") if isinstance(reference, str) else reference


def _is_flag(parameter: inspect.Parameter) -> bool:
    return isinstance(parameter.default, bool) and parameter.annotation in (bool, parameter.empty)


def _is_plain(value: object) -> bool:
    """Whether a file can hold it. A registered builder's default may be a function."""
    if isinstance(value, list | tuple | dict):
        return all(map(_is_plain, value.values() if isinstance(value, dict) else value))
    return isinstance(value, str | int | float | None)
