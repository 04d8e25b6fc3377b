"""Times the fibre job on many files beside its floor, which is moving the same bytes plus starting the program."""

import os
import shutil
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import h5py

from files import SAMPLES, VECTORS, copies_of, prepare, time_command
from resident import Result, spread

OUTPUT_BYTES = SAMPLES // 10 * VECTORS * 4
READ_BYTES = 4 << 20
REPEATS = 3


def evict(paths: list[Path]) -> None:
    """Takes files out of the page cache, unless that is where they live."""
    for path in paths:
        with open(path, "rb") as file:
            os.fsync(file)
            os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)


def time_moving(inputs: list[Path], output: Path) -> Result:
    """One thread per core reads whole inputs, and writes and flushes as many bytes as each result has."""
    result = b"\1" * OUTPUT_BYTES

    def move(path: Path) -> None:
        buffer = bytearray(READ_BYTES)
        with open(path, "rb") as source, open(output / path.name, "wb") as target:
            for offset in range(0, path.stat().st_size, READ_BYTES):
                os.preadv(source.fileno(), [buffer], offset)
            target.write(result)
            target.flush()
            os.fsync(target)

    seconds = []
    for _ in range(REPEATS):
        evict(inputs)
        output.mkdir()
        begin = time.perf_counter()
        with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
            list(pool.map(move, inputs))
        seconds.append(time.perf_counter() - begin)
        shutil.rmtree(output)
    return spread(seconds)


def measure(program: str, folder: Path, files: int, place: str, gpu: bool) -> dict[str, dict[str, Result]]:
    prepare(folder)
    inputs = copies_of(folder / "plain.h5", files)
    for number, path in enumerate(inputs):
        with h5py.File(path, "r+") as file:
            file["x"][0, 0] = number  # A continuous recording sets equal files aside.
    moving, results = time_moving(inputs, folder / "out"), {}
    for backend in ("cuda", "cpu") if gpu else ("cpu",):
        start = time_command(program, folder, [folder / "small.h5"], "--backend", backend, repeats=REPEATS)
        for mode in ("false", "true"):
            flags = ["--backend", backend, "--set", f"input.continuous={mode}"]
            ours = time_command(program, folder, inputs, *flags, repeats=REPEATS, before=lambda: evict(inputs))
            name = f"{files} files {place}, {'GPU' if backend == 'cuda' else 'CPU'}{', continuous' * (mode == 'true')}"
            results[name] = {"framepipe": ours, "moving": moving, "start": start}
    return results
