"""Virtual datasets and raw files: every mapping gives HDF5's values, and no absent source passes unseen."""

import os

import h5py
import numpy as np
import pytest
from h5py.h5s import UNLIMITED

from support import assert_close, framepipe, random_array, read_output, settings, write_dataset


def space(shape, *slabs):
    """A selection of the union of (start, count, stride, block) slabs; all of it without any."""
    made = h5py.h5s.create_simple(shape, (UNLIMITED,) * len(shape))
    for i, slab in enumerate(slabs):
        made.select_hyperslab(*map(tuple, slab), op=h5py.h5s.SELECT_OR if i else h5py.h5s.SELECT_SET)
    return made


def write_virtual(path, shape, mappings, dtype="f4", fill=None, name="x"):
    """Each mapping is (selection here, file, dataset, selection there)."""
    creation = h5py.h5p.create(h5py.h5p.DATASET_CREATE)
    if fill is not None:
        creation.set_fill_value(np.array(fill, dtype))
    for target, file, dataset, source in mappings:
        creation.set_virtual(target, file.encode(), dataset.encode(), source)
    with h5py.File(path, "a", libver=("v110", "v110")) as file:
        h5py.h5d.create(file.id, name.encode(), h5py.h5t.py_create(np.dtype(dtype)), space(shape), dcpl=creation)
    return path


def write_series(folder, file="part%b.h5", dataset="x", parts=4):
    """Block n of 10 samples is source n."""
    x = random_array(3, 10 * parts)
    for n in range(parts):
        path = folder / ("in.h5" if file == "." else file.replace("%b", str(n)))
        write_dataset(path, x[:, 10 * n : 10 * n + 10], dataset.replace("%b", str(n)))
    blocks = space((3, 0), [(0, 0), (1, UNLIMITED), (1, 10), (3, 10)])
    return write_virtual(folder / "in.h5", (3, 0), [(blocks, file, dataset, space((3, 10)))]), x


def whole(path, *names):
    """A virtual dataset whose rows are the 1-D datasets of 20 values in these files."""
    shape = (len(names), 20)
    rows = [(space(shape, [(i, 0), (1, 20)]), name, "x", space((20,))) for i, name in enumerate(names)]
    return write_virtual(path, shape, rows)


def apply(path, *flags, **options):
    words = [*settings("input", dataset="x"), "--overwrite", *flags]
    return framepipe("apply", path, path.parent / "out.h5", *words, **options)


def values_of(path, *flags, **options):
    apply(path, *flags, **options)
    return read_output(path.parent / "out.h5")[0]


def refusal(path, **options):
    return apply(path, status=1, **options).stderr


def random_slab(rng, points):
    """A regular selection of this shape, and an array shape that holds it."""
    block = np.array([rng.choice([b for b in (1, 1, 2, 3, 4, n) if n % b == 0]) for n in points])
    start, stride = rng.integers(0, 3, len(points)), block + rng.integers(0, 3, len(points))
    count = points // block
    return [start, count, stride, block], tuple(start + count * stride + 1)


@pytest.mark.parametrize("seed", range(24))
def test_any_mapping_reads_as_hdf5_reads_it(tmp_path, seed):
    rng, shape, mappings = np.random.default_rng(seed), (60, 1500), []
    for i in range(3):
        points = np.array([rng.choice([1, 4, 6]), rng.choice([12, 120, 480])])
        target, _ = random_slab(rng, points)
        target[0][0] += 20 * i
        reshaped = [points, np.r_[1, points], points[::-1], np.r_[points.prod()]][rng.integers(4)]
        source, size = random_slab(rng, reshaped)
        storage = {"compression": "gzip"} if rng.random() < 0.3 else {}
        values = rng.integers(-999, 999, size).astype(rng.choice(["f4", ">f4", "i2", "f8"]))
        write_dataset(tmp_path / f"{i}.h5", values, **storage)
        mappings.append((space(shape, target), f"{i}.h5", "x", space(size, source)))
    with h5py.File(write_virtual(tmp_path / "filled.h5", shape, mappings, fill=np.nan)) as file:
        want = file["x"][()]
    path = write_virtual(tmp_path / "in.h5", shape, mappings, dtype="i4" if seed % 3 == 0 else "f4")
    assert_close(values_of(path, "--memory", "1M" if seed % 2 else "1G"), want, 0)


def test_irregular_selections_and_overlaps(tmp_path):
    write_dataset(tmp_path / "a.h5", random_array(6, 10))
    corner = space((5, 12), [(0, 0), (2, 9)], [(1, 10), (4, 2)])
    steps = space((6, 10), [(0, 1), (3, 2)], [(2, 5), (4, 5)])
    patch = space((5, 12), [(1, 1), (2, 3)]), "a.h5", "x", space((6, 10), [(0, 0), (2, 3)])
    mappings = [(corner, "a.h5", "x", steps), patch]
    with h5py.File(write_virtual(tmp_path / "filled.h5", (5, 12), mappings, fill=np.nan)) as file:
        assert_close(values_of(write_virtual(tmp_path / "in.h5", (5, 12), mappings)), file["x"][()], 0)


def test_fill_value_of_a_virtual_dataset_is_data(tmp_path):
    write_dataset(tmp_path / "a.h5", np.int16([1, 2]))
    path = write_virtual(tmp_path / "in.h5", (3,), [(space((3,), [(1,), (2,)]), "a.h5", "x", space((2,)))], "i2", 7)
    assert values_of(path).tolist() == [[7, 1, 2]]


def test_unwritten_chunks_of_a_source_are_missing_at_any_depth(tmp_path):
    with h5py.File(tmp_path / "a.h5", "w") as file:
        file.create_dataset("x", (20,), "i2", chunks=(5,))[:10] = 3
    write_virtual(tmp_path / "b.h5", (20,), [(space((20,)), "a.h5", "x", space((20,)))], fill=9)
    assert_close(values_of(whole(tmp_path / "in.h5", "b.h5")), np.repeat([[3, np.nan]], 10, 1), 0)


def test_growing_sources_that_take_turns(tmp_path):
    x, mappings = random_array(2, 14), []
    for i, length in enumerate([7, 5]):
        write_dataset(tmp_path / f"{i}.h5", x[:, i::2][:, :length])
        turns = space((2, 0), [(0, i), (1, UNLIMITED), (1, 2), (2, 1)])
        mappings.append((turns, f"{i}.h5", "x", space((2, 0), [(0, 0), (1, 1), (1, 1), (2, UNLIMITED)])))
    path = write_virtual(tmp_path / "in.h5", (2, 0), mappings)
    x[:, 11] = np.nan
    assert_close(values_of(path), x[:, :13], 0)
    (tmp_path / "1.h5").unlink()
    assert "1.h5" in refusal(path)


@pytest.mark.parametrize(("file", "dataset"), [("part%b.h5", "x"), ("run%b/a.h5", "x"), (".", "parts/x%b")])
@pytest.mark.parametrize("absent", [0, 2])
def test_numbered_sources(tmp_path, file, dataset, absent):
    path, x = write_series(tmp_path, file, dataset)
    assert_close(values_of(path), x, 0)
    gone = (dataset if file == "." else file).replace("%b", str(absent))
    if file == ".":
        with h5py.File(path, "a") as opened:
            del opened[gone]
    else:
        (tmp_path / gone).unlink()
    assert gone in refusal(path)


def test_numbered_sources_that_moved_beside_the_file(tmp_path):
    path, x = write_series(tmp_path, "raw/part%b.h5")
    for n in 0, 2:
        (tmp_path / f"raw/part{n}.h5").rename(tmp_path / f"part{n}.h5")
    assert_close(values_of(path), x, 0)


def test_parts_in_the_current_folder_do_not_lengthen_a_series(tmp_path):
    path, x = write_series(tmp_path / "short", parts=2)
    write_series(tmp_path / "long")
    assert_close(values_of(path, cwd=tmp_path / "long"), x, 0)


def test_series_without_sources_does_not_give_way_to_another_dataset(tmp_path):
    path, _ = write_series(tmp_path)
    write_dataset(path, random_array(3, 2), "positions")
    (tmp_path / "part0.h5").unlink()
    assert "/x is a virtual dataset" in framepipe("info", path, status=1).stderr


def test_one_file_does_not_stand_in_for_two_sources(tmp_path):
    write_dataset(tmp_path / "a.h5", random_array(20))
    assert "a.h5, which is missing" in refusal(whole(tmp_path / "in.h5", "day1/a.h5", "day2/a.h5"))


@pytest.mark.parametrize("prefix", ["{0}/far", "/absent:{0}/far/", "${{ORIGIN}}/far"])
@pytest.mark.parametrize("name", ["a", "/moved/a"])
@pytest.mark.parametrize("variable", ["HDF5_VDS_PREFIX", "HDF5_EXTFILE_PREFIX"])
def test_prefix_comes_before_the_files_own_folder(tmp_path, variable, name, prefix):
    x, path = random_array(20), tmp_path / "in.h5"
    (tmp_path / "far").mkdir()
    for place, values in ("far/a", x), ("a", -x):
        write_dataset(tmp_path / place, values) if "VDS" in variable else values.tofile(tmp_path / place)
    if "VDS" in variable:
        whole(path, name)
    else:
        write_dataset(path, None, shape=(1, 20), dtype="f4", external=[(name, 0, 80)])
    assert_close(values_of(path, env={**os.environ, variable: prefix.format(tmp_path)})[0], x, 0)


def test_values_for_options_are_not_read_as_zeros_either(tmp_path):
    write_dataset(tmp_path / "gain.h5", [2.0])
    path = write_dataset(tmp_path / "in.h5", np.ones((1, 4)))
    write_virtual(path, (1,), [(space((1,)), "gain.h5", "x", space((1,)))], name="gain")
    stage = ["gain", "factor={dataset: gain}"]
    assert values_of(path, *stage).tolist() == [[2] * 4]
    (tmp_path / "gain.h5").unlink()
    assert "gain.h5" in apply(path, *stage, status=1).stderr


def test_resume_sees_a_new_numbered_source(tmp_path):
    path, x = write_series(tmp_path)
    (tmp_path / "part3.h5").rename(tmp_path / "later")
    for length in 30, 40:
        framepipe("apply", path, tmp_path / "out.h5", "--resume")
        assert_close(read_output(tmp_path / "out.h5")[0], x[:, :length], 0)
        if length == 30:
            (tmp_path / "later").rename(tmp_path / "part3.h5")
