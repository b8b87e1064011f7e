"""A model's name, preset and options, checked and sorted by who takes them."""

import inspect
from dataclasses import dataclass, field, fields
from functools import cached_property
from typing import Any

from keras_st import zoo
from keras_st.errors import check_choice
from keras_st.tasks.task import Task
from keras_st.training.recipe import Recipe


@dataclass(frozen=True)
class Settings:
    """Options come flat. Each goes to the `Recipe`, the task or the builder: whichever names it."""

    name: str
    preset: str = "default"
    options: zoo.Options = field(default_factory=dict)

    def __post_init__(self) -> None:
        check_choice(f"{self.name} preset", self.preset, self.row.presets)
        known = _names(Recipe) | _names(self.task.options_type)
        if not (own := sorted(self.options.keys() - known)):
            return
        owner = self.builder if self.row.is_network else self.builder.fit
        _, *parameters = inspect.signature(owner).parameters.values()
        takes_any = any(parameter.kind is parameter.VAR_KEYWORD for parameter in parameters)
        defaults = {parameter.name: parameter.default for parameter in parameters}
        for option in own:
            if not takes_any:
                check_choice(f"{self.name} option", option, [*defaults, *sorted(known)])
            # Text such as "no" would count as true.
            if isinstance(defaults.get(option), bool):
                check_choice(option, self.options[option], (True, False))

    @cached_property
    def row(self) -> zoo.Row:
        return zoo.find(self.name)

    @cached_property
    def task(self) -> Task:
        return zoo.find_task(self.row.task)

    @cached_property
    def builder(self) -> Any:
        return zoo.resolve(self.row.builder)

    @cached_property
    def all_options(self) -> dict[str, Any]:
        return {**self.row.presets[self.preset], **self.options}

    @cached_property
    def recipe(self) -> Recipe:
        return self._fill(Recipe)

    @cached_property
    def task_options(self) -> Any:
        return self._fill(self.task.options_type)

    @cached_property
    def model_options(self) -> dict[str, Any]:
        taken = _names(Recipe) | _names(self.task.options_type)
        return {name: value for name, value in self.all_options.items() if name not in taken}

    def changed(self, **options: Any) -> "Settings":
        return Settings(self.name, self.preset, {**self.options, **options})

    def _fill(self, group: type) -> Any:
        return group(**{name: self.all_options[name] for name in _names(group) & self.all_options.keys()})


def _names(group: type) -> set[str]:
    return {member.name for member in fields(group)}
