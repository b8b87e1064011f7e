"""Ranked places and scores for any next-place model."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import pandas as pd

from keras_st.data.clock import Moment, to_minutes
from keras_st.data.visits.visits import Visits
from keras_st.errors import InputError, check_choice, check_count, warn
from keras_st.inputs.batches import Arrays
from keras_st.inputs.next_place.schema import VisitSchema, tags
from keras_st.inputs.next_place.windows import BATCH_CELLS, Windows
from keras_st.tasks.evaluation import Evaluation
from keras_st.tasks.next_place import ranking
from keras_st.tasks.predictor import DEFAULT_SIGNATURE, Predictor
from keras_st.tasks.task import check_data

SERVED_PLACES = 100


class NextPlacePredictor(Predictor):
    """A fitted next-place model. It ranks the places that it was fitted on, for any user, known or new."""

    schema_type = VisitSchema
    schema: VisitSchema

    def predict(self, data: Visits, top_k: int = 10) -> pd.DataFrame:
        """Each user's likeliest next places, after their last visit in `data`.

        Returns:
            `user`, `rank`, `place` and `probability`: `top_k` rows a user, or one for every place.
        """
        check_data(data, Visits)
        check_count("top_k", top_k, most=SERVED_PLACES if self.server else None)
        places, users = self.schema.places, data.frame["user"].array.take(data.bounds[:-1])
        count = min(top_k, len(places))
        numbers, chances = np.empty((len(users), count), int), np.empty((len(users), count))
        for chosen, _, request in self.requests(data):
            reply = self.call_signature(request) if count <= SERVED_PLACES else self._reply(request, count)
            numbers[chosen] = places.codes(reply["places"][:, :count])
            chances[chosen] = reply["probabilities"][:, :count]
        return pd.DataFrame(
            {
                "user": users.repeat(count),
                "rank": np.tile(np.arange(1, count + 1), len(users)),
                "place": places.values.take(numbers.ravel() - 1),
                "probability": chances.ravel(),
            }
        )

    def evaluate(
        self, data: Visits, since: Moment | None = None, *, targets: str | None = None
    ) -> Evaluation:
        """Rank all places for each target from `since`, given the user's visits before it.

        Args:
            data: The visits to score, with the history before them.
            since: The first target's time; by default, where the fitted data ends.
            targets: A boolean column that marks the targets. By default, every visit that opens no session.

        Returns:
            Its frame has `time`, `user`, `actual`, the first choice as `predicted` with its `probability`,
            and the `rank` of the actual place: infinite, a miss, if the model has never seen that place.
        """
        check_data(data, Visits)
        scored = _marked(data, targets) & (data.frame["time"] >= self.first_target(data, since)).to_numpy()
        if not scored.any():
            cause = f"is marked in {targets!r}" if targets else "follows another in its session"
            raise InputError(f"Nothing to score: no visit from since= on {cause}.")
        rows = np.flatnonzero(scored)
        rank, first, chance = np.full(len(rows), np.inf), np.full(len(rows), -1), np.full(len(rows), np.nan)
        for found, actual, scores in self._backtest(data, scored):
            at = np.searchsorted(rows, found)
            rank[at], first[at] = ranking.ranks(scores, actual - 1), scores.argmax(1)
            chance[at] = ranking.probabilities(scores).max(1)
        frame = data.frame[["time", "user", "place"]].take(rows).reset_index(drop=True)
        ids = self.schema.places.values
        predicted = (ids.array if (first >= 0).all() else pd.array(ids.tolist())).take(first, allow_fill=True)
        frame = frame.rename(columns={"place": "actual"}).assign(
            predicted=predicted, probability=chance, rank=rank
        )
        return Evaluation(frame, ranking.ranking_metrics, self)

    def attention(self, data: Visits) -> pd.DataFrame:
        """The visits that each user's next prediction attends to: `user`, `time`, `place` and `weight`.

        A place, or a slot of the week, stands as its latest visit. Each user's weights sum to one.
        """
        from keras_st.tasks.next_place.insight import attention

        return attention(self, data)

    def embed(self, data: Visits, *, causal: bool = True) -> pd.DataFrame:
        """CTLE's vector for each visit in its session, indexed by user, time and place.

        With `causal=False` a vector also reads the later visits, so it must not be used to predict them.
        """
        from keras_st.tasks.next_place.insight import embed

        return embed(self, data, causal)

    def embeddings(self) -> pd.DataFrame:
        """The static vector of each place, indexed by its id."""
        from keras_st.tasks.next_place.insight import embeddings

        return embeddings(self)

    def run_local(self, request: Arrays, signature: str = DEFAULT_SIGNATURE) -> Arrays:
        return self._reply(request, min(SERVED_PLACES, len(self.schema.places)))

    def requests(self, data: Visits) -> Iterator[tuple[np.ndarray, np.ndarray, Arrays]]:
        """Batches of users, the rows of their latest visits, and those visits in the export's form."""
        ends = data.bounds[1:]
        windows = Windows(
            np.maximum(data.bounds[:-1], ends - self.schema.history.max_history), ends - 1, ends - 1
        )
        for chosen, length, _ in windows.in_batches(len(self.schema.places)):
            rows = windows[chosen].rows(min(length, self.schema.history.max_history))
            request = {
                "user": _text(data.frame["user"], rows[:, 0]),
                "places": _text(data.frame["place"], rows),
                "minutes": to_minutes(data.times[rows]),
                "length": windows[chosen].lengths.astype(np.int32),
            }
            yield chosen, rows, request

    def inputs(self, request: Arrays) -> Arrays:
        """The estimator's inputs for a request whose lengths are within `max_history`."""
        schema, places = self.schema, request["places"]
        inputs = {
            "user": schema.users.codes(request["user"]),
            "places": schema.places.codes(places),
            "tags": tags(places.ravel()).reshape(places.shape),
            "minutes": request["minutes"],
            "at": request["length"][:, None] - 1,
        }
        return schema.add_training_inputs(inputs)

    def _reply(self, request: Arrays, count: int) -> Arrays:
        scores = self.estimator(self.inputs(request))[:, 0]
        columns = ranking.best(scores, count)
        return {
            "places": self.schema.places.names[columns + 1],
            "probabilities": np.take_along_axis(ranking.probabilities(scores), columns, 1),
        }

    def _backtest(
        self, data: Visits, scored: np.ndarray
    ) -> Iterator[tuple[np.ndarray, np.ndarray, np.ndarray]]:
        """Batches of targets: their rows, their places' numbers, and the scores of all places."""
        schema, sequences = self.schema, self.schema.encode(data)
        rows = np.setdiff1d(np.flatnonzero(scored), data.bounds, assume_unique=True)
        if orphans := scored.sum() - len(rows):
            warn(f"{orphans:,} targets are their user's first visit, and so count as misses.")
        history = replace(
            schema.history, run=max(min(schema.history.run, BATCH_CELLS // len(schema.places)), 1)
        )
        windows = Windows.of(sequences, rows, history, exact=True)
        for chosen, length, run in windows.in_batches(len(schema.places)):
            inputs, found, inside = windows[chosen].cut(sequences, length, run)
            wanted = inside & scored[found]
            yield (
                found[wanted],
                sequences.place[found[wanted]],
                self.estimator(schema.add_training_inputs(inputs))[wanted],
            )


def _text(ids: pd.Series, rows: np.ndarray) -> np.ndarray:
    return np.asarray(ids.array.take(rows.ravel())).astype(str).reshape(rows.shape)


def _marked(data: Visits, column: str | None) -> np.ndarray:
    if column is None:
        return ~data.opens
    if not isinstance(column, str):
        raise InputError(f"targets= takes the name of a boolean column, not a {type(column).__name__}.")
    check_choice("column in targets=", column, data.frame.columns)
    marks = data.frame[column]
    if not marks.dropna().isin([True, False]).all():
        raise InputError(f"targets={column!r} must name a column of True and False, or of 1 and 0.")
    return marks.isin([True]).to_numpy()
