"""Draws a frame with Matplotlib."""

import math
from typing import Any

import numpy as np

from ._description import Description
from ._errors import ConfigError
from ._recording import Recording

# Matplotlib needs many bytes for each value, so a larger frame is thinned.
_MOST_VALUES = 1 << 24
_QUANTITIES = {"s": "time", "m": "distance", "Hz": "frequency", "1/m": "wavenumber"}


def _label(found: Description, role: str) -> str:
    unit = found.axes[role].unit
    quantity = "lag" if role == "sample" and found.lagged else _QUANTITIES.get(unit, role)
    return f"{quantity} ({unit})" if unit else role


def _frame(recording: Recording, frame: int) -> tuple[Any, Any, Any]:
    """The values [vector, sample], and their coordinates along both, which rise."""
    found = recording._description
    frames = found.axes["frame"].size
    if not isinstance(frame, int | np.integer) or not -frames <= frame < frames:
        raise ConfigError(f"frame is {frame!r}, but there are {frames}; choose one from 0 to {frames - 1}")
    sizes = [size for size, role in zip(found.shape, found.roles, strict=True) if role == "frame"]
    places = iter(np.unravel_index(frame % frames, sizes) if sizes else ())
    vectors, samples = found.axes["vector"].size, found.axes["sample"].size
    steps = {"vector": math.ceil(vectors / max(_MOST_VALUES // samples, math.isqrt(_MOST_VALUES)))}
    steps["sample"] = math.ceil(samples / (_MOST_VALUES // math.ceil(vectors / steps["vector"])))
    values = recording[
        tuple(next(places) if role == "frame" else slice(None, None, steps[role]) for role in found.roles)
    ]
    y, x = (found.axes[role].coordinates(np.arange(0, found.axes[role].size, step)) for role, step in steps.items())
    values = values.T if [role for role in found.roles if role != "frame"] == ["sample", "vector"] else values
    rows, columns = np.argsort(y, kind="stable"), np.argsort(x, kind="stable")
    return values.reshape(y.size, x.size)[rows][:, columns], y[rows], x[columns]


def plot(recording: Recording, ax: Any, frame: int) -> Any:
    found = recording._description
    values, y, x = _frame(recording, frame)
    quantity = ("magnitude" if np.iscomplexobj(values) else "value") + (f" ({found.unit})" if found.unit else "")
    values = abs(values) if np.iscomplexobj(values) else values
    if ax is None:
        import matplotlib.pyplot

        ax = matplotlib.pyplot.subplots(layout="constrained")[1]
    if 1 in values.shape:
        role = "sample" if y.size == 1 else "vector"
        ax.plot(x if y.size == 1 else y, values.ravel())
        ax.set(xlabel=_label(found, role), ylabel=quantity)
        return ax

    known = values[np.isfinite(values)]
    low, high = np.percentile(known, [0.5, 99.5]) if known.size else (0, 1)
    style = {"vmin": low, "vmax": high} if low < high else {}
    if low < 0 < high and found.unit != "dB":
        style = {"vmin": min(low, -high), "vmax": max(-low, high), "cmap": "RdBu_r"}
    if all(not axis.listed and not axis.breaks for axis in (found.axes["vector"], found.axes["sample"])):
        extent = [end for c in (x, y) for end in (c[0] - (c[1] - c[0]) / 2, c[-1] + (c[1] - c[0]) / 2)]
        image = ax.imshow(values, extent=extent, origin="lower", aspect="auto", **style)
    else:
        image = ax.pcolormesh(x, y, values, shading="nearest", rasterized=True, **style)
    ax.set(xlabel=_label(found, "sample"), ylabel=_label(found, "vector"))
    ax.figure.colorbar(image, ax=ax, label=quantity)
    return ax
