"""Batches that are cut on demand, with NumPy alone."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar

import numpy as np

Arrays = dict[str, np.ndarray]
Batch = tuple[Arrays, Any, Any]


@dataclass(eq=False)
class Batches(ABC):
    """`(inputs, targets, weights)`, whose axis 0 is independent examples.

    Weights are zero on padding and average one over the batch, so that a plain mean of the
    weighted loss is right on any number of devices. A batch depends on nothing but the seed, the
    epoch and its position, so a resumed fit sees what an unbroken one would have.

    Attributes:
        profile: The data and its statistics.
        target_mask: Which of its steps, visits or trips are targets.
        batch_size, epoch_targets: As in the `Recipe`.
        min_batches: Small data still gets this many updates an epoch, by repeating its examples.
        validation_share: Validation reads at most this share of `epoch_targets`.
    """

    min_batches: ClassVar[int] = 0
    validation_share: ClassVar[float] = 0.1

    profile: Any
    target_mask: np.ndarray
    batch_size: int
    epoch_targets: int
    training: bool = False
    seed: int = 0

    @property
    def size(self) -> int:
        """The examples in a batch."""
        return self.batch_size

    def max_examples(self, targets_each: float) -> int:
        """How many examples of that many targets fit in an epoch."""
        return int((1 if self.training else self.validation_share) * self.epoch_targets / targets_each)

    def epoch_size(self, examples: int, targets_each: float) -> int:
        """How many examples make an epoch, when there are `examples` to draw from."""
        wanted = max(examples, self.min_batches * self.size) if self.training and examples else examples
        return min(wanted, max(self.max_examples(targets_each), self.size))

    @abstractmethod
    def sample_epoch(self, rng: np.random.Generator) -> Sequence[Any]:
        """What goes in each batch of an epoch. Every epoch has equally many.

        `keras.Model.fit` takes the signature from the first two batches, so for `kst.batches` they
        must differ in each axis that ever varies.
        """

    @abstractmethod
    def make_batch(self, examples: Any, rng: np.random.Generator) -> Batch:
        """The batch for one entry of `sample_epoch`."""

    def get(self, epoch: int, index: int) -> Batch:
        if (plan := self._plans.get(epoch)) is None:
            plan = self.sample_epoch(np.random.default_rng([self.seed, epoch]))
            self._plans = {epoch: plan}
        return self.make_batch(plan[index], np.random.default_rng([self.seed, epoch, index + 1]))

    @cached_property
    def _plans(self) -> dict[int, Sequence[Any]]:
        return {0: self.sample_epoch(np.random.default_rng([self.seed, 0]))}

    def __len__(self) -> int:
        return len(next(iter(self._plans.values())))

    def __iter__(self) -> Iterator[Batch]:
        return (self.get(0, index) for index in range(len(self)))


def batched(examples: np.ndarray, size: int) -> list[np.ndarray]:
    return [examples[first : first + size] for first in range(0, len(examples), size)]


def pad_batch(examples: np.ndarray, size: int) -> tuple[np.ndarray, np.ndarray]:
    """`examples` made up to `size` with copies, and which of them are not copies."""
    places = np.arange(size)
    return examples[places % len(examples)], places < len(examples)


def normalised(counted: np.ndarray) -> np.ndarray:
    """Weights in proportion to `counted` that average one."""
    weights = counted.astype(np.float32)
    return weights / (weights.mean() or np.float32(1))


def rounded_up(sizes: Any, per_doubling: int = 2) -> Any:
    """Sizes to pad to, such as 4, 6, 8, 12, 16, and then every 128th. Each new shape costs a backend time."""
    unit = np.clip(2 ** np.ceil(np.log2(sizes)).astype(int) // (2 * per_doubling), 1, 128)
    return -(-sizes // unit) * unit
