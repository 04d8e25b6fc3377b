"""Writes small files of the formats that have no writer in Python. Arrays are [vector, sample]."""

import json
import struct

import numpy as np

from support import framepipe, read_output, settings

TDMS_CODES = {"i1": 1, "i2": 2, "i4": 3, "u1": 5, "f4": 9, "f8": 10}
METADATA, NEW_LIST, DATA, INTERLEAVED, BIG_ENDIAN, DAQMX = 2, 4, 8, 32, 64, 128


def counts(*shape, seed=0):
    return np.random.default_rng(seed).integers(-30000, 30000, shape, "i2")


def values_of(path, *stages, flags=(), **keys):
    """The samples that framepipe reads, as [frame, vector, sample]. They stay in out.h5, beside the input."""
    output = path.parent / "out.h5"
    options = [*settings("input", **keys), *settings("output", sync=False), "--overwrite", *flags]
    framepipe("apply", path, output, *stages, *options)
    return read_output(output)


def refusal(path, status=1, **keys):
    """The message of a run that must stop and leave nothing."""
    before = set(path.parent.iterdir())
    done = framepipe("apply", path, path.parent / "never.h5", *settings("input", **keys), status=status, timeout=20)
    assert set(path.parent.iterdir()) == before
    return done.stderr.replace(str(path.parent), "")


def tdms_segment(flags, objects, data=b"", length=None):
    """Each object is (channel name, index, properties). An index is None, 0, (dtype, count) or its own bytes."""
    order = ">" if flags & BIG_ENDIAN else "<"

    def text(words):
        return struct.pack(order + "I", len(words.encode())) + words.encode()

    metadata = struct.pack(order + "I", len(objects)) if flags & METADATA else b""
    for name, index, properties in objects:
        if isinstance(index, tuple):
            index = struct.pack(order + "IIIQ", 20, TDMS_CODES[index[0]], 1, index[1])
        metadata += text(f"/'g'/'{name}'") + {None: b"\xff" * 4, 0: bytes(4)}.get(index, index)
        metadata += struct.pack(order + "I", len(properties))
        for key, value in properties.items():
            code, form = {str: (0x20, ""), int: (7, "I"), float: (10, "d")}[type(value)]
            metadata += text(key) + struct.pack(order + "I", code)
            metadata += struct.pack(order + form, value) if form else text(value)
    lengths = struct.pack(order + "IqQ", 4713, length or len(metadata) + len(data), len(metadata))
    return b"TDSm" + struct.pack("<I", flags) + lengths + metadata + data


def daqmx_index(count, buffer, place, widths, line=False):
    """Of an int16 at the byte `place` of a buffer's rows, or of a digital line at that bit."""
    scaler = struct.pack("<IIIBI", 0, buffer, place, 0, 0) if line else struct.pack("<5I", 3, buffer, place, 0, 0)
    head = struct.pack("<IIIQI", 0x126A if line else 0x1269, 5 if line else 0xFFFFFFFF, 1, count, 1)
    return head + scaler + struct.pack(f"<{len(widths) + 1}I", len(widths), *widths)


def dzt(path, x, ranges=(48,), blocks=1024):
    """x is [scan, channel, sample], in its stored type. It starts on 2024-02-29 at 23:59:58."""
    date = 44 << 25 | 2 << 21 | 29 << 16 | 23 << 11 | 59 << 5 | 29
    headers = b""
    for window in ranges:
        header = struct.pack("<5H5fHI", 0x7FF, blocks, x.shape[2], 8 * x.itemsize, 0, 64, 33.3, 0, 0, window, 0, date)
        headers += (header.ljust(52, b"\0") + struct.pack("<H", len(ranges))).ljust(1024, b"\0")
    path.write_bytes(headers.ljust(1024 * blocks if blocks < 1024 else 0, b"\0") + x.tobytes())
    return path


def dt1(path, x, header=".HD", **changes):
    keys = {"NUMBER OF TRACES": len(x), "NUMBER OF PTS/TRC": x.shape[1], "TOTAL TIME WINDOW": 2 * x.shape[1]}
    keys |= {"STARTING POSITION": 10, "STEP SIZE USED": 0.5, "POSITION UNITS": "ft", **changes}
    path.with_suffix(header).write_bytes(
        b"1234\r\r\n" + "".join(f"{k:18} = {v} \r\r\n" for k, v in keys.items()).encode()
    )
    trace = struct.pack("<6f", 1, 0, x.shape[1], 0, 0, x.itemsize).ljust(128, b"\0")
    path.write_bytes(b"".join(trace + row.tobytes() for row in x))
    return path


def mala(path, x, **changes):
    keys = {"SAMPLES": x.shape[1], "FREQUENCY": 2500, "DISTANCE INTERVAL": " 0.05", "LAST TRACE": len(x), **changes}
    path.with_suffix(".rad").write_text("".join(f"{key}:{value}\r\n" for key, value in keys.items()))
    x.tofile(path)
    return path


def spikeglx(path, x, **changes):
    """By default of a probe of version 2.0, with one sync channel."""
    keys = {"typeThis": "imec", "imSampRate": 30000.25, "imAiRangeMax": 0.5, "imMaxInt": 8192, "imDatPrb_type": 21}
    keys |= {"nSavedChans": len(x), "snsApLfSy": f"{len(x) - 1},0,1", "firstSample": 600, "fileSizeBytes": x.nbytes}
    lines = (f"{key}={value}\n" for key, value in (keys | changes).items() if value is not None)
    path.with_suffix(".meta").write_text("".join(lines))
    x.T.tofile(path)
    return path


def openephys(folder, **streams):
    """Each stream is (x, {channel name: units}, sample numbers), at 2500 Hz and 0.25 units per count."""
    listed = []
    for name, (x, units, numbers) in streams.items():
        (own := folder / "continuous" / name).mkdir(parents=True)
        x.T.tofile(own / "continuous.dat")
        np.save(own / "sample_numbers.npy", np.asarray(numbers, "i8"))
        channels = [{"channel_name": key, "bit_volts": 0.25, "units": unit} for key, unit in units.items()]
        listed.append({"folder_name": name + "/", "sample_rate": 2500, "num_channels": len(x), "channels": channels})
    (folder / "structure.oebin").write_text(json.dumps({"continuous": listed}))
    return folder


def sigmf(path, stored, datatype, captures=(), **about):
    about = {f"core:{key}": value for key, value in {"datatype": datatype, "sample_rate": 1000, **about}.items()}
    captures = [{f"core:{key}": value for key, value in capture.items()} for capture in captures]
    path.with_suffix(".sigmf-meta").write_text(json.dumps({"global": about, "captures": captures, "annotations": []}))
    path.write_bytes(stored if isinstance(stored, bytes) else stored.tobytes())
    return path


def mat(path, parts, order="<"):
    """One variable of class double, whose real and any imaginary `parts` keep their types, as MATLAB packs them."""

    def element(code, data):
        if len(data) <= 4:
            return struct.pack(order + "I", len(data) << 16 | code) + data.ljust(4, b"\0")
        return struct.pack(order + "II", code, len(data)) + data + bytes(-len(data) % 8)

    body = element(6, struct.pack(order + "II", 6 | (0x800 if len(parts) > 1 else 0), 0))
    body += element(5, struct.pack(order + "2i", *parts[0].shape[::-1])) + element(1, b"rf")
    for part in parts:
        code = {"u1": 2, "i2": 3, "i4": 5, "f8": 9}[part.dtype.str[1:]]
        body += element(code, part.astype(part.dtype.newbyteorder(order)).tobytes())
    path.write_bytes(b"MATLAB 5.0 MAT-file".ljust(124) + struct.pack(order + "HH", 256, 0x4D49) + element(14, body))
    return path
