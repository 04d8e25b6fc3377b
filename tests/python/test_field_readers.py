"""The fields' own readers open what framepipe writes. Each test is skipped if its reader is not installed."""

from datetime import datetime, timezone

import numpy as np
import pytest
from scipy.signal import resample_poly

import instruments
from instruments import build, converted
from support import assert_close, framepipe, random_array, settings, write_dataset

pytestmark = pytest.mark.field_readers

SOURCE = settings("output", layout="source")
THIN_OUT = ["select", "start=8", "decimate", "factor=4", "select", "along=vector", "start=2", "step=2"]


def thinned_out(time_major):
    return resample_poly(time_major[8:, 2::2].astype(float), 1, 4, padtype="edge")


def assert_dascore_follows(path, output):
    dascore = pytest.importorskip("dascore")
    framepipe("apply", path, output, *THIN_OUT, *SOURCE)
    before, after = (dascore.spool(file)[0].transpose("time", "distance") for file in (path, output))
    assert_close(after.data, thinned_out(before.data))
    times = after.get_array("time")
    assert abs(times - before.get_array("time")[8::4]).max() <= np.timedelta64(2, "ns")
    np.testing.assert_allclose(after.get_array("distance"), before.get_array("distance")[2::2], atol=1e-9)
    assert dascore.scan(output)[0].time_max == times[-1]


def test_dascore_reads_prodml(tmp_path):
    assert_dascore_follows(build(tmp_path, instruments.prodml)[0], tmp_path / "out.h5")


def test_dascore_reads_dasdae(tmp_path):
    patch = pytest.importorskip("dascore").get_example_patch(shape=(12, 240))
    patch.io.write(tmp_path / "in.h5", "dasdae")
    assert_dascore_follows(tmp_path / "in.h5", tmp_path / "out.h5")


@pytest.mark.parametrize("name", ["prodml_2.0.h5", "deformation_rate_event_1.hdf5"])
def test_dascore_reads_real_files(tmp_path, samples, name):
    assert_dascore_follows(samples / name, tmp_path / "out.h5")


@pytest.mark.parametrize("timing", [{"rate": 200.0, "starting_time": 1.0}, {"timestamps": 1 + np.arange(240) / 200}])
def test_pynwb(tmp_path, timing):
    pynwb = pytest.importorskip("pynwb")
    x, gains = instruments.counts(240, 6), np.arange(1, 7, dtype="f4")
    session = pynwb.NWBFile("test", "1", datetime(2024, 1, 1, tzinfo=timezone.utc))
    shank = session.create_electrode_group("shank", "", "cortex", session.create_device("probe"))
    for _ in gains:
        session.add_electrode(group=shank, location="cortex")
    electrodes = session.create_electrode_table_region(list(range(6)), "all")
    session.add_acquisition(
        pynwb.ecephys.ElectricalSeries(
            name="raw", data=x, electrodes=electrodes, conversion=1e-6, channel_conversion=gains, **timing
        )
    )
    with pynwb.NWBHDF5IO(tmp_path / "in.nwb", "w") as file:
        file.write(session)

    output = converted(tmp_path / "in.nwb", *THIN_OUT, *SOURCE)
    assert pynwb.validate(path=output) == []
    with pynwb.NWBHDF5IO(output) as file:
        series = file.read().acquisition["raw"]
        assert_close(series.get_data_in_units(), thinned_out(x * gains * 1e-6))
        np.testing.assert_allclose(series.get_timestamps(), 1 + np.arange(8, 240, 4) / 200)
        assert series.electrodes.to_dataframe().index.tolist() == [2, 4]


@pytest.mark.parametrize(("engine", "module"), [("h5netcdf", "h5netcdf"), ("netcdf4", "netCDF4")])
def test_xarray_opens_plain_output(tmp_path, engine, module):
    xarray, _ = pytest.importorskip("xarray"), pytest.importorskip(module)
    x = random_array(2, 3, 5, 40)
    flags = settings("input", sample_rate=100, sample_start=2) + settings("output", compression="gzip")
    output = converted(
        write_dataset(tmp_path / "in.h5", x), "select", "along=vector", "indices=[0,1,4]", "stats", *flags
    )
    with xarray.open_dataset(output, engine=engine) as opened:
        assert opened["data"].dims == ("frame_0", "frame_1", "vector", "sample")
        assert np.array_equal(opened["data"], x[:, :, [0, 1, 4]])
        assert opened["vector"].values.tolist() == [0, 1, 4]
        np.testing.assert_allclose(opened["sample"], 2 + np.arange(40) / 100)


@pytest.mark.parametrize(("engine", "module"), [("h5netcdf", "h5netcdf"), ("netcdf4", "netCDF4")])
def test_xarray_reads_its_packed_file_after_write_back(tmp_path, engine, module):
    xarray, _ = pytest.importorskip("xarray"), pytest.importorskip(module)
    x = random_array(50, 4).round(2)
    x[3, 1] = np.nan
    times = np.datetime64("2024-01-01", "ns") + np.arange(50) * np.timedelta64(10, "ms")
    original = xarray.Dataset({"x": (("time", "site"), x)}, {"time": times, "site": list("abcd")})
    packing = {"x": {"dtype": "i2", "scale_factor": 0.01, "add_offset": 3, "_FillValue": -999}}
    original.to_netcdf(tmp_path / "in.nc", engine=engine, encoding=packing, unlimited_dims=["time"])
    with xarray.open_dataset(converted(tmp_path / "in.nc", "gain", "factor=2", *SOURCE), engine=engine) as opened:
        xarray.testing.assert_allclose(opened, original * 2, atol=1e-5)
