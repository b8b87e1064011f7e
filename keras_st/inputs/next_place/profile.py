"""What a next-place model's builder may know of the training data."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd

from keras_st.data.clock import to_minutes
from keras_st.data.earth import in_space
from keras_st.data.ids import Ids
from keras_st.data.visits.sessions import BY_DAY, breaks, session_gap, session_opens
from keras_st.data.visits.visits import Visits
from keras_st.errors import InputError
from keras_st.inputs.batches import Arrays
from keras_st.inputs.next_place.places import remembered
from keras_st.inputs.next_place.schema import FACTS, History, Sequences, VisitSchema
from keras_st.inputs.profile import InputSpecs, Profile

ID_COLUMNS = {"users": "user", "places": "place", "categories": "category"}
LONGEST_GAP = 72 * 60  # DeepMove's, in minutes.
NEIGHBOURHOOD_KM = (0.2, 0.5, 1.3)
WORD2VEC_TOKENS = 3_000_000


@dataclass(frozen=True, eq=False)
class VisitProfile(Profile):
    """The ids and the places' tables, whose row 0 is the unknown place."""

    training_inputs = ("choices", "offsets", "next_minutes")

    schema: VisitSchema
    data: Visits

    @classmethod
    def from_data(
        cls, data: Visits, options: History, trained: np.ndarray, seed: int, previous: Any, source: Any
    ) -> Self:
        visits, history, none = data, options, Ids()
        if not previous and not (~visits.opens & trained).any():
            raise InputError(
                "There is no sequence to learn from: every visit outside validation is the first of its "
                f"user or session. Check sessions= and the filters.\n{visits.report}"
            )
        known = previous.schema if previous else VisitSchema(history, none, none, none, _gap(visits, history))
        ids = {
            name: getattr(known, name).extended(visits.frame[column].dropna().drop_duplicates().sort_values())
            for name, column in ID_COLUMNS.items()
            if column in visits.frame
        }
        given = visits.frame.reindex(columns=FACTS).notna().any()
        facts = tuple(name for name in FACTS if given[name] or name in known.facts)
        return cls(replace(known, history=history, facts=facts, **ids), visits, trained, seed, previous)

    def input_specs(self) -> InputSpecs:
        """As `VisitSchema` describes them; for pre-training, as `MaskedBatches` does."""
        codes, history = ((None,), "int32"), self.schema.history
        owner: InputSpecs = {"sessions": codes} if history.masked else {"user": ((), "int32"), "tags": codes}
        specs = dict.fromkeys(("places", "minutes", "at", "choices"), codes)
        if history.timed and not history.masked:
            specs["next_minutes"] = codes
        return {**owner, **specs, "offsets": ((None,), "float32")}

    @cached_property
    def sequences(self) -> Sequences:
        return self.schema.encode(self.data)

    @cached_property
    def opens(self) -> np.ndarray:
        """Which visits open a session, by the data's sessions or the model's rule."""
        return session_opens(self.data.opens, self.sequences.minute, self.schema.session_gap)

    @cached_property
    def memory(self) -> Arrays:
        return remembered(self.data, self.schema, self.sequences.place, self.previous)

    @property
    def categories(self) -> np.ndarray:
        """Each place's category number; 0 if it has none."""
        return np.nan_to_num(self.memory["places"][:, 2]).astype(np.int32)

    @cached_property
    def points(self) -> np.ndarray:
        """`[place, 3]`: kilometres in space from the middle, where places with no coordinates lie."""
        points = pd.DataFrame(in_space(self.memory["places"][:, :2]) / 1000)
        return (points - points.median()).fillna(0).to_numpy(np.float32)

    @cached_property
    def groups(self) -> np.ndarray:
        """`[place, kind]`: each place's category, and its cell in grids of several sizes."""
        # Each grid is shifted, so that neighbours across one's border share a cell of the next.
        grids = (np.floor(self.points / km + shift / 3) for shift, km in enumerate(NEIGHBOURHOOD_KM, 1))
        return np.stack([self.categories, *(np.unique(g, axis=0, return_inverse=True)[1] for g in grids)], 1)

    def word2vec(self, size: int, *, skipgram: bool) -> np.ndarray:
        """`[place, size]` of unit variance, from the training sessions; zeros for places outside them.

        An update leaves its new places at zero, since new vectors would not lie in the old ones' space.
        """
        table = np.zeros((len(self.schema.places) + 1, size), np.float32)
        if self.previous:
            return table
        from gensim.models import Word2Vec

        words = self.sequences.place[self.trained].astype(str)
        sessions = [part.tolist() for part in np.split(words, np.flatnonzero(self.opens[self.trained])[1:])]
        epochs = int(np.clip(WORD2VEC_TOKENS // len(words), 1, 30))
        options = {
            "window": 3,
            "min_count": 1,
            "sample": 0,
            "workers": 1,
            "seed": self.seed,
            "epochs": epochs,
        }
        vectors = Word2Vec(sessions, vector_size=size, sg=int(skipgram), **options).wv
        centred = vectors.vectors - vectors.vectors.mean(0)
        table[np.array(vectors.index_to_key, int)] = centred / (centred.std() or 1)
        return table


def _gap(visits: Visits, history: History) -> int:
    """The rule that was asked for, or else the one that the data's sessions follow."""
    if (rule := history.sessions or visits.reading.get("sessions")) is not None:
        return session_gap(rule)
    if "session" not in visits.frame:
        return LONGEST_GAP
    minutes, inside = to_minutes(visits.times), ~visits.opens[1:]
    before, after = minutes[:-1][inside], minutes[1:][inside]
    return min(int((after - before).max()), LONGEST_GAP) if breaks(before, after, BY_DAY).any() else BY_DAY
