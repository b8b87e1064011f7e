"""Small operations on tensors whose sizes are known only when they run."""

from typing import Any, ClassVar

from keras import KerasTensor, ops

from keras_st.layers.base import FullPrecision

Tensors = dict[str, Any]


class Stage(FullPrecision):
    """A layer with no weights, which names its outputs' `shapes` so that building it traces nothing."""

    shapes: ClassVar[dict[str, tuple[int | None, ...]]]

    def compute_output_spec(self, *_: Any) -> Tensors:
        types = {"neighbours": "int32", "rows": "int32"}
        return {
            name: KerasTensor((None, *shape), types.get(name, "float32"))
            for name, shape in self.shapes.items()
        }


def floats(value: Any) -> Any:
    return ops.cast(value, "float32")


def positions(count: Any) -> Any:
    return ops.arange(count, dtype="int32")


def log_ratio(actual: Any, expected: Any, floor: Any) -> Any:
    """Near zero wherever both are small beside `floor`, since small counts prove little."""
    return ops.log((actual + floor) / (expected + floor))


def squashed(value: Any) -> Any:
    """Magnifies the usual few percent, and keeps a closure or a festival within bounds."""
    return 4 * value / (1 + ops.abs(value))


def swapped(values: Any, first: int, second: int) -> Any:
    """`ops.swapaxes` forgets the sizes that are known."""
    order = list(range(len(values.shape)))
    order[first], order[second] = second, first
    return ops.transpose(values, order)


def gather(table: Any, rows: Any) -> Any:
    """`table[example, row, column]` at each example's own `rows[example, a, b]`."""
    examples, length, columns = ops.shape(table)
    return ops.take(ops.reshape(table, (-1, columns)), rows + length * positions(examples)[:, None, None], 0)


def stacked(features: list[Any], axis: int = -1) -> Any:
    """Stack features, after broadcasting each to the shape of the first."""
    shape = ops.shape(features[0])
    return ops.stack([ops.broadcast_to(floats(feature), shape) for feature in features], axis)


def by_day(values: Any, day: Any) -> Any:
    """`[example, time, series]` as `[example, day, slot, series]`."""
    examples, steps, series = ops.shape(values)
    return ops.reshape(values, (examples, steps // day, day, series))


def blurred(values: Any, reach: Any) -> Any:
    """`values[example, time, series]`, half of each replaced by those `reach` steps to either side."""
    last = ops.shape(values)[1] - 1
    steps = positions(last + 1)
    before, after = (ops.take(values, ops.clip(steps + shift, 0, last), 1) for shift in (-reach, reach))
    return 0.5 * values + 0.25 * (before + after)


def other_channels(values: Any, channels: Any) -> Any:
    """The sum of `values[example, row, series]` over the other channels of each series' region."""
    examples, rows, series = ops.shape(values)
    split = ops.reshape(values, (examples, rows, series // channels, channels))
    return ops.reshape(ops.sum(split, -1, keepdims=True) - split, (examples, rows, series))


def around(values: Any, neighbours: Any) -> Any:
    """The sum of `values[example, row, series]` over `neighbours[example, series, k]`, where -1 is none."""
    near = gather(swapped(values, 1, 2), ops.maximum(neighbours, 0))
    sums = swapped(ops.sum(near * floats(neighbours >= 0)[..., None], 2), 1, 2)
    return ops.reshape(sums, ops.shape(values))
