"""Weighing what an update learnt against what the network knew."""

import numpy as np

from keras_st.data.visits.visits import Visits
from keras_st.tasks.next_place.predictor import NextPlacePredictor
from keras_st.training.warm_start import warm_start


def temper(updated: NextPlacePredictor, previous: NextPlacePredictor, visits: Visits) -> None:
    """Move each weight from its `previous` value only by the share of all the evidence that `visits` are.

    Trained on one day alone, a network forgets the places that were quiet that day, and learns that
    nobody has a history. A place's own weights move by its own share, so one that is absent stays as it was.
    The weights of new places and users stay as trained.
    """
    known = updated.memory["visits"]
    given = np.bincount(updated.schema.places.codes(visits.frame["place"]), minlength=len(known))
    by_place, overall = given / np.maximum(known, 1), given.sum() / known.sum()
    by_place[0] = overall
    model = updated.model
    trained = model.get_weights()
    warm_start(previous.model, model)
    for weight, learnt in zip(model.weights, trained, strict=True):
        if learnt.dtype.kind == "f":
            before, is_by_place = weight.numpy(), learnt.shape[:1] == known.shape
            share = by_place.reshape(-1, *[1] * (learnt.ndim - 1)) if is_by_place else overall
            weight.assign((before + share * (learnt - before)).astype(learnt.dtype))
