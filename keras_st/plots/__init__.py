"""Pictures of data, scores and fitted models. Each takes `ax=` and returns its matplotlib Axes."""

from typing import TYPE_CHECKING, Any

from keras_st.errors import check_choice
from keras_st.plots import demand, routes, scores, visits

if TYPE_CHECKING:
    from matplotlib.axes import Axes

    from keras_st.tasks.evaluation import Evaluation
    from keras_st.tasks.predictor import Predictor

# The first kind of each task is its default.
OF_EVALUATION = {
    "demand": {
        "forecast": demand.forecast_series,
        "map": demand.error_map,
        "hours": demand.errors_by_region_and_hour,
        "by": scores.metric_by,
    },
    "next_place": {"ranks": visits.rank_curve, "by": scores.metric_by},
    "travel_time": {"trips": routes.trip_times, "by": scores.metric_by},
}
OF_PREDICTOR = {
    "demand": {"training": scores.training_curve, "similar": demand.similar_regions},
    "next_place": {
        "training": scores.training_curve,
        "attention": visits.attention_week,
        "contexts": visits.place_contexts,
    },
    "travel_time": {"training": scores.training_curve, "route": routes.route_map},
}


def plot_evaluation(evaluation: "Evaluation", kind: str | None = None, **options: Any) -> "Axes":
    """The picture of that `kind` in `OF_EVALUATION`."""
    return _choose(OF_EVALUATION[evaluation.predictor.card.task], kind)(evaluation, **options)


def plot_predictor(predictor: "Predictor", kind: str | None = None, **options: Any) -> "Axes":
    """The picture of that `kind` in `OF_PREDICTOR`."""
    return _choose(OF_PREDICTOR[predictor.card.task], kind)(predictor, **options)


def _choose(pictures: Any, kind: str | None) -> Any:
    kind = kind or next(iter(pictures))
    check_choice("kind of picture", kind, pictures)
    return pictures[kind]
