"""input.continuous: the outputs joined equal the result on the inputs joined, however the recording is cut."""

import json
import os
import resource

import h5py
import numpy as np
import pytest

from archives import Run, milliseconds_of, write_file
from support import (
    assert_close,
    attributes,
    framepipe,
    random_array,
    read_output,
    run_stages,
    write_config,
    write_recording,
)

TIME_MAJOR = ("sample", "vector")
FROM_FILES = {"start_time": {"attribute": "begin"}, "sample_rate": {"attribute": "rate"}}
LOWPASS = [{"lowpass": {"cutoff": 100}}]


def write_part(folder, number, array, axes=TIME_MAJOR, begin=0.0, rate=1000, **storage):
    path = write_recording(folder / f"raw/{number}.h5", array, axes, **storage)
    with h5py.File(path, "a") as file:
        file.attrs.update(begin=f"2024-05-01T00:00:{begin:012.9f}Z", rate=rate)
    return path


def write_parts(folder, array, cuts, axes=TIME_MAJOR, **storage):
    pieces = zip(np.split(array, cuts, axis=2), [0, *cuts], strict=True)
    return [write_part(folder, i, piece, axes, first / 1000, **storage) for i, (piece, first) in enumerate(pieces)]


def run(folder, stages, *flags, axes=TIME_MAJOR, keys=FROM_FILES, status=0):
    """Runs over raw/, and returns the messages and the report."""
    section = {"path": "raw", "axes": axes, "continuous": True, **keys}
    config = write_config(folder / "c.yaml", stages, input=section, output={"path": "out/", "sync": False})
    done = framepipe("run", config, "--report", folder / "report.json", *flags, status=status)
    report = folder / "report.json"
    return done.stderr, json.loads(report.read_text()) if report.exists() else None


def outputs(folder):
    return [read_output(path) for path in sorted((folder / "out").iterdir(), key=lambda path: int(path.stem))]


def in_one_piece(folder, array, stages):
    return run_stages(folder, array, stages, sample_rate=1000)


def with_status(report, status):
    return sorted(int(os.path.basename(o["input"])[:-3]) for o in report["outputs"] if o["status"] == status)


def test_the_phase_runs_on_without_a_rate(tmp_path):
    write_parts(tmp_path, np.arange(14, dtype="f4").reshape(1, 1, 14), [7])
    run(tmp_path, [{"select": {"step": 3}}], keys={})
    assert [piece.ravel().tolist() for piece in outputs(tmp_path)] == [[0, 3, 6], [9, 12]]


def test_files_are_ordered_by_time_and_outputs_know_their_instant(tmp_path):
    array = random_array(1, 2, 20)
    write_part(tmp_path, 0, array[..., 10:], begin=0.0101)
    write_part(tmp_path, 1, array[..., :10])
    _, report = run(tmp_path, [{"select": {"step": 3}}])
    assert report["gaps"] == []
    assert_close(outputs(tmp_path)[0], array[..., 12::3])
    found = attributes(tmp_path / "out/0.h5")
    assert (found["start_time"], found["sample_start"]) == ("2024-05-01T00:00:00.010100000Z", pytest.approx(0.002))


def test_one_start_time_in_the_config_is_that_of_the_first_file(tmp_path):
    write_parts(tmp_path, random_array(1, 2, 30), [10])
    _, report = run(tmp_path, [], keys={"sample_rate": 10, "start_time": "2020-01-01"})
    found = attributes(tmp_path / "out/1.h5")
    assert (report["gaps"], found["start_time"][:10], found["sample_start"]) == ([], "2020-01-01", pytest.approx(1))


def test_a_file_that_holds_no_output_sample_has_no_output(tmp_path):
    array = random_array(1, 2, 40)
    write_parts(tmp_path, array, [11, 14])
    _, report = run(tmp_path, [{"select": {"step": 10}}])
    assert with_status(report, "empty") == [1]
    assert_close(np.concatenate(outputs(tmp_path), 2), array[..., ::10])


@pytest.mark.parametrize(
    ("second", "words", "seconds"),
    [
        ({"begin": 0.75}, "a gap of 0.25 s", 0.25),
        ({"begin": 0.499}, "an overlap of 0.001 s", -0.001),
        ({"rate": 500}, "the rate changes", None),
        ({"array": random_array(1, 4, 500)}, "vectors changes from 3 to 4", None),
        ({"array": random_array(1, 3, 500, dtype="f8")}, "from float32 to float64", None),
    ],
)
def test_nothing_is_filtered_across_a_break(tmp_path, second, words, seconds):
    first = random_array(1, 3, 500, seed=1)
    write_part(tmp_path, 0, first)
    write_part(tmp_path, 1, **{"array": random_array(1, 3, 500), "begin": 0.5, **second})
    assert words in run(tmp_path, LOWPASS, "-o", tmp_path / "one.h5", status=2)[0]
    messages, report = run(tmp_path, LOWPASS)
    assert words in messages and [gap["seconds"] for gap in report["gaps"]] == [pytest.approx(seconds)]
    assert_close(outputs(tmp_path)[0], in_one_piece(tmp_path, first, LOWPASS))


def test_an_unreadable_file_is_a_gap_even_without_times(tmp_path):
    array = random_array(1, 3, 1500)
    write_parts(tmp_path, array, [500, 1000])[1].write_text("no HDF5")
    _, report = run(tmp_path, LOWPASS, keys={"sample_rate": 1000}, status=1)
    assert (with_status(report, "written"), len(report["gaps"])) == ([0, 2], 1)
    assert_close(outputs(tmp_path)[1], in_one_piece(tmp_path, array[..., 1000:], LOWPASS))


def test_a_damaged_chunk_is_a_gap_even_without_times(tmp_path):
    array = random_array(1, 3, 7000)
    damaged = write_parts(tmp_path, array, list(range(1000, 7000, 1000)), fletcher32=True, chunks=(1000, 3))[3]
    with h5py.File(damaged) as file:
        offset = file["x"].id.get_chunk_info(0).byte_offset
    with open(damaged, "r+b") as file:
        file.seek(offset)
        file.write(b"damage")
    _, report = run(tmp_path, LOWPASS, status=1)
    assert with_status(report, "failed") == [3]
    assert_close(np.concatenate(outputs(tmp_path)[3:], 2), in_one_piece(tmp_path, array[..., 4000:], LOWPASS))


@pytest.mark.parametrize(
    ("stages", "remade"),
    [(["abs"], [3, 4]), (LOWPASS, [3, 4]), (["demean"], [0, 1, 2, 3, 4]), (["taper"], [0, 1, 2, 3, 4])],
)
def test_resume_after_growth_remakes_what_the_new_file_changes(tmp_path, stages, remade):
    array = random_array(1, 3, 5000)
    last = write_parts(tmp_path, array, [1000, 2000, 3000, 4000])[-1]
    last.rename(tmp_path / "later")
    run(tmp_path, stages, "--resume")
    (tmp_path / "later").rename(last)
    assert with_status(run(tmp_path, stages, "--resume")[1], "written") == remade
    assert with_status(run(tmp_path, stages, "--resume")[1], "written") == []
    assert_close(np.concatenate(outputs(tmp_path), 2), in_one_piece(tmp_path, array, stages))


def test_split_frames_go_by_their_first_sample(tmp_path):
    array, stages = random_array(1, 3, 1000), [{"select": {"start": 30}}, {"split": {"size": 100}}, "fft"]
    write_parts(tmp_path, array, [330, 631])
    run(tmp_path, stages)
    assert [len(piece) for piece in outputs(tmp_path)] == [3, 4, 2]
    assert_close(np.concatenate(outputs(tmp_path)), in_one_piece(tmp_path, array, stages))


@pytest.mark.parametrize("stage", ["fft", "stack", {"correlate": {"reference": 0, "max_lag": 5}}])
def test_a_chain_that_removes_time_needs_one_output(tmp_path, stage):
    array = random_array(1, 3, 600)
    write_parts(tmp_path, array, [250])
    assert "removes the time axis" in run(tmp_path, [stage], status=2)[0]
    run(tmp_path, [stage], "-o", tmp_path / "one.h5")
    assert_close(read_output(tmp_path / "one.h5"), in_one_piece(tmp_path, array, [stage]))


def test_tables_cover_the_whole_recording_under_shards_too(tmp_path):
    array = random_array(1, 3, 900)
    write_parts(tmp_path, array, [300, 600])
    for shard in ("1/2", "0/2"):
        run(tmp_path, ["stats"], "--shard", shard)
    assert_close(np.concatenate(outputs(tmp_path), 2), array)
    with h5py.File(tmp_path / "out/2.h5") as file:
        assert_close(file["stats/max"][()].ravel(), array.max(2).ravel())
    (tmp_path / "out/0.h5").unlink()
    run(tmp_path, ["stats"], "--resume")
    with h5py.File(tmp_path / "out/0.h5") as file:
        assert "stats" not in file


def test_more_files_than_stay_open(tmp_path):
    array, axes = random_array(1, 2, 1500), ("vector", "sample")
    write_parts(tmp_path, array, list(range(10, 1500, 10)), axes)
    run(tmp_path, LOWPASS, axes=axes)
    assert_close(np.concatenate(outputs(tmp_path), 2), in_one_piece(tmp_path, array, LOWPASS))


@pytest.mark.parametrize("stage", [LOWPASS[0], "demean", "envelope"], ids=["margin", "statistic", "whole line"])
def test_outputs_fill_in_turn_when_blocks_cut_across_vectors(tmp_path, stage):
    array, axes = random_array(1, 24, 15000), ("vector", "sample")
    write_parts(tmp_path, array, list(range(100, 15000, 100)), axes)
    source = {"path": "raw", "axes": axes, "continuous": True, **FROM_FILES}
    config = write_config(tmp_path / "c.yaml", [stage], input=source, output={"path": "out/", "sync": False})
    framepipe(
        "run", config, "--memory", "2M", preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_NOFILE, (160, 160))
    )
    assert_close(np.concatenate(outputs(tmp_path), 2), in_one_piece(tmp_path, array, [stage]))


def random_stage(rng):
    """Stages that keep the time axis and do not magnify rounding. Cut-offs suit any rate that a chain can reach."""
    window = int(rng.integers(2, 60))
    choices = [
        "demean",
        "detrend",
        "taper",
        "integrate",
        {"normalize": {"method": "rms"}},
        {"demean": {"along": "vector", "method": "median"}},
        {"demean": {"window": window}},
        {"noise": {"sigma": 0.1, "seed": window}},
        {"highpass": {"cutoff": 1, "zero_phase": bool(rng.integers(2))}},
        {"bandstop": {"low": 2, "high": 4, "order": 2}},
        {"fir": {"taps": rng.standard_normal(window * 3)}},
        {"decimate": {"factor": int(rng.integers(2, 4))}},
        {"resample": {"up": 2, "down": 3}},
        {"smooth": {"window": window, "method": str(rng.choice(["mean", "rms", "median"]))}},
        {"stack": {"size": 3}},
        {"select": {"start": window, "step": 2}},
        {"shift": {"by": window / 7}},
    ]
    return choices[rng.integers(len(choices))]


@pytest.mark.parametrize("seed", range(int(os.environ.get("CUT_TRIALS", 12))))
def test_random_chains_do_not_depend_on_memory_threads_files_or_shards(tmp_path, seed):
    rng = np.random.default_rng(seed)
    stages = [random_stage(rng) for _ in range(rng.integers(1, 5))]
    array = random_array(int(rng.integers(1, 3)), int(rng.integers(4, 20)), int(rng.integers(9000, 50000)), seed=seed)
    axes = [str(role) for role in rng.permutation(["frame", "vector", "sample"])]
    cuts = sorted(int(cut) for cut in rng.choice(np.arange(1, array.shape[2]), rng.integers(1, 6), replace=False))
    write_parts(tmp_path, array, cuts, axes, compression="gzip" if seed % 4 == 3 else None)
    shards = int(rng.integers(1, 4))
    for shard in range(shards):
        limits = ["--memory", f"{rng.choice([4, 6, 12, 200])}M", "--threads", rng.integers(1, 5)]
        run(tmp_path, stages, "--shard", f"{shard}/{shards}", *limits, axes=axes)
    # Each of up to four stages is within 2e-5 on either side.
    assert_close(np.concatenate(outputs(tmp_path), 2), in_one_piece(tmp_path, array, stages), 1e-4)


@pytest.mark.parametrize("after", [[], ["fft", "abs"]])
def test_split_outputs_start_at_their_first_frame(tmp_path, after):
    write_parts(tmp_path, random_array(1, 2, 60), [20, 40])
    run(tmp_path, [{"split": {"size": 15}}, *after])
    for number, millisecond in enumerate([0, 30, 45]):
        about = attributes(tmp_path / f"out/{number}.h5")
        assert about["start_time"] == f"2024-05-01T00:00:00.{millisecond:03}000000Z"
        assert (about["sample_start"], about["frame_start"]) == (0, 0)


def write_uneven(folder, array, milliseconds, length):
    for first in range(0, len(milliseconds), length):
        own = milliseconds[first : first + length]
        begin = own[0] // 1
        path = write_file(folder / f"raw/p{first // length}.h5", array[..., first : first + length], begin)
        with h5py.File(path, "a") as file:
            del file["data"].attrs["sample_step"]
            file.create_dataset("sample", data=(own - begin) / 1000).attrs["uneven"] = 1


def test_uneven_stamps_beyond_the_memory_come_out_as_they_were(tmp_path):
    times = np.cumsum(np.random.default_rng(0).uniform(0.5, 1.5, 90_000))
    write_uneven(tmp_path, random_array(1, 1, len(times)), times, 15_000)
    Run(tmp_path, [{"select": {"start": 5, "step": 3}}], "--memory", "1M", to="all.h5")
    assert milliseconds_of(tmp_path / "all.h5") == pytest.approx(times[5::3], abs=1e-6)


@pytest.mark.parametrize(("step", "every"), [(130, None), (130, 400_000), (7000, None), (7000, 400_000)])
def test_regridded_stamps_go_to_the_outputs_that_hold_their_instants(tmp_path, step, every):
    times = np.cumsum(np.random.default_rng(0).uniform(100, 300, 600) * np.linspace(5, 15, 600))
    array = random_array(1, 2, len(times))
    write_uneven(tmp_path, array, times, 200)
    Run(tmp_path, [{"regrid": {"step": f"{step} ms"}}], *(["--set", f"output.every={every} ms"] if every else []))
    grid = np.arange(times[0], times[-1], step)
    cuts = np.searchsorted(grid, np.arange(every, times[-1], every) if every else times[200::200])
    for path, own in zip(sorted((tmp_path / "out").iterdir()), np.split(grid, cuts), strict=True):
        np.testing.assert_allclose(milliseconds_of(path), own, rtol=0, atol=1e-5)
        assert_close(read_output(path), np.array([[np.interp(own, times, line) for line in array[0]]]))
