"""A type that would clip or flatten any vector stops the run, unless the user gave a scale for a new file."""

import re

import h5py
import numpy as np
import pytest

from instruments import converted
from support import assert_close, framepipe, random_array, read_output, settings, write_dataset, write_recording

ORDERS = [("frame", "vector", "sample"), ("frame", "sample", "vector"), ("sample", "vector", "frame")]


def refusal(path, *words, **output):
    target = path.with_name("out.h5")
    message = framepipe("apply", path, target, *words, *settings("output", **output), status=1).stderr
    assert not target.exists()
    return message


@pytest.mark.parametrize("size", [1e-4, 1e6])
@pytest.mark.parametrize("dtype", ["int8", "int16"])
def test_refusal_names_a_scale_that_fits(tmp_path, size, dtype):
    x = random_array(3, 500) * np.float32(size)
    path = write_dataset(tmp_path / "in.h5", x)
    scale = float(re.search(r"output.scale: ([-+.e\d]+), which fits", refusal(path, dtype=dtype))[1])
    done = framepipe("apply", path, tmp_path / "out.h5", *settings("output", dtype=dtype, scale=scale))
    assert "warning" not in done.stderr
    assert_close(read_output(tmp_path / "out.h5")[0] * scale, x, 2e-2)


@pytest.mark.parametrize("axes", ORDERS, ids=",".join)
@pytest.mark.parametrize("values", ["f4", "f8", "c8"])
def test_one_quiet_vector_among_loud_ones(tmp_path, axes, values):
    x = 1000 * random_array(3, 150, 700, dtype=values)
    flags = [*settings("input", axes=axes), "--memory", "4M"]
    converted(write_recording(tmp_path / "in.h5", x, axes), *flags, *settings("output", dtype="int16"))
    x[:, 131] /= 2000
    assert "vector 131," in refusal(write_recording(tmp_path / "in.h5", x, axes), *flags, dtype="int16")


@pytest.mark.parametrize(
    ("size", "offset", "values", "dtype", "harm"),
    [
        (0.1, 20000, "f4", "int16", "flatten"),
        (100, 0, "f4", "uint16", "signed"),
        (1e-9, 0, "f4", "float16", "flatten"),
        (1, 30000, "f4", "float16", "flatten"),
        (1e6, 0, "f4", "float16", "clip"),
        (1e-60, 0, "f8", "float32", "flatten"),
        (1, 1e9, "f8", "float32", "flatten"),
        (1e60, 0, "f8", "float32", "clip"),
    ],
)
def test_type_that_cannot_hold_one_vector(tmp_path, size, offset, values, dtype, harm):
    x = 100 * random_array(2, 300, dtype=values)
    x[1] = x[1] / 100 * size + offset
    assert harm in refusal(write_dataset(tmp_path / "in.h5", x), dtype=dtype)


@pytest.mark.parametrize("dtype", ["int16", "float16"])
def test_vectors_that_lose_nothing_pass(tmp_path, dtype):
    """Loud, dead, digital, and stuck but for its last bit."""
    stuck = np.where(np.arange(300) % 2, np.float32(1234.567), np.nextafter(np.float32(1234.567), np.float32(0)))
    x = np.stack([500 * random_array(300), np.zeros(300), np.arange(300) % 2, stuck]).astype("f4")
    path = write_dataset(tmp_path / "in.h5", x)
    assert_close(read_output(converted(path, *settings("output", dtype=dtype)))[0], x, 1e-3)


def test_scale_accepts_a_loss_only_in_a_new_file(tmp_path):
    path = converted(write_dataset(tmp_path / "in.h5", random_array(2, 300) * np.float32([[1e-3], [1000]])))
    before, flags = path.read_bytes(), [*settings("output", dtype="int16", scale=1), "--overwrite"]
    framepipe("apply", path, tmp_path / "out.h5", *flags)
    assert "vector 0," in framepipe("apply", path, path, *flags, status=1).stderr
    assert path.read_bytes() == before


def test_no_piece_of_a_continuous_recording_appears_flattened(tmp_path):
    for i in range(4):
        write_dataset(tmp_path / f"raw/{i}.h5", 1e-3 * random_array(4, 100000, seed=i))
    flags = [*settings("input", continuous=True, sample_rate=100), *settings("output", dtype="int16"), "--memory", "4M"]
    framepipe("apply", tmp_path / "raw", tmp_path / "out/{stem}.h5", *flags, status=1)
    assert not list(tmp_path.glob("out/*"))


def test_narrow_precision_does_not_replace_its_input(tmp_path):
    x = 1e-60 * random_array(2, 50, dtype="f8")
    path = write_dataset(tmp_path / "in.h5", x)
    assert "precision" in framepipe("apply", path, path, "--overwrite", "--set", "precision=float32", status=2).stderr
    with h5py.File(path) as file:
        assert np.array_equal(file["x"], x)
