"""Files as xarray and netCDF4 write them."""

import numpy as np
import pytest

from instruments import START_NS, converted
from support import assert_close, info, random_array, read_output

netcdf = pytest.importorskip("netCDF4")
xarray = pytest.importorskip("xarray")

DATES = np.datetime64("2024-05-01") + np.arange(20) * np.timedelta64(1, "s")


def written(folder, dims, coords=None):
    xarray.Dataset({"v": (dims, random_array(20, 50))}, coords).to_netcdf(folder / "in.nc")
    return info(folder / "in.nc")


@pytest.mark.parametrize(
    ("dims", "coords", "first"),
    [
        (("obs", "channel"), {}, "sample"),
        (("n_samples", "n_sensors"), {}, "sample"),
        (("nt", "nx"), {}, "sample"),
        (("station", "channel"), {}, "vector"),
        (("time", "twtt"), {"time": DATES}, "vector"),
        (("time", "range_sample"), {"time": DATES}, "vector"),
        (("sample", "time"), {}, "vector"),
        (("trace", "range"), {"time": ("trace", DATES)}, "vector"),
        (("a", "b"), {"time": ("a", DATES)}, "sample"),
        (("a", "b"), {"time": ("a", DATES), "twt": ("b", np.arange(50.0), {"units": "ns"})}, "vector"),
    ],
)
def test_the_order_follows_names_and_coordinates(tmp_path, dims, coords, first):
    assert written(tmp_path, dims, coords)["axes"][0] == first


def test_nanoseconds_without_a_unit(tmp_path):
    about = written(tmp_path, ("time", "x"), {"time": START_NS + 4_000_000 * np.arange(20)})
    assert about["sample_rate"] == pytest.approx(250)


@pytest.mark.parametrize("dtype", ["f8", "i4", "i8"])
@pytest.mark.parametrize(("stamps", "rows"), [(100, 60), (40, 100)])
def test_variables_that_end_at_different_places_of_an_unlimited_dimension(tmp_path, dtype, stamps, rows):
    with netcdf.Dataset(tmp_path / "in.nc", "w") as file:
        file.createDimension("time", None)
        file.createDimension("x", 3)
        file.createVariable("time", dtype, "time").units = "ms since 2024-05-01"
        file["time"][:stamps] = 4 * np.arange(stamps)
        file.createVariable("v", "f4", ("time", "x"))[:rows] = random_array(rows, 3)
    about = info(tmp_path / "in.nc")
    assert (about["sample_rate"], about["sample_start"]) == pytest.approx((250, 0))
    assert about["start_time"].startswith("2024-05-01T00:00:00.000")


@pytest.mark.parametrize(("dtype", "about"), [("i1", {}), ("i2", {"_Unsigned": "true"})])
def test_unwritten_chunks_of_types_without_a_default_marker(tmp_path, dtype, about):
    with netcdf.Dataset(tmp_path / "in.nc", "w") as file:
        file.createDimension("time", 100)
        file.createVariable("v", dtype, "time", chunksizes=[20]).setncatts(about)
        file["v"][:60] = np.arange(60)
    want = np.where(np.arange(100) < 60, np.arange(100), np.nan)
    assert_close(read_output(converted(tmp_path / "in.nc")).ravel(), want)


@pytest.mark.parametrize("name", ["bad", "qc_v", "a_mask"])
def test_flags_are_not_the_samples(tmp_path, name):
    x = random_array(20, 50)
    flags = x > 0 if name == "bad" else (x > 0).astype("i1")
    xarray.Dataset({name: (("a", "b"), flags), "v": (("a", "b"), x)}).to_netcdf(tmp_path / "in.nc")
    assert info(tmp_path / "in.nc")["dataset"] == "/v"
