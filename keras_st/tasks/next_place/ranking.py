"""From scores over all places to ranks, and from ranks to metrics."""

import numpy as np
import pandas as pd

from keras_st.tasks.evaluation import Metrics


def probabilities(scores: np.ndarray) -> np.ndarray:
    odds = np.exp(scores - scores.max(-1, keepdims=True))
    return odds / odds.sum(-1, keepdims=True)


def best(scores: np.ndarray, count: int) -> np.ndarray:
    """The columns of each row's `count` highest scores, best first. Ties go to the earlier column."""
    least = np.partition(scores, -count, axis=1)[:, -count, None]
    above, level = scores > least, scores == least
    kept = above | (level & (level.cumsum(1) <= count - above.sum(1, keepdims=True)))
    columns = np.nonzero(kept)[1].reshape(-1, count)
    order = np.argsort(-np.take_along_axis(scores, columns, 1), axis=1, kind="stable")
    return np.take_along_axis(columns, order, 1)


def ranks(scores: np.ndarray, columns: np.ndarray) -> np.ndarray:
    """Where each row's column comes in the order of `best`, from 1; infinite for column -1."""
    own = np.take_along_axis(scores, columns[:, None], 1)
    ahead = (scores > own) | ((scores == own) & (np.arange(scores.shape[1]) < columns[:, None]))
    return np.where(columns < 0, np.inf, np.count_nonzero(ahead, axis=1) + 1)


def ranking_metrics(frame: pd.DataFrame) -> Metrics:
    """Accuracy and MRR pooled over targets and averaged by user, and recall and F1 averaged by place.

    Recall is over the places that are targets, and F1 over those that are targets or first choices.
    """
    rank = frame["rank"].to_numpy()
    scores = {f"acc@{k}": rank <= k for k in (1, 5, 10)} | {"mrr": 1 / rank}
    users = pd.factorize(frame["user"])[0]
    places, names = pd.factorize(pd.concat([frame["actual"], frame["predicted"].dropna()]).astype("str"))
    actual, predicted = places[: len(frame)], places[len(frame) :]
    hits, targets, guesses = (
        np.bincount(each, minlength=len(names)) for each in (actual[rank == 1], actual, predicted)
    )
    return {
        **{name: float(values.mean()) for name, values in scores.items()},
        **{
            f"user_{name}": float(np.mean(np.bincount(users, v) / np.bincount(users)))
            for name, v in scores.items()
        },
        "macro_recall": float(np.mean(hits[targets > 0] / targets[targets > 0])),
        "macro_f1": float(np.mean(2 * hits / (targets + guesses))),
    }
