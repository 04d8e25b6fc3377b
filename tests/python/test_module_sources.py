"""A recording keeps to the memory and the files that it was made from, and no result replaces them."""

import os
import pickle
from collections import deque

import h5py
import numpy as np
import pytest
import xarray as xr

from module_support import demeaned, fp
from support import assert_close, random_array, write_dataset

SMOOTH = fp.Pipeline().smooth(11)


def gained(recording, file):
    return recording.gain(factor={"dataset": "/x", "file": file}, along="vector")


def rewrite(path, values):
    path.unlink()
    write_dataset(path, values)
    os.utime(path, (0, 0))


@pytest.mark.parametrize(
    "wrapped",
    [
        np.ma.array,
        lambda x: x.view(x.dtype.newbyteorder()),
        lambda x: fp.array(x).abs(),
        lambda x: xr.DataArray(x, attrs={"_FillValue": 9.0}),
    ],
    ids=["masked", "swapped", "recording", "undecoded"],
)
def test_out_may_not_overlap_an_array_that_is_read_in_slices(wrapped):
    x = random_array(3, 100).astype("f4")
    with pytest.raises(fp.ConfigError, match="out overlaps"):
        fp.array(wrapped(x), sample_rate=1).smooth(11).compute(out=x)


def test_out_may_not_map_the_file_of_the_input(tmp_path):
    for name in ("x.npy", "y.npy"):
        np.save(tmp_path / name, random_array(3, 100).astype("f4"))
    x = np.load(tmp_path / "x.npy", "r")
    with pytest.raises(fp.ConfigError, match="out overlaps"):
        SMOOTH(x, out=np.asarray(np.load(tmp_path / "x.npy", "r+")))
    assert np.array_equal(SMOOTH(x, out=np.load(tmp_path / "y.npy", "r+")), SMOOTH(x))


def test_saving_an_array_spares_the_files_that_it_reads_and_keeps_them_private(tmp_path):
    data, gains = write_dataset(tmp_path / "x.h5", random_array(3, 9)), write_dataset(tmp_path / "g.h5", np.ones(3))
    data.chmod(0o600)
    before = data.read_bytes(), gains.read_bytes()
    with h5py.File(data) as file:
        lazy = gained(fp.array(file["x"]), gains)
        for path in (data, gains):
            with pytest.raises(fp.ConfigError, match="the array takes values from this file"):
                lazy.save(path, overwrite=True)
        lazy.save(tmp_path / "y.h5")
    assert (data.read_bytes(), gains.read_bytes()) == before
    assert (tmp_path / "y.h5").stat().st_mode & 0o077 == 0


def test_an_options_file_is_the_one_that_was_named(tmp_path, monkeypatch):
    for folder, factor in (("a", 2.0), ("b", 3.0)):
        write_dataset(tmp_path / folder / "g.h5", np.full(3, factor))
    (tmp_path / "a/c.yaml").write_text("stages: [gain: {factor: {dataset: /x, file: g.h5}, along: vector}]")
    x = random_array(3, 9)
    monkeypatch.chdir(tmp_path / "a")
    lazy, loaded = gained(fp.array(x), "g.h5"), fp.Pipeline.load("c.yaml")
    monkeypatch.chdir(tmp_path / "b")
    (tmp_path / "b/c.yaml").write_text(loaded.to_yaml())
    for got in (lazy.real(), pickle.loads(pickle.dumps(lazy)), fp.Pipeline.load("c.yaml")(x)):
        assert_close(np.asarray(got), 2 * x)

    rewrite(tmp_path / "a/g.h5", np.zeros(3))
    for use in (lazy.abs, lambda: lazy.save("y.h5"), lambda: lazy.compute(precision="float32")):
        with pytest.raises(fp.FileError, match="g.h5 has changed"):
            use()


def test_a_loaded_config_keeps_its_paths_when_written_elsewhere(tmp_path):
    x = random_array(3, 9)
    write_dataset(tmp_path / "job[1]/raw/p.h5", x)
    (tmp_path / "job[1]/c.yaml").write_text("{input: {path: raw/*.h5}, stages: [demean], output: {path: out/}}")
    (tmp_path / "d.yaml").write_text(fp.Pipeline.load(tmp_path / "job[1]/c.yaml").to_yaml())
    fp.Pipeline.load(tmp_path / "d.yaml").run()
    assert_close(fp.open(tmp_path / "job[1]/out/p.h5")[...], demeaned(x))


def test_a_changed_file_is_not_opened_again_unnoticed(tmp_path):
    path, gains = write_dataset(tmp_path / "x.h5", random_array(3, 9)), write_dataset(tmp_path / "g.h5", np.ones(3))
    opened = fp.open(path)
    rewrite(path, np.zeros((3, 9)))
    for use in (lambda: gained(opened, gains), lambda: opened.info):
        with pytest.raises(fp.FileError, match="x.h5 (has )?changed"):
            use()


def test_the_name_of_a_file_that_is_gone_is_no_pattern(tmp_path):
    path, _ = (write_dataset(tmp_path / name, random_array(3, 9)) for name in ("t[1].h5", "t1.h5"))
    opened = fp.open(path)
    sent = pickle.dumps(opened)
    path.unlink()
    for use in (lambda: pickle.loads(sent)[0], lambda: opened.save(tmp_path / "y.h5", resume=True)):
        with pytest.raises(fp.FileError, match="is gone"):
            use()


def test_a_loaded_config_may_not_contradict_a_recording(tmp_path):
    (tmp_path / "c.yaml").write_text("{input: {axes: [sample, vector], sample_rate: 50}, stages: [demean]}")
    chain, x = fp.Pipeline.load(tmp_path / "c.yaml"), random_array(9, 3)
    with pytest.raises(fp.ConfigError, match="`axes` contradicts"):
        chain(fp.array(x))
    with pytest.raises(fp.ConfigError, match="`sample_rate` contradicts"):
        chain(fp.array(xr.DataArray(x, {"time": np.arange(9) / 10}, ["time", "channel"])))
    assert_close(chain(fp.array(x, axes=["sample", "vector"], sample_rate=10))[...], chain(x))


def test_masks_count_at_any_depth_of_a_list():
    row = np.ma.array([1, 100, 3.0], mask=[0, 1, 0])
    for rows in ([[row]], deque([[row]]), [[[1, np.ma.masked, 3]]]):
        assert_close(fp.Pipeline().demean()(rows), [[[-1, np.nan, 1]]])


def test_each_chunk_is_computed_once():
    dask_array = pytest.importorskip("dask.array")
    x, calls = random_array(64, 2**16).astype("f4"), []

    def counted(block):
        calls.append(block.shape)
        return block

    lazy = fp.array(dask_array.from_array(x, (64, 2**12)).map_blocks(counted, meta=x[:0])).abs()
    calls.clear()
    assert np.array_equal(lazy.compute(memory="512M", threads=2), abs(x))
    assert len(calls) == 16


@pytest.mark.parametrize("memory", ["1M", "64M"])
def test_chunks_that_reach_beyond_the_array(tmp_path, memory):
    x = random_array(700, 3001).astype("f4")
    with h5py.File(tmp_path / "x.h5", "w") as file:
        stored = file.create_dataset("x", data=x, chunks=(300, 77), compression="lzf")
        assert_close(fp.array(stored).demean().compute(memory=memory), demeaned(x))
        assert np.array_equal(fp.array(stored, axes=["sample", "vector"])[299:602, 2990:], x[299:602, 2990:])
