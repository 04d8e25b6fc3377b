"""Plane-wave delay-and-sum of 32 IQ frames from 128 elements onto 251 x 251 pixels.

SciPy, CuPy and PyTorch multiply by a sparse matrix of weights, which is built beforehand and not timed. `mach` needs
the package mach-beamform. All of them keep frames innermost, and return a view in framepipe's order.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy import sparse

FRAMES, ELEMENTS, SAMPLES, PIXELS = 32, 128, 334, 251
RATE, CARRIER, PITCH, SPEED, F_NUMBER = 6.67e6, 5e6, 0.3e-3, 1540.0, 1.0
X, Z = (-12.5e-3, 12.5e-3), (10e-3, 35e-3)
SHAPE = (FRAMES, ELEMENTS, SAMPLES)
DTYPE = "complex64"
ARGUMENTS = [
    "beamform",
    *(f"{name}={{start: {ends[0]}, stop: {ends[1]}, count: {PIXELS}}}" for name, ends in (("x", X), ("z", Z))),
    *f"pitch={PITCH} f_number={F_NUMBER} carrier={CARRIER} --set input.sample_rate={RATE}".split(),
]

_ELEMENTS = (np.arange(ELEMENTS) - (ELEMENTS - 1) / 2) * PITCH
_X, _Z = (axis.ravel() for axis in np.meshgrid(np.linspace(*X, PIXELS), np.linspace(*Z, PIXELS), indexing="ij"))


def _weights() -> Any:
    """[pixel, element * SAMPLES + sample]"""
    offsets, depths = _X[:, None] - _ELEMENTS, _Z[:, None]
    times = (depths + np.hypot(offsets, depths)) / SPEED
    pixels, elements = np.nonzero((2 * F_NUMBER * abs(offsets) <= depths) & (times * RATE < SAMPLES - 1))
    late, samples = np.modf(times[pixels, elements] * RATE)
    turns = np.exp(2j * np.pi * CARRIER * times[pixels, elements])
    columns = elements * SAMPLES + samples.astype(int)
    entries = np.r_[turns * (1 - late), turns * late], (np.r_[pixels, pixels], np.r_[columns, columns + 1])
    return sparse.csr_matrix(entries, (PIXELS**2, ELEMENTS * SAMPLES), np.complex64)


def _frames_innermost(x: np.ndarray) -> np.ndarray:
    return np.ascontiguousarray(x.reshape(len(x), -1).T)


def _images(product: Any) -> Any:
    return product.T.reshape(-1, PIXELS, PIXELS)


def scipy(x: np.ndarray) -> Callable[[], Any]:
    weights, data = _weights(), _frames_innermost(x)
    return lambda: _images(weights @ data)


def cupy(x: np.ndarray) -> Callable[[], Any]:
    import cupy as cp
    from cupyx.scipy.sparse import csr_matrix

    weights, data = csr_matrix(_weights()), cp.asarray(_frames_innermost(x))
    return lambda: _images(weights @ data)


def torch(x: np.ndarray) -> Callable[[], Any]:
    import torch as th

    matrix = _weights()
    weights = th.sparse_csr_tensor(
        *map(th.from_numpy, (matrix.indptr, matrix.indices, matrix.data)), matrix.shape
    ).cuda()
    data = th.from_numpy(_frames_innermost(x)).cuda()
    return lambda: _images(weights @ data)


def mach(x: np.ndarray) -> Callable[[], Any]:
    import cupy as cp
    from mach.kernel import nb_beamform

    def points(across: np.ndarray, depths: np.ndarray) -> Any:
        return cp.asarray(np.stack([across, 0 * across, depths], 1), cp.float32)

    data = cp.asarray(_frames_innermost(x).reshape(ELEMENTS, SAMPLES, -1))
    geometry = points(_ELEMENTS, 0 * _ELEMENTS), points(_X, _Z), cp.asarray(_Z / SPEED, cp.float32)
    out = cp.empty((PIXELS**2, len(x)), cp.complex64)
    settings = {"f_number": F_NUMBER, "rx_start_s": 0.0, "sampling_freq_hz": RATE, "sound_speed_m_s": SPEED}

    def run() -> Any:
        out.fill(0)  # The kernel adds to it.
        nb_beamform(data, *geometry, out, **settings, modulation_freq_hz=CARRIER, tukey_alpha=0.0)
        return _images(out)

    return run
