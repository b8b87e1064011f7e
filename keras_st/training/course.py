"""What the stages of one fit share: their count, and whether Ctrl-C was pressed."""

import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass


@dataclass
class Course:
    """One fit's way through its stages.

    Attributes:
        stages: How many have begun.
        learnt: Whether any step has been taken, so that there are weights worth keeping.
        pressed: Whether this process has had a Ctrl-C.
        total: Sums a number over the fit's workers. All of them must call it at the same points.
    """

    stages: int = 0
    learnt: bool = False
    pressed: bool = False
    total: Callable[[int], int] = int

    def interrupted(self) -> bool:
        """Whether any worker has had a Ctrl-C."""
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
