"""Times the Python module on a GPU, beside CuPy: python_calls.py [EXECUTABLE]

The module must be importable, as with PYTHONPATH=build/python.
"""

import json
import statistics
import subprocess
import sys
import time
from collections.abc import Callable
from typing import Any

import cupy
import numpy as np

import framepipe

FIBRE = "detrend taper bandpass low=1 high=40 decimate factor=10 demean along=vector method=median"
SHAPE = (4096, 65536)
IMPORT = "import numpy, time; start = time.perf_counter(); import framepipe; print(time.perf_counter() - start)"


def seconds(job: Callable[[], Any], runs: int = 5) -> float:
    """The median after one warm-up. It includes freeing the result."""
    times = []
    for _ in range(runs + 1):
        cupy.cuda.Device().synchronize()
        start = time.perf_counter()
        job()
        cupy.cuda.Device().synchronize()
        times.append(time.perf_counter() - start)
    return statistics.median(times[1:])


def command_seconds(program: str, stages: str) -> float:
    shape = "x".join(map(str, SHAPE))
    words = f"bench --backend cuda --json --shape {shape} --set input.sample_rate=1000 {stages}".split()
    return json.loads(subprocess.check_output([program, *words]))["seconds"]


def main(program: str = "build/framepipe") -> None:
    stages: Any = framepipe.Pipeline()
    demean = stages.demean()
    fibre = stages.detrend().taper().bandpass(1, 40).decimate(10).demean(along="vector", method="median")
    host = np.random.default_rng(0).standard_normal(SHAPE, dtype="f4")
    room = np.zeros_like(host)
    resident, small = cupy.asarray(host), cupy.asarray(host[:64, :1024].copy())
    holed = resident.copy()
    holed[7, 1000] = np.nan

    def row(call: str, ours: float, peer: str = "", theirs: float = 0) -> None:
        print(f"| {call} | {1e3 * ours:.3g} | {peer and f'{peer} {1e3 * theirs:.3g}'} |", flush=True)

    print("| Call | framepipe, ms | Beside it, ms |\n| --- | --- | --- |")
    bench = "`framepipe bench`"
    row(
        "fibre chain on 1 GiB in GPU memory",
        seconds(lambda: fibre(resident, sample_rate=1000)),
        bench,
        command_seconds(program, FIBRE),
    )
    row("the same with a missing value", seconds(lambda: fibre(holed, sample_rate=1000)))
    row("`demean` on 1 GiB in GPU memory", seconds(lambda: demean(resident)), bench, command_seconds(program, "demean"))
    copies = seconds(lambda: cupy.asarray(host).get(), 3)
    row(
        "`demean` on 1 GiB of NumPy, through the GPU",
        seconds(lambda: demean(host, backend="cuda"), 3),
        "CuPy's copies alone",
        copies,
    )
    row("the same into an existing array", seconds(lambda: demean(host, backend="cuda", out=room), 3))
    row("the same on the CPU, into a new array", seconds(lambda: demean(host, backend="cpu"), 3))
    plain = seconds(lambda: [small - small.mean(1, keepdims=True) for _ in range(1000)])
    row(
        "1000 calls of `demean` on 64 × 1024 in GPU memory",
        seconds(lambda: [demean(small) for _ in range(1000)]),
        "CuPy",
        plain,
    )
    row(
        "`import framepipe` after NumPy",
        min(float(subprocess.check_output([sys.executable, "-c", IMPORT])) for _ in range(3)),
    )


if __name__ == "__main__":
    main(*sys.argv[1:])
