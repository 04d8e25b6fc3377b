"""Builds a small file of each known format. Every builder returns what framepipe should make of its file."""

import pickle
from dataclasses import dataclass, field

import h5py
import numpy as np

from support import framepipe, random_array

START = "2024-03-05T06:07:08.250000000Z"
START_NS = 1_709_618_828_250_000_000
TIME_MAJOR = ["sample", "vector"]


@dataclass
class Expected:
    dataset: str
    axes: list
    values: np.ndarray  # [frame, vector, sample], calibrated
    facts: dict = field(default_factory=dict)  # Keys of `info --json`.
    geometry: dict = field(default_factory=dict)


def counts(*shape, seed=0):
    return (random_array(*shape, seed=seed) * 900).astype("i2")


def time_major(dataset, values, **facts):
    return Expected(dataset, TIME_MAJOR, values.T[None], facts)


def put(group, **datasets):
    for name, value in datasets.items():
        group[name] = value
    return group


def prodml(file, locus_first=False):
    x = counts(240, 12)
    acquisition = file.create_group("Acquisition")
    acquisition.attrs.update(
        {"schemaVersion": np.bytes_("2.1"), "NumberOfLoci": 12, "StartLocusIndex": -4, "PulseRate": 4000.0}
        | {"PulseWidth": 50.0, "SpatialSamplingInterval": 2.0, "SpatialSamplingInterval.uom": np.bytes_("m")}
        | {"MaximumFrequency": 100.0, "uuid": np.bytes_("1")}
    )
    raw = acquisition.create_group("Raw[0]")
    raw.attrs.update({"NumberOfLoci": 12, "StartLocusIndex": -4, "OutputDataRate": 200.0, "RawDataUnit": "rad"})
    put(raw, RawData=x.T if locus_first else x, RawDataTime=START_NS // 1000 + 5000 * np.arange(240))
    for part in raw.values():
        part.attrs.update({"Count": part.size, "StartIndex": 400})
        part.attrs["PartStartTime"] = np.bytes_("2024-03-05T06:07:08.250000+00:00")
        part.attrs["PartEndTime"] = np.bytes_("2024-03-05T06:07:09.445000+00:00")
    raw["RawData"].attrs["Dimensions"] = np.array(["locus", "time"] if locus_first else ["time", "locus"], "S")
    facts = {"sample_rate": 200, "vector_step": 2, "vector_start": -8, "start_time": START, "unit": "rad"}
    return Expected(raw["RawData"].name, TIME_MAJOR[:: -1 if locus_first else 1], x.T[None], facts)


def prodml_locus_first_without_rate(file):
    expected = prodml(file, locus_first=True)
    del file["Acquisition/Raw[0]"].attrs["OutputDataRate"]
    return expected


def silixa(file):
    x = counts(50, 9)
    file.create_dataset("Acoustic", data=x).attrs.update(
        {"SamplingFrequency[Hz]": "500", "SpatialResolution[m]": "2", "Fibre Length Multiplier": "1.25"}
        | {"Start Distance (m)": "0.75", "GPSTimeStamp": "05/03/2024 06:07:08.250 (UTC)"}
    )
    return time_major("/Acoustic", x, sample_rate=500, vector_step=2.5, vector_start=0.75, start_time=START)


def terra15_unfinished(file):
    x, times = random_array(100, 7), START_NS / 1e9 + np.arange(100) / 2000
    times[80:] = 0
    file.attrs.update({"file_version": 6, "data_product": "velocity", "data_product_units": "m/s", "dx": 1.5})
    file.attrs.update({"dt_computer": 1 / 2000, "sensing_range_start": 30.0, "file_start_computer_time": times[0]})
    put(file.create_group("data_product"), data=x, gps_time=times)
    facts = {"sample_rate": 2000, "vector_step": 1.5, "vector_start": 30, "start_time": START, "unit": "m/s"}
    return time_major("/data_product/data", x[:80], **facts)


def terra15_version_4(file):
    x = random_array(60, 7)
    file.attrs.update({"file_version": 4, "data_product": "strainrate", "dt_computer": 0.001, "dx": 1.5})
    file.attrs["file_start_gps_time"] = START_NS / 1e9
    file["strainrate/data"] = x
    return time_major("/strainrate/data", x, sample_rate=1000, start_time=START)


def optodas(file):
    x, sensitivities = counts(80, 5), np.array([[2.0, 4, 5, 8, 10]])
    put(file, data=x, fileVersion=8)
    put(file.create_group("header"), dt=0.002, dx=1.02, time=START_NS / 1e9, channels=100 + 5 * np.arange(5))
    put(file["header"], dataScale=np.float32(0.5), sensitivities=sensitivities, unit=np.bytes_("rad/(s*m)"))
    put(file["header"], sensitivityUnits=[b"rad/(strain*m)"], dimensionNames=[b"time", b"distance"])
    facts = {"sample_rate": 500, "vector_step": 5.1, "vector_start": 102, "start_time": START, "unit": "strain/s"}
    return time_major("/data", x * 0.5 / sensitivities, **facts)


def febus_overlapping(file):
    line = random_array(4 * 20 + 10, 6)
    source = file.create_group("host/Source1")
    source.attrs.update({"WholeExtent": np.zeros(6), "SamplingRate": [5e8], "Version": "2.3"})
    source["time"] = START_NS / 1e9 + 0.15 - 0.05 + 0.2 * np.arange(4)
    zone = source.create_group("Zone1")
    zone.attrs.update({"Spacing": [4.0, 10.0, 1.0], "Origin": [100.0, -150.0, 0], "Extent": [2, 7, 0, 29, 0, 0]})
    zone.attrs["Overlap"] = [50]
    zone["Strain Rate"] = np.stack([line[20 * i : 20 * i + 30] for i in range(4)])
    facts = {"sample_rate": 100, "vector_step": 4, "vector_start": 108, "start_time": START}
    return Expected(zone["Strain Rate"].name, ["sample", *TIME_MAJOR], line[5:85].T[None], facts)


def ap_sensing(file):
    x = counts(40, 11).astype("i4")
    file["DAS"], file["DAQ/PositionStart"], file["DAQ/SamplingRate"] = x, [124.0], [250e6]
    put(file.create_group("ProcessingServer"), DataRate=[500], SpatialSampling=np.float32([1.25]))
    file["Metadata/Timestamp"] = ["2024-03-05T06:07:08.25Z"]
    return time_major("/DAS", x, sample_rate=500, vector_step=1.25, vector_start=124, start_time=START)


def gdr(file):
    x = random_array(30, 8)
    file.create_group("DasMetadata/Interrogator/Acquisition").attrs.update(
        {"AcquisitionSampleRate": "NaN", "SpatialSamplingInterval": "1.021", "UnitOfMeasure": "NaN"}
    )
    put(file.create_group("DasRawData"), RawData=x, DasTimeArray=(START_NS + 1000 * np.arange(30)).astype("u8"))
    file["DasRawData/RawData"].attrs["DasDimensions"] = ["time step", "locus"]
    return time_major("/DasRawData/RawData", x, sample_rate=1e6, vector_step=1.021, start_time=START)


def dasdae(file):
    x = random_array(12, 240)
    file.attrs.update({"__format__": np.bytes_("DASDAE"), "__DASDAE_version__": np.bytes_("1")})
    patch = put(file.create_group("waveforms/DAS_1"), data=x, _coord_distance=10 + 2.0 * np.arange(12))
    put(patch, _coord_time=START_NS + 5_000_000 * np.arange(240), _coord_depth=np.arange(12.0) ** 2)
    for name, dimension in {"time": "time", "distance": "distance", "depth": "distance"}.items():
        patch.attrs[f"_cdims_{name}"] = np.bytes_(dimension)
        patch[f"_coord_{name}"].attrs.update({"is_datetime64": name == "time", "is_timedelta64": False})
    patch.attrs.update({"_dims": np.bytes_("distance,time"), "_attrs_data_units": np.bytes_("m / s")})
    patch.attrs["_attrs_coords"] = np.bytes_(pickle.dumps({"distance": {"units": "m"}}, 0))
    facts = {"sample_rate": 200, "vector_step": 2, "vector_start": 10, "start_time": START, "unit": "m / s"}
    return Expected("/waveforms/DAS_1/data", ["vector", "sample"], x[None], facts)


def gprmax(file):
    x = random_array(240, 12)
    file.attrs.update({"gprMax": "3.1.7", "dt": 5e-12, "Iterations": 240})
    put(file.create_group("rxs/rx1"), Ex=np.zeros_like(x), Ez=x, Hy=2 * x)
    return time_major("/rxs/rx1/Ez", x, sample_rate=2e11)


def nwb(file):
    x, per_channel = counts(240, 12), np.linspace(1, 2, 12, dtype="f4")
    file.attrs["nwb_version"] = "2.7.0"
    file["timestamps_reference_time"] = "2024-03-05T07:07:08.25+01:00"
    put(file.create_group("acquisition/a_speed"), data=np.ones(5), timestamps=np.arange(5.0))
    series = put(file.create_group("acquisition/probe"), data=x, starting_time=1.5, electrodes=np.arange(12) + 20)
    series["channel_conversion"] = per_channel
    series.attrs["neurodata_type"] = "ElectricalSeries"
    series["data"].attrs.update({"conversion": 1e-6, "offset": 2e-4, "unit": "volts"})
    series["starting_time"].attrs.update({"rate": np.float32(200), "unit": "seconds"})
    series["electrodes"].attrs["table"] = file.create_group("general/electrodes").ref
    facts = {"sample_rate": 200, "sample_start": 1.5, "start_time": START, "unit": "volts"}
    return time_major(series["data"].name, x * 1e-6 * per_channel + 2e-4, **facts)


def nwb_with_timestamps(file):
    expected = nwb(file)
    del file["acquisition/probe/starting_time"]
    jitter = np.r_[0, 1e-5 * random_array(238), 0]
    file["acquisition/probe/timestamps"] = 1.5 + np.arange(240) / 200 + jitter
    return expected


def mcs(file):
    x = counts(3, 70).astype("i4")
    file.attrs["McsHdf5ProtocolType"] = "RawData"
    fields = [("RowIndex", "i4"), ("Unit", h5py.string_dtype()), ("Exponent", "i4"), ("ADZero", "i4")]
    fields += [("Tick", "i8"), ("ConversionFactor", "i8")]
    table = np.array([(2, "V", -9, 30, 50, 300), (0, "V", -9, 10, 50, 100), (1, "V", -6, 20, 50, 2)], fields)
    stream = put(file.create_group("Data/Recording_0/AnalogStream/Stream_0"), ChannelData=x, InfoChannel=table)
    file["Data"].attrs["DateInTicks"] = START_NS // 100 + 621_355_968_000_000_000
    volts = (x - [[10], [20], [30]]) * [[100e-9], [2e-6], [300e-9]]
    facts = {"sample_rate": 20000, "start_time": START, "unit": "V"}
    return Expected(stream["ChannelData"].name, ["vector", "sample"], volts[None], facts)


def gwosc(file):
    x = random_array(500, dtype="f8") * 1e-19
    file["quality/simple/DQmask"] = np.ones(400, "u4")
    file.create_dataset("strain/Strain", data=x).attrs.update({"Xspacing": 1 / 4096, "Xstart": 1126259446})
    facts = {"sample_rate": 4096, "start_time": "2015-09-14T09:50:29.000000000Z"}
    return Expected("/strain/Strain", ["sample"], x[None, None], facts)


def netcdf(file):
    x = counts(40, 6)
    x[3, 2] = -9999
    file.attrs["_NCProperties"] = np.bytes_("version=2")
    put(file, strain=x, clock=120_000 + 4 * np.arange(40), position=np.arange(6) * 0.5)
    file["clock"].attrs["units"] = "milliseconds since 2024-3-5 6:7:8.25"
    file["position"].attrs["units"] = "km"
    for dimension, name in zip(file["strain"].dims, ["clock", "position"], strict=True):
        file[name].make_scale(name)
        dimension.attach_scale(file[name])
    file["strain"].attrs.update({"scale_factor": 0.01, "add_offset": 5.0, "_FillValue": np.int16([-9999])})
    values = np.where(x == -9999, np.nan, x * 0.01 + 5)
    return time_major("/strain", values, sample_rate=250, sample_start=120, vector_step=500, start_time=START)


ELEMENTS = (np.arange(8) - 3.5) * 3e-4
ANGLES = np.array([-0.1, 0, 0.1])
PROBE = np.stack([ELEMENTS, np.zeros(8), np.zeros(8)])
PLANE_WAVES = {"elements": ELEMENTS, "angles": ANGLES, "sound_speed": [1500]}
ECHOES = ["frame", "vector", "sample"]


def picmus(file, iq=True):
    x = random_array(3, 8, 40, dtype="c8" if iq else "f4")
    recording = put(file.create_group("US/US_DATASET0000"), angles=ANGLES, probe_geometry=PROBE, sound_speed=[1500])
    put(recording, sampling_frequency=[2e7], initial_time=[1e-6, 2e-6, 1e-6], modulation_frequency=[5e6 * iq])
    put(recording.create_group("data"), real=x.real, imag=x.imag)
    facts = {"sample_rate": 2e7, "sample_start": 1e-6, "vector_step": 3e-4}
    return Expected(recording["data/real"].name, ECHOES, x, facts, PLANE_WAVES | {"delays": [0, -1e-6, 0]})


def picmus_radio_frequency(file):
    return picmus(file, iq=False)


def uff(file):
    x = random_array(2, 3, 8, 40, dtype="c8")
    recording = put(file.create_group("channel_data"), sampling_frequency=[[2e7]], initial_time=[[1e-6]])
    put(recording, sound_speed=[[1500]], modulation_frequency=[[5e6]])
    recording.attrs["class"] = "uff.channel_data"
    put(recording.create_group("data"), real=x.real, imag=x.imag)
    recording["probe/geometry"] = np.vstack([PROBE, np.zeros((4, 8))])
    for i, angle in enumerate(ANGLES):
        put(recording.create_group(f"sequence/sequence_{i + 1:04}/source"), azimuth=angle, distance=np.inf)
    facts = {"sample_rate": 2e7, "sample_start": 1e-6}
    return Expected("/channel_data/data/real", ["frame", *ECHOES], x.reshape(6, 8, 40), facts, PLANE_WAVES)


def zea(file):
    x = random_array(2, 3, 40, 8, dtype="c8")
    file["data/raw_data"] = np.stack([x.real, x.imag], -1)
    firing = np.outer(np.sin(ANGLES), ELEMENTS) / 1500
    scan = put(file.create_group("scan"), sampling_frequency=2e7, center_frequency=5e6, probe_geometry=PROBE.T)
    put(scan, sound_speed=1500, polar_angles=ANGLES, t0_delays=firing - firing.min(1, keepdims=True))
    axes, geometry = ["frame", "frame", "sample", "vector", "complex"], PLANE_WAVES | {"delays": -firing.min(1)}
    return Expected("/data/raw_data", axes, x.reshape(6, 40, 8).transpose(0, 2, 1), {"sample_rate": 2e7}, geometry)


def pybf(file):
    x = counts(6, 8, 40)
    for i, shot in enumerate(x):
        file[f"data/rf_data/frame_{i // 3 + 1}/shot_{i % 3 + 1}"] = shot
    put(file["data"], f_sampling=[[2e7]], correction_time_shift=3e-6)
    file["data/tx_mode/PW_3_6"], file["sim_params/start_time"] = ANGLES[None], -1e-6
    put(file.create_group("trans_params"), x_pitch=[[3e-4]], x_num_of_elements=[[8.0]])
    geometry = {"elements": ELEMENTS, "angles": ANGLES, "delays": [4e-6] * 3}
    return Expected("/data/rf_data/frame_*/shot_*", ECHOES, x, {"sample_rate": 2e7}, geometry)


# A builder's name begins with that of its format.
BUILDERS = [
    *(prodml, prodml_locus_first_without_rate, silixa, terra15_unfinished, terra15_version_4, optodas),
    *(febus_overlapping, ap_sensing, gdr, dasdae, gprmax, nwb, nwb_with_timestamps, mcs, gwosc, netcdf),
    *(picmus, picmus_radio_frequency, uff, zea, pybf),
]


def build(folder, builder):
    """Returns the path of the new file, and what it holds."""
    with h5py.File(folder / "in.h5", "w") as file:
        return folder / "in.h5", builder(file)


def converted(path, *words):
    """Runs `apply` on a file, and returns the path of the result beside it."""
    output = path.with_name(f"from_{path.name}")
    framepipe("apply", path, output, *words, "--overwrite", "--set", "output.sync=false")
    return output
