"""Turns measurements into Markdown tables and a chart."""

from pathlib import Path

from profiles import UNITS
from resident import Result

Results = dict[str, dict[str, Result]]
NAMES = {"cupy": "CuPy", "torch": "PyTorch", "jax": "JAX", "scipy": "SciPy", "mach": "mach"}
TOOLS = {"framepipe": "framepipe", "dascore": "DASCore", "xdas": "Xdas", "spikeinterface": "SpikeInterface"}


def _time(result: Result, scale: float) -> str:
    """The median, and half the range as a percentage of it."""
    half_range = 50 * (result["max"] - result["min"]) / result["seconds"]
    rounded = float(f"{scale * result['seconds']:.3g}")
    return f"{rounded:g} ±{half_range:.0f}%"


def _fastest_peer(results: dict[str, Result]) -> str | None:
    return min(set(results) - {"framepipe"}, key=lambda name: results[name]["seconds"], default=None)


def _speed_up(results: dict[str, Result], peer: str) -> float:
    return results[peer]["seconds"] / results["framepipe"]["seconds"]


def _table(header: list[str], rows: list[list[str]]) -> str:
    lines = [header, ["---"] * len(header), *(row + [""] * (len(header) - len(row)) for row in rows)]
    return "".join(f"| {' | '.join(line)} |\n" for line in lines)


def profile(rows: list[list[str]]) -> str:
    return _table(["Config", "Step", "ms", *(f"{unit}, % of peak" for unit in UNITS)], rows)


def resident(cases: Results) -> str:
    rows = []
    for name, results in cases.items():
        ours, peer = results["framepipe"], _fastest_peer(results)
        rows.append([name, _time(ours, 1e3), f"{ours['seconds'] / ours['copy_seconds']:.2f}", f"{ours['error']:.0e}"])
        if peer is not None:
            theirs = results[peer]
            rows[-1] += [
                f"{NAMES[peer]} {_time(theirs, 1e3)}",
                f"{theirs['error']:.0e}",
                f"{_speed_up(results, peer):.1f}×",
            ]
    header = ["Case", "framepipe, ms", "Copies", "Error", "Fastest peer, ms", "Its error", "Speed-up"]
    return f"{ours['hardware']}\n\n{_table(header, rows)}"


def files(cases: Results) -> str:
    rows = []
    for name, results in cases.items():
        ours, peer = results["framepipe"], _fastest_peer(results)
        rows.append([name, _time(ours, 1), f"{ours['peak_mib']:.0f}"])
        if peer is not None:
            rows[-1] += [f"h5py + {NAMES[peer]} {_time(results[peer], 1)}", f"{_speed_up(results, peer):.1f}×"]
    return _table(["Job", "framepipe, s", "Peak MiB", "Peer, s", "Speed-up"], rows)


def storage(cases: Results) -> str:
    rows = []
    for name, results in cases.items():
        ours, moving, start = (results[key] for key in ("framepipe", "moving", "start"))
        over_floor = ours["seconds"] / (moving["seconds"] + start["seconds"])
        rows.append([name, _time(ours, 1), _time(moving, 1), _time(start, 1), f"{over_floor:.2f}"])
    return _table(["Job", "framepipe, s", "Reading and writing, s", "Start, s", "Times the floor"], rows)


def fields(cases: Results) -> str:
    rows = []
    for name, results in cases.items():
        for tool, result in results.items():
            rows.append([name if tool == "framepipe" else "", TOOLS[tool], _time(result, 1)])
            rows[-1] += [f"{result['cpu_seconds']:.3g}", f"{_speed_up(results, tool):.1f}×"]
    return _table(["Job", "Tool", "Seconds", "CPU seconds", "Times framepipe's"], rows)


def chart(cases: Results, path: Path) -> None:
    from matplotlib.figure import Figure

    figure = Figure(figsize=(8, 1 + 0.36 * len(cases)), layout="constrained")
    axes = figure.subplots()
    for row, results in enumerate(cases.values()):
        ours, peer = 1e3 * results["framepipe"]["seconds"], _fastest_peer(results)
        axes.barh(row - 0.2, ours, 0.4, color="#1f6fb2", label="framepipe" if row == 0 else None)
        if peer is not None:
            theirs = 1e3 * results[peer]["seconds"]
            axes.barh(row + 0.2, theirs, 0.4, color="#b8b8b8", label="peer" if row == 0 else None)
            axes.text(1.08 * max(ours, theirs), row, f"{theirs / ours:.1f}× {NAMES[peer]}", va="center", fontsize=8)
    axes.set_yticks(range(len(cases)), list(cases))
    axes.set(xscale="log", xlabel="milliseconds (shorter is better)", title=results["framepipe"]["hardware"])
    axes.set_xlim(right=3 * axes.get_xlim()[1])
    axes.invert_yaxis()
    axes.legend(loc="upper right", frameon=False)
    axes.spines[["top", "right"]].set_visible(False)
    figure.savefig(path, dpi=110)
