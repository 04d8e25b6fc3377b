"""Shows that the jobs on an archive cost what their size does: each runs at one and at ten times the size.

Times are CPU seconds of the whole command, which others on the machine disturb least. Files are in the page cache.
"""

import argparse
import json
import os
import shutil
import signal
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import h5py
import numpy as np

from files import Cost, least_cost

EPOCH = np.datetime64("2026-01-01T00:00:00", "ns")
RATE = 1000
MEMORY = "32M"
SLOW: list[Any] = [{"lowpass": {"cutoff": 20}}, {"decimate": {"factor": 20}}]
Row = tuple[str, Cost]


def write_file(folder: Path, number: int, values: np.ndarray, stamps: np.ndarray | None = None) -> None:
    """Piece `number` of a recording, which appears whole."""
    folder.mkdir(exist_ok=True)
    with h5py.File(folder / ".next", "w") as file:
        file.attrs["framepipe_format"] = 1
        start = EPOCH + np.timedelta64(number * len(values) * 10**9 // RATE, "ns")
        data = file.create_dataset("data", data=values)
        data.attrs.update(axes="sample,vector", sample_unit="s", start_time=f"{start}Z")
        if stamps is None:
            data.attrs.update(sample_step=1 / RATE, sample_start=0.0)
        else:
            file.create_dataset("sample", data=stamps).attrs["uneven"] = 1
    (folder / ".next").rename(folder / f"p{number:06}.h5")


def noise(samples: int, vectors: int) -> np.ndarray:
    return np.random.default_rng(0).standard_normal((samples, vectors), "f4")


class Archive:
    def __init__(self, program: str, folder: Path) -> None:
        self.program, self.folder = program, folder

    def fill(self, files: int, values: np.ndarray, stamps: np.ndarray | None = None) -> None:
        for number in range(files):
            write_file(self.folder / "raw", number, values, stamps)

    def words(self, stages: list[Any], *outputs: dict[str, Any], memory: str = MEMORY) -> list[str | Path]:
        listed = [{"sync": False} | output for output in outputs or [{"path": "out/{stem}.h5"}]]
        config = {"input": {"path": "raw", "continuous": True}, "stages": stages, "outputs": listed}
        (self.folder / "config.yaml").write_text(json.dumps(config))
        return [self.program, "run", self.folder / "config.yaml", "--quiet", "--memory", memory, "--backend", "cpu"]

    def cost(self, stages: list[Any], *outputs: dict[str, Any], memory: str = MEMORY) -> Cost:
        return least_cost([*self.words(stages, *outputs, memory=memory), "--overwrite"], 2)


def holes(archive: Archive, size: int) -> Iterator[Row]:
    archive.fill(50 * size, noise(4000, 8))
    for stage in ("detrend", "integrate"):
        yield f"{stage}, all outputs", archive.cost([stage])
        for path in sorted((archive.folder / "out").iterdir())[::2]:
            path.unlink()
        yield f"{stage}, every second output again", least_cost([*archive.words([stage]), "--resume"], 1)


def table_first(archive: Archive, size: int) -> Iterator[Row]:
    archive.fill(4 * size, noise(40000, 128))
    yield "stats before a filter", archive.cost(["stats", *SLOW])


def uneven(archive: Archive, size: int) -> Iterator[Row]:
    stamps = (np.arange(4000) + np.random.default_rng(0).uniform(0, 0.8, 4000)) / RATE
    archive.fill(40 * size, noise(4000, 4), stamps)
    yield "uneven time stamps", archive.cost(["abs"])


def window(archive: Archive, size: int) -> Iterator[Row]:
    archive.fill(1000 * size, noise(1000, 2))
    minute = {"select": {"from": "2026-01-01T00:10:00Z", "to": "2026-01-01T00:11:00Z"}}
    yield "one minute of 1000 files", archive.cost([minute], {"path": "minute.h5"})


def on_the_clock(archive: Archive, size: int) -> Iterator[Row]:
    archive.fill(600 * size, noise(1000, 4))
    by_minutes = {"path": "out/{time}.h5", "every": "1 min"}
    yield "a file a minute", archive.cost(SLOW, by_minutes)
    yield "a stack a minute", archive.cost([{"split": {"size": 700}}, {"stack": {"along": "frame"}}], by_minutes)


def branches(archive: Archive, size: int) -> Iterator[Row]:
    archive.fill(2 * size, noise(60000, 256))
    shared: list[Any] = [{"bandpass": {"low": 1, "high": 200}}]
    outputs = [{"stages": [{"decimate": {"factor": n}}], "path": f"out/{n}/{{stem}}.h5"} for n in (20, 50, 100)]
    yield "the dearest output alone", archive.cost(shared, outputs[0], memory="256M")
    yield "three outputs", archive.cost(shared, *outputs, memory="256M")
    yield "the three without the shared filter", archive.cost([], *outputs, memory="256M")
    yield "reading, for a mean", archive.cost(["stack"], {"path": "mean.h5"}, memory="256M")


def header(archive: Archive, size: int) -> Iterator[Row]:
    points = 200_000 * size
    axis = {"unit": "s", "coordinates": np.cumsum(np.random.default_rng(0).uniform(1, 2, points)).tolist()}
    texts = [json.dumps({"axes": "sample", "shape": [points], "dtype": "int8", "sample": axis}).encode(), b"[]"]
    head, tail = (len(text).to_bytes(8, "little") + text for text in texts)
    stream = b"FRAMEPIPE STREAM" + (1).to_bytes(8, "little") + head + bytes(points) + tail + b"FRAMEPIPE END.\r\n"
    (archive.folder / "stream").write_bytes(stream)
    yield "a stream header of 4 MB", least_cost([archive.program, "info", archive.folder / "stream"], 2)


def usage_of(process: int) -> tuple[float, float]:
    """CPU seconds so far, and resident MiB."""
    fields = Path(f"/proc/{process}/stat").read_text().rsplit(")", 1)[1].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK"), int(fields[21]) * os.sysconf(
        "SC_PAGESIZE"
    ) / 2**20


def wait_for(path: Path) -> float:
    start = time.perf_counter()
    while not path.exists():
        time.sleep(0.005)
    return time.perf_counter() - start


def watch(archive: Archive, arrivals: int) -> None:
    """Files come 50 at a time, and the last 200 are kept. The first half of the arrivals has five kills."""
    values, raw, out, burst, kept = noise(1000, 4), archive.folder / "raw", archive.folder / "out", 50, 200
    values[995:, 0] = values[:5, 0] = 100
    events = {"stages": [{"detect": {"threshold": 50}}], "tables": "out/{time}.csv", "every": "10 s"}
    words = [*archive.words([], {"stages": SLOW, "path": "out/{stem}.h5"}, events), "--watch"]
    child, spent, waits = subprocess.Popen(words), 0.0, []
    print("\n| Arrivals | CPU ms a file | MiB | Longest wait, s |\n| --- | --- | --- | --- |")
    for end in range(burst, arrivals + 1, burst):
        for number in range(end - burst, end):
            write_file(raw, number, values)
        if end % (arrivals // 10) == burst and burst < end < 0.6 * arrivals:
            time.sleep(0.38)
            child.kill()
            child, spent = subprocess.Popen(words), 0.0
        waits.append(wait_for(out / f"p{end - 3:06}.h5"))
        for number in range(max(end - kept - burst, 0), end - kept):
            (raw / f"p{number:06}.h5").unlink()
        if end % (arrivals // 10) == 0:
            seconds, memory = usage_of(child.pid)
            print(f"| {end} | {(seconds - spent) * 1e4 / arrivals:.2f} | {memory:.1f} | {max(waits):.2f} |", flush=True)
            spent, waits = seconds, []
    child.send_signal(signal.SIGTERM)
    child.wait()
    samples = 0
    for path in out.glob("*.h5"):
        with h5py.File(path) as file:
            samples += len(file["data"])
    rows = [row for path in out.glob("*.csv") for row in path.read_text().splitlines()[1:]]
    print(f"{samples} samples of {50 * arrivals}; {len(rows)} events, {len(set(rows))} different, of {arrivals + 1}")


JOBS: list[Callable[[Archive, int], Iterator[Row]]] = [
    holes,
    table_first,
    uneven,
    window,
    on_the_clock,
    branches,
    header,
]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("program")
    parser.add_argument("--only", nargs="+", choices=[*(job.__name__ for job in JOBS), "watch"])
    parser.add_argument("--arrivals", type=int, default=20000)
    arguments = parser.parse_args()
    print("| Job | CPU s | At ten times | Ratio | Peak MiB |\n| --- | --- | --- | --- | --- |")
    with tempfile.TemporaryDirectory() as top:

        def fresh() -> Archive:
            shutil.rmtree(Path(top, "job"), ignore_errors=True)
            Path(top, "job").mkdir()
            return Archive(arguments.program, Path(top, "job"))

        for job in JOBS:
            if arguments.only and job.__name__ not in arguments.only:
                continue
            small, large = (dict(job(fresh(), size)) for size in (1, 10))
            for name, cost in large.items():
                one, ten = small[name].cpu_seconds, cost.cpu_seconds
                print(f"| {name} | {one:.3f} | {ten:.3f} | {ten / one:.1f} | {cost.peak_mib:.0f} |", flush=True)
        if not arguments.only or "watch" in arguments.only:
            watch(fresh(), arguments.arrivals)


if __name__ == "__main__":
    main()
