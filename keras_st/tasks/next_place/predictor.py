"""Ranked places and scores for any next-place model."""

from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd

from keras_st.data.clock import Moment
from keras_st.data.visits import gps
from keras_st.data.visits.visits import Visits, changes
from keras_st.errors import InputError, check_choice, check_count, warn
from keras_st.inputs.batches import Arrays
from keras_st.inputs.next_place.schema import VisitSchema
from keras_st.inputs.next_place.windows import BATCH_CELLS, Windows
from keras_st.tasks.evaluation import Evaluation
from keras_st.tasks.next_place import question, ranking, requests
from keras_st.tasks.next_place.answers import SERVED_PLACES, Answers
from keras_st.tasks.predictor import DEFAULT_SIGNATURE, Predictor
from keras_st.tasks.task import check_data


class NextPlacePredictor(Predictor):
    """A fitted next-place model. It ranks the places that it was fitted on, for any user, known or new."""

    schema_type = VisitSchema
    schema: VisitSchema

    def predict(
        self,
        data: Visits,
        top_k: int = 10,
        *,
        users: Any = None,
        at: Moment | None = None,
        new_only: bool = False,
        near: Any = None,
        within: float | None = None,
        candidates: Any = None,
    ) -> pd.DataFrame:
        """Each user's likeliest next places, after their last visit in `data`.

        Args:
            data: The visits so far.
            top_k: The most places to give each user.
            users: The ids to answer for; by default, all.
            at: When the next visit is, if that is known. `"18:00"` is the first such time after `data`.
            new_only: Rank only the places that the user has not visited in `data`.
            near, within: Rank only the places within these metres (1,000) of this latitude and longitude.
            candidates: Rank only the places with these ids.

        Returns:
            `user`, `rank`, `place` and `probability`, which sums to one over all that may be ranked; then the
            place's `lat`, `lon` and `category`, where the fitted data had them.
        """
        check_count("top_k", top_k, most=SERVED_PLACES if self.server else None)
        check_choice("new_only", new_only, (True, False))
        whole = self.aligned(data)
        data = whole if users is None else question.of_users(whole, users)
        asked = {
            "top_k": np.array([min(top_k, len(self.schema.places))], np.int32),
            "at": np.array([0 if at is None else question.target_minute(data, at, whole)], np.int32),
            "near": question.circle(near, within)[None],
            **requests.id_lists("candidates", [question.known_candidates(candidates, self.schema.places)]),
        }
        if at is not None:
            self._check_timed("at=")
        if self._is_early_export and (new_only or near is not None or candidates is not None):
            raise InputError("This model's export can only rank all places. Export it again.")
        if near is not None:
            self._check_positions("near=")
        order, replies = [], []
        for chosen, _, request in requests.histories(data, self.schema):
            request |= asked | requests.id_lists(
                "exclude", requests.own_places(data, chosen) if new_only else [[]]
            )
            replies.append(self._ask(request, DEFAULT_SIGNATURE if self._is_early_export else "choose"))
            order.append(chosen)
        back = np.argsort(np.concatenate(order))
        reply = {name: array[back, :top_k] for name, array in requests.joined(replies).items()}
        user, rank = np.nonzero(reply["places"] != "")
        ranked = {name: array[user, rank] for name, array in reply.items()}
        columns = {"user": data.users.take(user), "rank": rank + 1}
        return self.listing(columns, ranked, probability=ranked["probabilities"])

    def evaluate(
        self,
        data: Visits,
        since: Moment | None = None,
        *,
        targets: str | None = None,
        known_time: bool = False,
        new_only: bool = False,
    ) -> Evaluation:
        """Rank all places for each target from `since`, given the user's visits before it.

        Args:
            data: The visits to score, with the history before them.
            since: The first target's time; by default, where the fitted data ends.
            targets: A boolean column that marks the targets. By default, every visit that opens no session.
            known_time: Tell the model each target's time, as `predict(at=)` does.
            new_only: Score only a user's first visit to each place, among the places that they have not
                visited. By default those that open a session count too.

        Returns:
            Its frame has `time`, `user`, `actual`, the first choice as `predicted` with its `probability`,
            and the `rank` of the actual place: infinite, a miss, if the model has never seen that place.
        """
        for name, flag in {"known_time": known_time, "new_only": new_only}.items():
            check_choice(name, flag, (True, False))
        if known_time:
            self._check_timed("known_time=")
        data = self.aligned(data)
        start = self.first_target(data, None if since is None else data.local_time(since, "since"))
        scored = _marked(data, targets, new_only) & (data.frame["time"] >= start).to_numpy()
        if not scored.any():
            usual = "comes after its user's first" if new_only else "follows another in its session"
            cause = f"is marked in {targets!r}" if targets else usual
            visit = "visit to a new place" if new_only else "visit"
            raise InputError(f"Nothing to score: no {visit} from since= on {cause}.")
        rows = np.flatnonzero(scored)
        rank, first, chance = np.full(len(rows), np.inf), np.full(len(rows), -1), np.full(len(rows), np.nan)
        for found, actual, scores in self._backtest(data, scored, known_time, new_only):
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

    def update(self, data: Visits, **options: Any) -> Self:
        """A new predictor that also knows what is new in `data`, in whatever order and overlap files come.

        `options` are `epochs`, `seed` and `verbose`.
        """
        updated = super().update(data := self.aligned(data), **options)
        if hasattr(updated.estimator, "model"):
            from keras_st.tasks.next_place.updating import temper

            temper(updated, self, data)
        return updated

    def aligned(self, data: Visits) -> Visits:
        """`data` on the fitted clock. Places found from GPS take the fitted places' ids, by position."""
        check_data(data, Visits)
        data = data.on_clock(self.reading.get("timezone"))
        if not data.stay_radius or self._is_early_export:
            return data
        self._check_positions("Matching GPS stays to its places")
        points, stays = np.unique(data.frame[gps.STAY_POSITION], axis=0, return_inverse=True)
        found = self._ask({"near": np.insert(points, 2, data.stay_radius, axis=1)}, "locate")["place"]
        return gps.renamed(data, self.schema.places.codes(found)[stays], self.schema.places)

    def similar(self, place: object, top_k: int = 10) -> pd.DataFrame:
        """The places with the nearest embeddings: `rank`, `place`, the cosine as `similarity`, and facts."""
        from keras_st.tasks.next_place.insight import similar

        return similar(self, place, top_k)

    def attention(self, data: Visits) -> pd.DataFrame:
        """The visits that each user's next prediction attends to: `user`, `time`, `place` and `weight`.

        A place, or a slot of the week, stands as its latest visit. Each user's weights sum to one.
        """
        from keras_st.tasks.next_place.insight import attention

        return attention(self, self.aligned(data))

    def embed(self, data: Visits, *, causal: bool = True) -> pd.DataFrame:
        """CTLE's vector for each visit in its session, indexed by user, time and place.

        With `causal=False` a vector also reads the later visits, so it must not be used to predict them.
        """
        from keras_st.tasks.next_place.insight import embed

        return embed(self, self.aligned(data), causal)

    def embeddings(self) -> pd.DataFrame:
        """The static vector of each place, indexed by its id."""
        from keras_st.tasks.next_place.insight import embeddings

        return embeddings(self)

    def run_local(self, request: Arrays, signature: str = DEFAULT_SIGNATURE) -> Arrays:
        return getattr(self.answers, signature)(request)

    @cached_property
    def answers(self) -> Answers:
        return Answers(self.schema, self.estimator, self.memory)

    def listing(self, keys: dict[str, Any], reply: Arrays, **scores: np.ndarray) -> pd.DataFrame:
        """A table of `keys`, a flat reply's places under their own ids, their `scores`, and their facts."""
        places, facts = self.schema.places, {name: reply[name] for name in self.schema.facts}
        if "lat" in facts:
            nowhere = (reply["lat"] == 0) & (reply["lon"] == 0)
            facts |= {name: np.where(nowhere, np.nan, reply[name]) for name in ("lat", "lon")}
        if "category" in facts:
            kinds = self.schema.categories
            facts["category"] = kinds.values.array.take(kinds.codes(reply["category"]) - 1, allow_fill=True)
        ids = places.values.take(places.codes(reply["places"]) - 1)
        floats = {name: values.astype(float) for name, values in scores.items()}
        return pd.DataFrame(keys | {"place": ids} | floats | facts)

    def _ask(self, request: Arrays, signature: str) -> Arrays:
        parts = requests.in_parts(request) if self.server else [request]
        return requests.joined([self.call_signature(part, signature) for part in parts])

    @property
    def _is_early_export(self) -> bool:
        """Whether it stands for an export that still lists its users, and has only the default signature."""
        return not self.memory and len(self.schema.users) > 0

    def _check_timed(self, option: str) -> None:
        if not self.schema.history.timed:
            raise InputError(
                f"This {self.card.name!r} was never told a target's time, so it cannot use {option}. "
                "Fit 'deepmove' anew, or another network with timed=0.3."
            )

    def _check_positions(self, use: str) -> None:
        if not (self.answers.facts["lat"].any() if self.memory else "lat" in self.schema.facts):
            raise InputError(
                f"{use} needs coordinates, and this model was fitted without. Give it lat and lon."
            )

    def _backtest(
        self, data: Visits, scored: np.ndarray, known_time: bool, new_only: bool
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
            if known_time:
                inputs["next_minutes"] = sequences.minute[found]
            scores, found = self.estimator(schema.add_training_inputs(inputs))[wanted], found[wanted]
            if new_only:
                for row, target in enumerate(found):
                    visited = sequences.place[sequences.first[target] : target]
                    scores[row, visited[visited > 0] - 1] = -np.inf
                # A user who has been to every known place leaves nothing to rank.
                found, scores = (each[np.isfinite(scores).any(1)] for each in (found, scores))
            yield found, sequences.place[found], scores


def _marked(data: Visits, column: str | None, new_only: bool) -> np.ndarray:
    if not new_only:
        return ~data.opens if column is None else _column(data, column)
    marked = ~changes(data.frame, "user") if column is None else _column(data, column)
    return marked & ~data.frame.duplicated(["user", "place"]).to_numpy()


def _column(data: Visits, column: str) -> np.ndarray:
    if not isinstance(column, str):
        raise InputError(f"targets= takes the name of a boolean column, not a {type(column).__name__}.")
    check_choice("column in targets=", column, data.frame.columns)
    marks = data.frame[column]
    if not marks.dropna().isin([True, False]).all():
        raise InputError(f"targets={column!r} must name a column of True and False, or of 1 and 0.")
    return marks.isin([True]).to_numpy()
