"""Times the fibre job from files to files: whole framepipe commands beside whole h5py scripts."""

import importlib.util
import json
import os
import shutil
import subprocess
import sys
import zlib
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

import h5py
import numpy as np

from peers import levels
from resident import Result, spread

SAMPLES, VECTORS, FILES = 60000, 4096, 16
NARROW = 768
CHUNK = (1000, 512)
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
_, status, usage = os.wait4(subprocess.Popen(sys.argv[1:], stdout=sys.stderr).pid, 0)
print(time.perf_counter() - start, usage.ru_maxrss, usage.ru_utime + usage.ru_stime)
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


def copies_of(first: Path, files: int) -> list[Path]:
    paths = [first.with_name(f"{first.stem}{number:02}.h5") for number in range(1, files)]
    with ThreadPoolExecutor() as pool:
        list(pool.map(lambda path: shutil.copyfile(first, path), paths))
    return [first, *paths]


def time_once(words: list[str | Path], folder: Path | None = None) -> list[float]:
    """Seconds, peak KiB and CPU seconds."""
    timer = subprocess.check_output([sys.executable, "-S", "-c", TIMER, *words], cwd=folder)
    return [float(number) for number in timer.split()]


@dataclass
class Cost:
    seconds: float
    cpu_seconds: float
    peak_mib: float = 0


def least_cost(words: list[str | Path], repeats: int) -> Cost:
    """The least of several runs, since others may share the machine."""
    seconds, peak, cpu_seconds = np.min([time_once(words) for _ in range(repeats)], axis=0)
    return Cost(seconds, cpu_seconds, peak / 1024)


def time_process(
    words: list[str | Path], output: Path, repeats: int, before: Callable[[], None] | None = None
) -> Result:
    runs = []
    for _ in range(repeats):
        if before is not None:
            before()
        runs.append(time_once(words, Path(__file__).parent))
        shutil.rmtree(output)
    print(f"{' '.join(map(str, words[2:4] + words[-2:]))}: {runs[-1][0]:.3g} s", file=sys.stderr)
    seconds, peak_kib, cpu_seconds = zip(*runs, strict=True)
    return spread(list(seconds)) | {"peak_mib": peak_kib[-1] / 1024, "cpu_seconds": float(np.median(cpu_seconds))}


def time_command(
    program: str,
    folder: Path,
    inputs: list[Path],
    *flags: str,
    repeats: int = 5,
    before: Callable[[], None] | None = None,
) -> Result:
    report, output = folder / "report.json", folder / "out"
    words: list[str | Path] = [Path(program).resolve(), "run", folder / "job.yaml", *inputs, "-o", output / "{stem}.h5"]
    times = time_process([*words, "--report", report, "--quiet", *flags], output, repeats, before)
    return times | {"steps": json.loads(report.read_text())["runs"][-1]["steps"]}


def time_script(library: str, threads: int, folder: Path, inputs: list[Path], repeats: int = 1) -> Result:
    words: list[str | Path] = [sys.executable, "-m", "peers.fibre_files", library, str(threads), folder / "out"]
    return time_process([*words, *inputs], folder / "out", repeats)


def counts(samples: int, vectors: int) -> np.ndarray:
    pattern = (np.random.default_rng(0).standard_normal(4_000_037) * 300).astype(np.int16)
    return np.resize(pattern, (samples, vectors))


def prepare(folder: Path) -> np.ndarray:
    (folder / "job.yaml").write_text(CONFIG)
    x = counts(SAMPLES, VECTORS)
    for name, samples in (("plain.h5", x), ("narrow.h5", x[:, :NARROW]), ("small.h5", x[:2000, :512])):
        with h5py.File(folder / name, "w") as file:
            file["x"] = samples
    return x


def on_cpu(program: str, folder: Path, x: np.ndarray) -> dict[str, dict[str, Result]]:
    plain, long, small = folder / "plain.h5", folder / "long.h5", folder / "small.h5"
    results = {"2 MB file": {"framepipe": time_command(program, folder, [small], repeats=9)}}
    for name, path, threads in (
        (f"1 file of {NARROW} vectors, CPU, one thread", folder / "narrow.h5", 1),
        ("1 file, CPU, one thread", plain, 1),
        ("1 file, CPU, all cores", plain, len(os.sched_getaffinity(0))),
    ):
        ours = time_command(program, folder, [path], "--backend", "cpu", "--threads", str(threads))
        results[name] = {"framepipe": ours, "scipy": time_script("scipy", threads, folder, [path])}

    with h5py.File(long, "w") as file:
        dataset = file.create_dataset("x", (10 * SAMPLES, VECTORS), x.dtype)
        for start in range(0, len(dataset), SAMPLES):
            dataset[start : start + SAMPLES] = x
    for name, path in (("1 file", plain), ("1 file 10 times as long", long)):
        ours = time_command(program, folder, [path], "--backend", "cpu", "--memory", "512M", repeats=2)
        results[f"{name}, CPU, --memory 512M"] = {"framepipe": ours}
    long.unlink()
    return results


def on_gpu(program: str, folder: Path, x: np.ndarray) -> dict[str, dict[str, Result]]:
    plain, results = folder / "plain.h5", {}
    write_compressed(folder / "gzip.h5", x)
    libraries = [library for library in ("cupy", "torch") if importlib.util.find_spec(library)]
    for library in libraries:
        time_script(library, 1, folder, [plain])  # Fills the caches of compiled kernels.
    for name, first in ((f"{FILES} files, GPU", plain), (f"{FILES} gzip files, GPU", folder / "gzip.h5")):
        inputs = copies_of(first, FILES)
        results[name] = {"framepipe": time_command(program, folder, inputs, "--backend", "cuda")}
        results[name] |= {library: time_script(library, 1, folder, inputs) for library in libraries}
        # Inflating adds the same time to each script, so only the faster one goes on.
        libraries = sorted(libraries, key=lambda library: results[name][library]["seconds"])[:1]
        for path in inputs:
            path.unlink()
    return results


def measure(program: str, folder: Path, gpu: bool) -> dict[str, dict[str, Result]]:
    x = prepare(folder)
    return on_cpu(program, folder, x) | (on_gpu(program, folder, x) if gpu else {})
