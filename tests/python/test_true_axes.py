"""Options keep the units and the order that their files give them, and stages keep the axes true."""

import subprocess

import h5py
import numpy as np
import pytest
from PIL import Image

from support import (
    assert_close,
    attributes,
    command,
    framepipe,
    info,
    random_array,
    read_output,
    run_stages,
    settings,
    write_dataset,
)

KHZ = settings("input", sample_rate=1000)


def with_value(path, values, name="value", **about):
    with h5py.File(path, "a") as file:
        file.create_dataset(name, data=values).attrs.update(about)
    return path


def applied(path, *words, status=0):
    output = path.with_name("out.h5")
    done = framepipe("apply", path, output, *words, "--overwrite", *settings("output", sync=False), status=status)
    return done.stderr if status else read_output(output)


def coordinates(folder, role):
    with h5py.File(folder / "out.h5") as file:
        return file[role][()]


@pytest.fixture
def recording(tmp_path):
    return write_dataset(tmp_path / "in.h5", random_array(3, 400))


@pytest.mark.parametrize(
    ("words", "stored", "about", "written"),
    [
        ("shift by=", [2, 4, 1], {"units": "samples"}, "[2,4,1]"),
        ("shift by=", [2000, 4000, 1000], {"Unit": "µs"}, "[2,4,1]"),
        ("shift by=", [20, 40, 10], {"units": "ms", "scale_factor": 0.1}, "[2,4,1]"),
        ("lowpass cutoff=", 0.05, {"uom": "kHz"}, "50"),
        ("lowpass cutoff=", "0.05", {"units": "kHz"}, "50"),
        ("smooth window=", 9, {"unit": "unitless"}, "9"),
        ("gain along=vector factor=", [2, 4, 1], {"units": "mm"}, "[2,4,1]"),
    ],
)
def test_a_dataset_brings_its_unit(recording, words, stored, about, written):
    got = applied(with_value(recording, stored, **about), *f"{words}{{dataset:\t/value}}".split(" "), *KHZ)
    assert_close(got, applied(recording, *f"{words}{written}".split(), *KHZ))


@pytest.mark.parametrize("beside", ["rate.uom", "rateUnit", "rate_units"])
def test_an_attribute_brings_the_unit_beside_it(recording, beside):
    with h5py.File(recording, "a") as file:
        file.attrs.update({"rate": 2.5, beside: "kHz", "unit": "s"})
    assert info(recording, *settings("input", sample_rate={"attribute": "rate"}))["sample_rate"] == 2500


def test_a_unit_that_does_not_fit_stops_the_run_until_the_config_settles_it(recording):
    with_value(recording, 4, units="ticks")
    assert "'ticks'" in applied(recording, "shift", "by={dataset: /value}", *KHZ, status=2)
    assert_close(
        applied(recording, "shift", "by={dataset: /value, unit: ms}", *KHZ), applied(recording, "shift", "by=4")
    )
    assert "Hz" in applied(recording, "lowpass", "cutoff={dataset: /value, unit: m}", *KHZ, status=2)


def test_a_start_time_counts_from_its_own_epoch(recording):
    with_value(recording, 1.5, units="hours since 2020-03-01 12:00")
    assert info(recording, *settings("input", start_time={"dataset": "/value"}))["start_time"].startswith(
        "2020-03-01T13:30:00"
    )


def test_a_column_of_the_electrode_table_follows_each_series(tmp_path):
    path, values, gains = tmp_path / "in.nwb", random_array(50, 3), np.array([2.0, 3, 5, 7, 11])
    column, routes = "/general/extracellular_ephys/electrodes/gain", {"a": [4, 0, 2], "b": [1, 3, 0]}
    with h5py.File(path, "w") as file:
        file.attrs["nwb_version"], file[column] = "2.7.0", gains
        for name, route in routes.items():
            file.create_group(f"acquisition/{name}").update(data=values, electrodes=route, timestamps=np.arange(50.0))
    stage = ["gain", "along=vector", f"factor={{dataset: {column}}}"]
    assert_close(applied(path, *stage)[0].T, values * gains[routes["a"]])
    assert_close(
        applied(path, *stage, *settings("input", dataset="/acquisition/b/data"))[0].T, values * gains[routes["b"]]
    )


def test_a_step_in_another_unit_converts_the_start(recording):
    applied(recording, *KHZ, *settings("input", sample_start="50 ms"))
    late = recording.with_name("out.h5").rename(recording.with_name("late.h5"))
    deep = info(late, *settings("input", sample_step="2 mm"))
    assert (deep["sample_start"], deep["sample_unit"]) == (pytest.approx(0.1), "m")
    assert info(late, *settings("input", sample_step="2 mm", sample_start="1 m"))["sample_start"] == 1
    assert "input.sample_step" in applied(late, *settings("input", sample_start="1 m"), status=2)


@pytest.mark.parametrize(
    ("frames", "times", "step"),
    [
        ({"frame_step": 10, "frame_start": 5}, [5, 5.1, 5.2, 15, 15.1, 15.2], None),
        ({"frame_step": 0.3}, [0, 0.1, 0.2, 0.3, 0.4, 0.5], 0.1),
        ({}, range(6), None),
    ],
    ids=["apart", "seamless", "unknown"],
)
def test_split_gives_each_frame_its_time(tmp_path, frames, times, step):
    run_stages(
        tmp_path, random_array(2, 1, 400), [{"split": {"size": 200, "overlap": 100}}], sample_rate=1000, **frames
    )
    assert coordinates(tmp_path, "frame") == pytest.approx(list(times))
    assert attributes(tmp_path / "out.h5").get("frame_step") == pytest.approx(step)


@pytest.mark.parametrize("points", [slice(None, None, 2), slice(5, None), slice(2, 7), slice(None, None, -1)], ids=str)
def test_select_keeps_the_negative_frequencies_of_a_complex_spectrum(tmp_path, points):
    select = {key: getattr(points, key) for key in ("start", "stop", "step") if getattr(points, key)}
    run_stages(tmp_path, random_array(1, 1, 10, dtype="c8"), ["fft", {"select": select}], sample_rate=1000)
    assert coordinates(tmp_path, "sample") == pytest.approx(np.fft.fftfreq(10, 1e-3)[points])


def test_stages_refuse_axes_that_are_not_what_they_assume(recording):
    speeds = ["fk_filter", "velocities=[1,2,3000,4000]", *KHZ]
    assert "input.vector_step" in applied(recording, *speeds, *settings("input", vector_rate="5 Hz"), status=2)
    uneven = ["select", "indices=[0,1,5,6]", "correlate", "reference=0", "max_lag=1", *KHZ]
    assert "unevenly" in applied(recording, *uneven, status=2)


def picture(path, *flags):
    framepipe("plot", path, "-o", path.with_suffix(".png"), "--title", "x", "--overwrite", *flags)
    return np.asarray(Image.open(path.with_suffix(".png")))


@pytest.mark.parametrize("transform", ["fft abs", "psd size=16", "correlate reference=0 max_lag=20"])
def test_what_comes_of_a_whole_frame_is_drawn_at_its_centre(recording, transform):
    words = ["split", "size=64", "overlap=56", *transform.split(), *KHZ]
    applied(recording, *words)
    output = recording.with_name("out.h5")
    assert attributes(output)["frame_start"] == 0
    drawn = picture(output, "--vector", 0)
    with recording.with_name("stream").open("wb") as stream:
        subprocess.run(command("apply", recording, "-", *words), stdout=stream, check=True)
    assert np.array_equal(drawn, picture(recording.with_name("stream"), "--vector", 0))
    with h5py.File(output, "a") as file:
        del file["data"].attrs["frame_centre"]
    assert not np.array_equal(drawn, picture(output, "--vector", 0))
    assert np.array_equal(drawn, picture(output, "--vector", 0, *settings("input", frame_start=0.0315)))


def test_a_lag_is_not_labelled_as_time(recording):
    applied(recording, "correlate", "reference=0", "max_lag=20", *KHZ, *settings("input", start_time="2020-01-01"))
    output = recording.with_name("out.h5")
    about, as_lag = attributes(output), picture(output)
    assert (about["sample_name"], about["sample_unit"], about["sample_rate"]) == ("lag", "s", 1000)
    with h5py.File(output, "a") as file:
        del file["data"].attrs["start_time"]
    assert np.array_equal(as_lag, picture(output))
    with h5py.File(output, "a") as file:
        del file["data"].attrs["sample_name"]
    assert not np.array_equal(as_lag, picture(output))


@pytest.mark.parametrize("nothing", [0.0, -0.0])
def test_gprmax_passes_over_an_empty_component(tmp_path, nothing):
    values = random_array(200)
    with h5py.File(tmp_path / "in.h5", "w") as file:
        file.attrs.update(gprMax="3.1.7", dt=5e-12, Iterations=200)
        empty = np.full(200, nothing, "f4")
        file.create_group("rxs/rx1").update(Ex=empty, Ey=values, Ez=empty, Hx=values / 377)
    assert_close(applied(tmp_path / "in.h5")[0, 0], values)


@pytest.mark.parametrize(
    ("data_unit", "unit", "limit"),
    [
        ("volts", "mV", 500),
        ("uV", "millivolts", 5e-4),
        ("nanostrain/s", "ustrain/s", 5e-4),
        ("m/s", "mm/s", 500),
        ("", "mV", 0.5),
    ],
)
def test_a_level_is_converted_to_the_unit_of_the_data(tmp_path, data_unit, unit, limit):
    x = random_array(3, 400)
    path = with_value(with_value(tmp_path / "in.h5", x, "x", units=data_unit), [limit], units=unit)
    assert_close(applied(path, "clip", "max={dataset: /value}")[0], np.minimum(x, 0.5))


def test_a_level_of_another_quantity_or_a_marker_stops_the_run(tmp_path):
    path = with_value(with_value(tmp_path / "in.h5", random_array(3, 400), "x", units="V"), [5], units="pA")
    assert "pA" in applied(path, "detect", "threshold={dataset: /value}", status=2)
    with_value(path, [1, -9999, 2], "gains", _FillValue=-9999)
    assert "factor" in applied(path, "gain", "factor={dataset: /gains}", "along=vector", status=2)


def test_a_long_complex_spectrum_says_that_it_lists_aliases(tmp_path):
    path = write_dataset(tmp_path / "in.h5", random_array(8, dtype="c8"))
    assert "shift" in framepipe("apply", path, tmp_path / "out.h5", "fft", f"size={2**21}", *KHZ).stderr
