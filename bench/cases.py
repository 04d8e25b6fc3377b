"""The resident benchmarks: what framepipe is asked, and how each peer does the same."""

from dataclasses import dataclass, replace
from types import ModuleType

from peers import ambient_noise, beamform, envelope, levels, radar

LIBRARIES = ("cupy", "torch", "jax", "scipy", "mach")
ROWS, COLUMNS = (4096, 65536), (65536, 4096)
AT_RATE = ["--set", f"input.sample_rate={levels.RATE}"]
TIME_MAJOR = [*AT_RATE, "--set", "input.axes=[sample,vector]"]


@dataclass(frozen=True)
class Case:
    name: str
    shape: tuple[int, ...]
    arguments: list[str]
    peers: dict[str, levels.Peer]
    dtype: str = "float32"
    # The dimension that is shortened for the CPU and for checking errors.
    batch: int = 0


def _from_module(name: str, module: ModuleType) -> Case:
    peers = {library: getattr(module, library) for library in LIBRARIES if hasattr(module, library)}
    return Case(name, module.SHAPE, module.ARGUMENTS, peers, module.DTYPE)


def _in_both_orders(name: str, words: str, rows: dict[str, levels.Peer], columns: dict[str, levels.Peer]) -> list[Case]:
    return [
        Case(name, ROWS, [*words.split(), *AT_RATE], rows),
        Case(f"{name}, time-major", COLUMNS, [*words.split(), *TIME_MAJOR], columns, batch=1),
    ]


BAND = "bandpass low=1 high=40"
MEDIAN = "demean along=vector method=median"
CASES = [
    Case("demean, short vectors", COLUMNS, ["demean"], levels.demean(1)),
    *_in_both_orders("demean", "demean", levels.demean(1), levels.demean(0)),
    Case("level chain", COLUMNS, "demean gain factor=2 taper abs clip max=3".split(), levels.pointwise_chain(4096)),
    *_in_both_orders("bandpass", BAND, levels.bandpass(1), levels.bandpass(0)),
    *_in_both_orders("decimate", "decimate factor=10", levels.decimate(1), levels.decimate(0)),
    *(
        replace(case, batch=1 - case.batch)
        for case in _in_both_orders("median across", MEDIAN, levels.median(0), levels.median(1))
    ),
    *_in_both_orders(
        "fibre chain", f"detrend taper {BAND} decimate factor=10 {MEDIAN}", levels.fibre_chain(1), levels.fibre_chain(0)
    ),
    _from_module("envelope chain", envelope),
    _from_module("beamform", beamform),
    _from_module("radar chain", radar),
    _from_module("ambient-noise chain", ambient_noise),
]
