"""TDMS files, as npTDMS writes and reads them, and in the layouts that only NI's software writes."""

import numpy as np
import pytest

from containers import (
    BIG_ENDIAN,
    DAQMX,
    DATA,
    INTERLEAVED,
    METADATA,
    NEW_LIST,
    counts,
    daqmx_index,
    refusal,
    tdms_segment,
    values_of,
)
from support import assert_close, framepipe, info, settings

nptdms = pytest.importorskip("nptdms")

START = np.datetime64("2024-02-29T23:59:58.250")
FIRST = METADATA | NEW_LIST | DATA


@pytest.fixture
def path(tmp_path):
    return tmp_path / "in.tdms"


def write(path, *segments, root=None):
    """A segment is a list of (name, values, properties). A name is CHANNEL or GROUP/CHANNEL."""
    with nptdms.TdmsWriter(path) as file:
        file.write_segment([nptdms.RootObject(root)])
        for segment in segments:
            file.write_segment(
                [nptdms.ChannelObject(*f"g/{name}".split("/")[-2:], x, about) for name, x, about in segment]
            )
    return path


def channels(x, about=None):
    return [(f"c{len(x) - i}", row.copy(), about) for i, row in enumerate(x)]


def as_nptdms_reads(path):
    rows = [channel[:] for channel in nptdms.TdmsFile.read(path).groups()[0].channels()]
    return np.array([row[: min(map(len, rows))] for row in rows])


def linear(i, slope, intercept, source=0xFFFFFFFF):
    keys = {
        "Scale_Type": "Linear",
        "Linear_Slope": slope,
        "Linear_Y_Intercept": intercept,
        "Linear_Input_Source": source,
    }
    return {f"NI_Scale[{i}]_{key}": value for key, value in keys.items()}


@pytest.mark.parametrize("dtype", ["i1", "u2", "i4", "i8", "f4", "f8", "c8", "?"])
def test_every_type_across_segments(path, dtype):
    x = counts(3, 100).astype(dtype)
    write(path, *(channels(part) for part in np.split(x, [7, 14, 21, 60], axis=1)))
    assert np.array_equal(values_of(path)[0], x)


def test_any_box_of_any_layout(path):
    """Segments take turns in byte order, interleaving, chunks per segment and the channels that they hold."""
    x, rng, content = counts(5, 6000), np.random.default_rng(1), b""
    for number, part in enumerate(np.split(x, np.unique(rng.integers(1, 500, 30)) * 12, axis=1)):
        flags = FIRST | rng.choice([0, INTERLEAVED]) | rng.choice([0, BIG_ENDIAN])
        chunks, order = rng.integers(1, 4), ">i2" if flags & BIG_ENDIAN else "<i2"
        for rows in [range(5)] if number == 0 else np.split(rng.permutation(5), [rng.integers(1, 5)]):
            values = part[rows].T if flags & INTERLEAVED else part[rows].reshape(len(rows), chunks, -1).swapaxes(0, 1)
            objects = [(row, ("i2", part.shape[1] // chunks), {}) for row in rows]
            content += tdms_segment(flags, objects, values.astype(order).tobytes())
    path.write_bytes(content)
    assert np.array_equal(as_nptdms_reads(path), x)
    assert np.array_equal(values_of(path)[0], x)
    box = ["select", "start=1234", "stop=4321", "select", "along=vector", "start=1", "stop=4"]
    assert np.array_equal(values_of(path, *box)[0], x[1:4, 1234:4321])
    assert np.array_equal(values_of(path, dataset="g/3")[0], x[3:4])


def test_a_long_log_of_tiny_segments(path):
    x = counts(8, 50000)
    parts = np.split(x, 2500, axis=1)
    first = tdms_segment(FIRST, [(i, ("i2", 20), {}) for i in range(8)], parts[0].tobytes())
    path.write_bytes(first + b"".join(tdms_segment(DATA, [], part.tobytes()) for part in parts[1:]))
    assert np.array_equal(values_of(path)[0], x)
    assert np.array_equal(values_of(path, "select", "along=vector", "start=6")[0], x[6:])


@pytest.mark.parametrize("flags,count", [(FIRST, 12), (FIRST, 6), (FIRST, 8), (FIRST | INTERLEAVED, 6)])
def test_segments_that_repeat_their_head(path, flags, count):
    """Each holds 12 values of a channel: in one chunk, in two, and in one and a half."""
    x = counts(3, 12 * 40)

    def segment(part):
        chunks = [part.T] if flags & INTERLEAVED else np.split(part, range(count, 12, count), axis=1)
        return tdms_segment(flags, [(i, ("i2", count), {}) for i in range(3)], b"".join(c.tobytes() for c in chunks))

    segments = [segment(part) for part in np.split(x, 40, axis=1)]
    path.write_bytes(b"".join([*segments[:20], tdms_segment(METADATA, []), *segments[20:]]))
    assert np.array_equal(values_of(path)[0], x)
    path.write_bytes(b"".join([*segments[:20], b"junk" + segments[20][4:], *segments[21:]]))
    assert "segment 21 does not begin" in refusal(path)


def test_amended_lists_and_a_short_last_chunk(path):
    a, b = counts(2, 44)
    segments = [
        tdms_segment(FIRST, [("a", ("i2", 10), {}), ("b", ("i2", 10), {})], np.r_[a[:10], b[:10]].tobytes()),
        tdms_segment(METADATA | DATA, [("a", None, {})], b[10:30].tobytes()),
        tdms_segment(METADATA | DATA, [("b", None, {}), ("a", 0, {})], a[10:20].tobytes()),
        tdms_segment(DATA, [], a[20:30].tobytes()),
        tdms_segment(METADATA | DATA, [("b", 0, {})], np.r_[a[30:40], b[30:40], a[40:], b[40:]].tobytes()),
    ]
    path.write_bytes(b"".join(segments))
    assert np.array_equal(as_nptdms_reads(path), [a, b])
    assert np.array_equal(values_of(path)[0], [a, b])


def test_daqmx_buffers_and_digital_lines(path):
    x = counts(3, 40)
    lines = (x[0] & 0xFF).astype("u1")
    scale = {"NI_Number_Of_Scales": 2, **linear(1, 0.5, 1.0, source=0)}
    places = [(0, 4), (0, 0), (1, 0)]
    objects = [(i, daqmx_index(20, *place, [6, 2]), scale) for i, place in enumerate(places)]
    chunks = [np.r_[np.c_[p[1], -p[1], p[0]].ravel(), p[2]] for p in np.split(x, 2, axis=1)]
    path.write_bytes(tdms_segment(FIRST | DAQMX, objects, np.concatenate(chunks).tobytes()))
    assert np.array_equal(as_nptdms_reads(path), x * 0.5 + 1)
    assert np.array_equal(values_of(path)[0], x * 0.5 + 1)
    objects = [(bit, daqmx_index(40, 0, bit, [1], line=True), {}) for bit in (0, 5)]
    path.write_bytes(tdms_segment(FIRST | DAQMX, objects, lines.tobytes()))
    assert np.array_equal(values_of(path)[0], [lines & 1, lines >> 5 & 1])


@pytest.mark.parametrize(("interleaved", "length", "kept"), [(0, None, 14), (0, -1, 14), (INTERLEAVED, -1, 17)])
def test_a_cut_file_is_read_to_its_last_whole_row(path, interleaved, length, kept):
    x = counts(2, 20)
    data = (x.T if interleaved else x.reshape(2, 2, 10).swapaxes(0, 1)).tobytes()
    objects = [(name, ("i2", 10), {}) for name in "ab"]
    path.write_bytes(tdms_segment(FIRST | interleaved, objects, data, length)[:-11])
    assert np.array_equal(values_of(path)[0], x[:, :kept])
    said = framepipe("apply", path, path.parent / "warns.h5", "-q").stderr
    assert said.startswith("warning: ") and "truncated" in said


def test_damage(path):
    whole = write(path, channels(counts(2, 50)), channels(counts(2, 50))).read_bytes()
    second = whole.rindex(b"TDSm")
    path.write_bytes(whole[: second + 40])
    assert info(path)["samples"] == 50 and "truncated" in info(path)["notes"][0]
    path.write_bytes(whole[:second] + b"TDSx" + whole[second + 4 :])
    assert "does not begin with TDSm" in refusal(path)
    path.write_bytes(tdms_segment(FIRST, [("a", ("f8", 2**61), {})], bytes(80)))
    assert "damaged" in refusal(path)
    path.write_bytes(whole[:60])
    assert "truncated" in refusal(path)


def test_a_group_of_mixed_channels(path):
    a, b = counts(30), np.linspace(0, 1, 20)
    others = [("when", np.full(3, START, "M8[us]"), {}), ("note", ["x", "yz"], {})]
    write(path, [others[0], ("a", a, {"unit_string": "V"}), others[1], ("b", b, {}), ("it's/z", b[:5], {})])
    assert np.array_equal(values_of(path)[0], [a, np.r_[b, [np.nan] * 10]], equal_nan=True)
    about = info(path)
    assert "unit" not in about and "leaving out 2 channels" in " ".join(about["notes"])
    assert [other["dataset"] for other in about["candidates"]] == ["it's"]
    assert np.array_equal(values_of(path, dataset="it's")[0], [b[:5]])
    assert "it's" in refusal(path, 2, dataset="h")


def test_scales(path):
    x = counts(4, 9)
    straight = {"NI_Scale[0]_Scale_Type": "Polynomial", "NI_Scale[0]_Polynomial_Coefficients_Size": 3}
    straight |= {f"NI_Scale[0]_Polynomial_Coefficients[{i}]": c for i, c in enumerate([1.0, 2.0, 0.0])}
    scales = [linear(0, 2.0, 1.0) | linear(1, 3.0, -5.0, 0), linear(0, 9.0, 9.0) | {"NI_Scaling_Status": "scaled"}]
    write(path, [(f"c{i}", x[i], about) for i, about in enumerate([*scales, straight, {}])])
    assert np.array_equal(values_of(path)[0], as_nptdms_reads(path))
    write(path, channels(x, straight | {"NI_Scale[0]_Polynomial_Coefficients[2]": 1e-9, "unit_string": "V"}))
    assert "Polynomial" in refusal(path) and "input.calibrate" in info(path)["disputes"][0]
    assert np.array_equal(values_of(path, calibrate=False)[0], x)
    assert "unit" not in info(path, *settings("input", calibrate=False))
    write(path, channels(x, linear(0, 2.0, 0.0)), channels(x, linear(0, 4.0, 0.0)))
    assert "changes its scale" in refusal(path)


def test_clocks(path):
    x = counts(2, 100)

    def timed(seconds=0, step=0.01):
        return {"wf_increment": step, "wf_start_time": START + np.timedelta64(seconds, "s"), "wf_start_offset": 0.5}

    about = info(write(path, *(channels(x, timed(seconds)) for seconds in (0, 1, 5))))
    assert (about["start_time"], about["sample_start"]) == ("2024-02-29T23:59:58.250000000Z", 0.5)
    assert about["sample_breaks"] == [{"point": 200, "coordinate": 5.5}]
    write(path, [("a", x[0], timed()), ("b", x[1], timed(step=0.02))])
    assert "differ in wf_increment" in refusal(path)
    assert info(path, *settings("input", dataset="g/b"))["sample_rate"] == 50
    assert "wf_start_time of b" in refusal(write(path, [("a", x[0], timed()), ("b", x[1], timed(3))]))
    assert "changes in the middle" in refusal(write(path, channels(x, timed()), channels(x, timed(step=0.02))))


def test_properties_are_attributes(path):
    write(path, channels(x := counts(1, 9), {"gain": 3}), root={"fs": 125.0})
    got = values_of(path, "gain", "factor={attribute: gain, of: g/c1}", sample_rate={"attribute": "fs"})
    assert np.array_equal(got[0], x * 3.0) and info(path.parent / "out.h5")["sample_rate"] == 125
    assert "no property 'f'" in refusal(path, 2, sample_rate={"attribute": "f"})


@pytest.mark.parametrize("name", ["sample_tdms_file_v4713", "raw1", "big_endian", "Digital_Input"])
def test_real_files(path, samples, name):
    path.symlink_to(samples / "other" / f"{name}.tdms")
    assert_close(values_of(path)[0], as_nptdms_reads(path), 1e-7)
