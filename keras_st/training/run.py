"""What the stages of one fit share."""

import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from os import PathLike
from typing import Any

from keras_st.errors import InputError, check_choice
from keras_st.files import FilePath

STRATEGIES = ("single", "mirrored", "multi_worker")


@dataclass
class Run:
    """The arguments of `fit` that belong to one run and not to the model, and how far that run has come.

    Attributes:
        devices: What it trains on, in words.
        stages: How many have begun.
        learnt: Whether any step has been taken, so that there are weights worth keeping.
        pressed: Whether this process has had a Ctrl-C.
        total: Sums a number over the fit's workers. All of them must call it at the same points.
    """

    verbose: int = 1
    strategy: Any = None
    checkpoint: FilePath | None = None
    callbacks: tuple[Any, ...] = ()
    devices: str = ""
    stages: int = 0
    learnt: bool = False
    pressed: bool = False
    total: Callable[[int], int] = int

    def __post_init__(self) -> None:
        if self.strategy is not None and not hasattr(self.strategy, "num_replicas_in_sync"):
            check_choice("strategy", self.strategy, STRATEGIES)
        if not isinstance(self.checkpoint, str | PathLike | None):
            raise InputError(f"checkpoint must be the path of a folder, not {self.checkpoint!r}.")

    @property
    def is_chief(self) -> bool:
        """Whether this process writes files: of several workers, only one does."""
        if self.strategy in (None, "single", "mirrored"):
            return True
        from keras_st.training.strategies import find_strategy

        return find_strategy(self.strategy).extended.should_checkpoint

    def interrupted(self) -> bool:
        """Whether any worker has had a Ctrl-C. Stages that a predictor can do without are then left out."""
        return self.total(self.pressed) > 0

    @contextmanager
    def interruptible(self) -> Iterator[None]:
        """Note the first Ctrl-C instead of raising it, once there is something to keep."""
        ours = signal.getsignal(signal.SIGINT) is signal.default_int_handler
        if not ours or threading.current_thread() is not threading.main_thread():
            yield
            return
        signal.signal(signal.SIGINT, self._on_interrupt)
        try:
            yield
        finally:
            signal.signal(signal.SIGINT, signal.default_int_handler)

    def _on_interrupt(self, *_: object) -> None:
        if self.pressed or not self.learnt:
            raise KeyboardInterrupt
        self.pressed = True
