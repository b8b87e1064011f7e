"""The largest series that a reader will make."""

from keras_st.errors import InputError

SMALLEST_CELL = 10  # Metres.
MAX_REGIONS = 100_000
MAX_STEPS = 2_000_000
MAX_VALUES = 1_000_000_000


def check_size(steps: int = 1, regions: int = 1, channels: int = 1) -> None:
    if regions > MAX_REGIONS:
        raise InputError(
            f"That makes {regions:,} regions; the limit is {MAX_REGIONS:,}. "
            "Use a larger cell_size= (in metres), a smaller shape= or bounds=, or coarser regions."
        )
    if steps > MAX_STEPS:
        raise InputError(
            f"That makes {steps:,} steps; the limit is {MAX_STEPS:,}. Use a longer step=, or start= and end=."
        )
    if steps * regions * channels > MAX_VALUES:
        raise InputError(
            f"{steps:,} steps of {regions:,} regions make {steps * regions * channels:,} values; the limit "
            f"is {MAX_VALUES:,}. Use a longer step=, a larger cell_size=, or start= and end=."
        )
