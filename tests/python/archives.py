"""Continuous recordings in a folder raw/, at 1 kHz, and runs over them that write to out/."""

import json
from pathlib import Path

import h5py
import numpy as np

from support import attributes, framepipe, read_output, run_stages, write_config, write_recording

EPOCH = np.datetime64("2024-05-01T00:00:00", "ns")
LOWPASS = [{"lowpass": {"cutoff": 100}}]


def write_file(path, array, begin=None, milliseconds=None, positions=None):
    """A file in framepipe's own layout. `begin` is in ms after EPOCH; `milliseconds` count from there."""
    write_recording(path, array, ("sample", "vector"), name="data")
    with h5py.File(path, "a") as file:
        file.attrs["framepipe_format"] = 1
        file["data"].attrs.update(axes="sample,vector", sample_step=0.001, sample_start=0.0, sample_unit="s")
        if begin is not None:
            file["data"].attrs["start_time"] = f"{EPOCH + np.timedelta64(round(begin * 1e6), 'ns')}Z"
        if milliseconds is not None:
            file["sample"] = np.asarray(milliseconds) / 1000
            file["sample"].attrs["breaks"] = np.count_nonzero(np.diff(milliseconds) != 1)
        if positions is not None:
            file.create_dataset("vector", data=np.array(positions, float)).attrs["uneven"] = 1
    return path


def write_archive(folder, array, length, dated=True):
    """Cuts the array into raw/p0.h5, raw/p1.h5 and so on."""
    starts = range(0, array.shape[2], length)
    return [
        write_file(folder / f"raw/p{i}.h5", array[..., start : start + length], start if dated else None)
        for i, start in enumerate(starts)
    ]


class Run:
    def __init__(self, folder, stages, *flags, status=0, to="out/", **keys):
        section = {"path": "raw", "continuous": True, **keys}
        config = write_config(folder / "c.yaml", stages, input=section, output={"path": to, "sync": False})
        self.said = framepipe("run", config, "--report", folder / "report.json", *flags, status=status).stderr
        self.report = json.loads((folder / "report.json").read_text())
        self.gaps = [gap["seconds"] for gap in self.report["gaps"]]

    def stems(self, status):
        return sorted(Path(entry["input"]).stem for entry in self.report["outputs"] if entry["status"] == status)


def outputs(folder):
    return sorted((folder / "out").glob("p?.h5"))


def joined(folder, along=2):
    return np.concatenate([read_output(path) for path in outputs(folder)], along)


def as_one_line(folder, array, stages):
    return run_stages(folder, array, stages, sample_rate=1000)


def side_by_side(folder, array, cuts, stages, along=2):
    return np.concatenate([as_one_line(folder, side, stages) for side in np.split(array, cuts, 2)], along)


def milliseconds_of(path, role="sample"):
    """The instant of each point along a role, after EPOCH."""
    start = np.datetime64(attributes(path)["start_time"].rstrip("Z")) - EPOCH
    with h5py.File(path) as file:
        first_sample = file["sample"][0] if role == "frame" else 0
        return start / np.timedelta64(1, "ms") + 1000 * (file[role][()] + first_sample)
