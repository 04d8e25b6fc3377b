"""Profiles the chains of configs/ at full size with Nsight Compute, step by step through their NVTX ranges."""

import csv
import json
import subprocess
from collections import defaultdict
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import yaml

CONFIGS = Path(__file__).resolve().parents[1] / "configs"
TIME = "gpu__time_duration.sum"
# These fit one pass of the profiler. Its summary figures would replay each kernel many times.
UNITS = {"Memory": ("dram__bytes_read.sum", "dram__bytes_write.sum"), "Instructions": ("sm__issue_active.avg",)}
OF_PEAK = ".pct_of_peak_sustained_elapsed"
RUNS = 3  # `framepipe bench --repeats 1` warms up twice.
TIME_MAJOR = {"axes": ["sample", "vector"]}


@dataclass(frozen=True)
class Job:
    config: str
    shape: str
    dtype: str
    input: dict[str, Any]
    # The options that the config leaves to its input file, by stage.
    options: dict[str, dict[str, Any]] = field(default_factory=dict)


JOBS = [
    Job("demo", "60000x4096", "int16", {**TIME_MAJOR, "sample_rate": 200}),
    Job(
        "electrodes",
        "600000x384",
        "int16",
        {**TIME_MAJOR, "sample_rate": 30000},
        {"shift": {"by": [channel % 12 / 13 for channel in range(384)]}},
    ),
    Job("fibre-archive", "60000x4096", "int16", {**TIME_MAJOR, "sample_rate": 1000}),
    Job("fibre-earthquake", "60000x4096", "int16", {**TIME_MAJOR, "sample_rate": 80, "vector_step": 8}),
    Job("fibre-noise", "60000x4096", "int16", {**TIME_MAJOR, "sample_rate": 50}),
    Job(
        "radar-doppler",
        "128x65x16000",
        "complex64",
        {"vector_rate": 8000},
        {"matched_filter": {"template": [f"{tap:.6f}" for tap in np.exp(1j * np.arange(-64, 64) ** 2 / 64)]}},
    ),
    Job("radar-ground", "1000x250000", "int16", {**TIME_MAJOR, "sample_rate": 1e10}),
    Job(
        "ultrasound-doppler",
        "4096x48x72",
        "complex64",
        {"sample_rate": 5e6, "sample_start": 14e-6, "frame_rate": 4000},
        {"beamform": {"pitch": 3e-4, "carrier": 5e6}},
    ),
    Job("ultrasound-lines", "2048x96x1100", "int16", {"sample_rate": 2e7}),
    Job(
        "ultrasound-plane-waves",
        "768x96x1000",
        "int16",
        {"sample_rate": 2e7},
        {"beamform": {"pitch": 3e-4, "angles": [-0.1, 0, 0.1]}},
    ),
]


def bench_arguments(job: Job) -> list[str]:
    words = ["bench", "--shape", job.shape, "--dtype", job.dtype, "--repeats", "1"]
    for stage in yaml.safe_load((CONFIGS / f"{job.config}.yaml").read_text())["stages"]:
        name, options = (stage, {}) if isinstance(stage, str) else next(iter(stage.items()))
        words += [name, *(f"{key}={_text(value)}" for key, value in (options | job.options.get(name, {})).items())]
    return words + [word for key, value in job.input.items() for word in ("--set", f"input.{key}={_text(value)}")]


def _text(value: Any) -> str:
    return json.dumps(value).replace('"', "")


def _kernels_by_step(report: str) -> dict[str, list[dict[str, float]]]:
    kernels: dict[str, dict[str, dict[str, float]]] = defaultdict(lambda: defaultdict(dict))
    for row in csv.DictReader(line for line in report.splitlines() if line.startswith('"')):
        # It reads 'THREAD  "<default domain>:NAME:none:..."', and is blank while the input is made.
        ranges = next(value for key, value in row.items() if "Push/Pop_Range" in key).split(":")
        if len(ranges) > 1:
            kernels[ranges[1]][row["ID"]][row["Metric Name"]] = float(row["Metric Value"].replace(",", ""))
    return {step: list(of_step.values()) for step, of_step in kernels.items()}


def _cells(kernels: list[dict[str, float]]) -> list[str]:
    nanoseconds = sum(kernel[TIME] for kernel in kernels)
    loads = (
        sum(kernel[TIME] * kernel[counter + OF_PEAK] for kernel in kernels for counter in counters)
        for counters in UNITS.values()
    )
    return [f"{nanoseconds / RUNS / 1e6:.2f}", *(f"{load / nanoseconds:.0f}" for load in loads)]


def measure(program: str, reports: Path) -> list[list[str]]:
    """For each step: its config, input and name, its time, and how busy each of `UNITS` is. Keeps ncu's reports."""
    metrics = ",".join([TIME, *(counter + OF_PEAK for counters in UNITS.values() for counter in counters)])
    profiler = f"ncu --nvtx --csv --print-units base --clock-control none --cache-control none --metrics {metrics}"
    rows = []
    for job in JOBS:
        command = [*profiler.split(), program, *bench_arguments(job), "--backend", "cuda"]
        report = subprocess.check_output(command, text=True)
        (reports / f"{job.config}.csv").write_text(report)
        first = [f"`{job.config}`, {job.shape.replace('x', ' × ')} {job.dtype}"]
        for step, kernels in _kernels_by_step(report).items():
            rows.append([*first, step, *_cells(kernels)])
            first = [""]
    return rows
