"""`outputs`: several results from one reading, each equal to the run of its own chain alone."""

import csv
import json
import subprocess

import h5py
import numpy as np
import pytest

from archives import LOWPASS, write_archive
from support import assert_close, attributes, command, framepipe, random_array, read_output, write_config, write_dataset

JOINED = {"path": "raw", "continuous": True}
SLOW = [{"lowpass": {"cutoff": 20}}, {"decimate": {"factor": 10}}]
EVENTS = [*LOWPASS, {"sta_lta": {"short": 20, "long": 400}}, {"detect": {"threshold": 4}}]
NOISE = [{"split": {"size": 1500}}, {"correlate": {"reference": 0, "max_lag": 20}}, {"stack": {"along": "frame"}}]
COMMON = [{"demean": {"along": "vector"}}]


def output(path, stages=(), **keys):
    return {"path": path, "stages": list(stages), "sync": False, **keys}


def run(folder, shared, outputs, *flags, source=JOINED, status=0):
    return framepipe(
        "run", write_config(folder / "all.yaml", shared, input=source, outputs=outputs), *flags, status=status
    )


def datasets(path):
    found = {}
    with h5py.File(path) as file:
        file.visititems(lambda name, item: found.update({name: item[()]} if isinstance(item, h5py.Dataset) else {}))
    return found


def assert_equal_to_each_alone(folder, shared, outputs, source=JOINED):
    for entry in outputs:
        keys = {key: value for key, value in entry.items() if key != "stages"}
        alone = {**keys, "path": "alone/" + entry["path"]}
        framepipe("run", write_config(folder / "one.yaml", shared + entry["stages"], input=source, output=alone))
    wanted = sorted(path.relative_to(folder / "alone") for path in (folder / "alone").rglob("*.h5"))
    assert wanted == sorted(path.relative_to(folder) for path in (folder / "out").rglob("*.h5"))
    for name in wanted:
        got, want = datasets(folder / name), datasets(folder / "alone" / name)
        assert got.keys() == want.keys()
        for key in want:
            assert_close(got[key], want[key], 1e-4)


CASES = {
    "the operator's job": (
        [{"select": {"along": "vector", "start": 1}}],
        [
            output("out/slow/{time}.h5", SLOW, every="25 s"),
            output("out/events/{stem}.h5", EVENTS),
            output("out/noise/{time}.h5", NOISE, every="20 s"),
        ],
    ),
    "no shared stage": (
        [],
        [output("out/copy.h5", compression="gzip"), output("out/psd.h5", ["psd"]), output("out/sum.h5", ["integrate"])],
    ),
    "later passes": (
        COMMON,
        [output("out/a.h5", [*SLOW, "fft", "abs"]), output("out/b.h5", [*SLOW, "detrend", *COMMON, "stats"])],
    ),
    "a shared statistic and table": (
        ["detrend", "stats"],
        [output("out/a/{stem}.h5", SLOW), output("out/b.h5", [{"stats": {"name": "own"}}, *NOISE])],
    ),
    "different parts": (
        LOWPASS,
        [
            output("out/a.h5", [{"select": {"start": 100, "stop": 55000}}, {"resample": {"up": 3, "down": 7}}]),
            output("out/b.h5", [{"select": {"start": 20000}}, {"select": {"along": "vector", "indices": [4, 2]}}]),
            output("out/c.h5", [{"select": {"step": -50}}], dtype="float64"),
        ],
    ),
    "shared frames": (
        [{"split": {"size": 500, "overlap": 100}}],
        [output("out/a/{stem}.h5", ["fft", "abs"]), output("out/b.h5", [{"stack": {"along": "frame"}}])],
    ),
}


@pytest.mark.parametrize("memory", ["1G", "6M"])
@pytest.mark.parametrize("case", CASES)
def test_each_output_equals_its_chain_alone(tmp_path, case, memory):
    x = random_array(1, 12, 72_000)
    x[0, 3, 20_000:41_000] = x[0, 5] = np.nan
    write_archive(tmp_path, x, 12_000)
    shared, outputs = CASES[case]
    assert (
        run(tmp_path, shared, outputs, "--memory", memory, "--dry-run", "--backend", "cpu").stdout.count("branch to")
        >= 2
    )
    run(tmp_path, shared, outputs, "--memory", memory)
    assert_equal_to_each_alone(tmp_path, shared, outputs)


THINNED = [output(f"out/{n}/{{stem}}.h5", [{"decimate": {"factor": n}}]) for n in (20, 50)]
PICKED = [output(f"out/{n}.h5", [{"select": {"along": "vector", "indices": [n]}}]) for n in (0, 47)]
LEVELS = [output("out/a.h5", ["abs"]), output("out/b.h5", ["sign"])]


@pytest.mark.parametrize(("outputs", "filters"), [(THINNED, 2), (PICKED, 2), (LEVELS, 1)])
def test_a_shared_filter_is_repeated_only_where_that_is_less_work(tmp_path, outputs, filters):
    x = random_array(1, 48, 24_000)
    x[0, 47, 11_000:13_000] = np.nan
    write_archive(tmp_path, x, 12_000)
    shared = ["stats", *COMMON, {"bandpass": {"low": 5, "high": 200}}]
    plan = run(tmp_path, shared, outputs, "--dry-run", "--backend", "cpu").stdout
    assert [plan.count(word) for word in ("branch to", "stats", "demean", "bandpass")] == [2, 1, 1, filters]
    assert "bandpass" in run(tmp_path, shared, outputs, "--verify", "--memory", "6M").stderr
    assert_equal_to_each_alone(tmp_path, shared, outputs)


def test_the_operators_job_reads_once_and_spills_nothing(tmp_path):
    paths = write_archive(tmp_path, random_array(1, 24, 120_000), 12_000)
    shared, outputs = CASES["the operator's job"]
    plan = run(tmp_path, shared, outputs, "--memory", "16M", "--dry-run").stdout
    assert plan.count("input ->") == 1 and "scratch file" not in plan
    words = command("run", tmp_path / "all.yaml", "--memory", "16M", "-q", "--backend", "cpu")
    read = int(subprocess.check_output(["sh", "-c", '"$@" && cat /proc/$$/io', "sh", *words]).split()[1])
    assert read < 1.5 * sum(path.stat().st_size for path in paths)


@pytest.mark.parametrize("shared", [0, 3], ids=["own table", "shared table"])
def test_a_catalogue_beside_other_outputs(tmp_path, shared):
    write_archive(tmp_path, random_array(1, 12, 72_000), 12_000)
    stages = [*EVENTS[:2], {"detect": {"threshold": 3}}]
    outputs = [
        {"stages": stages[shared:], "tables": "all/{name}-{stem}.csv"},
        output("out/", SLOW),
        output("n.h5", NOISE),
    ]
    assert (
        run(tmp_path, stages[:shared], outputs, "--memory", "6M", "--dry-run", "--backend", "cpu").stdout.count(
            "branch to"
        )
        == 3
    )
    run(tmp_path, stages[:shared], outputs, "--memory", "6M")
    framepipe(
        "run", write_config(tmp_path / "one.yaml", stages, input=JOINED, output={"tables": "one/{name}-{stem}.csv"})
    )

    def starts(folder):
        tables = {path.name: csv.DictReader(path.read_text().splitlines()) for path in folder.glob("*.csv")}
        return {name: [(row["time"], row["vector"]) for row in rows] for name, rows in tables.items()}

    assert starts(tmp_path / "all") == starts(tmp_path / "one") and len(starts(tmp_path / "one")["events-p3.csv"]) > 1


def test_gaps_part_the_reading_for_all(tmp_path):
    write_archive(tmp_path, random_array(1, 4, 60_000), 6000)[4].unlink()
    shared, outputs = CASES["the operator's job"]
    source = {**JOINED, "gaps": "missing"}
    run(tmp_path, shared, outputs, source=source)
    assert_equal_to_each_alone(tmp_path, shared, outputs, source)


def test_separate_files_shards_and_the_report(tmp_path):
    x = random_array(1, 3, 8000)
    x[0, 1, 5] = np.nan
    write_archive(tmp_path, x, 2000)
    outputs = [output("out/a/", SLOW), output("out/b/", ["psd"])]
    for shard in (1, 0):
        flags = ("--shard", f"{shard}/2", "--verify", "--report", tmp_path / "r.json")
        run(tmp_path, COMMON, outputs, *flags, source={"path": "raw"})
    report = json.loads((tmp_path / "r.json").read_text())
    assert [entry["status"] for entry in report["outputs"]] == ["written"] * 4 and report["missing_values"] == 1
    assert all(entry["verify"] for entry in report["runs"])
    assert_equal_to_each_alone(tmp_path, COMMON, outputs, {"path": "raw"})


def test_each_output_resumes_as_its_chain_alone_would(tmp_path):
    write_archive(tmp_path, random_array(1, 3, 8000), 2000)
    gains = write_dataset(tmp_path / "gains.h5", [1.0, 2.0, 3.0])
    gain = [{"gain": {"along": "vector", "factor": {"dataset": "x", "file": "gains.h5"}}}]
    outputs = [output("out/a/", gain), output("out/b/", SLOW)]

    def written(*flags):
        run(tmp_path, COMMON, outputs, "--resume", "--report", tmp_path / "r.json", *flags)
        entries = json.loads((tmp_path / "r.json").read_text())["outputs"]
        return sorted(entry["output"].split("out/")[-1] for entry in entries if entry["status"] == "written")

    assert len(written()) == 8
    alone = write_config(tmp_path / "one.yaml", COMMON + SLOW, input=JOINED, output={"path": "out/b/"})
    assert "4 up to date" in framepipe("run", alone, "--resume").stderr
    assert "gain" not in str(attributes(tmp_path / "out/b/p0.h5", "/")["framepipe_history"])
    gains.touch()
    (tmp_path / "out/b/p2.h5").unlink()
    assert written() == ["a/p0.h5", "a/p1.h5", "a/p2.h5", "a/p3.h5", "b/p2.h5"]
    assert written("--set", "outputs.1.stages.decimate.factor=5") == [f"b/p{i}.h5" for i in range(4)]


def test_one_failing_output_leaves_the_others(tmp_path):
    x = random_array(1, 3, 8000)
    x[0, 1, 5000] = np.nan
    write_archive(tmp_path, x, 2000)
    outputs = [output("out/a.h5", dtype="int16", scale=0.01), output("out/b.h5"), output("out/c.h5", ["fft", *SLOW])]
    assert "missing values" in run(tmp_path, [], outputs, status=1).stderr
    assert [path.name for path in (tmp_path / "out").iterdir()] == ["b.h5"]
    assert_close(read_output(tmp_path / "out/b.h5"), x, 0)


def test_pipes_at_both_ends(tmp_path):
    x = random_array(1, 3, 2000)
    stream = subprocess.check_output(command("apply", write_archive(tmp_path, x, 2000)[0], "-", "abs", "-q"))
    outputs = [output("-"), output("a.h5", ["power"]), output("b.h5", ["sign"])]
    config = write_config(tmp_path / "all.yaml", [], input={"path": "-"}, outputs=outputs)
    stream = subprocess.check_output(command("run", config, "-q"), input=stream)
    subprocess.run(command("apply", "-", tmp_path / "c.h5", "-q"), input=stream, check=True)
    for name, want in {"a.h5": x**2, "b.h5": np.ones_like(x), "c.h5": abs(x)}.items():
        assert_close(read_output(tmp_path / name), want)


@pytest.mark.parametrize(
    ("outputs", "flags", "said"),
    [
        ([output("a.h5")], ["-o", "b.h5"], "names its own"),
        ([output("a.h5")], ["--set", "output.dtype=int16"], "exclude each other"),
        ([output("a/"), output("./a/{stem}.h5")], [], "outputs.1 would replace"),
        ([output("a/{time}.h5", every="1 s"), output("a/{time}.h5", every="2 s")], [], "outputs.1 would replace"),
        ([output("a.h5"), {"stages": ["abs"]}], [], "outputs.1"),
        ([output("a.h5", ["absent"])], [], "all.yaml:2:"),
        ([], [], "list of 1 to 256"),
    ],
)
def test_mistakes_are_refused_before_anything_is_written(tmp_path, outputs, flags, said):
    write_archive(tmp_path, random_array(1, 2, 200), 100)
    assert said in run(tmp_path, [], outputs, *flags, status=2).stderr
    assert sorted(path.name for path in tmp_path.iterdir()) == ["all.yaml", "raw"]
