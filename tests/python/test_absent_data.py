"""What was never written is missing, what is behind a broken link stops the run, and every file in use is watched."""

import os
import subprocess

import h5py
import numpy as np
import pytest

from support import assert_close, command, framepipe, info, random_array, read_output, settings, write_dataset


def values_of(path, *flags):
    framepipe("apply", path, path.parent / "out.h5", "--overwrite", *flags)
    return read_output(path.parent / "out.h5")[0]


def write_partly(path, x, written, name="x", **storage):
    with h5py.File(path, "a") as file:
        file.create_dataset(name, x.shape, x.dtype, **storage)[written] = x[written]
    want = np.full(x.shape, np.nan, np.result_type(x, "f8"))
    want[written] = x[written]
    return want


@pytest.mark.parametrize("storage", [{}, {"compression": "gzip", "shuffle": True}], ids=["plain", "gzip"])
@pytest.mark.parametrize("dtype", ["u1", ">i2", "i4", "i8", "f2", "f4", ">f8", "c8"])
def test_unwritten_chunks_are_missing(tmp_path, dtype, storage):
    x = (np.arange(6 * 50000).reshape(6, -1) % 256).astype(dtype)  # Bytes take every value, so none can be a marker.
    want = write_partly(tmp_path / "in.h5", x, np.s_[:4, 1000:30000], chunks=(2, 1000), **storage)
    assert_close(values_of(tmp_path / "in.h5", "--memory", "2M"), want, 0)


def test_the_stored_type_is_still_shown(tmp_path):
    write_partly(tmp_path / "in.h5", np.ones((2, 20), "i2"), np.s_[:1], chunks=(1, 20))
    assert info(tmp_path / "in.h5")["dtype"] == "int16"


@pytest.mark.parametrize("storage", [{}, {"chunks": (2, 5), "fillvalue": 7, "fill_time": "never"}])
def test_dataset_that_was_never_written(tmp_path, storage):
    path = write_dataset(tmp_path / "in.h5", None, shape=(2, 20), dtype="i2", **storage)
    assert np.isnan(values_of(path)).all()


def test_unwritten_parts_of_stacks_and_imaginary_parts(tmp_path):
    path, x = tmp_path / "in.h5", np.arange(20, dtype="i2")
    for name in "re0", "re1", "im0":
        write_dataset(path, x, name)
    want = x + 1j * np.stack([x, write_partly(path, x, np.s_[:10], "im1", chunks=(5,))])
    assert_close(values_of(path, *settings("input", dataset="re*", imaginary="im*")), want, 0)


def write_nwb(path, **series):
    with h5py.File(path, "w") as file:
        file.attrs["nwb_version"] = "2.7.0"
        for name, members in series.items():
            group = file.create_group(f"acquisition/{name}")
            group.attrs["neurodata_type"] = "ElectricalSeries"
            group.update({"data": random_array(100000, 2), "timestamps": np.arange(100000) / 100} | members)
    return path


GONE = h5py.ExternalLink("gone.h5", "/x")


@pytest.mark.parametrize("place", ["data", "raw/data"])
def test_no_other_dataset_takes_the_place_of_a_broken_link(tmp_path, place):
    path = write_dataset(tmp_path / "in.h5", random_array(16, 3), "positions")
    with h5py.File(path, "a") as file:
        file[place] = GONE
    assert "gone.h5" in framepipe("info", path, status=1).stderr
    assert info(path, *settings("input", dataset="positions"))["shape"] == [16, 3]


@pytest.mark.parametrize("member", ["data", "timestamps"])
def test_no_other_series_does_either(tmp_path, member):
    path = write_nwb(tmp_path / "in.nwb", a={member: GONE}, b={})
    assert "gone.h5" in framepipe("info", path, status=1).stderr
    assert info(path, *settings("input", dataset="acquisition/b/data"))["sample_rate"] == pytest.approx(100)


def test_broken_link_elsewhere_in_a_known_format_does_no_harm(tmp_path):
    path = write_nwb(tmp_path / "in.nwb", a={})
    with h5py.File(path, "a") as file:
        file["stimulus/video"] = GONE
    assert info(path)["dataset"] == "/acquisition/a/data"


def write_indirect(folder, kind):
    """A recording that depends on the file `far`."""
    path, x = folder / "in.h5", random_array(2, 100000)
    if kind == "times":
        write_dataset(folder / "far", np.arange(100000) / 100)
        return write_nwb(path, a={"timestamps": h5py.ExternalLink("far", "/x")})
    with h5py.File(path, "w", libver=("v110", "v110")) as file:
        if kind == "raw":
            x.tofile(folder / "far")
            file.create_dataset("x", x.shape, x.dtype, external=[("far", 0, x.nbytes)])
        elif kind == "virtual":
            layout = h5py.VirtualLayout(x.shape, x.dtype)
            layout[:] = h5py.VirtualSource(write_dataset(folder / "far", x).name, "x", x.shape)
            file.create_virtual_dataset("x", layout)
        else:
            file["x"] = h5py.ExternalLink("far", "/x")
            with h5py.File(folder / "far", "w") as middle:
                middle["x"] = h5py.ExternalLink(write_dataset(folder / "end.h5", x).name, "/x")
    return path


KINDS = ["raw", "virtual", "chain of links", "times"]


@pytest.mark.parametrize("kind", KINDS)
def test_any_file_in_use_that_changes_stops_the_run(tmp_path, kind):
    line = command("apply", write_indirect(tmp_path, kind), "-", "--set", "precision=float64")
    with subprocess.Popen(line, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as run:
        os.read(run.stdout.fileno(), 1)  # The rest cannot fit the pipe's 1 MiB, so the run now waits for us.
        os.utime(tmp_path / "far", ns=(1, 1))
        _, message = run.communicate()
    assert run.returncode == 1 and b"far" in message and b"changed" in message


@pytest.mark.parametrize("kind", KINDS)
def test_resume_depends_on_every_file_in_use(tmp_path, kind):
    path, output = write_indirect(tmp_path, kind), tmp_path / "out.h5"

    def resumed():
        framepipe("apply", path, output, "--resume")
        return output.stat().st_ino, output.stat().st_mtime_ns

    first = resumed()
    assert resumed() == first
    os.utime(tmp_path / "far", ns=(1, 1))
    assert resumed() != first


def test_an_unfinished_file_leaves_no_seam_in_a_continuous_recording(tmp_path):
    x = (random_array(2, 600) * 100).astype("i2")
    write_dataset(tmp_path / "raw/0.h5", x[:, :300])
    want = np.hstack([x[:, :300], write_partly(tmp_path / "raw/1.h5", x[:, 300:], np.s_[:, :200], chunks=(2, 100))])
    framepipe("apply", tmp_path / "raw/*.h5", tmp_path / "out.h5", "demean", *settings("input", continuous=True))
    assert_close(read_output(tmp_path / "out.h5")[0], want - np.nanmean(want, 1, keepdims=True))


@pytest.mark.parametrize(
    ("name", "shape", "link", "target", "status"),
    [
        ("data", (3, 50), "video", GONE, 0),
        ("x", (3, 50), "latest", h5py.SoftLink("/deleted"), 0),
        ("x", (3, 50), "y", GONE, 1),
        ("data", (3, 50), "raw_data", GONE, 1),
        ("xyz", (50, 3), "x", h5py.SoftLink("/deleted"), 1),
    ],
)
def test_a_broken_link_is_passed_over_if_it_cannot_be_the_samples(tmp_path, name, shape, link, target, status):
    path = write_dataset(tmp_path / "in.h5", random_array(*shape), name)
    with h5py.File(path, "a") as file:
        file[link] = target
    assert f"/{link}" in framepipe("apply", path, tmp_path / "out.h5", status=status).stderr
