"""Each side of a gap inside a file is a line of its own, and the output keeps the true times."""

import subprocess

import h5py
import numpy as np
import pytest

from archives import LOWPASS, Run, as_one_line, joined, milliseconds_of, outputs, side_by_side, write_file
from support import assert_close, command, framepipe, random_array, read_output

ARRAY = random_array(1, 3, 3000)
CUTS = [1003, 2200]
TIMES = np.arange(3000) + 60_000 * np.searchsorted(CUTS, np.arange(3000), "right")
SHRINK = [*LOWPASS, {"decimate": {"factor": 10}}]


def paused(folder, array=ARRAY, times=TIMES):
    return write_file(folder / "raw/p0.h5", array, 0, times)


def every(step, times=TIMES, cuts=CUTS):
    return np.concatenate([side[::step] for side in np.split(times, cuts)])


@pytest.mark.parametrize("flags", [[], ["--memory", "2M"], ["--set", "output.compression=gzip", "--verify"]])
def test_each_side_is_a_line_and_the_output_reads_back_with_its_gaps(tmp_path, flags):
    paused(tmp_path)
    assert Run(tmp_path, SHRINK, *flags, continuous=False).gaps == pytest.approx([60, 60])
    first = side_by_side(tmp_path, ARRAY, CUTS, SHRINK)
    assert_close(joined(tmp_path), first)
    assert milliseconds_of(tmp_path / "out/p0.h5") == pytest.approx(every(10))
    assert len(Run(tmp_path, ["demean"], tmp_path / "out/p0.h5", to="again.h5").gaps) == 2
    assert_close(read_output(tmp_path / "again.h5"), side_by_side(tmp_path, first, [101, 221], ["demean"]))


@pytest.mark.parametrize("shards", [1, 3])
def test_stretches_run_through_the_files_of_a_continuous_recording(tmp_path, shards):
    for i, own in enumerate(np.split(np.arange(3000), [600, 1500, 2500])):
        write_file(tmp_path / f"raw/p{i}.h5", ARRAY[..., own], TIMES[own[0]], TIMES[own] - TIMES[own[0]])
    for shard in range(shards):
        Run(tmp_path, SHRINK, "--shard", f"{shard}/{shards}")
    want = side_by_side(tmp_path, ARRAY, CUTS, SHRINK)
    assert_close(joined(tmp_path), want)
    assert np.concatenate([milliseconds_of(path) for path in outputs(tmp_path)]) == pytest.approx(every(10))
    (tmp_path / "out/p1.h5").unlink()
    (tmp_path / "raw/p0.h5").rename(tmp_path / "p0.h5")
    assert Run(tmp_path, SHRINK, "--resume").stems("written") == ["p1"]
    assert joined(tmp_path).shape == want.shape
    (tmp_path / "p0.h5").rename(tmp_path / "raw/p0.h5")
    Run(tmp_path, SHRINK, "--resume")
    assert_close(joined(tmp_path), want)
    Run(tmp_path, SHRINK, to="all.h5")
    assert_close(read_output(tmp_path / "all.h5"), want)
    assert milliseconds_of(tmp_path / "all.h5") == pytest.approx(every(10))


def test_no_frame_holds_a_gap(tmp_path):
    stages = [{"split": {"size": 900}}]
    paused(tmp_path)
    Run(tmp_path, stages)
    assert_close(joined(tmp_path), np.concatenate([ARRAY[..., :900], ARRAY[..., 1003:1903]]))
    assert milliseconds_of(tmp_path / "out/p0.h5", "frame") == pytest.approx(TIMES[[0, 1003]])


@pytest.mark.parametrize("stage", ["fft", "psd", "stack", {"correlate": {"reference": 0, "max_lag": 0}}])
def test_a_result_without_a_time_axis_cannot_keep_the_gap(tmp_path, stage):
    paused(tmp_path)
    assert "removes the time axis" in Run(tmp_path, [stage], status=2).said
    assert outputs(tmp_path) == []


@pytest.mark.parametrize("dtype", ["f4", "i2"])
@pytest.mark.parametrize("inside", [True, False], ids=["inside a file", "between files"])
def test_a_stretch_too_short_for_a_stage_is_missing(tmp_path, inside, dtype):
    array, stages = (100 * ARRAY).astype(dtype), [{"sta_lta": {"short": 20, "long": 900}}, {"stack": {"size": 7}}]
    for i, own in enumerate(np.split(np.arange(3000), [] if inside else CUTS)):
        write_file(tmp_path / f"raw/p{i}.h5", array[..., own], TIMES[own[0]], TIMES[own] - TIMES[own[0]])
    assert "too few" in Run(tmp_path, stages).said
    answered = side_by_side(tmp_path, array[..., :2200], CUTS[:1], stages)
    assert_close(joined(tmp_path), np.concatenate([answered, np.full((1, 3, 115), np.nan)], 2))
    assert "long" in Run(tmp_path, [{"sta_lta": {"short": 20, "long": 1500}}], "--overwrite", status=2).said


def test_tables_cover_all_sides_and_count_the_points_of_the_output(tmp_path):
    array = ARRAY.copy()
    array[0, 0, 1000:1006], array[0, 1, 2500], array[0, 2, :1003] = 9, 9, np.nan
    paused(tmp_path, array)
    Run(tmp_path, ["stats", {"stats": {"along": "vector", "name": "across"}}, {"detect": {"threshold": 8}}])
    with h5py.File(tmp_path / "out/p0.h5") as file:
        rows = np.transpose([file["events"][name][()] for name in ("vector", "start", "stop")])
        assert rows.tolist() == [[0, 1000, 1003], [0, 1003, 1006], [1, 2500, 2501]]
        for group, axis in (("stats", 2), ("across", 1)):
            assert_close(file[f"{group}/mean"][()], np.nanmean(array, axis, float))
            assert_close(file[f"{group}/rms"][()], np.sqrt(np.nanmean(array**2, axis, float)))
            assert_close(file[f"{group}/min"][()], np.nanmin(array, axis))
            assert_close(file[f"{group}/max"][()], np.nanmax(array, axis))
            assert np.array_equal(file[f"{group}/missing"][()], np.isnan(array).sum(axis))


@pytest.mark.parametrize("axes", ["sample,vector", "vector,sample"])
def test_a_pipe_carries_the_gaps(tmp_path, axes):
    with h5py.File(paused(tmp_path), "a") as file:
        if axes != "sample,vector":
            about = dict(file.pop("data").attrs) | {"axes": axes}
            file.create_dataset("data", data=ARRAY[0]).attrs.update(about)
    first = command("apply", tmp_path / "raw/p0.h5", "-", "stats", "lowpass", "cutoff=100")
    with subprocess.Popen(first, stdout=subprocess.PIPE) as upstream:
        framepipe("apply", "-", tmp_path / "piped.h5", "decimate", "factor=10", stdin=upstream.stdout)
    assert_close(read_output(tmp_path / "piped.h5"), side_by_side(tmp_path, ARRAY, CUTS, SHRINK))
    assert milliseconds_of(tmp_path / "piped.h5") == pytest.approx(every(10))
    with h5py.File(tmp_path / "piped.h5") as file:
        assert_close(file["stats/max"][()], ARRAY.max(2))


def test_a_jump_within_the_tolerance_is_no_gap(tmp_path):
    paused(tmp_path, times=np.arange(3000) + 7 * (np.arange(3000) >= 1000))
    assert Run(tmp_path, LOWPASS, tolerance="10 ms").gaps == []
    assert_close(joined(tmp_path), as_one_line(tmp_path, ARRAY, LOWPASS))


def test_uneven_stamps_are_cut_at_a_pause(tmp_path):
    times = np.cumsum(np.random.default_rng(0).uniform(0.1, 3, 3000)) + 3600 * np.searchsorted(
        CUTS, np.arange(3000), "right"
    )
    with h5py.File(tmp_path / "in.h5", "w") as file:
        file.update(x=ARRAY[0], time_s=times)
    want = np.concatenate([side - side.mean(2, keepdims=True) for side in np.split(ARRAY, CUTS, 2)], 2)
    for source, output in [("in.h5", "out.h5"), ("out.h5", "again.h5")]:
        assert "gap" in framepipe("apply", tmp_path / source, tmp_path / output, "demean").stderr
        assert_close(read_output(tmp_path / output), want)
        with h5py.File(tmp_path / output) as file:
            assert file["sample"][()] == pytest.approx(times)


@pytest.mark.parametrize("epoch", [0, 1.7e9])
@pytest.mark.parametrize("cuts", [[], [2000], [1000, 1500]])
def test_members_of_a_stack_that_is_joined_in_time(tmp_path, cuts, epoch):
    times = np.arange(3000) / 100 + 60 * np.searchsorted(cuts, np.arange(3000), "right")
    with h5py.File(tmp_path / "in.h5", "w") as file:
        for i, own in enumerate(np.split(np.arange(3000), 3)):
            file[f"block{i}/x"] = ARRAY[0].T[own]
            file[f"block{i}/time" if epoch else f"block{i}/time_s"] = epoch + times[own]
    keys = ["--set", "input.dataset=/block*/x", "--set", "input.axes=[sample,sample,vector]"]
    framepipe("apply", tmp_path / "in.h5", tmp_path / "out.h5", "demean", *keys)
    want = np.concatenate([side - side.mean(2, keepdims=True) for side in np.split(ARRAY, cuts, 2)], 2)
    assert_close(read_output(tmp_path / "out.h5"), want)
    with h5py.File(tmp_path / "out.h5") as file:
        assert file["sample"][()] == pytest.approx(times, abs=1e-5)
