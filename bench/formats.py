"""Times the reading of each format beside contiguous HDF5 of the same type and order, and beside its field's reader.

framepipe's figures are of a whole command that averages the samples, less the time to start. A peer only reads, in a
process that has imported it. Files are in the page cache.
"""

import argparse
import struct
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import h5py
import nptdms
import numpy as np
import obspy
import scipy.io
import segyio
import soundfile
import zarr

from files import Cost, least_cost

VECTORS, TRACE, RATE = 384, 4000, 1000
MEMORY = "128M"


@dataclass
class Format:
    name: str
    file: str
    dtype: str
    write: Callable[[Path, np.ndarray], object]
    order: str = "channels"  # Or "time", with time first, or "traces", which are many and short.
    peer: Callable[[Path], object] | None = None
    flags: tuple[str, ...] = ()


def write_hdf5(path: Path, x: np.ndarray) -> None:
    with h5py.File(path, "w") as file:
        file["x"] = x


def write_spikeglx(path: Path, x: np.ndarray) -> None:
    x = np.pad(x, ((0, 0), (0, 1)))  # The sync column.
    x.tofile(path)
    about = {"typeThis": "imec", "nSavedChans": VECTORS + 1, "snsApLfSy": f"{VECTORS},0,1", "imSampRate": 30000}
    about |= {"imAiRangeMax": 0.5, "imDatPrb_type": 21, "snsSaveChanSubset": "all", "fileSizeBytes": x.nbytes}
    path.with_suffix(".meta").write_text("".join(f"{key}={value}\n" for key, value in about.items()))


def write_tdms(path: Path, x: np.ndarray) -> None:
    with nptdms.TdmsWriter(path) as file:
        for part in np.array_split(x, max(x.shape[1] // 10000, 1), axis=1):
            file.write_segment([nptdms.ChannelObject("g", f"c{i}", row.copy()) for i, row in enumerate(part)])


def write_tdms_log(path: Path, x: np.ndarray) -> None:
    """As LabVIEW logs: after the first segments, each has only a lead-in and a few samples of every channel."""
    count = 20
    first = x.shape[1] % count + count
    with nptdms.TdmsWriter(path) as file:
        for part in (x[:, :first], x[:, first : first + count]):
            file.write_segment([nptdms.ChannelObject("g", f"c{i}", row.copy()) for i, row in enumerate(part)])
    with open(path, "ab") as file:
        for start in range(first + count, x.shape[1], count):
            values = x[:, start : start + count].tobytes()
            file.write(struct.pack("<4sIIQQ", b"TDSm", 8, 4712, len(values), 0) + values)


def segy(code: int) -> Callable[[Path, np.ndarray], None]:
    return lambda path, x: segyio.tools.from_array2D(path, x, format=code)


def read_segy(path: Path) -> object:
    with segyio.open(path, ignore_geometry=True) as file:
        return file.trace.raw[:]


def mseed(encoding: str) -> Callable[[Path, np.ndarray], None]:
    def write(path: Path, x: np.ndarray) -> None:
        traces = [obspy.Trace(row, {"station": f"{i:05}", "sampling_rate": RATE}) for i, row in enumerate(x)]
        obspy.Stream(traces).write(path, "MSEED", encoding=encoding, reclen=4096)

    return write


def write_mseed_in_turns(path: Path, x: np.ndarray) -> None:
    mseed("FLOAT32")(path, x)
    np.fromfile(path, "V4096").reshape(len(x), -1).T.copy().tofile(path)


def store(version: int, compressors: str | None) -> Callable[[Path, np.ndarray], object]:
    def write(path: Path, x: np.ndarray) -> object:
        options = {"chunks": (2048, VECTORS), "zarr_format": version, "compressors": compressors}
        return zarr.create_array(path, data=x, **options)  # type: ignore[arg-type]

    return write


def read_store(path: Path) -> object:
    return zarr.open_array(path)[:]


def read_wav(path: Path) -> object:
    return soundfile.read(path, dtype="int16")


RAW = ("--set", f"input.raw={{dtype: int16, shape: [-1, {VECTORS}]}}")
FORMATS = [
    Format("npy", "x.npy", "f4", np.save, peer=np.load),
    Format("npy, Fortran order", "x.npy", "f4", lambda path, x: np.save(path, np.asfortranarray(x)), peer=np.load),
    Format("raw", "x.dat", "i2", lambda path, x: x.tofile(path), "time", flags=RAW),
    Format("spikeglx", "x.imec0.ap.bin", "i2", write_spikeglx, "time"),
    Format("wav", "x.wav", "i2", lambda path, x: soundfile.write(path, x, RATE), "time", read_wav),
    Format("mat", "x.mat", "f4", lambda path, x: scipy.io.savemat(path, {"x": x.T}), peer=scipy.io.loadmat),
    Format("tdms", "x.tdms", "i2", write_tdms, peer=nptdms.TdmsFile.read),
    Format("tdms, tiny segments", "x.tdms", "i2", write_tdms_log),
    Format("segy, IEEE", "x.sgy", "f4", segy(5), "traces", read_segy),
    Format("segy, IBM", "x.sgy", "f4", segy(1), "traces", read_segy),
    Format("mseed, float32", "x.mseed", "f4", mseed("FLOAT32"), peer=obspy.read),
    Format("mseed, channels in turn", "x.mseed", "f4", write_mseed_in_turns, peer=obspy.read),
    Format("mseed, Steim 2", "x.mseed", "i4", mseed("STEIM2"), peer=obspy.read),
    Format("zarr, plain", "x.zarr", "f4", store(3, None), "time", read_store),
    Format("zarr 2, default codec", "x.zarr", "f4", store(2, "auto"), "time", read_store),
    Format("zarr 3, default codec", "x.zarr", "f4", store(3, "auto"), "time", read_store),
]


def time_peer(read: Callable[[Path], object], path: Path) -> Cost:
    runs = []
    for _ in range(2):
        start = time.perf_counter(), time.process_time()
        read(path)
        runs.append((time.perf_counter() - start[0], time.process_time() - start[1]))
    return Cost(*np.min(runs, axis=0))


def samples(form: Format, megabytes: float) -> np.ndarray:
    width = TRACE if form.order == "traces" else VECTORS
    length = max(int(megabytes * 1e6) // np.dtype(form.dtype).itemsize // width, 2)
    pattern = (np.random.default_rng(0).standard_normal(1_000_003) * 300).astype(form.dtype)
    return np.resize(pattern, (width, length) if form.order == "channels" else (length, width))


def measure(program: Path, form: Format, megabytes: float, options: argparse.Namespace, peer: bool) -> list[Cost]:
    """Of the format, of HDF5, and of the peer if there is one."""
    with tempfile.TemporaryDirectory(dir=options.data) as name:
        folder, x = Path(name), samples(form, megabytes)
        write_hdf5(folder / "x.h5", x)
        form.write(folder / form.file, x)
        axes = "[sample, vector]" if form.order == "time" else "[vector, sample]"
        along = "vector" if form.order == "traces" else "sample"
        job = ["stack", f"along={along}", "--set", f"input.axes={axes}", "--set", "output.sync=false"]
        job += ["--set", "input.calibrate=false", "--backend", "cpu", "--memory", MEMORY, "--overwrite", "--quiet"]
        costs = [
            least_cost([program, "apply", folder / file, folder / "out.h5", *job, *flags], options.repeats)
            for file, flags in ((form.file, form.flags), ("x.h5", ()))
        ]
        return costs + ([time_peer(form.peer, folder / form.file)] if peer and form.peer else [])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--program", type=Path, default=Path("build/framepipe"))
    parser.add_argument("--data", default="/dev/shm", help="a fast folder with room for three of the files")
    parser.add_argument("--megabytes", type=float, default=1000, help="of the samples in each file")
    parser.add_argument("--repeats", type=int, default=5)
    parser.add_argument("--only", default="", help="just the formats whose name holds this text")
    options = parser.parse_args()
    program, size = options.program.resolve(), options.megabytes
    start = measure(program, FORMATS[0], 0, options, False)[1]
    print(f"A small HDF5 job takes {start.seconds * 1e3:.1f} ms. Rates are GB/s of decoded samples, by the clock and")
    print(f"(by CPU time). Growth is from {size / 10:g} MB to {size:g} MB, with --memory {MEMORY}.\n")
    print("| Format | Rate | Of HDF5's | Peer's rate | Growth of time | Peak memory, MiB |\n" + "| --- " * 6 + "|")
    for form in (form for form in FORMATS if options.only in form.name):
        small = measure(program, form, size / 10, options, False)[0]
        large, plain, *peers = measure(program, form, size, options, True)
        own, hdf5 = (
            size / 1e3 / np.array([cost.seconds - start.seconds, cost.cpu_seconds - start.cpu_seconds])
            for cost in (large, plain)
        )
        peer = "".join(f"{size / 1e3 / cost.seconds:.2f} ({size / 1e3 / cost.cpu_seconds:.2f})" for cost in peers)
        print(
            f"| {form.name} | {own[0]:.2f} ({own[1]:.2f}) | {own[0] / hdf5[0]:.0%} ({own[1] / hdf5[1]:.0%}) | {peer} "
            f"| {large.seconds / small.seconds:.1f} ({large.cpu_seconds / small.cpu_seconds:.1f}) "
            f"| {small.peak_mib:.0f}, {large.peak_mib:.0f} |",
            flush=True,
        )


if __name__ == "__main__":
    main()
