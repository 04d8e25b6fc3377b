"""The resident benchmarks: what framepipe is asked, and how each peer does the same."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from types import ModuleType

from peers import ambient_noise, beamform, chains, envelope, levels, matrices, radar, total_focusing, warps, wavefields
from peers.chains import MEDIAN

LIBRARIES = ("cupy", "torch", "jax", "scipy", "mach")
ROWS, COLUMNS = (4096, 65536), (65536, 4096)
MINUTE = (4096, 60000)
AT_RATE = ["--set", f"input.sample_rate={levels.RATE}", "--set", f"input.vector_step={chains.SPACING}"]
TIME_MAJOR = [*AT_RATE, "--set", "input.axes=[sample,vector]"]


@dataclass(frozen=True)
class Case:
    name: str
    shape: tuple[int, ...]
    arguments: list[str]
    peers: dict[str, levels.Peer]
    dtype: str = "float32"
    # The dimension that is shortened for the CPU and for checking errors.
    batch: int | None = 0
    # Takes the place of a case that has no such dimension.
    smaller: "Case | None" = None


def _from_module(name: str, module: ModuleType) -> Case:
    peers = {library: getattr(module, library) for library in LIBRARIES if hasattr(module, library)}
    return Case(name, module.SHAPE, module.ARGUMENTS, peers, module.DTYPE)


def _total_focusing(elements: int, smaller: Case | None = None) -> Case:
    module = total_focusing
    peers: dict[str, levels.Peer] = {"cupy": module.cupy, "scipy": module.scipy}
    return Case(
        "total focusing", module.shape(elements), module.arguments(elements), peers, module.DTYPE, None, smaller
    )


def _on_images(name: str, shape: tuple[int, ...], words: str, peers: dict[str, levels.Peer]) -> Case:
    return Case(name, shape, words.split(), peers, "complex64", batch=1)


def _in_both_orders(
    name: str, words: str, peers: Callable[[int], dict[str, levels.Peer]], shape: tuple[int, int] = ROWS
) -> list[Case]:
    """`peers` takes the axis of time."""
    return [
        Case(name, shape, [*words.split(), *AT_RATE], peers(1)),
        Case(f"{name}, time-major", shape[::-1], [*words.split(), *TIME_MAJOR], peers(0), batch=1),
    ]


BAND = "bandpass low=1 high=40"
FIBRE_JOB = f"{BAND} decimate factor=10 {MEDIAN}"
CASES = [
    Case("demean, short vectors", COLUMNS, ["demean"], levels.demean(1)),
    *_in_both_orders("demean", "demean", levels.demean),
    Case("level chain", COLUMNS, "demean gain factor=2 taper abs clip max=3".split(), levels.pointwise_chain(4096)),
    *_in_both_orders("bandpass", BAND, levels.bandpass),
    *_in_both_orders("decimate", "decimate factor=10", levels.decimate),
    *(
        replace(case, batch=int(case.batch == 0))
        for case in _in_both_orders("median across", MEDIAN, lambda axis: levels.median(1 - axis))
    ),
    *_in_both_orders("fibre chain", f"detrend taper {FIBRE_JOB}", levels.fibre_chain),
    Case(
        "fibre chain, time-major int16",
        MINUTE[::-1],
        ["demean", *FIBRE_JOB.split(), *TIME_MAJOR],
        levels.fibre_chain_of_counts(),
        "int16",
        batch=1,
    ),
    *_in_both_orders("earthquake chain", chains.EARTHQUAKE, chains.earthquake, MINUTE),
    *_in_both_orders("fk_filter", chains.FAN, chains.fan_filter, MINUTE),
    *_in_both_orders("fk_filter, 2089 vectors", chains.FAN, chains.fan_filter, (2089, 60000)),
    Case("electrode chain", (384, 600000), [*chains.ELECTRODES.split(), *AT_RATE], chains.electrodes(), batch=1),
    Case(
        "local median reference, time-major",
        (700000, 384),
        [*chains.LOCAL.split(), *TIME_MAJOR],
        chains.local_reference(),
    ),
    Case("spectrogram", ROWS, [*chains.SPECTROGRAM.split(), *AT_RATE], chains.spectrogram()),
    Case("despike", ROWS, chains.DESPIKE.split(), chains.despike()),
    Case("envelope, awkward length", (4096, 60001), ["envelope"], envelope.plain()),
    _from_module("envelope chain", envelope),
    _from_module("beamform", beamform),
    _total_focusing(128, smaller=_total_focusing(24)),
    _from_module("radar chain", radar),
    Case("groups of frames", (1024, 128, 128), warps.GROUPS.split(), warps.groups(), "complex64", batch=1),
    Case("scan_convert", (256, 256, 1024), warps.SCAN, warps.scan()),
    Case("regrid", (16384, 4096), [*warps.REGRID.split(), *AT_RATE], warps.regrid()),
    Case("align", (16384, 4096), warps.ALIGN.split(), warps.align()),
    Case("mix, time-major", (700000, matrices.VECTORS), [*matrices.MIX, *TIME_MAJOR], matrices.mix()),
    _on_images("svd_filter in groups", (3200, 128, 128), "svd_filter drop=20 group=200", matrices.svd_filter(20, 200)),
    _on_images("svd_filter", (500, 256, 256), "svd_filter drop=20", matrices.svd_filter(20, 500)),
    _on_images("wall filter", (2048, 256, 256), "detrend order=3 along=frame group=16", matrices.wall_filter(3, 16)),
    _from_module("ambient-noise chain", ambient_noise),
    Case("correlate_all", (60, 1024, 3000), wavefields.PAIRS, wavefields.all_pairs(), batch=1),
    Case("migrate", (16384, 2048), wavefields.MIGRATE, wavefields.migration()),
]
