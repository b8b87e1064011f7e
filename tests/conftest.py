import os
from pathlib import Path

import pytest

# The suite runs one process a core.
for variable in ("TF_NUM_INTRAOP_THREADS", "TF_NUM_INTEROP_THREADS", "OMP_NUM_THREADS"):
    os.environ.setdefault(variable, "1")


@pytest.fixture(scope="session")
def real_data():
    """The folder of real data sets."""
    folder = Path(os.environ.get("KERAS_ST_DATA", Path(__file__).parents[2] / "shared"))
    if not folder.is_dir():
        pytest.skip("No real data: set KERAS_ST_DATA to its folder.")
    return folder
