"""The rule that cuts a user's visits into sessions."""

from typing import Any

import numpy as np

from keras_st.data.clock import DAY_MINUTES, MINUTE, Duration, duration
from keras_st.errors import InputError

BY_DAY = 0


def session_gap(sessions: Duration) -> int:
    """`"day"` as `BY_DAY`, or a duration as minutes."""
    if sessions == "day":
        return BY_DAY
    if (minutes := duration(sessions, "sessions") // MINUTE) < 1:
        raise InputError(f"sessions={sessions!r} must be 'day' or a gap of a minute or more, such as '24h'.")
    return minutes


def session_opens(opens: np.ndarray, minutes: np.ndarray, gap: int) -> np.ndarray:
    """The visits that `opens` marks, and those that come after a break."""
    return opens | np.append(False, breaks(minutes[:-1], minutes[1:], gap))


def breaks(before: Any, after: Any, gap: int) -> Any:
    """Whether a session ends between two times in minutes, which may be arrays or tensors."""
    return after // DAY_MINUTES > before // DAY_MINUTES if gap == BY_DAY else after - before > gap
