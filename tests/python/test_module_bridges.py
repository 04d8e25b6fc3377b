"""The Python module with xarray, Dask, Matplotlib and the fields' own containers."""

import pickle

import numpy as np
import pytest

from module_support import CHAIN, ENVIRONMENT, RATE, demeaned, expected, fp
from support import ROOT, assert_close, random_array, write_dataset

xr = pytest.importorskip("xarray")
FIBRE = ROOT / "data/fibre.h5"
START = np.datetime64("2024-03-01T12:00:00.000000123")
MS = np.timedelta64(1, "ms")
DEMEAN = fp.Pipeline().demean()


def section(samples=2000):
    coords = {
        "time": START + np.arange(samples) * MS,
        "distance": ("distance", 1 + np.arange(6) / 100, {"units": "km"}),
        "station": ("distance", list("abcdef")),
        "site": "north",
    }
    attrs = {"units": "Pa", "operator": "someone", "sample_rate": 1000}
    return xr.DataArray(random_array(samples, 6), coords, ("time", "distance"), "pressure", attrs)


def test_a_dataarray_keeps_what_is_still_true():
    x = section()
    got = CHAIN.select(indices=[4, 1, 2], along="vector")(x)
    want = x[::4, [4, 1, 2]]
    xr.testing.assert_identical(got.coords.to_dataset(), want.coords.to_dataset())
    assert_close(got.values, expected(x, 0)[:, [4, 1, 2]])
    assert (got.name, got.attrs) == ("pressure", {"units": "Pa", "operator": "someone"})


def test_swapped_axes_do_not_inherit_each_others_names():
    coords = {name: (name, np.arange(3.0), {"units": "m"}) for name in "xz"} | {"station": ("x", [7, 8, 9])}
    x = xr.DataArray(random_array(3, 3), coords, ("x", "z"))
    got = fp.Pipeline().swap(roles=["vector", "sample"])(x)
    assert np.array_equal(got, x.values.T) and got.dims == ("vector", "sample") and "station" not in got.coords


def test_a_moved_axis_does_not_take_the_labels_of_other_points():
    x = section().assign_coords(height=("distance", np.arange(6.0)))
    got = fp.Pipeline().select(start=2, along="vector").axis(start="1 km", along="vector")(x)
    assert got.distance.values == pytest.approx([1000, 1010, 1020, 1030])
    assert "height" not in got.coords and "station" not in got.coords
    places = [1000, 1010, 1020, 1030]
    got = fp.Pipeline().select(start=2, along="vector").regrid(10, coordinates=places, along="vector")(x)
    assert "height" not in got.coords and "station" not in got.coords


def test_new_points_get_new_coordinates():
    got = fp.Pipeline().resample(up=2).stack(size="30 m", along="vector")(section())
    assert np.array_equal(got.time, START + np.arange(4000) * np.timedelta64(500, "us"))
    assert got.distance.values == pytest.approx([1.01, 1.04]) and "station" not in got.coords
    got = fp.Pipeline().stack(size=2, along="vector")(section())
    assert got.distance.values == pytest.approx([1005, 1025, 1045]) and got.distance.units == "m"


def test_an_axis_with_a_new_meaning_is_named_by_its_role():
    got = fp.Pipeline().psd(size=100)(section())
    assert got.dims == ("sample", "distance") and got["sample"].units == "Hz" and "time" not in got.coords
    got = fp.Pipeline().split("0.5 s").psd(size=100)(section())
    assert got.dims == ("frame", "sample", "distance") and np.array_equal(got.time, START + np.arange(4) * 500 * MS)
    bare = xr.DataArray(random_array(4, 64), {"y": [0, 2, 4, 6]}, ("y", "x"))
    assert fp.Pipeline().fft(along="vector")(bare).dims == ("vector", "x")
    assert fp.Pipeline().select(start=8)(bare).dims == ("y", "x")


@pytest.mark.parametrize(
    ("dims", "roles"),
    [
        ("a b c d", "frame frame vector sample"),
        ("time a", "sample vector"),
        ("a time b", "frame sample vector"),
        ("vector a b", "vector frame sample"),
        ("sample time", "sample vector"),
    ],
)
def test_roles_come_from_the_names(dims, roles):
    x = xr.DataArray(random_array(*range(2, 2 + len(dims.split()))), dims=dims.split())
    assert fp.array(x).axes == tuple(roles.split())
    got = DEMEAN(x)
    assert got.dims == x.dims
    assert_close(got.values, demeaned(x, roles.split().index("sample")))


def test_keywords_beat_coordinates():
    got = DEMEAN(section(), sample_rate=500, start_time="2020-01-01T00:00:00Z")
    assert np.array_equal(got.time, np.datetime64("2020-01-01") + np.arange(2000) * 2 * MS)
    assert_close(DEMEAN(section(), axes=["vector", "sample"]).values, demeaned(section()))


@pytest.mark.parametrize("times", [np.arange(2000, dtype="f4") / 1000, np.arange(2000) * MS])
def test_times_without_a_date(times):
    x = xr.DataArray(random_array(2000), {"time": ("time", times, {"units": "s"} if times.dtype == "f4" else {})})
    got = CHAIN(x)
    assert np.array_equal(got.time, x.time[::4])
    assert_close(got.values, expected(x))


def test_dates_of_any_kind_stay_true():
    pandas = pytest.importorskip("pandas")
    x = random_array(100)
    zoned = pandas.date_range("2020-01-01 01:00", periods=100, freq="ms", tz="Europe/Berlin")
    want = np.datetime64("2020-01-01") + np.arange(0, 100, 4) * MS
    assert np.array_equal(CHAIN(xr.DataArray(x, {"time": zoned})).time, want)
    assert np.array_equal(CHAIN(xr.DataArray(x, dims="time"), **RATE, start_time="2020-01-01T00:00Z").time, want)
    with pytest.raises(fp.ConfigError, match="1500"):
        DEMEAN(xr.DataArray(x, {"time": np.datetime64("1500-01-01") + np.arange(100)}))


def test_stacked_dimensions_can_be_unstacked():
    x = xr.DataArray(random_array(2, 3, 9), {"row": [5, 6]}, ("row", "column", "time"))
    got = DEMEAN(x.stack(pixel=["row", "column"])).unstack()
    assert_close(got.transpose(*x.dims).values, demeaned(x))


def test_nothing_is_filtered_across_a_gap(tmp_path):
    x = section(3000).isel(time=np.r_[:1200, 2000:3000])
    want = np.concatenate([expected(x[:1200], 0), expected(x[1200:], 0)])
    with pytest.warns(fp.Warning, match="gap"):
        got = CHAIN(x)
        CHAIN(fp.array(x)).save(tmp_path / "out.h5")
        saved = fp.open(tmp_path / "out.h5").to_xarray()
    for each in (got, saved):
        assert_close(each.values, want)
        assert np.array_equal(each.time, x.time[::4])


def test_uneven_coordinates_stay_and_give_no_rate():
    times = np.cumsum(np.random.default_rng(0).exponential(size=200))
    x = xr.DataArray(random_array(200), {"time": ("time", times, {"units": "s"})})
    assert np.array_equal(DEMEAN(x).time, times)
    with pytest.raises(fp.ConfigError, match="unevenly spaced"):
        fp.Pipeline().lowpass(0.1)(x)


def test_the_backend_is_lazy(tmp_path):
    whole = fp.open(FIBRE).to_xarray()
    assert whole.dims == ("sample", "vector") and (whole["sample"].units, whole["vector"].units) == ("s", "m")
    assert whole.time[0] == np.datetime64(fp.open(FIBRE).info["start_time"].rstrip("Z"))
    opened = xr.open_dataarray(FIBRE, engine="framepipe")
    assert not opened.variable._in_memory
    xr.testing.assert_equal(pickle.loads(pickle.dumps(opened))[7:90:3, [5, 2]], whole[7:90:3, [5, 2]])
    assert_close(fp.array(opened).demean()[:, 3], demeaned(whole, 0)[:, 3])
    assert not opened.variable._in_memory
    chunked = xr.open_dataarray(FIBRE, engine="framepipe", chunks={"sample": 300}, vector_step=5)
    assert chunked["vector"][1] - chunked["vector"][0] == 5
    assert_close(DEMEAN(chunked).values, demeaned(whole, 0))


def test_dask_blocks_on_a_cluster(tmp_path, monkeypatch):
    distributed = pytest.importorskip("dask.distributed")
    monkeypatch.setenv("PYTHONPATH", ENVIRONMENT["PYTHONPATH"])
    x = random_array(4, 12000)
    paths = [write_dataset(tmp_path / f"p{i}.h5", part) for i, part in enumerate(np.split(x, 3, 1))]
    lazy = CHAIN.map(lambda block: -block, margin={"sample": 0, "vector": 0})(fp.open(paths, continuous=True, **RATE))
    blocks = lazy.to_dask(chunks=(2, 700), threads=1)
    assert blocks.numblocks == (2, 5)
    assert_close(blocks[1, ::3].compute(), -expected(x)[1, ::3])
    with distributed.Client(
        n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None, local_directory=tmp_path
    ):
        assert_close(blocks.compute(), -expected(x))
        assert_close(fp.array(x).demean().to_dask((1, -1)).compute(), demeaned(x))
        paths[2].unlink()
        with pytest.raises(fp.FileError, match="p2.h5"):
            blocks.compute()


def test_dask_leaves_whole_what_a_stage_needs_whole():
    pytest.importorskip("dask.array")
    large = fp.array(np.broadcast_to(np.float32(1), (20000, 20000)))
    assert large.demean().to_dask().numblocks[1] == 1 and large.demean(along="vector").to_dask().numblocks[0] == 1
    assert large.to_dask(precision="float64").dtype == "f8"
    with pytest.raises(fp.ConfigError, match="chunks"):
        large.to_dask((1, 2, 3))


def test_plot():
    figure = pytest.importorskip("matplotlib.figure")
    x = random_array(2, 5, 40)
    lazy = fp.array(x, **RATE, vector_step=2)
    ax = figure.Figure().subplots()
    assert lazy.plot(ax, frame=1) is ax and (ax.get_xlabel(), ax.get_ylabel()) == ("time (s)", "distance (m)")
    assert np.array_equal(ax.images[0].get_array(), x[1]) and ax.images[0].get_extent()[2:] == [-1, 9]
    ax = (
        fp.array(x[0].T, axes=["sample", "vector"])
        .select(indices=[0, 1, 4], along="vector")
        .plot(figure.Figure().subplots())
    )
    assert np.array_equal(ax.collections[0].get_array(), x[0, [0, 1, 4]])
    ax = fp.array(x[0, 0], **RATE).fft().plot(figure.Figure().subplots())
    assert ax.get_xlabel() == "frequency (Hz)"
    assert_close(ax.lines[0].get_ydata(), abs(np.fft.rfft(x[0, 0])))
    with pytest.raises(fp.ConfigError, match="frame"):
        lazy.plot(frame=2)


def test_dascore():
    dascore = pytest.importorskip("dascore")
    x = section()
    coords = {"time": x.time.values, "distance": 10 + 2.0 * np.arange(6), "depth": ("distance", np.arange(6.0) ** 2)}
    attrs = {"data_type": "strain", "data_units": "nm", "gauge_length": 10}
    patch = dascore.Patch(x.values, coords, ("time", "distance"), attrs).set_units(distance="ft")
    got = CHAIN.select(step=2, along="vector")(patch)
    assert_close(got.data, expected(x, 0)[:, ::2])
    for name, step in (("time", 4), ("distance", 2), ("depth", 2)):
        assert np.array_equal(got.get_array(name), patch.get_array(name)[::step])
        assert got.get_coord(name).units == patch.get_coord(name).units
    assert got.get_coord("time").step == 4 * MS and got.pass_filter(time=(1, 10)).shape == got.shape
    assert (got.attrs.data_type, got.attrs.gauge_length, got.attrs.data_units) == ("strain", 10, patch.attrs.data_units)
    assert not fp.Pipeline().differentiate()(patch).attrs.data_type
    opened, plain = fp.open(FIBRE).to_dascore(), fp.open(FIBRE).to_xarray()
    assert opened.dims == ("time", "distance") and np.array_equal(opened.get_array("time"), plain.time)
    assert fp.array(random_array(3, 9)).to_dascore().dims == ("vector", "sample")


def test_xdas():
    xdas = pytest.importorskip("xdas")
    x = section()
    coords = {
        "time": {"tie_indices": [0, 1999], "tie_values": x.time.values[[0, -1]]},
        "distance": {"tie_indices": [0, 5], "tie_values": [10.0, 20.0]},
    }
    got = CHAIN.select(start="4 m", along="vector")(xdas.DataArray(x.values, coords, name="strain"))
    assert isinstance(got, xdas.DataArray) and got.name == "strain" and isinstance(got["time"], xdas.InterpCoordinate)
    assert np.array_equal(got["time"].values, x.time[::4]) and got["distance"].values.tolist() == [14, 16, 18, 20]
    assert_close(got.values, expected(x, 0)[:, 2:])


def test_spikeinterface():
    core = pytest.importorskip("spikeinterface.core")
    parts = [(random_array(3000, 4, seed=seed) * 100).astype("i2") for seed in range(2)]
    gains = np.array([0.5, 1, 2, 4])
    source = core.NumpyRecording(parts, 1000.0, t_starts=[0, 60], channel_ids=list("abcd"))
    source.set_channel_gains(gains)
    source.set_channel_offsets(7.0)
    source.set_dummy_probe_from_locations(np.c_[np.zeros(4), 20 * np.arange(4)])
    got = CHAIN.select(indices=[3, 1], along="vector")(source)
    for each in (got, pickle.loads(pickle.dumps(got))):
        assert (each.sampling_frequency, each.channel_ids.tolist(), each.get_start_time(1)) == (250, ["d", "b"], 60)
        assert each.get_channel_locations()[:, 1].tolist() == [60, 20]
        traces = each.get_traces(1, 100, 200, channel_ids=["b"], return_in_uV=True)
        assert_close(traces, expected(parts[1] * gains + 7, 0)[100:200, [1]])
    assert fp.Pipeline().stack(size=2, along="vector")(source).channel_ids.tolist() == [0, 1]
    with pytest.raises(fp.ConfigError, match="segments"):
        fp.array(source)
    with pytest.raises(fp.ConfigError, match="forward in time"):
        fp.Pipeline().fft()(source)


def test_positions_and_groups_pass_to_and_from_a_probe():
    pytest.importorskip("spikeinterface.core")
    x, places, groups = random_array(50, 6), np.c_[[0, 0, 0, 40, 40, 40], [0, 20, 40] * 2], [3, 3, 3, 5, 5, 5]
    keys = {"axes": ["sample", "vector"], "sample_rate": 1000}
    source = fp.array(x, positions=places * 1e-6, groups=groups, **keys).to_spikeinterface()
    assert np.array_equal(source.get_channel_locations(), places) and source.get_channel_groups().tolist() == groups
    source.set_channel_groups(list("bbbaaa"))
    got = fp.Pipeline().reference(outer="45 um")(source)
    assert_close(got.get_traces()[:, 3], x[:, 3] - x[:, 4:].mean(1))
    assert got.get_channel_groups().tolist() == list("bbbaaa")
    assert fp.Pipeline().stack(size=3, along="vector")(source).get_channel_locations().tolist() == [[0, 20], [40, 20]]


def test_spikeinterface_stays_lazy_both_ways():
    core = pytest.importorskip("spikeinterface.core")
    month = core.generate_recording(num_channels=8, durations=[30 * 86400.0], sampling_frequency=1000.0, seed=0)
    traces = CHAIN(month).get_traces(start_frame=10**8, end_frame=10**8 + 50)
    assert_close(
        traces, expected(month.get_traces(start_frame=4 * 10**8 - 2000, end_frame=4 * 10**8 + 2000), 0)[500:550]
    )
    opened = fp.open(ROOT / "data/electrodes.h5")
    assert_close(opened.to_spikeinterface().get_traces(start_frame=5, end_frame=9), opened[5:9])


def test_dates_beside_seconds_stay_true(tmp_path):
    lazy = fp.array(random_array(3, 2000), sample_start=2, start_time=START, **RATE)
    for source in (lazy, lazy.split(500)):
        x = source.to_xarray()
        for chain in (fp.Pipeline().resample(up=2), fp.Pipeline().stack(size=2, along=source.axes[0]).stack(size=4)):
            assert np.array_equal(chain(x).time, chain(source).to_xarray().time)
    x = lazy.to_xarray()
    assert np.array_equal(fp.Pipeline().split(500)(x).time, START + (2000 + np.arange(4) * 500) * MS)
    assert np.array_equal(DEMEAN(x, sample_rate=500).time, START + (2000 + np.arange(2000) * 2) * MS)
    assert DEMEAN(x, start_time="2021-01-01").time[0] == np.datetime64("2021-01-01T00:00:02")
    assert fp.Pipeline().resample(up=2)(x.rename(time="utc")).utc[2] == START + 2001 * MS
    xr.testing.assert_identical(DEMEAN(x).coords.to_dataset(), x.coords.to_dataset())
    fp.array(x).save(tmp_path / "x.h5")
    assert np.array_equal(fp.open(tmp_path / "x.h5").to_xarray().time, x.time)
    unrelated = x.assign_coords(time=("sample", START + np.arange(2000) * 7 * MS))
    assert "time" not in fp.Pipeline().resample(up=2)(unrelated).coords


def test_a_time_without_a_unit_keeps_its_name_whatever_the_options_units():
    x = xr.DataArray(random_array(400), {"time": np.arange(400) / 100}, "time")
    xr.testing.assert_identical(fp.Pipeline().lowpass("10 Hz")(x), fp.Pipeline().lowpass(10)(x))


def test_channels_at_one_place_keep_their_names():
    x = section().assign_coords(distance=[0, 0, 20, 20, 40, 40])
    got = fp.Pipeline().select(indices=[5, 0, 1], along="vector")(x)
    xr.testing.assert_identical(got.coords.to_dataset(), x[:, [5, 0, 1]].coords.to_dataset())


def test_a_dataarray_that_is_not_decoded_yet():
    attrs = {"_FillValue": -999, "scale_factor": 0.5, "add_offset": 10, "units": "V"}
    x = xr.DataArray(np.array([2, 4, -999, 6], "i2"), dims="time", attrs=attrs)
    got = fp.Pipeline()(x)
    assert_close(got.values, [11, 12, np.nan, 13])
    assert got.attrs == {"units": "V"} and x.attrs == attrs and x[2] == -999


@pytest.mark.parametrize("dtype", ["f4", "i2"])
def test_a_dask_arrays_mask_counts(dtype):
    dask_array = pytest.importorskip("dask.array")
    x = np.ma.masked_equal(np.array([[1, 2, -999, 3]], dtype), -999)
    assert_close(DEMEAN(dask_array.from_array(x, 2)), [[-1, 0, np.nan, 1]])


def test_an_options_unit_is_not_dropped():
    with pytest.raises(fp.ConfigError, match="by has the unit 's'"):
        fp.Pipeline().shift(xr.DataArray([0.01, 0.02], attrs={"units": "s"}))


def test_a_loaded_rate_that_contradicts_the_coordinates_is_told(tmp_path, recwarn):
    (tmp_path / "c.yaml").write_text("{input: {sample_rate: 1000}, stages: [demean]}")
    chain = fp.Pipeline.load(tmp_path / "c.yaml")
    chain(section())
    chain(section()[::2], sample_rate=500)
    assert not recwarn
    with pytest.warns(fp.Warning, match="sample_rate.*0.001.*0.002"):
        chain(section()[::2])


def test_spikeinterface_keeps_its_stamps():
    core = pytest.importorskip("spikeinterface.core")
    recording = core.NumpyRecording([random_array(400, 2)], 100.0, channel_ids=["a", "b"])
    times = 5 + np.arange(400) / 100 + np.random.default_rng(0).uniform(-1e-4, 1e-4, 400)
    recording.set_times(times)
    assert np.array_equal(fp.Pipeline().decimate(4)(recording).get_times(), times[::4])
    assert fp.Pipeline().resample(up=2)(recording).get_times()[::2] == pytest.approx(times, abs=3e-4)
    with pytest.raises(fp.ConfigError, match="going forward"):
        fp.Pipeline().select(step=-1)(recording)


def test_dascore_gets_numbers_for_named_channels():
    pytest.importorskip("dascore")
    x = xr.DataArray(random_array(2, 400), {"channel": ["a", "b"], "time": np.arange(400) / 100})
    patch = fp.array(x).to_dascore()
    assert list(patch.get_array("channel")) == [0, 1]
    assert_close(patch.data, x.values)


def test_stale_rates_and_ranges_go():
    x = section().assign_attrs(fs=1000, dt=0.001, time_step=0.001, distance_max=1.05)
    x.distance.attrs.update(actual_range=[1, 1.05], long_name="along the cable")
    got = fp.Pipeline().decimate(2).stack(size=2, along="vector")(x)
    assert got.attrs == {"units": "Pa", "operator": "someone"}
    assert got.distance.attrs == {"units": "m", "long_name": "along the cable"}


def test_labels_follow_windows_and_filled_gaps():
    data = section(300).assign_coords(distance=("distance", [5.0, 1, 5, 9, 3, 7], {"units": "m"}))
    broken = data.isel(time=np.r_[:100, 200:300])
    with pytest.warns(Warning, match="gap"):
        near = fp.array(broken, gaps="missing").select(along="vector", from_="2 m", to="6 m").to_xarray()
    assert list(near.station.values) == list("ace")
    assert (near.time.values == data.time.values).all()
    assert_close(near.values, broken.sel(distance=broken.station.isin(list("ace"))).reindex(time=data.time).values)
