"""Times jobs on archives of one and of ten times the size: python bench/time_cuts.py [PROGRAM [FILES]]"""

import json
import sys
import tempfile
from pathlib import Path

import h5py
import numpy as np

from files import time_process

START = np.datetime64("2026-01-01T00:00:00", "s")
SECONDS, RATE, VECTORS = 60, 50, 4
FILTER = {"lowpass": {"cutoff": 5}}
NOISE = [{"split": {"size": "10 s"}}, {"correlate": {"reference": 0, "max_lag": "1 s"}}, {"stack": {"along": "frame"}}]
WINDOW = {"select": {"from": "2026-01-01T00:20:00Z", "to": "2026-01-01T00:21:00Z"}}
# Each has its archive, stages and output.
JOBS = {
    "a window of one minute": ("even", [FILTER, WINDOW], {"path": "out/cut.h5"}),
    "hourly files": ("even", [FILTER, {"decimate": {"factor": 5}}], {"path": "out/", "every": "1 h"}),
    "hourly stacks": ("even", NOISE, {"path": "out/", "every": "1 h"}),
    "hourly stacks after detrend": ("even", ["detrend", *NOISE], {"path": "out/", "every": "1 h"}),
    "uneven stamps": ("uneven", ["abs"], {"path": "out/"}),
}


def write_archive(folder: Path, files: int, even: bool) -> None:
    """One file a minute, in framepipe's own layout. One in 97 is lost."""
    folder.mkdir()
    rng = np.random.default_rng(0)
    for number in range(files):
        if number % 97 == 96:
            continue
        with h5py.File(folder / f"{number}.h5", "w") as file:
            file.attrs["framepipe_format"] = 1
            data = file.create_dataset("data", data=rng.standard_normal((SECONDS * RATE, VECTORS), "f4"))
            data.attrs.update(axes="sample,vector", sample_unit="s", start_time=f"{START + SECONDS * number}Z")
            if even:
                data.attrs["sample_step"] = 1 / RATE
            else:
                stamps = (np.arange(len(data)) + rng.uniform(0, 0.8, len(data))) / RATE
                file.create_dataset("sample", data=stamps).attrs["uneven"] = 1


def main(program: str = "build/framepipe", files: str = "1000") -> None:
    print("| Job | Files | Seconds | CPU seconds | Peak MiB |\n| --- | --- | --- | --- | --- |")
    for count in (int(files), 10 * int(files)):
        with tempfile.TemporaryDirectory() as name:
            folder = Path(name)
            for archive in ("even", "uneven"):
                write_archive(folder / archive, count, archive == "even")
            for job, (archive, stages, output) in JOBS.items():
                source = {"path": archive, "continuous": True, "gaps": "missing"}
                config = {"input": source, "stages": stages, "output": output | {"sync": False}}
                (folder / "job.yaml").write_text(json.dumps(config))
                flags = ["--backend", "cpu", "--memory", "32M", "--quiet"]
                took = time_process([Path(program).resolve(), "run", folder / "job.yaml", *flags], folder / "out", 1)
                print(
                    f"| {job} | {count} | {took['seconds']:.2f} | {took['cpu_seconds']:.2f} | {took['peak_mib']:.0f} |"
                )


if __name__ == "__main__":
    main(*sys.argv[1:])
