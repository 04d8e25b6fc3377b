"""`output.tables`, and what detect's rows say of time and place."""

import csv
import json
import subprocess

import h5py
import numpy as np
import pytest

from archives import EPOCH, write_archive, write_file
from support import command, framepipe, random_array, read_output, settings, write_config, write_dataset

LENGTH = 400
RUNS = {"threshold": 3, "off": 1, "coincidence": 2}
PEAKS = {"threshold": 3, "peaks": True, "dead_time": "90 ms"}


def run(folder, stages, *flags, status=0, source=None, **output):
    """Returns what was said, and the status of each output."""
    source = {"path": "raw", "continuous": True, **(source or {})}
    output = {"tables": "out/{name}-{stem}.csv", "sync": False, **output}
    config = write_config(folder / "c.yaml", stages, input=source, output=output)
    said = framepipe("run", config, "--report", folder / "report.json", *flags, status=status).stderr
    outputs = json.loads((folder / "report.json").read_text())["outputs"] if status < 2 else []
    return said, [entry["status"] for entry in outputs]


def rows(path):
    with open(path, newline="") as file:
        return list(csv.DictReader(file))


def numbers(path, *columns):
    return [tuple(int(row[column]) for column in columns) for row in rows(path)]


def texts(folder):
    return {path.name: path.read_text() for path in folder.glob("*.csv")}


def milliseconds(row):
    return (np.datetime64(row["time"].rstrip("Z")) - EPOCH) / np.timedelta64(1, "ms")


def plateaus(seed, files=6):
    """Levels that last from one sample to several files."""
    random = np.random.default_rng(seed)
    lengths = (1 + random.pareto(0.7, (4, 3000)) * 8).clip(1, 2.5 * LENGTH).astype(int)
    levels = random.choice([0, 0, 0, 2, 2, 4, 5], lengths.shape)
    return np.array([[np.repeat(*pair)[: files * LENGTH] for pair in zip(levels, lengths, strict=True)]], "f4")


def in_one_file(folder, stages, *columns):
    """The tables that one run over the whole recording keeps in memory."""
    config = write_config(folder / "one.yaml", stages, input={"path": "raw", "continuous": True})
    framepipe("run", config, "-o", folder / "one.h5", "--overwrite")
    with h5py.File(folder / "one.h5") as file:
        groups = {name: group for name, group in file.items() if isinstance(group, h5py.Group)}
        return {
            name: list(zip(*(group[c][()].tolist() for c in columns if c in group), strict=True))
            for name, group in groups.items()
        }


@pytest.mark.parametrize("options", [RUNS, PEAKS], ids=["runs", "peaks"])
def test_each_event_is_whole_in_the_output_of_its_start_however_the_job_is_divided(tmp_path, options):
    x, stages = plateaus(1), [{"detect": options}]
    write_archive(tmp_path, x, LENGTH)
    run(tmp_path, stages)
    columns = ("start", "stop", "vector", "vectors", "peak")
    for name, want in in_one_file(tmp_path, stages, *columns).items():
        assert want
        for i in range(6):
            own = rows(tmp_path / f"out/{name}-p{i}.csv")
            assert [tuple(int(row[c]) for c in columns if c in row) for row in own] == [
                row for row in want if row[0] // LENGTH == i
            ]
            assert [milliseconds(row) for row in own] == [int(row["start"]) for row in own]
    want = texts(tmp_path / "out")

    for shard in range(3):
        run(tmp_path, stages, "--shard", f"{shard}/3", tables="shards/")
    assert texts(tmp_path / "shards") == want

    growing = tmp_path / "growing"
    for i in (0, 1, 3, 2, 4, 5):
        write_file(growing / f"raw/p{i}.h5", x[..., i * LENGTH : (i + 1) * LENGTH], i * LENGTH)
        run(growing, stages, "--resume")
    assert texts(growing / "out") == want
    assert set(run(growing, stages, "--resume")[1]) == {"current"}


def test_an_output_depends_on_the_files_that_its_events_reach_and_no_others(tmp_path):
    x, stages = np.zeros((1, 2, 6 * LENGTH), "f4"), [{"detect": RUNS}]
    x[0, 0, 300:1000], x[0, 0, 300] = 2, 5
    paths = write_archive(tmp_path, x, LENGTH)
    run(tmp_path, stages, "--resume")
    assert numbers(tmp_path / "out/events-p0.csv", "start", "stop") == [(300, 1000)]

    x[0, 0, 950:] = 0
    write_file(paths[2], x[..., 800:1200], 800)
    assert run(tmp_path, stages, "--resume")[1].count("written") == 2
    assert numbers(tmp_path / "out/events-p0.csv", "start", "stop") == [(300, 950)]

    # With its start changed, the level between off and the threshold leads up to an event of its own.
    x[0, 0, 900] = 5
    write_file(paths[2], x[..., 800:1200], 800)
    run(tmp_path, stages, "--resume")
    assert rows(tmp_path / "out/events-p2.csv") == []
    x[0, 0, 300] = 2
    write_file(paths[0], x[..., :400], 0)
    run(tmp_path, stages, "--resume")
    assert numbers(tmp_path / "out/events-p2.csv", "start", "stop") == [(900, 950)]

    want = texts(tmp_path / "out")
    paths[0].unlink(), paths[1].unlink()
    assert set(run(tmp_path, stages, "--resume")[1]) == {"current"}
    assert texts(tmp_path / "out") == want


def test_samples_and_tables_come_from_one_run_and_later_stages_change_no_row(tmp_path):
    x = plateaus(3)
    write_archive(tmp_path, x, LENGTH)
    stages = [{"bad_vectors": {"indices": [1]}}, "stats", {"detect": RUNS}]
    run(tmp_path, stages, tables="alone/")
    later = [{"select": {"along": "vector", "start": 2}}, {"decimate": {"factor": 7}}]
    run(tmp_path, stages + later, "--resume", "--verify", path="out/{stem}.h5")
    assert texts(tmp_path / "out") == texts(tmp_path / "alone")
    for i in range(6):
        own = x[0, :, i * LENGTH : (i + 1) * LENGTH].mean(1)
        own[1] = np.nan
        np.testing.assert_allclose([float(row["mean"]) for row in rows(tmp_path / f"out/stats-p{i}.csv")], own, 1e-6)
        assert numbers(tmp_path / f"out/bad_vectors-p{i}.csv", "frame", "vector") == [(0, 1)]
        with h5py.File(tmp_path / f"out/p{i}.h5") as file:
            listed = [milliseconds(row) for row in rows(tmp_path / f"out/events-p{i}.csv")]
            assert ((file["events/time"][()] - EPOCH.astype(int)) / 1e6).tolist() == listed
    assert sum(read_output(path).shape[2] for path in tmp_path.glob("out/*.h5")) == -(-6 * LENGTH // 7)

    (tmp_path / "out/stats-p2.csv").unlink()
    assert run(tmp_path, stages + later, "--resume", path="out/{stem}.h5")[1].count("written") == 1
    assert texts(tmp_path / "out") == texts(tmp_path / "alone")


def test_tables_cut_by_the_clock_across_a_gap(tmp_path):
    x = np.zeros((1, 2, 6 * LENGTH), "f4")
    x[0, 0, 490:520], x[0, 1, 780:1300] = 5, 5
    write_archive(tmp_path, x, LENGTH)[2].unlink()
    run(tmp_path, [{"detect": {"threshold": 1}}], source={"gaps": "missing"}, tables="out/{time}.csv", every="0.5 s")
    found = [
        [(milliseconds(row), int(row["start"]), float(row["duration"])) for row in rows(path)]
        for path in sorted(tmp_path.glob("out/*.csv"), key=lambda path: float(path.name[13:-5]))
    ]
    assert found == [[(490, 490, 0.03)], [(780, 780, 0.02)], [(1200, 1200, 0.1)], [], []]


def test_frames_take_their_rows_to_the_output_of_their_first_sample(tmp_path):
    x = np.zeros((1, 2, 3 * LENGTH), "f4")
    x[0, 1, [420, 700]] = 5
    write_archive(tmp_path, x, LENGTH)
    run(tmp_path, [{"split": {"size": 300}}, "stats", {"detect": {"threshold": 1}}])
    found = [
        [(int(row["frame"]), milliseconds(row)) for row in rows(tmp_path / f"out/events-p{i}.csv")] for i in range(3)
    ]
    assert found == [[(1, 420)], [(2, 700)], []]
    assert numbers(tmp_path / "out/stats-p1.csv", "frame", "vector") == [(2, 0), (2, 1)]


def test_times_follow_the_clock_of_each_file(tmp_path):
    x = np.zeros((1, 1, LENGTH), "f4")
    x[0, 0, 10] = 5
    for i in range(4):
        write_file(tmp_path / f"raw/p{i}.h5", x, i * (LENGTH + 0.25))
    times = in_one_file(tmp_path, [{"detect": {"threshold": 1}}], "time")["events"]
    assert [(time - EPOCH.astype(int)) / 1e6 for (time,) in times] == [10 + i * 400.25 for i in range(4)]


def test_a_table_larger_than_the_lists_in_memory_stays_in_order(tmp_path):
    x = np.zeros((1, 20, 20000), "f4")
    x[..., ::2] = 5
    write_archive(tmp_path, x, 20000)
    run(tmp_path, [{"detect": {"threshold": 1, "coincidence": 20}}], "--memory", "2M")
    got = np.loadtxt(tmp_path / "out/events-p0.csv", int, delimiter=",", skiprows=1, usecols=(1, 2))
    assert np.array_equal(got, np.argwhere(x[0]))
    assert len(rows(tmp_path / "out/events_coincidence-p0.csv")) == 10000


def test_peaks_of_a_spectrum_have_a_coordinate_beside_a_format_without_tables(tmp_path):
    tone = np.cos(2 * np.pi * 125 * np.arange(64) / 1000) * [[0], [1]]
    source = write_dataset(tmp_path / "in.h5", tone)
    flags = [*settings("input", sample_rate=1000, vector_step=2.5), *settings("output", tables=tmp_path / "t.csv")]
    framepipe("apply", source, tmp_path / "out.npy", "fft", "abs", "detect", "threshold=9", "peaks=true", *flags)
    [row] = rows(tmp_path / "t.csv")
    assert (row["position"], row["coordinate"]) == ("2.5", "125") and "duration" not in row


def test_a_name_from_a_pipe_stays_text(tmp_path):
    source = write_dataset(tmp_path / "in.h5", random_array(2, 50))
    stream = subprocess.check_output(command("apply", source, "-", "stats"))
    assert stream.count(b'"missing"') == 1
    words = command("apply", "-", tmp_path / "out.h5", *settings("output", tables=tmp_path / "{name}.csv"))
    subprocess.run(words, input=stream.replace(b'"missing"', b'"=A1,2+3"'), check=True)
    assert list(rows(tmp_path / "stats.csv")[0]) == ["index_0", "index_1", "mean", "rms", "min", "max", "'=A1,2+3"]


def test_tables_replace_nothing_unasked(tmp_path):
    write_archive(tmp_path, plateaus(0, 2), LENGTH)
    stages = [{"detect": RUNS}]
    (tmp_path / "out").mkdir()
    foreign = tmp_path / "out/events_coincidence-p1.csv"
    foreign.write_text("mine")
    said, statuses = run(tmp_path, stages, "--resume", status=1)
    assert sorted(statuses) == ["failed", "written"] and "--overwrite" in said
    assert foreign.read_text() == "mine" and not (tmp_path / "out/events-p1.csv").exists()
    assert run(tmp_path, stages, "--overwrite")[1] == ["written"] * 2
    assert run(tmp_path, stages, status=1)[1] == ["failed"] * 2
    assert run(tmp_path, stages, "--dry-run", tables="dry/")[1] and not (tmp_path / "dry").exists()


@pytest.mark.parametrize(
    ("stages", "output", "words"),
    [
        (["abs"], {}, "no stage makes a table"),
        ([{"detect": RUNS}], {"tables": "out/{stem}.csv"}, "{name}"),
        ([{"stats": {"name": ".."}}], {"tables": "out/{name}/{stem}.csv"}, "another name"),
        (["stats"], {"tables": "raw/{stem}.h5"}, "input"),
        (["stats"], {"tables": "out/{stem}.h5", "path": "out/{stem}.h5"}, "output"),
        (["stats"], {"tables": "all.csv", "path": "out/{stem}.h5"}, "{stem}"),
        (["stats"], {"plot": True}, "output.path"),
    ],
)
def test_tables_that_cannot_be_written_are_refused(tmp_path, stages, output, words):
    write_archive(tmp_path, plateaus(0, 2), LENGTH)
    assert words in run(tmp_path, stages, "--overwrite", status=2, **output)[0]
    assert not (tmp_path / "out").exists()


def test_a_watch_refuses_a_table_that_judges_the_whole_recording(tmp_path):
    write_archive(tmp_path, plateaus(1, 2), LENGTH)
    assert "bad_vectors needs the whole" in run(tmp_path, ["bad_vectors"], "--watch", "--idle", "1", status=2)[0]


def test_tables_beside_other_outputs_and_for_each_interval_of_a_stack(tmp_path):
    write_archive(tmp_path, plateaus(1), LENGTH)
    run(tmp_path, ["abs", {"detect": RUNS}], tables="alone/")
    per_frame = [{"split": {"size": 200}}, "stats", {"stack": {"along": "frame"}}]
    outputs = [
        {"stages": [{"decimate": {"factor": 4}}], "path": "slow/{stem}.h5"},
        {"stages": [{"detect": RUNS}], "tables": "out/"},
        {"stages": per_frame, "tables": "stacks/", "every": "1 s"},
    ]
    config = write_config(tmp_path / "all.yaml", ["abs"], input={"path": "raw", "continuous": True}, outputs=outputs)
    assert framepipe("run", config, "--quiet").stderr == ""
    assert texts(tmp_path / "out") == texts(tmp_path / "alone")
    assert [len(rows(path)) for path in sorted(tmp_path.glob("stacks/*.csv"))] == [20, 20, 8]
