"""One signature of an export."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from keras_st.inputs.batches import Arrays


@dataclass(frozen=True)
class Endpoint:
    """What a task hands to `export` for each signature.

    Attributes:
        function: From a dict of tensors to a dict of tensors. Its inputs come with their specs'
            shapes, one batch size and finite numbers; it refuses other faults with `checks`.
        inputs: A `tf.TensorSpec` by name, each with a batch axis.
        example: A valid request.
        resources: Lookup tables and the like that the function uses, beside the model.
        paddable: False if padding an input's open axes would change the answer. It is then not batched.
    """

    function: Callable[[dict[str, Any]], dict[str, Any]]
    inputs: dict[str, Any]
    example: Arrays
    resources: tuple[Any, ...] = ()
    paddable: bool = True
