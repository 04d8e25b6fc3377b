"""Missing values are bridged or skipped as on the whole line, however the data is cut or arrives."""

import json
import subprocess

import numpy as np
import pytest
from scipy import signal

from support import (
    assert_close,
    command,
    framepipe,
    random_array,
    read_output,
    run_stages,
    settings,
    write_config,
    write_recording,
)

RATE = {"sample_rate": 1000, "vector_step": 2, "frame_rate": 50}
ROWS, COLUMNS = ("vector", "sample"), ("sample", "vector")
LOWPASS = {"lowpass": {"cutoff": 40}}


def bridged(x, axis=-1):
    def line(values):
        known = np.flatnonzero(~np.isnan(values))
        return np.interp(np.arange(len(values)), known, values[known]) if len(known) else values

    return np.apply_along_axis(line, axis, x.astype(np.result_type(x, float)))


def less_mean(x, axis):
    return x - np.ma.masked_invalid(x.astype(float)).mean(axis, keepdims=True).filled(np.nan)


def lowpassed(x):
    sections = signal.butter(4, 40, fs=1000, output="sos")
    return np.where(np.isnan(x), np.nan, signal.sosfiltfilt(sections, bridged(x)))


def with_gaps(vectors, samples, seed=0, dtype="f4"):
    """Scattered points, runs longer than a block, both ends, a vector that dies and one that never lived."""
    rng = np.random.default_rng(seed)
    x = random_array(1, vectors, samples, dtype=dtype, seed=seed) + 3
    x[0, 0, rng.random(samples) < 0.05] = np.nan
    for vector in range(1, vectors - 3):
        begin, end = np.sort(rng.integers(samples, size=2))
        x[0, vector, begin:end] = np.nan
    x[0, 1, :700] = x[0, -3, samples // 3 :] = x[0, -2] = np.nan
    return x


@pytest.mark.parametrize("axes", [ROWS, COLUMNS])
@pytest.mark.parametrize("memory", ["1G", "2M"])
def test_each_filter_of_a_chain_bridges_its_own_input(tmp_path, axes, memory):
    x = with_gaps(7, 150000)
    first = lowpassed(less_mean(x, 2)) ** 2
    want = np.where(np.isnan(x[..., ::4]), np.nan, signal.resample_poly(bridged(first), 1, 4, axis=-1, padtype="edge"))
    stages = ["demean", LOWPASS, "power", {"decimate": {"factor": 4}}]
    assert_close(run_stages(tmp_path, x, stages, "--memory", memory, axes=axes, **RATE), want)


CHAINS = [
    ["detrend", {"bandpass": {"low": 5, "high": 80}}, {"decimate": {"factor": 5}}],
    ["integrate", "integrate"],
    [{"highpass": {"cutoff": 0.004}}, "differentiate"],
    [{"highpass": {"cutoff": 0.004, "zero_phase": False}}, "unwrap"],
    [{"sos": {"sections": np.tile(signal.butter(2, 0.6, output="sos"), (20, 1))}}],
    ["demean", {"lowpass": {"cutoff": 0.05, "along": "vector"}}],
    [{"demean": {"along": "vector", "method": "median"}}, {"shift": {"by": 2500.4}}, {"fir": {"taps": [1, 2, 3]}}],
    ["integrate", LOWPASS, {"select": {"start": 50000, "stop": 90000}}],
    [{"select": {"along": "vector", "indices": [6, 5, 0, 2]}}, {"psd": {"size": 300}}],
    [{"split": {"size": 20000}}, {"correlate": {"reference": 0, "max_lag": 30}}, {"stack": {"along": "frame"}}],
    [{"correlate": {"reference": 2, "max_lag": 30}}],
    [{"split": {"size": 500}}, "taper", "fft", "abs"],
    [{"split": {"size": 500}}, "sign", "fft"],
    [{"split": {"size": 512}}, "demean", "envelope"],
    [{"demodulate": {"frequency": 100}}, {"fill": {"method": "linear"}}, {"resample": {"up": 2, "down": 3}}],
    [{"demodulate": {"frequency": 100}}, {"highpass": {"cutoff": 0.004}}, "mean_frequency"],
]


@pytest.mark.parametrize("number", range(len(CHAINS)))
def test_cuts_fusion_and_pipes_change_nothing(tmp_path, number):
    x, stages, axes = with_gaps(7, 120000, seed=number), CHAINS[number], (COLUMNS, ROWS)[number % 4 == 3]
    double = ["--set", "precision=float64"]
    want = run_stages(tmp_path, x, stages, *double, "--no-fusion", "--threads", "1", axes=axes, **RATE)
    assert_close(run_stages(tmp_path, x, stages, *double, "--memory", "3M", axes=axes, **RATE), want, 1e-7)
    assert_close(piped(tmp_path, stages, axes, *double, "--memory", "3M"), want, 1e-7)


def piped(folder, stages, axes, *flags):
    sender = command("apply", folder / "in.h5", "-", *settings("input", axes=axes, **RATE))
    config = write_config(folder / "piped.yaml", stages)
    with subprocess.Popen(sender, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as first:
        framepipe("run", config, "-", "-o", folder / "piped.h5", "--overwrite", *flags, stdin=first.stdout)
    return read_output(folder / "piped.h5")


@pytest.mark.parametrize("stage", [LOWPASS, "integrate", {"fill": {"method": "linear"}}])
def test_first_gap_late_in_a_pipe(tmp_path, stage):
    """Until then the pipe is not kept, though one vector has had no values."""
    x = random_array(1, 4, 400000) + 3
    x[0, 1, :300000] = x[0, 2, 262144:330000] = np.nan
    want = run_stages(tmp_path, x, [stage], axes=COLUMNS, **RATE)
    assert_close(piped(tmp_path, [stage], COLUMNS, "--memory", "2M"), want)


def test_strips_across_vectors_after_a_statistic_along_them(tmp_path):
    x = random_array(1, 3000, 200) + 3
    x[0, 400:2500, 7] = x[0, 1000:1100] = np.nan
    stages = [{"demean": {"along": "vector"}}, "demean", {"differentiate": {"along": "vector"}}]
    want = less_mean(less_mean(x, 1), 2)
    want = np.where(np.isnan(x), np.nan, np.gradient(bridged(want, 1), 2, axis=1))
    assert_close(run_stages(tmp_path, x, stages, "--memory", "1M", axes=ROWS, **RATE), want)


def test_float32_fusions_with_an_empty_vector_and_a_gap(tmp_path):
    x = random_array(1, 40, 6000) + 3
    x[0, 7] = np.nan
    for _ in range(2):
        for stages in ([LOWPASS, {"decimate": {"factor": 10}}], ["demean", "envelope"], ["taper", "fft", "power"]):
            want = run_stages(tmp_path, x, stages, "--no-fusion", "--set", "precision=float64", axes=COLUMNS, **RATE)
            assert np.isnan(want[0, 7]).all() and not np.isnan(want[0, 8]).any()
            assert_close(run_stages(tmp_path, x, stages, axes=COLUMNS, **RATE), want)
        x[0, 21, 3000:3100] = np.nan


def test_fk_filter_bridges_an_empty_vector_at_any_memory(tmp_path):
    x = random_array(1, 200, 3000)
    x[0, 0] = x[0, 50:53] = x[0, 90, 100:400] = np.nan
    stages = [{"fk_filter": {"velocities": [300, 500, 4000, 6000]}}]
    want = run_stages(tmp_path, bridged(bridged(x), 1), stages, axes=ROWS, **RATE)
    for memory in ("1G", "2M"):
        got = run_stages(tmp_path, x, stages, "--memory", memory, axes=ROWS, **RATE)
        assert_close(got, np.where(np.isnan(x), np.nan, want))


def test_shift_moves_the_marks_of_each_vector(tmp_path):
    x = np.ones((1, 3, 300), "f4")
    x[0, :, 150] = np.nan
    got = run_stages(tmp_path, x, [{"shift": {"by": [2.4, -7.6, 0]}}], axes=COLUMNS)
    assert np.argwhere(np.isnan(got[0])).tolist() == [[0, 152], [1, 142], [2, 150]]
    assert np.nanmax(abs(got[..., 50:250] - 1)) < 1e-5


def test_short_vectors_keep_their_level(tmp_path):
    x = np.full((1, 3, 900), 30000, "i2")
    got = run_stages(tmp_path, x, [LOWPASS], axes=ROWS, lengths=[900, 400, 0], **RATE)
    assert_close(got, np.where(np.arange(900) < np.c_[[900, 400, 0]], x, np.nan))


@pytest.mark.parametrize("dtype", ["f2", "f4", "f8", "c8"])
def test_infinities_are_missing(tmp_path, dtype):
    x = random_array(1, 3, 2000, dtype=dtype)
    x[0, 0, 5], x[0, 2, 900] = -np.inf, complex(1, np.inf) if dtype == "c8" else np.inf
    path = write_recording(tmp_path / "in.h5", x, COLUMNS)
    flags = [*settings("input", axes=COLUMNS, **RATE), "--report", tmp_path / "report.json"]
    said = framepipe("apply", path, tmp_path / "out.h5", "lowpass", "cutoff=40", *flags).stderr
    assert "infinite" in said and "lowpass bridged" in said
    assert '"missing_values": 2' in json.dumps(json.loads((tmp_path / "report.json").read_text()))
    assert_close(read_output(tmp_path / "out.h5"), lowpassed(np.where(np.isinf(x), np.nan, x)))


@pytest.mark.parametrize("threads", [1, 4])
def test_gaps_are_found_in_every_piece_of_a_large_block(tmp_path, threads):
    x = random_array(1, 300, 9000)
    x[0, np.arange(0, 300, 7), np.arange(43) * 200] = np.nan
    flags = ["--threads", threads, "--report", tmp_path / "report.json"]
    got = run_stages(tmp_path, x, ["demean"], *flags, axes=("frame", "sample", "vector"))
    assert_close(got, x - np.nanmean(x.astype("f8"), -1, keepdims=True))
    assert json.loads((tmp_path / "report.json").read_text())["missing_values"] == 43
