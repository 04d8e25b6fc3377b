"""Times framepipe and its peers on data that already sits in the back end's memory."""

import json
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import h5py
import numpy as np

from cases import Case

Result = dict[str, Any]
CPU_SHARE = 8
LARGEST_ON_CPU = 2**25
CHECKED_SHARE = 128


def random_input(case: Case, share: int) -> np.ndarray:
    shape = list(case.shape)
    if case.batch is not None:
        shape[case.batch] = max(shape[case.batch] // share, 2)
    parts = 2 if case.dtype.startswith("complex") else 1
    pattern = np.random.default_rng(0).standard_normal(4_000_037, np.float32)
    if case.dtype.startswith("int"):
        pattern = (1000 * pattern).astype(case.dtype)
    return np.resize(pattern, parts * int(np.prod(shape))).view(case.dtype).reshape(shape)


def to_numpy(array: Any) -> np.ndarray:
    if hasattr(array, "cpu"):
        array = array.cpu()
    return np.asarray(array.get() if hasattr(array, "get") else array)


def relative_error(got: np.ndarray, exact: np.ndarray) -> float:
    return float(np.linalg.norm(got.ravel() - exact.ravel()) / np.linalg.norm(exact))


def wait_for_gpu() -> None:
    import cupy

    cupy.cuda.runtime.deviceSynchronize()


def release_gpu_memory() -> None:
    if "cupy" in sys.modules:
        sys.modules["cupy"].fft.config.get_plan_cache().clear()
        sys.modules["cupy"].get_default_memory_pool().free_all_blocks()
    if "torch" in sys.modules:
        sys.modules["torch"].cuda.empty_cache()


def spread(seconds: list[float]) -> Result:
    return {"seconds": statistics.median(seconds), "min": min(seconds), "max": max(seconds)}


def time_peer(run: Callable[[], Any], on_gpu: bool) -> Result:
    """Fast GPU calls are queued several at a time, so that launching them costs the peer nothing."""

    def once(calls: int) -> float:
        start = time.perf_counter()
        for _ in range(calls):
            run()
        if on_gpu:
            wait_for_gpu()
        return (time.perf_counter() - start) / calls

    once(1)
    if not on_gpu:
        return spread([once(1) for _ in range(3)])
    calls = 8 if once(1) < 0.01 else 1
    return spread([once(calls) for _ in range(5)])


def time_ours(program: str, case: Case, shape: tuple[int, ...], flags: list[str]) -> Result:
    size = "x".join(map(str, shape))
    words = [program, "bench", "--shape", size, "--dtype", case.dtype, *case.arguments, *flags, "--json"]
    times = json.loads(subprocess.run(words, check=True, capture_output=True).stdout)
    return {"min": times["min_seconds"], "max": times["max_seconds"]} | {
        key: times[key] for key in ("seconds", "copy_seconds", "hardware")
    }


def our_result(program: str, case: Case, x: np.ndarray, flags: list[str]) -> np.ndarray:
    with tempfile.TemporaryDirectory() as folder:
        source, target = Path(folder, "in.h5"), Path(folder, "out.h5")
        with h5py.File(source, "w") as file:
            file["x"] = x
        subprocess.run([program, "apply", source, target, *case.arguments, *flags, "--quiet"], check=True)
        with h5py.File(target) as file:
            return file["data"][()]


def measure(program: str, case: Case, backend: str) -> dict[str, Result]:
    """One result for framepipe and one per peer. Errors are against SciPy in float64, on a shortened input."""
    on_gpu = backend == "cuda"
    flags = ["--backend", backend] + ([] if on_gpu else ["--threads", "1"])
    checked = case.smaller or case
    case = case if on_gpu else checked
    shorten = not on_gpu and np.prod(case.shape) > LARGEST_ON_CPU
    x, small = random_input(case, CPU_SHARE if shorten else 1), random_input(checked, CHECKED_SHARE)
    exact = case.peers["scipy"](small.astype(np.result_type(small, np.float64)))()
    results = {"framepipe": time_ours(program, case, x.shape, flags)}
    results["framepipe"]["error"] = relative_error(our_result(program, checked, small, flags), exact)
    print(f"{case.name}: framepipe {1e3 * results['framepipe']['seconds']:.3g} ms", file=sys.stderr)
    for library, prepare in case.peers.items():
        if (library != "scipy") != on_gpu:
            continue
        try:
            results[library] = time_peer(prepare(x), on_gpu)
            print(f"{case.name}: {library} {1e3 * results[library]['seconds']:.3g} ms", file=sys.stderr)
        except Exception as error:  # A peer may be absent, or run out of memory.
            print(f"{case.name}: {library} did not run: {error!r:.200}", file=sys.stderr)
        release_gpu_memory()
    fastest = min(set(results) - {"framepipe"}, key=lambda library: results[library]["seconds"], default=None)
    if fastest is not None:
        results[fastest]["error"] = relative_error(to_numpy(case.peers[fastest](small)()), exact)
    return results
