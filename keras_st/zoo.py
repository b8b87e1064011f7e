"""The one table of models. A row here gains fit, compare, save, export and the conformance tests."""

import pkgutil
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from importlib import import_module
from typing import TYPE_CHECKING, Any

from keras_st.errors import InputError, check_choice

if TYPE_CHECKING:
    import pandas as pd

Options = Mapping[str, Any]


@dataclass(frozen=True)
class Row:
    """One model. References are `"module:name"` inside the package, imported on first use.

    Attributes:
        task: A key of `TASKS`.
        builder: A function from the task's profile to a `keras.Model`, or an `Estimator` class.
        paper: Where the model comes from.
        default: Options of the default preset: the builder's, the task's and the `Recipe`'s.
        published: What the `"paper"` preset changes, if there is one.
        trainer: A function from a `Job` to a fitted `Network`, where one plain fit is not enough.
    """

    task: str
    builder: str | Callable[..., Any]
    paper: str = ""
    default: Options = field(default_factory=dict)
    published: Options | None = None
    trainer: str | None = None

    @property
    def presets(self) -> dict[str, Options]:
        paper = {} if self.published is None else {"paper": {**self.default, **self.published}}
        return {"default": self.default, **paper}

    @property
    def is_network(self) -> bool:
        return not isinstance(self.builder, str) or self.builder.startswith("models.")


TASKS = {
    "demand": "tasks.demand.task:DemandTask",
    "next_place": "tasks.next_place.task:NextPlaceTask",
    "travel_time": "tasks.travel_time.task:TravelTimeTask",
}

SEASONAL = {"history": 8, "days": 7, "spread": 1, "typical": True}

ZOO: dict[str, Row] = {
    "dmvst": Row(
        "demand",
        "models.dmvst:dmvst",
        "Yao et al., AAAI 2018",
        SEASONAL | {"epochs": 15, "learning_rate": 0.004, "weight_decay": 0.3, "refit": 0.2, "hide": 0.005},
        published={
            "days": 0,
            "lead": 3,
            "typical": False,
            "hide": 0.0,
            "patch_size": 9,
            "filters": 64,
            "lstm_units": 512,
            "head_units": (),
            "dtw": "fastdtw",
            "loss": "relative",
            "min_label": 10,
            "run": 32,
            "regions_per_example": 2,
            "epochs": 100,
            "epoch_targets": 20_000,
            "patience": 10,
            "learning_rate": 0.001,
            "anneal": False,
            "weight_decay": 0.0,
            "clip_norm": None,
            "refit": 0.0,
        },
    ),
    "ha": Row(
        "demand",
        "tasks.demand.estimators.naive:HistoricalAverage",
        default={"history": 0, "refit": 1},
        published={"period": "day"},
    ),
    "last": Row("demand", "tasks.demand.estimators.naive:RepeatLag", default={"history": 1}),
    "yesterday": Row("demand", "tasks.demand.estimators.naive:RepeatLag", default={"history": 0, "days": 1}),
}

for _module in pkgutil.iter_modules(import_module("keras_st").__path__):
    if _module.name.startswith("zoo_"):
        ZOO.update(import_module(f"keras_st.{_module.name}").rows(Row))

_BUILT_IN = frozenset(ZOO)


def find(name: str) -> Row:
    check_choice("model", name, ZOO)
    return ZOO[name]


def resolve(reference: str | Callable[..., Any]) -> Any:
    return pkgutil.resolve_name(f"keras_st.{reference}") if isinstance(reference, str) else reference


def list_models() -> "pd.DataFrame":
    """Every model's name, task, paper and presets, and whether it is a Keras network."""
    import pandas as pd

    rows = [(name, row.task, row.paper, tuple(row.presets), row.is_network) for name, row in ZOO.items()]
    return pd.DataFrame(rows, columns=["name", "task", "paper", "presets", "network"])


def register(name: str, builder: Callable[..., Any], *, like: str, **defaults: Any) -> None:
    """Add a network of your own to the zoo.

    Args:
        name: The name for `build`, `fit` and `compare`.
        builder: A function from the task's profile, and keyword options, to a `keras.Model` on
            `profile.inputs()`. If it does not compile the model, the task's loss is used.
        like: The model whose task, inputs and training recipe yours takes.
        defaults: Options that differ from that model's, such as `history=12` or `epochs=30`.
    """
    if name in _BUILT_IN:
        raise InputError(f"{name!r} is a built-in model. Register yours under another name.")
    if not callable(builder):
        raise InputError(f"builder must be a function that returns a keras.Model, not {builder!r}.")
    model = find(like)
    foreign = resolve("tasks.settings:Settings")(like).model_options
    shared = {option: value for option, value in model.default.items() if option not in foreign}
    ZOO[name] = replace(
        model, builder=builder, paper="", default=shared | defaults, published=None, trainer=None
    )
