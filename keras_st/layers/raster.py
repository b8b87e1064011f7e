"""Moving between a list of regions and the raster that convolutions need.

Each layer takes the raster's `shape` and each region's flat index in it, `cells`; without `cells`
the regions are the whole raster, row by row.
"""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np
from keras import ops

from keras_st.data.demand.layout import Layout
from keras_st.errors import InputError, check_count
from keras_st.layers.base import Rearranging, serializable
from keras_st.layers.sequences import pick


class RasterLayer(Rearranging):
    def __init__(self, shape: Sequence[int], cells: Sequence[int] | None = None, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.rows, self.cols = shape
        self.is_grid = cells is None
        self.cells = np.arange(self.rows * self.cols) if cells is None else np.array(cells)
        # The region in each cell. Empty cells point past the last region, at zero padding.
        self.occupants = np.full(self.rows * self.cols, len(self.cells))
        self.occupants[self.cells] = np.arange(len(self.cells))

    @classmethod
    def of(cls, layout: Layout, **options: Any) -> Self:
        cells = layout.regions["row"] * layout.shape[1] + layout.regions["col"]
        return cls(shape=layout.shape, cells=None if layout.grid else cells.tolist(), **options)


@serializable
class ToRaster(RasterLayer):
    """`[batch, frame, region, feature]` to images `[batch * frame, row, col, feature]`.

    Example:
        >>> tuple(kst.layers.ToRaster((2, 3))(np.zeros((4, 5, 6, 1))).shape)
        (20, 2, 3, 1)
    """

    def call(self, frames: Any) -> Any:
        if not self.is_grid:
            frames = ops.take(_pad_regions(frames), self.occupants, axis=2)
        return ops.reshape(frames, (-1, self.rows, self.cols, frames.shape[-1]))

    def compute_output_shape(self, shape: Any) -> tuple[Any, ...]:
        return (None, self.rows, self.cols, shape[-1])


@serializable
class FromRaster(RasterLayer):
    """The inverse of `ToRaster`, for `[images, like]`; `like` is any tensor with the batch's length.

    Example:
        >>> tuple(kst.layers.FromRaster((2, 3))([np.zeros((20, 2, 3, 1)), np.zeros(4)]).shape)
        (4, 5, 6, 1)
    """

    def call(self, inputs: list[Any]) -> Any:
        images, like = inputs
        frames = ops.reshape(images, (ops.shape(like)[0], -1, self.rows * self.cols, images.shape[-1]))
        return frames if self.is_grid else ops.take(frames, self.cells, axis=2)

    def compute_output_shape(self, shapes: Any) -> tuple[Any, ...]:
        return (shapes[1][0], None, len(self.cells), shapes[0][-1])


@serializable
class Patches(RasterLayer):
    """The `size` by `size` cells around each region, zero past the border.

    `[batch, frame, region, feature]` becomes `[batch, frame, region, size * size * feature]`. Given
    `regions[batch, picked]`, only those regions get a patch.

    Example:
        >>> tuple(kst.layers.Patches((2, 3), size=3)(np.zeros((4, 5, 6, 1))).shape)
        (4, 5, 6, 9)
    """

    def __init__(
        self, shape: Sequence[int], size: int, cells: Sequence[int] | None = None, **kwargs: Any
    ) -> None:
        super().__init__(shape, cells, **kwargs)
        check_count("patch_size", size)
        if size % 2 == 0:
            raise InputError(f"patch_size must be odd, so that the region is at its centre, not {size}.")
        padded = np.pad(self.occupants.reshape(shape), size // 2, constant_values=len(self.cells))
        windows = np.lib.stride_tricks.sliding_window_view(padded, (size, size))
        self.members = windows.reshape(-1, size * size)[self.cells].astype(np.int32)

    def call(self, frames: Any, regions: Any = None) -> Any:
        if regions is None:
            patches, count = ops.take(_pad_regions(frames), self.members, axis=2), len(self.cells)
        else:
            members = ops.reshape(ops.take(self.members, regions, axis=0), (ops.shape(regions)[0], -1))
            patches, count = pick_regions(_pad_regions(frames), members), ops.shape(regions)[1]
        return ops.reshape(patches, (*ops.shape(frames)[:2], count, self.members.shape[1] * frames.shape[-1]))

    def compute_output_shape(self, frames_shape: Any, regions_shape: Any = None) -> tuple[Any, ...]:
        count = len(self.cells) if regions_shape is None else regions_shape[1]
        return (*frames_shape[:2], count, self.members.shape[1] * frames_shape[-1])


@serializable
class PickRegions(Rearranging):
    """Each example's `regions[batch, picked]` of `[batch, frame, region, feature]`; all, without any."""

    def call(self, frames: Any, regions: Any = None) -> Any:
        return frames if regions is None else pick_regions(frames, regions)

    def compute_output_shape(self, frames_shape: Any, regions_shape: Any = None) -> tuple[Any, ...]:
        return (
            frames_shape if regions_shape is None else (*frames_shape[:2], regions_shape[1], frames_shape[-1])
        )


def pick_regions(frames: Any, regions: Any) -> Any:
    return ops.swapaxes(pick(ops.swapaxes(frames, 1, 2), regions), 1, 2)


def _pad_regions(frames: Any) -> Any:
    return ops.pad(frames, [(0, 0), (0, 0), (0, 1), (0, 0)])
