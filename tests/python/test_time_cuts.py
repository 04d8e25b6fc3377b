"""Windows by time, gaps as missing values, and outputs that are cut by the clock."""

import h5py
import numpy as np
import pytest
from scipy import signal

from archives import EPOCH, LOWPASS, Run, milliseconds_of, write_archive, write_file
from support import assert_close, attributes, framepipe, random_array, read_output, run_stages, settings

NOISE = [{"split": {"size": 50}}, "power", {"stack": {"along": "frame"}}]


def instant(milliseconds):
    return f"{EPOCH + np.timedelta64(round(milliseconds * 1e6), 'ns')}Z"


def every(milliseconds):
    return settings("output", every=f"{milliseconds} ms")


def write_pieces(folder, array, pieces):
    """One file for each (begin, end), all of the same name."""
    return [write_file(folder / f"raw/{begin}/p.h5", array[..., begin:end], begin) for begin, end in pieces]


def run(folder, stages, *flags, **keys):
    return Run(folder, stages, *flags, **{"path": "raw/**/*.h5", "gaps": "missing", **keys})


def by_start(folder):
    """The outputs by the milliseconds in their names."""
    return {round(1000 * float(path.name[13:-4])): path for path in (folder / "out").iterdir()}


def stretches_of(pieces):
    spans = []
    for begin, end in sorted(pieces):
        if spans and begin <= spans[-1][1]:
            spans[-1][1] = max(end, spans[-1][1])
        else:
            spans.append([begin, end])
    return spans


def filtered_with_gaps(array, pieces, factor):
    """LOWPASS and decimate on each stretch, on the grid of the first, which begins at 0."""
    spans = stretches_of(pieces)
    result = np.full((*array.shape[:2], -(-spans[-1][1] // factor)), np.nan)
    for begin, end in spans:
        line = signal.sosfiltfilt(signal.butter(4, 100, fs=1000, output="sos"), array[..., begin:end])
        thin = signal.resample_poly(line[..., -begin % factor :], 1, factor, axis=2, padtype="edge")
        result[..., -(-begin // factor) :][..., : thin.shape[2]] = thin
    return result


@pytest.mark.parametrize("seed", range(4))
def test_arrivals_deletions_and_shards_end_in_the_joined_array(tmp_path, seed):
    rng = np.random.default_rng(seed)
    factor, interval = int(rng.integers(2, 8)), int(rng.integers(300, 900))
    pieces, begin = [], 0
    for _ in range(12):
        pieces.append((begin, begin + int(rng.integers(300, 500))))
        begin = pieces[-1][1] + int(rng.choice([0, 0, 0, -17, 41, 1500]))
    array, stages = random_array(1, 2, pieces[-1][1], seed=seed), [*LOWPASS, {"decimate": {"factor": factor}}]
    files = []
    for count in (5, 8, 10, 12):
        files += write_pieces(tmp_path, array, pieces[len(files) : count])
        for shard in ("0/2", "1/2") if count == 8 else ("0/1",):
            run(tmp_path, stages, "--resume", "--shard", shard, *every(interval))
        for path in files[: max(count - 6, 0)]:
            path.unlink(missing_ok=True)
    assert run(tmp_path, stages, "--resume", *every(interval)).stems("written") == []

    want = filtered_with_gaps(array, pieces, factor)
    times = factor * np.arange(want.shape[2])
    epoch = int(EPOCH.astype("datetime64[ms]").astype(int))
    numbers = (epoch + times) // interval
    held = np.unique(numbers[~np.isnan(want[0, 0])])
    outputs = sorted((tmp_path / "out").iterdir(), key=lambda path: milliseconds_of(path)[0])
    assert len(outputs) == len(held)
    for path, number in zip(outputs, held, strict=True):
        assert_close(read_output(path), want[..., numbers == number])
        assert milliseconds_of(path) == pytest.approx(times[numbers == number], abs=1e-6)


def test_the_grid_goes_on_when_all_inputs_before_a_gap_are_gone(tmp_path):
    array, pieces = random_array(1, 2, 1500), [(0, 500), (1103, 1500)]
    stages = [*LOWPASS, {"decimate": {"factor": 7}}]
    for piece in pieces:
        (path,) = write_pieces(tmp_path, array, [piece])
        run(tmp_path, stages, "--resume", *every(1000))
        path.unlink()
    assert_close(read_output(by_start(tmp_path)[1000]), filtered_with_gaps(array, pieces, 7)[..., 143:])


@pytest.mark.parametrize("flags", [[], every(95)], ids=["by input", "by the clock"])
def test_overlapped_samples_stay_out_when_the_earlier_file_is_gone(tmp_path, flags):
    array = random_array(1, 2, 300)
    first, *_ = write_pieces(tmp_path, array, [(0, 100), (80, 200), (180, 300)])
    run(tmp_path, [], "--resume", *flags, to="out/{time}.h5")
    first.unlink()
    assert run(tmp_path, [], "--resume", *flags, to="out/{time}.h5").stems("written") == []
    assert sum(read_output(path).shape[2] for path in (tmp_path / "out").iterdir()) == 300


def test_coordinates_count_from_the_first_file_when_that_is_gone(tmp_path):
    first, _ = write_pieces(tmp_path, random_array(1, 2, 400), [(0, 100), (200, 400)])
    arguments = [{"select": {"to": "0.25 s"}}], "--resume"
    run(tmp_path, *arguments, gaps="break", to="out/{time}.h5")
    first.unlink()
    assert run(tmp_path, *arguments, gaps="break", to="out/{time}.h5").stems("current") == ["p"]


def test_files_go_to_the_nearest_sample_and_the_earlier_wins(tmp_path):
    array = random_array(1, 2, 400)
    for number, begin in enumerate([0, 150.4, 300.8, 351.2]):
        write_file(tmp_path / f"raw/p{number}.h5", array[..., 100 * number :][..., :100], begin)
    write_file(tmp_path / "raw/p9.h5", array[..., :20] + 1, 20)
    done = run(tmp_path, [], to="all.h5")
    want = np.full((1, 2, 451), np.nan)
    want[..., :100], want[..., 150:250], want[..., 301:401] = np.split(array[..., :300], 3, 2)
    want[..., 401:] = array[..., 350:]
    assert_close(read_output(tmp_path / "all.h5"), want)
    assert len(done.gaps) == 4 and milliseconds_of(tmp_path / "all.h5") == pytest.approx(np.arange(451))


@pytest.mark.parametrize(
    ("window", "points"),
    [
        ({"from": instant(150), "to": instant(450)}, slice(150, 450)),
        ({"from": "0.05 s", "to": "0.3501 s", "step": 7}, slice(50, 351, 7)),
        ({"start": 3, "stop": -10, "step": 4}, slice(3, -10, 4)),
    ],
)
def test_select_counts_through_gaps(tmp_path, window, points):
    array = random_array(1, 2, 600)
    write_pieces(tmp_path, array, [(0, 100), (200, 400), (500, 600)])
    array[..., 100:200] = array[..., 400:500] = np.nan
    run(tmp_path, [{"select": window}], to="all.h5")
    assert_close(read_output(tmp_path / "all.h5"), array[..., points])
    assert milliseconds_of(tmp_path / "all.h5") == pytest.approx(np.arange(600)[points])


def test_a_gap_of_years_costs_nothing(tmp_path):
    array = random_array(1, 2, 200)
    write_file(tmp_path / "raw/a.h5", array[..., :100], 0)
    write_file(tmp_path / "raw/b.h5", array[..., 100:], 3e11)
    run(tmp_path, ["taper", *NOISE], "--memory", "8M", to="stack.h5")
    assert attributes(tmp_path / "stack.h5")["stacked"] == 4
    run(tmp_path, [], *every(100))
    assert len(list((tmp_path / "out").iterdir())) == 2


def test_a_window_goes_by_each_files_clock_and_reads_no_other(tmp_path):
    array = random_array(1, 2, 1000)
    for number in [*range(8), 9]:
        write_file(tmp_path / f"raw/p{number}.h5", array[..., 100 * number :][..., :100], 100.4 * number)
    with h5py.File(tmp_path / "raw/p1.h5", "a") as file:
        kept = dict(file.pop("data").attrs)
        file.create_dataset("data", (100, 2), "f4", external=[(tmp_path / "raw/p1.bin", 0, 800)]).attrs.update(kept)
    (tmp_path / "raw/p1.bin").write_bytes(np.full(200, np.nan, "f4").tobytes())
    window = [{"select": {"from": instant(512), "to": "0.6224 s"}}]
    assert run(tmp_path, window, to="cut.h5", gaps="break").report["missing_values"] == 0
    assert_close(read_output(tmp_path / "cut.h5"), array[..., 510:620])
    assert milliseconds_of(tmp_path / "cut.h5")[0] == pytest.approx(512)
    assert run(tmp_path, window, gaps="break").stems("written") == ["p5", "p6"]
    said = run(tmp_path, [{"select": {"from": instant(2000)}}], status=2, gaps="break", to="none/").said
    assert instant(0) in said and instant(1003.6) in said


def test_windows_along_other_axes(tmp_path):
    array = random_array(1, 5, 100)
    write_file(tmp_path / "raw/p.h5", array, 0, positions=[4, 1, 9, 2, 3])
    frames = [{"split": {"size": 10}}, {"select": {"along": "frame", "from": instant(20), "to": "50 ms"}}]
    run(tmp_path, [*frames, {"select": {"along": "vector", "from": 2, "to": 9}}], to="cut.h5")
    assert_close(read_output(tmp_path / "cut.h5"), np.stack(np.split(array[0, [0, 3, 4], 20:50], 3, 1)))
    band = run_stages(tmp_path, array, ["fft", {"select": {"from": "30 Hz", "to": "0.06 kHz"}}], sample_rate=1000)
    assert_close(band, np.fft.rfft(array)[..., 3:6])


@pytest.mark.parametrize("head", [[], ["demean"]])
def test_one_stack_per_interval_across_gaps(tmp_path, head):
    array, pieces = random_array(1, 2, 2000), [(0, 300), (300, 620), (710, 2000)]
    array[0, 1, 805] = np.nan
    write_pieces(tmp_path, array, pieces)
    run(tmp_path, [*head, *NOISE], *every(400 if head else 500))
    for begin, end in stretches_of(pieces) if head else []:
        array[..., begin:end] -= np.nanmean(array[..., begin:end], 2, keepdims=True)
    frames = np.stack(np.split(array[0] ** 2, 40, 1))
    outputs = by_start(tmp_path)
    assert len(outputs) == (5 if head else 4)
    for start, path in outputs.items():
        own = [i for i in range(start // 50, start // 50 + 40 // len(outputs)) if not 12 <= i < 15]
        assert_close(read_output(path), np.nanmean(frames[own], 0, keepdims=True))
        assert attributes(path)["stacked"] == len(own)


def test_a_spectrum_across_a_gap_is_that_of_the_array_with_missing_values(tmp_path):
    array, stages = random_array(1, 2, 1000), [{"psd": {"size": 64}}]
    write_pieces(tmp_path, array, [(0, 400), (555, 1000)])
    run(tmp_path, stages, to="all.h5")
    array[..., 400:555] = np.nan
    assert_close(read_output(tmp_path / "all.h5"), run_stages(tmp_path, array, stages, sample_rate=1000))


def test_every_refusal_to_cross_a_gap_names_the_key(tmp_path):
    write_pieces(tmp_path, random_array(1, 2, 900), [(0, 200), (200, 400), (450, 900)])
    for stages, to in ([], "all.h5"), (NOISE, "all.h5"), (NOISE, "out/{time}.h5"):
        assert "input.gaps: missing" in run(tmp_path, stages, gaps="break", to=to, status=1 if "{" in to else 2).said
    assert "input.gaps: missing" in run(tmp_path, [], *every(300), gaps="break", to="cut/", status=1).said
    assert len(list((tmp_path / "cut").iterdir())) == 2


def test_a_restart_with_other_vectors_begins_a_file_of_its_own(tmp_path):
    first = write_file(tmp_path / "raw/a.h5", random_array(1, 2, 300), 0)
    write_file(tmp_path / "raw/b.h5", random_array(1, 3, 900), 350)
    run(tmp_path, [], "--resume", *every(1000))
    shapes = {start: read_output(path).shape[1:] for start, path in by_start(tmp_path).items()}
    assert shapes == {0: (2, 300), 350: (3, 650), 1000: (3, 250)}
    first.unlink()
    assert run(tmp_path, [], "--resume", *every(1000)).stems("current") == ["b", "b"]


def test_outputs_named_by_their_first_sample_follow_a_late_file(tmp_path):
    array, stages = random_array(1, 2, 300), [{"decimate": {"factor": 7}}]
    first, *_ = write_archive(tmp_path, array, 100)
    late = first.rename(tmp_path / "late.h5")
    run(tmp_path, stages, "--resume", to="out/{time}.h5")
    assert sorted(by_start(tmp_path)) == [100, 205]
    late.rename(first)
    run(tmp_path, stages, "--resume", to="out/{time}.h5")
    assert sorted(by_start(tmp_path)) == [0, 105, 203]
    first.unlink()
    assert run(tmp_path, stages, "--resume", to="out/{time}.h5").stems("current") == ["p1", "p2"]


@pytest.mark.parametrize("gaps", ["break", "missing"])
def test_aligned_decimation_shares_the_clocks_grid(tmp_path, gaps):
    array = random_array(1, 2, 500)
    write_file(tmp_path / "raw/a.h5", array[..., :200], 3.4)
    write_file(tmp_path / "raw/b.h5", array[..., 200:], 1016.4)
    run(tmp_path, [{"decimate": {"factor": 10, "align": True}}], gaps=gaps)
    for name, line, first in ("a", array[..., 7:200], 10.4), ("b", array[..., 204:], 1020.4):
        want = signal.resample_poly(line, 1, 10, axis=2, padtype="edge")
        assert_close(read_output(tmp_path / f"out/{name}.h5"), want)
        assert milliseconds_of(tmp_path / f"out/{name}.h5")[0] == pytest.approx(first)


def test_frames_around_instants_across_a_gap(tmp_path):
    array, events = random_array(1, 2, 600), [590, 95, 150, 300]
    write_pieces(tmp_path, array, [(0, 100), (200, 600)])
    (tmp_path / "picks.csv").write_text("time,size\n" + "".join(f"{instant(event + 0.3)},1\n" for event in events))
    split = {"at": {"file": "picks.csv", "column": "time"}, "before": "10 ms", "size": 30}
    run(tmp_path, [{"split": split}], to="all.h5")
    padded = np.pad(array[0], [(0, 0), (0, 30)], constant_values=np.nan)
    padded[:, 100:200] = np.nan
    assert_close(read_output(tmp_path / "all.h5"), np.stack([padded[:, at - 10 : at + 20] for at in events]))
    assert milliseconds_of(tmp_path / "all.h5", "frame") == pytest.approx(np.array(events) - 10)
    outside = [{"split": {"at": ["0.3 s", "7 s"], "size": 30}}]
    said = run(tmp_path, outside, to="none.h5", status=2).said
    assert "1 of the 2 events" in said and "7 s" in said and "0.599 s" in said


def test_what_the_clock_needs_is_asked_for(tmp_path):
    files = write_archive(tmp_path, random_array(1, 2, 200), 100, dated=False)
    assert "input.start_time" in run(tmp_path, [], *every(50), status=2).said
    assert "{time}" in run(tmp_path, [], *every(50), to="all.h5", status=2).said
    assert "input.start_time" in framepipe("apply", files[0], "-", "select", f"to={instant(5)}", status=2).stderr
    run(tmp_path, [], *every(150), start_time=instant(100))
    assert {start: read_output(path).shape[2] for start, path in by_start(tmp_path).items()} == {0: 50, 150: 150}
