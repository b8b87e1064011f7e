"""The functional model that `build` and `fit` give."""

from typing import Any, Self

import keras

from keras_st.errors import InputError
from keras_st.layers.base import serializable


@serializable
class ZooModel(keras.Model):
    """A functional model that knows the data it was built on. It adds two things to Keras's own.

    Inputs that only training varies may be left out. And batches that were cut on other tables or
    ids, which would give a wrong loss without a word, are refused.
    """

    def __init__(self, inputs: Any, outputs: Any, name: str | None = None, **kwargs: Any) -> None:
        super().__init__(inputs=inputs, outputs=outputs, name=name, **kwargs)
        self.fingerprint = ""

    @classmethod
    def wrap(cls, graph: keras.Model, fingerprint: str) -> Self:
        model = cls(graph.input, graph.output, graph.name)
        model.fingerprint = fingerprint
        return model

    def __call__(self, inputs: Any, *args: Any, **kwargs: Any) -> Any:
        if isinstance(inputs, dict):
            optional = [spec.name for spec in self.input_spec if spec.optional]
            inputs = dict.fromkeys(optional) | inputs
        return super().__call__(inputs, *args, **kwargs)

    def fit(self, x: Any = None, *args: Any, **kwargs: Any) -> Any:
        self._check_batches(x, kwargs.get("validation_data"))
        return super().fit(x, *args, **kwargs)

    def evaluate(self, x: Any = None, *args: Any, **kwargs: Any) -> Any:
        self._check_batches(x)
        return super().evaluate(x, *args, **kwargs)

    def predict(self, x: Any, *args: Any, **kwargs: Any) -> Any:
        self._check_batches(x)
        return super().predict(x, *args, **kwargs)

    def get_config(self) -> dict[str, Any]:
        return super().get_config() | {"fingerprint": self.fingerprint}

    @classmethod
    def from_config(cls, config: dict[str, Any], custom_objects: Any = None) -> Self:
        graph = {name: value for name, value in config.items() if name != "fingerprint"}
        return cls.wrap(keras.Model.from_config(graph, custom_objects), config["fingerprint"])

    def _check_batches(self, *datasets: Any) -> None:
        if any(getattr(each, "fingerprint", None) not in (None, self.fingerprint) for each in datasets):
            raise InputError(
                f"These batches do not belong to this {self.name!r} model: they were cut on the tables "
                "and ids of other data, or with other options. For data that it was not built on, use "
                "kst.batches(name, data, like=train), with the options and source= that build had."
            )
