"""Signal processing for frames of sample vectors, on files and arrays, on the CPU or a GPU.

    clean = framepipe.open("raw/*.h5", continuous=True).bandpass(1, 40).decimate(10)
    clean.save("out/{stem}.h5")

    chain = framepipe.Pipeline().demean().envelope()
    picture = chain(tensor, sample_rate=20e6)

Each stage is a method of `Recording` and of `Pipeline`.
"""

import atexit

from . import _core
from ._errors import ConfigError, Error, FileError, Warning
from ._pipeline import Pipeline
from ._recording import Recording, array, open

__all__ = ["ConfigError", "Error", "FileError", "Pipeline", "Recording", "Warning", "array", "open"]
__version__ = _core.version

for _public in (ConfigError, Error, FileError, Pipeline, Recording, Warning):
    _public.__module__ = __name__

atexit.register(_core.stop_all_work)
