"""In a copy, whatever refers to a changed axis or quantity follows it, or the run stops."""

from datetime import datetime, timezone

import h5py
import numpy as np
import pytest

import instruments
from instruments import START_NS, build, converted, put
from support import assert_close, attributes, framepipe, info, random_array, settings, write_dataset

SOURCE = settings("output", layout="source")
ACROSS = ["select", "along=vector"]
RAW = "Acquisition/Raw[0]"


def refusal(path, *words):
    message = framepipe("apply", path, path.with_name("refused.h5"), *words, *SOURCE, status=2).stderr
    assert not path.with_name("refused.h5").exists()
    return message


def first_instant(about):
    return np.datetime64(about["start_time"][:-1], "ns") + np.timedelta64(round(about["sample_start"] * 1e9), "ns")


@pytest.mark.parametrize(
    "builder",
    [instruments.prodml, instruments.dasdae, instruments.nwb, instruments.nwb_with_timestamps],
    ids=lambda builder: builder.__name__,
)
def test_overridden_rate_and_start_time_are_written(tmp_path, builder):
    path, expected = build(tmp_path, builder)
    about = info(converted(path, *settings("input", sample_rate=250, start_time="2025-01-01T00:00:00"), *SOURCE))
    offset = np.timedelta64(round(expected.facts.get("sample_start", 0) * 1e9), "ns")
    assert about["sample_rate"] == pytest.approx(250)
    assert abs(first_instant({"sample_start": 0} | about) - np.datetime64("2025-01-01") - offset) < 1000


def test_overridden_rate_holds_for_all_of_gprmax(tmp_path):
    back = converted(build(tmp_path, instruments.gprmax)[0], *settings("input", sample_step=1e-11), *SOURCE)
    assert attributes(back, "/")["dt"] == 1e-11


@pytest.mark.parametrize(
    "builder",
    [instruments.silixa, instruments.optodas, instruments.mcs, instruments.netcdf, instruments.picmus],
    ids=lambda builder: builder.__name__,
)
def test_format_that_cannot_follow_takes_only_its_own_axes(tmp_path, builder):
    path, expected = build(tmp_path, builder)
    rate = expected.facts["sample_rate"]
    assert info(converted(path, *settings("input", sample_rate=rate), *SOURCE))["sample_rate"] == pytest.approx(rate)
    assert "sample_rate" in refusal(path, *settings("input", sample_rate=1.001 * rate))
    assert "order" in refusal(path, *ACROSS, "step=-1")
    assert "order" in refusal(path, "select", "step=-1")


def test_unknown_file_is_reordered_only_if_nothing_describes_it(tmp_path):
    x = random_array(3, 50)
    path = write_dataset(tmp_path / "in.h5", x)
    with h5py.File(converted(path, *ACROSS, "step=-1", *SOURCE, *settings("input", sample_rate=10))) as file:
        assert np.array_equal(file["x"], x[::-1])
    assert "order" in refusal(write_dataset(path, [b"a", b"b", b"c"], "labels"), *ACROSS, "step=-1")


@pytest.mark.parametrize(
    ("builder", "words", "reason"),
    [
        (instruments.prodml, [*ACROSS, "start=1", "step=2"], "whole number of steps"),
        (instruments.prodml, ["stack", "along=vector", "size=2"], "whole number of steps"),
        (instruments.prodml, ["stack"], "two samples"),
        (instruments.prodml, settings("input", sample_step="2 m"), "another meaning"),
        (instruments.dasdae, ["stack", "along=vector", "size=2"], "depth"),
        (instruments.nwb, ["stack", "along=vector", "size=2"], "mixtures"),
        (instruments.nwb, ["decimate", "along=vector", "factor=2"], "mixtures"),
        (instruments.nwb, ["differentiate"], "unit"),
        (instruments.nwb, ["analytic"], "complex"),
        (instruments.netcdf, settings("output", dtype="float16"), "float16"),
        (instruments.gprmax, ["decimate", "factor=4"], "other components"),
        (instruments.febus_overlapping, ["integrate"], "quantity"),
        (instruments.terra15_version_4, ["integrate"], "quantity"),
        (instruments.picmus, ["demodulate", "frequency=1e6"], "carrier"),
        (instruments.picmus, ["select", "along=frame", "indices=[1,0,2]"], "order"),
    ],
)
def test_what_would_be_misdescribed_is_refused(tmp_path, builder, words, reason):
    assert reason in refusal(build(tmp_path, builder)[0], *words)


def test_gprmax_with_one_component_takes_a_new_step_but_no_start(tmp_path):
    path, _ = build(tmp_path, instruments.gprmax)
    with h5py.File(path, "a") as file:
        del file["rxs/rx1/Ex"], file["rxs/rx1/Hy"]
    about = attributes(converted(path, "decimate", "factor=4", *SOURCE), "/")
    assert (about["dt"], about["Iterations"]) == (2e-11, 60)
    assert "sample_start" in refusal(path, "select", "start=10")


def test_prodml_loci_keep_the_numbers_that_a_calibration_uses(tmp_path):
    path, _ = build(tmp_path, instruments.prodml)
    write_dataset(path, np.arange(12.0), "Acquisition/FacilityCalibration[0]/Calibration[0]/LocusDepthPoint")
    assert attributes(converted(path, *ACROSS, "start=3", *SOURCE), "Acquisition")["StartLocusIndex"] == -1
    assert "FacilityCalibration" in refusal(path, *ACROSS, "step=2")


def test_gap_keeps_its_true_times(tmp_path):
    path, _ = build(tmp_path, instruments.nwb_with_timestamps)
    times = 1.5 + np.arange(240) / 200 + 60 * (np.arange(240) >= 120)
    with h5py.File(path, "a") as file:
        file["acquisition/probe/timestamps"][:] = times
    add_trials(path, [(130, 20)])
    with h5py.File(converted(path, "decimate", "factor=2", *SOURCE)) as file:
        np.testing.assert_allclose(file["acquisition/probe/timestamps"], times[::2], atol=1e-9)
        assert trials_of(file)[0] == (65, 10)


def add_trials(path, runs):
    """The last row belongs to another series."""
    with h5py.File(path, "a") as file:
        rows = [(*run, file["acquisition/probe"].ref) for run in runs] + [(1, 3, file["acquisition/a_speed"].ref)]
        fields = [("idx_start", "i4"), ("count", "i4"), ("timeseries", h5py.ref_dtype)]
        file["intervals/trials/timeseries"] = np.array(rows, fields)


def trials_of(file):
    return [(first, count) for first, count, _ in file["intervals/trials/timeseries"]]


@pytest.mark.parametrize(
    ("words", "runs"),
    [
        (["decimate", "factor=4"], [(0, 3), (26, 10)]),
        (["resample", "up=2"], [(0, 20), (202, 80)]),
        (["select", "start=110"], [(-1, -1), (0, 31)]),
        ([*ACROSS, "stop=3"], [(0, 10), (101, 40)]),
    ],
)
def test_nwb_trials_keep_their_samples(tmp_path, words, runs):
    path, _ = build(tmp_path, instruments.nwb)
    add_trials(path, [(0, 10), (101, 40), (-1, -1)])
    with h5py.File(converted(path, *words, *SOURCE)) as file:
        assert trials_of(file) == [*runs, (-1, -1), (1, 3)]
        assert file[file["intervals/trials/timeseries"][0][2]].name == "/acquisition/probe"


def test_nwb_references_that_cannot_follow(tmp_path):
    path, _ = build(tmp_path, instruments.nwb)
    add_trials(path, [(0, 10)])
    assert "trials" in refusal(path, "select", "step=-1")
    assert "trials" in refusal(path, *settings("input", sample_rate=100))
    with h5py.File(path, "a") as file:
        series = h5py.SoftLink("/acquisition/probe")
        put(file.create_group("processing/spikes"), source_idx=[5, 9], source_electricalseries=series)
    assert "spikes" in refusal(path, "decimate", "factor=2")


def test_region_reference_into_moved_samples_is_refused(tmp_path):
    path, expected = build(tmp_path, instruments.prodml)
    with h5py.File(path, "a") as file:
        file.attrs["event"] = file[expected.dataset].regionref[100:120]
    converted(path, "demean", *SOURCE)
    assert "region" in framepipe("apply", path, tmp_path / "out.h5", "select", "start=50", *SOURCE, status=1).stderr


def test_tables_of_an_own_output_stop_a_change_of_their_axes(tmp_path):
    path = write_dataset(tmp_path / "in.h5", random_array(4, 200))
    assert "/events" in refusal(converted(path, "detect", "threshold=2"), "decimate", "factor=2")
    assert "/stats" in refusal(converted(path, "stats"), *ACROSS, "step=-1")


@pytest.mark.parametrize(
    ("builder", "holder", "names"),
    [
        (instruments.prodml, RAW, {"RawDataUnit": "rad", "RawDescription": "Phase"}),
        (instruments.dasdae, "waveforms/DAS_1", {"_attrs_data_units": "m / s", "_attrs_data_type": "velocity"}),
        (instruments.terra15_unfinished, "/", {"data_product_units": "m/s", "data_product": "velocity"}),
        (instruments.netcdf, "strain", {"units": "Pa", "standard_name": "air_pressure", "long_name": "pressure"}),
    ],
)
def test_unit_and_name_of_another_quantity_are_gone(tmp_path, builder, holder, names):
    path, _ = build(tmp_path, builder)
    with h5py.File(path, "a") as file:
        file[holder].attrs.update(names)
    assert names.items() <= attributes(converted(path, "demean", *SOURCE), holder).items()
    after = attributes(converted(path, "normalize", *SOURCE), holder)
    assert not any(after.get(name) for name in names)


def test_mcs_channels_get_the_new_unit(tmp_path):
    path, expected = build(tmp_path, instruments.mcs)
    with h5py.File(converted(path, "differentiate", *SOURCE)) as file:
        assert list(file[expected.dataset].parent["InfoChannel"]["Unit"]) == [b"V/s"] * 3


@pytest.mark.parametrize("compression", ["none", "gzip"])
@pytest.mark.field_readers
def test_netcdf_copy_takes_more_records(tmp_path, compression):
    netcdf, x = pytest.importorskip("netCDF4"), random_array(50, 3)
    with netcdf.Dataset(tmp_path / "in.nc", "w") as file:
        file.createDimension("time", None), file.createDimension("site", 3)
        file.createVariable("x", "f4", ("time", "site"), fill_value=-999)[:] = x
    output = converted(tmp_path / "in.nc", "abs", *SOURCE, *settings("output", compression=compression))
    with netcdf.Dataset(output, "a") as file:
        file["x"][51] = [1, 2, 3]
    with netcdf.Dataset(output) as file:
        assert_close(file["x"][:].filled(np.nan), np.vstack([abs(x), [np.nan] * 3, [1, 2, 3]]))


@pytest.mark.field_readers
def test_dascore_reads_new_units_single_samples_and_other_coordinates(tmp_path):
    dascore = pytest.importorskip("dascore")
    patch = dascore.get_example_patch(shape=(12, 240)).update_coords(depth=("distance", 3.0 * np.arange(12)))
    patch.set_units("m/s", depth="ft").update_attrs(data_type="velocity").io.write(tmp_path / "in.h5", "dasdae")
    words = ["differentiate", "select", "stop=1", *ACROSS, "step=2"]
    copy = dascore.spool(converted(tmp_path / "in.h5", *words, *SOURCE))[0]
    assert (copy.shape, copy.attrs.data_type, copy.attrs.data_units) == ((6, 1), "", dascore.get_quantity("m/s**2"))
    assert copy.get_array("depth").tolist() == [0, 6, 12, 18, 24, 30]
    assert copy.get_coord("depth").units == dascore.get_quantity("ft")

    # These channels lie where the first ones did, and must not get their depths.
    first = patch.get_array("distance")[:8].tolist()
    for moving in (["axis", "start=0"], ["regrid", f"coordinates={first}", f"step={first[1] - first[0]}"]):
        words = [*ACROSS, "start=4", *moving, "along=vector", *SOURCE]
        said = framepipe("apply", tmp_path / "in.h5", tmp_path / "moved.h5", *words, status=2).stderr
        assert "depth cannot follow" in said


@pytest.mark.field_readers
def test_pynwb_finds_the_samples_of_an_epoch(tmp_path):
    pynwb = pytest.importorskip("pynwb")
    session = pynwb.NWBFile("test", "1", datetime.fromtimestamp(START_NS // 10**9, timezone.utc))
    series = pynwb.TimeSeries(name="clock", data=np.arange(1000) / 100, unit="s", rate=100.0)
    session.add_acquisition(series)
    session.add_epoch(2.0, 2.5, timeseries=[series])
    with pynwb.NWBHDF5IO(tmp_path / "in.nwb", "w") as file:
        file.write(session)
    output = converted(tmp_path / "in.nwb", "select", "start=50", "step=10", *SOURCE)
    assert pynwb.validate(path=output) == []
    with pynwb.NWBHDF5IO(output) as file:
        np.testing.assert_allclose(file.read().epochs["timeseries"][0][0].data, [2.0, 2.1, 2.2, 2.3, 2.4])
