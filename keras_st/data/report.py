"""What a reader did with each row."""

from dataclasses import dataclass, field

import numpy as np
import pandas as pd


@dataclass(frozen=True)
class Report:
    """Rows read, kept, and dropped by reason. Kept plus dropped is always the rows read.

    Attributes:
        read: Rows in the source.
        dropped: Rows left out, by reason.
        columns: The source's column that played each role.
        notes: Findings that drop no row, such as days with no data.
    """

    read: int = 0
    dropped: dict[str, int] = field(default_factory=dict)
    columns: dict[str, str] = field(default_factory=dict)
    notes: tuple[str, ...] = ()

    @property
    def kept(self) -> int:
        return self.read - sum(self.dropped.values())

    def __repr__(self) -> str:
        reasons = [f"  {count:,} dropped: {reason}" for reason, count in self.dropped.items() if count]
        return "\n".join([f"{self.read:,} rows read, {self.kept:,} kept", *reasons, *self.notes])


@dataclass
class RowFilter:
    """Rows on their way through a reader's checks, and how many each check has dropped."""

    frame: pd.DataFrame
    dropped: dict[str, int] = field(default_factory=dict)

    def drop(self, reason: str, unwanted: np.ndarray) -> None:
        if unwanted.any():
            self.frame, self.dropped[reason] = self.frame[~unwanted], int(unwanted.sum())
