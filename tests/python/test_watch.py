"""--watch, and runs that overlap, end in the outputs of one run."""

import contextlib
import csv
import json
import os
import random
import shutil
import signal
import subprocess
import time

import numpy as np
import pytest

from archives import LOWPASS, write_file
from support import ROOT, assert_close, attributes, command, framepipe, info, random_array, read_output, write_config

LENGTH = 500
BY_FILE = {"stages": [*LOWPASS, {"decimate": {"factor": 7}}], "path": "out/files/{stem}.h5", "sync": False}
BY_CLOCK = {"stages": [{"decimate": {"factor": 20}}], "path": "out/clock/{time}.h5", "every": "2 s", "sync": False}
STACKS = {
    "stages": [{"split": {"size": 300}}, {"stack": {"along": "frame"}}],
    "path": "out/stacks/{time}.h5",
    "every": "3 s",
    "sync": False,
}
# Most of its intervals hold no point, and a late file changes which.
SPARSE = {"stages": [{"stack": {"size": 900}}], "path": "out/sparse/{time}.h5", "every": "0.25 s", "sync": False}
EVENTS = {"stages": [{"detect": {"threshold": 2.5, "off": -1}}], "tables": "out/events/{stem}.csv"}


class Archive:
    """Files of half a second, made beforehand and then moved into raw/. `early` maps a file to the ms by which
    it and all later ones start early."""

    def __init__(self, folder, numbers, outputs=(BY_FILE,), stages=(), dated=True, early=None, **keys):
        self.folder, self.numbers = folder, list(numbers)
        array = random_array(1, 3, LENGTH * (max(numbers) + 1))
        for i in numbers:
            piece = array[..., i * LENGTH : (i + 1) * LENGTH]
            start = i * LENGTH - sum(ms for first, ms in (early or {}).items() if first <= i)
            write_file(folder / "whole" / self.name(i), piece, start if dated else None)
        section = {"path": "raw/**/*.h5", "continuous": True, **keys}
        for place in (folder, folder / "whole"):
            write_config(place / "c.yaml", list(stages), input=section, outputs=list(outputs))
        self.config = folder / "c.yaml"

    @staticmethod
    def name(number):
        return f"raw/{number // 10}/p{number:03}.h5"

    def bring(self, *numbers):
        for name in map(self.name, numbers):
            (self.folder / name).parent.mkdir(parents=True, exist_ok=True)
            os.link(self.folder / "whole" / name, self.folder / name)

    def start(self, *flags):
        with (self.folder / "log").open("a") as log:
            return subprocess.Popen(command("run", self.config, *flags), stderr=log)

    @property
    def said(self):
        return (self.folder / "log").read_text()

    @contextlib.contextmanager
    def watching(self, *flags):
        child = self.start("--watch", *flags)
        try:
            yield child
            child.send_signal(signal.SIGTERM)
            assert child.wait(60) == 0
        finally:
            child.kill()
            child.wait()

    def wait_for(self, name):
        deadline = time.monotonic() + 60
        while not (self.folder / "out" / name).exists():
            assert time.monotonic() < deadline, f"{name} does not appear"
            time.sleep(0.02)

    def assert_equals_one_run(self):
        framepipe("run", self.folder / "whole/c.yaml")
        got, want = (
            {path.relative_to(top): path for path in top.rglob("*") if path.suffix in (".h5", ".csv")}
            for top in (self.folder / "out", self.folder / "whole/out")
        )
        assert sorted(got) == sorted(want)
        for name, path in want.items():
            if name.suffix == ".csv":
                assert got[name].read_text() == path.read_text(), name
                continue
            assert_close(read_output(got[name]), read_output(path))
            for key in ("start_time", "sample_start", "stacked"):
                assert attributes(got[name]).get(key) == pytest.approx(attributes(path).get(key)), (name, key)


@pytest.mark.parametrize("seed", range(int(os.environ.get("WATCH_SEEDS", "2"))))
def test_arrivals_deletions_kills_and_resumes_end_in_the_outputs_of_one_run(tmp_path, seed):
    chance = random.Random(seed)
    numbers = [i for i in range(36) if chance.random() > 0.06]
    outputs = [BY_FILE, BY_CLOCK, STACKS, EVENTS] if seed % 2 == 0 else [BY_FILE, SPARSE, EVENTS]
    archive = Archive(tmp_path, numbers, outputs, gaps="missing" if seed % 2 == 0 else "break")
    late = chance.sample(numbers, 2)
    coming, present = sorted(numbers, key=lambda i: i + 4 * chance.random() ** 4 + 12 * (i in late)), []
    child = archive.start("--watch")
    try:
        while coming:
            step = chance.randint(1, 5)
            archive.bring(*coming[:step])
            present, coming = sorted(present + coming[:step]), coming[step:]
            time.sleep(chance.uniform(0.2, 0.6))
            action = chance.choice(["wait", "wait", "kill", "resume"])
            if action == "kill":
                child.kill()
                child.wait()
                child = archive.start("--watch")
            elif action == "resume":
                assert archive.start("--resume").wait(60) == 0
                # An operator deletes only what no open interval and no late file needs.
                while present[0] < min(coming, default=present[-1]) - 14:
                    (tmp_path / archive.name(present.pop(0))).unlink()
        time.sleep(0.2)
    finally:
        child.kill()
        child.wait()
    framepipe("run", archive.config, "--watch", "--idle", 0)
    archive.assert_equals_one_run()


@pytest.mark.parametrize("dated", [True, False])
def test_an_output_waits_for_its_inputs_and_a_late_file_remakes_what_it_changes(tmp_path, dated):
    archive = Archive(tmp_path, range(30), dated=dated)
    with archive.watching():
        archive.bring(0, 1, 2, *range(4, 28))
        archive.wait_for("files/p026.h5")
        assert not (tmp_path / "out/files/p027.h5").exists()
        unchanged = (tmp_path / "out/files/p000.h5").stat().st_mtime_ns
        archive.bring(28)
        archive.wait_for("files/p027.h5")
        archive.bring(3)
        archive.wait_for("files/p003.h5")
        archive.bring(29)
    assert (tmp_path / "out/files/p000.h5").stat().st_mtime_ns == unchanged
    archive.assert_equals_one_run()


def test_the_grid_after_an_overlap_is_kept_when_that_has_left_the_window(tmp_path):
    archive = Archive(tmp_path, range(20), [BY_FILE, BY_CLOCK], early={1: 20.3, 15: 100}, gaps="missing")
    with archive.watching():
        archive.bring(*range(14))
        archive.wait_for("files/p012.h5")
        archive.bring(*range(14, 20))
    archive.assert_equals_one_run()
    assert "p015.h5; the earlier samples are kept" in archive.said


def test_a_waiting_output_that_a_late_file_renames_loses_its_old_name(tmp_path):
    frames = {"stages": [{"split": {"size": 300}}], "path": "out/frames/{time}.h5", "sync": False}
    archive = Archive(tmp_path, range(4), [frames])
    archive.bring(0, 2)
    framepipe("run", archive.config)
    assert (tmp_path / "out/frames/20240501T000001Z.h5").exists()
    with archive.watching():
        archive.bring(1)
        archive.wait_for("frames/20240501T000000.6Z.h5")
        archive.bring(3)
    archive.assert_equals_one_run()


@pytest.mark.parametrize("watched", [True, False])
def test_an_interval_that_loses_its_point_to_a_late_file_loses_its_files(tmp_path, watched):
    tables = {"stages": [*SPARSE["stages"], "stats"], "tables": "out/stats/{time}.csv"}
    archive = Archive(tmp_path, range(10), [{**SPARSE, **tables}, {"path": "out/copies/"}])
    archive.bring(0, 1, *range(3, 10))
    if watched:
        with archive.watching():
            archive.wait_for("copies/p009.h5")
            archive.bring(2)
    else:
        framepipe("run", archive.config)
        archive.bring(2)
        assert "would be removed" in framepipe("run", archive.config, "--resume", "--dry-run").stderr
        for shard in ("1/2", "0/2"):
            framepipe("run", archive.config, "--resume", "--shard", shard)
    archive.assert_equals_one_run()


@pytest.mark.parametrize("cause", ["other stages", "other inputs", "deleted inputs"])
def test_an_interval_without_a_point_keeps_a_file_that_the_job_cannot_vouch_for(tmp_path, cause):
    archive = Archive(tmp_path, range(10), [SPARSE])
    other = Archive(tmp_path / "other", range(10), [SPARSE]) if cause == "other inputs" else archive
    other.bring(0, 1, *range(3, 10))
    flags = ["--set", "stages=[abs]"] if cause == "other stages" else []
    framepipe("run", other.config, "--set", f"outputs.0.path={tmp_path / SPARSE['path']}", *flags)
    archive.bring(*(range(10) if cause == "other inputs" else [2]))
    if cause == "deleted inputs":
        (tmp_path / archive.name(4)).unlink()
    framepipe("run", archive.config, "--resume", "--overwrite")
    assert (tmp_path / "out/sparse/20240501T000001.75Z.h5").exists()


def test_an_interval_is_made_once_and_warns_of_inputs_that_were_deleted_too_soon(tmp_path):
    stacks = {**STACKS, "stages": [{"split": {"size": 250}}, {"stack": {"along": "frame"}}], "every": "1.5 s"}
    spectra = {"stages": [{"psd": {"size": 100}}], "path": "out/psd/", "every": "1.5 s"}
    archive = Archive(tmp_path, range(8), [stacks, spectra, {"path": "out/files/"}])
    with archive.watching():
        archive.bring(0, 1, 2)
        archive.wait_for("psd/20240501T000000Z.h5")
        archive.bring(3, 4)
        archive.wait_for("files/p004.h5")
        for number in range(4):
            (tmp_path / archive.name(number)).unlink()
        archive.bring(5, 6, 7)
    assert archive.said.count("psd/20240501T000000Z.h5") == 1
    assert attributes(tmp_path / "out/stacks/20240501T000001.5Z.h5")["stacked"] == 4
    assert "p004.h5: the result also depends on earlier inputs, which are gone" in archive.said


@pytest.mark.parametrize(
    "stages", [[{"stack": {"size": 5000}}], [{"split": {"size": 500}}, {"stack": {"along": "frame", "size": 10}}]]
)
def test_means_of_long_groups_wait_only_for_their_own_files(tmp_path, stages):
    archive = Archive(tmp_path, range(22), [{**BY_FILE, "stages": stages}])
    archive.bring(*range(22))
    with archive.watching():
        archive.wait_for("files/p014.h5")
    archive.assert_equals_one_run()


@pytest.mark.parametrize("stage", [{"stack": {"size": 2400}}, {"split": {"size": 700}}])
def test_a_late_file_remakes_what_was_the_only_point_of_its_stretch(tmp_path, stage):
    archive = Archive(tmp_path, range(12), [{**BY_FILE, "stages": [stage]}, {"path": "out/copies/"}])
    with archive.watching():
        archive.bring(0, 1, *range(3, 12))
        archive.wait_for("copies/p011.h5")
        archive.bring(2)
    archive.assert_equals_one_run()
    assert len({attributes(path)["axes"] for path in (tmp_path / "out/files").glob("*.h5")}) == 1


def test_a_group_of_frames_waits_for_its_last_frame(tmp_path):
    stages = [{"split": {"size": 1100}}, {"stack": {"along": "frame", "size": 4}}]
    archive = Archive(tmp_path, range(12), [{**BY_FILE, "stages": stages}, {"path": "out/copies/"}])
    with archive.watching():
        archive.bring(*range(8))
        archive.wait_for("copies/p007.h5")
        archive.bring(*range(8, 12))
    assert archive.said.count("out/files/") == 2
    archive.assert_equals_one_run()


def test_an_interval_with_one_frame_has_the_dimensions_of_the_others(tmp_path):
    archive = Archive(tmp_path, [0, 6, 7], [{**STACKS, "path": "out/{time}.npy"}], gaps="missing")
    archive.bring(0, 6, 7)
    said = framepipe("run", archive.config, "--watch", "--idle", 0).stderr
    assert [np.load(path).shape for path in (tmp_path / "out").glob("*.npy")] == [(1, 300, 3)] * 2
    assert "drops the last" not in said


@pytest.mark.parametrize("continuous", [True, False])
def test_an_unfinished_file_is_waited_for_and_a_bad_one_is_reported(tmp_path, continuous):
    archive = Archive(tmp_path, range(4), continuous=continuous)
    whole = (tmp_path / "whole" / archive.name(2)).read_bytes()
    archive.bring(0, 1)
    (tmp_path / archive.name(2)).write_bytes(whole[:2000])
    (tmp_path / archive.name(7)).write_text("no recording")
    with archive.watching("--report", tmp_path / "report.json"):
        archive.wait_for("files/p000.h5")
        (tmp_path / archive.name(2)).write_bytes(whole)
        archive.bring(3)
        archive.wait_for("files/p002.h5")
    failures = json.loads((tmp_path / "report.json").read_text())["failures"]
    assert [failure["input"][-7:] for failure in failures] == ["p007.h5"]
    archive.assert_equals_one_run()


@pytest.mark.parametrize(
    "stage",
    ["detrend", "integrate", "taper", "envelope", "stats", {"fill": {"method": "linear"}}, {"select": {"stop": -9}}],
)
def test_a_stage_that_needs_the_whole_recording_is_refused(tmp_path, stage):
    archive = Archive(tmp_path, [0], stages=["abs", stage])
    archive.bring(0)
    said = framepipe("run", archive.config, "--watch", status=2).stderr
    assert (stage if isinstance(stage, str) else next(iter(stage))) in said.replace(str(tmp_path), "")
    assert not (tmp_path / "out").exists()


def test_bad_vectors_are_not_judged_on_an_endless_recording(tmp_path):
    archive = Archive(tmp_path, [0], [EVENTS], ["bad_vectors"])
    archive.bring(0)
    assert "bad_vectors needs" in framepipe("run", archive.config, "--watch", status=2, timeout=20).stderr


@pytest.mark.parametrize(
    ("path", "flags", "cause"),
    [
        ("all.h5", ["--watch"], "{stem}"),
        ("raw/out/{stem}-low.h5", ["--watch"], "new input"),
        ("out/", ["--watch", "--shard", "0/2"], "--shard"),
        ("out/", ["--idle", "1"], "--watch"),
        ("out/", ["--watch", "--idle", "3 m"], "seconds"),
    ],
)
def test_a_watch_that_cannot_work_says_why(tmp_path, path, flags, cause):
    archive = Archive(tmp_path, [0, 1], [{"path": path}], LOWPASS)
    archive.bring(0, 1)
    assert cause in framepipe("run", archive.config, *flags, status=2).stderr


@pytest.mark.parametrize("continuous", [True, False])
def test_resumes_at_once_make_each_output_once(tmp_path, continuous):
    archive = Archive(tmp_path, range(40), continuous=continuous)
    archive.bring(*range(40))
    shards = ["0/1", "0/2", "1/3", "1/2", "0/1"]
    reports = [tmp_path / f"{i}.json" for i in range(len(shards))]
    children = [archive.start("--resume", "--shard", shard, "--report", reports[i]) for i, shard in enumerate(shards)]
    assert [child.wait(60) for child in children] == [0] * 5
    entries = [entry for report in reports for entry in json.loads(report.read_text())["outputs"]]
    assert sum(entry["status"] == "written" for entry in entries) == 40
    archive.assert_equals_one_run()


def test_an_output_that_another_run_has_made_meanwhile_is_no_failure(tmp_path):
    archive = Archive(tmp_path, range(60))
    archive.bring(*range(60))
    child = archive.start("--resume")
    archive.wait_for("files/p000.h5")
    child.send_signal(signal.SIGSTOP)
    try:
        framepipe("run", archive.config, "--overwrite")  # Like a run on another machine, it takes no turn.
    finally:
        child.send_signal(signal.SIGCONT)
    assert child.wait(60) == 0
    archive.assert_equals_one_run()


def test_an_output_appears_although_its_new_folder_was_removed_meanwhile(tmp_path):
    array = random_array(1, 64, 8192)
    stream = subprocess.check_output(command("apply", write_file(tmp_path / "in.h5", array), "-", "-q"))
    child = subprocess.Popen(command("apply", "-", tmp_path / "new/out.h5", "abs", "-q"), stdin=subprocess.PIPE)
    child.stdin.write(stream[:-1000])
    child.stdin.flush()
    shutil.rmtree(tmp_path / "new")
    child.communicate(stream[-1000:], timeout=60)
    assert_close(read_output(tmp_path / "new/out.h5"), np.abs(array))


def test_the_operators_job_gives_its_three_products(tmp_path):
    for name in ("configs", "data/fibre-catalogue"):
        shutil.copytree(ROOT / name, tmp_path / name)
    framepipe("run", tmp_path / "configs/fibre-operator.yaml", "--watch", "--idle", 0)
    assert read_output(tmp_path / "out/slow/20250101T000000Z.h5").shape == (1, 24, 90)
    assert attributes(tmp_path / "out/stacks/20250101T000000Z.h5")["stacked"] == 9
    with (tmp_path / "out/catalogue/events_coincidence-20250101T000000Z.csv").open() as file:
        starts = [int(row["start"]) / 50 for row in csv.DictReader(file)]
    assert starts == pytest.approx([17, 58.9, 79], abs=0.5)


def test_the_overview_of_a_folder_has_the_stretches_and_what_parts_them(tmp_path):
    archive = Archive(tmp_path, [8, 9, 10, 13])
    archive.bring(8, 9, 10, 13)
    write_file(tmp_path / archive.name(14), random_array(1, 3, 4), 7000, [0, 1, 500, 501])
    write_file(tmp_path / archive.name(20), random_array(1, 5, 4), 7502)
    (tmp_path / archive.name(21)).write_text("no recording")
    found = info(tmp_path / "raw/**/*.h5")
    spans = [(each["start"][17:23], each["end"][17:23], each["files"]) for each in found["stretches"]]
    assert spans == [("04.000", "05.500", 3), ("06.500", "07.002", 2), ("07.500", "07.502", 1), ("07.502", "07.506", 1)]
    assert [gap["seconds"] for gap in found["gaps"]] == [pytest.approx(1), pytest.approx(0.498), None]
    assert len(found["failures"]) == 1
    assert framepipe("info", tmp_path / "raw/1").stdout.count("1000 Hz") == 3
