"""The user's ids of links and drivers, which are compared as text."""

from functools import cached_property
from typing import Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike


class Ids:
    """Distinct ids, numbered from 1. Code 0 stands for padding and for any id that is not here."""

    def __init__(self, values: ArrayLike = ()) -> None:
        self.values = pd.Index(values)

    @cached_property
    def names(self) -> np.ndarray:
        """Each code's id as text."""
        return np.array(["", *map(str, self.values.tolist())])

    @cached_property
    def _index(self) -> pd.Index:
        return pd.Index(self.names[1:], object)

    def codes(self, ids: ArrayLike) -> np.ndarray:
        names = np.asarray(ids).astype(str)
        found = self._index.get_indexer(pd.Index(names.ravel(), object))
        return (found + 1).astype(np.int32).reshape(names.shape)

    def extended(self, ids: ArrayLike) -> Self:
        """These ids under the same codes, then those of `ids` that are new."""
        names = np.asarray(ids).astype(str)
        return type(self)([*self.names[1:].tolist(), *names[self.codes(names) == 0].tolist()])

    def __len__(self) -> int:
        return len(self.values)
