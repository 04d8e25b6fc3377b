"""Every way that HDF5 stores an array gives the same values, and outputs hold what was computed."""

import os
import subprocess
import zlib

import h5py
import numpy as np
import pytest

from instruments import converted, counts, put
from support import (
    ROLES,
    assert_close,
    attributes,
    command,
    framepipe,
    info,
    random_array,
    read_output,
    settings,
    write_dataset,
)

OLD_FORMAT = ("v110", "v110")


def values_of(path, *flags, **input_keys):
    return read_output(converted(path, *settings("input", **input_keys), *flags))


@pytest.mark.parametrize("order", "<>")
@pytest.mark.parametrize("kind", ["i1", "u1", "i2", "u2", "i4", "u4", "i8", "u8", "f2", "f4", "f8", "c8", "c16"])
def test_stored_type(tmp_path, kind, order):
    x = (random_array(5, 77, dtype="c16" if "c" in kind else "f8") * 9 + 60).astype(order + kind)
    assert np.array_equal(values_of(write_dataset(tmp_path / "in.h5", x))[0], x)


@pytest.mark.parametrize(
    "dtype",
    [
        [("real", "i2"), ("imag", "i2")],
        [("i", ">i2"), ("r", ">i2")],
        [("imag", "f2"), ("real", "f2")],
        {"names": ["r", "i"], "formats": ["f4", "f4"], "offsets": [4, 12], "itemsize": 20},
    ],
    ids=["integers", "swapped", "half", "padded"],
)
def test_pairs(tmp_path, dtype):
    x = np.zeros((3, 40), dtype)
    imaginary, real = sorted(x.dtype.names)
    x[real], x[imaginary] = counts(3, 40), counts(3, 40, seed=1)
    assert np.array_equal(values_of(write_dataset(tmp_path / "in.h5", x))[0], x[real] + 1j * x[imaginary].astype("f8"))


def test_twelve_bit_integers(tmp_path):
    x, stored = counts(4, 50) // 2, h5py.h5t.STD_I16BE.copy()
    stored.set_precision(12)
    stored.set_offset(3)
    with h5py.File(tmp_path / "in.h5", "w") as file:
        h5py.Dataset(h5py.h5d.create(file.id, b"x", stored, h5py.h5s.create_simple(x.shape)))[...] = x
    assert np.array_equal(values_of(tmp_path / "in.h5")[0], x)


STORAGE = {
    "contiguous": {},
    "chunks": {"chunks": (7, 300)},
    "columns": {"chunks": (16, 3), "compression": "gzip"},
    "gzip": {"chunks": (7, 300), "compression": "gzip"},
    "all-filters": {"chunks": (3, 333), "compression": "gzip", "shuffle": True, "fletcher32": True},
    "lzf-on-noise": {"chunks": (1, 1000), "compression": "lzf"},
    "lzf": {"chunks": (9, 500), "compression": "lzf", "shuffle": True},
    "szip": {"compression": "szip"},
    "scale-offset-lzf": {"scaleoffset": 0, "compression": "lzf"},
    "growing-last": {"chunks": (4, 128), "maxshape": (20, None), "compression": "gzip"},
    "growing-both": {"chunks": (32, 128), "maxshape": (None, None)},
}


@pytest.mark.parametrize("libver", [None, OLD_FORMAT], ids=["1.8", "1.10"])
@pytest.mark.parametrize("name", STORAGE)
def test_storage(tmp_path, name, libver):
    x = counts(20, 1000).astype(">i2" if name == "all-filters" else "i2")
    with h5py.File(tmp_path / "in.h5", "w", libver=libver, userblock_size=1024) as file:
        file.create_dataset("x", data=x, **STORAGE[name])
    assert np.array_equal(values_of(tmp_path / "in.h5")[0], x)


@pytest.mark.parametrize("storage", [{}, {"chunks": (2, 10)}, {"chunks": (2, 10), "compression": "gzip"}])
def test_unwritten_parts_read_as_the_fill_value_with_a_note(tmp_path, storage):
    with h5py.File(tmp_path / "in.h5", "w", userblock_size=512) as file:
        x = file.create_dataset("x", (4, 30), "f4", fillvalue=7, **storage)
        if storage:
            x[:2, :10] = 1
        want = x[()]
    assert "never written" in framepipe("apply", tmp_path / "in.h5", tmp_path / "out.h5").stderr
    assert np.array_equal(read_output(tmp_path / "out.h5")[0], want)


def test_chunk_stored_without_one_of_its_filters(tmp_path):
    x = counts(2, 64)
    with h5py.File(tmp_path / "in.h5", "w") as file:
        stored = file.create_dataset("x", x.shape, "i2", chunks=(1, 64), shuffle=True, compression="gzip")
        stored.id.write_direct_chunk((0, 0), zlib.compress(x[0].tobytes()), filter_mask=1)
        stored.id.write_direct_chunk((1, 0), x[1].tobytes(), filter_mask=3)
    assert np.array_equal(values_of(tmp_path / "in.h5")[0], x)


@pytest.mark.parametrize(
    "axes",
    [
        ["sample", "sample", "vector", "frame"],
        ["frame", "sample", "frame", "vector"],
        ["vector", "sample", "vector", "sample"],
    ],
    ids="-".join,
)
def test_repeated_roles_in_small_blocks(tmp_path, axes):
    x = random_array(7, 50, 9, 300)
    path = write_dataset(tmp_path / "in.h5", x, chunks=(2, 16, 9, 128), shuffle=True)
    want = x.transpose(sorted(range(4), key=lambda i: ROLES.index(axes[i])))
    got = values_of(path, "--memory", "4M", axes=axes)
    assert np.array_equal(got.ravel(), want.ravel())


@pytest.mark.parametrize("place", range(3))
def test_complex_dimension(tmp_path, place):
    x, axes = random_array(30, 4, dtype="c8"), ["sample", "vector"]
    axes.insert(place, "complex")
    path = write_dataset(tmp_path / "in.h5", np.stack([x.real, x.imag], place))
    assert np.array_equal(values_of(path, axes=axes)[0], x.T)


def test_stacks_of_real_and_imaginary_parts(tmp_path):
    x = random_array(11, 3, 20, dtype="c8")
    with h5py.File(tmp_path / "in.h5", "w") as file:
        for i, frame in enumerate(x):
            put(file.create_group(f"shot[{i}]"), re=frame.real, im=frame.imag)
    assert np.array_equal(values_of(tmp_path / "in.h5", dataset="shot[*]/re", imaginary="shot[*]/im"), x)


@pytest.mark.parametrize("stacked", [False, True])
def test_vectors_of_different_lengths(tmp_path, stacked):
    rows = [np.arange(n, dtype="i2") + n for n in [3, 0, 70, 1] * 40]
    with h5py.File(tmp_path / "in.h5", "w") as file:
        if stacked:
            put(file, **{f"x{i}": row for i, row in enumerate(rows)})
        else:
            file["x"] = np.array(rows, h5py.vlen_dtype("i2"))
    want = [np.r_[row, np.full(70 - len(row), np.nan)] for row in rows]
    assert_close(values_of(tmp_path / "in.h5", dataset="x*" if stacked else "x")[0], want, 0)


def test_stack_of_variable_length_datasets(tmp_path):
    lengths = np.array([[0, 0], [3, 1], [2, 70], [5, 5]])
    with h5py.File(tmp_path / "in.h5", "w") as file:
        for i, frame in enumerate(lengths):
            rows = file.create_dataset(f"x{i}", (2,), h5py.vlen_dtype("i2"))
            for v, length in enumerate(frame):
                rows[v] = np.arange(length) + i
    want = np.where(np.arange(70) < lengths[..., None], np.arange(70) + np.arange(4)[:, None, None], np.nan)
    assert_close(values_of(tmp_path / "in.h5", dataset="x*"), want, 0)


@pytest.mark.parametrize("shape", [(2, 6), (3, 5), (5,)])
def test_frames_of_different_shapes_do_not_stack(tmp_path, shape):
    path = write_dataset(write_dataset(tmp_path / "in.h5", counts(2, 5), "x0"), counts(*shape), "x1")
    assert "cannot stack /x1" in framepipe("info", path, *settings("input", dataset="x*"), status=2).stderr


@pytest.mark.parametrize("arrangement", ["rows", "interleaved", "with-hole"])
def test_virtual_dataset(tmp_path, arrangement):
    x, layout = random_array(6, 40), h5py.VirtualLayout((6, 40), "f4")
    for i in range(1 if arrangement == "with-hole" else 2):
        rows = slice(i, None, 2) if arrangement == "interleaved" else slice(3 * i, 3 * i + 3)
        write_dataset(tmp_path / f"parts/{i}.h5", np.pad(x[rows], [(1, 0), (5, 5)]), compression="gzip")
        layout[rows] = h5py.VirtualSource(f"parts/{i}.h5", "x", (4, 50))[1:, 5:45]
    with h5py.File(tmp_path / "in.h5", "w", libver=OLD_FORMAT) as file:
        file.create_virtual_dataset("x", layout, fillvalue=np.nan)
    if arrangement == "with-hole":
        x[3:] = np.nan
    assert_close(values_of(tmp_path / "in.h5")[0], x, 0)


@pytest.mark.parametrize("storage", [{}, {"compression": "gzip"}])
def test_external_link(tmp_path, storage):
    x = random_array(4, 50)
    write_dataset(tmp_path / "parts/far.h5", x, "group/x", **storage)
    with h5py.File(tmp_path / "in.h5", "w", userblock_size=512) as file:
        file["near"] = h5py.ExternalLink("parts/far.h5", "/group")
    assert np.array_equal(values_of(tmp_path / "in.h5")[0], x)


def test_parts_in_the_newest_format_do_not_hide_the_samples(tmp_path):
    x = random_array(4, 50)
    with h5py.File(tmp_path / "in.h5", "w", libver="latest") as file:
        put(file, x=x, flags=[True, False]).attrs["complete"] = True
    assert np.array_equal(values_of(tmp_path / "in.h5", dataset="x")[0], x)


def test_raw_external_storage_is_found_beside_the_file(tmp_path):
    x = counts(4, 50)
    (tmp_path / "a.bin").write_bytes(b"header" + x.tobytes()[:101])
    (tmp_path / "b.bin").write_bytes(x.tobytes()[101:])
    with h5py.File(tmp_path / "in.h5", "w") as file:
        file.create_dataset("x", x.shape, "i2", external=[("a.bin", 6, 101), ("b.bin", 0, h5py.h5f.UNLIMITED)])
    assert np.array_equal(values_of(tmp_path / "in.h5")[0], x)


@pytest.mark.parametrize("threads", [1, 4])
@pytest.mark.parametrize("compression", ["none", "gzip", "zstd"])
def test_output_written_in_columns(tmp_path, compression, threads):
    x = random_array(4001, 601)
    flags = [*settings("output", compression=compression), "--memory", "6M", "--threads", threads]
    path = write_dataset(tmp_path / "in.h5", x)
    output = converted(path, "demean", "along=vector", "method=median", *flags)
    assert_close(values_of(output)[0], x - np.median(x, 0))
    if compression != "zstd":  # h5py would need a plugin.
        assert_close(read_output(output)[0], x - np.median(x, 0))


def test_integer_output_reads_back_scaled(tmp_path):
    x = random_array(3, 100)
    output = converted(write_dataset(tmp_path / "in.h5", x), *settings("output", dtype="int16", scale=1e-3))
    assert read_output(output).dtype == "i2"
    np.testing.assert_allclose(values_of(output)[0], x, atol=5.01e-4)


def test_scale_that_leaves_little_warns(tmp_path):
    path = write_dataset(tmp_path / "in.h5", random_array(3, 5000))
    as_counts = [*settings("output", dtype="int16", scale=1), "--overwrite"]
    assert "output.scale" in framepipe("apply", path, tmp_path / "out.h5", *as_counts).stderr
    for harmless in (["sign"], settings("output", scale=0.01)):
        assert "warning" not in framepipe("apply", path, tmp_path / "out.h5", *as_counts, *harmless).stderr


def test_times_that_count_from_the_first_point_get_a_note(tmp_path):
    words = ["apply", write_dataset(tmp_path / "in.h5", random_array(2, 3, 100)), tmp_path / "out.h5", "select"]
    words += ["start=0.2s", "--overwrite", *settings("input", sample_rate=100)]
    note = "from the first point, which is at -3 s"
    assert note not in framepipe(*words).stderr
    assert note in framepipe(*words, *settings("input", sample_start=-3)).stderr


def test_same_run_gives_the_same_bytes(tmp_path):
    path = write_dataset(tmp_path / "in.h5", random_array(3, 100))
    assert converted(path, "demean").read_bytes() == converted(path, "demean").read_bytes()


@pytest.mark.parametrize("memory", ["1M", "1G"])
def test_a_part_of_each_vector_can_be_selected_from_a_pipe(tmp_path, memory):
    x = random_array(3, 60, 2000)
    with subprocess.Popen(
        command("apply", write_dataset(tmp_path / "in.h5", x), "-"), stdout=subprocess.PIPE
    ) as sender:
        stages = ["select", "start=500", "stop=700", "select", "along=vector", "start=10"]
        framepipe("apply", "-", tmp_path / "out.h5", *stages, "--memory", memory, stdin=sender.stdout)
    assert np.array_equal(read_output(tmp_path / "out.h5"), x[:, 10:, 500:700])


def test_pipe_carries_description_scale_and_tables(tmp_path):
    x = random_array(6, 5000)
    flags = settings("input", sample_rate=250, start_time="2020-01-01T00:00:00.000000001Z")
    flags += settings("output", dtype="int32", scale=1e-6)
    stages = ["select", "along=vector", "indices=[0,1,4]", "stats"]
    first = command("apply", write_dataset(tmp_path / "in.h5", x), "-", *stages, *flags)
    with subprocess.Popen(first, stdout=subprocess.PIPE) as sender:
        framepipe("apply", "-", tmp_path / "out.h5", "abs", stdin=sender.stdout)
    assert_close(read_output(tmp_path / "out.h5")[0], abs(x[[0, 1, 4]]))
    kept = attributes(tmp_path / "out.h5")
    assert (kept["sample_rate"], kept["start_time"]) == (250, "2020-01-01T00:00:00.000000001Z")
    with h5py.File(tmp_path / "out.h5") as file:
        assert file["vector"][()].tolist() == [0, 1, 4]
        assert file["stats/mean"].size == 3
        assert len(file.attrs["framepipe_history"]) == 2


def test_saved_stream_opens_like_a_file(tmp_path):
    with open(tmp_path / "saved", "wb") as saved:
        subprocess.run(command("apply", write_dataset(tmp_path / "in.h5", counts(3, 9)), "-"), stdout=saved, check=True)
    assert info(tmp_path / "saved")["shape"] == [3, 9]
    with open(tmp_path / "saved", "rb") as saved:
        assert "3 x 9" in framepipe("info", "-", stdin=saved).stdout


def saved_stream(folder, *stages):
    with open(folder / "saved", "wb") as saved:
        subprocess.run(
            command("apply", write_dataset(folder / "in.h5", counts(3, 9)), "-", *stages), stdout=saved, check=True
        )
    return folder / "saved"


def test_tables_of_one_name_across_a_pipe_are_refused(tmp_path):
    saved, output = saved_stream(tmp_path, "stats"), tmp_path / "out.h5"
    assert "another `name`" in framepipe("apply", saved, output, "stats", status=2).stderr
    framepipe("apply", saved, output, "stats", "name=later")
    with h5py.File(output) as file:
        assert {"stats", "later"} <= set(file)


@pytest.mark.parametrize("copies", [1, 2])
def test_bytes_after_the_end_mark_are_told_without_waiting(tmp_path, copies):
    reading, writing = os.pipe()
    with open(reading, "rb") as source, open(writing, "wb", buffering=0) as still_open:
        still_open.write(saved_stream(tmp_path).read_bytes() * copies)
        done = framepipe("apply", "-", tmp_path / "out.h5", stdin=source, status=copies - 1, timeout=30)
    assert ("end mark" in done.stderr, (tmp_path / "out.h5").exists()) == (copies == 2, copies == 1)


def test_reversed_time_keeps_a_positive_rate(tmp_path):
    x = random_array(2, 500)
    backwards = converted(
        write_dataset(tmp_path / "in.h5", x), "select", "step=-1", *settings("input", sample_rate=1000)
    )
    for about in attributes(backwards), info(backwards):
        assert (about["sample_rate"], about["sample_step"]) == (1000, -0.001)
    flipped = write_dataset(tmp_path / "flipped.h5", x[:, ::-1])
    want = converted(flipped, "lowpass", "cutoff=100", *settings("input", sample_rate=1000))
    assert_close(read_output(converted(backwards, "lowpass", "cutoff=100")), read_output(want))


def test_a_chunk_larger_than_the_memory_limit_is_read_with_a_warning(tmp_path):
    array = random_array(64, 8192)
    write_dataset(tmp_path / "in.h5", array, chunks=array.shape, compression="gzip")
    for memory, warns in (("1M", True), ("64M", False)):
        done = framepipe("apply", tmp_path / "in.h5", tmp_path / "out.h5", "--memory", memory, "--overwrite")
        assert ("h5repack" in done.stderr) == warns
        assert np.array_equal(read_output(tmp_path / "out.h5")[0], array)


@pytest.mark.parametrize(("chunks", "warns"), [((2, 1, 4, 1024), False), ((1, 32, 4, 1024), True)])
def test_the_chunk_warning_goes_by_the_stored_chunk_when_dimensions_are_merged(tmp_path, chunks, warns):
    write_dataset(tmp_path / "in.h5", random_array(4, 64, 4, 1024), chunks=chunks, compression="gzip")
    axes = settings("input", axes=["frame", "frame", "vector", "sample"])
    done = framepipe("apply", tmp_path / "in.h5", tmp_path / "out.h5", "--memory", "1M", *axes)
    assert ("h5repack" in done.stderr) == warns
