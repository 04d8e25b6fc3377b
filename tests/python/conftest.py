import os
from pathlib import Path

import pytest


@pytest.fixture(scope="session")
def samples():
    """The folder of real instrument files that FRAMEPIPE_SAMPLES names. They are not part of the repository."""
    folder = os.environ.get("FRAMEPIPE_SAMPLES")
    if not folder or not Path(folder).is_dir():
        pytest.skip("FRAMEPIPE_SAMPLES names no folder of instrument files")
    return Path(folder).resolve()
