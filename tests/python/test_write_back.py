"""`layout: source` replaces the samples, keeps everything else, and leaves no stale description."""

import pickle

import h5py
import numpy as np
import pytest

import instruments
from instruments import BUILDERS, build, converted, put
from support import assert_close, attributes, framepipe, info, random_array, read_output, settings, write_dataset

SOURCE = settings("output", layout="source")


def plain(value, file, names):
    """A value that can be compared between files: a reference becomes the first name of its object."""
    if isinstance(value, h5py.RegionReference):
        return names[file[value]], file[value][value].tolist()
    if isinstance(value, h5py.Reference):
        return names[file[value]] if value else None
    if isinstance(value, np.ndarray | np.generic):
        return (
            plain(value.tolist(), file, names) if value.dtype.hasobject else (value.dtype, value.shape, value.tobytes())
        )
    return [plain(item, file, names) for item in value] if isinstance(value, list | tuple) else value


def contents(path):
    found = {}
    with h5py.File(path) as file:
        names = {file["/"]: "/"}
        file.visititems(lambda name, node: names.update({node: f"/{name}"}))
        for node, name in names.items():
            found.update({f"{name}@{key}": plain(value, file, names) for key, value in node.attrs.items()})
            found[name] = plain(node[()], file, names) if isinstance(node, h5py.Dataset) else None
    return {key: value for key, value in found.items() if "@framepipe_" not in key}


def differences(first, second):
    a, b = contents(first), contents(second)
    return {key for key in a.keys() | b.keys() if a.get(key, "absent") != b.get(key, "absent")}


def first_instant(about):
    start = np.datetime64(about.get("start_time", "1970Z")[:-1], "ns") - np.datetime64(instruments.START_NS, "ns")
    return start / np.timedelta64(1, "s") * ("start_time" in about) + about.get("sample_start", 0)


@pytest.mark.parametrize("builder", BUILDERS, ids=lambda builder: builder.__name__)
def test_every_format_reads_back_what_was_computed(tmp_path, builder):
    path, expected = build(tmp_path, builder)
    back = converted(path, "gain", "factor=-3", *SOURCE)
    assert_close(read_output(converted(back)), -3 * expected.values, 1e-6)
    void = ("scale_factor", "add_offset", "data_units")
    assert contents(back).keys() >= {key for key in contents(path) if not key.endswith(void)}


@pytest.mark.parametrize("builder", [instruments.optodas, instruments.nwb, instruments.mcs], ids=lambda b: b.__name__)
def test_integer_scale_becomes_the_formats_own(tmp_path, builder):
    path, expected = build(tmp_path, builder)
    scale = abs(expected.values).max() / 30000
    back = converted(path, *SOURCE, *settings("output", dtype="int16", scale=scale))
    assert_close(read_output(converted(back)), expected.values, 2e-4)


CHANGES = {
    "decimate": ["decimate", "factor=4"],
    "resample": ["resample", "up=2", "down=5"],
    "window": ["select", "start=7", "stop=100"],
    "channels": ["select", "along=vector", "start=1", "step=3"],
}
RESHAPABLE = [
    *(instruments.prodml, instruments.prodml_locus_first_without_rate, instruments.dasdae),
    *(instruments.nwb, instruments.nwb_with_timestamps),
]


@pytest.mark.parametrize("change", CHANGES)
@pytest.mark.parametrize("builder", RESHAPABLE, ids=lambda builder: builder.__name__)
def test_new_shape_is_described_like_a_plain_output(tmp_path, builder, change):
    path, _ = build(tmp_path, builder)
    reference = converted(path, *CHANGES[change])
    want, wanted = read_output(reference), attributes(reference)
    back = converted(path, *CHANGES[change], *SOURCE)
    about = info(back)
    assert_close(read_output(converted(back)), want, 1e-6)
    assert about["sample_rate"] == pytest.approx(wanted["sample_rate"], rel=1e-4)
    assert first_instant(about) == pytest.approx(first_instant(wanted), abs=0.02 / about["sample_rate"])
    if wanted.get("vector_unit") == "m":
        assert (about["vector_start"], about["vector_step"]) == (wanted["vector_start"], wanted["vector_step"])


def test_unit_is_never_read_back_wrong(tmp_path):
    path, _ = build(tmp_path, instruments.prodml)
    assert "unit" not in info(converted(path, "normalize", *SOURCE))
    assert attributes(converted(path, "db", *SOURCE), "Acquisition/Raw[0]")["RawDataUnit"] == "dB"


def test_prodml_counts_and_times(tmp_path):
    path, expected = build(tmp_path, instruments.prodml)
    with h5py.File(converted(path, "select", "start=8", "step=4", *SOURCE)) as file, h5py.File(path) as old:
        raw = file[expected.dataset].parent
        assert np.array_equal(raw["RawDataTime"], old[raw.name]["RawDataTime"][8::4])
        assert (raw["RawData"].attrs["Count"], raw["RawDataTime"].attrs["Count"]) == (58 * 12, 58)
        assert raw["RawDataTime"].attrs["PartEndTime"] == b"2024-03-05T06:07:09.430000+00:00"
        assert (raw["RawData"].attrs["StartIndex"], raw.parent.attrs["MaximumFrequency"]) == (102, 25)


def test_dasdae_coordinates_and_summary(tmp_path):
    path, _ = build(tmp_path, instruments.dasdae)
    with h5py.File(converted(path, "select", "along=vector", "indices=[5,1,2]", "select", "stop=9", *SOURCE)) as file:
        patch = file["waveforms/DAS_1"]
        assert (patch["_coord_distance"][()].tolist(), patch["_coord_depth"][()].tolist()) == ([20, 12, 14], [25, 1, 4])
        summary = pickle.loads(patch.attrs["_attrs_coords"])
    assert summary["distance"] == {"dtype": "float64", "min": 12, "max": 20, "step": None, "units": "m"}
    assert summary["time"]["min"] == np.datetime64(instruments.START_NS, "ns")


@pytest.mark.parametrize(
    ("option", "kept"), [("step=5", [0, 5, 10]), ("start=10", [10, 11]), ("indices=[7,2,3]", [7, 2, 3])]
)
def test_nwb_electrodes_follow_the_channels(tmp_path, option, kept):
    path, _ = build(tmp_path, instruments.nwb)
    with h5py.File(converted(path, "select", "along=vector", option, *SOURCE)) as file:
        electrodes = file["acquisition/probe/electrodes"]
        assert (electrodes[()] - 20).tolist() == kept
        assert file[electrodes.attrs["table"]].name == "/general/electrodes"


def test_nwb_uneven_selection_turns_the_rate_into_timestamps(tmp_path):
    path, _ = build(tmp_path, instruments.nwb)
    with h5py.File(converted(path, "select", "indices=[0,1,10]", *SOURCE)) as file:
        assert "starting_time" not in file["acquisition/probe"]
        np.testing.assert_allclose(file["acquisition/probe/timestamps"], [1.5, 1.505, 1.55])


def test_nwb_series_that_shared_the_timestamps_keeps_them(tmp_path):
    path, _ = build(tmp_path, instruments.nwb_with_timestamps)
    with h5py.File(path, "a") as file:
        put(file.create_group("processing/other"), timestamps=h5py.SoftLink("/acquisition/probe/timestamps"))
    with h5py.File(converted(path, "decimate", "factor=2", *SOURCE)) as file:
        assert (len(file["acquisition/probe/timestamps"]), len(file["processing/other/timestamps"])) == (120, 240)


def test_overlapping_blocks_overlap_again(tmp_path):
    path, expected = build(tmp_path, instruments.febus_overlapping)
    with h5py.File(converted(path, *SOURCE)) as file, h5py.File(path) as old:
        want = old[expected.dataset][()]
        want[0, :5] = want[-1, -5:] = 0
        assert np.array_equal(file[expected.dataset], want)


def test_pieces_of_a_continuous_recording_get_their_own_times(tmp_path):
    for i in range(2):
        with h5py.File(tmp_path / f"part{i}.h5", "w") as file:
            raw = file[instruments.prodml(file).dataset].parent
            raw["RawDataTime"][:] += i * 1_200_000
            for dataset in (raw["RawData"], raw["RawDataTime"]):
                for name in ("PartStartTime", "PartEndTime"):
                    dataset.attrs.pop(name, None)
    flags = [*SOURCE, *settings("input", continuous=True)]
    framepipe("apply", tmp_path / "part*.h5", tmp_path / "out/{stem}.h5", "decimate", "factor=7", *flags)
    times = []
    for i in range(2):
        with h5py.File(tmp_path / f"out/part{i}.h5") as file:
            times.extend(file["Acquisition/Raw[0]/RawDataTime"])
    assert times == list(range(times[0], times[0] + 2_400_000, 35_000))


def test_everything_else_is_kept_in_place(tmp_path):
    path, x = tmp_path / "in.h5", random_array(40, 50)
    with h5py.File(path, "w", userblock_size=512, track_order=True) as file:
        put(file, x=x, axis=np.arange(50.0), twin=h5py.SoftLink("/x"), gone=h5py.ExternalLink("absent.h5", "/y"))
        file["axis"].make_scale("axis")
        file["x"].dims[1].attach_scale(file["axis"])
        group = file.create_group("notes", track_order=True)
        group["loop"], group["same"], group["kind"] = file, file["x"], np.dtype([("a", "i2"), ("b", "f4")])
        group.create_dataset("names", (3,), h5py.string_dtype(), fillvalue="none")[0] = "é"
        group["names"].attrs.update({f"text{i}": "x" * i for i in range(12, 0, -1)})
        group.attrs.update(
            {"large": np.arange(20000), "nothing": h5py.Empty("f4"), "part": file["axis"].regionref[2:5]}
        )
        group["links"] = np.array([(1, file["x"].ref), (2, group.ref)], [("n", "i1"), ("to", h5py.ref_dtype)])
    with open(path, "r+b") as raw:
        raw.write(b"user block")
    (tmp_path / "before.h5").write_bytes(path.read_bytes())

    flags = [*SOURCE, *settings("input", dataset="x"), *settings("output", compression="gzip")]
    framepipe("apply", path, path, "abs", "--overwrite", *flags)
    assert path.read_bytes().startswith(b"user block")
    assert differences(tmp_path / "before.h5", path) == {"/notes/same"}  # The first name of /x.
    with h5py.File(path) as file:
        assert np.array_equal(file["x"], abs(x))
        assert file["twin"] == file["notes/same"] == file["x"] and file["notes/loop"] == file["/"]
        assert file.get("gone", getlink=True).filename == "absent.h5"
        assert list(file) == ["x", "axis", "twin", "gone", "notes"]


def test_linked_samples_are_copied_and_their_own_file_is_untouched(tmp_path):
    x = random_array(4, 50)
    far = write_dataset(tmp_path / "far.h5", x, "group/x")
    before = far.read_bytes()
    with h5py.File(tmp_path / "in.h5", "w") as file:
        file["near"] = h5py.ExternalLink("far.h5", "/group")
    with h5py.File(converted(tmp_path / "in.h5", "abs", *SOURCE)) as file:
        assert np.array_equal(file["near/x"], abs(x))
    assert far.read_bytes() == before


@pytest.mark.parametrize(
    ("builder", "words", "reason"),
    [
        (instruments.silixa, ["decimate", "factor=2"], "shape changes"),
        (instruments.prodml, ["fft"], "another meaning"),
        (instruments.prodml, ["correlate", "reference=0", "max_lag=5"], "another meaning"),
        (instruments.prodml, ["select", "along=vector", "indices=[0,1,5]"], "even"),
        (instruments.prodml, settings("output", dtype="int16", scale=0.5), "output.scale"),
        (instruments.zea, ["abs"], "result is real"),
    ],
)
def test_result_that_the_file_cannot_describe_is_refused(tmp_path, builder, words, reason):
    path, _ = build(tmp_path, builder)
    message = framepipe("apply", path, tmp_path / "out.h5", *words, *SOURCE, status=2).stderr
    assert reason in message and "plain" in message
    assert list(tmp_path.iterdir()) == [path]


def test_several_files_cannot_be_joined_into_a_copy_of_one(tmp_path):
    path, _ = build(tmp_path, instruments.prodml)
    (tmp_path / "parts").mkdir()
    for name in ("a.h5", "b.h5"):
        (tmp_path / "parts" / name).write_bytes(path.read_bytes())
        with h5py.File(tmp_path / "parts" / name, "a") as file:
            file.attrs["name"] = name  # A mere copy would be set aside.
    joined = settings("input", continuous=True, start_time="2024-01-01T00:00:00")
    assert "{stem}" in framepipe("apply", tmp_path / "parts", tmp_path / "out.h5", *joined, *SOURCE, status=2).stderr


@pytest.mark.parametrize(
    ("name", "changed"),
    [
        ("prodml_2.0.h5", {"/Acquisition/Raw[0]/RawData"}),
        ("exp_data.mat73.mat", {"/exp_data/time_data"}),
        ("example_ecephys.nwb", {"/acquisition/raw/data"}),
        ("MLL2217907250U.003.nc", {"/differential_reflectivity", "/differential_reflectivity@_FillValue"}),
    ],
)
def test_real_file_changes_only_in_its_samples(tmp_path, samples, name, changed):
    framepipe("apply", samples / name, tmp_path / name, "demean", *SOURCE)
    assert {key for key in differences(samples / name, tmp_path / name) if "@conversion" not in key} == changed


@pytest.mark.parametrize("stages", [["demean"], ["decimate", "factor=2"], ["split", "size=50", "fft", "abs"]])
def test_own_output_keeps_tables_and_additions(tmp_path, stages):
    first = converted(
        write_dataset(tmp_path / "in.h5", random_array(4, 200)), "stats", *settings("input", sample_rate=100)
    )
    with h5py.File(first, "a") as file:
        file["notes/gains"], file["notes/samples"] = [1, 2], h5py.SoftLink("/data")
        file.attrs["site"] = file["data"].attrs["site"] = "pier"
        means = file["stats/mean"][()]
    reference = converted(first, *stages)
    framepipe("apply", first, first, *stages, *SOURCE, "--overwrite")
    assert np.array_equal(read_output(first), read_output(reference))
    assert set(attributes(first)) == {*attributes(reference), "site"}
    assert info(first).get("sample_step") == info(reference)["sample_step"]
    with h5py.File(first) as file:
        assert np.array_equal(file["stats/mean"], means)
        assert (list(file["notes/gains"]), file["notes/samples"]) == ([1, 2], file["data"])
        assert (file.attrs["site"], len(file.attrs["framepipe_history"])) == ("pier", 2)
        assert file["data"].dims[file["data"].ndim - 1][0] == file["sample"]
    assert "name is taken" in framepipe("apply", first, tmp_path / "again.h5", "stats", *SOURCE, status=2).stderr


def test_own_output_is_not_scaled_twice_whatever_names_its_samples(tmp_path):
    x = np.arange(12, dtype="f4").reshape(3, 4)
    first = converted(write_dataset(tmp_path / "in.h5", x), *settings("output", dtype="int16", scale=0.5))
    with h5py.File(first, "a") as file:
        file["alias"] = h5py.SoftLink("/data")
    for name in "/data/", "/alias":
        back = converted(first, *SOURCE, *settings("input", dataset=name))
        assert np.array_equal(read_output(converted(back))[0], x)
    refused = framepipe("apply", first, tmp_path / "out.h5", *SOURCE, *settings("input", dataset="/da*"), status=2)
    assert "scale" in refused.stderr
