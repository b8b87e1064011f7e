"""DeepMove: a recurrent reading of the present, and attention over the user's past."""

from typing import Any, NamedTuple

import keras
from keras import layers

from keras_st.data.clock import HOUR_SLOTS
from keras_st.errors import check_choice, check_count, check_counts, check_number
from keras_st.inputs.next_place.profile import VisitProfile
from keras_st.layers.base import MAX_DROPOUT, Join, Table
from keras_st.layers.calendar import HourSlots
from keras_st.layers.historical_attention import HistoricalAttention
from keras_st.layers.place_softmax import Choices, PlaceSoftmax
from keras_st.layers.sequences import Pick
from keras_st.layers.visit_steps import Forget, Sessions, TargetTimes, TimeAhead
from keras_st.models.deepmove.candidates import EarlierSessions, SlotSampling
from keras_st.models.deepmove.familiarity import Familiarity
from keras_st.models.deepmove.pointer import PointerSoftmax
from keras_st.models.deepmove.session_rnn import RecentRNN, SessionRNN
from keras_st.models.deepmove.visited_places import FeatureScores, VisitedPlaces

Inputs = dict[str, Any]

RECENT_VISITS = 3
SLOT_DIM = 16


class Sizes(NamedTuple):
    """The options of `deepmove` that all its networks share."""

    score: str
    cell: str
    units: int
    embedding_dim: int
    user_dim: int
    dropout: float
    candidates: int
    familiarity: bool


def deepmove(
    profile: VisitProfile,
    *,
    generator: str = "pointer",
    sampling: str | None = "average",
    score: str = "scaled",
    cell: str = "gru",
    units: int = 32,
    embedding_dim: int = 32,
    user_dim: int = 16,
    dropout: float = 0.4,
    candidates: int = 64,
    familiarity: bool = True,
) -> keras.Model:
    """The attentional recurrent network of Feng et al. (WWW 2018).

    A recurrent layer reads the latest visits. Its state attends over candidates made from the user's
    history, and the state, the context and the user's embedding give the next place.

    The default preset differs from `"paper"` in that:

    - its candidates are the user's latest distinct places, up to the current visit. Their scores read counts,
      recency, transitions, waits and distance, and the attention's weights are themselves probabilities of
      those places. This pointer earns nearly all of its accuracy;
    - the softmax over the other places falls with distance and rises with their likeness to the user's own,
      and places share their category's embedding;
    - it is told the time of some of its training targets, and so answers with or without one;
    - the recurrent layer reads the last three visits, not the session;
    - it is smaller (32 units and 32-wide places, not 256), and learns an unknown place;
    - it ends by training on the validation visits too.

    Both differ from the publication in that a history is encoded once for a run of targets and holds at
    most `max_history` visits; sessions are found from the times; the sampled softmax is corrected for its
    sampling; an unknown user is learnt; a batch holds several users; and the rate anneals over a fixed
    number of epochs. The single output layer is the authors' code's.

    Args:
        profile: The training data's sizes and tables.
        generator: What attention reads: `"pointer"`; or the paper's `"sequential"` or `"embedding"` encoding.
        sampling: For `"embedding"`: each slot's `"average"` or `"max"` place, or None for every visit.
        score: The attention's form; see `HistoricalAttention`.
        cell: `"gru"`, `"lstm"` or `"rnn"`.
        units: The width of the recurrent state.
        embedding_dim: The width of a place's embedding.
        user_dim: The width of a user's embedding; 0 leaves it out.
        dropout: The rate on embeddings and states.
        candidates: For `"pointer"`: how many of the user's latest distinct places it can point at.
        familiarity: For `"pointer"`: whether other places gain by sharing their neighbourhood or category.
    """
    check_choice("generator", generator, ("pointer", "sequential", "embedding"))
    check_choice("sampling", sampling, ("average", "max", None))
    check_counts(embedding_dim=embedding_dim, candidates=candidates)
    check_number("dropout", dropout, most=MAX_DROPOUT)
    inputs = profile.inputs()
    sizes = Sizes(score, cell, units, embedding_dim, user_dim, dropout, candidates, familiarity)
    if generator == "pointer":
        outputs = pointer_network(profile, inputs, sizes)
    else:
        outputs = _published_network(profile, inputs, sizes, generator, sampling)
    return keras.Model(inputs, outputs, name="deepmove")


def pointer_network(profile: VisitProfile, inputs: Inputs, sizes: Sizes, *extra: Any) -> Any:
    """The default preset's log-probabilities. Any `extra[batch, run, feature]` joins its state."""
    score, cell, units, embedding_dim, user_dim, dropout, candidates, familiarity = sizes
    schema, places, at = profile.schema, inputs["places"], inputs["at"]
    choices, offsets = Choices(len(schema.places), name="softmax_sample")(
        inputs["choices"], inputs["offsets"]
    )
    point, category = Table.of(profile.points, name="points"), Table.of(profile.categories, name="categories")
    own = layers.Embedding(len(schema.places) + 1, embedding_dim, name="place_table")
    kind = layers.Embedding(len(schema.categories) + 1, embedding_dim, name="category_table")

    def key(ids: Any) -> Any:
        return own(ids) + kind(category(ids))

    def drop(values: Any) -> Any:
        return layers.Dropout(dropout)(values)

    recent = Pick(RECENT_VISITS)
    slots = layers.Embedding(HOUR_SLOTS, SLOT_DIM, name="time_table")(
        HourSlots()(recent(inputs["minutes"], at))
    )
    state = RecentRNN(units, cell, name="recurrent")(
        drop(Join()([key(Forget(0.1)(recent(places, at))), slots]))
    )

    history = {name: inputs[name] for name in ("places", "tags", "minutes", "at")}
    history |= {"points": point(places), "categories": category(places)}
    if "next_minutes" in inputs:
        history["next_minutes"] = TargetTimes()(at, inputs["next_minutes"])
    visited = VisitedPlaces(candidates, schema.session_gap, name="visited")(history)
    learnt = drop(Join()([state, *extra, *user_embedding(profile, inputs, user_dim)]))
    present = Join()([learnt, visited["summary"], *time_ahead(inputs)])
    context, scores = HistoricalAttention(score, name="attention")(
        drop(layers.Dense(embedding_dim)(present)),
        key(visited["places"]),
        visited["allowed"],
        FeatureScores(name="candidate_scores")(present, visited["features"]),
    )
    hidden = drop(layers.Dense(2 * units, "tanh")(Join()([present, drop(context)])))
    parts = {"hidden": hidden, "scores": scores, "choices": choices, "offsets": offsets}
    parts |= {"visited": visited["places"], "allowed": visited["allowed"], "here": visited["here"]}
    parts |= {"keys": key(choices), "points": point(choices)}
    if familiarity:
        groups = Table.of(profile.groups, name="groups")
        parts["prior"] = Familiarity(int(profile.groups.max()) + 1, name="familiarity")(
            hidden, groups(visited["places"]), visited["allowed"], groups(choices)
        )
    return PointerSoftmax(len(schema.places), name="softmax")(parts)


def _published_network(
    profile: VisitProfile, inputs: Inputs, sizes: Sizes, generator: str, sampling: str | None
) -> Any:
    score, cell, units, embedding_dim, user_dim, dropout, *_ = sizes
    schema, at = profile.schema, inputs["at"]
    sessions, slots = Sessions(schema.session_gap)(inputs["minutes"]), HourSlots()(inputs["minutes"])
    places = layers.Embedding(len(schema.places) + 1, embedding_dim, name="place_table")(inputs["places"])
    times = layers.Embedding(HOUR_SLOTS, SLOT_DIM, name="time_table")(slots)
    steps = layers.Dropout(dropout)(Join()([places, times]))
    state = Pick()(SessionRNN(units, cell, name="session")(steps, sessions), at)

    by_slot = generator == "embedding" and sampling is not None
    if generator == "sequential":
        history = SessionRNN(units, cell, name="history")(steps)
    else:
        sampled = SlotSampling(str(sampling))(places, inputs["places"], slots) if by_slot else places
        history = layers.Dense(units, "tanh")(Join()([sampled, times]))
    allowed = EarlierSessions(name="earlier_sessions")(sessions, at, slots if by_slot else None)
    context, _ = HistoricalAttention(score, name="attention")(state, history, allowed)

    known = [*user_embedding(profile, inputs, user_dim), *time_ahead(inputs)]
    hidden = layers.Dropout(dropout)(Join()([state, context, *known]))
    return PlaceSoftmax.of(profile, name="softmax")(hidden, inputs["choices"], inputs["offsets"])


def user_embedding(profile: VisitProfile, inputs: Inputs, size: int) -> list[Any]:
    """The user's embedding as `[batch, 1, size]`, or nothing."""
    check_count("user_dim", size, least=0)
    if not size:
        return []
    ids = Forget(0.3)(keras.ops.expand_dims(inputs["user"], 1))
    return [layers.Embedding(len(profile.schema.users) + 1, size, name="user_table")(ids)]


def time_ahead(inputs: Inputs) -> list[Any]:
    """What is told of each target's time, as `[batch, run, feature]`; nothing if the fit has `timed=0`."""
    if "next_minutes" not in inputs:
        return []
    told = TargetTimes()(inputs["at"], inputs["next_minutes"])
    return [TimeAhead(SLOT_DIM, name="time_ahead")(inputs["minutes"], inputs["at"], told)]
