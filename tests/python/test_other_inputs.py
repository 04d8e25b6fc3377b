"""What all inputs that are not HDF5 share: recognition, companions, folders, and files without a header."""

import json
import shutil

import h5py
import numpy as np
import pytest
from scipy.io import savemat

from containers import counts, dt1, mala, refusal, sigmf, spikeglx, values_of
from support import assert_close, framepipe, info, read_output, settings, write_dataset

PAIRS = {
    "a.Dt1": (lambda path, x: dt1(path, x, header=".hD"), "a.hD"),
    "a.RD3": (mala, "a.rad"),
    "a.ap.BIN": (spikeglx, "a.ap.meta"),
    "a.sigmf-data": (lambda path, x: sigmf(path, x, "ri16_le"), "a.sigmf-meta"),
}


@pytest.fixture(params=PAIRS)
def pair(tmp_path, request):
    write, header = PAIRS[request.param]
    (folder := tmp_path / "in").mkdir()
    return write(folder / request.param, counts(4, 30)), folder / header


def test_either_file_may_be_named_and_both_must_be_there(pair):
    assert info(pair[0]) | {"path": ""} == info(pair[1]) | {"path": ""}
    for named, other in (pair, pair[::-1]):
        hidden = other.rename(other.with_name("hidden"))
        assert other.name.lower() in refusal(named).lower()
        hidden.rename(other)


def test_a_pair_is_one_input_and_resume_watches_both(tmp_path, pair):
    def states(given):
        framepipe("apply", given, f"{tmp_path}/out/", "--resume", "--report", tmp_path / "report.json")
        return [
            (output["input"], output["status"])
            for output in json.loads((tmp_path / "report.json").read_text())["outputs"]
        ]

    assert states(tmp_path / "in/*") == [(str(pair[0]), "written")]
    assert states(tmp_path / "in") == [(str(pair[0]), "current")]
    pair[1].write_bytes(pair[1].read_bytes() + b"\n")
    assert states(tmp_path / "in") == [(str(pair[0]), "written")]


@pytest.mark.parametrize("suffix", [".zarr", ".rd3", ".rad"])
def test_a_copy_of_a_pair_or_a_store_is_not_joined_twice(tmp_path, suffix):
    (folder := tmp_path / "in").mkdir()
    x = counts(4, 2, 30)
    for name, part in zip(["p1", "p2", "p3", "odd"], x, strict=True):
        samples = mala(folder / f"{name}.rd3", part)
        if suffix == ".zarr":
            framepipe("apply", samples, samples.with_suffix(suffix), "--set", "output.sync=false")
    for path in list(folder.glob("p2.*")):
        (shutil.copytree if path.is_dir() else shutil.copy)(path, path.with_stem("p2 copy"))
    run = framepipe("apply", folder / f"*{suffix}", tmp_path / "out.h5", "--set", "input.continuous=true")
    assert run.stderr.count("set aside") == 1 and f"p2 copy{suffix} is a copy" in run.stderr
    assert np.array_equal(read_output(tmp_path / "out.h5")[0], np.hstack(x[[3, 0, 1, 2]]))


def test_neither_file_can_be_replaced(tmp_path, pair):
    before = [path.read_bytes() for path in pair]
    for named in pair:
        for target in pair:
            framepipe("apply", named, target, "--overwrite", status=2)
            framepipe("apply", named, tmp_path / "out.h5", "--overwrite", "--report", target, status=2)
    assert [path.read_bytes() for path in pair] == before


def test_a_folder_leaves_out_a_bin_that_nothing_describes(tmp_path):
    (folder := tmp_path / "in").mkdir()
    write_dataset(folder / "a.h5", counts(2, 9))
    spikeglx(folder / "b.bin", counts(2, 9))
    counts(18).tofile(folder / "c.bin")
    (folder / "c.bin.json").write_text("{}")
    framepipe("apply", folder, f"{tmp_path}/out/")
    assert sorted(path.name for path in (tmp_path / "out").iterdir()) == ["a.h5", "b.h5"]
    message = refusal(folder / "c.bin")
    assert "input.raw" in message and ".meta" in message
    framepipe("apply", folder, f"{tmp_path}/raw/", *settings("input", raw={"dtype": "i2", "shape": [2, 9]}))
    assert sorted(path.name for path in (tmp_path / "raw").iterdir()) == ["b.h5", "c.h5"]


@pytest.mark.parametrize("suffix", ["bin", "npy"])
def test_an_output_and_its_description_are_one_input(tmp_path, suffix):
    x = counts(2, 9)
    framepipe("apply", mala(tmp_path / "a.rd3", x), tmp_path / f"b.{suffix}")
    for name in ("b.*", f"b.{suffix}.json"):
        assert np.array_equal(values_of(tmp_path / name)[0], x)
        assert info(tmp_path / "out.h5")["vector_step"] == 0.05
    (tmp_path / f"b.{suffix}").write_bytes((tmp_path / f"b.{suffix}").read_bytes()[:-4])
    assert "truncated" in refusal(tmp_path / f"b.{suffix}")


def test_a_mark_beats_the_suffix(tmp_path):
    with h5py.File(tmp_path / "a.dzt", "w", userblock_size=8192) as file:
        file["x"] = counts(2, 9)
    savemat(tmp_path / "b.h5", {"x": counts(2, 9)})
    assert [info(tmp_path / name)["format"] for name in ("a.dzt", "b.h5")] == ["unknown", "mat"]


def test_keys_that_a_format_has_no_use_for(tmp_path):
    path = mala(tmp_path / "a.rd3", counts(2, 9))
    assert "input.dataset does not apply" in refusal(path, 2, dataset="x")
    assert "input.imaginary does not apply" in refusal(path, 2, imaginary="x")


@pytest.mark.parametrize(
    ("dtype", "shape", "offset"),
    [("int16", [-1, 6], 0), (">f8", [2, -1, 6], 13), ("complex64", [10, 6], 1), ("u1", -1, 0)],
)
def test_raw(tmp_path, dtype, shape, offset):
    x = counts(60).astype(dtype)
    (path := tmp_path / "a.h5").write_bytes(bytes(offset) + x.tobytes())
    raw = {"dtype": dtype, "shape": shape, "offset": offset}
    assert np.array_equal(values_of(path, raw=raw).ravel(), x)
    assert info(path, *settings("input", raw=raw))["shape"] == list(x.reshape(shape).shape)
    (tmp_path / "again.yaml").write_text(info(tmp_path / "out.h5")["history"][0])
    framepipe("run", tmp_path / "again.yaml", "-o", tmp_path / "again.h5")
    assert np.array_equal(read_output(tmp_path / "again.h5").ravel(), x)


@pytest.mark.parametrize(
    ("raw", "status", "words"),
    [
        ({"dtype": "i2", "shape": [-1, 7]}, 1, "truncated"),
        ({"dtype": "i2", "shape": [10**6, 10**6]}, 1, "truncated"),
        ({"dtype": "i2", "shape": [-1, 6], "offset": 10**6}, 1, "truncated"),
        ({"dtype": "i3", "shape": [-1]}, 2, "unknown dtype"),
        ({"dtype": "i2", "shape": [-1, -1]}, 2, "one may be -1"),
        ({"dtype": "i2"}, 2, "needs the option 'shape'"),
    ],
)
def test_raw_that_does_not_fit(tmp_path, raw, status, words):
    counts(60).tofile(tmp_path / "a.dat")
    assert words in refusal(tmp_path / "a.dat", status, raw=raw)


def test_shards_of_a_continuous_recording_and_a_picture(tmp_path):
    x = counts(900, 2)
    (tmp_path / "in").mkdir()
    for number, part in enumerate(np.split(x, 3)):
        part.tofile(tmp_path / f"in/{number}.dat")
    keys = settings("input", raw={"dtype": "i2", "shape": [-1, 2]}, axes="sample,vector")
    for shard in ("0/2", "1/2"):
        joined = ["--set", "input.continuous=true", "--shard", shard]
        framepipe("apply", tmp_path / "in", f"{tmp_path}/out/", "demean", *keys, *joined)
    parts = [read_output(tmp_path / f"out/{number}.h5")[0] for number in range(3)]
    assert_close(np.hstack(parts), (x - x.mean(0)).T)
    framepipe("plot", tmp_path / "in/0.dat", "-o", tmp_path / "a.png", *keys)
    assert (tmp_path / "a.png").read_bytes().startswith(b"\x89PNG")
