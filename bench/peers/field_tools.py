"""Each field tool's own job, on all cores: python field_tools.py dascore|xdas|spikeinterface OUTPUT INPUT"""

import os
import sys
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np

FACTOR = 10
ELECTRODE_RATE, CUTOFF, ORDER = 30000, 300, 3
CORES = len(os.sched_getaffinity(0))


def decimate_patch(patch: Any, output: str) -> None:
    name = f"{patch.get_coord('time').min().astype(int)}.h5"
    single = patch.update(data=patch.data.astype(np.float32))  # SciPy would filter integers in float64.
    single.decimate(time=FACTOR, filter_type="fir").io.write(Path(output, name), "dasdae")


def with_dascore(output: str, archive: str) -> None:
    """Each file by itself, which saves the overlap that an unbroken result needs."""
    import dascore

    Path(output).mkdir()
    with ProcessPoolExecutor(CORES) as pool:
        dascore.spool(archive).update(progress=None).map(decimate_patch, client=pool, progress=False, output=output)


def with_xdas(output: str, archive: str) -> None:
    import xdas
    from xdas.atoms import Partial, Resample, Sequential

    xdas.config.set("n_workers", CORES)
    Path(output).mkdir()
    recording = xdas.open_mfdataarray(f"{archive}/part*.h5", engine="prodml")
    single = Partial(lambda chunk: chunk.copy(data=chunk.values.astype(np.float32)))
    Sequential([single, Resample(down=FACTOR)]).process(recording, out=output)


def with_spikeinterface(output: str, path: str) -> None:
    """It maps the samples where they lie in the HDF5 file, as it would those of a raw file."""
    import h5py
    from spikeinterface import preprocessing
    from spikeinterface.core import read_binary

    with h5py.File(path) as file:
        samples, lags = file["x"], file["lags"][()]
        raw = read_binary(path, ELECTRODE_RATE, samples.dtype, samples.shape[1], file_offset=samples.id.get_offset())
    filtered = preprocessing.highpass_filter(raw, CUTOFF, filter_order=ORDER, dtype="float32")
    aligned = preprocessing.phase_shift(filtered, inter_sample_shift=lags)
    referenced = preprocessing.common_reference(aligned, operator="median")
    preprocessing.astype(referenced, "int16").save(folder=output, n_jobs=CORES, progress_bar=False, verbose=False)


if __name__ == "__main__":
    {"dascore": with_dascore, "xdas": with_xdas, "spikeinterface": with_spikeinterface}[sys.argv[1]](*sys.argv[2:])
