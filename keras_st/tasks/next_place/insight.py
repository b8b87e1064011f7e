"""Looking inside a fitted network: its attention and its embeddings."""

from typing import Any

import numpy as np
import pandas as pd

from keras_st.backend import keras
from keras_st.data.visits.sessions import session_opens
from keras_st.data.visits.visits import Visits
from keras_st.errors import InputError, check_count, some
from keras_st.inputs.batches import batched
from keras_st.inputs.next_place.batches import PACKED_VISITS
from keras_st.inputs.next_place.windows import Windows
from keras_st.layers.visit_steps import NEVER
from keras_st.tasks.keras_estimator import KerasEstimator
from keras_st.tasks.next_place.predictor import NextPlacePredictor
from keras_st.tasks.next_place.ranking import best, probabilities
from keras_st.tasks.next_place.requests import histories

EMBED_BATCH = 128


def attention(predictor: NextPlacePredictor, visits: Visits) -> pd.DataFrame:
    model = predictor.model
    outputs = {"scores": _layer(predictor, "attention", "'deepmove' or 'ctle'").output[1]}
    if any(layer.name == "visited" for layer in model.layers):
        # Keras lists a layer's outputs in the order of their names.
        outputs["visit"] = model.get_layer("visited").output[-1]
    network, weights = KerasEstimator(keras.Model(model.input, outputs)), np.full(len(visits), np.nan)
    for _, rows, request in histories(visits, predictor.schema):
        found = network(predictor.schema.inputs(request))
        scores = found["scores"][:, 0]
        rows = np.take_along_axis(rows, found["visit"], 1) if "visit" in found else rows
        weights[rows[scores > NEVER]] = probabilities(scores)[scores > NEVER]
    return visits.frame[["user", "time", "place"]].assign(weight=weights).dropna().reset_index(drop=True)


def embed(predictor: NextPlacePredictor, visits: Visits, causal: bool) -> pd.DataFrame:
    """Each session is encoded in pieces as long as those of pre-training."""
    if not (encoder := encoder_of(predictor.model)):
        raise InputError(
            f"This {predictor.card.name!r} has no contextual embeddings. Fit 'ctle', or use embeddings()."
        )
    sequences, rows = predictor.schema.encode(visits), np.arange(len(visits))
    opens = session_opens(visits.opens, sequences.minute, predictor.schema.session_gap)
    starts = np.flatnonzero((rows - np.maximum.accumulate(rows * opens)) % PACKED_VISITS == 0)
    pieces = Windows(starts, starts, np.append(starts[1:], len(rows)) - 1)
    vectors = np.empty((len(rows), encoder.width), np.float32)
    for chosen in batched(np.argsort(pieces.lengths), EMBED_BATCH):
        batch = pieces[chosen]
        cut = batch.rows(max(batch.lengths.max(), 2))
        real = np.arange(cut.shape[1]) < batch.lengths[:, None]
        found = encoder(sequences.place[cut], sequences.minute[cut], real.astype(np.int32), causal=causal)
        vectors[cut[real]] = np.asarray(found)[real]
    return pd.DataFrame(vectors, pd.MultiIndex.from_frame(visits.frame[["user", "time", "place"]]))


def embeddings(predictor: NextPlacePredictor) -> pd.DataFrame:
    encoder = encoder_of(predictor.model)
    table = encoder.table if encoder else _layer(predictor, "place_table", "'ctle'").embeddings
    return pd.DataFrame(table.numpy()[1:], predictor.schema.places.values.rename("place"))


def similar(predictor: NextPlacePredictor, place: object, top_k: int) -> pd.DataFrame:
    """A place's vector is the one that the network ranks it by: with its category's, where it has that."""
    check_count("top_k", top_k)
    places, model = predictor.schema.places, predictor.model
    if not (number := places.codes(np.array([str(place)]))[0]):
        raise InputError(f"The model has no place {place!r}. Its places are {some(places.values)}.")
    vectors = embeddings(predictor).to_numpy()
    if not encoder_of(model) and any(layer.name == "category_table" for layer in model.layers):
        kinds = model.get_layer("category_table").embeddings.numpy()
        vectors = vectors + kinds[model.get_layer("categories").values.numpy()[1:]]
    vectors = vectors / (np.linalg.norm(vectors, axis=1, keepdims=True) + 1e-12)
    cosines = vectors @ vectors[number - 1]
    columns = best(cosines[None], min(top_k + 1, len(places)))[0]
    columns = columns[columns != number - 1][:top_k]
    reply = {
        name: values[columns + 1]
        for name, values in ({"places": places.names} | predictor.answers.facts).items()
    }
    return predictor.listing({"rank": np.arange(1, len(columns) + 1)}, reply, similarity=cosines[columns])


def encoder_of(model: keras.Model) -> Any:
    """The model's layer that gives each visit a contextual vector, or None."""
    return next((layer for layer in model.layers if getattr(layer, "is_contextual", False)), None)


def _layer(predictor: NextPlacePredictor, name: str, instead: str) -> Any:
    if name not in [layer.name for layer in predictor.model.layers]:
        raise InputError(f"{predictor.card.name!r} has no layer named {name!r}. Fit {instead}.")
    return predictor.model.get_layer(name)
