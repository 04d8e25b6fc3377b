"""The progress bar. The fraction is None once the work is done."""

import sys
import threading

_CELLS = 24
_WIDTH = 60
_LONG_SECONDS = 2


def draw(fraction: float | None, seconds: float) -> None:
    line = ""
    if fraction is not None:
        left = f", {seconds * (1 - fraction) / fraction:.0f} s left" if fraction > 0 else ""
        line = f"[{'#' * int(fraction * _CELLS):{_CELLS}}] {fraction:.0%}{left}"
    print(f"\r{line:{_WIDTH}}", end="\r", file=sys.stderr, flush=True)


def if_long(fraction: float | None, seconds: float) -> None:
    """Only where someone is watching, and not for each block of a Dask array."""
    if seconds < _LONG_SECONDS or threading.current_thread() is not threading.main_thread():
        return
    if "ipykernel" in sys.modules or (sys.stderr is not None and sys.stderr.isatty()):
        draw(fraction, seconds)
