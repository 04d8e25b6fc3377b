"""Which files of a continuous recording follow each other: strays, clocks, channels and options."""

import os
import shutil

import h5py
import numpy as np
import pytest

from archives import LOWPASS, Run, as_one_line, joined, milliseconds_of, side_by_side, write_archive, write_file
from support import assert_close, random_array, read_output

ARRAY = random_array(1, 3, 2000)


def without(path, *names):
    with h5py.File(path, "a") as file:
        for name in names:
            del file["data"].attrs[name]


@pytest.mark.parametrize("dated", [True, False], ids=["dated", "undated"])
@pytest.mark.parametrize("name", ["latest.h5", "a.h5", "p1 (copy).h5"])
@pytest.mark.parametrize("make", [shutil.copy, os.link, os.symlink])
def test_a_copy_or_a_link_is_set_aside(tmp_path, make, name, dated):
    make(write_archive(tmp_path, ARRAY, 500, dated)[1], tmp_path / "raw" / name)
    run = Run(tmp_path, LOWPASS)
    assert f"{name} is a" in run.said and run.stems("written") == ["p0", "p1", "p2", "p3"]
    assert_close(joined(tmp_path), as_one_line(tmp_path, ARRAY, LOWPASS))


def test_an_undated_copy_with_a_usual_name_is_set_aside(tmp_path):
    shutil.copy(write_archive(tmp_path, ARRAY, 500, dated=False)[1], tmp_path / "raw/p11.h5")
    assert "p11.h5 is a copy" in Run(tmp_path, LOWPASS).said
    assert_close(joined(tmp_path), as_one_line(tmp_path, ARRAY, LOWPASS))


def test_two_silent_files_are_no_copies(tmp_path):
    array = ARRAY * (np.arange(2000) < 1000).astype("f4")
    write_archive(tmp_path, array, 500, dated=False)
    assert Run(tmp_path, LOWPASS).stems("written") == ["p0", "p1", "p2", "p3"]


@pytest.mark.parametrize("name", ["p1_part.h5", "p2 (copy).h5"])
def test_an_unfinished_copy_leaves_undated_files_joined(tmp_path, name):
    original = write_archive(tmp_path, ARRAY, 500, dated=False)[1]
    original.with_name(name).write_bytes(original.read_bytes()[:3000])
    assert Run(tmp_path, LOWPASS, status=1).gaps == []
    assert_close(joined(tmp_path), as_one_line(tmp_path, ARRAY, LOWPASS))


def test_undated_files_that_are_all_equal_are_no_copies(tmp_path):
    write_archive(tmp_path, np.ones((1, 2, 300), "f4"), 100, dated=False)
    assert Run(tmp_path, ["integrate"]).stems("written") == ["p0", "p1", "p2"]


@pytest.mark.parametrize(
    ("name", "array", "begin"),
    [
        ("p1 short.h5", ARRAY[..., 500:700], 500),
        ("excerpt.h5", ARRAY[..., 600:1200], 600),
        ("p1 other.h5", ARRAY[:, :2, :500], 500),
        ("p1 undated.h5", ARRAY[..., :77], None),
    ],
)
def test_a_stray_recording_leaves_the_others_joined(tmp_path, name, array, begin):
    write_archive(tmp_path, ARRAY, 500)
    write_file(tmp_path / "raw" / name, array, begin)
    assert len(Run(tmp_path, LOWPASS).gaps) == 1
    assert_close(joined(tmp_path), as_one_line(tmp_path, ARRAY, LOWPASS))
    assert_close(read_output(tmp_path / "out" / name), as_one_line(tmp_path, array, LOWPASS))


@pytest.mark.parametrize(("name", "array", "begin"), [("p1 b.h5", ARRAY[:, :2], None), ("p1 b.h5", ARRAY, 0)])
def test_a_stray_recording_among_undated_files(tmp_path, name, array, begin):
    write_archive(tmp_path, ARRAY, 500, dated=False)
    write_file(tmp_path / "raw" / name, array, begin)
    Run(tmp_path, LOWPASS)
    assert_close(joined(tmp_path), as_one_line(tmp_path, ARRAY, LOWPASS))


def test_an_undated_file_hides_no_gap_and_may_fill_one(tmp_path):
    for i, begin in enumerate([0, 3_600_000, None, 3_601_000]):
        write_file(tmp_path / f"raw/p{i}.h5", ARRAY[..., 500 * i : 500 * (i + 1)], begin)
    assert Run(tmp_path, LOWPASS).gaps == [pytest.approx(3599.5)]
    assert_close(joined(tmp_path), side_by_side(tmp_path, ARRAY, [500], LOWPASS))
    assert milliseconds_of(tmp_path / "out/p2.h5")[0] == pytest.approx(3_600_500)


@pytest.mark.parametrize("factor", [1, 5])
def test_drift_does_not_add_up_and_reads_back_as_no_gap(tmp_path, factor):
    stages = [{"decimate": {"factor": factor}}]
    for i in range(20):
        write_file(tmp_path / f"raw/p{i}.h5", ARRAY[..., 100 * i : 100 * (i + 1)], 100.4 * i)
    assert Run(tmp_path, stages, to="all.h5").gaps == []
    points = np.arange(0, 2000, factor)
    assert milliseconds_of(tmp_path / "all.h5") == pytest.approx(points + points // 100 * 0.4)
    assert Run(tmp_path, ["demean"], tmp_path / "all.h5", to="again.h5").gaps == []
    assert milliseconds_of(tmp_path / "again.h5") == pytest.approx(
        milliseconds_of(tmp_path / "all.h5"), abs=0.5 * factor
    )


def test_tolerance_tells_jitter_from_a_gap(tmp_path):
    for i, late in enumerate([0, 20, -5, 900]):
        write_file(tmp_path / f"raw/p{i}.h5", ARRAY[..., 500 * i : 500 * (i + 1)], 500 * i + late)
    assert "input.tolerance" in Run(tmp_path, LOWPASS, to="all.h5", status=2).said
    assert Run(tmp_path, LOWPASS, tolerance="30 ms").gaps == [pytest.approx(0.905)]
    assert_close(joined(tmp_path), side_by_side(tmp_path, ARRAY, [1500], LOWPASS))


@pytest.mark.parametrize(("after", "breaks"), [([0, 10, 500.001], 0), ([0, 12, 500], 1), ([0, 10, 900], 1)])
def test_channels_that_move_break_the_recording(tmp_path, after, breaks):
    write_file(tmp_path / "raw/p0.h5", ARRAY, 0, positions=[0, 10, 500])
    write_file(tmp_path / "raw/p1.h5", ARRAY, 2000, positions=after)
    assert len(Run(tmp_path, []).gaps) == breaks


def test_each_file_gets_its_own_options(tmp_path):
    for path, factor in zip(write_archive(tmp_path, ARRAY, 500), [2, 2, 3, 3], strict=True):
        with h5py.File(path, "a") as file:
            file.attrs["g"] = factor
    assert Run(tmp_path, [{"gain": {"factor": {"attribute": "g"}}}]).gaps == [None]
    assert_close(joined(tmp_path), ARRAY * np.repeat([2, 3], 1000))


@pytest.mark.parametrize("cuts", [[1], [4, 5], range(1, 9)], ids=["first", "middle", "all"])
def test_files_of_one_sample_take_their_rate_from_the_others(tmp_path, cuts):
    for i, own in enumerate(np.split(np.arange(9), cuts)):
        path = write_file(tmp_path / f"raw/p{i}.h5", ARRAY[..., own], own[0])
        if len(own) == 1:
            without(path, "sample_step")
    assert Run(tmp_path, LOWPASS).gaps == []
    assert_close(joined(tmp_path), as_one_line(tmp_path, ARRAY[..., :9], LOWPASS))


def test_uneven_stamps_hide_no_gap(tmp_path):
    stamps = np.cumsum(np.random.default_rng(0).uniform(0.2, 3, 300)) + 3_600_000 * (np.arange(300) >= 200)
    for i, own in enumerate(np.split(np.arange(300), 3)):
        path = write_file(tmp_path / f"raw/p{i}.h5", ARRAY[..., own], 0, stamps[own])
        without(path, "sample_step", "sample_start")
        with h5py.File(path, "a") as file:
            file["sample"].attrs["uneven"] = 1
    stages = [{"smooth": {"window": 9}}]
    assert Run(tmp_path, stages).gaps == [pytest.approx(3600, abs=0.01)]
    assert_close(joined(tmp_path), side_by_side(tmp_path, ARRAY[..., :300], [200], stages))
    assert milliseconds_of(tmp_path / "out/p1.h5") == pytest.approx(stamps[100:200])


def test_start_times_show_a_gap_without_a_rate(tmp_path):
    for i, begin in enumerate([0, 60_000, 3_600_000, 3_660_000]):
        without(write_file(tmp_path / f"raw/p{i}.h5", ARRAY[..., 500 * i : 500 * (i + 1)], begin), "sample_step")
    assert len(Run(tmp_path, ["demean"]).gaps) == 1
    assert_close(joined(tmp_path), side_by_side(tmp_path, ARRAY, [1000], ["demean"]))


def test_one_private_file_among_many_makes_private_what_depends_on_it(tmp_path):
    write_archive(tmp_path, ARRAY, 100)[11].chmod(0o600)
    Run(tmp_path, ["demean"])
    assert {path.stat().st_mode & 0o777 for path in (tmp_path / "out").iterdir()} == {0o600}
