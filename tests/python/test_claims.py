"""What a file says is used: a third statement settles a contradiction, and without one the run stops."""

import h5py
import numpy as np
import pytest

import instruments
from instruments import START, START_NS, build, converted, put
from support import assert_close, attributes, framepipe, info, random_array, read_output, settings, write_dataset

RAW = "Acquisition/Raw[0]"
SERIES = "acquisition/probe"
ZONE = "host/Source1/Zone1"


def edited(folder, builder, edit):
    path, expected = build(folder, builder)
    with h5py.File(path, "a") as file:
        edit(file)
    return path, expected


def made(folder, datasets, about=None):
    with h5py.File(folder / "in.h5", "w") as file:
        put(file, **datasets)
        for name, values in (about or {}).items():
            (file[name] if name in file else file.create_group(name)).attrs.update(values)
    return folder / "in.h5"


def replace(file, name, values):
    about = dict(file.pop(name).attrs)
    file.create_dataset(name, data=values).attrs.update(about)


def refusal(path):
    said = framepipe("apply", path, path.with_name("out.h5"), status=1).stderr
    assert not path.with_name("out.h5").exists()
    return said


def verdicts(about, key):
    return {claim["origin"].split("/")[-1]: claim["verdict"] for claim in about["claims"] if claim["key"] == key}


def test_info_shows_a_dispute_that_stops_a_run(tmp_path):
    def edit(file):
        file[RAW].attrs["OutputDataRate"] = 800.0
        del file[RAW]["RawData"].attrs["PartEndTime"]

    path, _ = edited(tmp_path, instruments.prodml, edit)
    assert all(word in refusal(path) for word in ["OutputDataRate", "RawDataTime", "800 Hz", "input.sample_rate"])
    about = info(path)
    assert "sample_rate" not in about
    assert verdicts(about, "sample_step") == {"RawDataTime": "disputed", "Raw[0]@OutputDataRate": "disputed"}
    assert "A run would stop" in framepipe("info", path).stdout
    settled = info(path, *settings("input", sample_rate=200))
    assert settled["disputes"] == []
    assert [claim["origin"] for claim in settled["claims"] if claim["key"] == "sample_step" and claim["won"]] == [
        "the config"
    ]


@pytest.mark.parametrize("wrong", ["Raw[0]@OutputDataRate", "RawDataTime"])
def test_the_end_time_settles_the_rate(tmp_path, wrong):
    def edit(file):
        if wrong == "RawDataTime":
            file[RAW]["RawDataTime"][:] *= 1000
        else:
            file[RAW].attrs["OutputDataRate"] = 800.0

    about = info(edited(tmp_path, instruments.prodml, edit)[0])
    assert (about["sample_rate"], about["start_time"], about["disputes"]) == (pytest.approx(200), START, [])
    assert verdicts(about, "sample_step")[wrong] == "overruled"


def test_start_times_that_differ(tmp_path):
    def edit(file):
        file[RAW]["RawData"].attrs["PartStartTime"] = "2024-03-05T05:00:00Z"

    path, _ = edited(tmp_path, instruments.prodml, edit)
    assert info(path)["start_time"] == START  # The stamps end at the stated end.
    with h5py.File(path, "a") as file:
        del file[RAW]["RawData"].attrs["PartEndTime"]
    assert "input.start_time" in refusal(path)


def test_a_label_that_the_lengths_deny(tmp_path):
    path, expected = edited(
        tmp_path, instruments.prodml, lambda file: file[RAW]["RawData"].attrs.update(Dimensions=["locus", "time"])
    )
    assert_close(read_output(converted(path)), expected.values)
    with h5py.File(path, "a") as file:
        del file[RAW].attrs["NumberOfLoci"], file["Acquisition"].attrs["NumberOfLoci"]
    assert "input.axes" in refusal(path)
    assert info(path, *settings("input", axes=expected.axes))["sample_rate"] == pytest.approx(200)


def test_unknown_units_are_neither_metres_nor_hertz(tmp_path):
    def edit(file):
        file["Acquisition"].attrs["SpatialSamplingInterval.uom"] = "cubit"
        file[RAW].attrs.update({"OutputDataRate": 3.0, "OutputDataRate.uom": "frobs"})

    path, _ = edited(tmp_path, instruments.prodml, edit)
    about = info(path)
    assert (about["vector_unit"], about["sample_rate"]) == ("cubit", pytest.approx(200))
    assert "cubit" in framepipe("apply", path, "-", "fk_filter", "velocities=[1,2,3,4]", status=2).stderr
    about = info(path, *settings("input", vector_step=0.9))
    assert (about["vector_unit"], about["vector_start"]) == ("m", pytest.approx(-3.6))


def test_a_copy_keeps_the_units_of_its_numbers(tmp_path):
    def edit(file):
        file["Acquisition"].attrs["SpatialSamplingInterval.uom"] = "ft"
        file[RAW].attrs.update({"OutputDataRate": 0.2, "OutputDataRate.uom": "kHz"})

    path, _ = edited(tmp_path, instruments.prodml, edit)
    stages = ["decimate", "factor=2", "select", "along=vector", "step=2"]
    about = info(converted(path, *stages, *settings("output", layout="source")))
    assert (about["sample_rate"], about["vector_step"]) == pytest.approx((100, 4 * 0.3048))
    assert "overruled" not in verdicts(about, "sample_step").values()


@pytest.mark.parametrize(("overlap", "interval", "rows"), [(100, 0.3, 30), (None, 0.24, 24), (50, 0.2, 20)])
def test_febus_blocks_overlap_as_their_times_say(tmp_path, overlap, interval, rows):
    def edit(file):
        file["host/Source1/time"][:] = START_NS / 1e9 + interval * np.array([0, 1, 2, 5])
        del file[ZONE].attrs["Overlap"]
        file[ZONE].attrs.update({} if overlap is None else {"Overlap": overlap})

    about = info(edited(tmp_path, instruments.febus_overlapping, edit)[0])
    assert (about["samples"], about["sample_rate"]) == (4 * rows, 100)
    assert about["sample_breaks"] == [{"point": 3 * rows, "coordinate": pytest.approx(5 * interval, abs=1e-5)}]


def test_febus_blocks_that_deny_the_rate(tmp_path):
    def edit(file):
        file["host/Source1/time"][:] = START_NS / 1e9 + 0.8 * np.arange(4)

    assert "input.sample_rate" in refusal(edited(tmp_path, instruments.febus_overlapping, edit)[0])


def test_febus_spectrum(tmp_path):
    path, _ = edited(
        tmp_path, instruments.febus_overlapping, lambda file: file[ZONE].move("Strain Rate", "PSD [dB re 1 a|b]")
    )
    about = info(path)
    assert (about["axes"], about["samples"], about["sample_unit"]) == (["frame", "sample", "vector"], 30, "Hz")
    assert (about["frame_step"], about["unit"]) == (pytest.approx(0.2, rel=1e-5), "dB re 1 a/b")
    assert "sample_rate" not in about


def test_prodml_spectra(tmp_path):
    x, group = random_array(4, 3, 11), "Acquisition/Processed/Spectra[0]"
    datasets = {f"{group}/SpectraData": x, f"{group}/SpectraDataTime": START_NS // 1000 + 500_000 * np.arange(4)}
    band = {"StartFrequency": 0.0, "EndFrequency": 50.0}
    about = info(made(tmp_path, datasets, {"Acquisition": {"schemaVersion": "2.1"}, f"{group}/SpectraData": band}))
    assert [about[key] for key in ("sample_step", "sample_unit", "frame_step", "start_time")] == [5, "Hz", 0.5, START]


@pytest.mark.parametrize("shape", [(5, 3, 32), (5, 32)])
def test_nwb_spike_snippets(tmp_path, shape):
    x, times = random_array(*shape), [0.1, 1.2, 2.0, 3.1, 4.0]
    about = {"/": {"nwb_version": "2.7.0"}, SERIES: {"neurodata_type": "SpikeEventSeries"}}
    output = converted(made(tmp_path, {f"{SERIES}/data": x, f"{SERIES}/timestamps": times}, about))
    assert_close(read_output(output), x.reshape(5, -1, 32))
    with h5py.File(output) as file:
        np.testing.assert_allclose(file["frame"], times)


def test_a_calibration_of_zero_is_none(tmp_path):
    path, _ = edited(tmp_path, instruments.nwb, lambda file: file[SERIES]["data"].attrs.update(conversion=0.0))
    output = converted(path)
    assert_close(read_output(output)[0].T, instruments.counts(240, 12))
    assert "unit" not in attributes(output)


@pytest.mark.parametrize("builder", [instruments.nwb_with_timestamps, instruments.prodml])
def test_stamps_behind_a_broken_link(tmp_path, builder):
    def edit(file):
        name = f"{SERIES}/timestamps" if SERIES in file else f"{RAW}/RawDataTime"
        del file[name]
        file[name] = h5py.ExternalLink("gone.h5", "/times")

    path, expected = edited(tmp_path, builder, edit)
    assert "gone.h5" in refusal(path)
    assert info(path, *settings("input", sample_rate=200))["dataset"] == expected.dataset


@pytest.mark.parametrize(
    ("units", "calendar", "first", "start"),
    [
        ("hours since 1-1-1 00:00:0.0", "standard", 17_522_904, "2000-01-01T00:00:00"),
        ("days since 0001-01-01", "proleptic_gregorian", 730_119, "2000-01-01T00:00:00"),
        ("seconds since 2000-01-01", "julian", 0, "2000-01-14T00:00:00"),
        ("seconds since 2020-01-01", "tai", 0, "2019-12-31T23:59:23"),
        ("Seconds since 1992-10-8 15:15:42.5 -6:00", "gregorian", 0, "1992-10-08T21:15:42.5"),
        ("seconds since 2020-01-01T05 GMT", "", 0, "2020-01-01T05:00:00"),
        ("seconds since 2020-01-01", "360_day", 0, None),
    ],
)
def test_cf_epochs(tmp_path, units, calendar, first, start):
    def edit(file):
        file["clock"][:] = first + np.arange(40)
        file["clock"].attrs.update(units=units, calendar=calendar)

    about = info(edited(tmp_path, instruments.netcdf, edit)[0])
    assert about.get("start_time") == (start and f"{np.datetime64(start, 'ns')}Z")
    assert about["sample_start"] == 0


@pytest.mark.parametrize(
    ("about", "missing"),
    [
        ({}, [-32767]),
        ({"_FillValue": np.int16(7), "missing_value": np.int16([100, -5])}, [7, 100, -5]),
        ({"valid_range": np.int16([0, 50])}, [-32767, -5, 100]),
        ({"valid_min": np.int16(0)}, [-32767, -5]),
        ({"valid_max": np.float32(1), "scale_factor": np.float32(0.125)}, [-32767, 20, 100]),
        ({"_Unsigned": "true", "_FillValue": np.int16(-5)}, [-5]),
    ],
)
def test_netcdf_missing_values(tmp_path, about, missing):
    x = np.int16([-32767, -5, 0, 7, 20, 100])
    path = made(tmp_path, {"v": x}, {"/": {"_nc3_strict": 1}, "v": about})
    values = (x.view("u2") if "_Unsigned" in about else x) * about.get("scale_factor", 1.0)
    assert_close(read_output(converted(path)).ravel(), np.where(np.isin(x, missing), np.nan, values))


def test_packing_in_an_unknown_file_is_applied_once(tmp_path):
    x = instruments.counts(3, 50)
    path = made(tmp_path, {"x": x}, {"x": {"scale_factor": 0.5, "add_offset": 2.0}})
    copy = converted(path, *settings("output", layout="source"))
    assert_close(read_output(converted(copy))[0], x * 0.5 + 2)


@pytest.mark.parametrize(
    ("name", "values", "rate"),
    [
        ("time", np.arange(200) * 4.0, None),
        ("Time [ms]", np.arange(200) * 4.0, 250),
        ("timestamps", START_NS + 4_000_000 * np.arange(200), 250),
        ("time", (np.datetime64("2024-05-01", "ms") + 4 * np.arange(200)).astype("S23"), 250),
        ("channels", np.arange(3), None),
        ("positions", np.ones((3, 2)), None),
    ],
)
def test_a_list_beside_unknown_samples_shows_the_order(tmp_path, name, values, rate):
    about = info(made(tmp_path, {"x": random_array(200, 3), name: values}))
    assert (about["dataset"], about["axes"]) == ("/x", ["sample", "vector"])
    assert about.get("sample_rate") == (rate and pytest.approx(rate))


def test_stamps_of_frames_leave_the_default_order(tmp_path):
    about = info(made(tmp_path, {"x": random_array(6, 3, 50), "time_s": np.arange(6) * 2.0}))
    assert (about["axes"], about["frame_step"]) == (["frame", "vector", "sample"], 2)


def test_stamps_without_a_unit_still_show_a_gap(tmp_path):
    points = np.arange(200)
    path = made(tmp_path, {"x": random_array(3, 200), "time": 7 * (points + 50 * (points >= 120))})
    assert "input.sample_rate" in refusal(path)
    about = info(path, *settings("input", sample_rate=10))
    assert about["sample_breaks"] == [{"point": 120, "coordinate": pytest.approx(17)}]


def test_own_output_that_another_program_thinned(tmp_path):
    output = converted(write_dataset(tmp_path / "in.h5", random_array(3, 90)), *settings("input", sample_rate=100))
    with h5py.File(output, "a") as file:
        replace(file, "data", file["data"][:, 6::3])
        replace(file, "sample", file["sample"][6::3])
    about = info(output)
    assert (about["sample_step"], about["sample_start"]) == pytest.approx((0.03, 0.06))


def test_neubrex_decimation_is_not_guessed(tmp_path):
    about = {"TimeSamplingInterval(seconds)": 0.001, "TimeDecimationFilter": 4}
    path = made(tmp_path, {"Acoustic": random_array(50, 4)}, {"Acoustic": about})
    assert "TimeDecimationFilter" in refusal(path)
    assert info(path, *settings("input", sample_rate=250))["disputes"] == []


def test_ordinary_files_run_in_silence(samples, tmp_path):
    for path in sorted(p for p in samples.iterdir() if p.is_file() and h5py.is_hdf5(p)):
        about = info(path)
        assert (about["disputes"], about.get("sample_breaks")) == ([], None), path.name
        assert framepipe("apply", path, tmp_path / f"{path.stem}.h5", "--quiet").stderr == "", path.name


def test_stamps_left_over_from_before_a_decimation(tmp_path):
    path, _ = edited(tmp_path, instruments.prodml, lambda file: replace(file, f"{RAW}/RawData", random_array(60, 12)))
    assert "cut or decimated" in refusal(path)


def test_a_stamp_too_few_still_gives_the_rate(tmp_path):
    name = f"{SERIES}/timestamps"
    path, _ = edited(tmp_path, instruments.nwb_with_timestamps, lambda file: replace(file, name, file[name][:-1]))
    assert info(path)["sample_rate"] == pytest.approx(200, rel=1e-4)


def test_stamps_in_a_virtual_dataset_without_its_source(tmp_path):
    def edit(file):
        layout = h5py.VirtualLayout((240,), "f8")
        layout[:] = h5py.VirtualSource("gone.h5", "times", (240,))
        del file[SERIES]["timestamps"]
        file[SERIES].create_virtual_dataset("timestamps", layout)

    assert "gone.h5" in refusal(edited(tmp_path, instruments.nwb_with_timestamps, edit)[0])


def test_gwpy_series(tmp_path):
    about = info(made(tmp_path, {"H1:X": random_array(50)}, {"H1:X": {"dx": 0.25, "x0": 10.0, "xunit": "s"}}))
    assert (about["sample_rate"], about["sample_start"]) == (4, 10)


@pytest.mark.parametrize("order", [("vector", "sample"), ("sample", "vector")])
def test_dates_of_traces_yield_to_the_time_of_samples(tmp_path, order):
    x = random_array(20, 200) if order[0] == "vector" else random_array(200, 20)
    about = info(made(tmp_path, {"x": x, "gps_time": 1.7e9 + np.arange(20), "time_us": np.arange(200.0)}))
    assert (tuple(about["axes"]), about["sample_rate"]) == (order, pytest.approx(1e6))


def test_a_stack_of_several_units_has_none(tmp_path):
    path = made(
        tmp_path, {"c1": random_array(50), "c2": random_array(50)}, {"c1": {"units": "V"}, "c2": {"units": "Pa"}}
    )
    assert "unit" not in info(path, *settings("input", dataset="c*"))


@pytest.mark.parametrize("text", ["(time, channel)", "['time', 'channel']", "time x channel"])
def test_names_of_dimensions_in_one_text(tmp_path, text):
    assert info(made(tmp_path, {"x": random_array(50, 3)}, {"x": {"dims": text}}))["axes"] == ["sample", "vector"]


@pytest.mark.parametrize(("rate", "rows"), [(800, 4000), (2000, 4000), (250, 3999), (250, 4001)])
def test_stamps_that_are_coarse_or_one_off_in_number(tmp_path, rate, rows):
    about = info(made(tmp_path, {"x": random_array(rows, 3), "time_ms": np.arange(4000) * 1000 // rate}))
    assert (about["axes"], about["sample_rate"]) == (["sample", "vector"], pytest.approx(rate, rel=1e-3))
    assert "sample_breaks" not in about
