"""The default DuETA from stock layers, where every route link brings its own copy of every neighbour."""

import numpy as np

from keras_st.backend import keras

layers, ops = keras.layers, keras.ops
ID_UNITS = 16
EMBEDDINGS = ("link_id", "turn_id", "hour", "driver_id")


def layer_of(model, kind):
    return next(layer for layer in model.layers if type(layer).__name__ == kind)


def plain_inputs(ours):
    """A function from one of our batches to the plain model's, with all fixed features worked out."""
    places, neighbours, _ = layer_of(ours, "Neighbourhood").output
    tensors = {name: ours.get_layer(name).input for name in (*EMBEDDINGS, "node", "link", "context")}
    usual = layer_of(ours, "ToSeconds").input[1]
    probe = keras.Model(ours.input, tensors | {"places": places, "neighbours": neighbours, "usual": usual})

    def convert(inputs):
        found = {name: np.asarray(value) for name, value in probe(inputs).items()}
        routes, neighbours = np.arange(len(inputs["links"]))[:, None], found["neighbours"]
        return {name: found[name] for name in ("turn_id", "hour", "driver_id", "context", "usual")} | {
            "link_id": found["link_id"][routes, found["places"]],
            "link": found["link"][..., 3 * ID_UNITS :],
            "neighbour_id": found["link_id"][routes[..., None], neighbours],
            "neighbour": found["node"][routes[..., None], neighbours, ID_UNITS:],
            "present": (neighbours >= 0).astype("float32"),
            "used": (inputs["links"] > 0).astype("float32")[..., None],
        }

    return convert


def plain_dueta(ours, example):
    """The same function as `ours`, with its weights, on inputs shaped like `example`."""
    inputs = {
        name: keras.Input((None, *array.shape[2:]), dtype=array.dtype.name, name=name)
        for name, array in example.items()
    }

    def twin(layer, tensor):
        copy = type(layer).from_config(layer.get_config() | {"name": f"plain_{layer.name}"})
        output = copy(tensor)
        copy.set_weights(layer.get_weights())
        return output, copy

    def named(name, tensor):
        return twin(ours.get_layer(name), tensor)[0]

    identity, link_id = twin(ours.get_layer("link_id"), inputs["link_id"])
    turns = layers.Reshape((-1, 2 * ID_UNITS))(named("turn_id", inputs["turn_id"]))
    context = named("context_out", named("context", inputs["context"]))
    context += named("hour", inputs["hour"]) + named("driver_id", inputs["driver_id"])
    links = named("link", layers.Concatenate()([turns, identity, inputs["link"]])) + context
    around = named("node", layers.Concatenate()([link_id(inputs["neighbour_id"]), inputs["neighbour"]]))

    hidden = plain_attention(layer_of(ours, "GraphTransformer"), links, around, inputs["present"])
    hidden *= inputs["used"]
    for layer in ours.layers[ours.layers.index(layer_of(ours, "Conv1D")) :]:
        if layer.weights and not layer.non_trainable_weights:
            hidden = twin(layer, hidden)[0]
    return keras.Model(inputs, inputs["usual"] * ops.exp(hidden[..., 0]))


def plain_attention(ours, links, around, present):
    """The paper's equation as it stands, with the weights of our `GraphTransformer`."""

    def dense(kernels, biases, tensor):
        heads, features, width = kernels.shape
        layer = layers.Dense(heads * width)
        output = layer(tensor)
        layer.set_weights([kernels.transpose(1, 0, 2).reshape(features, -1), biases.ravel()])
        return layers.Reshape((-1, *tensor.shape[2:-1], heads, width))(output)

    query, key, value, query_bias, value_bias = (weight.numpy() for weight in ours.weights)
    query_bias, value_bias = query_bias.reshape(len(key), -1), value_bias.reshape(len(key), -1)
    hidden, first = links, 0
    for relation, width in enumerate(ours.relations):
        heads = slice(relation * ours.heads, (relation + 1) * ours.heads)
        x, mask = (
            around[:, :, first : first + width],
            ops.expand_dims(present[:, :, first : first + width], -1),
        )
        q = dense(query[heads], query_bias[heads], links)
        k = dense(key[heads], np.ones_like(query_bias[heads]), x)
        v = dense(value[heads], value_bias[heads], x)
        scores = ops.sum(ops.expand_dims(q, 2) * k, -1) / ours.key_dim**0.5
        weights = ops.softmax(scores - 1e9 * (1 - mask), axis=2) * mask
        hidden += ops.sum(ops.expand_dims(weights, -1) * v, (2, 3)) / len(key)
        first += width
    return hidden
