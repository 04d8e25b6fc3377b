"""Times the fibre job from files to files: whole framepipe commands beside h5py scripts."""

import json
import shutil
import subprocess
import sys
import time
import zlib
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import h5py
import numpy as np

from peers import levels
from resident import Result, release_gpu_memory, spread

SAMPLES, VECTORS, FILES = 60000, 4096, 16
CHUNK = (1000, 512)
PEER_FILES = 3
CONFIG = f"""
input: {{axes: [sample, vector], sample_rate: {levels.RATE}}}
stages:
  - demean
  - bandpass: {{low: 1, high: 40}}
  - decimate: {{factor: 10}}
  - demean: {{along: vector, method: median}}
"""
# Started from a small process, since a child's peak memory counts what it inherits.
TIMER = """
import os, subprocess, sys, time
start = time.perf_counter()
_, status, usage = os.wait4(subprocess.Popen(sys.argv[1:]).pid, 0)
print(time.perf_counter() - start, usage.ru_maxrss)
sys.exit(status != 0)
"""


def write_compressed(path: Path, x: np.ndarray) -> None:
    def encode(corner: tuple[int, int]) -> bytes:
        chunk = np.ascontiguousarray(x[corner[0] : corner[0] + CHUNK[0], corner[1] : corner[1] + CHUNK[1]])
        return zlib.compress(chunk.view(np.uint8).reshape(-1, x.itemsize).T.tobytes(), 4)

    corners = [(row, column) for row in range(0, SAMPLES, CHUNK[0]) for column in range(0, VECTORS, CHUNK[1])]
    with h5py.File(path, "w") as file, ThreadPoolExecutor() as pool:
        dataset = file.create_dataset("x", x.shape, x.dtype, chunks=CHUNK, compression="gzip", shuffle=True)
        for corner, encoded in zip(corners, pool.map(encode, corners), strict=True):
            dataset.id.write_direct_chunk(corner, encoded)


def copies_of(first: Path) -> list[Path]:
    paths = [first.with_name(f"{first.stem}{number}.h5") for number in range(1, FILES)]
    with ThreadPoolExecutor() as pool:
        list(pool.map(lambda path: shutil.copyfile(first, path), paths))
    return [first, *paths]


def time_command(program: str, folder: Path, inputs: list[Path], *flags: str, repeats: int = 3) -> Result:
    report = folder / "report.json"
    words: list[str | Path] = [
        program,
        "run",
        folder / "job.yaml",
        *inputs,
        "-o",
        folder / "out/{stem}.h5",
        "--report",
        report,
    ]
    runs = []
    for _ in range(repeats):
        timer = subprocess.check_output([sys.executable, "-S", "-c", TIMER, *words, "--quiet", *flags])
        runs.append([float(number) for number in timer.split()])
        shutil.rmtree(folder / "out")
    steps = json.loads(report.read_text())["runs"][-1]["steps"]
    return spread([run[0] for run in runs]) | {"peak_mib": runs[-1][1] / 1024, "steps": steps}


def time_script(xp: Any, folder: Path, inputs: list[Path]) -> Result:
    """Seconds per file, without the first if there are more: imports and compilation are free."""
    seconds = []
    for path in inputs:
        start = time.perf_counter()
        with h5py.File(path) as file:
            x = xp.asarray(file["x"][()]).astype(xp.float32)
        result = levels.fibre_job(xp, x - x.mean(0), 0).astype(xp.float32)
        with h5py.File(folder / "peer.h5", "w") as file:
            file["data"] = result if xp is np else result.get()
        seconds.append(time.perf_counter() - start)
    del x, result
    release_gpu_memory()
    return spread(seconds[1:] or seconds)


def measure(program: str, folder: Path, gpu: bool) -> dict[str, dict[str, Result]]:
    (folder / "job.yaml").write_text(CONFIG)
    pattern = (np.random.default_rng(0).standard_normal(4_000_037) * 300).astype(np.int16)
    x = np.resize(pattern, (SAMPLES, VECTORS))
    plain, long, small = folder / "plain.h5", folder / "long.h5", folder / "small.h5"
    for path, samples in ((plain, x), (small, x[:2000, :512])):
        with h5py.File(path, "w") as file:
            file["x"] = samples

    results = {"2 MB file": {"framepipe": time_command(program, folder, [small], repeats=9)}}
    with_scipy = time_script(np, folder, [plain])
    for name, threads in (("1 file, CPU, one thread", ["--threads", "1"]), ("1 file, CPU, all cores", [])):
        ours = time_command(program, folder, [plain], "--backend", "cpu", *threads)
        results[name] = {"framepipe": ours, "scipy": with_scipy}

    with h5py.File(long, "w") as file:
        dataset = file.create_dataset("x", (10 * SAMPLES, VECTORS), x.dtype)
        for start in range(0, len(dataset), SAMPLES):
            dataset[start : start + SAMPLES] = x
    for name, path in (("1 file", plain), ("1 file 10 times as long", long)):
        ours = time_command(program, folder, [path], "--backend", "cpu", "--memory", "512M", repeats=2)
        results[f"{name}, CPU, --memory 512M"] = {"framepipe": ours}
    long.unlink()
    if not gpu:
        return results

    import cupy

    write_compressed(folder / "gzip.h5", x)
    for name, first in ((f"{FILES} files, GPU", plain), (f"{FILES} gzip files, GPU", folder / "gzip.h5")):
        inputs = copies_of(first)
        per_file = time_script(cupy, folder, inputs[:PEER_FILES])
        ours = time_command(program, folder, inputs, "--backend", "cuda")
        results[name] = {"framepipe": ours, "cupy": {key: FILES * value for key, value in per_file.items()}}
        for path in inputs:
            path.unlink()
    return results
