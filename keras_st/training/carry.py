"""Starting one model from what another has learnt."""

from keras_st.backend import keras


def carry_weights(old: keras.Layer, new: keras.Layer) -> None:
    """Copy `old`'s weights into `new`, which the same builder made from other data.

    A weight that has grown, as with a longer vocabulary, keeps its new entries. A layer with a
    `carry_from(old)` method decides for itself: fitted tables use it to stay as they are.
    """
    if hasattr(new, "carry_from"):
        new.carry_from(old)
        return
    nested = set()
    for old_part, new_part in zip(_parts(old), _parts(new), strict=True):
        carry_weights(old_part, new_part)
        nested |= {id(weight) for weight in new_part.weights}
    for source, target in zip(old.weights, new.weights, strict=True):
        if id(target) not in nested:
            shared = tuple(slice(min(sizes)) for sizes in zip(source.shape, target.shape, strict=True))
            values = target.numpy().copy()
            values[shared] = source.numpy()[shared]
            target.assign(values)


def _parts(layer: keras.Layer) -> list[keras.Layer]:
    return [part for part in layer._flatten_layers(include_self=False, recursive=False) if part.weights]
