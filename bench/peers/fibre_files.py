"""The fibre job as a script: python -m peers.fibre_files scipy|cupy|torch THREADS OUTPUT INPUT..."""

import sys
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import h5py
import numpy as np

from peers import levels

Job = Callable[[np.ndarray], np.ndarray]
STRIP = 64


def with_scipy(threads: int) -> Job:
    """SciPy's filters and NumPy's medians release the interpreter's lock, so threads share out strips."""

    def filtered(strip: np.ndarray) -> np.ndarray:
        lines = np.ascontiguousarray(strip.T, np.float32)
        return levels.filtered_and_decimated(np, lines - lines.mean(1, keepdims=True), 1).T.astype(np.float32)

    def job(x: np.ndarray) -> np.ndarray:
        with ThreadPoolExecutor(threads) as pool:
            y = np.hstack(list(pool.map(filtered, np.array_split(x, x.shape[1] // STRIP, 1))))
            rows = np.array_split(y, len(y) // STRIP)
            return np.vstack(list(pool.map(lambda part: part - np.median(part, 1, keepdims=True), rows)))

    return job


def with_cupy(_: int) -> Job:
    import cupy

    def job(x: np.ndarray) -> np.ndarray:
        data: Any = cupy.asarray(x).astype(cupy.float32)
        return levels.fibre_job(cupy, data - data.mean(0), 0).astype(cupy.float32).get()

    return job


def with_torch(_: int) -> Job:
    import torch

    jobs: dict[int, Callable[[Any], Any]] = {}

    def job(x: np.ndarray) -> np.ndarray:
        if len(x) not in jobs:
            jobs[len(x)] = levels.fibre_job_in_torch(len(x))
        lines = torch.from_numpy(x).cuda().T.contiguous().float()
        return jobs[len(x)](lines - lines.mean(1, keepdim=True)).T.contiguous().cpu().numpy()

    return job


def read(path: str) -> np.ndarray:
    with h5py.File(path) as file:
        return file["x"][()]


def main(library: str, threads: str, output: str, *inputs: str) -> None:
    job = {"scipy": with_scipy, "cupy": with_cupy, "torch": with_torch}[library](int(threads))
    Path(output).mkdir()
    with ThreadPoolExecutor(1) as reader:
        ahead = reader.submit(read, inputs[0])
        for path, following in zip(inputs, [*inputs[1:], None], strict=True):
            x = ahead.result()
            if following is not None:
                ahead = reader.submit(read, following)
            with h5py.File(Path(output, Path(path).name), "w") as file:
                file["data"] = job(x)


if __name__ == "__main__":
    main(*sys.argv[1:])
