"""Outputs that are not plain HDF5: each opens in its format's own reader, and is as safe as an HDF5 file."""

import json
import os
import subprocess

import h5py
import numpy as np
import obspy
import pytest
import segyio
import soundfile
import xarray

import instruments
from support import assert_close, command, framepipe, info, random_array, read_output, settings, write_dataset
from test_faults import assert_refused, snapshot, with_faults  # noqa: F401

pytestmark = pytest.mark.field_readers
SUFFIXES = ["npy", "bin", "zarr", "sgy", "mseed", "wav"]
START = "2024-02-29T23:59:58.250000000Z"
TIMED = settings("input", sample_rate=250, start_time=START)
TIME_FIRST = settings("input", axes=["sample", "vector"])


@pytest.fixture
def recording(tmp_path):
    return write_dataset(tmp_path / "in.h5", random_array(6, 9000))


def names(folder):
    return sorted(path.name for path in folder.iterdir())


def opened(path):
    """[vector, sample] and the step, as the format's own reader finds them."""
    if path.suffix in (".npy", ".bin"):
        about = json.loads(path.with_name(f"{path.name}.json").read_text())
        x = np.load(path) if path.suffix == ".npy" else np.fromfile(path, about["dtype"]).reshape(about["shape"])
        return x.T if about["axes"][0] == "sample" else x, about["sample_step"]
    if path.suffix == ".zarr":
        data = xarray.open_zarr(path, consolidated=True)["data"].transpose("vector", "sample")
        return data.values, np.diff(data["sample"]).mean()
    if path.suffix == ".sgy":
        with segyio.open(path, ignore_geometry=True) as file:
            return file.trace.raw[:], segyio.tools.dt(file, 0) / 1e6
    if path.suffix == ".mseed":
        traces = obspy.read(path).sort()
        return np.array([trace.data for trace in traces]), traces[0].stats.delta
    x, rate = soundfile.read(path, always_2d=True)
    return x.T, 1 / rate


def read_back(path):
    framepipe("apply", path, path.parent / "back.h5", "--overwrite")
    return read_output(path.parent / "back.h5")


def statuses(*words):
    report = words[1].with_name("report.json")
    framepipe(*words, "--report", report)
    return [output["status"] for output in json.loads(report.read_text())["outputs"]]


@pytest.mark.parametrize("time_first", [False, True])
@pytest.mark.parametrize("suffix", SUFFIXES)
def test_result_in_many_blocks_opens_and_reads_back(tmp_path, suffix, time_first):
    x, out = random_array(37, 40003), tmp_path / f"out.{suffix}"
    source = write_dataset(tmp_path / "in.h5", x.T if time_first else x)
    framepipe("apply", source, out, *TIMED, *TIME_FIRST * time_first, "--memory", "8M", "--set", "output.plot=true")
    got, step = opened(out)
    assert np.array_equal(got, x) and step == pytest.approx(0.004)
    assert set(names(tmp_path)) - {f"out.{suffix}.json"} == {"in.h5", out.name, f"{out.name}.png"}
    assert np.array_equal(read_back(out)[0], x)
    about = info(out)
    assert about["sample_step"] == 0.004
    if suffix != "wav":
        first = np.datetime64(about["start_time"][:-1]) + np.timedelta64(round(about["sample_start"] * 1e9), "ns")
        assert first == np.datetime64(START[:-1])


@pytest.mark.parametrize("suffix", SUFFIXES)
@pytest.mark.parametrize("dtype", ["float64", "int16"])
def test_types(tmp_path, suffix, dtype):
    x, out = np.round(random_array(3, 50) * 999), tmp_path / f"out.{suffix}"
    done = framepipe("apply", write_dataset(tmp_path / "in.h5", x), out, *TIMED, *settings("output", dtype=dtype))
    as_counts = (suffix, dtype) == ("wav", "int16")
    assert np.array_equal(opened(out)[0] * (32768 if as_counts else 1), x) and ("32768" in done.stderr) == as_counts


@pytest.mark.parametrize("suffix,compression", [("npy", "none"), ("bin", "none"), ("zarr", "gzip"), ("zarr", "zstd")])
@pytest.mark.parametrize(
    "builder", ["nwb_with_timestamps", "picmus", "febus_overlapping", "gapped", "uneven", "frames"]
)
def test_description_reads_back_as_that_of_hdf5(tmp_path, suffix, compression, builder):
    source, flags = tmp_path / "in.h5", settings("output", compression=compression)
    if builder in ("gapped", "uneven"):
        times = np.r_[:50, 80:130] / 250 if builder == "gapped" else np.arange(100.0) ** 2
        xarray.Dataset({"x": (("time", "n"), random_array(100, 3))}, {"time": times}).to_netcdf(
            source, engine="h5netcdf"
        )
        flags += settings("output", dtype="int16", scale=0.001)
    elif builder == "frames":
        write_dataset(source, random_array(2, 3, 4, 50))
    else:
        source = instruments.build(tmp_path, getattr(instruments, builder))[0]
    outputs = [tmp_path / "out.h5", tmp_path / f"out.{suffix}"]
    for output in outputs:
        framepipe("apply", source, output, *flags)
    ignored = ("path", "format", "dataset", "origins", "claims", "candidates", "history", "notes")
    want, got = ({key: value for key, value in info(output).items() if key not in ignored} for output in outputs)
    assert got == want and len(info(outputs[1])["history"]) == 1
    assert np.array_equal(*map(read_back, outputs), equal_nan=True)
    if suffix != "zarr":
        beside = json.loads((tmp_path / f"out.{suffix}.json").read_text())
        assert {key: beside[key] for key in want if key != "disputes"}.items() <= want.items()


def test_zarr_that_xarray_has_cut_follows_its_coordinates(recording):
    framepipe("apply", recording, recording.with_name("out.zarr"), *TIMED)
    cut = xarray.open_zarr(recording.with_name("out.zarr")).isel(sample=slice(500, None, 2)).load().drop_encoding()
    cut.transpose().to_zarr(recording.with_name("cut.zarr"), zarr_format=2)
    about = info(recording.with_name("cut.zarr"))
    assert (about["sample_step"], about["sample_start"], about["vectors"]) == (pytest.approx(0.008), 2, 6)


def test_zarr_holds_tables(recording):
    stages = ["stats", "detect", "threshold=99", *TIMED]
    for name in ("out.h5", "out.zarr"):
        framepipe("apply", recording, recording.with_name(name), *stages)
    with h5py.File(recording.with_name("out.h5")) as file:
        groups = [name for name in file if isinstance(file[name], h5py.Group)]
        for name in groups:
            table = xarray.open_zarr(recording.with_name("out.zarr"), group=name, chunks=None)
            assert all(np.array_equal(table[column], file[name][column]) for column in file[name])
    assert len(groups) == 2
    assert_refused(recording, "table named", flags=["stats", "name=.."], status=2, output="new.zarr")


def test_table_from_a_pipe_is_not_dropped(recording):
    stream = subprocess.run(command("apply", recording, "-", "stats"), capture_output=True, check=True).stdout
    done = subprocess.run(command("apply", "-", recording.with_name("out.npy")), input=stream, capture_output=True)
    assert done.returncode == 2 and b"table" in done.stderr and names(recording.parent) == ["in.h5"]


REFUSALS = [
    *((suffix, ["stats", *TIMED], "table") for suffix in SUFFIXES if suffix != "zarr"),
    *((suffix, ["analytic", *TIMED], "complex") for suffix in ("sgy", "mseed", "wav")),
    *((suffix, ["psd", *TIMED], "not time") for suffix in ("sgy", "wav")),
    ("npy", settings("output", compression="gzip"), "output.compression"),
    ("npy", ["analytic", *settings("output", dtype="int16", scale=1)], "complex values of int16"),
    ("zarr", settings("output", layout="source"), "is for HDF5"),
    ("sgy", settings("output", dtype="float16"), "float16"),
    ("sgy", settings("output", dtype="int16", scale=0.1), "output.scale"),
    ("mseed", [], "input.sample_rate"),
    ("mseed", settings("input", sample_rate=1e6), "microseconds"),
    ("mseed", ["split", "size=100", *TIMED], "90 frames"),
    ("wav", settings("input", sample_rate=99.5), "99.5 Hz"),
    ("wav", [*TIMED, *TIME_FIRST], "9000 vectors"),
]


@pytest.mark.parametrize("suffix,flags,cause", REFUSALS)
def test_what_a_format_cannot_hold_is_refused_before_any_work(recording, suffix, flags, cause):
    assert_refused(recording, f"out.{suffix}", cause, flags=[*flags, "--dry-run"], status=2, output=f"new/out.{suffix}")


def test_segy_of_revision_2_and_of_frames(tmp_path):
    x, out = random_array(2, 3, 70000), tmp_path / "out.sgy"
    flags = settings("input", sample_rate=30000, sample_start=-1.5)
    assert "revision 2" in framepipe("apply", write_dataset(tmp_path / "in.h5", x), out, *flags).stderr
    with segyio.open(out, ignore_geometry=True) as file:
        assert np.array_equal(file.trace.raw[:], x.reshape(6, -1))
        assert list(file.attributes(segyio.su.fldr)[:]) == [1, 1, 1, 2, 2, 2]
    assert (info(out)["sample_rate"], info(out)["sample_start"]) == (pytest.approx(30000, rel=1e-12), -1.5)


@pytest.mark.parametrize("rate", [0.1, 100 / 3, 48000, 2500.0312])
def test_mseed_keeps_rates_microseconds_and_gaps(tmp_path, rate):
    x, out, start = random_array(3, 5000), tmp_path / "out.mseed", "1969-12-31T23:59:59.999983"
    x[0, 100:2000] = x[1] = x[2, :3] = np.nan
    framepipe(
        "apply", write_dataset(tmp_path / "in.h5", x), out, *settings("input", sample_rate=rate, start_time=start)
    )
    traces = [trace for trace in obspy.read(out).sort() if len(trace)]
    assert [(trace.stats.station, len(trace)) for trace in traces] == [("00000", 100), ("00000", 3000), ("00002", 4997)]
    assert traces[0].stats.starttime == obspy.UTCDateTime(start)
    assert traces[1].stats.starttime - traces[0].stats.starttime == pytest.approx(2000 / rate, abs=1e-6)
    assert traces[0].stats.sampling_rate == pytest.approx(rate, rel=1e-7)
    assert np.array_equal(read_back(out)[0], x, equal_nan=True)


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_resume_shards_and_continuous(tmp_path, suffix):
    x, form = random_array(2, 3600), {"bin": "raw", "sgy": "segy"}.get(suffix, suffix)
    for i, part in enumerate(np.split(x, 36, 1)):  # So many that their list outgrows a header.
        write_dataset(tmp_path / f"raw/a long name of a part, number {i}.h5", part)
    job = tmp_path / "job.yaml"
    job.write_text("input: {path: raw, continuous: true, sample_rate: 250}\noutput: {sync: false}\nstages: [abs]\n")
    whole = ["run", job, "-o", tmp_path / f"all.{suffix}", "--resume"]
    assert statuses(*whole) + statuses(*whole) == ["written", "current"]
    assert np.array_equal(opened(tmp_path / f"all.{suffix}")[0], abs(x))
    assert np.array_equal(read_back(tmp_path / f"all.{suffix}")[0], abs(x))

    each = ["run", job, "-o", f"{tmp_path}/out/", *settings("output", format=form), "--resume"]
    assert set(statuses(*each, "--shard", "1/2")) == {"written"}
    assert sorted(statuses(*each)) == ["current"] * 18 + ["written"] * 18
    framepipe("run", job, tmp_path / "out", "-o", tmp_path / "joined.h5")
    assert np.array_equal(read_output(tmp_path / "joined.h5")[0], abs(x))
    # Outputs in which no point falls any more go, with all their files.
    job.write_text(job.read_text().replace("abs", "select: {stop: 150}"))
    framepipe(*each)
    assert len(names(tmp_path / "out")) == (4 if suffix in ("npy", "bin") else 2)


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_failure_or_kill_keeps_the_earlier_output(recording, suffix, with_faults):  # noqa: F811
    out = recording.with_name(f"out.{suffix}")
    framepipe("apply", recording, out, "abs", *TIMED)
    before, listed = snapshot(recording.parent), names(recording.parent)
    assert_refused(recording, "exists", flags=TIMED, output=out.name)
    for fault, cause in (("full", "disk or quota is full"), ("flush", "Input/output error")):
        for name in (out.name, f"new/{out.name}"):
            assert_refused(recording, cause, flags=[*TIMED, "--overwrite"], output=name, env=with_faults(fault))
    framepipe("apply", recording, out, *TIMED, "--overwrite", status=-9, env=with_faults("kill no-proc"))
    assert before.items() < snapshot(recording.parent).items()
    framepipe("apply", recording, out, *TIMED, "--overwrite", env=with_faults("no-exchange"))
    assert names(recording.parent) == listed and opened(out)[0].min() < 0
    assert_refused(out, "in place", flags=["--overwrite"], status=2, output=out.name)


def test_files_of_others_are_not_replaced(recording):
    folder = recording.parent
    (folder / "out.npy.json").write_text("{}")
    assert_refused(recording, "out.npy.json", "did not write", flags=["--overwrite"], output="out.npy")
    assert_refused(recording, "a.npy.json", flags=["--report", folder / "a.npy.json"], status=2, output="a.npy")
    framepipe("apply", recording, f"{folder}/out.zarr/")
    for source, output in (("out.zarr/data", "out.zarr"), ("out.zarr", "out.zarr/vector")):
        before, flags = snapshot(folder), ["--overwrite", *settings("output", format="zarr")]
        assert "the input" in framepipe("apply", folder / source, folder / output, *flags, status=2).stderr
        assert snapshot(folder) == before
    (folder / "out.zarr/data/notes.txt").write_text("mine")
    for flag in ("--overwrite", "--resume"):
        assert_refused(recording, "notes.txt", flags=["abs", flag], output="out.zarr")


def test_description_of_another_array_is_not_believed(recording):
    framepipe("apply", recording, out := recording.with_name("out.npy"))
    np.save(out, random_array(3, 5))
    assert_refused(out, "out.npy.json", "another array")
    assert_refused(recording, "exists", flags=["--resume"], output="out.npy")


@pytest.mark.parametrize("suffix", ["npy", "zarr"])
def test_rights(recording, suffix):
    recording.chmod(0o640)
    out = recording.parent / "new" / f"out.{suffix}"
    framepipe("apply", recording, out, umask=0)
    assert {(path.is_dir(), path.stat().st_mode & 0o777) for path in out.parent.rglob("*")} - {(True, 0o750)} == {
        (False, 0o640)
    }
    out.chmod(0o700)
    framepipe("apply", recording, out, "--overwrite")
    framepipe("apply", out, out.with_name("next.h5"))
    assert (out.stat().st_mode & 0o777, out.with_name("next.h5").stat().st_mode & 0o777) == (0o700, 0o600)


def test_link_to_a_store_stays_a_link(recording):
    framepipe("apply", recording, store := recording.with_name("store.zarr"), *TIMED)
    os.symlink("store.zarr", link := recording.with_name("link.zarr"))
    framepipe("apply", recording, link, "abs", *TIMED, "--overwrite")
    assert link.is_symlink() and opened(store)[0].min() >= 0


@pytest.mark.parametrize("form", ["hdf5", "npy", "raw", "zarr", "segy", "mseed", "wav"])
def test_format_beats_the_suffix(recording, form):
    words = ["apply", recording, recording.with_name("out.csv"), *TIMED, *settings("output", format=form), "--resume"]
    assert "HDF5" not in framepipe(*words).stderr and statuses(*words) == ["current"]
    assert info(recording.with_name("out.csv"))["format"] == ("framepipe" if form == "hdf5" else form)


def test_other_suffixes_get_hdf5(recording):
    assert "is HDF5" in framepipe("apply", recording, recording.with_name("out.csv")).stderr
    assert "HDF5" not in framepipe("apply", recording, recording.with_name("out.result")).stderr
    assert h5py.is_hdf5(recording.with_name("out.csv"))
    framepipe("apply", path := recording.rename(recording.with_name("old.bin")), path, "abs", "--overwrite")
    assert h5py.is_hdf5(path)
    assert "not a pipe" in framepipe("apply", path, "-", *settings("output", format="npy"), status=2).stderr


def test_prodml(tmp_path):
    import dascore
    import xdas

    source, out = instruments.build(tmp_path, instruments.prodml_locus_first_without_rate)[0], tmp_path / "out.h5"
    with h5py.File(source, "a") as file:
        file["Acquisition"].attrs.update({"GaugeLength": 1000.0, "GaugeLengthUnit": "cm"})
        file["Acquisition/Raw[0]"].attrs.update({"RawDescription": "Strain rate", "RawDataUnit": "1/s"})
    flags = [*settings("output", layout="prodml", plot=True), *settings("input", vector_step=2, vector_start=-6)]
    framepipe("apply", source, out, "decimate", "factor=2", *flags)
    plain = instruments.converted(source, "decimate", "factor=2")
    want, about = read_output(plain)[0], info(plain)
    patch = dascore.spool(out)[0]
    assert np.array_equal(patch.data.T, want) and np.array_equal(
        xdas.open_dataarray(str(out), engine="prodml").values.T, want
    )
    assert (patch.attrs.gauge_length, patch.attrs.data_type, patch.get_array("distance")[1]) == (10, "strain_rate", -4)
    assert patch.get_array("time")[0] == np.datetime64(about["start_time"][:-1])
    assert_close(np.diff(patch.get_array("time")).mean() / np.timedelta64(1, "s"), about["sample_step"])
    assert np.array_equal(read_back(out)[0], want) and info(out)["format"] == "prodml"

    framepipe("apply", source, out, "differentiate", *flags, "--overwrite")
    assert dascore.read(out)[0].attrs.data_type == ""
    assert_refused(
        source, "input.vector_start", "fits, 4", flags=[*flags, *settings("input", vector_start=4.5)], status=2
    )
    assert_refused(source, "not time", flags=["fft", "abs", *flags], status=2)
