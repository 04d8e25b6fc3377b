"""Blosc is read with no plugin installed."""

import os

import h5py
import numpy as np
import pytest

from support import framepipe, read_output, write_dataset

hdf5plugin = pytest.importorskip("hdf5plugin")
NO_PLUGINS = {**os.environ, "HDF5_PLUGIN_PATH": os.devnull}
X = (np.sin(np.arange(7 * 3000) / 50) * 999).astype("i2").reshape(7, -1)


def apply(path, status=0):
    return framepipe("apply", path, path.parent / "out.h5", env=NO_PLUGINS, status=status)


@pytest.mark.parametrize("shuffle", [0, 1, 2], ids=["none", "bytes", "bits"])
@pytest.mark.parametrize("compressor", ["blosclz", "lz4", "lz4hc", "snappy", "zlib", "zstd"])
def test_compressors_and_shuffles(tmp_path, compressor, shuffle):
    x = X.copy()
    x[:4, :1024] = np.random.default_rng(0).integers(-(2**15), 2**15, (4, 1024))  # A chunk that does not shrink.
    apply(write_dataset(tmp_path / "in.h5", x, chunks=(4, 1024), **hdf5plugin.Blosc(compressor, 5, shuffle)))
    assert np.array_equal(read_output(tmp_path / "out.h5")[0], x)


def test_values_for_options(tmp_path):
    path = write_dataset(write_dataset(tmp_path / "in.h5", X), np.full(3000, 2.0), "gain", **hdf5plugin.Blosc())
    framepipe("apply", path, tmp_path / "out.h5", "gain", "factor={dataset: gain}", env=NO_PLUGINS)
    assert np.array_equal(read_output(tmp_path / "out.h5")[0], 2 * X)


def test_chunk_that_is_cut_short(tmp_path):
    path = write_dataset(tmp_path / "in.h5", X, chunks=X.shape, **hdf5plugin.Blosc())
    with h5py.File(path, "a") as file:
        file["x"].id.write_direct_chunk((0, 0), file["x"].id.read_direct_chunk((0, 0))[1][:100])
    assert "damaged chunk" in apply(path, status=1).stderr
