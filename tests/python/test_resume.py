"""--resume never replaces an output by one made from less, and never takes a stale one for current."""

import json
import os
import shutil

import h5py
import numpy as np
import pytest

from archives import LOWPASS, Run, as_one_line, joined, milliseconds_of, outputs, write_archive, write_file
from support import assert_close, attributes, framepipe, random_array, read_output, write_dataset

SHRINK = [*LOWPASS, {"decimate": {"factor": 10}}]
LENGTH = 1003


def contents(folder):
    return {path.name: path.read_bytes() for path in outputs(folder)}


def held_back(paths):
    """Takes files out of the archive, and returns the function that brings them back."""
    for path in paths:
        path.rename(path.with_suffix(".later"))
    return lambda: [path.with_suffix(".later").rename(path) for path in paths]


def as_from_the_first_version(folder):
    for path in outputs(folder):
        with h5py.File(path, "a") as file:
            file.attrs["framepipe_fingerprint"] = "0123456789abcdef"


@pytest.mark.parametrize("dated", [True, False], ids=["dated", "undated"])
@pytest.mark.parametrize(
    ("stages", "along"),
    [
        (SHRINK, 2),
        ([{"resample": {"up": 3, "down": 7}}], 2),
        ([{"select": {"start": 30}}, {"noise": {"sigma": 1}}, {"demodulate": {"frequency": 33.3}}], 2),
        ([{"decimate": {"factor": 2}}, {"split": {"size": 70, "overlap": 9}}], 0),
    ],
    ids=["decimate", "resample", "positions", "split"],
)
def test_an_archive_that_grows_while_its_oldest_files_go(tmp_path, stages, along, dated):
    array = random_array(1, 2, 6 * LENGTH)
    paths = write_archive(tmp_path, array, LENGTH, dated)
    arrivals = [held_back([path]) for path in paths[3:]]
    Run(tmp_path, stages, "--resume")
    for oldest, arrive in enumerate(arrivals):
        paths[oldest].unlink()
        assert Run(tmp_path, stages, "--resume").stems("written") == []
        arrive()
        assert "warning" not in Run(tmp_path, stages, "--resume").said
    assert_close(joined(tmp_path, along), as_one_line(tmp_path, array, stages), 1e-4)


@pytest.mark.parametrize("dated", [True, False], ids=["dated", "undated"])
@pytest.mark.parametrize("dtype", ["f4", "i2"])
def test_new_outputs_continue_the_grid_when_every_input_is_gone(tmp_path, dtype, dated):
    array = (100 * random_array(1, 2, 4 * LENGTH)).astype(dtype)
    paths = write_archive(tmp_path, array, LENGTH, dated)
    arrive = held_back(paths[3:])
    Run(tmp_path, SHRINK, "--resume")
    before = contents(tmp_path)
    for path in paths[:3]:
        path.unlink()
    arrive()
    assert "are gone" in Run(tmp_path, SHRINK, "--resume").said
    assert before.items() < contents(tmp_path).items()
    got, want = joined(tmp_path), as_one_line(tmp_path, array, SHRINK)
    assert got.shape == want.shape and np.isfinite(got).all()
    assert_close(got[..., 330:], want[..., 330:])
    assert attributes(tmp_path / "out/p3.h5")["sample_start"] == pytest.approx(0.001 if dated else 3.01)
    assert Run(tmp_path, SHRINK, "--resume").stems("written") == []


def test_undated_files_after_a_break_do_not_continue_a_deleted_one(tmp_path):
    paths = write_archive(tmp_path, random_array(1, 2, 2 * LENGTH), LENGTH, dated=False)
    Run(tmp_path, SHRINK, "--resume")
    paths[0].unlink()
    other = random_array(1, 3, LENGTH)
    write_file(tmp_path / "raw/p2.h5", other)
    Run(tmp_path, SHRINK, "--resume")
    assert_close(read_output(tmp_path / "out/p2.h5"), as_one_line(tmp_path, other, SHRINK))


def test_a_whole_line_stage_goes_on_with_the_inputs_that_are_left(tmp_path):
    array = random_array(1, 2, 4 * LENGTH) + 5
    paths = write_archive(tmp_path, array, LENGTH)
    arrive = held_back(paths[3:])
    Run(tmp_path, ["demean"], "--resume")
    paths[0].unlink()
    arrive()
    run = Run(tmp_path, ["demean"], "--resume")
    assert run.stems("written") == ["p3"] and "keeping" in run.said
    left = array[..., LENGTH:]
    assert_close(read_output(tmp_path / "out/p3.h5"), (left - left.mean(2, keepdims=True))[..., -LENGTH:])


@pytest.mark.parametrize("dated", [True, False], ids=["dated", "undated"])
@pytest.mark.parametrize("gone", [[2], [4], [0, 1, 2, 3]], ids=["middle", "newest", "all but one"])
def test_outputs_outlive_any_of_their_inputs(tmp_path, gone, dated):
    paths = write_archive(tmp_path, random_array(1, 2, 5 * LENGTH), LENGTH, dated)
    Run(tmp_path, SHRINK, "--resume")
    before = contents(tmp_path)
    for place in gone:
        paths[place].unlink()
    Run(tmp_path, SHRINK, "--resume")
    assert contents(tmp_path) == before


def test_other_stages_cannot_remake_what_needs_a_deleted_input(tmp_path):
    array, stages = random_array(1, 2, 3 * LENGTH), [{"lowpass": {"cutoff": 200}}]
    paths = write_archive(tmp_path, array, LENGTH)
    Run(tmp_path, LOWPASS, "--resume")
    before = contents(tmp_path)
    paths[0].unlink()
    run = Run(tmp_path, stages, "--resume", status=1)
    assert (run.stems("failed"), run.stems("written")) == (["p1"], ["p2"]) and "--overwrite" in run.said
    assert contents(tmp_path)["p1.h5"] == before["p1.h5"]
    assert Run(tmp_path, ["abs"], "--resume").stems("written") == ["p1", "p2"]


def test_one_output_is_not_remade_from_fewer_inputs(tmp_path):
    paths = write_archive(tmp_path, random_array(1, 2, 4 * LENGTH), LENGTH)
    arrive = held_back(paths[3:])
    Run(tmp_path, LOWPASS, "--resume", to="all.h5")
    before = (tmp_path / "all.h5").read_bytes()
    paths[0].unlink()
    Run(tmp_path, LOWPASS, "--resume", to="all.h5")
    arrive()
    Run(tmp_path, LOWPASS, "--resume", to="all.h5", status=1)
    assert (tmp_path / "all.h5").read_bytes() == before


@pytest.mark.parametrize(("gone", "remade"), [([], "0123"), ([0], "23"), ([3], "01")], ids=["none", "oldest", "newest"])
def test_outputs_of_the_first_version_are_remade_where_their_inputs_exist(tmp_path, gone, remade):
    array = random_array(1, 2, 4 * LENGTH)
    paths = write_archive(tmp_path, array, LENGTH)
    Run(tmp_path, SHRINK)
    as_from_the_first_version(tmp_path)
    for place in gone:
        paths[place].unlink()
    assert Run(tmp_path, SHRINK, "--resume").stems("written") == [f"p{i}" for i in remade]
    assert Run(tmp_path, SHRINK, "--resume").stems("written") == []
    assert_close(joined(tmp_path), as_one_line(tmp_path, array, SHRINK))
    assert np.concatenate([milliseconds_of(path) for path in outputs(tmp_path)]) == pytest.approx(
        np.arange(0, 4012, 10)
    )


@pytest.mark.parametrize(
    ("stages", "along"),
    [
        (["taper", {"split": {"size": 100}}], 0),
        ([{"split": {"size": 100}}, {"time_gain": {"db": 20, "along": "frame"}}], 0),
        ([{"select": {"stop": -1990}}, *LOWPASS], 2),
        ([{"select": {"start": -3500}}, *LOWPASS], 2),
    ],
)
def test_results_that_depend_on_the_length_are_remade_as_it_grows(tmp_path, stages, along):
    array = random_array(1, 2, 5000)
    arrive = held_back(write_archive(tmp_path, array, 1000)[4:])
    Run(tmp_path, stages, "--resume")
    arrive()
    Run(tmp_path, stages, "--resume")
    assert_close(joined(tmp_path, along), as_one_line(tmp_path, array, stages))


def test_a_taper_of_each_frame_leaves_old_outputs_current(tmp_path):
    stages = [{"split": {"size": 100}}, "taper"]
    arrive = held_back(write_archive(tmp_path, random_array(1, 2, 4000), 1000)[3:])
    Run(tmp_path, stages, "--resume")
    arrive()
    assert Run(tmp_path, stages, "--resume").stems("current") == ["p0", "p1"]


def test_outputs_that_other_stages_no_longer_have_go_with_their_pictures(tmp_path):
    write_archive(tmp_path, random_array(1, 2, 300), 100)
    flags = ["--resume", "--set", "output.plot=true"]
    Run(tmp_path, ["abs"], *flags)
    Run(tmp_path, [{"select": {"stop": 150}}], *flags)
    assert sorted(os.listdir(tmp_path / "out")) == ["p0.h5", "p0.png", "p1.h5", "p1.png"]
    os.utime(tmp_path / "out/p0.png", (1, 1))
    drawn = (tmp_path / "out/p1.png").stat().st_mtime_ns
    Run(tmp_path, [{"select": {"stop": 150}}], *flags)
    assert (tmp_path / "out/p0.png").stat().st_mtime > 1 and (tmp_path / "out/p1.png").stat().st_mtime_ns == drawn


def test_another_input_of_the_same_name_stops_but_a_copied_project_does_not(tmp_path):
    for day in (0, 1):
        write_file(tmp_path / f"one/day{day}/r \xe9%.h5", random_array(1, 2, 50), 1000 * day)

    def resume(project, day, status=0):
        return framepipe("apply", f"day{day}", "out/", "--resume", cwd=tmp_path / project, status=status).stderr

    resume("one", 0)
    assert "day0" in resume("one", 1, status=1)
    shutil.copytree(tmp_path / "one", tmp_path / "two")
    assert "up to date" in resume("two", 0)
    shutil.rmtree(tmp_path / "one/day0")
    assert "another input" in resume("one", 1, status=1)


def test_an_option_behind_a_link_counts(tmp_path):
    path = write_file(tmp_path / "raw/p0.h5", random_array(1, 2, 50))
    with h5py.File(path, "a") as file:
        file["g"] = h5py.ExternalLink(write_dataset(tmp_path / "side.h5", 2.0), "x")
    stages = [{"gain": {"factor": {"dataset": "g"}}}]
    Run(tmp_path, stages, "--resume")
    os.utime(tmp_path / "side.h5", (1, 1))
    assert Run(tmp_path, stages, "--resume").stems("written") == ["p0"]


def test_no_failure_leaves_the_report_of_a_success(tmp_path):
    write_archive(tmp_path, random_array(1, 2, 200), 100)
    for stages, inputs, status in [(["no such stage"], [], 2), ([], [tmp_path / "none*.h5"], 1)]:
        Run(tmp_path, [], "--resume")
        Run(tmp_path, stages, *inputs, status=status)
        assert len(json.loads((tmp_path / "report.json").read_text())["failures"]) == 1


def test_a_gap_that_ends_in_a_new_file_is_filled_again(tmp_path):
    array, stages = random_array(1, 2, 5 * LENGTH), [{"fill": {"method": "linear"}}]
    array[0, 1, 500 : 4 * LENGTH + 9] = np.nan
    arrive = held_back(write_archive(tmp_path, array, LENGTH)[4:])
    Run(tmp_path, stages, "--resume")
    arrive()
    Run(tmp_path, stages, "--resume")
    assert_close(joined(tmp_path), as_one_line(tmp_path, array, stages))


def test_a_gap_that_began_in_a_deleted_file_stays_filled(tmp_path):
    array, stages = random_array(1, 2, 4 * LENGTH), [{"fill": {"method": "linear"}}]
    array[0, 1, LENGTH - 50 : LENGTH + 500] = np.nan
    paths = write_archive(tmp_path, array, LENGTH)
    arrive = held_back(paths[3:])
    Run(tmp_path, stages, "--resume")
    paths[0].unlink()
    arrive()
    Run(tmp_path, stages, "--resume")
    assert_close(joined(tmp_path), as_one_line(tmp_path, array, stages))
