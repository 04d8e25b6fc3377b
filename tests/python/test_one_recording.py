"""One recording gives one result, in whichever format, units and order it is stored, and however often it is stated."""

import pickle
from dataclasses import dataclass

import h5py
import numpy as np
import pytest

from instruments import put
from support import assert_close, attributes, framepipe, read_output

TIME_UNITS = {"s": 1, "seconds": 1, "ms": 1e-3, "msec": 1e-3, "us": 1e-6, "\u00b5s": 1e-6, "ns": 1e-9, "min": 60}
RATE_UNITS = {"Hz": 1, "hertz": 1, "kHz": 1e3, "mHz": 1e-3, "MHz": 1e6, "1/s": 1, "1/ms": 1e3}
LENGTH_UNITS = {"m": 1, "metres": 1, "km": 1e3, "dm": 0.1, "cm": 0.01, "mm": 1e-3, "ft": 0.3048, "in": 0.0254}
BLOCK = 20


@dataclass
class Recording:
    """Its methods give one of the ways to state something, by chance."""

    rng: np.random.Generator
    values: np.ndarray  # [vector, sample], whole numbers
    step: float
    spacing: float
    start: np.datetime64  # A whole second.
    gap: tuple[int, int]  # The first sample after it, and how many are lost.

    @property
    def seconds(self):
        points = np.arange(self.values.shape[1])
        return (points + self.gap[1] * (points >= self.gap[0])) * self.step

    @property
    def positions(self):
        return self.spacing * np.arange(len(self.values))

    @property
    def unix(self):
        return int(self.start.astype("M8[s]").astype(int))

    def stamps(self, per_second):
        return self.unix * per_second + np.rint(self.seconds * per_second).astype("i8")

    def either(self, *choices):
        return choices[self.rng.integers(len(choices))]

    def some(self, **statements):
        return {key: value for key, value in statements.items() if self.either(True, False)}

    def in_unit(self, value, units):
        unit = self.either(*units)
        return value / units[unit], unit

    def text(self, seconds=0.0):
        hours, zone = self.either((0, "Z"), (0, "+00:00"), (2, "+02:00"), (-7, "-07:00"))
        return f"{self.start + np.timedelta64(round((seconds + 3600 * hours) * 1e6), 'us')}{zone}"

    def stored(self, time="time", vector="distance"):
        """The values in either order, and the names of their dimensions."""
        return self.either((self.values, [vector, time]), (self.values.T, [time, vector]))


def prodml(file, r, processed=False):
    acquisition = file.create_group("Acquisition")
    group, kind = ("Processed/Fbe[0]", "FbeData") if processed else ("Raw[0]", "RawData")
    group, suffix = acquisition.create_group(group), r.either(".uom", "Unit")
    spacing, unit = r.in_unit(r.spacing, LENGTH_UNITS)
    acquisition.attrs.update(schemaVersion="2.1", SpatialSamplingInterval=spacing)
    acquisition.attrs[f"SpatialSamplingInterval{suffix}"] = unit
    rate, unit = r.in_unit(1 / r.step, RATE_UNITS)
    group.attrs.update(r.some(OutputDataRate=rate, NumberOfLoci=len(r.values)) | {f"OutputDataRate{suffix}": unit})
    values, names = r.stored(vector="locus")
    samples = group.create_dataset(kind + "[0]" * processed, data=values)
    samples.attrs.update(r.some(Dimensions=names, PartStartTime=r.text(), PartEndTime=r.text(r.seconds[-1])))
    per_second, stated = r.either((10**6, {}), (10**6, {"Uom": "us"}), (10**9, {"Uom": "ns"}))
    group.create_dataset(f"{kind}Time", data=r.stamps(per_second)).attrs.update(stated)


def prodml_processed(file, r):
    prodml(file, r, processed=True)


def gdr(file, r):
    (rate, rate_unit), (spacing, unit) = r.in_unit(1 / r.step, RATE_UNITS), r.in_unit(r.spacing, LENGTH_UNITS)
    file.create_group("DasMetadata/Interrogator/Acquisition").attrs.update(
        AcquisitionSampleRate=r.either("NaN", str(rate)),
        AcquisitionSampleRateUnit=rate_unit,
        SpatialSamplingInterval=str(spacing),
        SpatialSamplingIntervalUnit=unit,
        **r.some(AcquisitionStartTime=r.text(-86400)),
    )
    values, names = r.stored("time step", "locus")
    put(file.create_group("DasRawData"), RawData=values, DasTimeArray=r.stamps(10**9).astype("u8"))
    file["DasRawData/RawData"].attrs.update(r.some(DasDimensions=names))


def dasdae(file, r):
    (values, names), (positions, unit) = r.stored(), r.in_unit(r.positions, LENGTH_UNITS)
    file.attrs["__format__"] = "DASDAE"
    patch = put(file.create_group("waveforms/p"), data=values, _coord_time=r.stamps(10**9), _coord_distance=positions)
    patch["_coord_time"].attrs["is_datetime64"] = True
    summary = {"elevation": {"units": r.either(*LENGTH_UNITS)}, "distance": {"min": 0.0, "units": unit}}
    holder, key, value = r.either(
        (patch, "_attrs_coords", np.bytes_(pickle.dumps(summary, 0))),
        (patch, "_attrs_distance_units", unit),
        (patch["_coord_distance"], "units", f"1 {unit}"),
    )
    holder.attrs[key], patch.attrs["_dims"] = value, ",".join(names)


def terra15(file, r):
    file.attrs.update(file_version=6, data_product="velocity", dt_computer=r.step, dx=r.spacing)
    file.attrs.update(r.some(frame_size=BLOCK, nx=len(r.values), file_start_gps_time=float(r.unix)))
    times = r.unix + r.seconds
    group = put(file.create_group("data_product"), data=r.stored()[0], gps_time=times, **r.some(posix_time=times + 9))
    group["data"].attrs.update(r.some(dT=r.step, dx=r.spacing))


def febus(file, r):
    extra = r.either(0, BLOCK // 4, BLOCK // 2)
    padded = np.pad(r.values.T, [(extra, extra), (0, 0)])
    source = file.create_group("host/Source1")
    source["time"] = r.unix + r.seconds[::BLOCK].reshape(r.either(-1, (1, -1)))
    zone = source.create_group("Zone1")
    zone["Strain"] = [padded[i : i + BLOCK + 2 * extra] for i in range(0, len(r.seconds), BLOCK)]
    zone.attrs.update(Spacing=[r.spacing, 1e3 * r.step, 1], Origin=[0, -1e3 * extra * r.step, 0])
    zone.attrs.update(r.either({"Version": "2.3", "SamplingRate": 5e8}, {"SamplingRate": 1 / r.step}))
    zone.attrs.update(r.some(BlockOverlap=200 * extra / BLOCK, BlockRate=1e3 / (BLOCK * r.step)))


def cf_times(r):
    """Numbers and their attributes, from an epoch that is near or far."""
    before, epoch = r.either(
        (0, str(r.start).replace("T", " ") + r.either("", " UTC", " 0:00", "Z")),
        (60, r.text(-60)),
        (r.unix, "1970-1-1"),
        (r.unix + 11_644_473_600, "1601-01-01 00:00:00"),
    )
    if before > 60:
        return before * 10**6 + r.stamps(10**6) - r.unix * 10**6, {"units": f"microseconds since {epoch}"}
    (step, unit), points = r.in_unit(r.step, TIME_UNITS), np.rint(r.seconds / r.step)
    about, offset = {"units": f"{unit} since {epoch}"}, before / TIME_UNITS[unit]
    packed = points.astype("i4"), about | {"scale_factor": step, "add_offset": offset}
    return r.either((offset + points * step, about), packed)


def cf_variables(file, r, time="time"):
    values, names = r.stored(time)
    numbers, about = r.either((values, {}), ((4 * values - 12).astype("i2"), {"scale_factor": 0.25, "add_offset": 3.0}))
    file.create_dataset("strain", data=numbers).attrs.update(about | r.some(_FillValue=numbers.dtype.type(-32000)))
    (times, about), (positions, unit) = cf_times(r), r.in_unit(r.positions, LENGTH_UNITS)
    file.create_dataset(time, data=times).attrs.update(about)
    file.create_dataset("distance", data=positions).attrs["units"] = unit
    return names


def attach(file, variable, names):
    for dimension, name in zip(file[variable].dims, names, strict=True):
        file[name].make_scale(name)
        dimension.attach_scale(file[name])


def bare_dimension(file, name, size):
    file.create_dataset(name, (size,), "f4").make_scale("This is a netCDF dimension but not a netCDF variable.")
    return file[name]


def netcdf(file, r):
    file.attrs.update(r.either({"_NCProperties": "version=2"}, {"_nc3_strict": 1}))
    time = r.either("time", "clock")
    attach(file, "strain", cf_variables(file, r, time))
    file["flags"], file["edges"] = np.ones(file["strain"].shape, "i1"), np.zeros((len(r.seconds), 2))
    file["strain"].attrs["ancillary_variables"], file[time].attrs["bounds"] = "flags", "edges"


def netcdf_auxiliary_time(file, r):
    file.attrs["_NCProperties"] = "version=2"
    names = cf_variables(file, r)
    observations = bare_dimension(file, "obs", len(r.seconds))
    file["distance"].make_scale("distance")
    file["time"].dims[0].attach_scale(observations)
    for dimension, name in zip(file["strain"].dims, names, strict=True):
        dimension.attach_scale(observations if name == "time" else file[name])
    file["strain"].attrs.update(r.some(coordinates="time"))


def netcdf_tie_points(file, r):
    file.attrs["_NCProperties"] = "version=2"
    names, size = cf_variables(file, r), len(r.seconds)
    for name, ties in {"time": [0, r.gap[0] - 1, r.gap[0], size - 1], "distance": [0, len(r.values) - 1]}.items():
        put(file, **{f"{name}_indices": ties, f"{name}_values": file[name][ties]})
        file[f"{name}_values"].attrs.update(file[name].attrs)
        size = len(file.pop(name))
        file["strain"].dims[names.index(name)].attach_scale(bare_dimension(file, name, size))
    file["strain"].attrs["coordinate_interpolation"] = " ".join(f"{n}: {n}_indices {n}_values" for n in names)


def unknown(file, r):
    names, way = cf_variables(file, r), r.either("scales", "labels", "lengths")
    if way == "scales":
        attach(file, "strain", names)
    for dimension, name in zip(file["strain"].dims, names, strict=True) if way == "labels" else ():
        dimension.label = name


def nwb(file, r, place="acquisition/series"):
    series, conversion = file.create_group(place), r.either(1, 0.5)
    series.attrs["neurodata_type"] = "ElectricalSeries"
    series.create_dataset("data", data=r.stored()[0] / conversion).attrs["conversion"] = conversion
    late = r.either(0, 90)
    if r.gap[1] == 0 and r.either(True, False):
        put(series, starting_time=float(late), electrodes=np.arange(len(r.values)))
        series["starting_time"].attrs["rate"] = 1 / r.step
    else:
        put(series, timestamps=late + r.seconds, **r.some(electrodes=np.arange(len(r.values))))
    file[r.either("timestamps_reference_time", "session_start_time")] = r.text(-late)
    if place.startswith("acquisition"):
        file.attrs["nwb_version"] = "2.7.0"


def nwb_series_alone(file, r):
    nwb(file, r, "copied")


def mcs(file, r):
    file.attrs["McsHdf5ProtocolType"] = "RawData"
    columns = [(name, "i8") for name in ["RowIndex", "ConversionFactor", "Exponent", "ADZero", "Tick"]]
    table = np.array([(i, 1000, -3, i, round(r.step * 1e6)) for i in r.rng.permutation(len(r.values))], columns)
    cuts = sorted({0, r.gap[0], len(r.seconds), r.either(0, 7)})
    segments = [(round(r.seconds[a] * 1e6), a, b - 1) for a, b in zip(cuts, cuts[1:], strict=False)]
    stream = file.create_group("Data/Recording_0/AnalogStream/Stream_0")
    put(stream, ChannelData=r.values + np.c_[: len(r.values)], InfoChannel=table, ChannelDataTimeStamps=segments)
    file["Data"].attrs["DateInTicks"] = r.unix * 10**7 + 621_355_968_000_000_000


def neubrex_log(file, r):
    positions, unit = r.in_unit(r.positions, LENGTH_UNITS)
    put(file, data=r.stored()[0], depth=positions, stamps_unix=r.stamps(10**6))
    file["data"].attrs.update(DataUnitLabel="microstrain", StartDateTime=r.text())
    file["depth"].attrs["units"] = unit


def neubrex(file, r):
    spacing, unit = r.in_unit(r.spacing, LENGTH_UNITS)
    file.create_dataset("Acoustic", data=r.values.T).attrs.update(
        {"TimeSamplingInterval(seconds)": r.step, "SpatialSamplingInterval": spacing, "StartStopPositionUnit": unit}
        | r.either({"GPSTimeStamp(UTC)": r.text(), "CPUTimeStamp(UTC)": r.text(7)}, {"CPUTimeStamp(UTC)": r.text()})
        | r.some(StartPosition=0.0, StopPosition=spacing * (len(r.values) - 1), TimeDecimationFilter=1)
    )


def optodas(file, r):
    (values, names), (step, unit) = r.stored(), r.in_unit(r.step, TIME_UNITS)
    put(file, data=values, fileVersion=8)
    header = put(file.create_group("header"), dt=r.step, dx=r.spacing / 5, channels=5 * np.arange(len(r.values)))
    put(header, time=float(r.unix), **r.some(dataScale=1.0, sensitivities=[[0.0]]))
    if r.either(True, False):
        put(header, dimensionNames=names, dimensionUnits=[unit if name == "time" else "m" for name in names])
        put(header.create_group(f"dimensionRanges/dimension{names.index('time')}"), unitScale=step, min=0)


def ap_sensing(file, r):
    file["DAS"], file["Metadata/TraceCount"] = r.stored()[0], [len(r.seconds)]
    for name, value, units in ("DataRate", 1 / r.step, RATE_UNITS), ("SpatialSampling", r.spacing, LENGTH_UNITS):
        number, unit = r.in_unit(value, units)
        file.create_dataset(f"ProcessingServer/{name}", data=[number]).attrs["Unit"] = [unit]
    stamp, zone = r.either((r.text(), "UTC"), (str(r.start + np.timedelta64(3, "h")), "UTC+3"))
    put(file["Metadata"], Timestamp=[stamp], Timezone=[zone])


def silixa(file, r):
    file.create_dataset("Acoustic", data=r.values.T).attrs.update(
        {"SamplingFrequency[Hz]": str(1 / r.step), "ISO8601 Timestamp": r.text()}
        | r.either(
            {"SpatialResolution[m]": str(r.spacing)},
            {"SpatialResolution[m]": str(r.spacing / 2), "Fibre Length Multiplier": "2"},
        )
        | r.either({}, {"Precise Sampling Frequency (Hz)": str(10.9999 / r.step), "Time Decimation": "11"})
    )


def gwosc(file, r):
    step, unit = r.in_unit(r.step, TIME_UNITS)
    gps = r.unix - 315_964_800 + 18
    file.create_dataset("strain/Strain", data=r.values[0]).attrs.update(Xspacing=step, Xunits=unit, Xstart=gps)
    put(file.create_group("meta"), **r.some(GPSstart=gps, Duration=len(r.seconds) * r.step))


def gprmax(file, r):
    file.attrs.update(gprMax="3.1.7", dt=r.step, rxsteps=[2, 0, 0], dx_dy_dz=[r.spacing / 2, 1, 1])
    file["rxs/rx1/Ez"] = r.values.T


def picmus(file, r):
    recording = put(file.create_group("US/US_DATASET0000"), sampling_frequency=[1 / r.step])
    recording["probe_geometry"] = np.stack([r.positions, 0 * r.positions, 0 * r.positions])
    put(recording.create_group("data"), real=r.values[None], **r.some(imag=0 * r.values[None]))


def uff(file, r):
    recording = put(file.create_group("channel_data"), data=r.values, sampling_frequency=[[1 / r.step]])
    recording.attrs["class"] = "uff.channel_data"
    put(recording.create_group("probe"), pitch=r.spacing, N=len(r.values))


def zea(file, r):
    track = file.create_group("tracks/track_0") if r.either(True, False) else file
    track["data/raw_data"], track["scan/sampling_frequency"] = r.values.T[None, None, ..., None], 1 / r.step
    track["scan/probe_geometry"] = np.stack([r.positions, 0 * r.positions, 0 * r.positions], 1)


def pybf(file, r):
    file["data/rf_data/frame_1/shot_1"], file["data/f_sampling"] = r.values, [[1 / r.step]]
    put(file.create_group("trans_params"), x_pitch=r.spacing, x_num_of_elements=len(r.values))


WITH_GAPS = [prodml, prodml_processed, gdr, dasdae, terra15, febus, netcdf, netcdf_auxiliary_time, netcdf_tie_points]
WITH_GAPS += [unknown, nwb, nwb_series_alone, mcs, neubrex_log]
UNDATED = [gprmax, picmus, uff, zea, pybf]
WRITERS = [*WITH_GAPS, neubrex, optodas, ap_sensing, silixa, gwosc, *UNDATED]
UNSPACED = [nwb, nwb_series_alone, mcs, gwosc]


def recording(seed, with_gap):
    rng = np.random.default_rng(seed)
    blocks = rng.integers(8, 14)
    return Recording(
        rng,
        rng.integers(-999, 999, (rng.integers(5, 9), BLOCK * blocks)).astype("f4"),
        rng.choice([5e-4, 1e-3, 4e-3, 0.05]),
        rng.choice([0.25, 1.02, 8.0]),
        np.datetime64("2021-01-01", "s") + rng.integers(10**8),
        (BLOCK * rng.integers(2, blocks - 2), BLOCK * rng.choice([1, 3, 1000]) * with_gap),
    )


def assert_result(path, r, writer):
    about, values = attributes(path), r.values[:1] if writer is gwosc else r.values
    sides = np.split(values.astype("f8"), [r.gap[0]] if r.gap[1] else [], 1)
    assert_close(read_output(path)[0], np.hstack([np.gradient(side, r.step, axis=1) for side in sides]), 1e-5)
    if writer not in UNSPACED:
        assert (about["vector_step"], about["vector_unit"]) == (pytest.approx(r.spacing), "m")
    begun = r.start if writer in UNDATED else np.datetime64(about["start_time"].rstrip("Z"))
    with h5py.File(path) as file:
        seconds = (begun - r.start) / np.timedelta64(1, "s") + file["sample"][()]
    np.testing.assert_allclose(seconds, r.seconds, atol=2e-6)


@pytest.mark.parametrize("writer", WRITERS, ids=lambda writer: writer.__name__)
def test_one_recording_gives_one_result(tmp_path, writer):
    recordings = [recording(seed, with_gap=seed % 2 and writer in WITH_GAPS) for seed in range(12)]
    for seed, r in enumerate(recordings):
        with h5py.File(tmp_path / f"{seed}.h5", "w") as file:
            writer(file, r)
    quiet = ["--quiet", "--set", "output.sync=false"]
    said = framepipe("apply", tmp_path / "*.h5", f"{tmp_path}/direct/", "differentiate", *quiet).stderr
    assert all("gap" in line for line in said.splitlines()) if writer in WITH_GAPS else said == ""
    # framepipe's own format is one more to store it in.
    framepipe("apply", tmp_path / "*.h5", f"{tmp_path}/own/", *quiet)
    framepipe("apply", tmp_path / "own/*.h5", f"{tmp_path}/from_own/", "differentiate", *quiet)
    for seed, r in enumerate(recordings):
        for folder in "direct", "from_own":
            assert_result(tmp_path / folder / f"{seed}.h5", r, writer)
