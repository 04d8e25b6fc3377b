"""The command line: help, mistakes, info, stages, bench, and the flags that check a run."""

import json
import os
import pty
import subprocess

import h5py
import numpy as np
import pytest

from support import BACKEND, assert_close, command, framepipe, info, random_array, read_output, settings, write_dataset


@pytest.fixture
def recording(tmp_path):
    return write_dataset(tmp_path / "in.h5", random_array(6, 500))


def test_every_command_has_help_with_an_example():
    listed = framepipe("--help").stdout.split("Commands:\n")[1].split("\n\n")[0]
    names = [line.split()[0] for line in listed.splitlines() if not line.startswith("   ")]
    assert {"run", "apply", "info", "stages", "bench"} <= set(names)
    for name in names:
        assert f"framepipe {name}" in framepipe(name, "--help").stdout.split("Examples:")[1]


def test_version_names_back_ends_and_libraries():
    text = framepipe("--version").stdout
    assert all(word in text for word in ("framepipe ", "back ends: cpu", "HDF5 ", "Highway 1"))


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("aply in.h5 out.h5", "did you mean 'apply'"),
        ("apply in.h5 out.h5 --overwite", "did you mean --overwrite"),
        ("apply in.h5", "OUTPUT is required"),
        ("apply in.h5 demean abs", "the output is missing"),
        ("apply a.h5 b.h5 c.h5 demean", "pattern in quotes"),
        ("apply in.h5 out.h5 factor=2", "before any stage"),
        ("apply in.h5 out.h5 gain factr=2", "did you mean 'factor'"),
        ("apply in.h5 out.h5 --memory lots", "such as 512M"),
        ("apply in.h5 out.h5 --threads 0", "from 1"),
        ("apply in.h5 out.h5 --backend gpu", "auto, cpu or cuda"),
        ("apply in.h5 out.h5 --shard 2/2", "count from 0"),
        ("apply in.h5 {name}.h5", "{stem}"),
        ("apply in.h5 out.h5 --report in.h5", "no report"),
        ("run in.h5 -o out.h5", "not a config"),
        ("run absent.yaml", "cannot read the config"),
        ("info in.h5 in.h5", "one argument too many"),
        ("stages bandpas", "did you mean 'bandpass'"),
        ("bench --shape 4x", "--shape"),
    ],
)
def test_a_wrong_command_line_exits_with_2(tmp_path, recording, line, words):
    assert words in framepipe(*line.split(), status=2, cwd=tmp_path).stderr
    assert os.listdir(tmp_path) == ["in.h5"]


def test_flags_may_stand_between_stages(tmp_path, recording):
    line = ["gain", "--set", "input.sample_rate=10", "factor=-2", "--threads=1", "select", "indices=[4,1]", "-q"]
    done = framepipe("apply", recording, tmp_path / "out.h5", *line)
    assert (done.stdout, done.stderr) == ("", "")
    assert_close(read_output(tmp_path / "out.h5")[0], random_array(6, 500)[:, [4, 1]] * -2)


def test_info_shows_the_recording_and_keeps_escapes_off_the_terminal(recording):
    write_dataset(recording, np.arange(3), "red\x1b[31m")
    found = info(recording, *settings("input", axes=["sample", "vector"], sample_rate="2 kHz"))
    assert (found["dataset"], found["shape"], found["dtype"]) == ("/x", [6, 500], "float32")
    assert (found["axes"], found["vectors"], found["sample_step"]) == (["sample", "vector"], 500, 0.0005)
    assert [other["dataset"] for other in found["candidates"]] == ["/red\x1b[31m"]
    text = framepipe("info", recording).stdout
    assert "red" in text and "\x1b" not in text


def test_stages_lists_options_and_defaults():
    stages = {stage["name"]: stage for stage in json.loads(framepipe("stages", "--json").stdout)}
    options = {option["name"]: option for option in stages["bandpass"]["options"]}
    assert (options["low"]["required"], options["order"]["default"], options["zero_phase"]["default"]) == (
        True,
        4,
        True,
    )
    assert all(option["help"] for stage in stages.values() for option in stage["options"])
    listing = framepipe("stages").stdout
    assert all(f"  {name} " in listing for name in stages)


def test_bench_honours_type_and_axes():
    flags = ["--dtype", "complex64", "--repeats", 3, "--json", *settings("input", axes=["sample", "vector"])]
    times = json.loads(framepipe("bench", "--shape", "300x8", "select", "indices=[299]", *flags).stdout)
    assert 0 < times["min_seconds"] <= times["seconds"] <= times["max_seconds"]
    assert (times["bytes"], times["repeats"], times["backend"]) == (300 * 8 * 8, 3, BACKEND)


def test_dry_run_prints_the_plan_and_writes_nothing(tmp_path, recording):
    flags = ["--dry-run", "--report", tmp_path / "r.json", "--scratch", tmp_path / "scratch"]
    plan = framepipe("apply", recording, tmp_path / "new/out.h5", "demean", "stack", "size=5", *flags).stdout
    assert "demean" in plan and "6 vectors x 100 samples" in plan
    assert os.listdir(tmp_path) == ["in.h5"]


def test_verify_and_report(tmp_path):
    values = random_array(6, 500)
    values[0, :7], values[1, :3] = np.nan, 1e6
    flags = ["--verify", "--report", tmp_path / "r.json", *settings("output", dtype="int16", scale=1)]
    done = framepipe("apply", write_dataset(tmp_path / "in.h5", values), tmp_path / "out.h5", "fill", "abs", *flags)
    assert "fill" in done.stdout and "clipped" in done.stderr
    report = json.loads((tmp_path / "r.json").read_text())
    assert (report["missing_values"], report["clipped_values"], report["failures"]) == (7, 3, [])
    assert [entry["stage"] for entry in report["runs"][0]["verify"]] == ["fill", "abs"]
    assert report["runs"][0]["steps"]


def test_overwrite_may_replace_the_input(recording):
    framepipe("apply", recording, recording, "abs", "--overwrite")
    with h5py.File(recording) as file:
        assert_close(file["x"], abs(random_array(6, 500)))
    framepipe("apply", recording, recording, "--overwrite", *settings("output", layout="plain"))
    assert_close(read_output(recording)[0], abs(random_array(6, 500)))


@pytest.mark.parametrize("backend", ["cpu", "auto"])
def test_a_small_job_never_loads_the_gpu_driver(tmp_path, recording, backend):
    traced = {**os.environ, "LD_DEBUG": "libs"}
    trace = framepipe("apply", recording, tmp_path / "out.h5", "demean", "--backend", backend, env=traced).stderr
    assert "libhdf5" in trace and "libcuda" not in trace


def test_a_stream_is_never_written_to_a_terminal(recording):
    controller, terminal = pty.openpty()
    with os.fdopen(controller), os.fdopen(terminal):
        done = subprocess.run(command("apply", recording, "-"), stdout=terminal, stderr=subprocess.PIPE, timeout=60)
    assert done.returncode == 2 and b"terminal" in done.stderr
