"""The user's own ids of people, places, links and regions, and the codes that stand for them."""

from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike


class Ids:
    """Distinct ids, coded from 1. Code 0 stands for padding and for any id that is not here.

    Ids match by their text, so 7 and "7" are one id.
    """

    def __init__(self, values: ArrayLike = ()) -> None:
        self.values = pd.Index(values)

    @cached_property
    def names(self) -> np.ndarray:
        """Each code's id as text."""
        return np.array(["", *_text(self.values)])

    @cached_property
    def _index(self) -> pd.Index:
        return pd.Index(self.names[1:], object)

    def codes(self, ids: Any) -> np.ndarray:
        """The code of each of `ids`, an array of any shape or a column."""
        places, distinct = pd.factorize(ids.ravel() if isinstance(ids, np.ndarray) else ids)
        found = self._index.get_indexer(pd.Index(_text(distinct), object)) + 1
        return np.append(found, 0).astype(np.int32)[places].reshape(ids.shape)

    def extended(self, distinct: ArrayLike) -> Self:
        """These ids under the same codes, then those of `distinct` that are new."""
        given = pd.Index(distinct)
        new = given[self.codes(given) == 0]
        joined = self.values.append(new) if len(self) else new
        return type(self)(joined.astype("str") if joined.dtype == object else joined)

    def __len__(self) -> int:
        return len(self.values)


def _text(ids: Any) -> list[str]:
    return list(map(str, ids.tolist()))
