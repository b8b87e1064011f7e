"""What the batches of every task share: their targets, and the size of an epoch."""

from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from keras_st.training.batches import Batches
from keras_st.training.recipe import Recipe


@dataclass(eq=False)
class TargetBatches(Batches):
    """Batches for the `chosen` steps, visits or trips of the profile's data.

    Attributes:
        fewest_batches: Small data still gets this many updates an epoch, by repeating its examples.
        validation_share: Validation reads at most this share of `epoch_targets`.
    """

    fewest_batches: ClassVar[int] = 0
    validation_share: ClassVar[float] = 0.1

    profile: Any
    chosen: np.ndarray
    recipe: Recipe
    training: bool = False
    seed: int = 0

    @property
    def size(self) -> int:
        """The examples in a batch."""
        return self.recipe.batch_size

    def most_examples(self, targets_each: float) -> int:
        """How many examples of that many targets fit in an epoch."""
        share = 1 if self.training else self.validation_share
        return int(share * self.recipe.epoch_targets / targets_each)

    def epoch_size(self, examples: int, targets_each: float) -> int:
        """How many examples make an epoch, when there are `examples` to draw from."""
        wanted = max(examples, self.fewest_batches * self.size) if self.training and examples else examples
        return min(wanted, max(self.most_examples(targets_each), self.size))
