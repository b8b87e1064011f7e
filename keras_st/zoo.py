"""The one table of models. A row here gains fit, compare, save, export and the conformance tests."""

import pkgutil
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import partial
from typing import TYPE_CHECKING, Any

from keras_st import presets
from keras_st.errors import InputError, check_choice

if TYPE_CHECKING:
    import pandas as pd

Options = Mapping[str, Any]
NETWORK = "tasks.network:Network"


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

    @property
    def estimator(self) -> Any:
        """The `Estimator` class that fits and restores it."""
        return resolve(NETWORK if self.is_network else self.builder)


TASKS = {
    "demand": "tasks.demand.task:DemandTask",
    "next_place": "tasks.next_place.task:NextPlaceTask",
    "travel_time": "tasks.travel_time.task:TravelTimeTask",
}

demand, next_place, travel_time = (partial(Row, task) for task in TASKS)
pretrained = partial(next_place, trainer="tasks.next_place.pretraining:train")

ZOO: dict[str, Row] = {
    "dmvst": demand("models.dmvst:dmvst", "Yao et al., AAAI 2018", presets.DMVST, presets.DMVST_PAPER),
    "stdaan": demand(
        "models.stdaan:stdaan",
        "Wang et al., IEEE TITS 2022",
        presets.STDAAN,
        presets.STDAAN_PAPER,
        "tasks.demand.transfer.joint:train_jointly",
    ),
    "auto": demand("tasks.demand.estimators.auto:Blend", "", presets.AUTO),
    "ha": demand(
        "tasks.demand.estimators.naive:HistoricalAverage", "", {"history": 0, "refit": 1}, {"period": "day"}
    ),
    "last": demand("tasks.demand.estimators.naive:RepeatLag", "", {"history": 1}),
    "yesterday": demand("tasks.demand.estimators.naive:RepeatLag", "", {"history": 0, "days": 1}),
    "arima": demand("tasks.demand.estimators.arima:Arima", "", {"history": 12, "refit": 1}),
    "ols": demand(
        "tasks.demand.estimators.linear:LeastSquares", "", presets.REGRESSION, presets.DMVST_CONTEXT
    ),
    "ridge": demand("tasks.demand.estimators.linear:Ridge", "", presets.REGRESSION, presets.DMVST_CONTEXT),
    "lasso": demand("tasks.demand.estimators.linear:Lasso", "", presets.REGRESSION, presets.DMVST_CONTEXT),
    "lightgbm": demand("tasks.demand.estimators.trees:LightGBM", "Ke et al., NeurIPS 2017", presets.TREES),
    "xgboost": demand(
        "tasks.demand.estimators.trees:XGBoost",
        "Chen and Guestrin, KDD 2016",
        presets.TREES,
        presets.XGBOOST_PAPER,
    ),
    "mlp": demand("models.baselines.mlp:mlp", "", presets.DMVST | {"epochs": 10}, presets.DMVST_TRAINING),
    "stid": demand("models.baselines.stid:stid", "Shao et al., CIKM 2022", presets.LAGS | {"history": 12}),
    "deepst": demand("models.baselines.deepst:deepst", "Zhang et al., SIGSPATIAL 2016", presets.THREE_VIEWS),
    "stresnet": demand("models.baselines.stresnet:stresnet", "Zhang et al., AAAI 2017", presets.THREE_VIEWS),
    "dcrnn": demand(
        "models.baselines.dcrnn:dcrnn", "Li et al., ICLR 2018", presets.LAGS | {"learning_rate": 0.01}
    ),
    "convlstm": demand("models.baselines.convlstm:convlstm", "Shi et al., NeurIPS 2015", presets.MAPS),
    "regiontrans": demand(
        "models.baselines.regiontrans:regiontrans",
        "Wang et al., arXiv 1802.00386",
        presets.MAPS,
        trainer="tasks.demand.transfer.matching:train_matched",
    ),
    "metast": demand(
        "models.baselines.metast:metast",
        "Yao et al., WWW 2019",
        presets.METAST,
        trainer="tasks.demand.transfer.meta:meta_train",
    ),
    "deepmove": next_place(
        "models.deepmove:deepmove", "Feng et al., WWW 2018", presets.POINTER, presets.DEEPMOVE_PAPER
    ),
    "ctle": pretrained(
        "models.ctle:ctle", "Lin et al., AAAI 2021", presets.POINTER | {"masked": 0.2}, presets.CTLE_PAPER
    ),
    "rnn": pretrained("models.baselines.recurrent:recurrent", "", presets.RECURRENT),
    "erpp": pretrained(
        "models.baselines.recurrent:recurrent",
        "Du et al., KDD 2016",
        presets.RECURRENT | {"cell": "lstm", "context": "clock"},
    ),
    "stlstm": pretrained(
        "models.baselines.recurrent:recurrent",
        "Kong and Wu, IJCAI 2018",
        presets.RECURRENT | {"cell": "lstm", "context": "gaps"},
    ),
    "repeat_last": next_place("tasks.next_place.estimators.counting:RepeatLast", "", presets.COUNTING),
    "frequent": next_place("tasks.next_place.estimators.counting:Frequent", "", presets.COUNTING),
    "markov": next_place("tasks.next_place.estimators.counting:Markov", "", {"max_history": 1}),
    "user_markov": next_place("tasks.next_place.estimators.counting:UserMarkov", "", presets.COUNTING),
    "pmm": next_place("tasks.next_place.estimators.pmm:PeriodicMixture", "Cho et al., KDD 2011"),
    "dueta": travel_time(
        "models.dueta:dueta", "Huang et al., CIKM 2022", presets.ROUTES, presets.DUETA_PAPER
    ),
    "deeptravel": travel_time(
        "models.baselines.deeptravel:deeptravel",
        "Zhang et al., IJCAI 2018",
        presets.ROUTES | {"graph": False},
    ),
    "constgat": travel_time(
        "models.baselines.constgat:constgat",
        "Fang et al., KDD 2020",
        presets.ROUTES | {"high_order": 0, "hide": 0.1},
    ),
    "eta_trees": travel_time("tasks.travel_time.estimators.trees:EtaTrees", "", presets.ETA_TREES),
    "avg": travel_time(
        "tasks.travel_time.estimators.average:LinkAverage", "", {"graph": False, "driver": False, "refit": 1}
    ),
}

_BUILT_IN = frozenset(ZOO)


def find(name: str) -> Row:
    check_choice("model", name, ZOO)
    return ZOO[name]


def find_task(name: str) -> Any:
    return resolve(TASKS[name])()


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
