"""Each known format opens with no options, and the config overrides what it says."""

import h5py
import numpy as np
import pytest

import instruments
from instruments import BUILDERS, build, converted, put
from support import assert_close, attributes, framepipe, info, random_array, read_output, settings, write_dataset


def assert_facts(found, facts):
    for key, value in facts.items():
        assert found.get(key) == (value if isinstance(value, str) else pytest.approx(value, rel=1e-9)), key


@pytest.mark.parametrize("builder", BUILDERS, ids=lambda builder: builder.__name__)
def test_format_is_recognised(tmp_path, builder):
    path, expected = build(tmp_path, builder)
    about = info(path)
    assert builder.__name__.startswith(about["format"])
    assert (about["dataset"], about["axes"]) == (expected.dataset, expected.axes)
    assert_facts(about, expected.facts)

    output = converted(path)
    got = read_output(output)
    assert np.iscomplexobj(got) == np.iscomplexobj(expected.values)
    assert_close(got, expected.values, 1e-6)
    kept = attributes(converted(output))
    assert_facts(kept, expected.facts)
    for name, values in expected.geometry.items():
        np.testing.assert_allclose(kept[f"geometry_{name}"], values, atol=1e-15)
    assert kept.get("carrier") == (5e6 if np.iscomplexobj(got) else None)


def test_a_named_dataset_keeps_its_format(tmp_path):
    path, expected = build(tmp_path, instruments.gprmax)
    output = converted(path, *settings("input", dataset="rxs/rx1/Hy"))
    assert_close(read_output(output), 2 * expected.values)
    assert attributes(output)["sample_rate"] == pytest.approx(2e11)


def test_a_stack_of_a_formats_traces_keeps_the_rate(tmp_path):
    x = random_array(3, 50)
    with h5py.File(tmp_path / "in.h5", "w") as file:
        file.attrs.update({"gprMax": "3.1.7", "dt": 5e-12})
        put(file, **{f"rxs/rx{i + 1}/Ez": trace for i, trace in enumerate(x)})
    output = converted(tmp_path / "in.h5", *settings("input", dataset="/rxs/rx*/Ez"))
    assert np.array_equal(read_output(output)[0], x)
    assert attributes(output)["sample_step"] == 5e-12


def test_a_stack_of_series_with_different_rates_needs_a_rate(tmp_path):
    path, flags = tmp_path / "in.h5", settings("input", dataset="/acquisition/*/data")
    with h5py.File(path, "w") as file:
        file.attrs["nwb_version"] = "2.7.0"
        for rate in 100, 200:
            series = put(file.create_group(f"acquisition/at{rate}"), data=random_array(50), starting_time=0.0)
            series["starting_time"].attrs["rate"] = rate
    assert "another sample rate" in framepipe("info", path, *flags, status=2).stderr
    assert info(path, *flags, *settings("input", sample_rate=50))["sample_rate"] == 50


def test_another_dataset_does_not_take_the_samples_rate(tmp_path):
    path, _ = build(tmp_path, instruments.optodas)
    assert "sample_rate" not in info(path, *settings("input", dataset="/header/channels"))


def test_config_overrides_the_format(tmp_path):
    path, _ = build(tmp_path, instruments.prodml)
    about = info(path, *settings("input", sample_rate=50, vector_start=3, start_time="2001-02-03T04:05:06Z"))
    assert (about["sample_rate"], about["vector_start"], about["vector_step"]) == (50, 3, 2)
    assert about["start_time"] == "2001-02-03T04:05:06.000000000Z"


def test_steps_stay_with_their_dimension_when_roles_change(tmp_path):
    path, _ = build(tmp_path, instruments.prodml)
    about = info(path, *settings("input", axes=["vector", "sample"]))
    assert (about["vector_step"], about["sample_step"], about["sample_unit"]) == (0.005, 2, "m")


def test_calibration_can_be_left_out(tmp_path):
    path, expected = build(tmp_path, instruments.nwb)
    output = converted(path, *settings("input", calibrate=False))
    with h5py.File(path) as file:
        assert np.array_equal(read_output(output)[0].T, file[expected.dataset])
    assert "unit" not in attributes(output)


def test_trim_overrides_the_overlap(tmp_path):
    path, expected = build(tmp_path, instruments.febus_overlapping)
    output = converted(path, *settings("input", trim=[0, 10]))
    assert_close(read_output(output)[..., 5:], expected.values[..., :-5])
    assert attributes(output)["sample_start"] == pytest.approx(-0.05)


@pytest.mark.parametrize("lost", [1, 120])
def test_timestamps_with_a_gap_give_a_rate_and_a_break(tmp_path, lost):
    path, _ = build(tmp_path, instruments.nwb_with_timestamps)
    with h5py.File(path, "a") as file:
        file["acquisition/probe/timestamps"][120:] += lost / 200
        times = file["acquisition/probe/timestamps"][()]
    about = info(path)
    assert about["sample_rate"] == pytest.approx(200, rel=1e-4)
    assert [gap["point"] for gap in about["sample_breaks"]] == [120]
    with h5py.File(converted(converted(path))) as file:
        np.testing.assert_allclose(file["sample"], times, atol=1e-4)  # The stamps jitter by 1e-5.


def test_netcdf_nanoseconds_since_1970_keep_their_digits(tmp_path):
    path, _ = build(tmp_path, instruments.netcdf)
    with h5py.File(path, "a") as file:
        file["clock"][:] = instruments.START_NS + 1 + 100 * np.arange(40)
        file["clock"].attrs["units"] = "nanoseconds since 1970-01-01"
    about = info(path)
    assert about["start_time"] == "2024-03-05T06:07:08.250000001Z"
    assert (about["sample_start"], about["sample_rate"]) == (0, pytest.approx(1e7))


def test_a_shared_path_alone_is_not_a_format(tmp_path):
    assert info(write_dataset(tmp_path / "in.h5", random_array(5, 9), "Acoustic"))["format"] == "unknown"


def test_unknown_file_takes_a_dataset_four_times_any_other(tmp_path):
    path = write_dataset(write_dataset(tmp_path / "in.h5", random_array(4, 10), "a/big"), random_array(10), "small")
    assert info(path)["dataset"] == "/a/big"
    message = framepipe("apply", write_dataset(path, random_array(11), "rival"), tmp_path / "out.h5", status=2).stderr
    assert all(word in message for word in ["/a/big", "/rival", "input.dataset"])


def test_matlab_file(tmp_path):
    x = random_array(4, 30, dtype="c16")
    with h5py.File(tmp_path / "in.mat", "w", userblock_size=512) as file:
        put(file, x=x.view([("real", "f8"), ("imag", "f8")]), rate=np.array([[ord(c)] for c in "2500"], "u2"))
        file["comment"] = np.full((900, 1), 65, "u2")
        for name in ("rate", "comment"):
            file[name].attrs["MATLAB_class"] = np.bytes_("char")
    output = converted(tmp_path / "in.mat", *settings("input", sample_rate={"dataset": "/rate"}))
    assert np.array_equal(read_output(output)[0], x)
    assert attributes(output)["sample_rate"] == pytest.approx(2500)


REAL_FILES = {
    "prodml_2.0.h5": ("prodml", 200),
    "silixa_h5_1.hdf5": ("silixa", 500),
    "terra15_v5_test_file.hdf5": ("terra15", 3217.8),
    "decimated_optodas.hdf5": ("optodas", 500),
    "valencia_febus_example.h5": ("febus", 250),
    "ap_sensing_1.hdf5": ("ap_sensing", 500),
    "deformation_rate_event_1.hdf5": ("dasdae", 1999.976),
    "cylinder_Bscan_2D_merged.out": ("gprmax", 2.11985e11),
    "example_ecephys.nwb": ("nwb", 3051.75),
    "aqnwb_ElectricalSeriesReadExample.h5": ("nwb", 1),
    "mcs_W8_raw.h5": ("mcs", 20000),
    "pybf_rf_dataset.hdf5": ("pybf", 2e7),
    "MLL2217907250U.003.nc": ("netcdf", None),
}


@pytest.mark.parametrize("name", REAL_FILES)
def test_real_file(samples, name):
    about = info(samples / name)
    format_name, rate = REAL_FILES[name]
    assert about["format"] == format_name
    assert about.get("sample_rate") == (rate and pytest.approx(rate, rel=1e-4))
