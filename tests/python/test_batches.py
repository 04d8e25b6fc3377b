"""Many independent inputs: patterns, failures, resume, shards, pipes and signals."""

import json
import os
import shutil
import signal
import subprocess
import time

import pytest

from support import assert_close, command, framepipe, info, random_array, read_output, write_config, write_dataset

NAMES = [f"shot_{n}.h5" for n in (1, 2, 3, 10, 11)]


@pytest.fixture(autouse=True)
def archive(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in [name for name in os.environ if name.startswith(("SLURM_", "OMPI_COMM", "PMI_"))]:
        monkeypatch.delenv(name)
    for seed, name in enumerate(NAMES):
        write_dataset(tmp_path / "raw" / name, random_array(3, 200, seed=seed))
    write_config(tmp_path / "c.yaml", ["abs"], input={"path": "raw/*.h5"}, output={"path": "out/{stem}.h5"})


def statuses(*flags, status=0):
    framepipe("run", "c.yaml", "--report", "report.json", *flags, status=status)
    with open("report.json") as file:
        by_name = {os.path.basename(entry["input"]): entry["status"] for entry in json.load(file)["outputs"]}
    return [by_name.get(name) for name in NAMES]


def assert_all_outputs_right():
    assert sorted(os.listdir("out")) == sorted(NAMES)
    for seed, name in enumerate(NAMES):
        assert_close(read_output(f"out/{name}")[0], abs(random_array(3, 200, seed=seed)))


@pytest.mark.parametrize(
    "inputs", [[], ["raw"], ["raw/shot_?.h5", "raw/shot_1*.h5"]], ids=["config", "folder", "overlap"]
)
def test_patterns_and_folders(tmp_path, inputs):
    (tmp_path / "raw/notes.txt").write_text("no recording")
    assert "5 written" in framepipe("run", "c.yaml", *inputs).stderr
    assert_all_outputs_right()


def test_a_pattern_that_matches_nothing_is_an_error():
    assert "no file matches" in framepipe("run", "c.yaml", "raw/*.hdf5", status=1).stderr


def test_a_bad_file_does_not_stop_the_others(tmp_path):
    (tmp_path / "raw" / NAMES[0]).write_text("no HDF5")
    assert statuses(status=1) == ["failed"] + ["written"] * 4
    assert NAMES[0] in json.loads((tmp_path / "report.json").read_text())["failures"][0]["error"]


def test_exit_status_is_2_only_if_the_config_fits_no_input(tmp_path):
    far = ["--set", "stages=[{select: {indices: [250]}}]"]
    assert statuses(*far, status=2) == ["failed"] * 5
    write_dataset(tmp_path / "raw/long.h5", random_array(3, 300))
    assert statuses(*far, status=1) == ["failed"] * 5
    assert os.listdir("out") == ["long.h5"]


def test_an_input_that_fits_alone_also_fits_among_small_ones(tmp_path):
    long_line = write_dataset(tmp_path / "raw/shot_99.h5", random_array(2**20))

    def fits(path, megabytes):
        line = command("apply", path, "out/", "fft", "--memory", f"{megabytes}M", "--threads", 8, "--dry-run")
        return subprocess.run(line, capture_output=True, timeout=60).returncode == 0

    least = next(megabytes for megabytes in range(24, 1000, 8) if fits(long_line, megabytes))
    assert "6 written" in framepipe("apply", "raw", "out/", "fft", "--memory", f"{least}M", "--threads", 8).stderr


def test_resume_remakes_only_what_changed(tmp_path):
    write_dataset(tmp_path / "side.h5", 1.0, "g")
    flags = ["--resume", "--set", "stages=[abs, {gain: {factor: {dataset: g, file: side.h5}}}]"]
    assert statuses(*flags) == ["written"] * 5
    os.utime(f"raw/{NAMES[1]}", (1, 1))
    os.remove(f"out/{NAMES[3]}")
    assert statuses(*flags, "--threads", 1) == ["current", "written", "current", "written", "current"]
    os.utime("side.h5", (1, 1))
    assert statuses(*flags) == ["written"] * 5
    assert statuses("--resume") == ["written"] * 5
    assert_all_outputs_right()


def test_resume_never_replaces_a_foreign_file(tmp_path):
    before = write_dataset(tmp_path / "out" / NAMES[2], [1, 2, 3]).read_bytes()
    assert statuses("--resume", status=1)[1:4] == ["written", "failed", "written"]
    assert (tmp_path / "out" / NAMES[2]).read_bytes() == before


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        (["-o", "one.h5"], "would both be written"),
        (["-o", "raw/{stem}0.h5", "--overwrite"], "still needed"),
        (["-o", "raw", "--resume"], "a second time"),
        (["-o", "raw", "--overwrite", "--set", "input.continuous=true"], "neighbours"),
    ],
)
def test_outputs_that_would_destroy_data_are_refused(flags, words):
    assert words in framepipe("run", "c.yaml", *flags, status=2).stderr
    assert sorted(os.listdir("raw")) == sorted(NAMES)


@pytest.mark.parametrize(
    ("variables", "share"),
    [
        ("", NAMES),
        ("PMI_RANK=0 PMI_SIZE=2 SLURM_PROCID=1 SLURM_NTASKS=2", NAMES[:3]),
        ("SLURM_ARRAY_TASK_ID=7 SLURM_ARRAY_TASK_COUNT=2 SLURM_ARRAY_TASK_MIN=5 SLURM_ARRAY_TASK_STEP=2", NAMES[3:]),
        ("SLURM_PROCID=4 SLURM_STEP_NUM_TASKS=5", NAMES[4:]),
    ],
)
def test_shard_auto_reads_the_environment(variables, share):
    framepipe("run", "c.yaml", "--shard", "auto", env={**os.environ, **dict(v.split("=") for v in variables.split())})
    assert sorted(os.listdir("out")) == sorted(share)


def test_more_shards_than_inputs():
    for shard in range(7):
        framepipe("run", "c.yaml", "--shard", f"{shard}/7")
    assert_all_outputs_right()


@pytest.mark.skipif(not shutil.which("mpirun.openmpi"), reason="Open MPI is not installed")
def test_two_ranks_under_open_mpi(tmp_path):
    local = "--allow-run-as-root --oversubscribe --bind-to none --mca plm isolated --mca oob_tcp_if_include lo".split()
    line = command("run", "c.yaml", "--shard", "auto", "--report", "r.json")
    subprocess.run(["mpirun.openmpi", *local, "-n", "2", *line], check=True, timeout=120)
    assert_all_outputs_right()
    assert [len(json.loads((tmp_path / f"r.{rank}.json").read_text())["outputs"]) for rank in (0, 1)] == [3, 2]


def stream_of(*words):
    return subprocess.run(command("apply", *words), capture_output=True, check=True, timeout=60).stdout


def test_a_pipe_carries_axes_and_history():
    stream = stream_of(f"raw/{NAMES[0]}", "-", "select", "step=2", "--set", "input.sample_rate=100")
    subprocess.run(command("apply", "-", "piped.h5", "abs"), input=stream, check=True, timeout=60)
    assert_close(read_output("piped.h5")[0], abs(random_array(3, 200)[:, ::2]))
    found = info("piped.h5")
    assert found["sample_rate"] == pytest.approx(50) and len(found["history"]) == 2


def stalled_run(tmp_path):
    """A run that has begun its output and waits for the rest of its input."""
    stream = stream_of(write_dataset(tmp_path / "long.h5", random_array(8, 20000)), "-")
    running = subprocess.Popen(command("apply", "-", "out/long.h5", "abs"), stdin=subprocess.PIPE)
    running.stdin.write(stream[: len(stream) // 2])
    running.stdin.flush()
    while running.poll() is None and not any("/out/" in path for path in open_files(running.pid)):
        time.sleep(0.01)
    return running


def open_files(pid):
    return [os.path.realpath(f"/proc/{pid}/fd/{number}") for number in os.listdir(f"/proc/{pid}/fd")]


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_stops_the_run_and_leaves_nothing(tmp_path, number):
    with stalled_run(tmp_path) as running:
        running.send_signal(number)
        assert running.wait(timeout=30) == -number
    assert not list(tmp_path.glob("out/*"))


def test_resume_clears_what_a_killed_run_left(tmp_path):
    with stalled_run(tmp_path) as running:
        running.kill()
    assert not (tmp_path / "out/long.h5").exists()
    framepipe("apply", "long.h5", "out/long.h5", "abs", "--resume")
    assert os.listdir("out") == ["long.h5"]


@pytest.mark.parametrize(
    ("flags", "clash"),
    [
        (["--report", "./out/shot_2.h5"], "an output"),
        (["in.json", "--report", "in.json"], "an input"),
        (["--set", "output.plot=true", "--report", "out/shot_2.png"], "a picture"),
        (["-o", "out/{stem}.png", "--set", "output.plot=out/", "--overwrite"], "an output"),
    ],
)
def test_report_and_pictures_never_replace_a_file_of_the_run(tmp_path, flags, clash):
    shutil.copy("raw/shot_1.h5", "in.json")
    assert f"which is {clash} of this run" in framepipe("run", "c.yaml", *flags, status=2).stderr
    assert not list(tmp_path.glob("out/*"))
    assert info("in.json")["shape"] == [3, 200]
