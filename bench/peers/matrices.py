"""Peers for the stages that are matrix products. The SVD filter's use the Gram matrix, in the data's own precision."""

import json
import tempfile
from typing import Any

import h5py
import numpy as np

from peers.levels import Formula, Peer, with_numpy, with_torch

VECTORS = 384
_WEIGHTS = np.random.default_rng(0).standard_normal((VECTORS, VECTORS), np.float32)
# The matrix is too long for a command line.
_FILE = tempfile.NamedTemporaryFile(suffix=".h5")  # noqa: SIM115
with h5py.File(_FILE.name, "w") as _stored:
    _stored["weights"] = _WEIGHTS
MIX = ["mix", "matrix=" + json.dumps({"dataset": "/weights", "file": _FILE.name})]


def _in_numpy_and_torch(formula: Formula) -> dict[str, Peer]:
    return {"scipy": with_numpy(formula), "torch": with_torch(formula, compiled=False)}


def _like(xp: Any, values: np.ndarray, x: Any) -> Any:
    return np.asarray(values, x.dtype) if xp is np else xp.as_tensor(values, dtype=x.dtype, device=x.device)


def mix() -> dict[str, Peer]:
    """For time-major data."""
    return _in_numpy_and_torch(lambda xp, x: x @ _like(xp, _WEIGHTS, x).T)


def svd_filter(drop: int, group: int) -> dict[str, Peer]:
    def formula(xp: Any, x: Any) -> Any:
        rows = x.reshape(len(x) // group, group, -1)
        strongest = xp.linalg.eigh(rows @ rows.conj().swapaxes(1, 2))[1][..., -drop:]
        return rows - strongest @ (strongest.conj().swapaxes(1, 2) @ rows)

    return _in_numpy_and_torch(formula)


def wall_filter(order: int, group: int) -> dict[str, Peer]:
    basis = np.linalg.qr(np.vander(np.linspace(-1, 1, group), order + 1))[0]

    def formula(xp: Any, x: Any) -> Any:
        rows, polynomials = x.reshape(len(x) // group, group, -1), _like(xp, basis, x)
        return rows - polynomials @ (polynomials.T @ rows)

    return _in_numpy_and_torch(formula)
