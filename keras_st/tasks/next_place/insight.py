"""Looking inside a fitted network: its attention and its embeddings."""

from typing import Any

import numpy as np
import pandas as pd

from keras_st.backend import keras
from keras_st.data.visits.sessions import session_opens
from keras_st.data.visits.visits import Visits
from keras_st.errors import InputError
from keras_st.inputs.batches import batched
from keras_st.inputs.next_place.batches import PACKED_VISITS
from keras_st.inputs.next_place.windows import Windows
from keras_st.layers.visit_steps import NEVER
from keras_st.tasks.keras_estimator import KerasEstimator
from keras_st.tasks.next_place.predictor import NextPlacePredictor
from keras_st.tasks.next_place.ranking import probabilities
from keras_st.tasks.task import check_data

EMBED_BATCH = 128


def attention(predictor: NextPlacePredictor, visits: Visits) -> pd.DataFrame:
    check_data(visits, Visits)
    model = predictor.model
    outputs = {"scores": _layer(predictor, "attention", "'deepmove' or 'ctle'").output[1]}
    if any(layer.name == "visited" for layer in model.layers):
        # Keras lists a layer's outputs in the order of their names.
        outputs["visit"] = model.get_layer("visited").output[-1]
    network, weights = KerasEstimator(keras.Model(model.input, outputs)), np.full(len(visits), np.nan)
    for _, rows, request in predictor.requests(visits):
        found = network(predictor.inputs(request))
        scores = found["scores"][:, 0]
        rows = np.take_along_axis(rows, found["visit"], 1) if "visit" in found else rows
        weights[rows[scores > NEVER]] = probabilities(scores)[scores > NEVER]
    return visits.frame[["user", "time", "place"]].assign(weight=weights).dropna().reset_index(drop=True)


def embed(predictor: NextPlacePredictor, visits: Visits, causal: bool) -> pd.DataFrame:
    """Each session is encoded in pieces as long as those of pre-training."""
    check_data(visits, Visits)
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


def encoder_of(model: keras.Model) -> Any:
    """The model's layer that gives each visit a contextual vector, or None."""
    return next((layer for layer in model.layers if getattr(layer, "is_contextual", False)), None)


def _layer(predictor: NextPlacePredictor, name: str, instead: str) -> Any:
    if name not in [layer.name for layer in predictor.model.layers]:
        raise InputError(f"{predictor.card.name!r} has no layer named {name!r}. Fit {instead}.")
    return predictor.model.get_layer(name)
