"""Times the jobs that DASCore, Xdas and SpikeInterface are used for, in those tools and in framepipe, on the CPU."""

import importlib.util
import sys
from pathlib import Path

import h5py
import numpy as np

from files import counts, time_command, time_process
from peers.field_tools import CUTOFF, ELECTRODE_RATE, FACTOR, ORDER
from resident import Result

PARTS, SAMPLES, LOCI = 8, 30000, 1024
SECONDS, ELECTRODES = 15, 384
DECIMATION = f"input: {{continuous: true}}\nstages: [decimate: {{factor: {FACTOR}}}]"
PREPROCESSING = f"""
input: {{dataset: /x, axes: [sample, vector], sample_rate: {ELECTRODE_RATE}}}
stages:
  - highpass: {{cutoff: {CUTOFF}, order: {ORDER}}}
  - shift: {{by: {{dataset: /lags}}}}
  - demean: {{along: vector, method: median}}
output: {{dtype: int16, scale: 1}}
"""


def write_prodml(path: Path, x: np.ndarray, first_sample: int) -> Path:
    """One part of a recording at 1 kHz."""
    times = np.datetime64("2024-01-01", "us") + np.timedelta64(1, "ms") * (first_sample + np.arange(len(x)))
    loci = {"NumberOfLoci": x.shape[1], "StartLocusIndex": 0}
    ends = {"PartStartTime": np.bytes_(f"{times[0]}+00:00"), "PartEndTime": np.bytes_(f"{times[-1]}+00:00")}
    with h5py.File(path, "w") as file:
        acquisition = file.create_group("Acquisition")
        acquisition.attrs.update(loci, schemaVersion=np.bytes_("2.1"), uuid=np.bytes_("1"), PulseRate=1e3, PulseWidth=5)
        acquisition.attrs.update({"SpatialSamplingInterval": 2.0, "SpatialSamplingInterval.uom": np.bytes_("m")})
        raw = acquisition.create_group("Raw[0]")
        raw.attrs.update(loci, OutputDataRate=1e3)
        raw.create_dataset("RawDataTime", data=times.astype(np.int64)).attrs.update(ends)
        raw.create_dataset("RawData", data=x).attrs.update(ends, Dimensions=np.array(["time", "locus"], "S"))
    return path


def compare(program: str, folder: Path, inputs: list[Path], source: Path, tools: list[str]) -> dict[str, Result]:
    results = {"framepipe": time_command(program, folder, inputs, "--backend", "cpu", repeats=3)}
    for tool in filter(importlib.util.find_spec, tools):
        # Not as a module of this folder, whose tables.py would hide the package that DASCore needs.
        script = [sys.executable, "-Wignore", "peers/field_tools.py"]
        results[tool] = time_process([*script, tool, folder / "out", source], folder / "out", 1)
    return results


def measure(program: str, folder: Path) -> dict[str, dict[str, Result]]:
    archive, x = folder / "archive", counts(SAMPLES, LOCI)
    archive.mkdir()
    parts = [write_prodml(archive / f"part{number:02}.h5", x + number, number * SAMPLES) for number in range(PARTS)]
    (folder / "job.yaml").write_text(DECIMATION)
    name = f"Decimating {PARTS} PRODML files of {SAMPLES} × {LOCI} int16"
    results = {name: compare(program, folder, parts, archive, ["dascore", "xdas"])}

    probe = folder / "probe.h5"
    with h5py.File(probe, "w") as file:
        file["lags"] = np.arange(ELECTRODES) % 12 / 13
        file["x"] = counts(SECONDS * ELECTRODE_RATE, ELECTRODES)  # Last, so that the samples end the file.
    (folder / "job.yaml").write_text(PREPROCESSING)
    name = f"Preprocessing {SECONDS} s of {ELECTRODES} electrodes"
    return results | {name: compare(program, folder, [probe], probe, ["spikeinterface"])}
