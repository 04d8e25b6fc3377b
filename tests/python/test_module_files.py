"""The Python module on files."""

import os
import pickle

import h5py
import numpy as np
import pytest

from archives import EPOCH, write_file
from containers import counts, mala
from module_support import CHAIN, RATE, demeaned, expected, fp
from support import BACKEND, ROOT, assert_close, framepipe, info, random_array, read_output, write_dataset

FIBRE = ROOT / "data/fibre.h5"


@pytest.fixture
def archive(tmp_path):
    x = random_array(4, 12000)
    return x, [write_dataset(tmp_path / f"raw/p{i}.h5", part) for i, part in enumerate(np.split(x, 4, 1))]


def test_a_file_gives_what_the_command_gives(tmp_path):
    framepipe("apply", FIBRE, tmp_path / "command.h5", "demean", "decimate", "factor=5")
    lazy = fp.open(FIBRE).demean().decimate(5)
    with h5py.File(tmp_path / "command.h5") as file:
        assert_close(lazy.compute(backend=BACKEND), file["data"][()])
    report = lazy.save(tmp_path / "module.h5", compression="zstd", backend=BACKEND)
    assert (report["outputs"][0]["status"], report["backend"]) == ("written", BACKEND)
    assert_close(fp.open(tmp_path / "module.h5")[...], lazy[...])
    assert fp.open(FIBRE).info == info(FIBRE)
    saved = info(tmp_path / "command.h5")
    assert {key: value for key, value in lazy.info.items() if saved[key] != value}.keys() == {"history"}


def test_a_slice_reads_only_its_files(archive):
    x, paths = archive
    lazy = CHAIN(fp.open(paths, continuous=True, **RATE))
    paths[3].unlink()
    assert_close(lazy[1:3, 700:800], expected(x)[1:3, 700:800])
    for call in (lazy.compute, lazy.demean().compute, lambda: lazy.gain(factor={"dataset": "/x"})):
        with pytest.raises(fp.FileError, match="p3.h5"):
            call()


def test_a_recording_stays_what_it_was_opened_as(archive, tmp_path, monkeypatch):
    x, paths = archive
    monkeypatch.chdir(tmp_path)
    lazy = fp.open("raw/*.h5", continuous=True, **RATE)
    write_dataset(tmp_path / "raw/p4.h5", x)
    monkeypatch.chdir("/")
    sent = pickle.dumps(CHAIN(lazy))
    assert_close(pickle.loads(sent).compute(), expected(x))
    paths[3].unlink()
    write_dataset(paths[3], x[:, :100])
    for stale in (pickle.loads(sent), lazy.demean()):
        with pytest.raises(fp.FileError, match="changed.*open it again"):
            stale.compute()


def test_files_that_give_a_stage_other_values_are_not_joined(archive):
    x, paths = archive
    for i, path in enumerate(paths):
        write_dataset(path, np.array([2.0]), "same")
        write_dataset(path, np.array([float(i)]), "own")
    lazy = fp.open(paths, continuous=True, dataset="/x")
    assert_close(lazy.gain(factor={"dataset": "/same"}).compute(), 2 * x)
    with pytest.raises(fp.ConfigError):
        lazy.gain(factor={"dataset": "/own"})


@pytest.mark.parametrize("name", ["a [1]*.h5", "input.axes", "größe.h5", os.fsdecode(b"\xff.h5")])
def test_odd_names(tmp_path, name):
    x = random_array(2, 9)
    os.rename(write_dataset(tmp_path / "plain.h5", x), tmp_path / name)
    lazy = fp.open(tmp_path / name).demean()
    assert_close(lazy.compute(), demeaned(x))
    repr(lazy).encode()
    with pytest.raises(fp.FileError) as raised:
        fp.open(os.fsencode(tmp_path / "absent" / name))
    assert name in str(raised.value) or "\\xff" in str(raised.value)


def test_what_cannot_be_opened(archive, tmp_path):
    (tmp_path / "text.h5").write_text("no HDF5")
    for path in (tmp_path / "absent.h5", tmp_path / "*.nc", tmp_path / "text.h5"):
        with pytest.raises(fp.FileError, match=path.suffix):
            fp.open(path)
    for path in ([], "", "a\0b", 3, None, np.ones(3), "-"):
        with pytest.raises(fp.ConfigError):
            fp.open(path)
    with pytest.raises(fp.ConfigError, match="continuous=True"):
        fp.open(tmp_path / "raw")
    with pytest.raises(fp.FileError):
        fp.open(archive[1][0]).save(tmp_path / "text.h5/out.h5")


def test_a_continuous_recording_is_saved_without_seams_and_resumed(archive, tmp_path):
    x, paths = archive
    lazy = CHAIN(fp.open(paths, continuous=True, **RATE))
    lazy.save(tmp_path / "out/{stem}.h5", sync=False)
    assert_close(np.concatenate([read_output(tmp_path / f"out/p{i}.h5")[0] for i in range(4)], 1), expected(x))
    assert {each["status"] for each in lazy.save(tmp_path / "out", resume=True)["outputs"]} == {"current"}
    mapped = lazy.map(np.negative, margin={"sample": 0})
    for _ in range(2):
        assert {each["status"] for each in mapped.save(tmp_path / "out", resume=True)["outputs"]} == {"written"}


def test_a_batch_does_the_other_files_before_it_raises(archive, tmp_path):
    x, paths = archive
    paths[1].write_bytes(b"broken")
    with pytest.raises(fp.FileError, match="p1.h5.*1 of 4 failed") as raised:
        fp.Pipeline().demean().run(tmp_path / "raw", tmp_path / "out/{stem}.h5", dtype="float64", sync=False)
    assert [each["status"] for each in raised.value.report["outputs"]].count("written") == 3
    assert_close(read_output(tmp_path / "out/p3.h5")[0], demeaned(x[:, 9000:]))
    with pytest.raises(fp.ConfigError, match="sample_rate"):
        CHAIN.run([paths[0], paths[2]], tmp_path / "other/{stem}.h5")


def test_a_config_is_loaded_pickled_and_written(archive, tmp_path, monkeypatch):
    x, _ = archive
    write_dataset(tmp_path / "gains.h5", np.array([2.0]))
    stages = "[lowpass: {cutoff: 40}, select: {step: 4}, gain: {factor: {dataset: /x, file: gains.h5}}]"
    text = f"input: {{path: raw/p0.h5, sample_rate: 1 kHz}}\nstages: {stages}\noutput: {{path: made.h5}}\n"
    (tmp_path / "c.yaml").write_text(text)
    monkeypatch.chdir(tmp_path)
    sent = pickle.dumps(fp.Pipeline.load("c.yaml"))
    (tmp_path / "c.yaml").write_text("stages:\n  - lowpass: {cutof: 1}\n")
    monkeypatch.chdir("/")
    chain = pickle.loads(sent)
    assert_close(chain(x), 2 * expected(x))
    chain.run()
    assert_close(read_output(tmp_path / "made.h5")[0], 2 * expected(x[:, :3000]))
    with pytest.raises(fp.ConfigError, match="c.yaml:2:"):
        fp.Pipeline.load(tmp_path / "c.yaml")

    (tmp_path / "d.yaml").write_text(CHAIN.gain(factor=1 / 3).to_yaml())
    assert np.array_equal(fp.Pipeline.load(tmp_path / "d.yaml")(x, **RATE), CHAIN.gain(factor=1 / 3)(x, **RATE))


def test_a_file_of_the_same_shape_is_not_taken_for_the_one_that_was_opened(tmp_path):
    x, path = random_array(4, 100), tmp_path / "x.h5"
    fp.array(x).save(path)
    os.utime(path, (0, 0))
    doubled = fp.open(path).gain(factor=2)
    sent = pickle.dumps(doubled)
    doubled.save(path, overwrite=True)
    for again in (pickle.loads(sent).compute, lambda: doubled.save(path, overwrite=True)):
        with pytest.raises(fp.FileError, match="changed.*open it again"):
            again()
    assert_close(fp.open(path).compute(), 2 * x)


def test_a_gap_between_files_has_a_remedy_that_works(tmp_path):
    for name, start in (("a", "00:00:00"), ("b", "00:00:09")):
        fp.array(random_array(2, 1000), start_time=f"2024-01-01T{start}", **RATE).save(tmp_path / f"{name}.h5")
    with pytest.raises(fp.ConfigError, match='gap of 8 s.*gaps="missing"'):
        fp.open(tmp_path / "*.h5", continuous=True)
    assert fp.open(tmp_path / "*.h5", continuous=True, gaps="missing").shape == (2, 10000)
    with pytest.warns(fp.Warning, match="gap"):
        report = CHAIN.run(tmp_path / "*.h5", tmp_path / "out/{stem}.h5", continuous=True)
    assert [each["status"] for each in report["outputs"]] == ["written"] * 2


@pytest.mark.parametrize("name", ["out.npy", "out.zarr", "out.sgy", "out.mseed", "out.wav", "out.bin"])
def test_save_writes_the_format_of_the_suffix(tmp_path, name):
    x = random_array(3, 500)
    fp.array(x, **RATE).save(tmp_path / name, backend=BACKEND)
    saved = fp.open(tmp_path / name)
    saved.save(tmp_path / "again", format="npy", backend=BACKEND)
    assert np.array_equal(np.load(tmp_path / "again"), x.T if name == "out.wav" else x)
    assert saved.info["sample_rate"] == 1000 and saved.info["format"] != "framepipe"


def test_files_that_are_not_hdf5(tmp_path):
    x = counts(3, 40)
    mala(tmp_path / "a.rd3", x)
    (tmp_path / "gains.csv").write_text("name,gain\na,1\nb,2\nc,3\n")
    gains = {"file": tmp_path / "gains.csv", "column": 2}
    assert np.array_equal(
        fp.open(tmp_path / "a.r*").gain(factor=gains, along="vector")[1:, 5:9], (x * np.c_[[1, 2, 3]])[1:, 5:9]
    )
    x.astype(">i2").tofile(tmp_path / "b.dat")
    assert np.array_equal(fp.open(tmp_path, raw={"dtype": np.dtype(">i2"), "shape": (3, -1)}), x)


def test_windows_gaps_and_intervals(tmp_path):
    x = random_array(1, 2, 900)
    paths = [write_file(tmp_path / f"{begin}.h5", x[..., begin : begin + 300], begin) for begin in (0, 600)]
    with pytest.raises(fp.ConfigError, match="gaps"):
        fp.open(paths, continuous=True)
    whole = fp.open(paths, continuous=True, gaps="missing")
    want = x[0].T.copy()
    want[300:600] = np.nan
    with pytest.warns(Warning, match="gap"):
        assert_close(whole[250:650], want[250:650])
        assert_close(whole.select(from_=EPOCH + np.timedelta64(400, "ms"), to="0.7 s")[...], want[400:700])
        stack = whole.split(100).stack(along="frame")
        assert_close(stack[...].reshape(100, 2), np.nanmean(want.reshape(9, 100, 2), 0))
        assert len(stack.save(tmp_path / "out/{time}.h5", every="0.2 s")["outputs"]) == 4


def test_branches_make_several_outputs(tmp_path, archive):
    x, paths = archive
    job = fp.Pipeline().abs().branch(["power"], tmp_path / "a.h5", dtype="float64")
    job = pickle.loads(pickle.dumps(job.branch(fp.Pipeline().gain(factor=-1), tmp_path / "b.h5")))
    (tmp_path / "job.yaml").write_text(job.to_yaml())
    doubled = fp.Pipeline.load(tmp_path / "job.yaml").branch(fp.Pipeline().map(lambda v: 2 * v), tmp_path / "c.h5")
    assert len(doubled.run(paths, continuous=True, backend="cpu")["outputs"]) == 3
    for name, want in {"a.h5": x**2, "b.h5": -abs(x), "c.h5": 2 * abs(x)}.items():
        assert_close(read_output(tmp_path / name)[0], want)
    with pytest.raises(fp.ConfigError, match="no single result"):
        job(x)
    with pytest.raises(fp.ConfigError, match="names its own path"):
        job.run(paths, tmp_path / "d.h5")


def test_a_watch_makes_a_product_and_a_catalogue(tmp_path):
    x = np.ones((2, 3000), "f4")
    x[1, 995:1010] = 9
    for i, piece in enumerate(np.split(x, 3, 1)):
        fp.array(piece, start_time=f"2024-01-01T00:00:0{i}", **RATE).save(tmp_path / f"raw/{i}.h5")
    job = fp.Pipeline().abs().branch(fp.Pipeline(), path=tmp_path / "out/{time}.h5", every="2 s")
    job = job.branch(fp.Pipeline().detect(threshold=5), tables=tmp_path / "events/{stem}.csv")
    job.run(tmp_path / "raw", continuous=True, watch=True, idle=0)
    assert_close(np.asarray(fp.open(tmp_path / "out/*.h5", continuous=True)), x)
    assert [len((tmp_path / f"events/{i}.csv").read_text().splitlines()) for i in range(3)] == [2, 1, 1]
