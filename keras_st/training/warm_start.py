"""Starting one model from what another has learnt."""

from collections.abc import Iterator

import numpy as np

from keras_st.backend import keras
from keras_st.errors import InputError


def warm_start(old: keras.Layer, new: keras.Layer, same_city: bool = True) -> None:
    """Copy `old`'s weights into `new`, which the same builder made from other data.

    In the same city, a weight that has grown, as with a longer vocabulary, keeps its new entries. From
    another city, one whose shape follows the city's starts from the mean entry. A layer with a method
    `warm_start_from(old, same_city)` decides for itself: fitted tables use it to stay as they are.
    """
    if hasattr(new, "warm_start_from"):
        new.warm_start_from(old, same_city)
        return
    pairs = (
        paired_layers(old, new)
        if isinstance(new, keras.Model)
        else zip(_parts(old), _parts(new), strict=True)
    )
    for old_part, new_part in pairs:
        warm_start(old_part, new_part, same_city)
    for source, target in zip(_own_weights(old), _own_weights(new), strict=True):
        values, changed = target.numpy().copy(), np.not_equal(source.shape, target.shape)
        if same_city:
            if np.greater(source.shape, target.shape).any():
                raise InputError(
                    f"The layer {new.name!r} was trained with a weight of {source.shape}, and its builder "
                    f"now makes one of {target.shape}. Restore the builder, or fit afresh."
                )
            values[tuple(map(slice, source.shape))] = source.numpy()
        elif target.trainable or not changed.any():
            values[...] = source.numpy().mean(tuple(np.flatnonzero(changed)), keepdims=True)
        target.assign(values)


def paired_layers(
    old: keras.Model, new: keras.Model, by_order: bool = True
) -> list[tuple[keras.Layer, keras.Layer]]:
    """Each of `new`'s layers that has weights, with its counterpart in `old` if it has one.

    That is the layer of its class and name. Keras names the others by a count that runs on through the
    process, so `by_order` pairs those of a class as they come.
    """
    spare, pairs, unnamed = list(_layers(old)), [], []
    for layer in _layers(new):
        twins = [each for each in spare if type(each) is type(layer) and each.name == layer.name]
        if twins and not _is_numbered(layer):
            pairs.append((twins[0], layer))
            spare.remove(twins[0])
        elif by_order:
            unnamed.append(layer)
    for layer in unnamed:
        if twin := next((each for each in spare if type(each) is type(layer)), None):
            pairs.append((twin, layer))
            spare.remove(twin)
    return pairs


def _is_numbered(layer: keras.Layer) -> bool:
    return layer.name.rstrip("0123456789").replace("_", "") == type(layer).__name__.lower()


def _layers(model: keras.Model) -> Iterator[keras.Layer]:
    for part in _parts(model):
        yield from _layers(part) if isinstance(part, keras.Model) else [part]


def _parts(layer: keras.Layer) -> list[keras.Layer]:
    return [part for part in layer._flatten_layers(include_self=False, recursive=False) if part.weights]


def _own_weights(layer: keras.Layer) -> list[keras.Variable]:
    nested = {id(weight) for part in _parts(layer) for weight in part.weights}
    return [weight for weight in layer.weights if id(weight) not in nested]
