"""NumPy, Zarr, SEG-Y, miniSEED and WAV files, as their own libraries write them."""

import json
import os
import struct

import numpy as np
import obspy
import pytest
import segyio
import soundfile
import xarray
import zarr
from numcodecs import Blosc, Delta, GZip, Shuffle, Zlib

from support import assert_close, framepipe, info, random_array, read_output, settings
from test_faults import assert_refused, overwrite

pytestmark = [pytest.mark.field_readers, pytest.mark.filterwarnings("ignore")]
START = np.datetime64("2024-02-29T23:59:58.250034")


def counts(*shape, most=3000):
    return np.random.default_rng(0).integers(-most, most, shape, dtype="i4")


def converted(path, *words):
    framepipe("apply", path, output := path.with_name("out.h5"), *words, "--overwrite", "--set", "output.sync=false")
    return output


def values(path, *words):
    return read_output(converted(path, *words))[0]


def assert_reads(path, want, **facts):
    """The whole, and a box that begins and ends inside whatever is stored as a unit."""
    assert np.array_equal(values(path), want, equal_nan=True)
    box = ["select", "start=7", "stop=-9", "select", "along=vector", f"start={min(1, len(want) - 1)}"]
    assert np.array_equal(values(path, *box), want[min(1, len(want) - 1) :, 7:-9], equal_nan=True)
    about = info(path)
    assert {key: about.get(key) for key in facts} == facts


@pytest.mark.parametrize(
    "dtype,order,version",
    [(">i2", "F", 1), ("f4", "F", 1), ("f8", "F", 1), ("c8", "C", 2), ("f2", "C", 3), (">c16", "F", 1)],
)
def test_npy(tmp_path, dtype, order, version):
    x = np.asarray(random_array(2100, 70, dtype="c16" if "c" in dtype else "f8") * 99, dtype, order)
    with open(tmp_path / "in.npy", "wb") as file:
        np.lib.format.write_array(file, x, (version, 0))
    assert_reads(tmp_path / "in.npy", x, format="npy", shape=[2100, 70])


def test_npy_of_frames_in_fortran_order(tmp_path):
    np.save(tmp_path / "in.npy", x := np.asfortranarray(random_array(3, 4, 50)))
    assert np.array_equal(read_output(converted(tmp_path / "in.npy")), x)


@pytest.mark.parametrize(
    "array,cause", [(np.array([None]), "objects"), (np.zeros(3, "f4,i2"), "records"), (np.zeros((0, 3)), "empty")]
)
def test_npy_without_samples(tmp_path, array, cause):
    np.save(tmp_path / "in.npy", array)
    assert_refused(tmp_path / "in.npy", "in.npy", cause)


def wav(path, x, subtype="PCM_16", **options):
    soundfile.write(path, x.T, 8000, subtype, **options)
    return soundfile.read(path, always_2d=True)[0].T


@pytest.mark.parametrize("subtype", ["PCM_U8", "PCM_16", "PCM_24", "PCM_32", "FLOAT", "DOUBLE"])
@pytest.mark.parametrize("container", [{"format": "RF64"}, {"format": "WAVEX"}, {"endian": "BIG"}], ids=str)
def test_wav(tmp_path, subtype, container):
    want = wav(tmp_path / "in.wav", random_array(3, 501) / 5, subtype, **container)
    assert_reads(tmp_path / "in.wav", want, format="wav", sample_rate=8000)


@pytest.mark.parametrize("size", [0, 2**32 - 1])
def test_wav_whose_recorder_never_stated_the_size(tmp_path, size):
    want = wav(tmp_path / "in.wav", random_array(2, 100) / 5)
    overwrite(tmp_path / "in.wav", 40, struct.pack("<I", size))
    assert_reads(tmp_path / "in.wav", want)


def test_wav_codec_is_named(tmp_path):
    wav(tmp_path / "in.wav", random_array(1, 100) / 5, "ULAW")
    assert_refused(tmp_path / "in.wav", "mu-law")


def segy(path, x, code=5, endian="big", texts=0, **fields):
    spec = segyio.spec()
    spec.format, spec.endian, spec.ext_headers = code, endian, texts
    spec.samples, spec.tracecount = np.arange(x.shape[1]) * 4, len(x)
    with segyio.create(path, spec) as file:
        file.trace = x.astype(file.dtype)
        header = {getattr(segyio.su, name): value for name, value in {"ns": x.shape[1], "dt": 4000, **fields}.items()}
        file.header = [header] * len(x)
    return path


@pytest.mark.parametrize(
    "code,endian,texts", [(1, "big", 0), (1, "little", 1), (3, "big", 2), (6, "big", 0), (8, "big", 0)]
)
def test_segy(tmp_path, code, endian, texts):
    x = counts(40, 301, most=100) / (8 if code in (1, 6) else 1)
    path = segy(tmp_path / "in.sgy", x, code, endian, texts, year=2024, day=60, sec=7, delrt=125, sctrh=-10)
    assert_reads(
        path, x, format="segy", sample_step=0.004, sample_start=0.0125, start_time="2024-02-29T00:00:07.000000000Z"
    )


def test_segy_of_many_traces(tmp_path):
    assert_reads(segy(tmp_path / "in.sgy", x := random_array(900, 199)), x)


def test_ibm_floats_round_once_at_every_exponent(tmp_path):
    path = segy(tmp_path / "in.sgy", np.zeros((97, 50)), 1)
    fractions = np.abs(counts(50, most=2**24)) >> np.arange(50) % 24
    for exponent in range(97):
        overwrite(path, 3840 + 440 * exponent, (exponent << 24 | fractions).astype(">u4").tobytes())
    want = np.ldexp(fractions, 4 * np.arange(97)[:, None] - 280).astype("f4")
    normal = (want == 0) | (want >= np.finfo("f4").tiny)
    assert np.array_equal(values(path)[normal], want[normal])


def test_ibm_floats_need_not_be_normalised_but_must_fit(tmp_path):
    path = segy(tmp_path / "in.sgy", np.zeros((1, 3)), 1)
    overwrite(path, 3840, struct.pack(">3I", 0x42010000, 0xC276A000, 0x00000001))
    assert values(path).tolist() == [[1, -118.625, 0]]
    overwrite(path, 3840, struct.pack(">I", 0x7FFFFFFF))
    assert_refused(path, "IBM", "too large")


@pytest.mark.parametrize("offset,content", [(3220, b"\0\0"), (3220, b"\0\x63"), (3216, b"\0\0"), (3504, b"\x20\x20")])
def test_segy_with_a_stale_binary_header(tmp_path, offset, content):
    path = segy(tmp_path / "in.sgy", x := random_array(5, 100))
    overwrite(path, offset, content)
    assert_reads(path, x, sample_step=0.004)


@pytest.mark.parametrize("field,cause", [(114, "differ in length"), (116, "input.sample_rate")])
def test_segy_whose_traces_differ(tmp_path, field, cause):
    path = segy(tmp_path / "in.sgy", random_array(5, 100))
    overwrite(path, 3600 + 4 * 640 + field, b"\0\x32")
    assert_refused(path, "trace 5", cause)


def trace(row, station="A", first=0, rate=250, channel="HHZ"):
    start = obspy.UTCDateTime(str(START)) + first / rate
    return obspy.Trace(row, {"station": station, "channel": channel, "sampling_rate": rate, "starttime": start})


def mseed(path, traces, **options):
    obspy.Stream(traces).write(path, "MSEED", **{"reclen": 512, **options})
    return path


@pytest.mark.parametrize("order", "<>")
@pytest.mark.parametrize("encoding,dtype", [("STEIM1", "i4"), ("STEIM2", "i4"), ("INT16", "i2"), ("FLOAT64", "f8")])
def test_mseed(tmp_path, encoding, dtype, order):
    x = (counts(3, 9000, most=2**27) >> np.arange(9000) // 30 % 28).astype(dtype)  # Differences of every width.
    traces = [trace(row, name) for row, name in zip(x[::-1], "CBA", strict=True)]
    path = mseed(tmp_path / "in.mseed", traces, encoding=encoding, byteorder=order)
    assert_reads(path, x, format="mseed", sample_rate=250, start_time=f"{START}000Z")


def test_mseed_records_in_any_order_with_gaps_overlaps_and_logs(tmp_path):
    x = counts(2, 3000)
    pieces = [("B", 2000, 3000), ("A", 0, 900), ("B", 100, 1000), ("A", 800, 2500), ("A", 850, 870)]
    traces = [trace(x["AB".index(name), a:b], name, a) for name, a, b in pieces]
    traces[1].data = traces[1].data.astype("f4")
    path = mseed(tmp_path / "in", traces + [trace(np.frombuffer(b"a log", "S1").copy(), channel="LOG")])
    want = x.astype(float)
    want[0, 2500:] = want[1, :100] = want[1, 1000:2000] = np.nan
    assert_reads(path, want)
    assert "overlap by 120 samples" in str(info(path)["notes"])


@pytest.mark.parametrize("channels", [3, 9])
def test_mseed_whose_channels_take_turns(tmp_path, channels):
    x = counts(channels, 112 * 400)
    path = mseed(tmp_path / "in.mseed", [trace(row, str(i)) for i, row in enumerate(x)], encoding="INT32")
    records = np.fromfile(path, "V512").reshape(channels, 400).T
    np.delete(records, 5 * channels + 1).tofile(path)
    want = x.astype(float)
    want[1, 5 * 112 : 6 * 112] = np.nan
    assert_reads(path, want)
    assert np.array_equal(values(path, "select", "along=vector", "stop=1"), want[:1])


def test_large_mseed_whose_records_change_length(tmp_path):
    x = random_array(2, 1_200_000)
    parts = [
        mseed(tmp_path / "a", [trace(x[0, :50])]),
        mseed(tmp_path / "b", [trace(x[0, 50:], "A", 50), trace(x[1], "B")], reclen=4096),
    ]
    (tmp_path / "in.mseed").write_bytes(b"".join(part.read_bytes() for part in parts))
    assert np.array_equal(values(tmp_path / "in.mseed"), x)


def test_mseed_that_is_nearly_all_gap_needs_a_trim(tmp_path):
    x = counts(2, 100)
    path = mseed(tmp_path / "in.mseed", [trace(x[0]), trace(x[1], first=10**10)])
    assert_refused(path, "463 days", "input.trim")
    assert np.array_equal(values(path, *settings("input", trim=[10**10, 0])), x[1:])


def test_mseed_of_mixed_rates_needs_a_choice(tmp_path):
    x = counts(3, 100)
    path = mseed(tmp_path / "in.mseed", [trace(x[0]), trace(x[1], "B"), trace(x[2], rate=1, channel="LHZ")])
    assert_refused(path, "250 Hz", "input.dataset", status=2)
    assert np.array_equal(values(path, *settings("input", dataset="*.HH?")), x[:2])
    assert np.array_equal(values(path, *settings("input", dataset=".A..LHZ")), x[2:])


@pytest.mark.parametrize(
    "offset,content,cause", [(700, b"\x55" * 4, "check"), (None, b"\x13", "Steim 3"), (512, b"junk", "byte 512")]
)
def test_damaged_mseed(tmp_path, offset, content, cause):
    path = mseed(tmp_path / "in.mseed", [trace(counts(2000))], encoding="STEIM2")
    blockette = path.read_bytes().index(b"\x03\xe8", 512 + 48)
    overwrite(path, offset or blockette + 4, content)
    assert_refused(path, "in.mseed", cause)


@pytest.mark.parametrize("codec", [13, 14, 16, 30, 32])
def test_mseed_of_the_old_networks_in_a_full_volume(tmp_path, codec):
    words = np.random.default_rng(0).integers(0, 0xB000 if codec == 30 else 0x10000, 200).astype("u2").view("i2")
    path = mseed(tmp_path / "in", [trace(words)], encoding="INT16")
    overwrite(path, path.read_bytes().index(b"\x03\xe8", 48) + 4, bytes([codec]))
    want = obspy.read(path)[0].data
    path.write_bytes(
        b"000001V 011  21  1A         2010  13 2.3 8".ljust(256) + b"000002S".ljust(256) + path.read_bytes()
    )
    assert_reads(path, want[None])


def test_mseed_3(tmp_path):
    from google_crc32c import value as crc32c

    def record(row, second):
        name, data = b"FDSN:XX_A_00_H_H_Z", row.astype("<i4").tobytes()
        head = struct.pack(
            "<3sBIHHBBBBdIIBBHI",
            b"MS\3",
            0,
            123,
            2024,
            60,
            0,
            0,
            second,
            3,
            -0.01,
            len(row),
            0,
            1,
            len(name),
            2,
            len(data),
        )
        whole = head + name + b"{}" + data
        return whole[:28] + struct.pack("<I", crc32c(whole)) + whole[32:]

    x = counts(1, 200)
    (path := tmp_path / "in.mseed3").write_bytes(record(x[0, :100], 0) + record(x[0, 100:], 1))
    assert_reads(path, x, dataset="XX.A.00.HHZ", sample_rate=100, start_time="2024-02-29T00:00:00.000000123Z")
    overwrite(path, 100, b"\x55")
    assert_refused(path, "check")


CODECS = zarr.codecs
STORAGE = [
    {"zarr_format": 2, "compressors": Blosc("lz4", shuffle=2), "order": "F", "dtype": ">i2"},
    {"zarr_format": 2, "compressors": None, "chunk_key_encoding": {"name": "v2", "separator": "/"}},
    {"zarr_format": 2, "compressors": Zlib(), "filters": [Shuffle(4)], "fill_value": None},
    {"zarr_format": 2, "compressors": GZip(), "dtype": "c8"},
    {"dtype": "f2"},
    {"compressors": [CODECS.GzipCodec(), CODECS.Crc32cCodec()], "serializer": CODECS.BytesCodec(endian="big")},
    {"compressors": CODECS.BloscCodec(), "filters": [CODECS.TransposeCodec(order=(1, 0))], "dtype": "u8"},
    {"compressors": None, "chunk_key_encoding": {"name": "default", "separator": "."}, "fill_value": 7},
]


@pytest.mark.parametrize("storage", STORAGE)
def test_zarr_array(tmp_path, storage):
    array = zarr.create_array(tmp_path / "in.zarr", shape=(7, 250), chunks=(3, 100), **{"dtype": "f4", **storage})
    array[:, 100:] = abs(counts(7, 150, most=99))
    assert_reads(tmp_path / "in.zarr", array[:], format="zarr")


def labelled(x, times=None):
    times = START + np.arange(x.shape[1]) * np.timedelta64(4, "ms") if times is None else times
    coordinates = {"when": times, "x": ("x", 0.5 + np.arange(len(x)) / 400, {"units": "km"})}
    return xarray.Dataset(
        {"strain": (("when", "x"), x.T, {"units": "Pa"}), "gain": ("x", 2.0 + np.arange(len(x)))}, coordinates
    )


@pytest.mark.parametrize("version", [2, 3])
@pytest.mark.parametrize(
    "packing", [{"_FillValue": -9999.0}, {"dtype": "i2", "scale_factor": 0.5, "add_offset": 3, "_FillValue": -32768}]
)
def test_zarr_from_xarray(tmp_path, version, packing):
    x = np.where(counts(5, 900) % 9, counts(5, 900) / 2, np.nan)
    labelled(x).to_zarr(
        path := tmp_path / "in.zarr", zarr_format=version, encoding={"strain": {"chunks": (400, 2), **packing}}
    )
    assert_reads(path, x, dataset="/strain", unit="Pa", sample_step=0.004, vector_start=500, start_time=f"{START}000Z")
    assert info(path / "strain")["vector_step"] == pytest.approx(2.5)
    assert_close(values(path, "gain", "along=vector", "factor={dataset: gain}"), x * np.c_[2:7])


@pytest.mark.parametrize("version", [2, 3])
def test_zarr_with_dates_of_numpy_and_a_gap(tmp_path, version):
    group = zarr.create_group(tmp_path / "in.zarr", zarr_format=version)
    times = START + np.r_[:50, 80:130] * np.timedelta64(4, "ms")
    for name, data, dimensions in (("t", times, ["t"]), ("x", random_array(100, 3), ["t", "n"])):
        names = {"dimension_names": dimensions} if version == 3 else {"attributes": {"_ARRAY_DIMENSIONS": dimensions}}
        group.create_array(name, data=data, **names)
    about = info(tmp_path / "in.zarr")
    assert (about["start_time"], about["sample_breaks"]) == (f"{START}000Z", [{"point": 50, "coordinate": 0.32}])


@pytest.mark.parametrize(
    "storage,cause",
    [({"shards": (4, 100)}, "sharding_indexed"), ({"zarr_format": 2, "filters": [Delta("f4")]}, "delta")],
)
def test_zarr_codec_is_named(tmp_path, storage, cause):
    zarr.create_array(tmp_path / "in.zarr", data=random_array(4, 100), chunks=(2, 50), **storage)
    assert_refused(tmp_path / "in.zarr", cause)


@pytest.mark.parametrize("compressors", [None, "auto"])
def test_zarr_with_a_cut_or_impossible_chunk(tmp_path, compressors):
    zarr.create_array(path := tmp_path / "in.zarr", data=random_array(4, 100), chunks=(2, 50), compressors=compressors)
    os.truncate(path / "c/1/1", 300)
    assert_refused(path, "c/1/1", "truncated")
    about = json.loads((path / "zarr.json").read_text())
    about["chunk_grid"]["configuration"]["chunk_shape"] = [20000, 20000]
    (path / "zarr.json").write_text(json.dumps(about))
    assert_refused(path, "c/0/0", "truncated")


def test_resume_notices_a_chunk_that_changed(tmp_path):
    array = zarr.create_array(tmp_path / "in.zarr", data=random_array(4, 100), chunks=(2, 50))
    for _ in range(2):
        array[3, 70] += 1
        framepipe("apply", tmp_path / "in.zarr", tmp_path / "out.h5", "--resume")
        assert np.array_equal(read_output(tmp_path / "out.h5")[0], array[:])


@pytest.mark.parametrize("suffix", ["npy", "sgy", "mseed", "wav"])
def test_truncated(tmp_path, suffix):
    path, x = tmp_path / f"in.{suffix}", random_array(3, 500)
    {"npy": np.save, "sgy": segy, "wav": wav, "mseed": lambda path, x: mseed(path, [trace(x[0])])}[suffix](path, x)
    for size in (path.stat().st_size - 101, 30):
        os.truncate(path, size)
        assert_refused(path, path.name, "truncated")


def test_real_files(samples, tmp_path):
    def obspy_rows(path):
        traces = obspy.read(path).merge().sort()
        traces.trim(min(t.stats.starttime for t in traces), max(t.stats.endtime for t in traces), pad=True)
        return np.array([np.ma.filled(t.data.astype(float), np.nan) for t in traces])

    def segy_rows(path):
        with segyio.open(path, ignore_geometry=True) as file:
            return file.trace.raw[:]

    readers = {
        "*.sgy": segy_rows,
        "*.sgy_first_trace": lambda path: np.load(f"{path}.npy"),
        "*.npy": np.load,
        "*.mseed": obspy_rows,
        "*.wav": lambda path: soundfile.read(path, always_2d=True)[0].T,
    }
    if not (samples / "other").is_dir():
        pytest.skip("FRAMEPIPE_SAMPLES has no folder `other`")
    for pattern, reader in readers.items():
        paths = list((samples / "other").glob(pattern))
        assert paths, pattern
        for path in paths:
            framepipe("apply", path, tmp_path / "out.h5", "--overwrite")
            assert np.array_equal(read_output(tmp_path / "out.h5")[0], reader(path), equal_nan=True), path.name
